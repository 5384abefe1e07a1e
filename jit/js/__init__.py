"""JavaScript source to bytecode, and the semantics of primitive values."""
