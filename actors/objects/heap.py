"""The JavaScript heap of one isolate, as its main thread uses it."""

from . import cells, elements, functions, literals, properties, prototypes
from .state import HeapState


class Heap(HeapState):
    """Make it inside the main thread's coroutine. Without a thread it sends no message."""

    get = properties.get_property
    set = properties.set_property
    define = properties.define_property
    set_attributes = properties.set_attributes
    prevent_extensions = properties.prevent_extensions
    delete = properties.delete_property
    new_array = elements.new_array
    get_element = elements.get_element
    set_element = elements.set_element
    splice = elements.splice_elements
    follow_site = elements.follow_site
    pack = elements.pack_elements
    set_global = cells.set_global
    invalidate_global = cells.invalidate_global
    construct = functions.construct
    complete_slack_tracking = functions.complete_slack_tracking
    create_literal = literals.create_literal
    object_create = prototypes.object_create
    set_prototype = prototypes.set_prototype
