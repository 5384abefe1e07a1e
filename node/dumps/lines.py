"""The grammar of one line of a dump: a thread's heading, a frame, or neither."""

import html
import re
from typing import NamedTuple

from . import platforms
from .processes import Heading
from .rules import NOTHING, facts
from .symbols import function_names, split_symbol


class NumberedFrame(NamedTuple):
    number: int
    text: str


class SampledFrame(NamedTuple):
    indent: int
    samples: int
    text: str


class PlainLine(NamedTuple):
    label: str
    names: tuple[str, ...]
    arrow: str
    typed: bool = True


_ESCAPE = re.compile(
    r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e]"
)
_MARKUP = re.compile(r"</?(?:pre|code|details|summary|b|p|br|strong) ?/?>")
_PREFIX = re.compile(
    r"(?:> ?"  # Markdown's quotation
    r"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.,]+Z?\]? ?"  # a CI log's time
    r"|\[\d\d:\d\d:[\d.]+\] ?"
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S+ \S+: "  # syslog
    r"|\d\d-\d\d \d\d:\d\d:[\d.]+ +\d+ +\d+ [A-Z] \w+ *: ?"  # Android's logcat
    r"|[\w.-]{1,60} +\| "  # docker compose
    r")*"
)

_HEADINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?:^|\s|\[Switching to |\[Current )[Tt]hread (?:is )?(?P<number>\d+(?:\.\d+)?) "
        r"\((?=Thread|LWP|process)",
        r"^[*\s]*thread #(?P<number>\d+)(?:[:,]|$)",
        r"^\s*(?:TID|Stack trace of thread) (?P<tid>\d+):$",
        r"^\s*(?P<samples>\d{1,9}) Thread_(?P<tid>\w+):?\s*(?P<name>.*)",
        r"^\s*Thread (?P<tid>0x[\da-f]+)\s.*?\b(?P<samples>\d{1,9}) samples?\b",
        r"^\s*Thread (?P<number>\d+)(?: Crashed)?::\s*(?P<name>.*)",
        r"^[.#\s]*(?P<number>\d+)\s+Id: [\da-f]+\.(?P<tid>[\da-f]+) Suspend",
        r"^Thread (?P<number>\d+)(?: \(crashed\)| \(requested dump.*)$",
        r"^\s*pid: \d+, tid: (?P<tid>\d+), name: (?P<name>.*?)  >>>",
        r'^\s*"(?P<name>[^"]*)" (?:sysTid=|(?:daemon )?prio=\d+ tid=)(?P<tid>\d+)',
        r"^(?:Not )?Flagged\t[\s>]*(?P<tid>\d+)\t+\d*\t*[^\t]*\t(?P<name>[^\t]*)",
    )
]
_THREAD_NAME = re.compile(r"\"([^\"]*)\"|(?:name|queue) = '([^']*)'")
_TID = re.compile(r"(?:LWP|tid =) (\w+)")
_HANDLE = re.compile(r"\(Thread (0x[\da-f]+)")

_ADDRESS = r"0x[\da-fA-F]+"
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        # lldb
        rf"frame #(\d{{1,6}}):\s*(?:{_ADDRESS})?\s*(?:[^`(]*`)?(.*)",
        # gdb, eu-stack, systemd-coredump
        rf"(?:^|\s)#(\d{{1,6}}):?\s+{_ADDRESS}(?: - 1)?\s*(?:in\b\s*)?(.*)",
        # gdb's innermost and inlined frames
        r"^\s*#(\d{1,4}):?\s+(?:- 1 )?(.*)",
        # Apple's crash reports
        rf"^\s*(\d{{1,4}})\s+\S.{{0,60}}?\s{_ADDRESS} (.*)",
        # Node's own stack traces
        rf"^\s*(\d{{1,4}}): (?:{_ADDRESS}|[\dA-F]{{16}}) (.*)",
    )
]
_THREAD_TABLE = re.compile(r"[*\s]+(?:Id +Target Id|\d+(?:\.\d+)? +(?:Thread 0x|LWP |process ))")
_SAMPLED = re.compile(r"([\s+!:|*]*)(\d{1,9}) +(\S.*)")

_ARROW = re.compile(r"\s*(?<![\w<-])(->|=>|→|<-|←)(?![->])\s*|(→|←)")
_QUOTED_CHAIN = re.compile(r"`[^`\s]{1,200}`(?: *(?:->|=>|→|<-|←) *`[^`\s]{1,200}`)+")
_THREAD_PHRASE = re.compile(r"(?:\w+ )?(?:thread|worker)\b|\bmain\b", re.IGNORECASE)
_BULLET = re.compile(r"^[\s*+|│├└─↳•-]*(?:\d{1,4}[.:)]?\s+)?(?:at |in )?(?:0x[\da-f]+ (?:in )?)?")
_COMMENT = re.compile(r"\s+(?:<--|<==).*")
_THREAD_WORD = re.compile(r"thread|worker|\bmain\b|\btid\b|\blwp\b", re.IGNORECASE)
_LABEL = re.compile(r"((?:[^:(]|\([^()]*\)){1,80}?)(?::(?!:)[\s*]*|\s{2,}|\s\|\s)(\S.*)")
_AFTER_NAME = re.compile(
    r"\s*(?:\(.*\)(?: const)?)?"
    r"(?:\s*(?:$|\+ ?\d|\[|#|//|::|\.\.\.|…)|\s+(?:at|from|in|Line|-) \S+(?:$|\s+[\[(])|\s{2,}\S)"
)


