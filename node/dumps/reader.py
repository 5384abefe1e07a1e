"""Gathers the lines of a dump into stacks, and the stacks into processes."""

import re

from . import lines
from .lines import PlainLine, SampledFrame
from .platforms import without_nearest_exports
from .processes import Heading, Process, Stack
from .rules import NOTHING, facts
from .symbols import UNKNOWN, function_names

# The function's name comes first, so the tail of a longer line is only arguments.
_MAX_LINE = 4000
_NARROWEST_TERMINAL = 72

_NEXT_PROCESS = re.compile(
    r"\s*(?:PID \d+ - |Call graph:|Attaching to process|\(lldb\) process attach|Analysis of sampl)"
)
_END_OF_PROCESS = re.compile(r"\[Inferior \d+ \(process \d+\) detached")
_ALL_THREADS = re.compile(
    r"PID \d+ - |Call graph:|apply all|\bt a a bt|(?:backtrace|bt) all|\[Inferior \d+ \(process"
)
_END_OF_SAMPLES = re.compile(r"\s*(?:Total number in stack|Sort by top of stack|Binary Images)")
_ELISION = re.compile(r"\W*(?:\.\.\.|…)|.*\b(?:omitted|snip|snipped|elided|truncated)\b")
_PID = re.compile(r"(?:^PID|\[Inferior \d+ \(process|^Attaching to process|^Process) (\d{1,9})\b")
_LIBNODE = re.compile(r"libnode\.(?:so\.)?(\d{3})\b")
_NODE_BY_ABI = {"108": "18", "115": "20", "127": "22", "137": "24", "141": "25", "147": "26"}
# Breakpad prints these under a frame. What it finds by scanning is a guess.
_BREAKPAD_DETAIL = re.compile(r"\s+(?:Stack contents:|Possible instruction pointers:|Found by: )")
_JOINED = re.compile(r"\b(?:threadid|thread|expected)=(?:\w+@entry=)?(0x[\da-f]{1,16}|\d{1,20})\b")


def read_processes(text: str) -> list[Process]:
    cleaned = _single_spaced([lines.clean(line[:_MAX_LINE]) for line in text.splitlines()])
    return _read(without_nearest_exports(cleaned)) or _read(lines.chains_in_prose(cleaned))


def _read(text: list[str]) -> list[Process]:
    reader = _Reader()
    for line in text:
        reader.read(line)
    reader.end_process()
    return reader.processes


def _single_spaced(text: list[str]) -> list[str]:
    """Some pastes gain a blank line after every line, which would end every plain stack."""
    return text if any(text[1::2]) else text[::2]


