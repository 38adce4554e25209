"""Real Chromium, for tests of pages."""

import shutil
from contextlib import contextmanager

import pytest

LONG_NAME = "4-hydroxy-2,5-dimethyl-3(2H)-furanone, 10 % in propylene glycol"
DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 390, "height": 800}


@contextmanager
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome")))
    if not (program := next(found, None)):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@contextmanager
def opened(browser, address, screen=DESKTOP):
    """A page with its figures drawn. It must log no error and ask for nothing from elsewhere."""
    page = browser.new_page(viewport=screen)
    problems = []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url.startswith((address, "blob:")) or problems.append(request.url)
    )
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")
    yield page
    page.close()
    assert not problems


def cut_off(page, selector):
    """The texts of those elements that reach past their card, their figure or the window."""
    assert page.locator(selector).count()
    return page.eval_on_selector_all(
        selector,
        """(parts) => parts.filter((part) => {
            const own = part.getBoundingClientRect(), frame = part.closest(".plot, .card").getBoundingClientRect();
            return own.left < frame.left || own.right > Math.min(frame.right, innerWidth)
                || own.top < frame.top || own.bottom > frame.bottom;
        }).map((part) => part.textContent)""",
    )
