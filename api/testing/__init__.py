"""The pytest plugin's work. `pytest_plugin` imports it only once a test asks for it."""