class _Reader:
    def __init__(self) -> None:
        self.processes: list[Process] = []
        self._process = Process()
        self._known: dict[str, Stack] = {}
        self._unlisted: set[str] = set()  # Threads seen before a listing of all, and not yet in it.
        self._cut = False
        self._announced = 0  # The threads besides main that gdb met as it attached.
        self._start(None)

    def _start(self, heading: Heading | None) -> None:
        self._heading = heading
        self._numbered: list[tuple[int, str]] = []
        self._sampled: list[SampledFrame] = []
        self._plain: list[PlainLine] = []
        self._last_width = 0

    def read(self, line: str) -> None:
        self._note_version(line)
        if lines.is_thread_table(line):
            self._process.has_table = True
            return
        if self._heading and self._heading.samples and (sampled := lines.sampled_frame(line)):
            if not sampled.text.startswith("Thread_"):
                self._sampled.append(sampled)
                return
        elif frame := lines.numbered_frame(line):
            self._add_numbered(*frame)
            self._last_width = len(line)
            return
        if heading := lines.heading(line):
            self._end_stack(heading)
        elif not self._read_landmark(line):
            self._read_other(line)

    def _note_version(self, line: str) -> None:
        if "libnode" in line and (abi := _LIBNODE.search(line)):
            self._process.node = _NODE_BY_ABI.get(abi[1], self._process.node)
        elif "RequestedGCKind" in line and not self._process.node:
            self._process.node = "26"

    def _add_numbered(self, number: int, text: str) -> None:
        if number == 0 and len(self._numbered) == 1 and self._numbered[0] == (0, text):
            return  # gdb shows the top frame when it switches threads, and again in `bt`.
        if self._plain or (self._numbered and self._restarts(number)):
            self._end_stack()
        self._numbered.append((number, text))

    def _restarts(self, number: int) -> bool:
        last = self._numbered[-1][0]
        descending = self._numbered[0][0] > last or (len(self._numbered) == 1 and last > number > 0)
        return number >= last if descending else number <= last

    def _read_landmark(self, line: str) -> bool:
        if starts := _NEXT_PROCESS.match(line):
            self.end_process()
        if pid := _PID.search(line):
            self._process.pid = int(pid[1])
        self._announced += line.startswith("[New LWP")
        if everything := _ALL_THREADS.search(line):
            self._begin_listing(line)
        if _END_OF_PROCESS.search(line):
            self.end_process()
        elif _END_OF_SAMPLES.match(line):
            self._end_stack()
        return bool(starts or everything)

    def _begin_listing(self, line: str) -> None:
        if not _END_OF_PROCESS.search(line):
            self._end_stack()
            if self._process.whole and len(self._known) > len(self._unlisted):
                self._close_process()  # The same command again, for a second dump.
            self._unlisted = set(self._known)
        self._process.whole = True

    def _read_other(self, line: str) -> None:
        self._cut |= bool(_ELISION.match(line))
        if self._numbered and _BREAKPAD_DETAIL.match(line):
            self._last_width = 1  # The indented lines after it belong to the frame too.
            if "stack scanning" in line:
                self._numbered[-1] = self._numbered[-1][0], UNKNOWN
        elif not line or lines.is_prompt(line) or line.lstrip().startswith(("```", "~~~")):
            self._last_width = 0
            if self._plain:
                self._end_stack()
        elif self._last_width and self._continues_frame(line):
            pass
        elif plain := lines.plain_line(line, in_stack=bool(self._plain)):
            is_remark = not plain.names and self._has_frames and lines.is_remark(line)
            if not is_remark:
                self._add_plain(plain)

    def _continues_frame(self, line: str) -> bool:
        """Take a frame's overflow, or pass over its locals and source position."""
        number, text = self._numbered[-1]
        if _ELISION.match(line):
            return False
        if line[0].isspace():
            if not text:
                self._numbered[-1] = number, line.strip()
            return not line.endswith(":")
        if self._last_width < _NARROWEST_TERMINAL or (line.endswith(":") and " " in line[:12]):
            return False
        self._numbered[-1] = number, (text + line)[:_MAX_LINE]
        self._last_width = len(line)
        return True

    @property
    def _has_frames(self) -> bool:
        return bool(self._numbered or self._sampled or self._plain)

    def _add_plain(self, plain: PlainLine) -> None:
        if plain.label and (self._has_frames or not self._heading or not self._heading.number):
            self._end_stack(Heading(name=plain.label))
        elif self._numbered or self._sampled:
            self._end_stack()
        if plain.names:
            self._plain.append(plain)

    def _end_stack(self, following: Heading | None = None) -> None:
        stack = Stack(self._heading or Heading())
        if self._sampled:
            _follow_heaviest(stack, self._sampled)
        elif self._numbered:
            _take_numbered(stack, [text for _, text in sorted(self._numbered)])
            stack.gapless = max(self._numbered)[0] == len(self._numbered) - 1
        elif self._plain:
            typed = all(line.typed for line in self._plain)
            stack.names, stack.typed = _innermost_first(self._plain), typed and not stack.key
            if typed and all(facts(name) is NOTHING for name in stack.names):
                stack.names = []  # Identifiers in the text around the dump.
        self._start(following)
        if stack.names:
            self._add(stack)

    def _add(self, stack: Stack) -> None:
        if earlier := self._known.get(stack.key):
            shorter, longer = sorted((earlier.names, stack.names), key=len)
            # Debuggers print a thread's top frame as they attach, and its whole stack later.
            same_tid = earlier.heading.tid == stack.heading.tid
            may_repeat = len(shorter) < len(longer) or stack.key in self._unlisted
            is_part = may_repeat and longer[: len(shorter)] == shorter
            self._unlisted.discard(stack.key)
            if len(shorter) == 1 or (same_tid and is_part):
                earlier.names, earlier.joins = longer, earlier.joins | stack.joins
                earlier.gapless &= stack.gapless
                return
            self._close_process()
        if stack.key:
            self._known[stack.key] = stack
        self._process.stacks.append(stack)

    def end_process(self) -> None:
        self._end_stack()
        self._close_process()

    def _close_process(self) -> None:
        process = self._process
        if self._known:
            # As it attaches, gdb prints where it stopped: a frame that belongs to no new thread.
            process.stacks = [s for s in process.stacks if s.key or len(set(s.names)) > 1]
        if len(self._known) > 1:
            # Beside a tool's dump, typed frames are somebody's summary of it.
            process.stacks = [stack for stack in process.stacks if not stack.typed]
        if process.stacks:
            numbers = {s.heading.number for s in process.stacks} - {""}
            gapless = numbers <= {str(n) for n in range(len(numbers) + 1)}
            headed = all(s.key for s in process.stacks)
            all_there = len(process.stacks) > self._announced
            process.whole &= gapless and headed and all_there and not self._cut
            self.processes.append(process)
        self._process, self._known, self._cut, self._announced = Process(), {}, False, 0
        self._unlisted = set()


