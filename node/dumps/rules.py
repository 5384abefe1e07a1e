"""Loads rules.toml, and looks frames up in it."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

Blocks = Literal["outside", "join", "mutex", "condition", "kernel"]
Role = Literal["helper", "worker", "pool", "main", "isolate", "thread"]


class Facts(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a frame says about its thread. The head of rules.toml explains the fields."""

    match: tuple[str, ...] = ()
    blocks: Blocks | None = None
    timed: bool = False
    brief: bool = False
    plumbing: bool = False
    waits: str | None = None
    callback: bool = False
    role: Role | None = None
    job: str | None = None
    parked: bool = False
    serves: bool = False
    takes: str | None = None
    holds: str | None = None
    doing: str | None = None
    runtime: str | None = None
    signal: bool = False


class WaitKind(Struct, frozen=True, forbid_unknown_fields=True):
    what: str
    needs: str | None = None
    idle: bool = False
    polls: bool = False


class Variant(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    options: str = ""


class Shape(Struct, frozen=True, forbid_unknown_fields=True):
    scenario: str
    title: str
    frame: str
    workaround: str
    cures: frozenset[str] = frozenset()
    waits: frozenset[str] = frozenset()
    inside: str | None = None
    unless: str | None = None
    report: str | None = None
    options: str = ""
    versioned: bool = False
    variants: dict[str, Variant] = {}


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    frames: tuple[Facts, ...]
    waits: dict[str, WaitKind]
    bugs: tuple[Shape, ...]


NOTHING = Facts()


@cache
def table() -> Table:
    return msgspec.toml.decode(Path(__file__).with_name("rules.toml").read_bytes(), type=Table)


@cache
def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|(?<=::))(?:{'|'.join(alternatives)})(?=$|::)")


def mentions(pattern: str, names: Iterable[str]) -> bool:
    return any(map(_pattern(pattern).search, names))


@lru_cache(maxsize=1 << 14)
def facts(name: str) -> Facts:
    found: dict[str, object] = {}
    for rule in reversed(table().frames):
        if _pattern(*rule.match).search(name):
            found |= msgspec.to_builtins(rule)
    return msgspec.convert(found | {"match": ()}, Facts) if found else NOTHING
