"""The coordinator actor, which owns every ThreadState.

No thread writes its own state. It sends Park, Unpark or Poll, and the coordinator applies the rule
of protocol/thread_state.py, one message at a time. That is what makes the byte atomic. The
barriers, the lists of LocalHeaps, the task queues and the conditions are the coordinator's too.
"""

from ..protocol.thread_state import PARKED, SAFEPOINT_REQUESTED, ThreadState, state_cell
from .service import ServiceActor
from .waiters import S


class Coordinator(ServiceActor[S]):
    def states(self) -> dict[str, ThreadState]:
        """Every ThreadState. Main has one even where no thread acts as main."""
        mains = [isolate.main_name for isolate in self._process.isolates]
        return {name: self.state_of(name) for name in (*mains, *self._process.threads)}

    def state_of(self, thread: str) -> ThreadState:
        return ThreadState(self._cells[state_cell(thread)])

    def leftovers(self) -> list[str]:
        """Each thread that is Running or flagged, and each armed barrier, in words."""
        barriers = [isolate.barrier for isolate in self._process.isolates]
        return [
            f"{name} is {state}"
            for name, state in self.states().items()
            if state & (PARKED | SAFEPOINT_REQUESTED) != PARKED
        ] + [f"{barrier} is armed" for barrier in barriers if self._cells[barrier].armed]
