"""Events: writing, reading, analysing and drawing them."""
