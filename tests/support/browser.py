"""Running a script inside a timeline page, with nothing but Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1400,900"),
]
_WATCH = (
    "<script>const errors = []; addEventListener('error', (e) => errors.push(e.message));</script>"
)
_HARNESS = """<script>(async () => {
  const text = (selector) => document.querySelector(selector).textContent;
  const all = (selector) => [...document.querySelectorAll(selector)].map((n) => n.textContent);
  const key = async (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
  const type = async (value) =>
    Object.assign($("search"), { value }).dispatchEvent(new Event("input"));
  const pixels = () => $("chart").toDataURL();
  let answer;
  await null;
  try { answer = await (async () => { SCRIPT })(); } catch (error) { errors.push(String(error)); }
  document.body.innerHTML = "<pre id=answer></pre>";
  $("answer").textContent = JSON.stringify({ answer, errors });
})();</script>"""


def evaluate(page, script):
    """What the script, the body of an async function, returns. The page must raise no error."""
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    probed = page.with_name("probed.html")
    markup = page.read_text("utf-8").replace("<body>", f"<body>{_WATCH}", 1)
    probed.write_text(markup + _HARNESS.replace("SCRIPT", script), "utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={page.parent / 'profile'}"
    command = [chromium, *_FLAGS, *as_root, profile, "--dump-dom", probed.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    result = json.loads(html.unescape(re.search('<pre id="answer">(.*?)</pre>', done.stdout)[1]))
    assert result["errors"] == []
    return result["answer"]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, selector):
    # Playwright would otherwise wait two frames to see that the element is not moving.
    page.locator(selector).first.click(force=True)


def search(page, words):
    """Types over whatever the search box holds."""
    page.locator("[type=search]").focus()
    press(page, "ControlOrMeta+a")
    page.keyboard.type(words)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def text(page, selector):
    (only,) = texts(page, selector)
    return only


def settle(page):
    """Waits for the events that come with the next frame, such as those of a scroll."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def back(page):
    page.go_back()
    settle(page)
