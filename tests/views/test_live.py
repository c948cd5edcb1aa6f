"""The live flight and its server, without a browser."""

import json
import math
import re
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from support import fly

import twinlift
from twinlift.api.scenarios import engine_of
from twinlift.api.view import _save
from twinlift.scenario.document import built_ins
from twinlift.views.live import LiveFlight

JSON = {"Content-Type": "application/json"}
NED = ("north", "east", "down")


def live(name, overrides=None):
    scenario = twinlift.load(name, overrides)
    return LiveFlight(scenario, engine_of(scenario), _save)


def after(flight, seconds):
    flight.advance(seconds)
    flight.obey({"pause": True})
    return flight.frame(0)


def figures(frame):
    return {label: value for label, value, _ in frame["figures"]}


def number(frame, label):
    return float(re.match(r"[-\d.]+", figures(frame)[label])[0])


def saved(flight):
    answer = flight.obey({"save": True})
    assert answer.startswith("Saved in "), answer
    return twinlift.read(answer.removeprefix("Saved in "))


def ask(view, path="/", body=None, headers=JSON):
    connection = HTTPConnection(urlsplit(view.url).netloc)
    connection.request("POST" if body else "GET", path, body, headers)
    with connection.getresponse() as answer:
        return answer.status, answer.read(), answer.headers


def ordering(view, *orders):
    token = re.search(rb'"token":"([^"]+)"', ask(view)[1])[1].decode()
    return json.dumps({"token": token, "orders": orders})


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def view():
    with twinlift.view("bicopter", browser=False) as shown:
        yield shown


@pytest.mark.parametrize("name", built_ins())
def test_left_alone_a_live_flight_is_the_flight_that_run_makes(name):
    flight = live(name)
    for _ in range(4):
        frame = after(flight, 0.5)
    summary = fly(name, {"run.duration": frame["time"]}).summary
    assert frame["time"] == pytest.approx(2, abs=0.01)
    wanted = [summary["final"][f"position.{c}"] for c in NED]
    assert frame["place"][:3] == pytest.approx(wanted, abs=1e-6)
    # The run is cut short, and fails for that if its mission is flown on board.
    events = [e["message"] for e in summary["events"] if "raise run.duration" not in e["message"]]
    assert [e[1] for e in frame["events"]] == events
    assert frame["control"] == "mission"


def test_a_tilt_rotor_is_flown_by_hand_from_take_off_to_landing_and_saved_as_it_was_flown():
    flight = live("tiltrotor")
    assert "Take off first" in flight.obey({"set": "speed", "value": 18})
    assert not flight.obey({"do": "Take off"})
    frame = after(flight, 15)
    assert (frame["control"], figures(frame)["Mode"]) == ("you", "Hover")
    assert number(frame, "Height") == pytest.approx(20, abs=1.5)

    flight.obey({"do": "Cruise"})
    after(flight, 20)
    for name, value in {"course": math.pi / 2, "height": 30, "speed": 20}.items():
        assert not flight.obey({"set": name, "value": value})
    assert "Set the course" in flight.obey({"set": "heading", "value": 0})
    frame = after(flight, 20)
    assert figures(frame)["Mode"] == "Cruise" and number(frame, "Rotor tilt") > 70
    assert number(frame, "Airspeed") == pytest.approx(20, abs=1.5)
    assert number(frame, "Height") == pytest.approx(30, abs=2)
    assert frame["dials"]["position.east"] == pytest.approx(frame["place"][1], abs=3)
    assert "the wing needs that much" in flight.obey({"set": "speed", "value": 3})
    assert figures(after(flight, 10))["Mode"] == "Cruise"

    flight.obey({"do": "Land"})
    frame = after(flight, 55)
    assert figures(frame)["Mode"] == "On the ground"

    record = saved(flight)
    assert record.summary["success"], record.summary["failures"]
    assert [record[f"position.{c}"][-1] for c in NED] == pytest.approx(frame["place"][:3], abs=1e-6)
    assert [e["message"] for e in record.summary["events"]] == [e[1] for e in frame["events"]]
    assert np.count_nonzero(np.diff(record["mode"])) == 2
    turned = np.searchsorted(record["time"], 54)
    course = math.atan2(record["velocity.east"][turned], record["velocity.north"][turned])
    assert course == pytest.approx(math.pi / 2, abs=0.1)
    assert number(frame, "Battery") == round(100 * record["battery.charge"][-1])
    assert (record.folder / "report.html").exists()