def _take_numbered(stack: Stack, texts: list[str]) -> None:
    stack.names = [name for text in texts for name in function_names(text)]
    if any(facts(name).blocks == "join" for name in stack.names[:8]):
        ids = _JOINED.findall(" ".join(texts[:8]))
        stack.joins = frozenset(int(text, 16 if "x" in text else 10) for text in ids)


def _follow_heaviest(stack: Stack, tree: list[SampledFrame]) -> None:
    """Samplers print callers first, and a frame's callees by falling count."""
    indent = -1
    for frame in tree:
        # A frame in every sample has no sibling, even if a paste has lost the indentation.
        if frame.indent <= indent and frame.samples < stack.heading.samples:
            break
        indent = frame.indent
        names = function_names(frame.text)
        stack.names += reversed(names)
        if frame.samples < stack.heading.samples:
            stack.unsteady += len(names)
    stack.names.reverse()


def _innermost_first(plain: list[PlainLine]) -> list[str]:
    """People list frames in either order. The frames at the two ends tell which."""
    names = [name for line in plain for name in line.names]
    arrow = next((line.arrow for line in plain if line.arrow), "")
    depths = [depth for name in names if (depth := _typical_depth(name)) is not None]
    # Only a system call or a thread's entry point is sure enough to overrule an arrow.
    if depths and depths[0] != depths[-1] and (not arrow or {depths[0], depths[-1]} & {0, 3}):
        callers_first = depths[0] > depths[-1]
    else:
        callers_first = arrow == "->" or (not arrow and _ends_in_wait(names))
    return names[::-1] if callers_first else names


def _typical_depth(name: str) -> int | None:
    frame = facts(name)
    if frame.blocks:
        return 0
    if frame.role in ("main", "thread", "worker") or frame.waits == "event":
        return 3
    if frame.waits and frame.waits != "task":
        return 1
    return 2 if frame.job or frame.role else None


def _ends_in_wait(names: list[str]) -> bool:
    return bool(facts(names[-1]).waits and not facts(names[0]).waits)
