"""JavaScript to bytecode, and bytecode to optimised code through a Sea of Nodes."""
