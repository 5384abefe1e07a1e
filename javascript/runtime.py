"""The interpreter as its handlers, slow paths and built-ins see it.

They and the interpreter need each other: a call may reach `Array.prototype.map`, which calls back
into the script. They meet here. `Runtime` holds the state that they share, and its two abstract
methods are the only way back up to the `Interpreter`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from ..actors.endpoint import Endpoint
from ..actors.objects import AccessorPair, Code, JSFunction, JSObject
from ..jit.js.bytecode import Bytecode
from ..jit.js.values import SMI_MAX, Key, Value
from .errors import EngineError, Thrown
from .feedback_vector import FeedbackVector, Site, Tiered
from .host import Host
from .realm import Realm
from .tiering import is_above

# While no job can interrupt, a stack check is a message only now and then. The budget counts the
# calls and loop turns until the next. Costly work spends it too, so steps keep pace with time.
MAX_INTERVAL = 128
INSTRUCTIONS_PER_STEP = 2560
# Calls may overdraw the budget by so much, so that it is their loop that finds it spent.
CALL_OVERDRAFT = 32
CATCH_COST = 16  # Loop turns.
SEMI_SPACE_OBJECTS = 512

# A call in progress: the function, the site that called it, and the code that is running it.
Activation = tuple[JSFunction, Site, Code | None]


class Runtime(ABC):
    # The whole JavaScript heap hangs off this, which is too much for the checker to compare.
    keyed_by_history = True

    site: Site  # The latest to take a slow path.

    def __init__(self, endpoint: Endpoint, realm: Realm, host: Host) -> None:
        self.endpoint = endpoint
        self.realm = realm
        self.heap = realm.heap
        self.host = host
        self.budget = self._interval = self._until_step = MAX_INTERVAL
        self.overdraft = -CALL_OVERDRAFT
        self.depth = 0
        self.activations: dict[int, Activation | None] = {}  # By depth. None is a built-in's.
        self.allocated = 0  # Objects, since the last collection.
        # As in a machine register: `new` sets it, and the callee takes it before all else.
        self.new_target: JSFunction | None = None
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

    async def load(self, holder: JSObject, key: Key, receiver: Value) -> Value:
        """An ordinary property, own or inherited. A getter is called on `receiver`."""
        if isinstance(key, int):
            value = await self.heap.get_element(holder, key)
        else:
            value = await self.heap.get(holder, key)
        if type(value) is not AccessorPair:
            return value
        return value.getter and await self.call_back(value.getter, receiver, ())

    def take_new_target(self) -> JSFunction | None:
        new_target, self.new_target = self.new_target, None
        return new_target

    def new_closure(self, code: Bytecode, context: Value) -> JSFunction:
        self.allocated += 1
        return self.heap.new_function(
            code.name, code, context, code.expected_properties, code.is_constructor
        )

    def stack(self) -> Iterator[Activation]:
        """The script's frames, innermost first, each with the site at which it now stands."""
        site = self.site
        for depth in range(self.depth, -1, -1):
            if activation := self.activations.get(depth):
                function, caller, code = activation
                yield function, site, code
                site = caller

    async def interrupt(self, closure: JSFunction, offset: int, code: Code | None) -> bool:
        """A back edge has used up the budget. Its function is charged for the whole interval.

        Returns whether the loop has better code than `code`, in which it is running.
        """
        vector, tiering = closure.feedback, self.host.tiering
        site, spent = vector.sites[offset], self._interval + 1
        self.endpoint.source = site.source
        vector.budget -= spent
        vector.osr_budget -= spent if code else 0  # The interpreter counts each turn.
        await self._stack_check(closure, site.loop, site, offset - site.next + 1)
        # An inlined loop has no frame of its own to replace.
        if not tiering or (code and next(self.stack())[0].feedback is not vector):
            return False
        running = code.tier if code else "interpreter"
        if vector.osr_budget < 0:
            await tiering.on_osr_budget_spent(closure, site.loop, running)
            self.request_stack_check()
        return site.loop.code is not None and is_above(site.loop.tier, running)

    async def catch(self, thrown: Thrown) -> Value:
        if isinstance(thrown, EngineError) and thrown.value is None:
            thrown.value = await self.realm.new_error(thrown.kind, thrown.message)
        # Python walks the chain of contexts at every raise, and it would grow with the stack.
        self.caught, thrown.__context__ = thrown, None
        self.budget -= CATCH_COST
        return thrown.value

    async def _stack_check(
        self, function: JSFunction, entering: Tiered, site: Site, length: int
    ) -> None:
        """Handles interrupts and tiering. `length` is the instructions until the next check."""
        host, tiering = self.host, self.host.tiering
        self._until_step -= self._interval - self.budget
        if self._until_step < 0:
            if self.allocated >= SEMI_SPACE_OBJECTS:
                self.allocated = 0
                await host.collect(requested=False)
            for _ in range(min(1 + -self._until_step // MAX_INTERVAL, MAX_INTERVAL)):
                await host.handle_interrupts()
            self._until_step = min(INSTRUCTIONS_PER_STEP // length, MAX_INTERVAL)
        is_watchful, jobs = False, tiering.compilers.prepared if tiering else 0
        if tiering and tiering.compilers.pending:
            is_watchful = await host.look_for_code(entering, site)
        if function.feedback.budget < 0:
            if tiering:
                await tiering.on_budget_spent(function, at_entry=entering is function.feedback)
            else:
                function.feedback.budget = SMI_MAX
        self.budget = self._interval = self._until_step
        self.overdraft = -CALL_OVERDRAFT
        if tiering and (is_watchful or tiering.compilers.prepared > jobs):
            self.request_stack_check()

    def request_stack_check(self) -> None:
        """If a job is outstanding, the next call or back edge is a stack check."""
        if self.host.tiering and self.host.tiering.compilers.pending:
            self._until_step -= self._interval - self.budget
            self.budget = self._interval = self.overdraft = 0
