"""What the operators in V8's own graphs stand for."""

import re
from functools import lru_cache

from ..js.values import from_code_units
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
# A name may hold any character, so each pattern finds its end by all that must follow it.
_AFTER_FIELD = r"(?:, 0x\w+ <Map.*?>)?, \w*(?:\(.*\))?, kRep\w+\|"
_NAMES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"<PropertyCell name=\w+ <String\[\d+\]: u?#(.*?)> value=",
        r"\[String\][\w ]*: u?#(.*?)" + _AFTER_FIELD,
        r"<Symbol: (.*?)>" + _AFTER_FIELD,
        r"^JS.*?<String\[\d+\]: u?#(.*)>[^<>]*\]$",
    )
]
_UNNAMED_FIELD = re.compile(r"\w+\[(\w+), \w+ base, (\d+),")
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})|\\x([89a-f][0-9a-f])")
_NOISE = re.compile(r" ?\(sfi = \w+\)|(, )?(0x[0-9a-f]{6,}:? ?|FeedbackSource\([^)]*\))")


def v8_node(id: int, opcode: str, label: str, title: str, type: str, line: int) -> NodeView:
    label, role, access = _describe(opcode, label, title)
    accesses = access == "load", access == "store"
    return NodeView(id, opcode, label, role, *accesses, type, opcode, line)


@lru_cache(maxsize=4096)  # Most nodes are the same in each phase.
def _describe(opcode: str, label: str, title: str) -> tuple[str, str, str]:
    """A label without addresses, the node's role, and whether it is a load or a store."""
    access = "load" if _LOAD.fullmatch(opcode) else "store" if _STORE.fullmatch(opcode) else ""
    if (access or "<PropertyCell" in title) and (name := _name(title)) is not None:
        label = f"{opcode}[{'' if access else 'cell '}{name}]"
    elif access and opcode.endswith("Element"):
        label = opcode
    elif access and (field := _UNNAMED_FIELD.match(title)):
        label = f"{opcode}[{field[1]} +{field[2]}]"
    else:
        label = _NOISE.sub("", label or title or opcode).replace("[, ", "[").removesuffix("[]")
    roles = [role for role, pattern in _ROLES.items() if pattern.fullmatch(opcode)]
    role = "memory" if access else (*roles, "value")[0]
    return label, role, access


def _name(title: str) -> str | None:
    found = next(filter(None, (pattern.search(title) for pattern in _NAMES)), None)
    if found is None or "<String" in found[0]:
        return found and found[1]
    return from_code_units(_ESCAPE.sub(lambda code: chr(int(code[1] or code[2], 16)), found[1]))
