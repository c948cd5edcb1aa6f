"""A heavy tilt-rotor with blade pitch and slow nacelles, under the default gains."""

import numpy as np
import pytest
from support import fly

import twinlift
from twinlift.control.cascade.airframe import airframe_of
from twinlift.kernel import column, evaluate


@pytest.fixture(scope="module")
def flight():
    return fly("xv15")


def test_it_takes_off_converts_cruises_and_lands(flight):
    assert flight.summary["success"], flight.summary["failures"]
    cruise = (flight["time"] > 100) & (flight["time"] < 130)
    assert flight["airspeed"][cruise] == pytest.approx(170 * 1852 / 3600, abs=0.5)
    assert np.degrees(flight["rotors.left.tilt"][cruise]) == pytest.approx(90, abs=0.5)
    aloft = (flight["time"] > 35) & (flight["time"] < 220)
    # The greatest error comes as the flaps move.
    assert -flight["position.down"][aloft] == pytest.approx(60, abs=4)
    assert flight["on_ground"][-1] == 1


def test_the_cyclic_holds_the_attitude_while_the_nacelles_keep_to_their_rate(flight):
    rate = np.diff(flight["rotors.left.tilt"]) / np.diff(flight["time"])
    assert np.degrees(np.abs(rate)).max() < 7.51
    # In the first seconds of the cruise leg, the nose goes down to accelerate.
    start = (flight["time"] > 34) & (flight["time"] < 39)
    assert np.degrees(np.ptp(flight["euler.pitch"][start])) > 8
    assert np.degrees(np.ptp(flight["rotors.left.tilt"][start])) < 1


def test_it_turns_climbs_and_stops_in_a_gusty_tailwind_with_more_weight_than_it_knows():
    mission = [
        {"at": 1, "take_off": 60},
        {"at": 30, "cruise": {"airspeed": "170 kt", "course": "0 deg"}},
        {"at": 85, "cruise": {"airspeed": "170 kt", "course": "120 deg", "height": 150}},
        {"at": 140, "velocity": [0, 0, 0]},
    ]
    air = {"air.wind": [-4, 8, 0], "air.turbulence.intensity": "light"}
    heavier = {"perturbed.body.mass": "9600 lb", "run.duration": 220}
    summary = fly("xv15", air | heavier | {"mission": mission}).summary
    assert summary["success"], summary["failures"]


def test_an_engine_at_its_limit_ends_level_flight_and_no_trim_gains_energy():
    found = twinlift.performance("xv15", speed_step=30)
    assert found.power_kind == "shaft"
    # No aircraft of this shape glides better than 20 to 1.
    assert all(point.power > 58_000 / 20 * point.speed for point in found.points)
    assert max(found.power) < 2 * 1156e3
    assert found.top_speed == pytest.approx(300 * 1852 / 3600, rel=0.1)  # Its recalled top speed.


def test_the_glide_that_the_law_plans_with_has_no_wake_of_the_idle_rotors():
    air = column([50, 0, 2])
    usual, slower = (
        evaluate(airframe_of(twinlift.load("xv15", keys).vehicle, (0, 0, -100)).gliding_force(air))
        for keys in ({}, {"rotors.left.speed": "560 rpm"})
    )
    assert slower == pytest.approx(usual, rel=1e-6, abs=1e-6)
