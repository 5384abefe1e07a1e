"""The `// Flags:` lines of a test, which V8's test runner turns into a command line."""

import re

from msgspec import Struct
from msgspec.structs import replace

from ..jit.js.compiler import Script
from ..protocol.errors import InputError

TIERS = ("interpreter", "maglev", "turbofan")


class Flags(Struct, frozen=True):
    """Those that change a run, under V8's names."""

    maglev: bool = True
    turbofan: bool = True
    concurrent_recompilation: bool = True
    block_concurrent_recompilation: bool = False
    use_osr: bool = True
    concurrent_osr: bool = True
    maglev_osr: bool = True
    osr_from_maglev: bool = True
    always_turbofan: bool = False
    optimize_on_next_call_optimizes_to_maglev: bool = False
    optimize_maglev_optimizes_to_turbofan: bool = False
    maglev_inlining: bool = True
    turbo_inlining: bool = True
    lazy_feedback_allocation: bool = True
    # In calls and loop turns. V8's own numbers are larger, to suit its speed.
    invocation_count_for_maglev: int = 40
    invocation_count_for_turbofan: int = 600
    invocation_count_for_osr: int = 10_000

    @property
    def tiers(self) -> tuple[str, ...]:
        """Those that are switched on, lowest first."""
        return tuple(tier for tier in TIERS if getattr(self, tier, True))

    def up_to(self, tier: str) -> "Flags":
        return replace(self, **dict.fromkeys(TIERS[TIERS.index(tier) + 1 :], False))


_ALIASES = {
    "opt": "turbofan",
    "always_opt": "always_turbofan",
    "always_osr_from_maglev": "osr_from_maglev",
}
_SWITCH_OFF = {"jitless": TIERS[1:], "lite_mode": TIERS[1:], "maglev_as_top_tier": TIERS[2:]}
# These report, verify, size the heap, or tune machine code, so they cannot change an outcome here.
_HARMLESS = re.compile(
    r"""
    allow_natives_syntax | expose_\w+ | (trace|print|verify|turbo|turboshaft|maglev)_\w+
    | turboshaft | turbolev | (always_)?sparkplug | (concurrent|baseline)_(sparkplug|batch\w+)
    | (max|min)_(semi|old)_space_size | stack_size | max_\w*inlin\w+ | compilation_cache | fuzzing
    | (check|load|store)_elimination | inline_\w+ | track_\w*fields | concurrent_inlining | lazy
    | stress_inline
    """,
    re.VERBOSE,
)
# We never do what these ask for, so only switching one on is refused.
_OFF = re.compile(r"(stress|always|flush)_\w+|deopt_every_n_times|turboprop|future|jit_fuzzing")
_WORD = re.compile(r"--(no[-_]?)?([\w-]+)(?:=(.*))?")


def read_flags(script: Script) -> Flags:
    """Raises InputError, with the place, for a flag that a run could not honour."""
    flags = Flags()
    for number, line in enumerate(script.lines, 1):
        if start := re.match(r"\s*//\s*Flags:", line):
            for word in re.compile(r"\S+").finditer(line, start.end()):
                if (changes := _changes(word[0])) is None:
                    raise InputError(
                        f"{script.filename}:{number}:{word.start() + 1}: unsupported flag: "
                        f"{word[0]} cannot be honoured; remove it to run the script without it"
                    )
                flags = replace(flags, **changes)
    return flags


def _changes(word: str) -> dict[str, bool | int] | None:
    if not (match := _WORD.fullmatch(word)):
        return None
    negated, name, value = match[1], match[2].replace("-", "_"), match[3]
    name, is_on = _ALIASES.get(name, name), not negated and value not in ("0", "false")
    default = getattr(Flags(), name) if name in Flags.__struct_fields__ else None
    if type(default) is bool:
        return {name: is_on}
    if type(default) is int:
        return {name: int(value)} if value and re.fullmatch("[0-9]{1,9}", value) else None
    if name in _SWITCH_OFF:
        return dict.fromkeys(_SWITCH_OFF[name], False) if is_on else {}
    if name.endswith("_filter"):  # It names the functions that may be compiled.
        return {} if value == "*" else None
    return {} if _HARMLESS.fullmatch(name) or (_OFF.fullmatch(name) and not is_on) else None
