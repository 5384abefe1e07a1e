"""Maps, objects and boilerplates, as the main thread changes them."""

from .cells import try_store_global
from .code import Code
from .elements import load_element, try_store_element
from .functions import try_construct
from .heap import Heap
from .literals import try_create_literal
from .model import (
    AccessorPair,
    AllocationSite,
    JSArgumentsObject,
    JSArray,
    JSFunction,
    JSObject,
    Map,
    PropertyCell,
)
from .properties import (
    SLOW,
    chain,
    has_own,
    load_property,
    own_keys,
    own_value,
    try_define,
    try_store,
)

__all__ = [
    "SLOW",
    "AccessorPair",
    "AllocationSite",
    "Code",
    "Heap",
    "JSArgumentsObject",
    "JSArray",
    "JSFunction",
    "JSObject",
    "Map",
    "PropertyCell",
    "chain",
    "has_own",
    "load_element",
    "load_property",
    "own_keys",
    "own_value",
    "try_construct",
    "try_create_literal",
    "try_define",
    "try_store",
    "try_store_element",
    "try_store_global",
]
