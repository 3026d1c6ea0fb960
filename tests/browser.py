"""Open a page in a real browser: Chromium from PATH, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

PHONE, DESKTOP = 360, 1280
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("no Chromium on PATH")
    # Chromium's sandbox does not start for root.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET, chromium_sandbox=not is_root)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(browser, path, width=DESKTOP):
    """The page must fit the width, raise no complaint, and ask for nothing but itself."""
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    try:
        page.goto(path.resolve().as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert [url for url in requests if not url.startswith("data:")] == [path.resolve().as_uri()]
        assert not complaints
    finally:
        page.close()