def test_a_far_vehicle_is_nudged_from_where_it_is_and_its_saved_scenario_flies_the_same_again():
    flight = live("bicopter", {"mission": [{"at": 0, "velocity": [8, 0, 0]}]})
    north = after(flight, 55)["place"][0]
    assert north > 400
    flight.obey({"nudge": "position.north", "value": 1})
    assert flight.frame(0)["goal"][0] == pytest.approx(north + 1)
    assert "too fast" in flight.obey({"set": "speed", "value": 1000})
    assert "too far" in flight.obey({"set": "position.north", "value": 1e6})
    assert "-5 m was limited to" in flight.obey({"set": "height", "value": -5})
    assert "not a number" in flight.obey({"set": "height", "value": None})
    frame = after(flight, 20)
    assert frame["place"][:3] == pytest.approx(frame["goal"], abs=0.1)
    again = twinlift.simulate(saved(flight).folder).summary["final"]
    assert [again[f"position.{c}"] for c in NED] == pytest.approx(frame["place"][:3], abs=1e-6)


def test_a_payload_is_shown_until_and_after_its_release():
    flight = live("bicopter", {"payloads.box": {"mass": 1, "line": 2, "release_at": 0.15}})
    shown = [figures(after(flight, 0.1))["Payload box"] for _ in range(2)]
    assert shown == ["Swings 0°", "Released"]


def test_a_speed_at_which_the_vehicle_cannot_fly_level_is_refused():
    # With 2% of thrust to spare it can lean by 11°, which is too little for 20 m/s.
    flight = live("bicopter", {"rotors.left.max_thrust": 1.02 * 8.5 * 9.81 / 2})
    assert "no trim" in flight.obey({"set": "speed", "value": 20})
    assert flight.frame(0)["control"] == "mission"


def test_the_user_takes_over_from_a_route_on_board():
    route = {"route": {"points": [[200, 0, -10]], "airspeed": 4}}
    flight = live("bicopter", {"mission": [route, {"return_home": True}]})
    assert after(flight, 10)["dials"]["position.north"] > 20
    flight.obey({"do": "Hover"})
    frame = after(flight, 20)
    assert frame["control"] == "you" and number(frame, "Ground speed") < 0.05
    assert frame["place"][0] < 60
    record = saved(flight)
    assert record.summary["success"], record.summary["failures"]
    assert [leg.motion for leg in record.scenario.mission] == ["route", "velocity", "position"]


def test_a_failsafe_takes_control_from_the_user_and_says_so():
    fault = {"kind": "outage", "target": "sensors.position", "at": 3}
    flight = live("tiltrotor", {"faults": {"gnss": fault}})
    flight.obey({"do": "Take off"})
    assert after(flight, 10)["control"] == "you"
    frame = after(flight, 10)
    assert frame["control"] == "failsafe"
    assert any("began landing" in text and tone == "bad" for _, text, tone in frame["events"])
    flight.obey({"do": "Hover"})
    assert after(flight, 1)["control"] == "you"


def test_on_a_stand_the_amplitude_is_a_dial_and_the_lift_is_its_mean_over_a_beat():
    flight = live("flapper-stand")
    lift = fly("flapper-stand").summary["mean_lift"]
    for seconds in (0.6, 0.011, 0.007):
        assert number(after(flight, seconds), "Lift, beat mean") == pytest.approx(lift, rel=0.01)
    flight.obey({"set": "amplitude", "value": 1.0})
    assert number(after(flight, 0.5), "Lift, beat mean") < 0.6 * lift
    answer = flight.obey({"set": "command.wingbeat.frequency", "value": 100})
    assert answer.startswith("100 Hz was limited to 55 Hz")
    assert figures(after(flight, 0.5))["Wingbeat"] == "55.0 Hz"
    record = saved(flight)
    for side in ("left", "right"):
        assert record[f"wings.{side}.stroke"][-200:].max() == pytest.approx(1.0, abs=0.01)


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_wind_set_in_flight_is_felt_as_airspeed_by_a_vehicle_that_holds_its_place(engine):
    flight = live("bicopter", {"mission": [], "run.engine": engine})
    after(flight, 1)
    flight.obey({"set": "air.wind.east", "value": 3})
    frame = after(flight, 40)
    assert (figures(frame)["Airspeed"], frame["control"]) == ("3.00 m/s", "mission")
    record = saved(flight)
    assert np.interp([0.9, 1.1], record["time"], record["wind.east"]) == pytest.approx([0, 3])
    assert "changed by hand" in record.summary["notices"][-1]["message"]


