"""Runs that never end, among the states of a finished phase."""

from collections.abc import Iterator

import numpy as np

from ..cycles import cycling_positions, loops_of, may_be_endless
from ..fairness import Arc, Fairness, fair_cycle
from ..findings import Finding
from .phase import Phase
from .store import Array
from .tables import BLOCKED, STATE_SHIFT, STEP_SHIFT, STOP

_CHUNK = 1 << 15


def _candidates(phase: Phase, confined: bool) -> Iterator[Array]:
    """The states in which each thread is in a loop of its own, or may be unable to move.

    If `confined`, only those in which no thread's next step would leave its loop.
    """
    model, tables, layout = phase.model, phase.tables, phase.layout
    if not (cycling := cycling_positions(model)):
        return
    waiting = {position for position, value in phase.met if not position.moves[value]}
    held = filter(phase.is_held, (position for each in model.positions for position in each))
    lingers, loop = tables.ended.copy(), np.zeros(len(tables.ended), np.int32)
    for position in cycling.union(waiting, held):
        if position.index <= layout.mask[position.thread]:
            lingers[tables.place(position)] = True
    for thread in range(len(model.names)):
        for position, number in loops_of(model, thread).items():
            if position.index <= layout.mask[thread]:
                loop[tables.place(position)] = number
    for start in range(0, phase.store.count, _CHUNK):
        model.pulse()
        states = phase.store.states[:, start : start + _CHUNK]
        numbers = np.arange(start, start + states.shape[1])
        for thread in range(len(model.names)):
            places = layout.fields(states, [thread])[0] + layout.base[thread]
            stays = lingers.take(places)
            if confined:
                stays &= loop.take(tables.next_places(states, places)) == loop.take(places)
            states, numbers = states.compress(stays, 1), numbers.compress(stays)
        yield numbers


def _moves(phase: Phase, *, confined: bool) -> tuple[Array, Array, Array, Array]:
    """From those states: each move's source, target and step, and whether a run can end there."""
    model, states = (
        phase.model,
        np.concatenate([np.zeros(0, np.int64), *_candidates(phase, confined)]),
    )
    others = [thread for thread in range(len(model.names)) if thread not in model.daemons]
    parts = [(np.zeros(0, np.int64),) * 3 + (np.zeros(0, bool),)]
    for start in range(0, len(states), phase.batch_size):
        model.pulse()
        batch, _ = phase.expand(part := states[start : start + phase.batch_size])
        idle = phase.tables.resting.take(batch.places) & (batch.entries == BLOCKED)
        may_end = (batch.entries == STOP).any(0) | idle[others].all(0)
        columns, steps = batch.links >> STATE_SHIFT, batch.links & (1 << STATE_SHIFT) - 1
        targets = phase.store.number(batch.successors)
        parts.append((part.take(columns), targets, steps >> STEP_SHIFT, may_end.take(columns)))
    sources, targets, steps, may_end = (np.concatenate(each) for each in zip(*parts, strict=True))
    return sources, targets, steps, may_end


def trapped(phase: Phase) -> int | None:
    """A state from which no run ends."""
    if not may_be_endless(phase.model):
        return None
    sources, targets, _, may_end = _moves(phase, confined=True)
    sources, targets = sources[~may_end], targets[~may_end]
    inside = np.zeros(phase.store.count, bool)
    inside[sources] = True
    while len(leaving := sources[~inside.take(targets)]):
        inside[leaving] = False
        kept = inside.take(sources)
        sources, targets = sources[kept], targets[kept]
    return int(sources.min()) if len(sources) else None


def starvation(phase: Phase, fairness: Fairness) -> Finding | None:
    """For a phase with no reduction, in which a move is one step."""
    sources, targets, steps, _ = _moves(phase, confined=False)
    # Most states are on no cycle, and numpy can peel those off much faster than Python.
    inner, count = np.arange(len(sources)), phase.store.count
    while True:
        leaves, enters = np.zeros((2, count), bool)
        leaves[sources[inner]] = enters[targets[inner]] = True
        kept = inner[enters[sources[inner]] & leaves[targets[inner]]]
        if len(kept) == len(inner):
            break
        inner = kept
    on_cycle = leaves.take(sources)
    sources, targets, steps = sources[on_cycle], targets[on_cycle], steps[on_cycle]
    threads, choices = np.array(phase.tables.steps).T[:, steps]
    layout, graph = phase.layout, dict[int, list[Arc]]()
    words = phase.store.states[layout.word[threads], sources]
    indices = words >> layout.shift[threads] & layout.mask[threads]
    columns = (each.tolist() for each in (sources, threads, indices, choices, targets))
    for source, thread, index, choice, target in zip(*columns, strict=True):
        graph.setdefault(source, []).append(
            Arc(phase.model.positions[thread][index], choice, target)
        )
    found = fair_cycle(phase.model, graph, fairness, phase.positions)
    return found and Finding("starvation", phase.path(found[0]), found[1], "starvation")
