"""Success, failures, events and what the controller takes from the truth."""

import math

import numpy as np
import pytest
from support import fly

import twinlift

G = 9.81
CALM = {"air.wind": [0, 0, 0], "air.turbulence.intensity": 0}
HIGH = {"initial.position": [0, 0, -100]}


def failed(flight):
    assert flight.summary["success"] == (not flight.summary["failures"])
    return [failure["requirement"] for failure in flight.summary["failures"]]


def events(flight, kind):
    return [event["time"] for event in flight.summary["events"] if event["kind"] == kind]


@pytest.fixture(scope="module")
def tiltrotor():
    return fly("tiltrotor-ideal")


@pytest.mark.parametrize("name", ["bicopter", "flapper", "flapper-averaged", "flapper-stand"])
def test_each_built_in_is_a_success(name):
    assert failed(fly(name)) == []


def test_a_vehicle_that_crawls_fails_when_a_slow_pilot_would_be_a_tolerance_ahead():
    crawl, length = 0.05, math.sqrt((0.25 + 0.32 + 0.42) / (2 * 8.5))
    slow, response = math.sqrt(G * length) / 4, 0.5 + 5 * math.sqrt(length / G)
    mission = [{"at": 0, "position": [10, 0, -10]}]
    flight = fly("bicopter", {"mission": mission, "control.horizontal.max_speed": crawl})
    assert flight.summary["outcome"] == "completed" and failed(flight) == ["position"]
    expected = (6 * length + 1.5 * response * slow) / (slow - crawl)
    assert flight.summary["failures"][0]["time"] == pytest.approx(expected, rel=0.05)


def test_many_small_steps_do_not_excuse_a_vehicle_that_stays_behind():
    mission = [{"at": i, "position": [i + 1, 0, -10]} for i in range(18)]
    stuck = {"mission": mission, "control.horizontal.max_speed": 0.01}
    assert failed(fly("bicopter", stuck)) == ["position"]
    assert failed(fly("bicopter", {"mission": mission})) == []


def test_a_run_that_ends_while_the_vehicle_is_well_on_its_way_is_no_failure():
    assert failed(fly("bicopter", {"mission": [{"at": 1, "position": [500, 0, -60]}]})) == []


@pytest.mark.parametrize("headwind", [18, 40])
def test_a_cruise_that_makes_no_way_fails_whatever_its_airspeed(headwind):
    leg = {"at": 0, "cruise": {"airspeed": 18, "course": 0}}
    start = {"initial.velocity": [18 - headwind, 0, 0], "initial.trim": True, "run.duration": 30}
    flight = fly(
        "tiltrotor-ideal", CALM | HIGH | start | {"air.wind": [-headwind, 0, 0], "mission": [leg]}
    )
    assert flight["position.north"][-1] < 1 and failed(flight)[0] == "speed"


@pytest.mark.parametrize("stop", [3, 8])
def test_a_stop_that_is_ordered_while_it_gains_speed_is_no_failure(stop):
    legs = [{"at": 1, "velocity": [20, 0, 0]}, {"at": stop, "velocity": [0, 0, 0]}]
    assert failed(fly("bicopter", {"mission": legs})) == []


def test_a_speed_that_is_out_of_reach_is_stated():
    flight = fly("flapper", {"mission": [{"at": 0.5, "velocity": [2.5, 0, 0]}], "run.duration": 5})
    (failure,) = flight.summary["failures"]
    reached = float(failure["message"].split("only ")[1].split()[0])
    assert reached == pytest.approx(flight["velocity.north"][flight["time"] > 3].mean(), abs=0.1)
    assert "2.5 m/s" in failure["message"]


def test_a_vehicle_that_sinks_for_lack_of_thrust_fails_on_any_kind_of_leg():
    heavy = HIGH | {"perturbed.body.mass": 17, "run.duration": 8}
    assert failed(fly("bicopter", heavy | {"mission": []})) == ["height"]
    moving = {"mission": [{"at": 0, "velocity": [1, 0, 0]}]}
    assert "climb" in failed(fly("bicopter", heavy | moving))


def test_it_fails_at_the_moment_it_tilts_past_the_limit():
    fault = {"kind": "lost-thrust", "target": "rotors.left", "at": 2, "duration": 0.5}
    flight = fly("bicopter", HIGH | {"faults.out": fault, "mission": []})
    upright = np.cos(flight["euler.roll"]) * np.cos(flight["euler.pitch"])
    moment = flight["time"][np.argmax(upright < math.cos(math.radians(80)))]
    assert flight.summary["outcome"] == "completed" and failed(flight)[0] == "upright"
    assert flight.summary["failures"][0]["time"] == pytest.approx(moment, abs=0.02)
    assert events(flight, "fault") == [2]
    assert events(flight, "recovery") == [2.5]


