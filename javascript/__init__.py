"""JavaScript on the main thread."""
