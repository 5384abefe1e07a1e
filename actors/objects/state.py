"""What the heap's algorithms work on: its roots, its dependent code, and its way to other threads.

The algorithms are in the modules around this one, and `Heap` offers them as methods.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

from ...protocol.objects import (
    CONSTANT,
    DONT_ENUM,
    ELEMENTS_KINDS,
    HOLE,
    JS_ARRAY,
    JS_CONSTRUCTOR,
    JS_FUNCTION,
    JS_OBJECT,
    UNDEFINED_CELL,
)
from ..scope import Scope
from ..thread import Thread
from .attribution import for_caller
from .code import Code
from .mirror import Mirror
from .model import (
    ELEMENTS_TRANSITION,
    AccessorPair,
    HeapThing,
    JSArray,
    JSFunction,
    JSObject,
    Map,
    PropertyCell,
    field_for,
    new_prototype,
)

EMPTY_OBJECT_SLOTS = 4


def _always(what: str) -> bool:
    return True


class HeapState:
    keyed_by_history = True

    def __init__(self, thread: Thread | None) -> None:
        self.thread = thread
        self.without: frozenset[str] = thread.isolate.without if thread else frozenset()
        self.mirror = Mirror(thread)
        self.ref, self.deref = self.mirror.ref, self.mirror.deref
        # Whether allocating maps and boxes needs a collection while a job is outstanding.
        # None leaves it to the schedule.
        self.allocation_fails: bool | None = None
        # A search leaves out an allocation that would only repeat the schedules of an earlier one.
        self.is_new_allocation: Callable[[str], bool] = _always
        self.globals: dict[str, PropertyCell] = {}
        self.no_elements_protector = PropertyCell("NoElementsProtector", True, CONSTANT)
        self.dependent_code: dict[tuple[HeapThing, str], list[Code]] = {}
        self._create_initial_maps()

    def _create_initial_maps(self) -> None:
        self.object_prototype = new_prototype("Object", None)
        map = Map("Array.prototype", JS_ARRAY, self.object_prototype)
        map.is_prototype_map = True
        self.array_prototype = JSArray(map, [], [])
        self.function_prototype = new_prototype("Function", self.object_prototype)
        self.empty_object_map = Map("Object", JS_OBJECT, self.object_prototype, EMPTY_OBJECT_SLOTS)
        self.empty_object_map.is_stable = False
        self.literal_maps = {0: self.empty_object_map}
        self.object_create_maps: dict[JSObject | None, Map] = {
            self.object_prototype: self.empty_object_map
        }
        self._accessor_pair_map = Map("AccessorPair", JS_OBJECT, None)
        self.arguments_map = Map("Arguments", JS_OBJECT, self.object_prototype, 2)
        self._function_map = Map("Function", JS_FUNCTION, self.function_prototype)
        self._constructor_map = Map("Constructor", JS_CONSTRUCTOR, self.function_prototype)
        self.array_maps = {
            kind: Map("Array", JS_ARRAY, self.array_prototype, 0, kind)
            for kind in ELEMENTS_KINDS[:-1]
        }
        for parent, child in pairwise(self.array_maps.values()):
            parent.transitions[ELEMENTS_TRANSITION], child.parent = child, parent
            parent.is_stable = False

    def new_object(self) -> JSObject:
        return JSObject(self.empty_object_map, [])

    def new_accessor_pair(self, getter: Any, setter: Any) -> AccessorPair:
        return AccessorPair(self._accessor_pair_map, [], (), getter, setter)

    def new_function(
        self,
        name: str,
        shared: Any = None,
        context: Any = None,
        expected_properties: int = 0,
        constructor: bool = True,
    ) -> JSFunction:
        map = self._constructor_map if constructor else self._function_map
        return JSFunction(map, [], (), name, shared, context, expected_properties)

    def declare_global(self, name: str, value: Any = None) -> PropertyCell:
        if name not in self.globals:
            cell_type = UNDEFINED_CELL if value is None or value is HOLE else CONSTANT
            self.globals[name] = PropertyCell(name, value, cell_type)
        return self.globals[name]

    def install(
        self, holder: JSObject, values: Mapping[str, Any], attributes: int = DONT_ENUM
    ) -> None:
        """Add built-in properties to an object that no compiler has seen."""
        values = dict(values)
        if isinstance(holder, JSFunction) and holder.map.header_property in values:
            holder.prototype = values.pop("prototype")
        fields = [field_for(holder.map, *each, attributes=attributes) for each in values.items()]
        holder.map = holder.map.detached_copy(holder.map.descriptors + fields)
        holder.map.is_prototype_map = True
        holder.fields += values.values()

    def deoptimize(self, code: Code, reason: str) -> None:
        """Mark the code: it is never entered again, and its frames deoptimise lazily."""
        if not code.marked:
            code.marked = True
            if code.function.code is code:
                code.function.code = None
            self.note("deoptimize", function=code.function.name, tier=code.tier, reason=reason)

    def deoptimize_group(self, thing: HeapThing, group: str) -> None:
        for code in self.dependent_code.pop((thing, group), ()):
            self.deoptimize(code, f"{group} of {self.mirror.encode(thing).name}")

    def note(self, kind: str, **values: Any) -> None:
        if self.thread:
            for_caller(self.thread, self.thread.note, kind, **values)

    def hold(self, mutex: str, *, parking: bool = False) -> Scope | nullcontext[None]:
        if self.thread is None:
            return nullcontext()
        lock = self.thread.parked_lock if parking else self.thread.lock
        # A cancellation in the block would hand the lock to a compiler with a map half updated.
        return for_caller(self.thread, lock, getattr(self.thread.isolate, mutex)).indivisibly()

    async def allocate(self, what: str) -> None:
        """With no job outstanding there is nobody for a poll or a collection to meet."""
        if self.thread and self.mirror.readers and self.is_new_allocation(what):
            await for_caller(self.thread, self.thread.allocate, fails=self.allocation_fails)