def test_a_start_upside_down_is_given_time_to_recover():
    upset = HIGH | {"initial.attitude": ["150 deg", "40 deg", 0], "mission": []}
    assert failed(fly("bicopter", upset)) == []


def test_a_limit_cycle_fails_although_it_holds_its_place():
    flight = fly("bicopter", {"control.pitch.rate_p": 40})
    assert np.ptp(flight["rate.y"][flight["time"] > 18]) > 0.5 and failed(flight) == ["steady"]


@pytest.mark.parametrize(
    "leg",
    [
        {"chirp": {"on": "heading", "size": "40 deg", "duration": 18, "start": 0.3, "end": 1.5}},
        {"chirp": {"on": "attitude.roll", "size": "10 deg", "duration": 18, "start": 1, "end": 2}},
        {"circle": {"radius": 4, "speed": 2}, "heading": "course"},
    ],
)
def test_a_swing_that_the_mission_asks_for_is_no_oscillation(leg):
    assert failed(fly("bicopter", {"mission": [{"at": 1, **leg}]})) == []


def test_a_touchdown_must_be_gentle_at_rest_and_asked_for(tiltrotor):
    assert failed(tiltrotor) == []
    low = CALM | {"initial.position": [0, 0, -2], "run.duration": 8}
    sliding = fly("tiltrotor-ideal", low | {"mission": [{"at": 0, "velocity": [2, 0, 0.4]}]})
    assert failed(sliding)[0] == "touchdown"
    assert "moving at" in sliding.summary["failures"][0]["message"]
    landing = low | {"mission": [{"at": 0, "land": {"speed": 0.5}}]}
    assert failed(fly("tiltrotor-ideal", landing)) == []
    assert failed(fly("tiltrotor-ideal", landing | {"verdict.max_touchdown_sink": 0.3})) == [
        "touchdown"
    ]
    # Its rotors can lift 16.3 kg.
    sagging = fly("tiltrotor-ideal", low | {"mission": [], "perturbed.body.mass": 19})
    assert "touchdown" in failed(sagging)


def test_a_landing_that_hangs_just_above_the_ground_fails():
    feet = [[0.4, 0, 0.25], [-0.25, -0.4, 0.25], [-0.25, 0.4, 0.25]]
    scenario = twinlift.load("bicopter", {"gear.feet": feet, "initial.position": [0, 0, -1.2]})
    landing = scenario.changed({"mission": [{"at": 0, "land": True}], "run.duration": 20})
    assert failed(twinlift.simulate(landing, controller=lambda *_: {})) == ["landing"]


def test_an_empty_battery_is_the_first_failure_and_follows_a_low_one():
    flight = fly("tiltrotor-ideal", CALM | HIGH | {"battery.capacity": "100 mAh", "mission": []})
    assert failed(flight)[0] == "energy"
    low, empty = (flight["time"][np.argmax(flight["battery.charge"] < x)] for x in (0.2, 0.002))
    assert events(flight, "low-battery")[0] == pytest.approx(low, abs=0.03)
    assert flight.summary["failures"][0]["time"] == pytest.approx(empty, abs=0.03)


def test_bounds_can_be_set_and_requirements_ignored():
    gusty = {"air.turbulence.intensity": "light", "mission": []}
    flight = fly("bicopter", gusty)
    farthest = np.hypot(flight["position.north"], flight["position.east"]).max()
    assert failed(flight) == []
    assert failed(fly("bicopter", gusty | {"verdict.position_tolerance": 1.05 * farthest})) == []
    tight = gusty | {"verdict.position_tolerance": 0.8 * farthest}
    assert failed(fly("bicopter", tight)) == ["position"]
    assert failed(fly("bicopter", tight | {"verdict.ignore": ["position"]})) == []


def dropped(*requirements, **run):
    body = {"mass": 1, "inertia": [1, 1, 1]}
    tables = {"body": body, "initial": {"position": [0, 0, -100]}, "require": list(requirements)}
    return twinlift.simulate(tables | {"run": {"duration": 2, "step": 0.001} | run})


def test_a_stated_requirement_fails_at_the_step_that_breaks_it_whatever_is_logged():
    flight = dropped({"signal": "velocity.down", "at_most": "36 km/h"}, log_rate=1)
    (failure,) = flight.summary["failures"]
    assert failure["requirement"] == "velocity.down" and "require.0" in failure["message"]
    assert failure["time"] == pytest.approx(10 / G, abs=0.001)


