from functools import cache
from itertools import cycle

import pytest
from playwright.sync_api import sync_playwright

from scripts import scenes
from tests.support.browser import installed_browser


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of one scene go to one worker, which builds it once."""
    for item in items:
        if "scene" in item.fixturenames:
            given = item.callspec.params if hasattr(item, "callspec") else {}
            item.add_marker(pytest.mark.xdist_group(given.get("name", "example")))


@pytest.fixture(scope="session")
def scene():
    @cache
    def scene(name, language="en"):
        return scenes.SCENES[name](language)

    return scene


@pytest.fixture(scope="session")
def browser():
    # Without one, Playwright uses the Chromium that it downloads.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed_browser(), args=["--disable-quic"])


@pytest.fixture(scope="session")
def nth_page(browser):
    """Pages are used again, since opening one is slow. Every request is blocked and noted."""

    @cache
    def nth_page(_):
        page = browser.new_page()
        page.on("request", lambda request: page.events.append(request.url))
        page.on("console", lambda message: page.events.append(message.text))
        page.route("**", lambda route: route.abort())
        return page

    return nth_page


@pytest.fixture
def open_page(nth_page):
    """Opens HTML. The page that was opened before it stays as it is."""
    turns = cycle(range(2))

    def open_page(html, width=380):
        page = nth_page(next(turns))
        page.events = []
        # The last document's security policy would outlive it, and hide a request.
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": 800})
        page.set_content(html)
        return page

    return open_page
