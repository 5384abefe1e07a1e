"""Five ways to record the order of memory operations. Everything else is shared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto

from . import operators as ops
from .graph import Node
from .operators import Operator, Sort


class Order(Flag):
    """The edges that hold a node in place."""

    PINNED = auto()  # It consumes control.
    FIXED = auto()  # It consumes and produces control.
    READS = auto()  # It consumes a memory state.
    WRITES = auto()  # It produces one.


PINNED, FIXED, READS, WRITES = Order
CHAINED = PINNED | READS | WRITES
NO_ORDER = Order(0)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    order: Mapping[Sort, Order]  # `Sort.CONTROL` stands for Return.
    sliced: bool = False  # There is a memory state for each alias class.
    has_io: bool = False  # Calls and Return also take I/O and the frame.
    has_loop_exits: bool = False
    has_jumps: bool = False  # A node ends each block that falls into a merge.
    has_block_nodes: bool = False  # An arm of a branch needs a node to be a block.
    uses_tables: bool = False  # Load elimination ignores the graph's memory edges.
    parallelizes: bool = False
    floated: "Model | None" = None  # What it becomes once its reads leave the control chain.
    memory_edge: str = "memory"
    spellings: Mapping[Operator, str] = field(default_factory=dict)

    def order_of(self, node: Node) -> Order:
        if node.op.sort is Sort.CONTROL and node.op is not ops.Return:
            return FIXED
        return self.order.get(node.op.sort, NO_ORDER)

    @property
    def has_memory(self) -> bool:
        return READS in self.order[Sort.STORE]

    @property
    def is_chained(self) -> bool:
        """Whether loads yield memory, which makes every anti-dependence an edge."""
        return WRITES in self.order[Sort.LOAD]


_EFFECTS = (Sort.LOAD, Sort.STORE, Sort.CHECK, Sort.ALLOCATE, Sort.CALL)
_IN_CONTROL_CHAIN = dict.fromkeys((*_EFFECTS, Sort.CONTROL), FIXED)
_IN_MEMORY_CHAIN = {**dict.fromkeys(_EFFECTS, CHAINED), Sort.CONTROL: FIXED | READS}

CLICK = Model(
    "click",
    {
        Sort.LOAD: PINNED | READS,
        Sort.STORE: CHAINED,
        Sort.CHECK: FIXED | READS,  # The interpreter may take over, and see all of memory.
        Sort.ALLOCATE: PINNED,
        Sort.CALL: FIXED | READS | WRITES,
        Sort.CONTROL: FIXED | READS,
    },
    has_io=True,
    spellings={ops.Merge: "Region", ops.Loop: "Region", ops.Branch: "If"},
)

C2 = Model(
    "c2",
    {**CLICK.order, Sort.LOAD: READS},
    sliced=True,
    has_io=True,
    spellings={ops.Merge: "Region", ops.Branch: "If"},
)

FIRM = Model(
    "firm",
    _IN_MEMORY_CHAIN,
    has_jumps=True,
    has_block_nodes=True,
    parallelizes=True,
    spellings={
        **dict.fromkeys((ops.Merge, ops.Loop, ops.Begin), "Block"),
        ops.Branch: "Cond",
        ops.IfTrue: "ProjTrue",
        ops.IfFalse: "ProjFalse",
        ops.Goto: "Jmp",
        ops.Terminate: "KeepAlive",
    },
)

_FIXED_GRAAL = Model(
    "graal",
    _IN_CONTROL_CHAIN,
    has_loop_exits=True,
    has_jumps=True,
    spellings={
        ops.Branch: "If",
        ops.IfTrue: "BeginTrue",
        ops.IfFalse: "BeginFalse",
        ops.Goto: "End",
        ops.End: "Exit",
        ops.Loop: "LoopBegin",
        ops.LoopExitValue: "ValueProxy",
        ops.LoopExitMemory: "MemoryProxy",
    },
)
GRAAL = replace(
    _FIXED_GRAAL,
    floated=replace(
        _FIXED_GRAAL,
        order={
            **_IN_CONTROL_CHAIN,
            Sort.LOAD: READS,
            Sort.STORE: FIXED | READS | WRITES,
            Sort.CALL: FIXED | WRITES,
        },
        sliced=True,
    ),
)

TURBOFAN = Model(
    "turbofan",
    {**_IN_MEMORY_CHAIN, Sort.CALL: FIXED | READS | WRITES},
    has_loop_exits=True,
    uses_tables=True,
    memory_edge="effect",
    spellings={ops.MemoryPhi: "EffectPhi", ops.LoopExitMemory: "LoopExitEffect"},
)

# Not a sea of nodes: position in a block is the only order, even for arithmetic.
MAGLEV = Model("maglev", {**_IN_CONTROL_CHAIN, Sort.PURE: FIXED}, uses_tables=True)

MODELS = {model.name: model for model in (CLICK, C2, FIRM, GRAAL, TURBOFAN)}
