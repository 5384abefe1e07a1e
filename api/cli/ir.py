import sys
from pathlib import Path
from typing import Annotated

import typer

from . import output

_HINTS = {
    "text": "",
    "dot": " Draw it with `dot -Tsvg`.",
    "turbolizer": " Open it in Turbolizer.",
    "html": " Open it in a browser.",
}


def command(
    script: Annotated[
        Path, typer.Argument(metavar="FILE", help="A script, or the .json of V8's --trace-turbo.")
    ],
    function: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Its name, NAME:LINE, or a path such as P.prototype.f."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="click, c2, firm, graal, turbofan, all (those five) or maglev; may be repeated. "
            "[default: turbofan; all for a page]",
        ),
    ] = None,
    warmup: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help="JavaScript to run after the script; may be repeated."),
    ] = None,
    no_optimize: Annotated[
        bool, typer.Option("--no-optimize", help="Turn optimisation off: build and schedule only.")
    ] = False,
    no_inline: Annotated[bool, typer.Option("--no-inline", help="Keep calls as calls.")] = False,
    outline: Annotated[
        bool, typer.Option("--outline", help="Leave out checks and frame states.")
    ] = False,
    phase: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only after this phase, or first or last.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="text, dot, turbolizer or html. [default: as -o suggests]"
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a .txt, .dot, .json or .html."),
    ] = None,
    json: output.Json = False,
) -> None:
    """Show a function's graph after each phase of the compiler, in five models of memory."""
    from ..graphs import format_for, ir
    from ..traces.describe import printable

    chosen = format_for(file, format)
    graphs = ir(
        script,
        function,
        model=model or ("all" if chosen == "html" else None),
        warmup=warmup or (),
        optimize=not no_optimize,
        inline=not no_inline,
    )
    graphs = graphs if phase is None else graphs.after(phase)
    graphs = graphs.outline() if outline else graphs
    if file:
        graphs.save(file, chosen)
    if json:
        written = {"output": str(file), "format": chosen} if file else {}
        document = {"document": graphs.render(chosen)} if format and not file else {}
        output.emit_json(graphs.to_json() | written | document)
    elif file:
        # With `-o /dev/stdout` the file is all that standard output should carry.
        stream = sys.stdout if file.is_file() else sys.stderr
        print(f"Wrote {printable(str(file))}.{_HINTS[chosen]}", file=stream)
    elif chosen == "text":
        print(graphs)
    else:
        sys.stdout.buffer.write(graphs.render(chosen).encode())  # A file, in any locale.
    sys.stdout.flush()  # A warning comes last, where a long listing cannot hide it.
    for warning in graphs.warnings:
        print("safepoint:", printable(warning), file=sys.stderr)
