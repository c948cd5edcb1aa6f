"""Reports and the live view, as a browser shows them."""

import re
import shlex
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import FIREFOX, PHONE, opened
from studies.compare.logs import STAND, write
from support import fly

import twinlift
from twinlift.scenario.document import built_ins
from twinlift.sim.records.record import columns_of

HOSTILE = "</script><img src=x onerror=alert(1)><b>&amp;"
PICTURE = "document.querySelector('canvas').toDataURL()"
PLOTS = "[...document.querySelectorAll('.timeline .js-plotly-plot')]"


def drawn(page, name):
    """What Plotly holds for a plot: the times, and all its values."""
    script = """name => document.querySelector(`[data-name="${name}"] .js-plotly-plot`)._fullData
        .filter(trace => trace.line.dash === "solid").map(trace => [[...trace.x], [...trace.y]])"""
    return np.concatenate(page.evaluate(script, name), axis=1)


def picture_at(page, time):
    page.evaluate("t => dispatchEvent(new CustomEvent('replay-seek', {detail: t}))", time)
    page.wait_for_function(f"() => Math.abs(document.getElementById('seek').value - {time}) < 1e-4")
    return page.evaluate(PICTURE)


def needs_webgl(page):
    """Without a screen, Firefox may have none."""
    if FIREFOX and "no WebGL" in page.inner_text(".stage"):
        pytest.skip("this Firefox has no WebGL, so the scene is not checked")


def plot_of(page, name, script):
    return page.locator(f'[data-name="{name}"] .js-plotly-plot').first.evaluate(f"p => {script}")


def rows_of(page, heading):
    """The text of each cell of the table that has this heading."""
    table = page.locator(f"table:has(th:text-is('{heading}'))")
    return table.evaluate("t => [...t.rows].map(row => [...row.cells].map(c => c.innerText))")


def numbers(text):
    return [float(n) for n in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text)]


def replay_is_at(page, time, within=1e-4):
    seek = "document.getElementById('seek').value"
    page.wait_for_function(f"() => Math.abs({seek} - {time}) < {within}")


def place_of(page, name, share):
    """The point on the screen at this share of a plot's width, once the plot is in sight."""
    area = page.locator(f'[data-name="{name}"] .nsewdrag').first
    area.evaluate("area => area.scrollIntoView({block: 'end'})")
    box = area.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def fits_a_phone(page):
    page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
    widths = "[...document.querySelectorAll('.nsewdrag')].map(a => a.getBoundingClientRect().width)"
    page.wait_for_function(f"() => {widths}.every(width => width > 180 && width < {PHONE[0]})")
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]


def check_events_and_legs(page, flight):
    time, events = flight["time"], flight.summary["events"]
    converted = time[np.argmax(flight["mode"] == 1)]
    line = page.locator(".events li:has-text('changed to cruise') button")
    assert numbers(line.inner_text()) == pytest.approx([converted], abs=0.03)
    line.click()
    replay_is_at(page, converted, 0.03)
    marks = page.evaluate(f"{PLOTS}.map(p => p.parentNode.querySelectorAll('.mark').length)")
    assert set(marks) == {len(events)}

    head, *rows = rows_of(page, "Leg")
    error = flight["wanted.position.down"] - flight["position.down"]
    for name, (start, end) in {"Whole flight": (0, 95), "Leg 2": (50, 70)}.items():
        row = dict(zip(head, next(row for row in rows if row[0].startswith(name)), strict=True))
        within = (time >= start) & (time < end)
        worst = np.abs(error * within).argmax()
        value, when = numbers(row["Greatest height error"])
        value /= 1000 if "mm" in row["Greatest height error"] else 1
        assert (value, when) == (pytest.approx(error[worst], rel=5e-3), pytest.approx(time[worst]))
        fastest = flight["airspeed"][within].max()
        assert numbers(row["Greatest airspeed"])[0] == pytest.approx(fastest, rel=5e-3)
    aloft = flight["power"][flight["on_ground"] == 0].mean()
    figure = page.inner_text("dl div:has-text('Mean power') dd")
    assert "time in the air" in figure and numbers(figure) == pytest.approx([aloft], rel=0.01)


