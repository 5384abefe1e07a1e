"""What a thread can do. Each method is one of V8's operations, made of one or more messages.

A method is a plain function that notes its caller's line and returns something to await. That is
how a forgotten `await` is caught, and how every event gets its place.
"""

from collections.abc import Awaitable, Callable, Sequence
from sys import _getframe
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ..protocol.errors import ScenarioError
from ..protocol.handles import (
    DestroyPersistentHandles,
    LocalHandle,
    PersistentHandle,
    RawPointer,
)
from ..protocol.heap import AccessHeap, AddGCEpilogueCallback, RemoveGCEpilogueCallback
from ..protocol.lifecycle import Choose, Join, PausePoint, Start, life_cell
from ..protocol.message import NO_CELL, Message, sibling
from ..protocol.orders import MemoryOrder
from ..protocol.tasks import FOREGROUND_TASKS, INTERRUPTS, PostTask, RequestInterrupt
from ..protocol.values import Value, checked
from ..protocol.variables import CompareExchange, Fence, WaitUntil, Write, ordered
from ..protocol.waits import NotifyAll, NotifyOne, ReleaseSemaphore
from ..protocol.worker_pool import Priority
from . import (
    collector,
    foreground,
    global_safepoint,
    guards,
    handles,
    local_heap,
    safepoint,
    variables,
    waits,
    worker_pool,
)
from .endpoint import Counted, Endpoint, discard
from .isolate import Isolate
from .process import (
    Mutex,
    PersistentHandles,
    SharedMutex,
    Task,
    ThreadHandle,
    Variable,
    shared_space_isolate,
)
from .scope import Half, Scope, nothing
from .variables import Futex, Object, order_for
from .waits import ConditionVariable, Semaphore, expect, seconds, while_parked
from .worker_pool import WorkerPool

T = TypeVar("T")


