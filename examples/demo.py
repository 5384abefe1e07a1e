"""What `make demo` prints: the turning points of one run of the built-in scenario `maglev`.

python examples/demo.py [TRACE] also saves the whole run, as build/maglev.jsonl unless told.
"""

import shlex
import sys
from pathlib import Path
from shutil import get_terminal_size
from textwrap import fill

from rich.text import Text

import safepoint as sp
from safepoint.cli.output import paint
from safepoint.traces.columns import columns
from safepoint.traces.describe import describe
from safepoint.traces.events import DECLARATIONS

OPENING = (
    "V8 compiles a function on a background thread (maglev), while the script goes on (main) and "
    "the collector (gc, which is main in another role) moves objects. Here is one such run."
)
# What each chapter says, and then who takes each of its steps, and the step's words.
CHAPTERS = {
    "The compiler unparks, since only a Running thread may touch the heap. It reads the object "
    "that the literal `box` is copied from, its boilerplate.": [
        ("main", "queue hot"),
        ("maglev", "dequeue hot"),
        ("maglev", "Unpark"),
        ("maglev", "[MaglevGraphBuilding]"),
        ("maglev", "read boilerplate(box): map..."),
    ],
    "A collection stops it at a poll, a place where it looks whether it has been flagged.": [
        ("gc", "flag maglev (Running)"),
        ("gc", "blocked: waiting for Running threads..."),
        ("maglev", "poll sees..."),
        ("maglev", "stop at the poll..."),
        ("gc", "world stopped..."),
        ("gc", "objects moved"),
        ("gc", "unflag maglev"),
        ("maglev", "Unpark"),
    ],
    "Main changes a map, V8's record of an object's layout. The compiler has read the old one.": [
        ("main", "> box = ..."),
        ("main", "lock boilerplate_migration_access"),
        ("main", "write boilerplate(box).map..."),
        ("main", "unlock boilerplate_migration_access"),
    ],
    "The commit decides. Main checks what the code assumes, and throws the stale code away.": [
        ("maglev", "hand back..."),
        ("main", "CompilationDependencies::Commit"),
        ("main", "maglev job for hot: discarded..."),
    ],
}
NEXT = {
    "view {trace} -o {page}": "See this run in a browser",
    "run maglev --seed {seed}": "Print every step of it",
    "check maglev --without parked-wait": "Take a rule away, and find the hang",
    "list": "List the other scenarios, most of them real bugs of V8 and Node",
}


def is_step(event, actor, words):
    said = describe(event)
    fits = said.startswith(words[:-3]) if words.endswith("...") else said == words
    return fits and event["actor"] == actor


def chapters_of(events):
    """The events of each chapter, or None if this run does not tell the story."""
    rest, found = (event for event in events if event["event"] not in DECLARATIONS), []
    for steps in CHAPTERS.values():
        told = [next((event for event in rest if is_step(event, *step)), None) for step in steps]
        if None in told:
            return None
        between = events[told[0]["seq"] : told[-1]["seq"]]
        if told[0]["actor"] == "gc" and sum(e["event"] == "BeginCollection" for e in between) > 1:
            return None
        found.append(told)
    return found


def first_story():
    """A seed decides who steps when, and only some schedules have these steps in this order."""
    for seed in range(1000):
        result = sp.run("maglev", seed)
        if chapters := chapters_of(result.events):
            return result, chapters
    sys.exit("No run of maglev has the steps that CHAPTERS lists.")


def main(trace):
    width = min(get_terminal_size((100, 24)).columns, 110)
    result, chapters = first_story()
    told = [event for chapter in chapters for event in chapter]
    heading, *rows = columns(told, width, paint)
    print(fill(OPENING, width), heading, sep="\n\n")
    titles = {
        str(chapter[0]["seq"]): fill(f"{number}. {words}", width, subsequent_indent="   ")
        for number, (words, chapter) in enumerate(zip(CHAPTERS, chapters, strict=True), 1)
    }
    for row in rows:
        if title := titles.get(Text.from_ansi(row).plain.split()[0]):
            print(f"\n{paint(title, 'bold')}")
        print(row)

    trace.parent.mkdir(parents=True, exist_ok=True)
    result.save(trace)
    replayed = sp.replay(trace)
    print(f"\n{paint(result.verdict, 'green')}: no rule was broken in its {result.steps} steps.")
    print(fill(f"Saved as {trace}, and replayed. {replayed.coverage}", width))

    print(f"\n{paint('What to try next', 'bold')}, after `. .venv/bin/activate`:")
    names = {"trace": trace, "page": trace.with_suffix(".html"), "seed": result.seed}
    quoted = {name: shlex.quote(str(value)) for name, value in names.items()}
    for command, why in NEXT.items():
        print(paint(f"  # {why}", "dim"), f"  safepoint {command.format(**quoted)}", sep="\n")
    print("Then write a scenario of your own with docs/tutorial.md.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/maglev.jsonl"))
