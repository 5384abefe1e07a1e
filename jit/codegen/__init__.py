"""A scheduled graph to the text of a Python function."""
