"""The live view, flown in a browser."""

import math
import re

import numpy as np
import pytest
from browser import PHONE, opened

import twinlift
from twinlift.scenario.document import built_ins

PICTURE = "document.querySelector('canvas').toDataURL()"
CLOCK = "parseFloat(document.getElementById('clock').value)"
FIGURES = """Object.fromEntries([...document.querySelectorAll('#figures div')]
    .map(figure => [figure.firstChild.textContent, figure.lastChild.textContent]))"""


def until(page, condition):
    page.wait_for_function(f"() => {condition}", polling=50)


def says(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def fly_then_pause(page, seconds, speed="10"):
    """Returns the time."""
    later = page.evaluate(CLOCK) + seconds
    page.select_option("#speed", speed)
    if page.inner_text("#play") == "Play":
        page.keyboard.press("Space")
    until(page, f"{CLOCK} > {later}")
    page.keyboard.press("Space")
    says(page, ".badge", "paused")
    return page.evaluate(CLOCK)


def type_into(page, name, text):
    page.focus(f"[name='{name}']")
    page.keyboard.press("Control+a")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def dial(name):
    return f"document.getElementsByName('{name}')[0].valueAsNumber"


@pytest.mark.parametrize("name", built_ins())
def test_each_built_in_obeys_a_key_and_shows_what_its_saved_log_holds(
    name, browser, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with twinlift.view(name, browser=False) as view, opened(browser, view.url) as page:
        says(page, "#control", "The mission is in control")
        assert "no WebGL" in page.inner_text(".stage")
        page.keyboard.press("w")
        says(page, "#control", "You are in control")
        time = fly_then_pause(page, 0.5, "4")
        page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
        page.click("#save")
        says(page, "#answer", "Saved in")
        log = twinlift.read(page.inner_text("#answer").removeprefix("Saved in "))
        figures, events = page.evaluate(FIGURES), page.locator("#events li").all_text_contents()

    shown = {k: float(n[0]) for k, text in figures.items() if (n := re.match(r"[-\d.]+", text))}
    assert log["time"][-1] == pytest.approx(time, abs=0.006)
    assert events[::-1] == [f"{e['time']:.1f} s{e['message']}" for e in log.summary["events"]]
    assert any("by hand" in event for event in events)
    if log.vehicle.floating:
        assert shown["Height"] == pytest.approx(-log["position.down"][-1], abs=0.051)
        assert "Saturation" in figures
    if "mode" in log:
        assert figures["Mode"] == ("On the ground" if log["on_ground"][-1] else "Hover")
        tilt = (log["rotors.left.tilt"][-1] + log["rotors.right.tilt"][-1]) / 2
        assert shown["Rotor tilt"] == pytest.approx(math.degrees(tilt), abs=0.51)
    if "battery.charge" in log:
        assert shown["Battery"] == pytest.approx(100 * log["battery.charge"][-1], abs=0.51)
    if log.vehicle.periodic:
        beat = log["time"][-1] - np.linspace(0, 1 / log["wingbeat.frequency"][-1], 1000)
        lift = np.interp(beat, log["time"], log["lift"]).mean()
        assert shown["Lift, beat mean"] == pytest.approx(lift, rel=0.03)


def test_dials_tell_what_is_flown_and_the_flight_holds_across_tabs_until_the_view_stops(browser):
    hover = twinlift.load("bicopter", {"mission": []})
    with (
        twinlift.view(hover, browser=False) as view,
        opened(browser, view.url, PHONE, dark=True, webgl=True) as page,
    ):
        page.click("#play")
        says(page, ".badge", "paused")
        type_into(page, "position.north", "1000000")
        says(page, ".dial:has([name='position.north']) output", "Refused: that is too far")
        until(page, f"{dial('position.north')} === 0")
        type_into(page, "height", "-5")
        says(page, ".dial:has([name='height']) output", "-5 m was limited to")
        until(page, f"0 < {dial('height')} && {dial('height')} < 1")
        type_into(page, "position.east", "4")
        page.click("[aria-label='Raise East']")
        until(page, f"{dial('position.east')} === 5")
        time = fly_then_pause(page, 20, "30")
        assert float(page.evaluate(FIGURES)["East"].split()[0]) == pytest.approx(5, abs=0.1)

        if page.get_attribute(".stage", "data-scene") == "drawn":  # Firefox may have no WebGL.
            chased = page.evaluate(PICTURE)
            page.click(".cameras [value=top]")
            page.wait_for_function(f"chased => {PICTURE} !== chased", arg=chased)

        with opened(browser, view.url) as tab:
            says(tab, ".badge", "paused")
            assert (tab.evaluate(CLOCK), tab.input_value("#speed")) == (time, "30")
            tab.click("#restart")
        until(page, f"{CLOCK} === 0")
        says(page, "#control", "The mission is in control")

        view.close()
        says(page, "#ending", "The view has stopped")
        assert page.is_disabled("#play") and page.is_disabled("[name='height']")