def check_estimates_and_picked_signals(page, flight):
    estimate = plot_of(page, "height", "[...p.data.find(t => t.name === 'height estimated').y]")
    assert max(estimate) == pytest.approx(-flight["estimated.position.down"].min())
    offered = page.locator("datalist option").evaluate_all("all => all.map(o => o.value)")
    assert set(offered) >= set(flight) - {"time"}
    page.locator(".picker input").press_sequentially("rate.y, gear.load")
    page.keyboard.press("Enter")
    page.wait_for_function("() => document.querySelectorAll('[data-name^=rate] .mark').length")
    peaks = page.locator("[data-name^=rate] .js-plotly-plot").evaluate_all(
        "all => all.flatMap(p => p.data.map(t => [t.name, Math.max(...t.y)]))"
    )
    rates = {name: np.degrees(flight[name].max()) for name in ("rate.y", "estimated.rate.y")}
    assert dict(peaks) == pytest.approx(rates | {"gear.load": flight["gear.load"].max()})
    page.fill(".picker input", "rate.w")
    page.keyboard.press("Enter")
    assert page.inner_text(".picker output") == "No signal is named 'rate.w'."


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Flies a built-in once, into a folder."""
    return cache(lambda name: twinlift.simulate(name, out=tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", built_ins())
def test_each_built_in_has_an_offline_report_with_its_data_and_a_replay_that_moves(
    name, browser, flown
):
    flight = flown(name)
    report = flight.folder / "report.html"
    assert report.stat().st_size < 10e6
    duration, flies = flight.summary["duration"], flight.scenario.vehicle.floating
    plot, values = ("height", -flight["position.down"]) if flies else ("lift", flight["lift"])
    webgl = name in ("tiltrotor", "flapper")
    with opened(browser, report, webgl=webgl) as page:
        assert page.inner_text(".badge") == "success; completed"
        time, shown = drawn(page, plot)
        assert (time.min(), time.max()) == pytest.approx((0, duration))
        assert (shown.min(), shown.max()) == pytest.approx((values.min(), values.max()), abs=1e-5)
        if name == "tiltrotor":
            check_events_and_legs(page, flight)
            check_estimates_and_picked_signals(page, flight)
        if not webgl:
            assert "no WebGL" in page.inner_text(".stage")
            return

        needs_webgl(page)
        assert picture_at(page, 0.21 * duration) != picture_at(page, 0.5 * duration)
        page.click(".stage [aria-label='Zoom in']")
        paused = picture_at(page, 0.5 * duration)
        page.click("#play")
        page.wait_for_function(f"() => document.getElementById('seek').value > {0.505 * duration}")
        assert page.evaluate(PICTURE) != paused


def test_plots_zoom_together_set_the_replay_and_save_as_svg(browser, flown):
    flight = flown("bicopter")
    with opened(browser, flight.folder / "report.html") as page:
        page.mouse.click(*place_of(page, "speed", 0.1))
        replay_is_at(page, 2, 0.1)
        page.mouse.move(*place_of(page, "position", 0.25))
        page.mouse.down()
        page.mouse.move(*place_of(page, "position", 0.5), steps=2)
        page.mouse.up()
        page.wait_for_function(f"() => {PLOTS}.every(p => p.layout.xaxis.range[1] < 11)")
        assert plot_of(page, "height", "p.layout.xaxis.range") == pytest.approx([5, 10], abs=0.1)
        assert page.locator(".axes .cursor:visible").count() == 0
        page.click("[data-name=position] button:text-is('east')")
        page.wait_for_function(f"() => {PLOTS}[1].layout.yaxis.range[0] > 0")
        north = np.interp([5, 10], flight["time"], flight["position.north"])
        assert plot_of(page, "position", "p.layout.yaxis.range") == pytest.approx(north, abs=1)

        page.mouse.dblclick(*place_of(page, "rotors.tilt", 0.5), delay=20)
        page.wait_for_function(f"() => {PLOTS}.every(p => p.layout.xaxis.range[1] === 20)")
        page.wait_for_timeout(500)
        assert float(page.input_value("#seek")) == pytest.approx(2, abs=0.1)
        cursor = page.locator("[data-name=speed] .cursor").bounding_box()["x"]
        assert cursor == pytest.approx(place_of(page, "speed", 0.1)[0], abs=2)
        page.locator("[data-name='rotors.tilt'] .mark").last.click()
        replay_is_at(page, 13)
        assert 0 <= page.locator(".stage").bounding_box()["y"] < 20 < page.evaluate("scrollY")

        if FIREFOX:  # Playwright cannot see the downloads of an ordinary Firefox.
            return
        with page.expect_download() as download:
            page.locator("[title='Save as SVG']").first.click()
        assert download.value.suggested_filename == "height.svg"
        words = " ".join(ElementTree.parse(download.value.path()).getroot().itertext())
        assert "Height (m)" in words and "Time (s)" in words


def test_on_a_phone_the_plots_are_wide_and_a_swipe_scrolls_under_the_replay(browser, flown):
    with opened(browser, flown("bicopter").folder / "report.html", PHONE, dark=True) as page:
        assert fits_a_phone(page) and page.locator(".nsewdrag").first.bounding_box()["width"] > 290
        x, y = place_of(page, "heading", 0.5)
        assert page.locator(".stage").bounding_box()["y"] == 0
        if not FIREFOX:  # It is started light, and has no way to make a touch.
            ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert max(numbers(ground)) < 40
            before, screen = page.evaluate("scrollY"), page.context.new_cdp_session(page)
            screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
            for kind, up in (("Start", 0), ("Move", 40), ("Move", 80), ("Move", 120)):
                touch = {"type": f"touch{kind}", "touchPoints": [{"x": x + up / 4, "y": y - up}]}
                screen.send("Input.dispatchTouchEvent", touch)
            page.wait_for_function(f"() => scrollY > {before + 50}")
            screen.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
            screen.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
        assert plot_of(page, "heading", "p.layout.xaxis.range") == [0, 20]
        page.mouse.click(*place_of(page, "heading", 0.5))
        replay_is_at(page, 10, 0.2)
        page.locator("[title='Zoom in']").dispatch_event("click")
        shown = plot_of(page, "heading", "p.layout.xaxis.range")
        assert shown == pytest.approx([10 - 10 / 3, 10 + 10 / 3], abs=0.2)


def test_an_overlay_names_each_run_in_full_beside_its_own_line(browser, tmp_path):
    masses = {f"body.mass = {mass} kg": mass for mass in (8, 9, 10)}
    runs = [fly("bicopter", {"body.mass": f"{m} kg", "run.duration": 1}) for m in masses.values()]
    with opened(browser, twinlift.report(*runs, out=tmp_path / "a.html").file, PHONE) as page:
        legend = page.locator("[data-name='rotors.thrust']").first.locator(".entry")
        assert legend.all_inner_texts() == list(masses) and fits_a_phone(page)
        thrusts = dict(plot_of(page, "rotors.thrust", "p.data.map(t => [t.name, t.y[0]])"))
        assert all(thrusts[name] == pytest.approx(9.81 * m / 2) for name, m in masses.items())


def test_a_sweep_names_its_worst_run_and_each_point_and_maps_its_grid(browser, cli, tmp_path):
    short = twinlift.load("bicopter", {"run.duration": 2, "mission": []})
    vary = {"body.mass": ["9 kg", "10 kg", "20 kg"], "rotors.left.time_constant": [0.04, 0.08]}
    runs = twinlift.sweep(short, vary, out=tmp_path / "my sweep", diagnose=0, report=False)
    assert cli("report", "my sweep").status == 0 and cli("report", "my sweep").status == 2
    assert "--row" in cli("report", "my sweep", "--plot", "height").err
    with opened(browser, runs.folder / "report.html") as page:
        assert rows_of(page, "Values")[1] == ["body.mass", "9 kg, 10 kg, 20 kg"]
        assert page.inner_text("aside h3").startswith("2 runs failed height first")
        number, _, mass, _, command = rows_of(page, "To fly it again")[1]
        assert mass == "20 kg" and not runs["success"][int(number)]
        again = cli(*shlex.split(command)[1:], "--no-report", "--json").json
        assert again["failures"][0]["time"] == pytest.approx(runs["failure_time"][int(number)])

        ranks = {name: first for name, first, _ in rows_of(page, "Metric")}
        assert re.fullmatch(r"body\.mass: (100|9\d)% ↑", ranks["height_lost"])
        assert "final.position.east" not in ranks
        assert plot_of(page, "Runs that failed map", "p.data[0].z") == [[0, 0], [0, 0], [100, 100]]
        errors = np.array(plot_of(page, "tracking_error map", "p.data[0].z"), dtype=float)
        assert errors[:2].ravel() == pytest.approx(runs["tracking_error"][:4])

        page.click("summary:text-is('height_lost')")
        scatter = page.locator("[data-name='height_lost against body.mass']")
        scatter.locator(".point").first.wait_for()
        scatter.locator(".point").nth(3).click(force=True)
        assert scatter.locator("p").inner_text() == f"Run 3: {command.rpartition(' ')[0]} 3"
        assert fits_a_phone(page)


def test_a_monte_carlo_shows_its_confidence_its_drivers_and_its_spread(browser, cli, tmp_path):
    flags = ["--set", "run.duration=4", "--vary", "body.mass=uniform(7 kg, 18 kg)", "--runs", 120]
    assert cli("sweep", "bicopter", *flags, "--diagnose", 0, "--out", "s").status == 0
    with opened(browser, tmp_path / "s/report.html") as page:
        text = page.inner_text("main")
    assert all(part in text for part in ("95% confidence", "What drives failure", "Distributions"))


def test_a_comparison_draws_offline_and_keeps_a_heading_as_text(browser, tmp_path):
    stand, lift, heading = fly("bicopter", STAND), "stand.force.z", "</script><img src=x>"
    path = write(tmp_path / "log.csv", {"time": stand["time"], heading: stand[lift]})
    twinlift.compare(stand, path, columns={lift: heading}, out=tmp_path)
    with opened(browser, tmp_path / "comparison.html") as page:
        assert page.locator(".scatterlayer .trace").count() == 3
        assert heading in page.locator("figcaption").first.inner_text()


def test_a_comparison_opens_with_the_error_before_and_after_its_fit(browser, tmp_path):
    step = [{"at": 0.2, "commands": {"rotors.left.thrust": 30}}]
    bench = {"body.fixed": True, "control.kind": "open-loop", "mission": step, "run.duration": 1}
    slow, quick = (bench | {"rotors.left.time_constant": lag} for lag in (0.12, 0.08))
    measured = fly("bicopter", slow)
    names = ["time", "position.down", "command.rotors.left.thrust", "rotors.left.thrust"]
    rows = np.column_stack([measured[name] for name in names])
    np.savetxt(log := tmp_path / "log.csv", rows, "%.9g", ",", header=",".join(names), comments="")
    model, key = twinlift.load("bicopter", quick), "rotors.left.time_constant"
    twinlift.compare(model, log, fit=[key], offset=0, out=tmp_path)
    since = np.maximum(measured["time"] - 0.2, 0)
    lagging = np.sqrt(np.mean((30 * (np.exp(-since / 0.12) - np.exp(-since / 0.08))) ** 2))
    with opened(browser, tmp_path / "comparison.html") as page:
        title, first = page.locator("header + aside > *").all_inner_texts()
        assert title.startswith("The fit is good") and first.startswith("rotors.left.thrust")
        before, after, _ = numbers(first)
        assert before == pytest.approx(lagging, rel=0.01) and after < 1e-3
        assert rows_of(page, "Signal")[1][0] == "rotors.left.thrust"
        assert page.locator("[data-name='position.down']").count() == 0 and fits_a_phone(page)


def test_a_crash_comes_first_and_names_holding_html_stay_text(browser, tmp_path):
    rotor = {"position": [0, 0, -0.1], "spin": "cw", "max_thrust": 9, "time_constant": 0.1}
    falling = {"control.kind": "open-loop", "mission": [], "name": HOSTILE}
    flight = fly("bicopter", falling | {"rotors": {HOSTILE: rotor}})
    flight.summary["diagnosis"] = [
        {"pattern": "a fall", "seen": "", "cause": HOSTILE, "remedy": "Add thrust."}
    ]
    with opened(browser, flight.save(tmp_path) / "report.html") as page:
        assert page.inner_text("h1") == HOSTILE
        assert page.inner_text(".badge") == "failure; crashed"
        ending, diagnosis = page.locator("header ~ aside.bad").all_inner_texts()
        assert "met the ground" in ending
        assert HOSTILE in diagnosis and "Add thrust." in diagnosis
        assert any(HOSTILE in text for text in page.locator("figcaption").all_text_contents())
        assert page.locator("img").count() == 0


def test_a_run_that_ends_in_nan_still_gets_its_report(browser, tmp_path):
    flight = fly("bicopter", {"run.duration": 1})
    rows = {name: flight[name] for name in flight}
    for name in rows.keys() - {"time"}:
        rows[name][-3:] = 1e300, np.inf, np.nan
    flight.column = columns_of(np.column_stack([*rows.values()]), flight.units)
    flight.summary |= {"outcome": "diverged", "success": False}
    with opened(browser, flight.save(tmp_path) / "report.html", webgl=True) as page:
        assert page.inner_text(".badge") == "failure; diverged"
        needs_webgl(page)
        assert picture_at(page, 0.5) != picture_at(page, 1)


def test_a_flight_shown_in_a_notebook_draws_its_plots_and_its_replay(browser, tmp_path):
    (tmp_path / "cell.html").write_text(fly("flapper-stand")._repr_html_(), encoding="utf-8")
    with opened(browser, tmp_path / "cell.html", webgl=True) as page:
        frame = page.frames[1]
        frame.wait_for_selector("body.drawn")
        needs_webgl(frame)
        frame.wait_for_selector(".stage[data-scene=drawn]")
        assert frame.inner_text("#clock") == "0.000 s"
