"""python docs/take_screenshots.py: takes the manual's pictures of the two pages again.

Run it in the project's folder. It needs Playwright, and chromium on PATH.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import safepoint as sp

# For each picture, the part of the address that holds its view.
VIEWS = {
    "timeline": "",
    "graph-page": "#phase=LoadElimination&models=c2&node=c2:9&before&source",
}

with TemporaryDirectory() as scratch, sync_playwright() as playwright:
    folder = Path(scratch)
    sp.view("traces/samples/deadlock.jsonl", folder / "timeline.html")
    sp.ir("examples/memory_order.js", "straight", model="all").save(folder / "graph-page.html")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    for name, view in VIEWS.items():
        page.goto((folder / f"{name}.html").as_uri() + view)
        page.screenshot(path=f"docs/images/{name}.png")
