"""The global variables, and the built-in objects that they start with."""

import math
from collections.abc import Awaitable, Callable, Mapping

from msgspec import Struct

from ..actors.objects import Heap, JSFunction, JSObject, Map
from ..jit.js.compiler import Script
from ..jit.js.cons_string import ConsString
from ..jit.js.values import HOLE, NULL, PRIMITIVES, Key, Value
from ..protocol.objects import DONT_DELETE, DONT_ENUM, READ_ONLY
from .errors import Unsupported
from .standard_library import CONSTANTS, ERRORS, UNSUPPORTED

BUILTIN_COST = 4  # Roughly how many turns of a tight loop take as long as a call.
_WRAPPERS = {str: "String", ConsString: "String", int: "Number", float: "Number", bool: "Boolean"}
_NAMESPACES = ("Math", "console", "V8OptimizationStatus")
_CONSTANT = READ_ONLY | DONT_ENUM | DONT_DELETE
_FIXED = {"undefined": None, "NaN": math.nan, "Infinity": math.inf}


Native = Callable[..., Awaitable[Value]]


class Builtin(Struct, frozen=True):
    """`call` takes the `Runtime`, the receiver and the arguments. `construct` has `new.target`
    in the receiver's place.
    """

    name: str
    call: Native
    is_constructor: bool = False
    construct: Native | None = None  # None for a constructor whose `new` is unsupported.
    # The common case, with no frame: takes the receiver and arguments, and gives None to decline.
    direct: Callable[..., Value] | None = None
    cost: int = BUILTIN_COST


Builtins = Mapping[str, Mapping[str, Builtin]]  # By the path of the holder, and then by name.


class GlobalObject(JSObject):
    """Its properties are in the heap's property cells, but for accessors and read-only ones."""

    __slots__ = ()


class Realm:
    def __init__(self, heap: Heap, script: Script, builtins: Builtins) -> None:
        self.heap = heap
        self.lexicals = frozenset(script.lexicals)
        self.joining: set[JSObject] = set()  # An array that holds itself joins to nothing there.
        self.probed: dict[Map, int] = {}  # The number by which `probe` shows each map.
        self.global_object = GlobalObject(heap.empty_object_map, [])
        heap.install(self.global_object, {})
        # The objects that hold built-ins, by their path from the global object.
        self.objects: dict[str, JSObject] = {
            "Object.prototype": heap.object_prototype,
            "Array.prototype": heap.array_prototype,
            "Function.prototype": heap.function_prototype,
            **{name: heap.new_object() for name in _NAMESPACES},
        }
        for name in script.lexicals:
            heap.declare_global(name, HOLE)
        values = self._create_builtins(builtins)
        for name, value in values.items():
            heap.declare_global(name, value)
        self.global_attributes = (  # Of those in cells.
            dict.fromkeys(script.variables, DONT_DELETE)
            | dict.fromkeys(values, DONT_ENUM)
            | dict.fromkeys(_FIXED, _CONSTANT)
        )
        self._absent = set(UNSUPPORTED[""])  # A real engine has these, until they are deleted.
        for name in script.variables:
            heap.declare_global(name)
        self.string_prototype = self.objects["String.prototype"]
        self.paths = {holder: path for path, holder in self.objects.items()}

    def _create_builtins(self, builtins: Builtins) -> dict[str, Value]:
        functions = self._functions(builtins[""])
        for name, function in functions.items():
            if function.shared.is_constructor:
                self._create_class(name, function)
        for path, holder in self.objects.items():
            methods = self._functions(builtins.get(path, {}))
            self.heap.install(holder, methods)
            if path in CONSTANTS:
                self.heap.install(holder, CONSTANTS[path], _CONSTANT)
        namespaces = {name: self.objects[name] for name in _NAMESPACES}
        return functions | namespaces | _FIXED | {"globalThis": self.global_object}

    def _create_class(self, name: str, constructor: JSFunction) -> None:
        heap = self.heap
        prototype = self.objects.setdefault(f"{name}.prototype", heap.new_object())
        self.objects[name] = constructor
        heap.install(constructor, {"prototype": prototype})
        heap.install(prototype, {"constructor": constructor})
        if name in ERRORS:
            heap.install(prototype, {"name": name, "message": ""})
        if name in ERRORS[1:]:
            prototype.map.prototype = self.objects["Error.prototype"]
            constructor.map.prototype = self.objects["Error"]

    def _functions(self, builtins: Mapping[str, Builtin]) -> dict[str, Value]:
        return {
            name: self.heap.new_function(name, each, constructor=each.is_constructor)
            for name, each in builtins.items()
        }

    async def new_error(self, kind: str, message: str | None) -> JSObject:
        error = await self.heap.object_create(self.objects[f"{kind}.prototype"])
        own = {} if message is None else {"message": message}
        self.heap.install(error, {"stack": f"{kind}: {message}" if message else kind} | own)
        return error

    def lacks(self, holder: JSObject, key: Key) -> bool:
        """Whether a real engine has this built-in property, and the emulator does not."""
        return holder in self.paths and key in UNSUPPORTED.get(self.paths[holder], ())

    def prototype_of(self, value: Value, none: Value = NULL) -> Value:
        if type(value) in PRIMITIVES:
            return self.objects[f"{_WRAPPERS[type(value)]}.prototype"]
        return value.map.prototype or none

    def convert_receiver(self, this: Value) -> Value:
        if this is None or this is NULL:
            return self.global_object
        if type(this) in PRIMITIVES:
            raise Unsupported("a wrapper object, for a primitive `this` in sloppy code")
        return this

    def has_global_cell(self, name: str) -> bool:
        """Whether the global object has a property of this name that its map does not show."""
        return (name in self.heap.globals or name in self._absent) and name not in self.lexicals

    async def store_global_property(self, name: str, value: Value) -> None:
        if name in self.lexicals or name == "__proto__":
            raise Unsupported(f"setting globalThis.{name}")
        await self.heap.set_global(self.heap.declare_global(name), value)

    async def delete_global(self, name: str) -> None:
        if self.has_global_cell(name):
            self._absent.discard(name)
            self.global_attributes.pop(name, None)
            await self.heap.invalidate_global(name)
