import numpy as np
import pytest
from support import NED, fly, stack

import twinlift
from twinlift.scenario.mission.inputs import Ramp
from twinlift.sim.plan import plan_of

PATHS = {
    "waypoints": {"points": [[10, 0, -10], [10, 0, -10], [10, 1, -14]], "speed": 2},
    "circle": {"radius": 5, "speed": 2},
    "figure_eight": {"radius": 8, "speed": 2, "turn": "left"},
}
TIMES = np.arange(0, 40, 1e-3)
TRACK = "time,north,east,down\n0,0,0,-10\n4,2,0,-10\n8,6,2,-12\n12,8,4,-12\n16,8,4,-12\n"


def setpoints(legs, name="position"):
    mission = plan_of(twinlift.load("bicopter", {"mission": legs})).mission
    return mission.sample(TIMES, [f"{name}.{c}" for c in NED])


def integral(rows):
    return np.cumsum(rows, axis=0) * 1e-3


@pytest.fixture
def track(tmp_path):
    def write(text=TRACK):
        (tmp_path / "track.csv").write_text(text)
        return [{"at": 1, "trajectory": {"file": str(tmp_path / "track.csv")}}]

    return write


@pytest.mark.parametrize("kind", [*PATHS, "land"])
def test_a_path_starts_where_the_last_ended_and_its_derivatives_agree(kind):
    legs = [{"at": 1, kind: PATHS.get(kind, True)}]
    position, velocity, acceleration = (
        setpoints(legs, name) for name in ("position", "velocity", "acceleration")
    )
    assert np.abs(position - [0, 0, -10] - integral(velocity)).max() < 5e-3
    assert np.abs(velocity - integral(acceleration)).max() < 5e-3


@pytest.mark.parametrize("kind", PATHS)
def test_the_bicopter_follows_each_path(kind):
    legs = [{"at": 1, kind: PATHS[kind]}]
    flight = fly("bicopter", {"mission": legs, "run.duration": 39.99})
    error = np.linalg.norm(stack(flight, "position") - setpoints(legs)[::10], axis=1)
    assert error.max() < 0.6


def test_a_circle_has_its_radius_speed_and_sense():
    legs = [{"at": 0, "circle": PATHS["circle"]}]
    assert np.linalg.norm(setpoints(legs) - [0, 5, -10], axis=1) == pytest.approx(5)
    assert np.linalg.norm(setpoints(legs, "velocity")[-1]) == pytest.approx(2)


def test_waypoints_are_each_reached_at_no_more_than_the_speed():
    legs = [{"at": 0, "waypoints": PATHS["waypoints"]}]
    for point in PATHS["waypoints"]["points"]:
        assert np.linalg.norm(setpoints(legs) - point, axis=1).min() < 1e-6
    assert np.linalg.norm(setpoints(legs, "velocity"), axis=1).max() == pytest.approx(2)


def test_a_far_position_is_approached_at_the_speed_limit_without_overshoot():
    legs = [{"at": 0, "position": [60, 0, -10]}]
    flight = fly(
        "bicopter", {"mission": legs, "control.horizontal.max_speed": 4, "run.duration": 30}
    )
    assert flight["velocity.north"].max() == pytest.approx(4, rel=0.03)
    assert flight["position.north"].max() == pytest.approx(60, abs=0.25)


def test_a_heading_is_reached_the_short_way_round():
    start = {"initial.attitude": [0, 0, "170 deg"], "run.duration": 10}
    yaw = fly("bicopter", start | {"mission": [{"at": 1, "heading": "-170 deg"}]})["euler.yaw"]
    assert np.degrees(np.abs(yaw)).min() > 169
    assert np.degrees(yaw[-1]) == pytest.approx(-170, abs=0.05)


def test_heading_along_the_course_keeps_the_nose_on_the_path():
    flight = fly(
        "bicopter", {"mission": [{"at": 0, "circle": PATHS["circle"], "heading": "course"}]}
    )
    north, east, _ = stack(flight, "velocity")[-1]
    assert flight["euler.yaw"][-1] == pytest.approx(np.arctan2(east, north), abs=0.05)


def test_an_attitude_leg_holds_its_angles_and_the_height():
    legs = [{"at": 1, "attitude": ["10 deg", "-20 deg", 0]}]
    flight = fly("bicopter", {"mission": legs, "run.duration": 30})
    assert np.degrees(stack(flight, "euler", ["roll", "pitch"])[-1]) == pytest.approx(
        [10, -20], abs=0.05
    )
    assert flight["position.down"] == pytest.approx(-10, abs=0.3)


def test_a_landing_after_a_velocity_leg_goes_straight_down_from_where_it_is():
    """The headwind leaves it about 100 m short of where the mission reckons it to be."""
    legs = [{"at": 0, "cruise": {"airspeed": 18}}, {"at": 25, "velocity": [0, 0, 0]}]
    start = {
        "initial.position.z": -10,
        "perturbed.air": {"wind": [-4, 0, 0], "turbulence.intensity": 0},
    }
    flight = fly("tiltrotor-ideal", start | {"mission": [*legs, {"at": 50, "land": True}]})
    assert flight["on_ground"][-1] and np.ptp(flight["position.north"][5000:]) < 5


