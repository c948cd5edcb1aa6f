"""What `check` says of a mission, against hand calculations and against flights."""

import math
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from random_missions import flown_well, judged, random_scenario
from support import fly, scenario_file

import twinlift
from twinlift.control.designs import law_of
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim_problem import TrimProblem
from twinlift.studies.check.performance import Performance

WEIGHT, FRONTAL = 8.5 * 9.81, 0.5 * 1.225 * 0.1
ALOFT = {"initial.position": [0, 0, -100], "run.duration": 60, "air.turbulence.intensity": 0}
CALM = ALOFT | {"air.wind": [0, 0, 0]}
LAUNCHED = {"initial.velocity": [18, 0, 0], "initial.trim": True, "mission": []}
ELECTRIC = {
    "unset": ["rotors.left.torque_ratio"],
    "rotors.left.propeller": {"diameter": "18 in", "thrust": [0.1, 0, 0], "power": [0.038, 0, 0]},
    "rotors.left.motor": {"kv": "220 KV", "resistance": "45 mohm"},
    "battery": {"voltage": "12S", "resistance": "40 mohm"},
    "run.duration": 65,
}


def checked(source, overrides=None, **leg):
    mission = {"mission": [{"at": 1, **leg}]} if leg else {}
    return twinlift.check(twinlift.load(source, (overrides or {}) | mission))


@cache
def checked_tiltrotor():
    return twinlift.check("tiltrotor")


def only(verdict, start=""):
    (finding,) = (f for f in verdict.findings if f.key.startswith(start))
    return finding


def greatest(finding):
    return float(re.search(r"greatest [a-z ]+ is ([\d.]+) m/s", finding.message)[1])


def test_the_greatest_climb_is_where_drag_takes_the_spare_thrust():
    finding = only(checked("bicopter", velocity=[0, 0, -40]))
    assert (finding.level, finding.key) == ("error", "mission.0.velocity")
    assert greatest(finding) == pytest.approx(((160 - WEIGHT) / (2.5 * FRONTAL)) ** 0.5, rel=0.025)
    assert "rotors.left.max_thrust" in finding.message


def test_a_lean_limit_caps_the_speed_where_drag_is_the_weight_times_its_tangent():
    overrides = {"control.max_lean": "10 deg", "drag.area": [0.1] * 3}
    finding = only(checked("bicopter", overrides, velocity=[25, 0, 0]), "mission")
    speed = (WEIGHT * math.tan(math.radians(10)) / FRONTAL) ** 0.5
    assert greatest(finding) == pytest.approx(speed, rel=0.03)
    assert finding.level == "error" and "control.max_lean" in finding.message


def test_a_circle_is_bounded_by_its_centripetal_acceleration():
    overrides = {"drag.area": [0] * 3, "run.duration": 60}
    verdict = checked("bicopter", overrides, circle={"radius": 10, "speed": 12})
    finding = only(verdict)
    assert (finding.level, finding.key) == ("error", "mission.0.circle.speed")
    assert greatest(finding) == pytest.approx((98.1 * math.tan(math.radians(35))) ** 0.5, rel=0.08)
    assert verdict.legs[1].load_factor == pytest.approx(math.hypot(1, 14.4 / 9.81), rel=0.08)


def test_the_advised_speed_passes_and_is_flown():
    flapper = {"run.duration": 60}
    most = greatest(only(checked("flapper-averaged", flapper, velocity=[2.5, 0, 0])))
    slower = flapper | {"mission": [{"at": 1, "velocity": [most, 0, 0]}]}
    assert checked("flapper-averaged", slower).findings == []
    too_fast = flapper | {"mission": [{"at": 1, "velocity": [2.5, 0, 0]}]}
    for overrides in (slower, too_fast):
        flight = fly("flapper-averaged", overrides)
        assert flight["velocity.north"][-1] == pytest.approx(most, rel=0.05)


def test_a_trajectory_that_is_too_quick_is_told_to_take_longer(tmp_path):
    (tmp_path / "path.csv").write_text("time,north,east,down\n0,0,0,-10\n10,600,0,-10\n")
    finding = only(checked("bicopter", trajectory={"file": str(tmp_path / "path.csv")}))
    assert (finding.level, finding.key) == ("error", "mission.0.trajectory")
    assert "times as long" in finding.message


def test_a_brief_excess_is_only_a_warning():
    abrupt = {"points": [[100, 0, -10]], "speed": 10, "acceleration": 20}
    finding = only(checked("bicopter", waypoints=abrupt))
    assert (finding.level, finding.key) == ("warning", "mission.0.waypoints.acceleration")


