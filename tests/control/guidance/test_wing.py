"""Routes, loiters and landings of a vehicle that cruises on a wing."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import fly, stack

import twinlift
from twinlift.sim.plan import plan_of
from twinlift.sim.rehearsal import rehearse

HOME = [{"return_home": True}, {"land": True}]


def tiltrotor(mission, wind=(0, 0, 0), duration=500):
    return fly(
        "tiltrotor-ideal", {"mission": mission, "air.wind": list(wind), "run.duration": duration}
    )


def lines(count, length, spacing, height):
    ends = [(length * ((i + side) % 2), spacing * i) for i in range(count) for side in (0, 1)]
    return [[north, east, -height] for north, east in ends[1:]]


def rehearsed(points, airspeed, wind, blowing):
    """In a wind that blows toward the bearing `blowing`. Returns the rehearsal, and the route.

    Each wind would be another vehicle to build, so the route is turned under the same `wind`.
    """
    turn = Rotation.from_euler("z", math.atan2(wind[1], wind[0]) - blowing)
    route = {"points": turn.apply(points).tolist(), "airspeed": airspeed}
    keys = {"mission": [{"route": route}], "air.wind": wind}
    return rehearse(plan_of(twinlift.load("tiltrotor-ideal", keys))), turn.apply(points)[:, :2]


def test_a_survey_is_on_each_line_from_its_start_though_the_lines_are_closer_than_a_turn():
    route = {"points": lines(3, 500, 50, 30), "airspeed": 18}
    flight = tiltrotor([{"take_off": 30}, {"route": route}, *HOME], (0, 5, 0))
    north, east, _ = stack(flight, "position").T
    assert flight.summary["failures"] == [] and math.hypot(north[-1], east[-1]) < 2
    later = (
        (flight["guidance.leg"] == 1) & (flight["guidance.point"] > 0) & (abs(north - 250) < 230)
    )
    error = (east[later] + 25) % 50 - 25
    assert np.sqrt(np.mean(error**2)) < 3 and np.abs(error).max() < 10
    assert np.mean(flight["airspeed"][later]) == pytest.approx(18, abs=1)
    assert flight.summary["cross_track_error"] < 3


@pytest.mark.parametrize("seed", range(4))
def test_any_corner_in_any_wind_ends_on_the_next_line(seed):
    draw = np.random.default_rng(seed)
    courses, blowing = np.cumsum(draw.uniform(-math.pi, math.pi, 6)), draw.uniform(0, math.tau)
    steps = 900 * np.column_stack([np.cos(courses), np.sin(courses)])
    route = np.column_stack([np.cumsum(steps, axis=0), [-50] * 6])
    rehearsal, points = rehearsed(route, 18, [-4.8, 6.4, 0], blowing)
    directions = np.diff(points, axis=0, prepend=0) / 900
    flown = np.column_stack([rehearsal["position.north"], rehearsal["position.east"]])
    assert flown[-1] == pytest.approx(points[-1], abs=0.5) and not rehearsal["pending"][-1]
    for end, direction in zip(points, directions, strict=True):
        # The setpoint is the nearest point of the line, so it is the course that shows an error.
        row = np.linalg.norm(flown - (end - 450 * direction), axis=1).argmin()
        course = np.array([rehearsal["velocity.north"][row], rehearsal["velocity.east"][row]])
        assert course / 18 == pytest.approx(direction, abs=0.03)


@pytest.mark.parametrize("wind", [[0, 0, 0], [-3, 4, 0], [3, -4, 0]])
def test_the_side_of_a_square_is_not_cut_short_by_the_turn_onto_it(wind):
    points = [[500, 0, -40], [500, 500, -60], [0, 500, -40]]
    rehearsal, _ = rehearsed(points, 16, [0, math.hypot(*wind), 0], math.atan2(wind[1], wind[0]))
    assert rehearsal["position.down"].min() < -57


def test_a_loiter_holds_its_circle_and_its_airspeed_in_wind():
    loiter = {"radius": 160, "airspeed": 17, "laps": 2, "center": [400, 0, -40]}
    flight = tiltrotor([{"take_off": 40}, {"loiter": loiter}, *HOME], (0, 5, 0))
    north, east, _ = (stack(flight, "position") - loiter["center"]).T
    rows = np.flatnonzero(flight["guidance.leg"] == 1)
    rows = rows[len(rows) // 3 :]
    assert flight.summary["failures"] == []
    assert np.hypot(north, east)[rows] == pytest.approx(160, abs=6)
    assert np.mean(flight["airspeed"][rows]) == pytest.approx(17, abs=1)
    assert np.all(np.diff(np.unwrap(np.arctan2(east, north)[rows])) > 0)


def test_a_short_way_home_is_flown_in_hover_and_a_long_one_on_the_wing():
    for distance, converts in ((60, False), (700, True)):
        away = {"position": [distance, 0, -20]}
        flight = tiltrotor([{"take_off": 20}, away, *HOME])
        assert flight.summary["failures"] == [] and flight["mode"].max() == converts
        assert flight["position.north"].min() > -5


def test_a_timed_landing_from_cruise_slows_to_a_hover_first():
    cruise = {"at": 14, "cruise": {"airspeed": 18, "course": 0}}
    mission = [{"at": 1, "take_off": 10}, cruise, {"at": 40, "land": True}]
    flight = tiltrotor(mission, duration=70)
    speed = np.linalg.norm(stack(flight, "velocity")[:, :2], axis=1)
    low = (flight["time"] > 40) & (flight["position.down"] > -2)
    assert flight.summary["failures"] == [] and flight["on_ground"][-1] and speed[low].max() < 1.5
