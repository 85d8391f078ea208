"""A pytest plugin that opens pages in headless Chromium. Tests that ask for it skip without one."""

import shutil
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pytest

LAPTOP, PHONE = 1280, 375
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Visit:
    """A Playwright page, and what has happened on it so far."""

    page: Any
    requests: list[str] = field(default_factory=list)  # every address, the page's own first
    errors: list[str] = field(default_factory=list)  # console errors, exceptions and dialogs

    @property
    def scrolls_sideways(self):
        widths = "[document.documentElement.scrollWidth, document.documentElement.clientWidth]"
        content, window = self.page.evaluate(widths)
        return content > window


@pytest.fixture(scope="module")  # while Playwright runs, no other event loop can start
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("put chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """`visit(address, phone=False)` opens a file or a page on loopback, and gives a `Visit`."""
    contexts = []

    def open_page(address, phone=False):
        size = {"width": PHONE if phone else LAPTOP, "height": 800}
        contexts.append(chromium.new_context(viewport=size))
        seen = Visit(contexts[-1].new_page())

        def on_console(message):
            if message.type == "error":
                seen.errors.append(message.text)

        def on_dialog(dialog):
            seen.errors.append(f"a dialog opened: {dialog.message}")
            dialog.dismiss()

        def is_remote(url):
            return urlsplit(url).hostname not in (None, "127.0.0.1", "localhost", "::1")

        seen.page.route(is_remote, lambda route: route.abort())  # it is listed, but never sent
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        seen.page.on("console", on_console)
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.on("dialog", on_dialog)
        seen.page.goto(address if isinstance(address, str) else address.resolve().as_uri())
        return seen

    yield open_page
    for context in contexts:
        context.close()
