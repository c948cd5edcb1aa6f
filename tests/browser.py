"""Open pages in headless Chromium, and watch what they ask for and complain of."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browser():
    """Import this fixture into a test module, or into its folder's conftest.py."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("there is no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=path, args=_QUIET)
        yield launched
        launched.close()


@contextmanager
def opened(browser, place):
    """The page of a file or a local address. Any error, or request beyond it, fails the test.

    A file's plots are drawn by the time it is yielded. Its replay waits to be played.
    """
    url, faults = place.resolve().as_uri() if isinstance(place, Path) else place, []

    def asked(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(f"requested {request.url}")

    page = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    page.set_default_timeout(60_000)
    page.on("request", asked)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    try:
        page.goto(url)
        if not faults and page.locator("figure").count():
            page.wait_for_selector("body.drawn")
        assert not faults, faults
        yield page
        assert not faults, faults
    finally:
        page.close()
