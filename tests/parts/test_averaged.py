import math

import numpy as np
import pytest
from support import fly, scenario_file, stack

import twinlift

MASS, PER_HZ2 = 0.03, 2e-4
HOVER = math.sqrt(MASS * 9.81 / PER_HZ2)
PID = {"control": {"kind": "hover-pid"}, "mission": []}


@pytest.fixture
def robot(tmp_path):
    """An open-loop robot at its hover frequency, with no damping."""
    path = tmp_path / "robot.toml"
    path.write_text(
        f"""format = 1
        body = {{ mass = {MASS}, inertia = [4e-5, 5e-5, 2e-5] }}
        control.commands.wingbeat.frequency = {HOVER}
        initial.position = [0, 0, -10]
        run.duration = 0.1
        [averaged]
        lift_per_hz2 = {PER_HZ2}
        reference_frequency = {HOVER / 2}
        gimbal_moment = [1e-5, 2e-5]
        damping = [0, 0, 0, 0, 0, 0]
        """,
        encoding="utf-8",
    )
    return path


def test_flapsims_example_gives_its_four_published_figures():
    flight = fly(scenario_file("examples/flapsim-averaged.toml"))
    height, last = -flight["position.down"], flight["time"] >= 2
    figures = [height[-1], height.min(), height[last].mean()]
    assert figures == pytest.approx([0.479012, 0.470056, 0.475627], abs=5e-4)
    assert flight["wingbeat.frequency"][last].mean() == pytest.approx(42.23485, abs=0.01)


def test_lift_carries_the_weight_at_the_hover_frequency(robot):
    flight = fly(robot, {"run.duration": 1})
    assert flight.summary["mean_lift"] == pytest.approx(MASS * 9.81)
    assert flight["position.down"] == pytest.approx(-10)
    assert not flight.scenario.vehicle.periodic


def test_the_gimbal_tilts_the_lift_and_its_moment_grows_with_the_frequency_squared(robot):
    flight = fly(robot, {"control.commands.gimbal.pitch": "0.1 rad", "run.duration": 0.01})
    assert flight["rate.y"][-1] == pytest.approx(4 * 2e-5 * 0.1 / 5e-5 * 0.01)
    assert flight["velocity.north"][-1] == pytest.approx(-9.81 * math.sin(0.1) * 0.01, 1e-3)


def test_damping_acts_in_body_axes_on_the_velocity_through_the_air(robot):
    facing_east = {"initial.attitude": [0, 0, "90 deg"], "air.wind": [1, 1, 0]}
    flight = fly(robot, facing_east | {"averaged.damping": [0.06, 0, 0, 0, 0, 0]})
    assert stack(flight, "velocity")[-1] == pytest.approx([0, 1 - math.exp(-0.2), 0], abs=1e-9)


def test_a_cross_term_turns_speed_into_a_moment(robot):
    damping = np.zeros((6, 6))
    damping[4, 0] = -1e-3
    moving = {"initial.velocity": [1, 0, 0], "run.duration": 0.01}
    flight = fly(robot, moving | {"averaged.damping": damping.tolist()})
    assert flight["rate.y"][-1] == pytest.approx(1e-3 / 5e-5 * 0.01, 1e-3)


def test_a_further_control_adds_its_moment_to_the_steady_one(robot):
    rudder = {"name": "rudder", "unit": "V", "range": [0, 5], "neutral": 1, "moment": [0, 0, 1e-6]}
    overrides = {"averaged.controls": [rudder], "averaged.moment": [0, 0, 3e-6]}
    flight = fly(robot, overrides | {"control.commands.rudder": 3})
    assert flight["rate.z"][-1] == pytest.approx(4 * (2e-6 + 3e-6) / 2e-5 * 0.1)


def test_the_gimbal_covers_63_percent_of_a_step_in_its_time_constant(robot):
    step = [{"at": 0, "commands": {"gimbal.roll": "0.1 rad"}}]
    flight = fly(robot, {"averaged.time_constant": 0.1, "mission": step})
    assert flight["gimbal.roll"][-1] == pytest.approx(0.1 * (1 - 1 / math.e))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"averaged.damping": [0, 0, 0]}, "six values"),
        ({"averaged.damping": [[0] * 5] * 6}, "each row"),
        ({"averaged.damping": [-1, 0, 0, 0, 0, 0]}, "at least 0"),
        ({"averaged.controls": [{"name": "gimbal.roll", "range": [0, 1]}]}, "another part has"),
        ({"averaged.controls": [{"name": "a", "unit": "rad", "range": [0, 1]}]}, "deg"),
        ({"unset": ["averaged.gimbal_moment"], "control": {"kind": "hover-pid"}}, "gimbal.roll"),
    ],
)
def test_bad_input_is_refused_with_the_cause(robot, overrides, cause):
    with pytest.raises(twinlift.InputError, match=cause):
        fly(robot, overrides)


@pytest.mark.parametrize("name", ["flapper", "flapper-averaged"])
@pytest.mark.parametrize("heading", ["0 deg", "120 deg"])
def test_hover_pid_hovers_resolved_and_averaged_wings_with_its_default_gains(name, heading):
    flight = fly(name, PID | {"initial.attitude": ["5 deg", "-4 deg", heading], "run.duration": 5})
    distance = np.linalg.norm(stack(flight, "position") - [0, 0, -0.5], axis=1)
    assert flight.summary["outcome"] == "completed"
    assert distance.max() > 0.01 > distance[flight["time"] > 4].max()


def test_hover_pid_keeps_within_its_limits():
    limits = {
        "control.frequency_range": ["30 Hz", "40 Hz"],
        "control.attitude.gimbal_limit": "2 deg",
    }
    far = {"mission": [{"at": 0, "position": [5, 0, -5]}], "run.duration": 0.3}
    flight = fly("flapper-averaged", PID | far | limits)
    assert flight["command.wingbeat.frequency"].max() == pytest.approx(40)
    assert flight["command.gimbal.pitch"].min() == pytest.approx(math.radians(-2))


def test_wingbeat_lqr_flies_flapsims_robot_to_a_point():
    legs = [{"at": 0, "position": [1, -1, -1]}]
    overrides = {"control": {"kind": "wingbeat-lqr"}, "mission": legs, "run.duration": 5}
    flight = fly(scenario_file("examples/flapsim-averaged.toml"), overrides)
    assert stack(flight, "position")[-1] == pytest.approx([1, -1, -1], abs=0.01)