@pytest.mark.parametrize(("duration", "level"), [(1, "warning"), (16, "error")])
def test_the_peak_of_a_gust_is_judged(duration, level):
    gust = {"at": 2, "duration": duration, "velocity": [0, 35, 0]}
    finding = only(checked("bicopter", {"air.gusts": [gust], "mission": []}))
    assert (finding.level, finding.key) == (level, "air.gusts")


def test_shear_is_taken_at_the_height_of_the_leg():
    air = {"air.wind": [10, 0, 0], "air.shear": {}, "control.max_lean": "10 deg"}
    assert checked("bicopter", air, position=[0, 0, -6]).findings == []
    verdict = checked("bicopter", air, position=[0, 0, -300])
    assert only(verdict).key == "air.wind"
    wind = 10 * math.log(300 / 0.04572) / math.log(20 / 0.15)
    assert verdict.legs[1].airspeed == pytest.approx(wind)


def test_a_wind_too_strong_to_hover_in_is_not_blamed_on_the_vehicle():
    finding = only(checked("bicopter", {"air.wind": [40, 0, 0]}))
    assert (finding.level, finding.key) == ("error", "air.wind")
    assert "body.mass" not in finding.message and "Move" not in finding.message


@pytest.mark.parametrize(("course", "word"), [("0 deg", "crosswind"), ("-90 deg", "headwind")])
def test_a_cruise_slower_than_the_wind_makes_no_way(course, word):
    cruise = {"airspeed": 11, "course": course}
    verdict = checked("tiltrotor", ALOFT | {"air.wind": [0, 12, 0]}, cruise=cruise)
    finding = only(verdict, "mission")
    assert (finding.level, finding.key) == ("error", "mission.0.cruise.airspeed")
    assert "makes no way" in finding.message and f"{word} of 12 m/s" in finding.message


@pytest.mark.parametrize("wind", [[7, 1, 0], [0, 12, 0]])
def test_a_winged_vehicle_turns_into_a_strong_wind_and_is_judged_so(wind):
    hover = ALOFT | {"air.wind": wind, "mission": [], "run.duration": 15}
    assert checked("tiltrotor", hover).findings == []
    assert twinlift.simulate(twinlift.load("tiltrotor", hover)).summary["success"]


def test_a_hover_is_judged_at_the_heading_that_the_weathervane_allows_at_each_airspeed():
    scenario = twinlift.load("tiltrotor-ideal", {"control.transition.weathervane_speed": 2})
    performance = Performance(scenario, law_of(scenario.vehicle, scenario.control, Flying()))
    for airspeed in (2.5, 3, 3.5):
        sideways = replace(performance.level(0.0), mean_wind=np.array([0, -airspeed, 0]))
        offset = math.pi / 2 - performance.heading(sideways)
        assert offset == pytest.approx(math.pi / 2 * (2 / airspeed) ** 2, rel=0.02)


def test_a_flapper_that_the_wind_turns_round_is_not_called_unstable():
    assert checked("flapper", {"air.wind": [0, 0.4, 0]}).findings == []


def test_motors_that_run_out_of_voltage_are_named():
    weak = {"battery.voltage": "8S", "rotors.left.max_thrust": "150 N"}
    finding = only(checked("bicopter", ELECTRIC | weak, velocity=[0, 0, -20]), "mission")
    assert "battery.voltage" in finding.message


def test_the_stall_speed_grows_with_the_root_of_the_load_factor():
    steep = CALM | {"control.transition.turn_acceleration": 20, "control.max_lean": "60 deg"}
    verdict = checked("tiltrotor", steep, circle={"radius": 20, "speed": 14})
    # The wing has 0.79 m², and its greatest lift coefficient is about 1.5.
    assert verdict.stall_speed == pytest.approx(
        (9.1 * 9.81 / (0.6125 * 0.79 * 1.5)) ** 0.5, rel=0.1
    )
    stall = verdict.stall_speed * math.hypot(1, 14**2 / 20 / 9.81) ** 0.5
    assert verdict.legs[1].stall_margin == pytest.approx(14 / stall - 1, abs=0.05)
    assert "stall" in only(verdict, "mission").message


def test_a_leg_after_the_end_of_the_run_is_not_judged():
    assert not checked("bicopter", {"mission.1.velocity": [60, 0, 0], "run.duration": 10}).failed


