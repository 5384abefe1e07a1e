"""What a thread can do. Each method is one of V8's operations, made of one or more messages."""

from collections.abc import Awaitable, Callable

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
from ..protocol.tasks import FOREGROUND_TASKS, INTERRUPTS, PostTask, RequestInterrupt
from ..protocol.thread_state import state_cell
from ..protocol.values import Value, checked
from ..protocol.variables import CompareExchange, Read, WaitUntil, Write
from ..protocol.waits import NotifyAll, NotifyOne, ReleaseSemaphore
from ..protocol.worker_pool import Priority
from ..traces.events import Entry
from . import (
    collector,
    foreground,
    global_safepoint,
    guards,
    handles,
    local_heap,
    safepoint,
    waits,
    worker_pool,
)
from .endpoint import Endpoint
from .process import Mutex, PersistentHandles, Task, ThreadHandle, ThreadSpec, Variable
from .scope import Counted, Half, Scope, nothing
from .waits import ConditionVariable, Semaphore, expect, seconds, while_parked
from .worker_pool import WorkerPool


class Thread(Endpoint):
    # All that an operation remembers. The checker keys a thread by these.
    __slots__ = (
        "handle_scopes",
        "handle_scopes_opened",
        "has_local_heap",
        "has_persistent_handles",
        "ignoring_gc_requests",
        "is_main",
        "is_parked",
        "no_handle_dereference",
        "no_safepoints",
        "pointer_epoch",
        "state_cell",
    )

    def __init__(self, spec: ThreadSpec, journal: Callable[[Entry], None]) -> None:
        super().__init__(spec, journal)
        self.is_main = spec.main
        self.state_cell = state_cell(spec.name)
        # Only its owner changes a Parked bit, so a thread knows its own.
        self.is_parked = not spec.main
        self.has_local_heap = spec.started and spec.registered
        self.has_persistent_handles = False
        self.ignoring_gc_requests = 0
        self.no_safepoints = 0
        self.no_handle_dereference = 0
        self.handle_scopes: tuple[int, ...] = ()
        self.handle_scopes_opened = 0
        self.pointer_epoch = 0

    def __repr__(self) -> str:
        return f"<Thread {self.name}>"

    # Variables

    def read(self, variable: Variable) -> Awaitable[Value]:
        return self.operation(self.exchange(variable.reads[self.is_parked]))

    def write(self, variable: Variable, value: Value) -> Awaitable[None]:
        parked = variable.on_heap and self.is_parked
        write = Write(variable.cell, variable.atomic, parked, checked(value))
        return self.operation(self.exchange(write))

    def compare_exchange(self, variable: Variable, old: Value, new: Value) -> Awaitable[bool]:
        """Store `new` if the variable holds `old`. Returns whether it stored."""
        parked = variable.on_heap and self.is_parked
        swap = CompareExchange(variable.cell, variable.atomic, parked, checked(old), checked(new))
        return self.operation(self.exchange(swap))

    def wait_until(self, variable: Variable, value: Value) -> Awaitable[None]:
        """Block, without parking, until the variable holds the value."""
        parked = variable.on_heap and self.is_parked
        wait = WaitUntil(variable.cell, variable.atomic, parked, checked(value))
        return self.operation(self.exchange(wait))

    def load(self, cell: str) -> Awaitable[Value]:
        """Atomically read a word of the heap, by name. One that was never stored holds None."""
        return self.operation(self.exchange(Read(cell, True, self.is_parked)))

    def store(self, cell: str, value: Value) -> Awaitable[None]:
        return self.operation(self.exchange(Write(cell, True, self.is_parked, checked(value))))

    # LocalHeap

    def park(self) -> Awaitable[None]:
        return self.operation(local_heap.park(self))

    def unpark(self) -> Awaitable[None]:
        return self.operation(local_heap.unpark(self))

    def poll(self) -> Awaitable[None]:
        """LocalHeap::Safepoint: stop here if a safepoint or a collection is wanted."""
        return self.operation(local_heap.poll(self))

    def parked(self) -> Scope:
        """ExecuteWhileParked."""
        return self.scope(local_heap.park, local_heap.unpark)

    def unparked(self) -> Scope:
        return self.scope(local_heap.unpark, local_heap.park)

    def unparked_if_on_background(self) -> Scope:
        if self.is_main:
            return self.scope(nothing, nothing)
        return self.scope(local_heap.unpark, local_heap.park)

    def unparked_if_needed(self) -> Scope:
        if not self.is_parked:
            return self.scope(nothing, nothing)
        return self.scope(local_heap.unpark, local_heap.park)

    def local_heap(self) -> Scope:
        """Give a thread that was added with `registered=False` a LocalHeap, Parked."""
        return self.scope(local_heap.add, local_heap.remove)

    def disallow_safepoints(self) -> Counted:
        return Counted(self, "no_safepoints")

    def ignore_local_gc_requests(self) -> Counted:
        return Counted(self, "ignoring_gc_requests")

    # Safepoints and collections

    def safepoint_scope(self) -> Scope:
        """Stop every other thread of the isolate. Main only; scopes may nest."""
        return self.scope(safepoint.enter, safepoint.leave)

    def collect(self, reason: str = "requested") -> Awaitable[bool]:
        """CollectGarbageFromAnyThread. Returns whether a collection ran."""
        return self.operation(collector.collect(self, reason))

    def allocate(
        self, size: int = 1, *, fails: bool | None = None, retain: bool = False, light: bool = False
    ) -> Awaitable[bool]:
        """Poll, allocate, and on a failure collect and retry.

        The schedule decides whether the first attempt fails, unless `fails` does. Under a hard
        limit, `retain` keeps the object alive, and running out is a violation unless `light`
        (kLightRetry) asks for False instead.
        """
        return self.operation(collector.allocate(self, size, fails, retain, light))

    def access_heap(self) -> Awaitable[None]:
        """Touch the heap: the thread must be Running, and no collection under way."""
        return self.operation(self.exchange(AccessHeap(self.isolate.heap, self.is_parked)))

    def start_teardown(self) -> Awaitable[None]:
        """Wake and refuse every request for a collection, and ignore those already made."""
        return self.operation(collector.start_teardown(self))

    def gc_epilogue_callback(self, task: Task) -> Scope:
        """Have the task run inside every collection that happens during the block."""
        return self.scope(_add_callback, _remove_callback, task.name)

    # Locks

    def lock(self, mutex: Mutex) -> Scope:
        """Hold a mutex. Waits without parking."""
        return self.scope(guards.lock, guards.unlock, mutex, mutex.recursive)

    def parked_lock(self, mutex: Mutex) -> Scope:
        """ParkedMutexGuard: hold a mutex, and park if that means waiting."""
        return self.scope(self._guard(), guards.unlock, mutex, mutex.recursive)

    def map_updater_guard(self) -> Scope:
        """MapUpdaterGuardIfNeeded: a parking guard that may nest."""
        mutex = self.isolate.map_updater_access
        return self.scope(self._guard(), guards.unlock, mutex, self._guards_nest())

    def boilerplate_guard(self) -> Scope:
        """BoilerplateMigrationGuardIfNeeded: a parking guard that may nest."""
        mutex = self.isolate.boilerplate_migration_access
        return self.scope(self._guard(), guards.unlock, mutex, self._guards_nest())

    def _guard(self) -> Half:
        return guards.lock if "parked-wait" in self.isolate.without else guards.parked_lock

    def _guards_nest(self) -> bool:
        return "recursive-guard" not in self.isolate.without

    # Conditions and semaphores. A wait returns False if its timeout, in seconds, came first.

    def wait(self, condition: ConditionVariable, timeout: float | None = None) -> Awaitable[bool]:
        """Release the condition's mutex, sleep without parking, and take the mutex again."""
        expect(condition, ConditionVariable, "condition_variable")
        return self.operation(waits.wait(self, condition, seconds(timeout)))

    def parked_wait(
        self, condition: ConditionVariable, timeout: float | None = None
    ) -> Awaitable[bool]:
        """ParkingConditionVariable::ParkedWait."""
        expect(condition, ConditionVariable, "condition_variable")
        return self.operation(while_parked(self, waits.wait, condition, seconds(timeout)))

    def notify_one(self, condition: ConditionVariable) -> Awaitable[None]:
        expect(condition, ConditionVariable, "condition_variable")
        return self.operation(self.exchange(NotifyOne(condition.cell)))

    def notify_all(self, condition: ConditionVariable) -> Awaitable[None]:
        expect(condition, ConditionVariable, "condition_variable")
        return self.operation(self.exchange(NotifyAll(condition.cell)))

    def acquire(self, semaphore: Semaphore, timeout: float | None = None) -> Awaitable[bool]:
        """Semaphore::Wait. Waits without parking."""
        expect(semaphore, Semaphore, "semaphore")
        return self.operation(waits.acquire(self, semaphore, seconds(timeout)))

    def parked_acquire(self, semaphore: Semaphore, timeout: float | None = None) -> Awaitable[bool]:
        """ParkingSemaphore::ParkedWait."""
        expect(semaphore, Semaphore, "semaphore")
        return self.operation(while_parked(self, waits.acquire, semaphore, seconds(timeout)))

    def release(self, semaphore: Semaphore) -> Awaitable[None]:
        """Semaphore::Signal."""
        expect(semaphore, Semaphore, "semaphore")
        return self.operation(self.exchange(ReleaseSemaphore(semaphore.cell)))

    # The worker pool

    def post_worker_task(
        self, pool: WorkerPool, task: Task, *args: Value, priority: Priority = "user-visible"
    ) -> Awaitable[None]:
        return self.operation(self.exchange(worker_pool.post(pool, task, args, priority)))

    def drain(self, pool: WorkerPool, timeout: float | None = None) -> Awaitable[bool]:
        """BlockingDrain: wait, without parking, until no task is outstanding."""
        expect(pool, WorkerPool, "worker_pool")
        return self.operation(worker_pool.drain(self, pool, seconds(timeout)))

    def shut_down(self, pool: WorkerPool) -> Awaitable[None]:
        """Stop the pool, and join its workers without parking. Queued tasks never run."""
        return self.operation(worker_pool.shut_down(self, expect(pool, WorkerPool, "worker_pool")))

    # Isolates that share a heap

    def global_safepoint_scope(self) -> Scope:
        """Stop every other thread of every such isolate. Any main thread; scopes may nest."""
        return self.scope(global_safepoint.enter, global_safepoint.leave)

    def collect_shared(self, reason: str = "requested") -> Awaitable[bool]:
        """Have the shared-space isolate collect. Returns whether it did."""
        shared = global_safepoint.shared_space_isolate(self.isolate)
        return self.operation(collector.collect(self, reason, shared))

    def attach_client(self) -> Awaitable[None]:
        return self.operation(global_safepoint.append_client(self))

    def detach_client(self) -> Awaitable[None]:
        return self.operation(global_safepoint.remove_client(self))

    # Handles

    def handle_scope(self) -> Scope:
        return self.scope(handles.open_scope, handles.close_scope)

    def local_handle(self, source: handles.Reference) -> Awaitable[LocalHandle]:
        return self.operation(handles.new_local(self, source))

    def persistent_handle(
        self, container: PersistentHandles, source: handles.Reference
    ) -> Awaitable[PersistentHandle]:
        return self.operation(handles.new_persistent(self, container, source))

    def attached(self, container: PersistentHandles) -> Scope:
        """AttachPersistentHandles for the block, and detach them after it."""
        return self.scope(handles.attach, handles.detach, container)

    def destroy(self, container: PersistentHandles) -> Awaitable[None]:
        return self.operation(self.exchange(DestroyPersistentHandles(container.cell, self.name)))

    def dereference(self, handle: handles.Handle) -> Awaitable[RawPointer]:
        """A raw pointer to the object, which the next collection makes stale."""
        return self.operation(handles.dereference(self, handle))

    def read_through(self, reference: handles.Reference) -> Awaitable[Value]:
        return self.operation(handles.read(self, reference))

    def write_through(self, reference: handles.Reference, value: Value) -> Awaitable[None]:
        return self.operation(handles.write(self, reference, checked(value)))

    def disallow_handle_dereference(self) -> Counted:
        return Counted(self, "no_handle_dereference")

    # Interrupts and foreground tasks

    def request_interrupt(self, interrupt: Task | str) -> Awaitable[None]:
        """Interrupt the isolate that a task belongs to, or by name this thread's own."""
        if isinstance(interrupt, str):
            request = RequestInterrupt(self.isolate.interrupts, interrupt)
        else:
            request = RequestInterrupt(sibling(interrupt.name, INTERRUPTS), interrupt.name)
        return self.operation(self.exchange(request))

    def handle_interrupts(self) -> Awaitable[tuple[str, ...]]:
        """Serve the interrupts that have a handler. Returns the names of all that were raised."""
        return self.operation(foreground.handle_interrupts(self))

    def post_task(self, task: Task, *args: Value) -> Awaitable[None]:
        if not isinstance(task, Task):
            raise ScenarioError("post_task needs what `isolate.task(function)` returned")
        post = PostTask(sibling(task.name, FOREGROUND_TASKS), task.name, checked(args))
        return self.operation(self.exchange(post))

    def run_foreground_task(self, *, wait: bool = False) -> Awaitable[bool]:
        """Run the oldest task. Returns whether there was one; `wait` blocks, without parking."""
        return self.operation(foreground.run_task(self, wait))

    def run_foreground_tasks(self) -> Awaitable[None]:
        """Run tasks until the queue is empty."""
        return self.operation(foreground.run_tasks(self))

    # Threads and schedules

    def start(self, handle: ThreadHandle, *args: Value) -> Awaitable[None]:
        """Start a thread that was added with `started=False`. `args` follow its own."""
        return self.operation(self.exchange(Start(life_cell(handle.name), checked(args))))

    def join(self, handle: ThreadHandle) -> Awaitable[None]:
        """Wait, without parking, until a thread has ended."""
        return self.operation(self.exchange(Join(life_cell(handle.name))))

    def parked_join(self, handle: ThreadHandle) -> Awaitable[None]:
        """ParkingThread::ParkedJoin."""
        return self.operation(while_parked(self, waits.join, handle))

    def pause_point(self, name: str) -> Awaitable[None]:
        """A named place where a test can hold the thread."""
        return self.operation(self.exchange(PausePoint(NO_CELL, name)))

    def choose(self, options: int, label: str = "choice") -> Awaitable[int]:
        """A number in range(options) that the schedule picks. The checker tries them all."""
        if type(options) is not int or options < 1:
            raise ScenarioError(f"choose needs a positive number of options, not {options!r}")
        return self.operation(self.exchange(Choose(NO_CELL, label, options)))

    def check(self, condition: object, text: str) -> Awaitable[None]:
        """V8's CHECK. Unlike `assert`, it cannot be caught or optimised away."""
        return self.operation(nothing(self) if condition else self.fail("invariant", text))

    def send(self, message: Message) -> Awaitable[Value]:
        """Send a message, of your own kind or the protocol's, and return the reply."""
        if not isinstance(message, Message):
            raise ScenarioError(f"send needs a Message, not {message!r}")
        return self.operation(self.exchange(message))


async def _add_callback(thread: Thread, task: str) -> None:
    await thread.exchange(AddGCEpilogueCallback(thread.isolate.heap, task, thread.is_parked))


async def _remove_callback(thread: Thread, task: str) -> None:
    await thread.exchange(RemoveGCEpilogueCallback(thread.isolate.heap, task, thread.is_parked))
