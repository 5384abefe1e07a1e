"""Using a page as a reader does. Nothing here calls the page's own code."""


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
