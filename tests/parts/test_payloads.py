"""Payloads, against textbook mechanics."""

import math

import numpy as np
import pytest
from support import fly, stack, world_momentum

import twinlift
from twinlift.errors import TwinliftError
from twinlift.views.scene import Scene

G, BOX = 9.81, "payloads.box"
SLUNG = {"mass": 1.5, "line": 2}
BODY = {"mass": 8, "inertia": [0.3, 0.4, 0.5]}


def alone(payload, duration, body=None, **tables):
    """A bare body with a payload."""
    scenario = {"body": BODY | (body or {}), BOX: payload, "run.duration": duration}
    return fly(scenario | tables)


def period(time, signal):
    rising = np.flatnonzero((signal[:-1] < 0) & (signal[1:] >= 0))
    return np.diff([np.interp(0, signal[i : i + 2], time[i : i + 2]) for i in rising]).mean()


@pytest.mark.parametrize(("degrees", "line"), [(2, {}), (60, {"stiffness": 1e5})])
def test_a_slung_load_swings_at_its_textbook_period(degrees, line):
    from scipy.special import ellipk

    flight = alone(SLUNG | line | {"swing": [0, f"{degrees} deg"]}, 10, {"fixed": True})
    expected = 4 * math.sqrt(2 / G) * ellipk(math.sin(math.radians(degrees) / 2) ** 2)
    assert period(flight["time"], flight[f"{BOX}.position.east"]) == pytest.approx(expected, 2e-3)
    assert flight[f"{BOX}.swing"][-300:].max() == pytest.approx(math.radians(degrees), 0.01)
    at_bottom = 1.5 * G * (3 - 2 * math.cos(math.radians(degrees)))
    assert flight[f"{BOX}.tension"][100:].max() == pytest.approx(at_bottom, 0.01)


def test_under_a_free_vehicle_the_swing_is_faster_by_the_root_of_the_mass_ratio():
    model = twinlift.linearize(twinlift.load("bicopter", {BOX: SLUNG, "control.kind": "open-loop"}))
    swings = [mode.exponent.imag for mode in model.modes if 1 < mode.exponent.imag < 5]
    assert swings == pytest.approx([math.sqrt(G / 2 * (1 + 1.5 / 8.5))] * 2, 2e-3)
    assert model.trim.commands["rotors.left.thrust"] == pytest.approx(10 * G / 2, 1e-6)


def test_in_steady_flight_the_load_trails_by_its_drag_over_its_weight():
    scenario = twinlift.load("bicopter", {BOX: SLUNG | {"drag_area": 0.1}, "air.wind": [-10, 0, 0]})
    state = twinlift.trim(scenario).state
    trailing = -state[f"{BOX}.offset.north"] / state[f"{BOX}.offset.down"]
    assert trailing == pytest.approx(0.5 * 1.225 * 0.1 * 10**2 / (1.5 * G), 1e-3)


@pytest.mark.parametrize("line", [{}, {"line": 0.5}])
def test_momentum_is_conserved_through_a_release(line):
    payload = {"mass": 2, "position": [0.2, -0.1, 0.3], "release_at": 0.5037} | line
    initial = {"position": [0, 0, -50], "velocity": [1, 2, -3]}
    initial["rate"] = ["3 rad/s", "-2 rad/s", "1 rad/s"]
    flight = alone(payload, 1, world={"gravity": 0}, initial=initial, **{"run.step": 5e-4})
    place, velocity = (stack(flight, f"{BOX}.{name}") for name in ("position", "velocity"))
    body = twinlift.load({"body": BODY}).vehicle
    total = world_momentum(flight, body) + 2 * np.hstack([velocity, np.cross(place, velocity)])
    assert np.abs(total - total[0]).max() < 1e-6 * np.abs(total[0]).max()
    flies_on = velocity[flight["time"] > 0.51]
    assert np.ptp(flies_on, axis=0).max() < 1e-6 < np.ptp(velocity[:50], axis=0).min()


@pytest.mark.parametrize(
    ("stated", "leg", "listed"),
    [(0, 9, [0]), (0.5, 9, [0.5]), (0.507, 9, [0.507]), (0.8, 0.4, [0.4]), (1, 9, [])],
)
def test_a_release_is_listed_at_its_own_time(stated, leg, listed):
    tables = {"mission": [{"at": leg, "release": "box"}], "initial.position": [0, 0, -50]}
    events = alone({"mass": 1, "release_at": stated}, 1, **tables).summary["events"]
    assert [event["time"] for event in events if event["kind"] == "release"] == listed