class Thread:
    """What a thread's code is handed. Await each operation, and enter each scope by `async with`.

    Other threads may run between any two steps, and an operation may take several.
    """

    __slots__ = ("_endpoint", "_scope_type")

    def __init__(self, endpoint: Endpoint, scope_type: type[Scope]) -> None:
        self._endpoint = endpoint
        self._scope_type = scope_type

    def __repr__(self) -> str:
        return f"<Thread {self.name}>"

    @property
    def name(self) -> str:
        """What traces and reports call it."""
        return self._endpoint.name

    @property
    def isolate(self) -> Isolate:
        """The isolate that it belongs to."""
        return cast(Isolate, self._endpoint.isolate)

    @property
    def is_main(self) -> bool:
        """Whether it is its isolate's main thread."""
        return self._endpoint.is_main

    @property
    def is_parked(self) -> bool:
        """Whether it is Parked, as opposed to Running. This is no step."""
        return self._endpoint.is_parked

    @property
    def has_local_heap(self) -> bool:
        """Whether safepoints know of it. This is no step."""
        return self._endpoint.has_local_heap

    # Variables. An access to an atomic one is seq_cst, unless `order` says otherwise.

    def read(self, variable: Variable[T], order: MemoryOrder | None = None) -> Awaitable[T]:
        """The variable's value. One step."""
        endpoint = self._endpoint
        read = variable.reads[endpoint.is_parked]
        if order is not None or endpoint.weakened:
            read = ordered(read, order_for(endpoint, "read", variable, order))
        return self._begin(endpoint.exchange(read))

    def write(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[None]:
        """Store a value. One step."""
        endpoint = self._endpoint
        parked = variable.on_heap and endpoint.is_parked
        write = Write(variable.cell, variable.atomic, parked, checked(value))
        if order is not None or endpoint.weakened:
            write = ordered(write, order_for(endpoint, "write", variable, order))
        return self._begin(endpoint.exchange(write))

    def compare_exchange(
        self, variable: Variable[T], old: T, new: T, order: MemoryOrder | None = None
    ) -> Awaitable[bool]:
        """Store `new` if the variable holds `old`. Returns whether it stored."""
        endpoint = self._endpoint
        parked = variable.on_heap and endpoint.is_parked
        swap = CompareExchange(variable.cell, variable.atomic, parked, checked(old), checked(new))
        if order is not None or endpoint.weakened:
            swap = ordered(swap, order_for(endpoint, "compare_exchange", variable, order))
        return self._begin(endpoint.exchange(swap))

    def exchange(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Store a value, in one step. Returns the old value."""
        order = order_for(self._endpoint, "exchange", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "exchange", value, order))

    def fetch_add(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Add to the variable, in one step. Returns the old value."""
        order = order_for(self._endpoint, "fetch_add", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "fetch_add", value, order))

    def fetch_sub(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Subtract from the variable, in one step. Returns the old value."""
        order = order_for(self._endpoint, "fetch_sub", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "fetch_sub", value, order))

    def fetch_and(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Keep only these bits, in one step. Returns the old value."""
        order = order_for(self._endpoint, "fetch_and", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "fetch_and", value, order))

    def fetch_or(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Set these bits, in one step. Returns the old value."""
        order = order_for(self._endpoint, "fetch_or", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "fetch_or", value, order))

    def fetch_xor(
        self, variable: Variable[T], value: T, order: MemoryOrder | None = None
    ) -> Awaitable[T]:
        """Flip these bits, in one step. Returns the old value."""
        order = order_for(self._endpoint, "fetch_xor", variable, order)
        return self._begin(variables.modify(self._endpoint, variable, "fetch_xor", value, order))

    def fence(self, order: MemoryOrder = "seq_cst") -> Awaitable[None]:
        """std::atomic_thread_fence."""
        order = order_for(self._endpoint, "fence", None, order)
        return self._begin(self._endpoint.exchange(Fence(NO_CELL, order)))

    def wait_until(
        self,
        variable: Variable[T],
        value: T | Callable[[T], object],
        order: MemoryOrder | None = None,
    ) -> Awaitable[T | None]:
        """Block, without parking, until the variable holds the value.

        Given a predicate instead, wait for a value that satisfies it, and return that value.
        """
        endpoint = self._endpoint
        order = order_for(endpoint, "wait_until", variable, order)
        if callable(value):
            return self._begin(variables.wait_for(endpoint, variable, value, order))
        parked = variable.on_heap and endpoint.is_parked
        wait = WaitUntil(variable.cell, variable.atomic, parked, checked(value))
        return self._begin(variables.wait(endpoint, ordered(wait, order)))

    def free(self, target: Variable[Any] | Object | Sequence[Variable[Any]]) -> Awaitable[None]:
        """Free a variable, an array or an object. Every use of it must happen before this."""
        return self._begin(variables.free(self._endpoint, tuple(variables.parts(target))))

    def futex_wait(
        self, futex: Futex, expected: Value, timeout: float | None = None
    ) -> Awaitable[bool]:
        """If the futex's variable holds the value, sleep without parking until it is woken.

        Returns False if the timeout came first.
        """
        expect(futex, Futex, "futex")
        wait = variables.futex_wait(self._endpoint, futex, checked(expected), seconds(timeout))
        return self._begin(wait)

    def futex_wake(self, futex: Futex, count: int | None = 1) -> Awaitable[None]:
        """Wake up to `count` of the futex's sleepers; or all of them, if that is None."""
        expect(futex, Futex, "futex")
        if count is not None and (type(count) is not int or count < 1):
            raise ScenarioError(f"futex_wake needs a positive count, or None, not {count!r}")
        return self._begin(variables.futex_wake(self._endpoint, futex, count))

    # LocalHeap

    def park(self) -> Awaitable[None]:
        """LocalHeap::Park: promise not to touch the heap, so that no safepoint waits for us."""
        return self._begin(local_heap.park(self._endpoint))

    def unpark(self) -> Awaitable[None]:
        """LocalHeap::Unpark: become Running. This waits for any safepoint to end."""
        return self._begin(local_heap.unpark(self._endpoint))

    def poll(self) -> Awaitable[None]:
        """LocalHeap::Safepoint: stop here if a safepoint or a collection is wanted."""
        return self._begin(local_heap.poll(self._endpoint))

    def parked(self) -> Scope:
        """ExecuteWhileParked."""
        return self._scope(local_heap.park, local_heap.unpark)

    def unparked(self) -> Scope:
        """UnparkedScope: be Running for the block."""
        return self._scope(local_heap.unpark, local_heap.park)

    def unparked_if_on_background(self) -> Scope:
        """As `unparked`, but on the main thread it does nothing."""
        if self.is_main:
            return self._scope(nothing, nothing)
        return self._scope(local_heap.unpark, local_heap.park)

    def unparked_if_needed(self) -> Scope:
        """As `unparked`, but on a thread that is Running already it does nothing."""
        if not self._endpoint.is_parked:
            return self._scope(nothing, nothing)
        return self._scope(local_heap.unpark, local_heap.park)

    def local_heap(self) -> Scope:
        """Give a thread that was added with `registered=False` a LocalHeap, Parked."""
        return self._scope(local_heap.add, local_heap.remove)

    def disallow_safepoints(self) -> Counted:
        """For a plain `with`. A Park, Unpark, poll or allocation inside is a violation."""
        return self._endpoint.disallow_safepoints()

    def ignore_local_gc_requests(self) -> Counted:
        """For a plain `with`. Main's Park then cancels a requested collection."""
        return self._endpoint.ignore_local_gc_requests()

    # Safepoints and collections

    def safepoint_scope(self) -> Scope:
        """Stop every other thread of the isolate. Main only; scopes may nest."""
        return self._scope(safepoint.enter, safepoint.leave)

    def collect(self, reason: str = "requested") -> Awaitable[bool]:
        """CollectGarbageFromAnyThread. Returns whether a collection ran."""
        return self._begin(collector.collect(self._endpoint, reason))

    def allocate(
        self, size: int = 1, *, fails: bool | None = None, retain: bool = False, light: bool = False
    ) -> Awaitable[bool]:
        """Poll, allocate, and on a failure collect and retry.

        The schedule decides whether the first attempt fails, unless `fails` does. Under a hard
        limit, `retain` keeps the object alive, and running out is a violation unless `light`
        (kLightRetry) asks for False instead.
        """
        return self._begin(collector.allocate(self._endpoint, size, fails, retain, light))

    def access_heap(self) -> Awaitable[None]:
        """Touch the heap: the thread must be Running, and no collection under way."""
        endpoint = self._endpoint
        return self._begin(endpoint.exchange(AccessHeap(endpoint.isolate.heap, endpoint.is_parked)))

    def start_teardown(self) -> Awaitable[None]:
        """Wake and refuse every request for a collection, and ignore those already made."""
        return self._begin(collector.start_teardown(self._endpoint))

    def gc_epilogue_callback(self, task: Task) -> Scope:
        """Have the task run inside every collection that happens during the block."""
        return self._scope(_add_callback, _remove_callback, task.name)

    # Locks

    def lock(self, mutex: Mutex | SharedMutex) -> Scope:
        """Hold a mutex, or a shared mutex as its one writer. Waits without parking."""
        if isinstance(mutex, SharedMutex):
            return self._scope(guards.lock_shared, guards.unlock_shared, mutex, False)
        return self._scope(guards.lock, guards.unlock, mutex, mutex.recursive)

    def lock_shared(self, mutex: SharedMutex) -> Scope:
        """Hold a shared mutex as one of its readers. Waits without parking."""
        expect(mutex, SharedMutex, "shared_mutex")
        return self._scope(guards.lock_shared, guards.unlock_shared, mutex, True)

    def parked_lock(self, mutex: Mutex) -> Scope:
        """ParkedMutexGuard: hold a mutex, and park if that means waiting."""
        return self._scope(self._guard(), guards.unlock, mutex, mutex.recursive)

    def map_updater_guard(self) -> Scope:
        """MapUpdaterGuardIfNeeded: a parking guard that may nest."""
        mutex = self.isolate.map_updater_access
        return self._scope(self._guard(), guards.unlock, mutex, self._guards_nest())

    def boilerplate_guard(self) -> Scope:
        """BoilerplateMigrationGuardIfNeeded: a parking guard that may nest."""
        mutex = self.isolate.boilerplate_migration_access
        return self._scope(self._guard(), guards.unlock, mutex, self._guards_nest())

    def _guard(self) -> Half:
        return guards.lock if "parked-wait" in self.isolate.without else guards.parked_lock

    def _guards_nest(self) -> bool:
        return "recursive-guard" not in self.isolate.without

    # Conditions and semaphores. A wait returns False if its timeout, in seconds, came first.

    def wait(self, condition: ConditionVariable, timeout: float | None = None) -> Awaitable[bool]:
        """Release the condition's mutex, sleep without parking, and take the mutex again."""
        expect(condition, ConditionVariable, "condition_variable")
        return self._begin(waits.wait(self._endpoint, condition, seconds(timeout)))

    def parked_wait(
        self, condition: ConditionVariable, timeout: float | None = None
    ) -> Awaitable[bool]:
        """ParkingConditionVariable::ParkedWait."""
        expect(condition, ConditionVariable, "condition_variable")
        return self._begin(while_parked(self._endpoint, waits.wait, condition, seconds(timeout)))

    def notify_one(self, condition: ConditionVariable) -> Awaitable[None]:
        """Wake the thread that has waited longest on the condition, if any waits."""
        expect(condition, ConditionVariable, "condition_variable")
        return self._begin(self._endpoint.exchange(NotifyOne(condition.cell)))

    def notify_all(self, condition: ConditionVariable) -> Awaitable[None]:
        """Wake every thread that waits on the condition."""
        expect(condition, ConditionVariable, "condition_variable")
        return self._begin(self._endpoint.exchange(NotifyAll(condition.cell)))

    def acquire(self, semaphore: Semaphore, timeout: float | None = None) -> Awaitable[bool]:
        """Semaphore::Wait. Waits without parking."""
        expect(semaphore, Semaphore, "semaphore")
        return self._begin(waits.acquire(self._endpoint, semaphore, seconds(timeout)))

    def parked_acquire(self, semaphore: Semaphore, timeout: float | None = None) -> Awaitable[bool]:
        """ParkingSemaphore::ParkedWait."""
        expect(semaphore, Semaphore, "semaphore")
        return self._begin(while_parked(self._endpoint, waits.acquire, semaphore, seconds(timeout)))

    def release(self, semaphore: Semaphore) -> Awaitable[None]:
        """Semaphore::Signal."""
        expect(semaphore, Semaphore, "semaphore")
        return self._begin(self._endpoint.exchange(ReleaseSemaphore(semaphore.cell)))

    # The worker pool

    def post_worker_task(
        self, pool: WorkerPool, task: Task, *args: Value, priority: Priority = "user-visible"
    ) -> Awaitable[None]:
        """Queue `task(thread, *args)` for one of the pool's workers."""
        return self._begin(self._endpoint.exchange(worker_pool.post(pool, task, args, priority)))

    def drain(self, pool: WorkerPool, timeout: float | None = None) -> Awaitable[bool]:
        """BlockingDrain: wait, without parking, until no task is outstanding."""
        expect(pool, WorkerPool, "worker_pool")
        return self._begin(worker_pool.drain(self._endpoint, pool, seconds(timeout)))

    def shut_down(self, pool: WorkerPool) -> Awaitable[None]:
        """Stop the pool, and join its workers without parking. Queued tasks never run."""
        return self._begin(
            worker_pool.shut_down(self._endpoint, expect(pool, WorkerPool, "worker_pool"))
        )

    # Isolates that share a heap

    def global_safepoint_scope(self) -> Scope:
        """Stop every other thread of every such isolate. Any main thread; scopes may nest."""
        return self._scope(global_safepoint.enter, global_safepoint.leave)

    def collect_shared(self, reason: str = "requested") -> Awaitable[bool]:
        """Have the shared-space isolate collect. Returns whether it did."""
        shared = shared_space_isolate(self.isolate)
        return self._begin(collector.collect(self._endpoint, reason, shared))

    def attach_client(self) -> Awaitable[None]:
        """Make this isolate a client of the shared heap. Main only."""
        return self._begin(global_safepoint.append_client(self._endpoint))

    def detach_client(self) -> Awaitable[None]:
        """Stop being a client of the shared heap. Main only."""
        return self._begin(global_safepoint.remove_client(self._endpoint))

    # Handles

    def handle_scope(self) -> Scope:
        """LocalHandleScope: the local handles made in the block last until it ends."""
        return self._scope(handles.open_scope, handles.close_scope)

    def local_handle(self, source: handles.Reference) -> Awaitable[LocalHandle]:
        """A handle to an object, for this thread and its innermost handle scope."""
        return self._begin(handles.new_local(self._endpoint, source))

    def persistent_handle(
        self, container: PersistentHandles, source: handles.Reference
    ) -> Awaitable[PersistentHandle]:
        """A handle to an object, which lasts until its container is destroyed."""
        return self._begin(handles.new_persistent(self._endpoint, container, source))

    def attached(self, container: PersistentHandles) -> Scope:
        """AttachPersistentHandles for the block, and detach them after it."""
        return self._scope(handles.attach, handles.detach, container)

    def destroy(self, container: PersistentHandles) -> Awaitable[None]:
        """Free a container, and with it every handle in it."""
        return self._begin(
            self._endpoint.exchange(DestroyPersistentHandles(container.cell, self.name))
        )

    def dereference(self, handle: handles.Handle) -> Awaitable[RawPointer]:
        """A raw pointer to the object, which the next collection makes stale."""
        return self._begin(handles.dereference(self._endpoint, handle))

    def read_through(self, reference: handles.Reference) -> Awaitable[Value]:
        """The value of the object behind a handle or a raw pointer."""
        return self._begin(handles.read(self._endpoint, reference))

    def write_through(self, reference: handles.Reference, value: Value) -> Awaitable[None]:
        """Store a value in the object behind a handle or a raw pointer."""
        return self._begin(handles.write(self._endpoint, reference, checked(value)))

    def disallow_handle_dereference(self) -> Counted:
        """For a plain `with`. Following a handle inside is a violation."""
        return Counted(self._endpoint, "no_handle_dereference")

    # Interrupts and foreground tasks

    def request_interrupt(self, interrupt: Task | str) -> Awaitable[None]:
        """Interrupt the isolate that a task belongs to, or by name this thread's own."""
        if isinstance(interrupt, str):
            request = RequestInterrupt(self.isolate.interrupts, interrupt)
        else:
            request = RequestInterrupt(sibling(interrupt.name, INTERRUPTS), interrupt.name)
        return self._begin(self._endpoint.exchange(request))

    def handle_interrupts(self) -> Awaitable[tuple[str, ...]]:
        """Serve the interrupts that have a handler. Returns the names of all that were raised."""
        return self._begin(foreground.handle_interrupts(self._endpoint))

    def post_task(self, task: Task, *args: Value) -> Awaitable[None]:
        """Queue `task(thread, *args)` for the main thread of the task's isolate."""
        if not isinstance(task, Task):
            raise ScenarioError("post_task needs what `isolate.task(function)` returned")
        post = PostTask(sibling(task.name, FOREGROUND_TASKS), task.name, checked(args))
        return self._begin(self._endpoint.exchange(post))

    def run_foreground_task(self, *, wait: bool = False) -> Awaitable[bool]:
        """Run the oldest task. Returns whether there was one; `wait` blocks, without parking."""
        return self._begin(foreground.run_task(self._endpoint, wait))

    def run_foreground_tasks(self) -> Awaitable[None]:
        """Run tasks until the queue is empty."""
        return self._begin(foreground.run_tasks(self._endpoint))

    # Threads and schedules

    def start(self, handle: ThreadHandle, *args: Value) -> Awaitable[None]:
        """Start a thread that was added with `started=False`. `args` follow its own."""
        return self._begin(self._endpoint.exchange(Start(life_cell(handle.name), checked(args))))

    def join(self, handle: ThreadHandle) -> Awaitable[Value]:
        """Wait, without parking, until a thread has ended. Returns what that thread returned."""
        return self._begin(self._endpoint.exchange(Join(life_cell(handle.name))))

    def parked_join(self, handle: ThreadHandle) -> Awaitable[Value]:
        """ParkingThread::ParkedJoin."""
        return self._begin(while_parked(self._endpoint, waits.join, handle))

    def pause_point(self, name: str) -> Awaitable[None]:
        """A named place where a test can hold the thread."""
        return self._begin(self._endpoint.exchange(PausePoint(NO_CELL, name)))

    def choose(self, options: int, label: str = "choice") -> Awaitable[int]:
        """A number in range(options) that the schedule picks. The checker tries them all."""
        if type(options) is not int or options < 1:
            raise ScenarioError(f"choose needs a positive number of options, not {options!r}")
        return self._begin(self._endpoint.exchange(Choose(NO_CELL, label, options)))

    def check(self, condition: object, text: str) -> Awaitable[None]:
        """V8's CHECK. Unlike `assert`, it cannot be caught or optimised away."""
        return self._begin(
            nothing(self._endpoint) if condition else self._endpoint.fail("invariant", text)
        )

    def send(self, message: Message) -> Awaitable[Value]:
        """Send a message, of your own kind or the protocol's, and return the reply.

        Its `cell` may be a variable. On an atomic one it is a seq_cst read-modify-write.
        """
        if not isinstance(message, Message):
            raise ScenarioError(f"send needs a Message, not {message!r}")
        if isinstance(target := message.cell, Variable):
            message = replace(message, cell=target.cell)
        if (variable := variables.target_of(self._endpoint, message)) is not None:
            return self._begin(variables.send(self._endpoint, variable, message))
        return self._begin(self._endpoint.exchange(message))

    def note(self, kind: str, /, **values: Value) -> None:
        """Log an event that is no step. It is not awaited."""
        self._endpoint.note(kind, **values)

    def _begin(self, steps: Awaitable[T]) -> Awaitable[T]:
        """Turn steps into an operation. Call it straight from the method that users call."""
        endpoint = self._endpoint
        if endpoint.unawaited is not None:
            try:
                endpoint.check_awaited()
            except ScenarioError:
                discard(steps)
                raise
        caller = _getframe(2)
        endpoint.site = endpoint.source or (caller.f_code.co_filename, caller.f_lineno)
        endpoint.unawaited = steps
        return steps if endpoint.wrap is None else endpoint.wrap(steps)

    def _scope(self, enter: Half, leave: Half, *args: object) -> Scope:
        endpoint = self._endpoint
        endpoint.check_awaited()
        caller = _getframe(2)
        endpoint.site = endpoint.source or (caller.f_code.co_filename, caller.f_lineno)
        endpoint.unawaited = scope = self._scope_type(endpoint, enter, leave, args)
        return scope


async def _add_callback(thread: Endpoint, task: str) -> None:
    await thread.exchange(AddGCEpilogueCallback(thread.isolate.heap, task, thread.is_parked))


async def _remove_callback(thread: Endpoint, task: str) -> None:
    await thread.exchange(RemoveGCEpilogueCallback(thread.isolate.heap, task, thread.is_parked))
