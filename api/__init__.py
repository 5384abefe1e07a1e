"""An emulator and model checker for the way V8's threads synchronise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that the pytest plugin and `--help` cost next to nothing. Type
# checkers read the imports, and a test holds the two lists together.
if TYPE_CHECKING:
    from .actors.isolate import Isolate as Isolate
    from .actors.marking.graph import ObjectGraph as ObjectGraph
    from .actors.process import Mutex as Mutex
    from .actors.process import SharedMutex as SharedMutex
    from .actors.process import Task as Task
    from .actors.process import ThreadHandle as ThreadHandle
    from .actors.process import Variable as Variable
    from .actors.properties import State as State
    from .actors.scenario import Scenario as Scenario
    from .actors.scenario import scenario as scenario
    from .actors.thread import Thread as Thread
    from .actors.variables import Futex as Futex
    from .actors.variables import Object as Object
    from .actors.waits import ConditionVariable as ConditionVariable
    from .actors.waits import Semaphore as Semaphore
    from .actors.worker_pool import WorkerPool as WorkerPool
    from .analysis import analyze as analyze
    from .analysis import export as export
    from .analysis import view as view
    from .checking import check as check
    from .checking import check_async as check_async
    from .diagnosis import diagnose as diagnose
    from .drivers.live.isolate import LiveIsolate as LiveIsolate
    from .drivers.result import Result as Result
    from .drivers.script.stepped import Script as Script
    from .embedding import live as live
    from .embedding import run_live as run_live
    from .embedding import script as script
    from .graphs import Graphs as Graphs
    from .graphs import ir as ir
    from .loading import load as load
    from .node.dumps.report import Diagnosis as Diagnosis
    from .protocol.errors import InputError as InputError
    from .protocol.errors import ScenarioError as ScenarioError
    from .protocol.errors import Violation as Violation
    from .protocol.message import Message as Message
    from .protocol.thread_state import ThreadState as ThreadState
    from .protocol.values import Record as Record
    from .running import replay as replay
    from .running import replay_async as replay_async
    from .running import run as run
    from .running import run_async as run_async
    from .traces.analysis.report import Analysis as Analysis
    from .traces.assertions import Events as Events
    from .traces.assertions import Match as Match
    from .traces.audit import Divergence as Divergence
    from .traces.comparison import Comparison as Comparison
    from .traces.comparison import compare as compare
    from .traces.sinks import json_lines_logger as json_lines_logger
    from .weakening import check_orders as check_orders

_HOMES = {
    "Analysis": "traces.analysis.report",
    "ConditionVariable": "actors.waits",
    "Comparison": "traces.comparison",
    "Diagnosis": "node.dumps.report",
    "Divergence": "traces.audit",
    "Futex": "actors.variables",
    "Graphs": "graphs",
    "Events": "traces.assertions",
    "InputError": "protocol.errors",
    "Isolate": "actors.isolate",
    "LiveIsolate": "drivers.live.isolate",
    "Match": "traces.assertions",
    "Message": "protocol.message",
    "Mutex": "actors.process",
    "Object": "actors.variables",
    "ObjectGraph": "actors.marking.graph",
    "Record": "protocol.values",
    "Result": "drivers.result",
    "Scenario": "actors.scenario",
    "ScenarioError": "protocol.errors",
    "Semaphore": "actors.waits",
    "Script": "drivers.script.stepped",
    "SharedMutex": "actors.process",
    "State": "actors.properties",
    "Task": "actors.process",
    "Thread": "actors.thread",
    "ThreadHandle": "actors.process",
    "ThreadState": "protocol.thread_state",
    "Variable": "actors.process",
    "Violation": "protocol.errors",
    "WorkerPool": "actors.worker_pool",
    "diagnose": "diagnosis",
    "analyze": "analysis",
    "export": "analysis",
    "view": "analysis",
    "check": "checking",
    "check_async": "checking",
    "check_orders": "weakening",
    "compare": "traces.comparison",
    "ir": "graphs",
    "json_lines_logger": "traces.sinks",
    "live": "embedding",
    "load": "loading",
    "replay": "running",
    "replay_async": "running",
    "run": "running",
    "run_async": "running",
    "run_live": "embedding",
    "scenario": "actors.scenario",
    "script": "embedding",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
