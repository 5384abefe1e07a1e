"""Doing independent pieces of a check on other processes, or on a Dask cluster."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, structs

from .actors.scenario import Scenario, Setup
from .checker.findings import Step
from .checker.hash_seeds import Answer, transcript
from .checker.options import Options
from .checker.ordered.model import foreseen
from .checker.sampling import Policy, Sampler, Tally
from .checker.search import Search
from .loading import load, split_reference
from .protocol.errors import InputError, ScenarioError
from .protocol.memory.uses import Use
from .protocol.values import Value
from .protocol.versions import VERSIONS

T = TypeVar("T")

# A piece of work that kills its worker this often is itself the cause.
_ATTEMPTS = 3
# Each may take as much memory as the first.
_SEARCHES_AT_ONCE = 4


class Portable(Struct, frozen=True):
    """A setup in a form that another process, on any machine, can build."""

    reference: str | None
    # The text of its file; or else, for a scenario that has no reference, its pickle.
    payload: bytes
    given: tuple[tuple[str, Value], ...]
    without: frozenset[str]
    node: str
    uses: frozenset[Use] | None


def portable(setup: Setup) -> Portable:
    scenario = setup.scenario
    reference, payload = scenario.reference, b""
    if reference is None:
        payload = _pickled(scenario)
    elif not scenario.builtin:
        file, function = split_reference(reference)
        payload = file.read_bytes()
        reference = f"{file.resolve()}{f':{function}' if function else ''}"
    return Portable(
        reference,
        payload,
        tuple(setup.given.items()),
        setup.without,
        setup.version.node,
        getattr(setup, "uses", None),
    )


def _pickled(scenario: Scenario) -> bytes:
    import cloudpickle

    # A test module, say, has a name that no other process could import.
    module = sys.modules.get(scenario.declare.__module__)
    try:
        if module is not None:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(scenario))
    except Exception as error:
        raise InputError(
            f"scenario {scenario.name} cannot be sent to another process ({error}); "
            "put it in a file and pass 'file.py:function'"
        ) from None
    finally:
        if module is not None:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(package: Portable) -> Setup:
    scenario = _scenario(package.reference, package.payload)
    setup = Setup(scenario, dict(package.given), package.without, VERSIONS[package.node])
    return foreseen(setup, package.uses)


@lru_cache(maxsize=16)
def _scenario(reference: str | None, payload: bytes) -> Scenario:
    import pickle
    from tempfile import TemporaryDirectory

    if reference is None:
        return pickle.loads(payload)  # type: ignore[no-any-return]
    if not payload:
        return load(reference)
    file, function = split_reference(reference)
    with suppress(OSError):
        if file.read_bytes() == payload:
            return load(reference)
    with TemporaryDirectory() as folder:
        copy = Path(folder, file.name)
        copy.write_bytes(payload)
        scenario = load(f"{copy}{f':{function}' if function else ''}")
        _ = scenario.source_hash  # Read while the file is there.
        return scenario


class Workers(Struct, frozen=True):
    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}")

    @property
    def wanted(self) -> bool:
        return self.jobs > 1 or self.scheduler is not None

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """The results in order. What a killed worker held is done again."""
        calls = iter(calls)
        unfinished: deque[tuple[Any, ...]] = deque()
        deaths = 0
        while deaths < _ATTEMPTS:
            try:
                with self._executor() as (executor, slots):
                    futures: deque[Future[T]] = deque()
                    while True:
                        unfinished += islice(calls, max(0, 4 * slots - len(unfinished)))
                        for call in islice(unfinished, len(futures), None):
                            futures.append(executor.submit(function, *call))
                        if not futures:
                            return
                        yield _result(futures.popleft())
                        unfinished.popleft()
                        deaths = 0
            except BrokenExecutor:
                deaths += 1
        raise InputError(f"a worker died {_ATTEMPTS} times over on the same work; is memory short?")

    @contextmanager
    def _executor(self) -> Iterator[tuple[Executor, int]]:
        if self.scheduler is not None:
            with _cluster(self.scheduler) as found:
                yield found
            return
        # Fresh interpreters, as under `spawn`, which do not import the user's main module again.
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(self.jobs, initializer=_begin_worker, initargs=[os.getpid()])
        try:
            yield pool, self.jobs
        finally:
            pool.shutdown(kill_workers=True)

    def sample(
        self, setup: Setup, policy: Policy, max_steps: int, parts: Iterable[range]
    ) -> Iterator[Tally | None]:
        package = portable(setup)
        return self.map(_sample, ((package, policy, max_steps, part) for part in parts))


def under_hash_seeds(
    setup: Setup, schedules: list[list[Step]], again: Options | None, seeds: Iterable[int]
) -> Iterator[Answer]:
    """Take some schedules, and perhaps search `again`, in a new interpreter for each hash seed."""
    import pickle
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    try:
        job = pickle.dumps(sys.path) + pickle.dumps((portable(setup), schedules, again))
    except InputError as error:
        raise ScenarioError(
            f"to show that the order of its sets does not matter, {error}"
        ) from None
    code = (
        f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as w"
    )

    children: list[subprocess.Popen[bytes]] = []

    def run(seed: int) -> Answer:
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        words = [sys.executable, "-P", "-c", f"{code}; w._answer()"]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, stdin=pipe, stdout=pipe, stderr=pipe, env=environment
        ) as child:
            children.append(child)
            answer, errors = child.communicate(job)
        if child.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise ScenarioError(
                f"scenario {setup.scenario.name} uses sets, and fails with PYTHONHASHSEED={seed}: "
                f"{cause}"
            )
        return pickle.loads(answer)  # type: ignore[no-any-return]

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _SEARCHES_AT_ONCE))
    futures = [pool.submit(run, seed) for seed in seeds]
    try:
        yield from map(_result, futures)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while not all(future.done() for future in futures):
            for child in children:
                child.kill()
            wait(futures, 0.01)


def _result(future: Future[T]) -> T:
    """In short waits, so that the supervisor can stop this thread."""
    while not wait([future], 0.1).done:
        pass
    return future.result()


def _answer() -> None:
    import pickle

    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # The scenario may print.
        package, schedules, again = pickle.load(sys.stdin.buffer)
        lines = transcript(unpack(package), schedules)
        # The search works out for itself how the variables are used.
        setup = unpack(structs.replace(package, uses=None))
        pickle.dump((lines, again and Search(setup, again, None).run()), answer)


def _begin_worker(parent: int) -> None:
    from threading import Thread

    from psutil import Process

    # Ctrl-C is the parent's to handle, and a worker must not outlive a parent that is killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def follow_parent() -> None:
        Process(parent).wait()
        os._exit(1)

    Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "a scheduler needs Dask: install safepoint with its `dask` extra"
        ) from None
    try:
        client: Any = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False), max(2, sum(client.nthreads().values()))
        except KilledWorker as error:
            raise BrokenExecutor from error


@lru_cache(maxsize=4)
def _sampler(package: Portable, policy: Policy, max_steps: int, _: int) -> Sampler:
    """Kept between pieces. A worker may have several threads, so one each."""
    return Sampler(unpack(package), policy, max_steps)


def _sample(package: Portable, policy: Policy, max_steps: int, seeds: range) -> Tally | None:
    """None if the scenario is at fault: the caller then meets the fault itself, with its line."""
    from threading import get_ident

    try:
        return _sampler(package, policy, max_steps, get_ident()).sample(seeds, Tally())
    except Exception:
        return None
