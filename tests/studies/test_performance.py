import math

import numpy as np
import pytest
from support import fly

import twinlift
from twinlift.studies.power import PowerMeter

CALM = {"air.wind": [0, 0, 0], "air.turbulence.intensity": 0}
WEIGHT = 8.5 * 9.81
PROPELLER = {"diameter": "18 in", "thrust": [0.1, -0.04, -0.13], "power": [0.038, 0.035, -0.09]}
WITH_PROPELLERS = {
    "unset": ["rotors.left.torque_ratio"],
    "rotors": {"left": {"propeller": PROPELLER}},
}


@pytest.fixture(scope="module")
def tiltrotor():
    return twinlift.performance("tiltrotor", speed_step=6)


@pytest.mark.parametrize("speed", [0, 18])
def test_a_flight_in_the_listed_trim_measures_its_power_and_endurance(tiltrotor, speed):
    point = tiltrotor.points[tiltrotor.speeds.index(speed)]
    commands = {n: f"{v!r} {'N' if 'thrust' in n else 'rad'}" for n, v in point.commands.items()}
    start = {"position": [0, 0, -50], "velocity": [speed, 0, 0], "attitude": [0, 0, 0]}
    start["attitude"][1] = f"{point.pitch!r} rad"
    control = {"kind": "open-loop", "commands": commands}
    held = {"control": control, "initial": start, "mission": [], "run.duration": 1}
    flight = fly("tiltrotor-ideal", CALM | held)
    assert flight["power"][-1] == pytest.approx(point.power, rel=0.02)
    assert flight.summary["endurance"] == pytest.approx(point.endurance, rel=0.02)
    assert point.range == pytest.approx(speed * point.endurance)


def test_no_trim_of_the_corridor_is_cheaper(tiltrotor):
    pairs = twinlift.corridor(twinlift.load("tiltrotor", CALM), 24, 6, "15 deg").summary["pairs"]
    assert len(pairs) > 10
    for pair in pairs:
        assert pair["power"] > 0.999 * tiltrotor.power[tiltrotor.speeds.index(pair["speed"])]


def test_the_best_speeds_beat_every_listed_one_and_range_wants_more_speed(tiltrotor):
    summary = tiltrotor.summary
    assert tiltrotor.best_endurance.endurance >= max(summary["endurance"])
    assert tiltrotor.best_range.range >= max(summary["range"])
    assert 0 < tiltrotor.best_endurance.speed < tiltrotor.best_range.speed < tiltrotor.top_speed
    assert tiltrotor.ceiling > tiltrotor.hover_ceiling > 0


def test_a_bicopter_climbs_until_drag_takes_its_spare_thrust():
    found = twinlift.performance("bicopter", max_speed=0)
    climb = math.sqrt((160 - WEIGHT) / (0.5 * 1.225 * 0.25))
    assert found.vertical_climb_rate == pytest.approx(climb, rel=0.01)
    assert (found.speeds, found.power, found.best_range) == ([0], [None], None)


def test_the_top_speed_is_the_last_that_trims():
    top = twinlift.performance("bicopter", max_speed=0).top_speed
    assert twinlift.trim("bicopter", 0.99 * top).found
    with pytest.raises(twinlift.TwinliftError, match="no trim"):
        twinlift.trim("bicopter", 1.01 * top)


@pytest.mark.parametrize("tilt", [20, 35, 50, 90])
def test_no_tilt_trims_above_the_top_speed(tiltrotor, tilt):
    """Its propellers are fastest at part tilt, on trims that do not adjoin those at full tilt."""
    calm, held = twinlift.load("tiltrotor", CALM), {"rotors.*.tilt": f"{tilt} deg"}
    assert twinlift.trim(calm, 0.85 * tiltrotor.top_speed, hold=held).found
    with pytest.raises(twinlift.TwinliftError, match="no trim"):
        twinlift.trim(calm, 1.01 * tiltrotor.top_speed, hold=held)


def test_without_motors_the_power_is_that_of_the_shafts_and_thin_air_sets_the_ceiling():
    found = twinlift.performance({"extends": "bicopter"} | WITH_PROPELLERS, max_speed=0)
    turns = math.sqrt(WEIGHT / 2 / (0.1 * 1.225 * 0.4572**4))
    assert found.power[0] == pytest.approx(2 * 0.038 * 1.225 * turns**3 * 0.4572**5, rel=0.01)
    assert (found.power_kind, found.points[0].endurance) == ("shaft", None)
    # The rotors' top speed gives 160 N at sea level, and less in proportion to the density.
    altitude = 288.15 / 0.0065 * (1 - (WEIGHT / 160) ** (1 / 4.256))
    assert found.hover_ceiling == pytest.approx(altitude, rel=0.02)


def test_a_vehicle_too_heavy_to_hover_flies_from_a_least_speed():
    found = twinlift.performance(twinlift.load("tiltrotor", {"body.mass": 20}), speed_step=10)
    assert 0 < found.min_speed <= found.speeds[0] and found.ceiling > 0
    assert (found.hover_ceiling, found.vertical_climb_rate) == (None, None)


def test_a_flapper_takes_the_mean_power_of_its_flight():
    battery = {"battery": {"voltage": "2S", "capacity": "300 mAh"}}
    scenario = twinlift.load("flapper", battery | {"wings.left.stroke.efficiency": 0.6})
    meter, trim = PowerMeter(scenario.vehicle), twinlift.trim(scenario)
    flown = twinlift.simulate(scenario.changed({"mission": [], "run.duration": 1})).summary
    assert meter.power(trim) == pytest.approx(flown["mean_power"], rel=0.02)
    assert meter.endurance(trim) == pytest.approx(flown["endurance"], rel=0.02)


def test_the_command_names_what_is_missing_and_draws_what_it_knows(cli, tmp_path):
    result = cli("performance", "bicopter", "--speed-step", "36 km/h", "--plot", "power.svg")
    assert [line.split()[0] for line in result.out.splitlines()[1:5]] == ["0", "10", "20", "30"]
    assert "rotors.left.motor" in result.out and "not known" in result.out
    assert "<svg" in (tmp_path / "power.svg").read_text("utf-8")
    assert np.diff(cli("performance", "bicopter", "--json").json["speeds"]).min() > 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--set", "body.mass=30"], 1, "no trim"),
        (["--speed-step", "0.001"], 2, "limit of 1000"),
        (["--max-speed", "3 kg"], 2, "max_speed"),
    ],
)
def test_a_failure_gives_its_cause(cli, arguments, status, cause):
    result = cli("performance", "bicopter", *arguments)
    assert result.status == status and cause in result.err
