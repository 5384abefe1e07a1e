"""A schedule that leads to a state, found by walking back through the states that were reached."""

from collections.abc import Iterator

from ..findings import Step
from ..model import Model
from .space import Set, Space

State = dict[int, int]


class Walk:
    def __init__(self, model: Model, space: Space, reached: Set) -> None:
        self._model, self._space, self._reached = model, space, reached
        # By thread and position, and then by cell and its new value: the steps that lead there.
        self._incoming: list[dict[int, dict[int, dict[int, list[tuple[int, int, int, int]]]]]] = []
        for thread in range(len(model.names)):
            self._incoming.append({})
            for position, value, choice, (after, new, _) in model.steps(thread):
                variable = model.variable(position)
                if space.fits(thread, position.index) and space.fits(variable, value):
                    steps = (
                        self._incoming[thread].setdefault(after.index, {}).setdefault(variable, {})
                    )
                    steps.setdefault(new, []).append(
                        (position.node.depth, position.index, value, choice)
                    )

    def to(self, state: State) -> list[Step]:
        """Depth first, since in a model with loops a predecessor need not be nearer the start."""
        bits = self._space.assignment(state)
        seen = {tuple(state.values())}
        steps: list[Step] = []
        stack = [self._back(state, bits, 0)]
        while any(state.values()):
            if (step := next(stack[-1], None)) is None:
                stack.pop()
                steps.pop()
            elif (key := tuple(state.values())) not in seen:
                seen.add(key)
                steps.append(step)
                stack.append(self._back(state, bits, step[0]))
        return steps[::-1]

    def _back(self, state: State, bits: list[tuple[int, bool]], first: int) -> Iterator[Step]:
        """Turn the state into each predecessor that was reached, and then into itself again."""
        count, assign = len(self._incoming), self._space.assign
        for thread in (*range(first, count), *range(first)):
            here = state[thread]
            for variable, by_value in self._incoming[thread].get(here, {}).items():
                new = state.get(variable, 0)
                for _, index, value, choice in sorted(by_value.get(new, ())):
                    assign(state, bits, {thread: index, variable: value})
                    if self._reached.eval(bits):
                        yield thread, choice
                    assign(state, bits, {thread: here, variable: new})