def test_the_trims_do_not_grow_with_the_legs_and_the_worst_leg_is_found(monkeypatch):
    solves, solve = [], TrimProblem.solve
    monkeypatch.setattr(TrimProblem, "solve", lambda *a, **k: solves.append(1) or solve(*a, **k))
    speeds = np.random.default_rng(0).uniform(-3, 3, (2000, 3))
    speeds[1234] = [0, 0, -40]
    legs = [{"at": 5 * i, "velocity": velocity} for i, velocity in enumerate(speeds.tolist())]
    verdict = checked("bicopter", {"mission": legs, "run.duration": 10_000})
    assert only(verdict).key == "mission.1234.velocity"
    assert len(verdict.legs) == 2000 and len(solves) < 60


@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        ("tiltrotor", {}),
        ("aircraft/surveyor.toml", {}),
        ("aircraft/surveyor.toml", {"mission": [{"at": 1, "position": [80, 0, -120]}]}),
        ("flights/flapper-battery.toml", {"run.duration": 3}),
    ],
)
def test_the_energy_is_that_of_the_flight(source, overrides):
    scenario = twinlift.load(scenario_file(source) if "/" in source else source, overrides)
    flown = fly(scenario).summary["energy"]
    verdict = checked_tiltrotor() if source == "tiltrotor" else twinlift.check(scenario)
    assert verdict.energy.needed == pytest.approx(flown, rel=0.1)


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("battery-empty", {"run.duration": 45}),
        ("flapper-battery", {"battery.capacity": "3 mAh", "run.duration": 5}),
    ],
)
def test_the_battery_empties_when_it_does_in_flight(name, overrides):
    scenario = twinlift.load(scenario_file(f"flights/{name}.toml"), overrides)
    verdict, flight = twinlift.check(scenario), fly(scenario)
    assert verdict.failed and only(verdict).key.startswith("battery")
    for predicted, charge in ((verdict.energy.reserve_at, 0.2), (verdict.energy.empty_at, 0.002)):
        flown = flight["time"][np.argmax(flight["battery.charge"] < charge)]
        assert predicted == pytest.approx(flown, rel=0.1)


def test_the_advised_capacity_just_keeps_the_reserve():
    finding = only(checked("bicopter", ELECTRIC | {"battery.capacity": "600 mAh"}))
    capacity = float(re.search(r"above (\d+) mAh", finding.message)[1])
    assert finding.level == "warning"
    assert (
        checked("bicopter", ELECTRIC | {"battery.capacity": f"{capacity + 2} mAh"}).findings == []
    )


def test_there_is_no_energy_where_the_power_is_unknown():
    assert checked("bicopter").energy is None
    unknown = {"battery": {"voltage": "1S", "capacity": "30 mAh", "load": "1 W"}}
    verdict = checked("flapper-averaged", unknown)
    assert verdict.energy is None and any("averaged.power" in note for note in verdict.notes)


def test_an_ornithopter_is_judged_in_forward_flight():
    verdict = checked(scenario_file("aircraft/ornithopter.toml"))
    assert verdict.findings == [] and "It cannot hover" in verdict.notes[0]
    assert verdict.speed_range[0] < 5 and verdict.speed_range[1] > 8 and verdict.airspeed == 6


def test_an_ornithopter_that_starts_at_rest_is_told_to_start_moving():
    still = {"initial.velocity": [0, 0, 0]}
    finding = only(checked(scenario_file("aircraft/ornithopter.toml"), still))
    assert "set initial.velocity" in finding.message and "Move" not in finding.message


def test_a_tilt_rotor_that_cannot_hover_may_cruise_but_not_stop():
    weak = CALM | LAUNCHED | {"rotors.left.max_thrust": "35 N"}
    assert checked("tiltrotor", weak).findings == []
    finding = only(checked("tiltrotor", weak, velocity=[0, 0, 0]))
    assert finding.key == "mission.0.velocity" and "Ask for more speed" in finding.message


def test_the_legs_are_listed(cli, monkeypatch):
    monkeypatch.setattr("twinlift.cli.check.check", lambda _: checked_tiltrotor())
    legs = cli("check", "tiltrotor", "--json").json["legs"]
    assert [leg["kind"] for leg in legs] == ["start", "take_off", "cruise", "velocity", "land"]
    assert legs[2]["ground_speed"] == pytest.approx((18**2 - 5**2) ** 0.5)
    assert re.search(r"mission\.1\.cruise +14 s +18 m/s", cli("check", "tiltrotor").out)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_mission_has_an_error_if_and_only_if_it_is_not_flown(seed):
    scenario = random_scenario(seed)
    level, findings = judged(scenario)
    assert (level != "error") == flown_well(scenario), findings
