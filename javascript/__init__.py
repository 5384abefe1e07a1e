"""JavaScript on the main thread. Each layer imports only from those before it:

1. State: `errors`, `flags`, `standard_library`, `formatting`, `stack`, `feedback_vector`, `realm`.
2. Deciding to compile: `compilation_unit`, `tiering`, `host`.
3. `runtime`, the interpreter as all the rest sees it.
4. The language: `conversions`, `properties`, `descriptors`, `construction`, `builtins`.
5. Instructions: `operands`, `arithmetic`, `inline_caches`, `handlers`, `slow_paths`.
6. `interpreter`, and its users: `oracle`, `install_points`, `main_thread`, `scenario`,
   `compile_function`.
"""
