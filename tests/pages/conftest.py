from itertools import count

import pytest
from installed import program
from playwright.sync_api import sync_playwright

# Starting processes and emulating a GPU would take more time than the pages do.
_FLAGS = ["--disable-gpu", "--disable-site-isolation-trials", "--process-per-site"]
_visits = count()


@pytest.fixture(scope="package")
def browser():
    # Playwright holds this thread's event loop until it stops, so it cannot outlive the package.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)


@pytest.fixture(scope="package")
def tab(browser):
    """A new tab costs more than most tests do."""
    tab = browser.new_page()
    tab.set_default_timeout(60_000)
    return tab


@pytest.fixture
def visit(tab):
    """Opens a file afresh. The page must raise no error, and ask for nothing else."""
    faults = []
    watchers = {
        "pageerror": lambda error: faults.append(error.stack),
        "request": lambda asked: asked.is_navigation_request() or faults.append(asked.url),
    }

    def visit(path, address="", width=1280):
        tab.set_viewport_size({"width": width, "height": 800})
        # The same address but for its # would not be loaded again.
        tab.goto(f"{path.as_uri()}?{next(_visits)}{address}")
        return tab

    for event, watcher in watchers.items():
        tab.on(event, watcher)
    yield visit
    tab.evaluate("0")  # Errors arrive before its answer does.
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert faults == []
