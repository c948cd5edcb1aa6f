"""An empty battery, drives whose power is not known, and time spent on the ground."""

import numpy as np
import pytest
from parts.craft import BOLTED, LAG, MOTOR, PROPELLER, SERVO, at, commanding, flown, notices
from pytest import approx
from support import ROOT, fly

import twinlift

FLAPPY = ROOT / "validation" / "flappy.toml"
POWERED = LAG | {"propeller": PROPELLER, "motor": MOTOR}
FEET = {"feet": [[0.3, 0, 0.2], [-0.15, -0.3, 0.2], [-0.15, 0.3, 0.2]]}
DYING = {"voltage": 20, "capacity": "0.1 A*s", "load": 10}
"""Its load alone empties it in 0.22 s."""


def test_a_flapper_falls_when_its_battery_is_empty():
    battery = {"voltage": "1S", "capacity": "2 mAh"}
    flight = fly("flapper", {"battery": battery, "wings.left.stroke.efficiency": 0.5})
    summary = flight.summary
    assert summary["outcome"] == "crashed" and "battery.capacity" in notices(flight)
    assert summary["energy"] == approx(3.85 * 7.2, rel=0.01)
    assert 0 <= flight["battery.charge"].min() == summary["battery.charge"] < 0.002
    assert summary["final"]["wingbeat.frequency"] < 0.1
    reserve = flight["time"][np.argmax(flight["battery.charge"] < 0.2)]
    assert summary["endurance"] == approx(reserve, rel=0.02)


@pytest.mark.parametrize("rotor", [LAG, LAG | {"propeller": PROPELLER}, POWERED])
def test_an_empty_battery_stops_any_rotor_and_holds_its_servo(rotor):
    orders = commanding({"rotors.a.thrust": 5}, (0.5, {"rotors.a.tilt": "30 deg"}))
    rotors = {"a": rotor | {"tilt": SERVO}}
    flight = flown(1.5, body=BOLTED, rotors=rotors, battery=DYING, **orders)
    assert flight["rotors.a.thrust"][[0, -1]] == approx([5, 0], abs=0.01)
    assert not flight["rotors.a.tilt"].any()
    assert flight["battery.charge"].min() >= 0 and flight["battery.voltage"].min() >= 0


@pytest.mark.parametrize("unset", [[], ["wingbeat"]])
def test_an_empty_battery_stops_averaged_wings(unset):
    keys = {"unset": ["mission", "control", *unset], "body.fixed": True, "run.duration": 1}
    keys |= {"battery": DYING, "control.commands.wingbeat.frequency": "30 Hz"}
    lift = fly("flapper-averaged", keys)["lift"]
    per_hz2 = twinlift.load("flapper-averaged").parts["averaged"].lift_per_hz2
    assert lift[[0, -1]] == approx([per_hz2 * 30**2, 0], abs=1e-6)


def test_a_wings_motor_gets_no_more_voltage_than_the_battery_has():
    keys = {"control.commands.wings.left.amplitude": 12, "run.duration": 0.5}
    flight = fly(FLAPPY, keys | {"battery.voltage": 9})
    assert np.abs(flight["wings.left.stroke_voltage"]).max() == approx(9)
    assert "wings.left.stroke.amplitude" in notices(flight)
    dead = fly(FLAPPY, keys | {"battery": DYING})
    assert at(dead, "wings.left.stroke_voltage", 0.45) == approx(0, abs=1e-3)


def test_wings_with_no_efficiency_draw_their_work_and_give_no_endurance():
    battery = {"voltage": "1S", "capacity": "300 mAh", "load": 0.1}
    flight = fly("flapper", {"perturbed.battery": battery, "run.duration": 0.5})
    summary = flight.summary
    ideal = (0.03 * 9.81) ** 1.5 / np.sqrt(2 * 1.225 * np.pi * 0.085**2)
    assert summary["mean_power"] - 0.1 > summary["mean_aero_power"] > ideal
    assert summary["endurance"] is None and "endurance" not in flight
    assert "no endurance" in notices(flight)["wings.left.stroke.efficiency"]


@pytest.mark.parametrize("propeller", [None, PROPELLER])
def test_one_rotor_with_no_motor_leaves_the_endurance_unknown(propeller):
    beside = LAG | {"position": [0, 1, 0]}
    rotors = {"a": POWERED, "b": beside | ({"propeller": propeller} if propeller else {})}
    battery = {"voltage": 24, "capacity": "1 Ah"}
    orders = commanding({"rotors.b.thrust": 10})
    flight = flown(0.2, body=BOLTED, rotors=rotors, battery=battery, **orders)
    assert flight.summary["endurance"] is None and list(notices(flight)) == ["rotors.b.motor"]
    turns = (10 / (0.1 * 1.225 * 0.4**4)) ** 0.5
    shaft = 0.03 * 1.225 * turns**3 * 0.4**5
    assert flight.summary["mean_power"] == approx(shaft if propeller else 0)


