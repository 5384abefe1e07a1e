"""The interpreter as its handlers, slow paths and built-ins see it.

They and the interpreter need each other: a call may reach `Array.prototype.map`, which calls back
into the script. They meet here. `Runtime` holds the state that they share, and its two abstract
methods are the only way back up to the `Interpreter`.
"""

from abc import ABC, abstractmethod

from ..actors.endpoint import Endpoint
from ..actors.objects import JSFunction
from ..jit.js.bytecode import Bytecode
from ..jit.js.values import SMI_MAX, Value
from .errors import EngineError, Thrown
from .feedback_vector import FeedbackVector, Site
from .host import Host
from .realm import Realm

# While no job can interrupt, a stack check is a message only now and then. The budget counts the
# calls and loop turns until the next. Costly work spends it too, so steps keep pace with time.
MAX_INTERVAL = 128
INSTRUCTIONS_PER_STEP = 2560
CATCH_COST = 16  # Loop turns.
SEMI_SPACE_OBJECTS = 512


class Runtime(ABC):
    # The whole JavaScript heap hangs off this, which is too much for the checker to compare.
    keyed_by_history = True

    site: Site  # The latest to take a slow path.

    def __init__(self, endpoint: Endpoint, realm: Realm, host: Host) -> None:
        self.endpoint = endpoint
        self.realm = realm
        self.heap = realm.heap
        self.host = host
        self.budget = self._interval = MAX_INTERVAL
        self.allocated = 0  # Objects, since the last collection.
        self.caught: Thrown | None = None

    @abstractmethod
    async def call(self, function: Value, this: Value, arguments: tuple[Value, ...]) -> Value: ...

    @abstractmethod
    def vector_of(self, function: JSFunction) -> FeedbackVector: ...

    async def call_back(self, function: Value, this: Value, arguments: tuple[Value, ...]) -> Value:
        """A call after which a built-in goes on, so that what it does next is still on its line."""
        site = self.site
        result = await self.call(function, this, arguments)
        self.site, self.endpoint.source = site, site.source
        return result

    def new_closure(self, code: Bytecode, context: Value) -> JSFunction:
        self.allocated += 1
        return self.heap.new_function(
            code.name, code, context, code.expected_properties, code.is_constructor
        )

    async def interrupt(self, closure: JSFunction, offset: int) -> None:
        """A back edge has used up the budget. Its function is charged for the whole interval."""
        site = closure.feedback.sites[offset]
        self.endpoint.source = site.source
        closure.feedback.budget -= self._interval + 1
        await self._stack_check(closure, offset - site.next + 1, at_entry=False)

    async def catch(self, thrown: Thrown) -> Value:
        if isinstance(thrown, EngineError) and thrown.value is None:
            thrown.value = await self.realm.new_error(thrown.kind, thrown.message)
        # Python walks the chain of contexts at every raise, and it would grow with the stack.
        self.caught, thrown.__context__ = thrown, None
        self.budget -= CATCH_COST
        return thrown.value

    async def _stack_check(self, function: JSFunction, length: int, at_entry: bool) -> None:
        """Handles interrupts and tiering. `length` is the instructions until the next check."""
        tiering = self.host.tiering
        if self.budget < 0:
            if self.allocated >= SEMI_SPACE_OBJECTS:
                self.allocated = 0
                await self.host.collect(requested=False)
            for _ in range(min(1 + -self.budget // MAX_INTERVAL, MAX_INTERVAL)):
                await self.host.handle_interrupts()
            self.budget = self._interval = min(INSTRUCTIONS_PER_STEP // length, MAX_INTERVAL)
        if function.feedback.budget < 0:
            if tiering:
                await tiering.on_budget_spent(function, at_entry)
            else:
                function.feedback.budget = SMI_MAX
        if tiering and tiering.wants_every_check():
            self.budget = self._interval = 0
