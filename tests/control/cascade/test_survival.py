"""Wind, wrong sensors and a wrong model, which the default gains must all fly through."""

import numpy as np
import pytest
from support import fly, scenario_file

import twinlift
from validation.missions import missions, random_tiltrotor

CALM = {"air.wind": [0, 0, 0], "air.turbulence.intensity": 0}
ALOFT = CALM | {"initial.position": [0, 0, -50]}
CRUISE = {"airspeed": 18, "course": 0}


def flown(name, changes):
    flight = fly(name, changes)
    assert flight.summary["success"], flight.summary["failures"]
    return flight


def mode_changes(flight):
    return np.flatnonzero(np.diff(flight["mode"], prepend=0))


def stalls(flight):
    return [event for event in flight.summary["events"] if event["kind"] == "stall"]


def in_winds(changes, winds):
    return [flown("tiltrotor-ideal", changes | {"perturbed.air.wind": wind}) for wind in winds]


def bound(signal, between, **limits):
    return {"signal": signal, "between": between, **limits}


@pytest.mark.parametrize(
    ("case", "signal", "wanted", "tolerance"),
    [
        # 9 m/s over the ground for 43 s, less what it loses as it gains that speed.
        ("headwind", "position.north", 350, 20),
        ("pitot-offset", "on_ground", 1, 0),
        ("land-from-cruise", "on_ground", 1, 0),
        ("nose-heavy", "position.down", -10, 0.1),
        ("wingless-transition", "mode", 1, 0),
        ("gnss-delay", "velocity.north", 2, 0.3),
    ],
)
def test_a_reported_flight_succeeds(case, signal, wanted, tolerance):
    flight = flown(scenario_file(f"flights/{case}.toml"), {})
    assert flight[signal][-1] == pytest.approx(wanted, abs=tolerance)


def test_it_converts_by_airspeed_in_any_wind():
    winds = np.array([[-12, 0, 0], [0, 7, 0], [4, -3, 0]])
    converted = [bound("rotors.left.tilt", [35, 45], at_least="80 deg")]
    mission = {"mission": [{"at": 2, "cruise": CRUISE}], "run.duration": 45, "require": converted}
    flights = in_winds(ALOFT | mission, winds.tolist())
    ground_speeds = winds[:, 0] + np.sqrt(18**2 - winds[:, 1] ** 2)
    assert [f["velocity.north"][-1] for f in flights] == pytest.approx(ground_speeds, abs=0.1)


def test_a_slow_ground_speed_is_flown_on_the_wing_in_a_headwind():
    mission = {"mission": [{"at": 2, "velocity": [6, 0, 0]}], "run.duration": 30}
    flight = flown("tiltrotor-ideal", ALOFT | mission | {"air.wind": [-9, 0, 0]})
    assert len(mode_changes(flight)) == 1 and flight["rotors.left.tilt"][-1] > np.radians(80)


@pytest.mark.parametrize("bias", [3, -2])
def test_an_offset_of_the_airspeed_upsets_neither_the_hover_nor_the_conversion(bias):
    flight = flown("tiltrotor-ideal", CALM | {"sensors.airspeed": {"rate": 50, "bias": bias}})
    assert np.abs(flight["euler.pitch"][flight["time"] < 14]).max() < np.radians(10)
    assert flight["position.down"][(flight["time"] > 14) & (flight["time"] < 70)].max() < -17
    assert flight["on_ground"][-1]


@pytest.mark.parametrize(
    ("height", "leg"), [(10, {"cruise": CRUISE}), (25, {"circle": {"radius": 150, "speed": 18}})]
)
def test_a_landing_from_cruise_slows_to_a_hover_first(height, leg):
    legs = [{"at": 1, "take_off": height}, {"at": 14, **leg}, {"at": 40, "land": True}]
    high = [bound("position.down", [14, 45], at_most=-0.7 * height)]
    gentle = {"verdict.max_touchdown_speed": 0.5, "verdict.max_touchdown_sink": 0.5}
    changes = CALM | gentle | {"mission": legs, "run.duration": 120, "require": high}
    for flight in in_winds(changes, [[0, 0, 0], [4, 2, 0], [-4, 0, 0]]):
        assert flight["position.down"][-1] == pytest.approx(-0.25, abs=0.02)


def test_a_bicopter_with_gear_also_stops_before_it_lands():
    feet = [[0.3, 0, 0.2], [-0.2, -0.3, 0.2], [-0.2, 0.3, 0.2]]
    legs = [{"at": 0, "velocity": [12, 0, 0]}, {"at": 12, "land": True}]
    start = {"gear.feet": feet, "initial.position": [0, 0, -2]}
    assert flown("bicopter", start | {"mission": legs, "run.duration": 35})["on_ground"][-1]


@pytest.mark.parametrize("offset", [[20, 0, 0], [-20, 0, 0], [25, 0, 0], [15, 30, 0]])
def test_a_bicopter_recovers_from_an_unknown_offset_of_its_center_of_mass(offset):
    flight = flown("bicopter", {"perturbed.body.center_of_mass": [x / 1000 for x in offset]})
    # The thrust must pass through the centre of mass, which is 100 mm below the pivots.
    assert flight["euler.pitch"][-1] == pytest.approx(-np.arctan(offset[0] / 100), abs=0.01)


@pytest.mark.parametrize("wind", [-3, 3])
def test_a_wingless_bicopter_changes_mode_once_each_way_across_its_band(wind):
    legs = [{"at": 3, "velocity": [14, 0, 0]}, {"at": 25, "velocity": [0, 0, 0]}]
    band = {"control.transition": {"hover_below": 6, "cruise_above": 8}, "run.duration": 45}
    flight = flown("bicopter", band | {"mission": legs, "air.wind": [wind, 0, 0]})
    up, down = mode_changes(flight)
    assert flight["airspeed"][up] == pytest.approx(8, abs=0.5)
    slower = min(flight["airspeed"][down], flight["velocity.north"][down])
    assert slower == pytest.approx(6, abs=0.5)
    assert flight["position.down"] == pytest.approx(-10, abs=0.2)


