"""Make the pictures in this folder again: python docs/images/make.py

It needs the `test` extra, and chromium on PATH.
"""

import math
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

import twinlift

HERE = Path(__file__).parent
MOMENTS = {"bicopter": 4.5, "tiltrotor": 20.9, "flapper": 1.9}
"""The time at which each aircraft is shown."""
PORTRAIT = (
    ".beside { display: block } .stage canvas { width: 480px; height: 340px } .key { opacity: 0 }"
)


def moment(flight: twinlift.Flight) -> float:
    """For a flapper, the next time that its wings are spread."""
    times = flight["time"]
    due = times >= MOMENTS[flight.name]
    if "wingbeat.phase" in flight:
        due &= abs(flight["wingbeat.phase"] - math.pi) < 0.1
    return float(times[due][0])


def photograph(page: Page, name: str, folder: Path) -> None:
    flight = twinlift.simulate(name, out=folder)
    page.goto((folder / "report.html").as_uri())
    page.wait_for_selector("body.drawn")
    page.evaluate("t => dispatchEvent(new CustomEvent('replay-seek', {detail: t}))", moment(flight))
    page.wait_for_function("() => document.getElementById('seek').value > 0")
    if name == "tiltrotor":
        page.screenshot(path=HERE / "report.png", scale="css")
    page.add_style_tag(content=PORTRAIT)
    page.locator("canvas").screenshot(path=HERE / f"{name}.png")


if __name__ == "__main__":
    with sync_playwright() as driver, TemporaryDirectory() as scratch:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(
            viewport={"width": 1360, "height": 860},
            device_scale_factor=1.5,
            reduced_motion="reduce",
        )
        for name in MOMENTS:
            photograph(page, name, Path(scratch, name))