@pytest.mark.parametrize(
    ("bound", "between", "time"),
    [
        ({"at_most": 10}, [0, "1 s"], None),
        ({"at_most": 10}, [1.5, 3], 1.5),
        ({"at_least": 5}, [0.6, 2], None),
        ({"at_least": 5, "at_most": 19.615}, [1, 2], 2),  # Only the very last state breaks this.
    ],
)
def test_a_stated_requirement_holds_only_between_its_times(bound, between, time):
    flight = dropped({"signal": "velocity.down", "between": between} | bound)
    assert [failure["time"] for failure in flight.summary["failures"]] == [time] * bool(time)


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ({"signal": "velocity.dwn", "at_most": 1}, "Did you mean 'velocity.down'"),
        ({"signal": "velocity.down"}, "at_least, at_most"),
        ({"signal": "velocity.down", "at_most": "1 kg"}, "require.0.at_most"),
        ({"signal": "velocity.down", "at_least": 2, "at_most": 1}, "never hold"),
        ({"signal": "velocity.down", "at_most": 1, "between": [5, 6]}, "never be judged"),
    ],
)
def test_a_requirement_that_cannot_be_judged_is_refused(requirement, message):
    with pytest.raises(twinlift.InputError, match=message):
        dropped(requirement)


def test_requirements_are_kept_in_a_record(tmp_path):
    dropped({"signal": "velocity.down", "at_most": 10}).save(tmp_path / "run", report=False)
    again = twinlift.simulate(tmp_path / "run/flown.toml")
    assert failed(again) == failed(twinlift.read(tmp_path / "run")) == ["velocity.down"]


def test_events_are_in_order_and_agree_with_the_log(tiltrotor):
    times = [event["time"] for event in tiltrotor.summary["events"]]
    assert times == sorted(times) and events(tiltrotor, "leg") == [1, 14, 50, 70]

    def changes(name):
        return tiltrotor["time"][1:][np.diff(tiltrotor[name]) != 0]

    assert events(tiltrotor, "mode") == pytest.approx(changes("mode"), abs=0.021)
    assert events(tiltrotor, "lift-off") == pytest.approx(changes("on_ground")[:1], abs=0.1)
    assert events(tiltrotor, "touchdown")[-1] == pytest.approx(changes("on_ground")[-1], abs=0.3)


def test_the_verdict_does_not_depend_on_the_rate_of_the_log():
    jam = {"kind": "stuck", "target": "rotors.left.tilt", "at": 20, "angle": "0 deg"}
    fast, slow = (
        fly(
            "tiltrotor-ideal", {"faults.jam": jam, "run.log_rate": rate, "run.duration": 40}
        ).summary
        for rate in (100, 0.5)
    )
    assert fast["failures"] and fast["failures"] == slow["failures"]
    assert fast["events"] == slow["events"]


def test_a_wing_that_is_flown_past_its_stall_says_so():
    start = {"initial.velocity": [14, 0, 6], "initial.trim": False, "initial.attitude": [0, 0, 0]}
    open_loop = {"control": {"kind": "open-loop"}, "mission": [], "run.duration": 0.3}
    scenario = twinlift.load("tiltrotor-ideal", CALM | HIGH | start | open_loop)
    held = scenario.changed({"body.inertia": [1e3, 1e3, 1e3], "body.mass": 20})
    stalled = [e["key"] for e in fly(held).summary["events"] if e["kind"] == "stall"]
    assert "surfaces.left.stall" in stalled and "surfaces.fin.stall" not in stalled


def test_reads_truth_lists_what_no_sensor_supplies():
    brief = {"run.duration": 0.1}
    blind = set(fly("bicopter", brief).summary["reads_truth"])
    assert {"rate.x", "position.down", "attitude.w", "rotors.left.tilt"} <= blind
    with_gyro = fly("bicopter", brief | {"sensors.gyro.rate": 100}).summary["reads_truth"]
    assert blind - set(with_gyro) == {"rate.x", "rate.y", "rate.z"}
    assert fly("flapper-stand", brief).summary["reads_truth"] == []

    def controller(measured, wanted):
        return {"rotors.left.thrust": 41 + measured["velocity.down"] + measured["rate.x"]}

    scenario = twinlift.load("bicopter", brief | {"sensors.gyro.rate": 100})
    assert twinlift.simulate(scenario, controller=controller).summary["reads_truth"] == [
        "velocity.down"
    ]