def test_a_wingless_cruise_turns_without_slowing_and_points_along_its_track():
    legs = [{"at": 0, "velocity": [12, 0, 0]}, {"at": 15, "velocity": [0, 12, 0]}]
    changes = {"control.transition.cruise_above": 8, "mission": legs, "run.duration": 30}
    flight = flown("bicopter", changes)
    assert flight["airspeed"][flight["time"] > 15].min() > 11
    assert flight["euler.yaw"][-1] == pytest.approx(np.pi / 2, abs=0.02)


@pytest.mark.parametrize(
    "changes",
    [
        {"sensors.position": {"rate": 5, "delay": 0.15}},
        {"sensors.position": {"rate": 2, "delay": 0.3}},
        {"sensors.gyro": {"rate": 100, "delay": 0.03}},
        {
            "rotors.left.nacelle": {
                "mass": 0.6,
                "center_of_mass": [0, 0, -0.12],
                "inertia": [5e-3] * 3,
            }
        },
    ],
    ids=["gnss", "slow gnss", "gyro", "nacelle"],
)
def test_the_default_gains_allow_for_delays_and_for_the_nacelles_reaction(changes):
    flown("bicopter", changes)
    analysis = twinlift.linearize(twinlift.load("bicopter", changes))
    assert analysis.stable
    for margins in analysis.summary["margins"].values():
        assert margins["gain_db"] >= 6 and margins["phase_deg"] >= 40


def test_it_turns_into_the_wind_as_it_takes_off():
    into_wind = [bound("air_velocity.x", [14, 20], at_least=6 * np.cos(np.radians(30)))]
    mission = {"mission": [{"at": 1, "take_off": 20}], "run.duration": 20, "require": into_wind}
    in_winds(CALM | mission, [[6, 0, 0], [0, 6, 0], [-4.3, -4.3, 0], [4.3, -4.3, 0]])


def test_a_climb_and_a_descent_that_are_too_steep_leave_the_airspeed_alone():
    heights = {2: 200, 40: 20}
    legs = [{"at": t, "cruise": CRUISE | {"height": h}} for t, h in heights.items()]
    start = {"initial.trim": True, "initial.velocity": [18, 0, 0], "run.duration": 70}
    flight = flown(
        "tiltrotor-ideal", ALOFT | start | {"mission": legs, "control.vertical.max_speed": 15}
    )
    assert flight["airspeed"] == pytest.approx(18, rel=0.15)
    assert not stalls(flight)
    assert flight["velocity.down"].min() < -4 and flight["velocity.down"].max() > 1


def test_a_turn_that_would_stall_the_wing_is_flown_wider():
    legs = [{"at": 2, "cruise": {"airspeed": 14, "course": "170 deg"}}]
    start = {"initial.trim": True, "initial.velocity": [14, 0, 0], "run.duration": 30}
    tight = {"control.transition.turn_acceleration": 15, "control.max_lean": "70 deg"}
    flight = flown("tiltrotor-ideal", ALOFT | start | tight | {"mission": legs})
    assert not stalls(flight) and flight["position.down"] == pytest.approx(-50, abs=2)


def test_it_keeps_its_speed_and_lands_once_its_pitot_is_dropped():
    blocked = {"kind": "blocked", "target": "sensors.pitot", "at": 30}
    flight = flown("tiltrotor-ideal", CALM | {"estimator.kind": "ekf", "faults.ice": blocked})
    blind = (flight["time"] > 40) & (flight["time"] < 50)
    assert not flight["estimator.airspeed_valid"][blind].any() and flight["on_ground"][-1]
    assert flight["airspeed"][blind].min() > 17


def test_whole_missions_succeed_on_the_estimator_in_wind_from_any_side():
    assert sum(row["success"] for row in missions(24, seed=0)) >= 23


def test_the_default_gains_fly_a_random_tiltrotor_that_has_little_thrust_to_spare():
    verdict = twinlift.check(scenario := random_tiltrotor(1009))
    assert not verdict.failed and verdict.lift_over_weight < 1.25
    flown(scenario, {})


def test_the_survey_keeps_to_its_lines_and_its_circle_and_lands_where_it_began():
    flight = flown(scenario_file("aircraft/survey.toml"), {})
    north, east = flight["position.north"], flight["position.east"]
    on_line = (flight["guidance.leg"] == 1) & (abs(north - 500) < 450)
    assert np.sqrt(np.mean(((east[on_line] + 30) % 60 - 30) ** 2)) < 3
    circle = np.flatnonzero(flight["guidance.leg"] == 2)[-200:]
    assert (np.ptp(north[circle]), np.ptp(east[circle])) == pytest.approx((160, 160), abs=8)
    assert not stalls(flight) and np.hypot(north[-1], east[-1]) < 2


def test_a_hover_is_stable_though_the_wakes_move_over_the_wing():
    assert twinlift.linearize(scenario_file("aircraft/surveyor.toml")).stable


def test_with_a_failsafe_it_glides_down_and_lands_before_its_battery_is_empty():
    scenario = scenario_file("flights/battery-empty.toml")
    flight = flown(scenario, {"failsafe": {}, "verdict.ignore": ["failsafe"]})
    assert flight["on_ground"][-1] and flight["battery.charge"][-1] > 0.002
    gliding = (flight["mode"] == 1) & (flight["velocity.down"] > 2) & (flight["airspeed"] > 13)
    assert np.median(flight["rotors.left.thrust"][gliding]) < 0
