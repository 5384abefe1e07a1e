"""Ways to look at a function's graphs: text, DOT, Turbolizer's format and a page."""
