"""Maps, objects and boilerplates, as the main thread changes them."""

from .cells import try_store_global
from .code import Code
from .elements import load_element, try_store_element
from .functions import try_construct
from .heap import Heap
from .literals import try_create_literal
from .model import AllocationSite, JSArray, JSFunction, JSObject, Map, PropertyCell
from .properties import SLOW, has_own, load_property, own_keys, try_define, try_store

__all__ = [
    "SLOW",
    "AllocationSite",
    "Code",
    "Heap",
    "JSArray",
    "JSFunction",
    "JSObject",
    "Map",
    "PropertyCell",
    "has_own",
    "load_element",
    "load_property",
    "own_keys",
    "try_construct",
    "try_create_literal",
    "try_define",
    "try_store",
    "try_store_element",
    "try_store_global",
]
