"""Memory as C++ defines it: RC11 (Lahav and others, PLDI 2017), with C++20's release sequences."""