def test_open_loop_commands_are_dials_and_a_crash_is_told_until_a_restart():
    hover = {f"rotors.{side}.thrust": 8.5 * 9.81 / 2 for side in ("left", "right")}
    flight = live("bicopter", {"control": {"kind": "open-loop", "commands": hover}, "mission": []})
    assert not after(flight, 3)["ending"]
    for name in hover:
        flight.obey({"set": f"command.{name}", "value": 0})
    title, tone, cause = after(flight, 3)["ending"]
    assert (title, tone) == ("It has crashed", "bad") and "met the ground" in cause
    assert "has ended" in flight.obey({"set": "air.wind.east", "value": 1})
    assert saved(flight).summary["cause"] == cause
    flight.obey({"restart": True})
    assert not after(flight, 3)["ending"]


def test_a_controller_on_a_pivot_is_given_an_attitude():
    flight = live("bicopter", {"mission": [], "body.free": ["roll"]})
    flight.obey({"push": "right", "value": 2})
    assert number(after(flight, 5), "Roll") == pytest.approx(10, abs=0.5)


def test_the_flight_keeps_to_the_clock_however_many_pages_watch(view):
    body = ordering(view)
    ask(view, "/frame", body)
    before, first, began = time.monotonic(), ask(view, "/frame", body), time.monotonic()
    for _ in range(10):
        ending, last, end = time.monotonic(), ask(view, "/frame", body), time.monotonic()
    flown = json.loads(last[1])["time"] - json.loads(first[1])["time"]
    assert ending - began - 0.002 <= flown <= end - before + 0.002


def test_the_view_listens_on_loopback_and_answers_only_to_its_own_name(view):
    assert urlsplit(view.url).hostname == "127.0.0.1"
    status, _, headers = ask(view)
    assert (status, headers["Content-Security-Policy"]) == (200, "frame-ancestors 'none'")
    assert ask(view, headers={"Host": "elsewhere.test"})[0] == 403
    assert ask(view, "/flight.parquet")[0] == 404


def test_neither_a_form_nor_a_request_without_the_pages_token_can_steer_the_flight(view):
    pause = {"pause": True}
    assert ask(view, "/frame", ordering(view, pause), {"Content-Type": "text/plain"})[0] == 400
    assert ask(view, "/frame", json.dumps({"orders": [pause]}))[0] == 403
    assert not json.loads(ask(view, "/frame", ordering(view))[1])["paused"]


@pytest.mark.parametrize("order", [[], {"speed": -1}, {"set": "x", "value": 1}, {"do": "Loop"}])
def test_a_bad_order_is_refused_and_the_flight_goes_on(view, order):
    assert ask(view, "/frame", ordering(view, order))[0] == 400
    assert json.loads(ask(view, "/frame", ordering(view))[1])["ending"] == []


def test_a_port_in_use_is_refused_with_the_fix_and_is_free_as_soon_as_its_view_closes(cli):
    with twinlift.view("bicopter", browser=False) as first:
        port = urlsplit(first.url).port
        ask(first)
        result = cli("view", "bicopter", "--no-browser", "--port", port)
        assert result.status == 2 and "--port" in result.err
    with twinlift.view("bicopter", port=port, browser=False) as second:
        assert ask(second)[0] == 200


@pytest.mark.parametrize(
    ("name", "advice"),
    [("robot.urdf", "twinlift import"), ("log.ulg", "twinlift compare"), ("a.plan", "plan.file")],
)
def test_a_file_that_is_no_scenario_is_refused_with_the_command_that_reads_it(name, advice, cli):
    Path(name).write_text("<robot/>")
    result = cli("view", name, "--no-browser")
    assert result.status == 2 and advice in result.err


def test_a_saved_run_is_replayed_not_flown(tmp_path):
    fly("bicopter").save(tmp_path, report=False)
    with twinlift.view(tmp_path, browser=False) as shown:
        assert not shown.summary["live"]
        assert b'class="replay"' in ask(shown)[1]


def test_wings_are_shown_at_the_phase_that_the_strobe_asks_for():
    flight = live("flapper-stand")
    flight.advance(0.2)
    first, opposite, again = (flight.frame(0, phase=turns)["limbs"] for turns in (0.25, 0.75, 1.25))
    assert first == again != opposite
    assert flight.frame(0)["hertz"] == flight.run.now()["wingbeat.frequency"]