def test_a_trajectory_passes_through_its_rows_and_is_flown(track):
    rows = np.loadtxt(TRACK.splitlines()[1:], delimiter=",")
    assert setpoints(track())[1000:17001:4000] == pytest.approx(rows[:, 1:])
    assert stack(fly("bicopter", {"mission": track()}), "position")[100:1701:400] == pytest.approx(
        rows[:, 1:], abs=0.3
    )


def test_a_trajectory_may_give_height_and_units_as_a_spreadsheet_saves_them(track):
    saved = "Time (ms);North (cm);East (m);Height (m)\r\n0;0;0;10\r\n4000;250;0,5;11\r\n"
    assert setpoints(track(saved))[-1] == pytest.approx([2.5, 0.5, -11])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,north,east,down\n0,0,0,-10\n0,1,0,-10\n", "line 3.*time must rise"),
        ("time,north,east,down\n0,0,0,-10\n1,1,0,10\n", "line 3.*below ground"),
        ("time,north,down\n0,0,-10\n1,1,-10\n", "east"),
    ],
)
def test_a_trajectory_that_cannot_be_flown_is_refused_with_its_cause(track, text, cause):
    with pytest.raises(twinlift.InputError, match=cause):
        setpoints(track(text))


@pytest.mark.parametrize(
    ("legs", "cause"),
    [
        ([{"at": 1}], "asks for nothing"),
        ([{"at": 1, "position": [0, 0, 5]}], "below ground"),
        ([{"at": 1, "velocity": [1, 0, 0], "land": True}], "both velocity and land"),
        ([{"at": 2, "take_off": 5}, {"at": 1, "land": True}], "before the one above"),
        ([{"at": 1, "commands": {"rotors.left.thrust": 3}}], "no effect"),
        ([{"at": 1, "waypoints": {"points": [], "speed": 1}}], "at least one"),
    ],
)
def test_a_leg_that_makes_no_sense_is_refused(legs, cause):
    with pytest.raises(twinlift.InputError, match=cause):
        setpoints(legs)


def sampled(legs, name, times=TIMES, source="bicopter"):
    return plan_of(twinlift.load(source, {"mission": legs})).mission.sample(times, [name])[:, 0]


def test_a_vehicle_that_follows_its_course_keeps_its_heading_on_arrival():
    legs = [{"at": 0, "waypoints": {"points": [[0, 6, -10]], "speed": 2}, "heading": "course"}]
    yaw = fly("bicopter", {"mission": legs})["euler.yaw"]
    assert np.degrees(yaw[800:]) == pytest.approx(90, abs=2)


def test_the_course_is_kept_through_a_climb_a_long_wait_and_the_next_leg():
    points = [[0, 4, -10], [0, 4, -14], [-4, 4, -14]]  # Each takes 4 s: east, up, south.
    legs = [{"at": 0, "waypoints": {"points": points, "speed": 2}, "heading": "course"}]
    legs += [{"at": 500, "position": [0, 0, -5]}]
    times = np.array([1, 4, 6, 8, 9, 12, 13, 300, 600.0])
    expected = np.array([1j] * 4 + [-1] * 5)
    assert np.exp(1j * sampled(legs, "heading", times)) == pytest.approx(expected)
    assert np.exp(1j * sampled(legs, "heading", times[7:])) == pytest.approx(expected[7:])


def test_the_course_of_a_trajectory_is_kept_in_its_hold_and_at_its_end(track):
    (leg,) = track("time,north,east,down\n0,0,0,-9\n4,-3,3,-9\n8,-6,6,-9\n12,-6,6,-9\n16,-6,6,-9\n")
    heading = sampled([leg | {"heading": "course"}], "heading")
    assert np.degrees(heading[1100:]) == pytest.approx(135)


def test_the_course_to_a_position_is_its_bearing():
    legs = [{"at": 0, "position": [5, -5, -10], "heading": "course"}]
    assert np.degrees(sampled(legs, "heading")) == pytest.approx(-45)


def test_hundreds_of_doublets_are_each_flown():
    doublet = {"on": "attitude.pitch", "size": "1 deg", "duration": 0.04}
    legs = [{"at": 0.05 * i, "doublet": doublet} for i in range(350)]
    pitch = sampled(legs, "attitude.pitch", 0.005 + 0.01 * np.arange(1750))
    assert np.degrees(pitch) == pytest.approx(np.tile([1, 1, -1, -1, 0], 350))
    assert fly("bicopter", {"mission": legs}).summary["outcome"] == "completed"


def test_each_of_many_test_inputs_is_computed_only_while_it_lasts(monkeypatch):
    calls, shape = [], Ramp.shape
    monkeypatch.setattr(Ramp, "shape", lambda self, t: calls.append(t) or shape(self, t))
    ramp = {"on": "position.north", "size": 0.01, "duration": 0.015}
    legs = [{"at": 0.01 * i, "ramp": ramp} for i in range(2000)]
    north = sampled(legs, "position.north")
    assert north[-1] == pytest.approx(20)
    assert north[1000:19000] == pytest.approx(TIMES[1000:19000] - 0.0025, abs=1e-3)
    assert len(calls) <= 2 * len(legs)


def test_a_brief_doublet_past_the_range_of_its_command_is_noticed():
    doublet = {"on": "rotors.left.tilt", "size": "40 deg", "duration": 0.002}
    changes = {"control": {"kind": "open-loop"}, "mission": [{"at": 0.503, "doublet": doublet}]}
    (notice,) = fly("bicopter", changes).summary["notices"]
    assert notice["key"] == "rotors.left.tilt.range"
