"""What the operators in V8's own graphs stand for."""

import re
from functools import lru_cache

from ..snapshot import NodeView

_LOAD = re.compile(
    r"JSLoad(Named|NamedFromSuper|Property|Global)|Load(Field\w*|\w*Element|FromObject|Immutable)?"
)
_STORE = re.compile(
    r"JS(Set|Define)(Named|Keyed)(Own)?Property\w*|JSStore(Named\w*|Property|Global|\w+Literal)"
    r"|(TransitionAnd)?Store(Field|\w*Element|ToObject)?"
)
_ROLES = {
    "control": re.compile(
        r"Start|End|Loop(Exit)?|Merge|Branch|Switch|If[A-Z]\w+|Return|Throw|Terminate"
        r"|Deoptimize\w*|Trap\w+"
    ),
    "state": re.compile(r"FrameState|(Typed)?(StateValues|ObjectState)|ObjectId|Arguments\w+State"),
    # A Checked operator computes a new value, so it is no mere check.
    "check": re.compile(r"Check(?!ed)\w+|JSStackCheck|TypeGuard|MapGuard"),
    "memory": re.compile(r"EffectPhi|LoopExitEffect|Allocate\w*|(Begin|Finish)Region"),
    "call": re.compile(r"JS\w+|(Tail)?Call"),
}
_FIELD_NAME = re.compile(r"#(.*?)(?:>|, |\]$)")
_NOISE = re.compile(r" ?\(sfi = \w+\)|(, )?(0x[0-9a-f]{6,}:? ?|FeedbackSource\([^)]*\))")


def v8_node(id: int, opcode: str, label: str, title: str, type: str) -> NodeView:
    label, role, access = _describe(opcode, label, title)
    return NodeView(id, opcode, label, role, access == "load", access == "store", type, opcode)


@lru_cache(maxsize=4096)  # Most nodes are the same in each phase.
def _describe(opcode: str, label: str, title: str) -> tuple[str, str, str]:
    """A label without addresses, the node's role, and whether it is a load or a store."""
    access = "load" if _LOAD.fullmatch(opcode) else "store" if _STORE.fullmatch(opcode) else ""
    if (access or "<PropertyCell" in title) and (name := _FIELD_NAME.search(title)):
        label = f"{opcode}[{'' if access else 'cell '}{name[1]}]"
    elif access and opcode.endswith("Element"):
        label = opcode
    label = _NOISE.sub("", label or title or opcode).replace("[, ", "[").removesuffix("[]")
    roles = [role for role, pattern in _ROLES.items() if pattern.fullmatch(opcode)]
    role = "memory" if access else (*roles, "value")[0]
    return label, role, access
