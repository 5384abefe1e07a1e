"""Maps, objects and boilerplates, as the main thread changes them."""
