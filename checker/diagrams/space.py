"""Sets of states as binary decision diagrams."""

import gc
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from operator import and_
from typing import TypeAlias

from oxidd.bcdd import BCDDFunction, BCDDManager, BCDDSubstitution
from oxidd.util import BooleanOperator

Set: TypeAlias = BCDDFunction
Variables: TypeAlias = tuple[int, ...]

# Each bit has three interleaved copies. The middle one is for composing two relations.
NOW, VIA, NEXT = range(3)
AND = BooleanOperator.AND

# Address space only; pages are touched as nodes are made.
_NODE_CAPACITY = 1 << 27
# A larger cache gains little here, and takes longer to clear than a small search takes to run.
_CACHE_ENTRIES = 1 << 20
# Its worker's stack is 1 GB unless told otherwise. Each thread of its own gets an arena as well.
_STACK_BYTES = 64 << 20
_RESERVED = 400 << 20
_NODE_BYTES = 96


def _new_manager() -> BCDDManager:
    """oxidd reserves all that it might use, and aborts the process if it cannot."""
    capacity = _NODE_CAPACITY
    if sys.platform == "linux":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            from psutil import Process

            gc.collect()  # An earlier manager may be waiting for it.
            capacity = min(
                capacity, (limit - Process().memory_info().vms - _RESERVED) // _NODE_BYTES
            )
    if capacity < _CACHE_ENTRIES // 16:
        raise MemoryError
    os.environ.setdefault("OXIDD_STACK_SIZE", str(_STACK_BYTES))
    return BCDDManager(capacity, _CACHE_ENTRIES, 1)


class Space:
    def __init__(self, widths: dict[int, int]) -> None:
        self.widths = widths
        self.manager = _new_manager()
        self.everything = self.manager.true()
        self.nothing = self.manager.false()
        # For each variable and copy, its bits from the most significant down.
        self._bits: dict[int, list[Sequence[int]]] = {}
        for variable, width in widths.items():
            added = self.manager.add_vars(3 * width)
            self._bits[variable] = [added[copy::3] for copy in range(3)]
        self.equals = cache(self._equals)
        self.cube = cache(self._cube)
        self.unchanged = cache(self._unchanged)
        self.renaming = cache(self._renaming)

    def fits(self, variable: int, value: int) -> bool:
        return value >> self.widths.get(variable, 0) == 0

    def _equals(self, variable: int, value: int, copy: int = NOW) -> Set:
        result = self.everything
        for position, bit in enumerate(reversed(self._bits[variable][copy])):
            literal = self.manager.var(bit) if value >> position & 1 else self.manager.not_var(bit)
            result = literal & result
        return result

    def _cube(self, variables: Variables, copy: int = NOW) -> Set:
        bits = sorted(bit for variable in variables for bit in self._bits[variable][copy])
        return reduce(and_, map(self.manager.var, reversed(bits)), self.everything)

    def _unchanged(self, variable: int) -> Set:
        now, _, after = (map(self.manager.var, reversed(bits)) for bits in self._bits[variable])
        return reduce(and_, map(BCDDFunction.equiv, now, after), self.everything)

    def _renaming(self, variables: Variables, old: int, new: int) -> BCDDSubstitution:
        return BCDDFunction.make_substitution(
            (bit, self.manager.var(replacement))
            for variable in variables
            for bit, replacement in zip(
                self._bits[variable][old], self._bits[variable][new], strict=True
            )
        )

    def union(self, sets: Iterable[Set]) -> Set:
        """Pairwise, so that the operands stay of a size."""
        items = list(sets) or [self.nothing]
        while len(items) > 1:
            items = [a | b for a, b in zip(items[::2], items[1::2], strict=False)] + items[
                len(items) & ~1 :
            ]
        return items[0]

    def intersection(self, sets: Iterable[Set]) -> Set:
        return ~self.union(~item for item in sets)

    def image(self, states: Set, relation: Set, variables: Variables) -> Set:
        after = states.apply_exists(AND, relation, self.cube(variables))
        return after.substitute(self.renaming(variables, NEXT, NOW))

    def preimage(self, states: Set, relation: Set, variables: Variables) -> Set:
        after = states.substitute(self.renaming(variables, NOW, NEXT))
        return after.apply_exists(AND, relation, self.cube(variables, NEXT))

    def compose(self, first: Set, second: Set, variables: Variables) -> Set:
        return first.substitute(self.renaming(variables, NEXT, VIA)).apply_exists(
            AND, second.substitute(self.renaming(variables, NOW, VIA)), self.cube(variables, VIA)
        )

    def project(self, states: Set, variables: Iterable[int]) -> Set:
        kept = set(variables)
        return states.exists(self.cube(tuple(v for v in self.widths if v not in kept)))

    def count(self, states: Set, variables: Iterable[int]) -> int:
        """The size of a set that depends on these variables alone."""
        total = self.manager.num_vars()
        return states.sat_count(total) >> total - sum(self.widths[v] for v in variables)

    def values(self, states: Set, variables: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """The members of a set that depends on these variables alone."""
        bits = sorted(
            (bit, slot, 1 << position)
            for slot, variable in enumerate(variables)
            for position, bit in enumerate(reversed(self._bits[variable][NOW]))
        )
        stack = [(states, 0, (0,) * len(variables))] if states != self.nothing else []
        while stack:
            rest, depth, value = stack.pop()
            if depth == len(bits):
                yield value
                continue
            bit, slot, weight = bits[depth]
            high, low = (rest.cofactors() if rest.node_var() == bit else None) or (rest, rest)
            if high != self.nothing:
                raised = (*value[:slot], value[slot] + weight, *value[slot + 1 :])
                stack.append((high, depth + 1, raised))
            if low != self.nothing:
                stack.append((low, depth + 1, value))

    def pick(self, states: Set) -> dict[int, int]:
        cube = states.pick_cube()
        assert cube is not None
        return {
            variable: sum(bool(cube[bit]) << n for n, bit in enumerate(reversed(bits[NOW])))
            for variable, bits in self._bits.items()
        }

    def assignment(self, state: dict[int, int]) -> list[tuple[int, bool]]:
        """A state in the form that `eval` takes."""
        bits = [(bit, False) for bit in range(0, self.manager.num_vars(), 3)]
        self.assign(dict.fromkeys(state, 0), bits, state)
        return bits

    def assign(
        self, state: dict[int, int], bits: list[tuple[int, bool]], new: dict[int, int]
    ) -> None:
        """Change some variables of a state, and of its assignment."""
        for variable, value in new.items():
            if state.get(variable, 0) != value:
                state[variable] = value
                for n, bit in enumerate(reversed(self._bits[variable][NOW])):
                    bits[bit // 3] = bit, bool(value >> n & 1)