def test_averaged_wings_have_an_endurance_only_with_their_power():
    keys = {"battery": {"voltage": "1S", "capacity": "30 mAh", "load": 1}, "run.duration": 0.5}
    unknown = fly("flapper-averaged", keys)
    assert unknown.summary["endurance"] is None and "averaged.power" in notices(unknown)
    known = fly("flapper-averaged", keys | {"averaged.power": 10, "body.mass": "36 g"}).summary
    assert known["mean_power"] == approx(1 + 10 * 1.2**1.5, rel=1e-3)
    assert known["endurance"] == approx(0.8 * 108 * 3.907 / known["mean_power"], rel=1e-3)


def test_wings_whose_battery_sags_too_far_have_no_trim():
    keys = {"battery": {"voltage": 4, "resistance": 0.3}, "averaged.power": 10}
    assert twinlift.trim(twinlift.load("flapper-averaged", keys)).summary["residual"] < 1e-8
    # No load can take more than V²/4R from it, which is 8 W here.
    with pytest.raises(twinlift.TwinliftError, match="no trim"):
        twinlift.trim(twinlift.load("flapper-averaged", keys | {"battery.resistance": 0.5}))


def hop(wait, duration, lands=True):
    """Up from the ground after a wait, and perhaps down again about 2.5 s later."""
    thrusts = [(0, 21), (0.5, 19), *([(1.5, 19.6), (2.2, 19), (4, 0)] if lands else [])]
    legs = [(wait + t, {"rotors.a.thrust": thrust}) for t, thrust in thrusts]
    rotor = LAG | {"motor": MOTOR, "propeller": PROPELLER | {"thrust": [0.1, 0, -1e-9]}}
    tables = {"rotors": {"a": rotor, "b": rotor | {"spin": "ccw"}}, "gear": FEET}
    legs = [(t, {f"rotors.{r}.thrust": c["rotors.a.thrust"] / 2 for r in "ab"}) for t, c in legs]
    tables |= {"battery": {"voltage": 24, "capacity": "5 Ah", "load": 2}}
    tables |= {"initial": {"position": [0, 0, -0.2]}, **commanding({}, *legs)}
    return flown(wait + duration, 200, **tables)


def test_time_parked_changes_neither_endurance_nor_mean_power():
    short, long = hop(0.5, 6), hop(20, 30)
    assert short.summary["outcome"] == "completed" and short["on_ground"][[0, -1]].all()
    aloft = short["on_ground"] == 0
    assert short.summary["mean_power"] == approx(short["power"][aloft].mean(), rel=0.005)
    for name in ("endurance", "mean_power"):
        assert long.summary[name] == approx(short.summary[name], rel=1e-3)


def test_a_wait_before_lift_off_does_not_move_the_second_half():
    short, long = hop(0.5, 1.2, lands=False), hop(20, 1.2, lands=False)
    aloft = np.flatnonzero(short["on_ground"] == 0)
    late = short["power"][aloft[len(aloft) // 2 :]].mean()
    assert short.summary["mean_power"] == approx(late, rel=0.005)
    assert long.summary["mean_power"] == approx(short.summary["mean_power"], rel=1e-3)


def test_a_vehicle_that_never_lifts_off_has_a_mean_power_and_no_endurance():
    flight = fly("tiltrotor-ideal", {"run.duration": 0.9, "perturbed.battery.load": 20})
    assert flight.summary["endurance"] is None and not flight["endurance"].any()
    assert flight.summary["mean_power"] == approx(flight["power"][45:].mean(), rel=0.01)


def test_the_tiltrotor_has_the_same_figures_however_long_it_stands_after_landing():
    short, long = (
        fly("tiltrotor-ideal", {"run.duration": seconds}).summary for seconds in (95, 200)
    )
    for name in ("endurance", "mean_power"):
        assert long[name] == approx(short[name], rel=1e-9)
    assert short["endurance"] * short["mean_power"] == approx(0.8 * 8 * 3600 * 12 * 3.9, rel=0.03)


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_a_sweep_leaves_out_time_parked_as_a_single_flight_does(precision, tolerance):
    alone = hop(0.5, 8)
    rows = twinlift.sweep(alone.scenario, {"battery.load": [2, 3]}, precision=precision)
    for name in ("endurance", "mean_power"):
        assert rows[name][0] == approx(alone.summary[name], rel=tolerance)


def test_thrust_never_does_more_work_than_the_shaft_even_if_its_curve_does_not_fall():
    static = PROPELLER | {"thrust": [0.1, 0, -1e-9], "power": [0.03, 0, 0]}
    tables = {"rotors": {"a": POWERED | {"propeller": static}}, "battery": {"voltage": 24}}
    tables |= {"air": {"wind": [0, 0, 20]}, **commanding({"rotors.a.thrust": 10})}
    summary = flown(0.5, body=BOLTED, **tables).summary
    assert summary["mean_power"] > 20 * summary["final"]["rotors.a.thrust"] > 150
