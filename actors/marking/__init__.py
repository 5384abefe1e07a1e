"""V8's concurrent major marking, over a graph of objects that a scenario builds.

Marking finds the live objects while the program goes on changing them. An object is white until
somebody finds it, grey while it waits on a worklist, and black once its slots have been scanned.
Nobody scans a black object again, so a pointer that is stored into one could hide a white object
for good. The write barrier prevents that: it *shades* every value that is stored, which is to mark
it and push it. Roots and handles have no barrier, so the atomic pause scans them again, with the
world stopped, and finishes whatever work is left.

`layout` is what has been declared, with its invariants. `mutator` is what the program's threads do,
and `marker` what the collector does. `graph` is the user's face of all three.
"""
