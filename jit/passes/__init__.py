"""The optimisations. Each works on the graph of any model."""