def clean(line: str) -> str:
    """The line without what a terminal, a log or a web page put around it."""
    if not line.isprintable():
        line = _ESCAPE.sub("", line).replace("\xa0", " ")
    if "<" in line:
        line = _MARKUP.sub("", line)
    prefix = _PREFIX.match(line := html.unescape(line))
    return line[prefix.end() if prefix else 0 :].rstrip()


def heading(line: str) -> Heading | None:
    """A heading in the form of some tool."""
    for pattern in _HEADINGS:
        if found := pattern.search(line):
            fields = found.groupdict()
            name, tid, handle = (p.search(line) for p in (_THREAD_NAME, _TID, _HANDLE))
            return Heading(
                name=fields.get("name") or (name[1] or name[2] or "" if name else ""),
                number=fields.get("number", ""),
                tid=fields.get("tid") or (tid[1] if tid else ""),
                handle=handle[1] if handle else "",
                samples=int(fields.get("samples", 0)),
            )
    return None


def numbered_frame(line: str) -> NumberedFrame | None:
    if other := platforms.numbered_frame(line):
        return NumberedFrame(*other)
    for pattern in _FRAMES:
        # The test keeps out prose that starts with an issue's number.
        if (found := pattern.search(line)) and ("0x" in line or _is_symbol(found[2], loose=True)):
            return NumberedFrame(int(found[1]), found[2])
    return None


def is_prompt(line: str) -> bool:
    return line.startswith(("(gdb) ", "(lldb) "))


def is_thread_table(line: str) -> bool:
    """A row of gdb's `info threads`."""
    return bool(_THREAD_TABLE.match(line))


def chains_in_prose(text: list[str]) -> list[str]:
    """Each run of quoted names and arrows as a line, after the words that name its thread."""
    prose = " ".join(line.lstrip(" \t*/#") for line in text)
    found = []
    for chain in _QUOTED_CHAIN.finditer(prose):
        labels = _THREAD_PHRASE.findall(prose, max(chain.start() - 40, 0), chain.start())
        found += [f"{labels[-1] if labels else 'thread'}:", chain[0], ""]
    return found


def sampled_frame(line: str) -> SampledFrame | None:
    found = _SAMPLED.match(line)
    return SampledFrame(len(found[1]), int(found[2]), found[3]) if found else None


def plain_line(line: str, *, in_stack: bool) -> PlainLine | None:
    """Frames as people type them: one a line or joined by arrows, perhaps after a label."""
    if function := platforms.windows_frame(line):
        return PlainLine("", function_names(function), "<-", typed=False)
    line = _COMMENT.sub("", line.replace("`", "").replace("**", ""))
    line = line.strip(" \t|")
    if "<" not in line:
        line = line.replace(" > ", " -> ")
    label = ""
    split = _LABEL.fullmatch(line)
    if split and _is_label(split[1]) and not (in_stack and _is_frame(split)):
        label, line = split[1], split[2]
    elif not in_stack and line in ("main", "worker"):
        return PlainLine(line, (), "")
    names, arrow = ((), "") if line.endswith(":") else _chain(line)
    if not names and not label and _is_label(line):
        label = line
    return PlainLine(label.strip("#-=*:[] "), names, arrow) if label or names else None


def _is_frame(split: re.Match[str]) -> bool:
    """Whether what looks like a label, such as libuv's `worker`, is a frame with its details."""
    return _is_symbol(split[1]) and not _ARROW.search(split[2])


def _chain(line: str) -> tuple[tuple[str, ...], str]:
    pieces = _ARROW.split(line)
    arrow = next(filter(None, pieces[1::3] + pieces[2::3]), "")
    names: list[str] = []
    for piece in pieces[::3]:
        piece = _BULLET.sub("", piece)
        if _is_symbol(piece):
            names += function_names(piece)
        elif len(piece.split()) > 3:
            return (), ""
    return tuple(names), {"→": "->", "=>": "->", "←": "<-"}.get(arrow, arrow)


def _is_label(text: str) -> bool:
    short = len(text.split()) <= (16 if text.endswith(":") else 7)
    return short and "::" not in text and bool(_THREAD_WORD.search(text))


def is_remark(line: str) -> bool:
    """Whether a line among frames is a comment on them, which starts no new stack."""
    return (
        line.lstrip().startswith(("# ", "//", "<", "^", "(", "[", "...", "…")) and line[-1] != ":"
    )


def _is_symbol(text: str, *, loose: bool = False) -> bool:
    name, alone, rest = split_symbol(text)
    if loose and (text.startswith(("??", "<")) or (alone and rest.lstrip().startswith("("))):
        return True
    if not (name and alone and _AFTER_NAME.match(rest)) or text.endswith((";", "{")):
        return False
    return loose or "::" in name or "_" in text.split()[0] or facts(name) is not NOTHING
