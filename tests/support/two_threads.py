"""The source of a scenario with a writer and a reader, whose code a test fills in."""

TEMPLATE = """
import collections, contextvars, dataclasses, datetime, enum, functools, io, itertools, logging
import os, pathlib, queue, random, secrets, sys, threading, time, types, typing, uuid, weakref
import safepoint as sp
{module}

@sp.scenario
def scenario(isolate):
    x = isolate.variable("x", 0, atomic=True)
{body}

    @isolate.background
    async def writer(thread):
        await thread.read(x)
{write}

    @isolate.background
    async def reader(thread):
        await thread.read(x)
{read}
"""
