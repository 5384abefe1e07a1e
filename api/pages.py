"""The timeline and the graph viewer, each put together as one HTML file that works offline."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .jit.views.history import History
    from .traces.analysis.report import WholeTrace

TIMELINE, GRAPHS = "traces.timeline", "jit.views"
# The scripts that lay a graph out and draw it. They need no browser.
DRAWING = ("layout.js", "placement.js", "draw.js")


def timeline_page(trace: "WholeTrace") -> str:
    from .traces.timeline.page import page_data

    parts = ("trace", "viewport", "paint", "chart", "overview", "panel", "list", "search", "main")
    script = assets(TIMELINE, *(f"{part}.js" for part in parts))
    style = assets(TIMELINE, "page.css")
    return _assemble(TIMELINE, trace.analysis.title, style, script, page_data(trace))


def graph_page(history: "History") -> str:
    from .jit.views.page import page_data

    parts = ("state", "columns", "scrolling", "details", "source", "search", "main")
    script = assets(GRAPHS, *DRAWING, *(f"{part}.js" for part in parts))
    style = assets(GRAPHS, "graph.css", "page.css")
    return _assemble(GRAPHS, history.title, style, script, page_data(history))


def assets(folder: str, *names: str) -> str:
    package = files(f"{__package__}.{folder}")
    return "\n".join(package.joinpath(name).read_text("utf-8") for name in names)


def _assemble(folder: str, title: str, style: str, script: str, data: object) -> str:
    # Without a `<`, nothing in the data can end its element or begin a comment.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    script = f"{files(__package__).joinpath('address.js').read_text('utf-8')}\n{script}"
    markup = Template(assets(folder, "page.html"))
    return markup.substitute(title=escape(title), style=style, script=script, data=text)
