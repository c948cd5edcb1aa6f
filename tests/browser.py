"""Open pages in a headless browser, and watch what they ask for and complain of.

The browser is Chromium or, with TWINLIFT_BROWSER=firefox, the Firefox that is installed.
Firefox 153 needs Playwright 1.62: version 1.66 sends a command that it does not know.
"""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

FIREFOX = os.environ.get("TWINLIFT_BROWSER") == "firefox"
DESKTOP, PHONE = (1280, 800), (390, 760)

_CHROMIUM = {
    "args": [
        "--disable-gpu",
        "--enable-unsafe-swiftshader",  # WebGL without a graphics card.
        "--disable-quic",
        "--disable-background-networking",
    ]
}
_FIREFOX = {
    "channel": "moz-firefox",  # The ordinary Firefox, and not Playwright's own build.
    "firefox_user_prefs": {"ui.prefersReducedMotion": 1, "webgl.force-enabled": True},
}
_NO_WEBGL = """if (location.hash === "#no-webgl") {
    const context = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, ...options) {
        return kind.startsWith("webgl") ? null : context.call(this, kind, ...options);
    };
}"""


class Tabs:
    """A page takes a third of the time in a tab that has shown one before, so tabs are reused."""

    def __init__(self, launched, folder):
        self._launched, self._idle, self._file = launched, [], folder / "page.html"

    def address_of(self, file):
        """That of a copy. Plotly takes most of a second to compile, once for each address."""
        return shutil.copyfile(file, self._file).as_uri()

    @contextmanager
    def lent(self):
        """A blank tab. One in which a test has failed is not lent again."""
        tab = self._idle.pop() if self._idle else self._new()
        try:
            yield tab
            tab.goto("about:blank")
        except BaseException:
            tab.close()
            raise
        self._idle.append(tab)

    def _new(self):
        tab = self._launched.new_page()
        tab.set_default_timeout(60_000)
        tab.add_init_script(_NO_WEBGL)
        return tab


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Import this fixture into a test module, or into its folder's conftest.py."""
    names = (
        ("firefox", "firefox-esr") if FIREFOX else ("chromium", "chromium-browser", "google-chrome")
    )
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(f"there is no {names[0]} on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        kind, options = (driver.firefox, _FIREFOX) if FIREFOX else (driver.chromium, _CHROMIUM)
        launched = kind.launch(executable_path=path, **options)
        yield Tabs(launched, tmp_path_factory.mktemp("browser"))
        launched.close()


@contextmanager
def opened(browser, place, size=DESKTOP, dark=False, webgl=False):
    """The page of a file or a local address. Any error, or request beyond it, fails the test.

    A file's plots and scene are drawn by the time it is yielded. Its replay waits to be played.
    WebGL costs two seconds a page without a graphics card, so it is off unless `webgl` is true.
    """
    url, faults = browser.address_of(place) if isinstance(place, Path) else place, []

    def asked(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(f"requested {request.url}")

    def complained(line):
        # A live page learns that its view has stopped from a request that fails.
        if line.type == "error" and "net::ERR_" not in line.text:
            faults.append(line.text)

    def crashed(error):
        faults.append(error.stack)

    with browser.lent() as page, ExitStack() as listening:
        page.set_viewport_size({"width": size[0], "height": size[1]})
        if not FIREFOX:  # It takes these only as it starts, so it shows every page light.
            page.emulate_media(color_scheme="dark" if dark else "light", reduced_motion="reduce")
        for event, listener in {
            "request": asked,
            "pageerror": crashed,
            "console": complained,
        }.items():
            page.on(event, listener)
            listening.callback(page.remove_listener, event, listener)
        page.goto(url if webgl else f"{url}#no-webgl")
        if not faults and page.locator("figure").count():
            page.wait_for_selector("body.drawn")
        if not faults and page.locator(".stage").count():
            page.wait_for_selector(".stage[data-scene]")
        assert not faults, faults
        yield page
        assert not faults, faults