def test_a_slack_line_lets_the_load_fall_and_never_gives_it_energy():
    flight = alone(SLUNG | {"swing": ["180 deg", 0]}, 3, {"fixed": True})
    time, down, tension = flight["time"], flight[f"{BOX}.position.down"], flight[f"{BOX}.tension"]
    falling = (time > 0.1) & (time < 0.85)
    assert not tension[falling].any() and tension.min() == 0
    assert np.diff(down[falling], 2) == pytest.approx(G * 0.01**2, 1e-6)
    energy = np.square(stack(flight, f"{BOX}.velocity")).sum(axis=1) / 2 - G * down
    assert energy[-1] < energy[0] - 3.9 * G and energy.max() < energy[0] + 0.02 * G
    assert {"slack", "taut"} <= {event["kind"] for event in flight.summary["events"]}


@pytest.fixture(scope="module")
def delivery():
    """It lifts a load off the ground, and lets it go further on."""
    legs = [{"take_off": 5}, {"position": [3, 0, -5]}, {"release": "box"}, {"land": True}]
    changes = {"gear.feet": [[0.4, 0, 0.25], [-0.25, -0.4, 0.25], [-0.25, 0.4, 0.25]]}
    changes |= {"initial.position": [0, 0, 0], "mission": legs, "run.duration": 40}
    return fly("bicopter", changes | {BOX: SLUNG | {"position": [0, 0, 0.1]}})


def test_a_load_is_lifted_off_the_ground_released_by_a_leg_and_comes_to_rest(delivery):
    assert delivery.summary["success"]
    times = {(e["kind"], e["key"]): e["time"] for e in delivery.summary["events"]}
    assert times["release", BOX] == pytest.approx(times["leg", "mission.2"], abs=0.05)
    load, height = stack(delivery, f"{BOX}.position"), -delivery["position.down"]
    resting = (delivery["time"] < times["release", BOX]) & (height < 2.05)
    assert np.abs(load[resting]).max() < 1e-3 and load[:, 2].min() < -2.8
    assert np.abs(load[-200:] - load[-1]).max() < 1e-6 and abs(load[-1, 2]) < 1e-6
    assert f"{BOX}.attached" not in delivery.summary["reads_truth"]


def test_the_replay_draws_the_load_and_its_line_where_they_are(delivery):
    scene, rows = Scene(delivery.vehicle), [300, -1]
    limbs = scene.limbs(lambda name: delivery[name][rows], 2)
    ball, line = (solid["link"] for solid in scene.model(1)["solids"][-2:])
    frames = limbs[:, : 12 * (line + 1)].reshape(2, -1, 4, 3)
    apart = (stack(delivery, f"{BOX}.position") - stack(delivery, "position"))[rows]
    assert np.linalg.norm(frames[:, ball, 3], axis=1) == pytest.approx(
        np.linalg.norm(apart, axis=1)
    )
    assert frames[0, line, 2] + frames[0, line, 3] == pytest.approx(frames[0, ball, 3])
    assert not frames[1, line, :3].any()


def test_a_payloads_keys_stay_symbols_in_a_sweep():
    scenario = twinlift.load("bicopter", {BOX: SLUNG | {"release_at": 1}, "run.duration": 1.5})
    spans = {"mass": "uniform(1, 2)", "line": "uniform(1, 3)", "release_at": "uniform(0.5, 1)"}
    runs = twinlift.sweep(scenario, {f"{BOX}.{key}": span for key, span in spans.items()}, 3)
    assert runs.summary["one_by_one"] == []
    final = twinlift.simulate(runs.scenario(2)).summary["final"]
    assert runs["final.position.down"][2] == pytest.approx(final["position.down"], abs=1e-9)


def test_a_mirrored_payload_balances_its_twin():
    tanks = {"left": {"mass": 1, "position": [0, -0.4, 0]}, "right": {"mirror": "left"}}
    commands = twinlift.trim(twinlift.load("bicopter", {"payloads": tanks})).commands
    assert [commands[f"rotors.{side}.thrust"] for side in tanks] == pytest.approx(
        [10.5 * G / 2] * 2
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({BOX: {"mass": 1, "stiffness": 10}}, "no effect without a line"),
        ({BOX: SLUNG | {"inertia": [1, 1, 1]}}, "point mass"),
        ({BOX: SLUNG | {"line": 0}}, "above 0"),
        ({BOX: {"mass": 12}}, r"weighs 20.5 kg: lower payloads\.box\.mass"),
        ({BOX: SLUNG, "mission": [{"release": "bx"}]}, r"mission\.0\.release.*'box'"),
        ({BOX: SLUNG, "mission": [{"release": "box", "land": True}]}, "leg of its own"),
        ({BOX: SLUNG | {"release_at": 1}, "perturbed.unset": BOX}, "flown lacks"),
        ({"control.swing.gain": 1}, "no load swings"),
    ],
)
def test_a_faulty_payload_is_refused(changes, message):
    with pytest.raises(TwinliftError, match=message):
        fly("bicopter", changes)
