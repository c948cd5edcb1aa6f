"""The form of `wingbeat-lqr` that is scheduled on airspeed."""

import numpy as np
import pytest
from pytest import approx
from support import fly, scenario_file, stack

import twinlift
from twinlift.plant.mean_model import YAW, mean_model

CORNERS = [[120, 0], [120, 70], [-130, 70], [-130, 0]]


def kinds(flight):
    return [event["kind"] for event in flight.summary["events"]]


@pytest.fixture(scope="module")
def circuit():
    return fly("ornithopter")


def test_the_ornithopter_flies_each_line_of_its_circuit_at_its_height(circuit):
    assert circuit.summary["success"] and np.hypot(*circuit.scenario.parts["air"].wind[:2]) == 2
    route = stack(circuit, "position")[circuit["guidance.leg"] == 1]
    assert route[:, 2] == approx(-8, abs=2)
    for corner in CORNERS:  # A corner is cut, on a radius of about 15 m.
        assert np.linalg.norm(route[:, :2] - corner, axis=1).min() < 15


def test_the_ornithopter_glides_on_still_wings_and_comes_to_rest(circuit):
    height = -circuit["position.down"]
    gliding = (circuit["guidance.leg"] == 2) & (height > 1) & (height < 5)
    assert gliding.any() and circuit["wingbeat.frequency"][gliding].max() < 0.05
    assert np.abs(np.sin(circuit["wingbeat.phase"][gliding])).max() < 0.2
    assert "glide" in kinds(circuit) and circuit["on_ground"][-1]
    assert stack(circuit, "velocity")[-1] == approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("name", "mass", "change"), [("ornithopter", 0.43, 0.051), ("x-wing", 0.02792, 0.0029)]
)
def test_a_tenth_more_or_less_mass_needs_no_tuning(name, mass, change):
    for sign in (1, -1):
        assert fly(name, {"perturbed.body.mass": mass + sign * change}).summary["success"]


def test_the_x_wing_dashes_stops_and_flies_a_figure_eight():
    flight = fly("x-wing", {"initial.attitude.roll": "5 deg"})
    assert flight.summary["success"] and flight["position.down"] == approx(-2, abs=0.3)
    assert flight["velocity.north"][flight["guidance.leg"] == 0][-200:].mean() == approx(4, abs=0.2)
    error = stack(flight, "position") - stack(flight, "guidance.position")
    assert np.linalg.norm(error[flight["guidance.leg"] == 2], axis=1).max() < 0.3
    assert np.ptp(flight["wingbeat.lead"]) > 1  # The sides had no common period.


def test_a_dash_from_a_hover_that_leans_back_into_a_wind_is_upright():
    keys = {"air.wind": [0.8, 0, 0], "mission": [{"velocity": [4, 0, 0]}], "run.duration": 3}
    flight = fly("x-wing", keys)
    pitch = np.degrees(flight["euler.pitch"])
    assert pitch[0] - pitch.min() > 90 and pitch.min() > -80
    assert flight.summary["success"]


def test_asked_for_too_much_it_flies_at_its_top_speed_and_says_so():
    keys = {"mission": [{"velocity": [-7, 7, 0], "duration": 6}], "run.duration": 6}
    flight = fly("x-wing", keys)
    (event,) = (e for e in flight.summary["events"] if e["kind"] == "top-speed")
    north, east, down = stack(flight, "velocity")[flight["time"] > 5].mean(axis=0)
    stated = float(event["message"].split()[-2])
    assert stated > 5 and (-north, east, down) == approx([stated / 2**0.5] * 2 + [0], abs=0.15)


def test_an_ornithopter_as_a_user_wrote_it_flies_a_loiter_in_a_crosswind():
    keys = {"control.kind": "wingbeat-lqr", "control.rate": 100, "run.duration": 40}
    mission = [{"loiter": {"radius": 30}}]
    flight = fly(
        scenario_file("aircraft/ornithopter.toml"),
        keys | {"mission": mission, "air.wind": [0, 2, 0]},
    )
    assert flight.summary["success"] and flight["position.down"] == approx(-50, abs=1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"mission": [{"figure_eight": {"radius": 30, "speed": 7}}]}, "Use a route"),
        ({"initial.position": [0, 0, 0]}, "Launch it"),
    ],
)
def test_what_needs_a_hover_is_refused(keys, cause):
    with pytest.raises(twinlift.InputError, match=cause):
        fly("ornithopter", keys)


def test_the_mean_motion_has_the_slow_floquet_modes():
    linear = twinlift.linearize(scenario := twinlift.load("ornithopter", {"air.wind": [0, 0, 0]}))
    speed = linear.trim.flying.velocity[0]
    assert linear.stable and speed > 5
    model = mean_model(scenario.vehicle, linear.trim)
    A = model.A[:YAW] - np.outer(np.eye(YAW)[1], speed * model.A[YAW])
    slow = [root for root in np.linalg.eigvals(A) if abs(root) < 2]
    exponents = np.array([mode.exponent for mode in linear.modes])
    assert len(slow) == 3  # The phugoid and the spiral.
    assert all(np.abs(exponents - root).min() < 0.05 for root in slow)


def test_two_wings_that_cannot_be_kept_in_step_are_named_as_the_cause():
    scenario = twinlift.load(scenario_file("aircraft/two-wings-apart.toml"))
    assert [finding.key for finding in twinlift.check(scenario).findings] == ["wingbeat.difference"]
    assert fly(scenario).summary["outcome"] == "crashed"
