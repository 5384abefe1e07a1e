"""`ir`: a function's graph after each phase of the compiler."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from .jit.snapshot import Snapshot
from .jit.views.dot import to_dot
from .jit.views.history import History, counts, outline
from .jit.views.text import to_text
from .jit.views.turbolizer import to_turbolizer
from .pages import graph_page
from .protocol.errors import InputError, unknown
from .traces.files import FilePath, read_blocks, read_source, write_file

FORMATS: dict[str, Callable[[History], str]] = {
    "text": to_text,
    "dot": to_dot,
    "turbolizer": to_turbolizer,
    "html": graph_page,
}
_SUFFIXES = {
    **dict.fromkeys(("", ".txt"), "text"),
    **dict.fromkeys((".dot", ".gv"), "dot"),
    **dict.fromkeys((".html", ".htm"), "html"),
    ".json": "turbolizer",
}

MAX_RECORDING_BYTES = 256 << 20


@dataclass(frozen=True, repr=False)
class Graphs:
    """What `ir` returns. `print` it, or `save` it."""

    history: History
    ran: bool = True  # Whether the function ran, and so has feedback.

    @property
    def models(self) -> Mapping[str, tuple[Snapshot, ...]]:
        return self.history.models

    @property
    def model(self) -> str:
        """The model of `phases`: the last, if there are several."""
        return list(self.models)[-1]

    @property
    def phases(self) -> tuple[Snapshot, ...]:
        return self.models[self.model]

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.history.warnings

    def outline(self) -> "Graphs":
        """The same graphs without checks and frame states."""
        return self._with({m: [outline(each) for each in p] for m, p in self.models.items()})

    def after(self, phase: str) -> "Graphs":
        """Only the graphs after one phase. `first` and `last` name those of every model."""
        if phase in ("first", "last"):
            return self._with({m: [p[-(phase == "last")]] for m, p in self.models.items()})
        found = {m: [each for each in p if each.phase == phase] for m, p in self.models.items()}
        if not any(found.values()):
            raise unknown("phase", phase, {each.phase for p in self.models.values() for each in p})
        return self._with(found)

    def _with(self, models: Mapping[str, list[Snapshot]]) -> "Graphs":
        kept = {model: tuple(phases) for model, phases in models.items() if phases}
        return replace(self, history=structs.replace(self.history, models=kept))

    def render(self, format: str = "text") -> str:
        """As text, dot, turbolizer or html."""
        return FORMATS[format_for(None, format)](self.history)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write a file, in the format that its name suggests unless one is given."""
        write_file(path, self.render(format_for(path, format)), inputs=[self.history.file])

    def to_json(self) -> dict[str, Any]:
        return {
            "function": self.history.function,
            "file": self.history.file,
            "model": self.model,
            "ran": self.ran,
            "warnings": list(self.warnings),
            "phases": [_figures(each) | {"graph": _graph(each)} for each in self.phases],
            "models": {model: list(map(_figures, phases)) for model, phases in self.models.items()},
        }

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        return f"<Graphs of {self.history.title}: {self.model} ends with {counts(self.phases[-1])}>"


def _figures(phase: Snapshot) -> dict[str, Any]:
    sizes = {"nodes": len(phase.nodes), "edges": len(phase.edges)}
    return {"name": phase.phase, **sizes, "loads": phase.loads, "stores": phase.stores}


def _graph(phase: Snapshot) -> Any:
    return to_builtins({"nodes": phase.nodes, "edges": phase.edges, "blocks": phase.blocks})


def format_for(path: FilePath | None, format: str | None) -> str:
    if format is None:
        format = _SUFFIXES.get(Path(path or "").suffix.lower())
        if format is None:
            raise InputError(f"{path}: name it .txt, .dot, .json or .html, or give --format")
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return format


def is_recording(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".json"


def ir(
    path: FilePath,
    function: str | None = None,
    *,
    model: str | Iterable[str] | None = None,
    warmup: str | Iterable[str] = (),
    optimize: bool = True,
    inline: bool = True,
) -> Graphs:
    """Run a script for feedback and compile one function, or open a --trace-turbo file.

    `model` is click, c2, firm, graal, turbofan (the default) or maglev; several of them; or `all`
    for the first five. `warmup` is JavaScript to run after the script.
    """
    file, models, warmups = os.fspath(path), _listed(model), _listed(warmup)
    if is_recording(path):
        if warmups or not (optimize and inline):
            raise InputError(f"{file} is already compiled, so it takes no options for the compiler")
        return _recorded(file, function, models)
    text = read_source(Path(path))

    from .javascript.compile_function import MAGLEV, compile_function
    from .jit.models import MODELS
    from .jit.pipeline import Options

    chosen = _choose(models or ["turbofan"], list(MODELS), MAGLEV)
    options = Options(optimize=optimize, inline=inline)
    return Graphs(*compile_function(text, file, function, chosen, warmups, options))


def _recorded(file: str, function: str | None, models: list[str]) -> Graphs:
    from .jit.views.trace_turbo import read_trace_turbo

    # V8 writes some characters of a string as one raw byte, so the file need not be UTF-8.
    data = b"".join(read_blocks(Path(file), MAX_RECORDING_BYTES))
    history = read_trace_turbo(data.decode(errors="surrogateescape"), file)
    if function not in (None, history.function):
        raise InputError(f"{file} holds the function {history.function!r}, not {function!r}")
    chosen = _choose(models or ["all"], list(history.models))
    return Graphs(structs.replace(history, models={name: history.models[name] for name in chosen}))


def _listed(words: str | Iterable[str] | None) -> list[str]:
    return [words] if isinstance(words, str) else list(words or ())


def _choose(wanted: list[str], every: list[str], *others: str) -> list[str]:
    names = [name for word in wanted for name in (every if word == "all" else [word])]
    for name in names:
        if name not in (*every, *others):
            raise unknown("model", name, [*every, *others, "all"])
    return list(dict.fromkeys(names))
