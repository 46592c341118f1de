import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app.web.sessions import COOKIE
from tests.browser.slow_network import SlowNetwork
from tests.processes import PATIENCE

# The shell has no windows to draw, and so takes a third of the time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        message = "No browser was found: install chromium-headless-shell, or set CHROMIUM to one's path."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    arguments = [
        "--disable-background-networking",
        # Playwright's own list, which this replaces, leaves a whole Chromium loading its toolbar's pages.
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,"
        "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,OptimizationHints,"
        "PaintHolding,"
        # These three start a new frame or process for each page, which is slow and races with the next step.
        "ProactivelySwapBrowsingInstance,RenderDocument,SpareRendererForSitePerProcess",
        "--disable-site-isolation-trials",
        "--in-process-gpu",
        "--js-flags=--no-maglev --no-turbofan",  # no page lives long enough to repay an optimising compiler
        "--disable-gpu",
        "--disable-software-rasterizer",
        "--enable-features=WebMCP",
        # No name resolves, so neither the pages' remote images nor the browser itself leave loopback.
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture
def slow_network(site, monkeypatch):
    network = SlowNetwork(site.app.wsgi_app)
    monkeypatch.setattr(site.app, "wsgi_app", network)
    return network


@pytest.fixture
def open_page(browser, site):
    """Opens the site in a new browser profile. A console error, such as a CSP violation, fails the test."""
    contexts, errors = [], []

    def open_page(moderator=None, refusals=(), **options):
        """`refusals` are the HTTP statuses that the test provokes, which Chromium logs as errors too."""

        def note(message):
            if message.type == "error" and not any(
                f"status of {status}" in message.text for status in refusals
            ):
                errors.append(message.text)

        contexts.append(browser.new_context(base_url=site.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        if moderator:
            cookie = site.signed_in(moderator, moderator=True).client.get_cookie(COOKIE)
            page.context.add_cookies([{"name": COOKIE, "value": cookie.value, "url": site.url}])
            page.goto("/admin")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
