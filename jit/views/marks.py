"""How each kind of edge is drawn. Colour only repeats what the line and its head already say."""

from msgspec import Struct

IMPLIED = "implied"  # An order that the graph has no edge for. Only the page draws it.


class Mark(Struct, frozen=True):
    name: str
    words: str
    turbolizer: str  # The nearest of the five kinds that Turbolizer knows.
    width: float
    dashes: str  # As SVG writes them.
    head: str  # As DOT names it.
    colour: str  # On white. The page has its own, for light and dark.
    tag: str = ""  # Written on the edge in DOT, which has few styles of line.


MARKS = {
    mark.name: mark
    for mark in (
        Mark("control", "control", "control", 2.6, "", "normal", "#b4321f"),
        Mark("memory", "memory", "effect", 1.8, "6 3", "diamond", "#0b62c4"),
        Mark("effect", "effect", "effect", 2.2, "14 3", "box", "#00798a"),
        Mark("value", "value", "value", 1, "", "vee", "#424a53"),
        Mark("anti-dependence", "anti-dependence", "effect", 2.6, "2 3", "tee", "#8f2fc2"),
        Mark(IMPLIED, "implied anti-dependence", "effect", 1.4, "2 4", "tee", "#8f2fc2"),
        Mark("io", "I/O", "effect", 1.3, "9 3 2 3", "box", "#1a7f4b", "io"),
        Mark("frame-pointer", "frame pointer", "value", 0.8, "14 4", "vee", "#59636e", "fp"),
        Mark("return-address", "return address", "value", 0.8, "3 5", "vee", "#59636e", "ra"),
        Mark("frame-state", "frame state", "frame-state", 1, "1 3", "dot", "#59636e"),
        Mark("context", "context", "context", 0.8, "3 5", "box", "#59636e"),
    )
}
