"""Partial-order reduction: finding the steps that need no branch.

A step is *safe* if nothing that another thread can do before it would change it, or be changed by
it. Where a thread can take a safe step, a search need try no other: every deadlock, violation and
outcome that lay that way can still be reached afterwards. In

    async with thread.lock(mutex):
        await thread.write(total, await thread.read(total) + 1)

the Lock competes with other threads. If all of them touch `total` only under the mutex, the read
and the write are safe, and so is the Unlock, for which they can only wait. Four steps become one.

"All of them" means all that have been learned so far. That is enough. Take the shortest schedule
to a position that would show some step to be unsafe: up to there the reduction holds, so the
reduced search reaches that position too. It then learns of its mistake, and starts again.
"""

from typing import NamedTuple

from ..protocol.cells import Cell
from ..protocol.lifecycle import Exit, Join, Start, WaitForStart
from ..protocol.mutex import Lock, Unlock
from ..protocol.thread_state import SetSafepointRequested
from .coverage import configuration_cells
from .model import Model, Move, Position, Stop, onward

# Once the first is enabled, the second can only wait for it, or fail in either order.
_UNDISTURBED = {
    *((a, b) for a in (Exit, Join, WaitForStart) for b in (Exit, Join, WaitForStart, Start)),
    *((Start, Exit), (Start, Join), (Start, WaitForStart), (Unlock, Lock), (Unlock, Unlock)),
}


class Access(NamedTuple):
    thread: str
    # The mutexes that it holds, and the threads that it has joined on every way here.
    held: frozenset[int]
    joined: frozenset[str]
    # None if its traits cannot be trusted.
    kind: type | None
    writes: bool
    commutative: bool


class Independence:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._joined: dict[Position, frozenset[str]] = {}
        # By cell: each way in which it is touched, and the positions that are safe in doing so.
        self._accesses: dict[int, dict[Access, set[Position] | None]] = {}
        self._safe: set[Position] = set()
        self._unsafe: set[Position] = set()
        self._counted = set(configuration_cells(model))
        # Threads that a safepoint waits for. Their time to safepoint counts every step.
        self._flagged: set[str | None] = set()
        self._absorbed = 0
        self._watched: set[int] = set()
        # The positions that were once safe, in the order in which they ceased to be.
        self.demoted: list[Position] = []
        for positions in model.positions:
            self._reach(positions[0], frozenset())

    def is_safe(self, position: Position) -> bool:
        return position in self._safe

    def update(self) -> None:
        """Take account of what the model has learned since last time."""
        model, joined = self._model, self._joined
        fresh, self._absorbed = model.learned[self._absorbed :], len(model.learned)
        for position, value in fresh:
            if not isinstance(moves := position.moves[value], Stop):
                for move in moves:
                    if joined.get(move.after) != (after := self._after(position)):
                        self._reach(move.after, after)
                    if position in self._safe and self._leads_back(move.after, position):
                        self._demote([move.after])  # Or the others would be put off for ever.
        if self._watched != model.watched:
            self._watched = set(model.watched)
            self._judge_all()

    def _after(self, position: Position) -> frozenset[str]:
        if type(message := position.message) is Join and self._model.is_standard(message):
            return self._joined[position] | {Cell.of(message.cell).label}
        return self._joined[position]

    def _reach(self, position: Position, joined: frozenset[str]) -> None:
        stack = [(position, joined)]
        while stack:
            position, joined = stack.pop()
            known = self._joined.get(position)
            if known is None or not known <= joined:
                self._joined[position] = joined if known is None else known & joined
                self._record(position)
                stack += [(move.after, self._after(position)) for move in _known_moves(position)]

    def _record(self, position: Position) -> None:
        if (message := position.message) is None:
            return
        model, cell = self._model, position.cell
        name, standard = model.names[position.thread], model.is_standard(message)
        writes = bool(cell) and not (standard and message.read_only)
        kind = type(message) if standard else None
        access = Access(
            name,
            position.owned,
            self._joined[position],
            kind,
            writes,
            standard and message.commutative,
        )
        accesses = self._accesses.setdefault(cell, {})
        if access not in accesses:
            accesses[access] = set()
            self._judge(cell)
        if (safe := accesses[access]) is None or self._is_timed(position):
            self._demote([position])
        elif position not in self._unsafe:
            safe.add(position)
            self._safe.add(position)
        if kind is SetSafepointRequested and Cell.of(message.cell).thread not in self._flagged:
            self._flagged.add(Cell.of(message.cell).thread)
            self._demote(list(filter(self._is_timed, self._safe)))

    def _is_timed(self, position: Position) -> bool:
        return not position.node.parked and self._model.names[position.thread] in self._flagged

    def _judge_all(self) -> None:
        for cell in self._accesses:
            self._judge(cell)

    def _judge(self, cell: int) -> None:
        model, accesses = self._model, self._accesses[cell]
        seen = cell in model.watched or model.cells[cell].name in self._counted
        for access, safe in accesses.items():
            if safe is None:
                continue
            # A run with a daemon is over when the last other thread exits.
            visible = (seen and access.writes) or (access.kind is Exit and bool(model.daemons))
            if visible or any(self._disturbs(other, access) for other in accesses):
                accesses[access] = None
                self._demote(list(safe))

    def _disturbs(self, other: Access, access: Access) -> bool:
        return not (
            other.thread == access.thread
            or not (other.writes or access.writes)
            or (
                (access.kind, other.kind) in _UNDISTURBED
                and (access.kind is not Unlock or access.held)
            )
            or (access.commutative and access.kind is other.kind)
            or other.held & access.held
            or other.thread in access.joined
            or access.thread in other.joined
        )

    def _demote(self, positions: list[Position]) -> None:
        self.demoted += self._safe.intersection(positions)
        self._safe.difference_update(positions)
        self._unsafe.update(positions)

    def _leads_back(self, start: Position, goal: Position) -> bool:
        stack, seen = [start], set()
        while stack:
            if (position := stack.pop()) in self._safe and position not in seen:
                if position is goal:
                    return True
                seen.add(position)
                stack += [move.after for move in _known_moves(position)]
        return False


def _known_moves(position: Position) -> list[Move]:
    return [move for moves in position.moves.values() for move in onward(moves)]
