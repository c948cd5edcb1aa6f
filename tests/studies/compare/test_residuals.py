"""A fit is trusted only if what it leaves of the log is noise."""

import numpy as np
import pytest
from scipy.signal import lfilter
from studies.compare.logs import STAND, STEPS, fitted, logged, write

import twinlift
from twinlift.studies.compare.residuals import systematic_part

DRAG, LAG, LIFT = "drag.area.x", "rotors.left.time_constant", "stand.force.z"
DASH = {"run.duration": 12}
DASH["mission"] = [{"at": 1, "velocity": [6, 0, 0]}, {"at": 7, "velocity": [0, 0, 0]}]


def dash(tmp_path, wind, signals=("euler.pitch",)):
    true = DASH | {f"perturbed.{DRAG}": 0.1, "perturbed.air.wind.north": wind}
    return logged(tmp_path / "log.csv", true, signals, noise=0.03)


@pytest.mark.parametrize(("wind", "signal"), [(-4, "euler.pitch"), (-2, "velocity.north")])
def test_drag_fitted_to_a_flight_in_an_unknown_wind_gets_no_standard_error(tmp_path, wind, signal):
    path = dash(tmp_path, wind, [signal])
    result = twinlift.compare(twinlift.load("bicopter", DASH), path, fit=DRAG, out=tmp_path)
    fit = result.summary["fit"]
    assert (fit["explains"], fit["parameters"][DRAG]["error"]) == (False, None)
    assert [pattern["signal"] for pattern in fit["patterns"]] == [signal]
    assert "does not explain the log" in result.summary["notes"][0]
    assert "does not explain" in (tmp_path / "fitted.toml").read_text()
    assert "Fitted parameters" not in (tmp_path / "comparison.html").read_text("utf-8")


@pytest.mark.parametrize("logged_is", ["windy", "noise"])
def test_the_command_prints_no_tight_error_for_a_wind_or_for_noise(cli, tmp_path, logged_is):
    path = dash(tmp_path, -4)
    if logged_is == "noise":
        noise = np.random.default_rng(1).normal(0, 3, 600)
        write(path, {"time": np.linspace(0, 12, 600), "euler.pitch (deg)": noise})
    twinlift.simulate(twinlift.load("bicopter", DASH)).save("run")
    result = cli("compare", "run", path, "--fit", DRAG)
    assert (result.status, "Fitted" in result.out) == (1, False)
    assert "does not explain the log" in result.out
    assert "not determined" in result.out


def test_the_same_flight_is_explained_once_the_wind_is_fitted_too(tmp_path):
    scenario, starts = twinlift.load("bicopter", DASH), {DRAG: None, "air.wind.north": -1}
    result = twinlift.compare(scenario, dash(tmp_path, -4), fit=starts)
    found = result.summary["fit"]["parameters"][DRAG]
    assert result.summary["fit"]["explains"]
    assert abs(found["value"] - 0.1) < 3 * found["error"] < 0.01
    assert fitted(result)["air.wind.north"] == pytest.approx(-4, rel=0.05)


def test_a_lag_fitted_to_a_rotor_that_also_has_less_thrust_fails_the_command(cli, tmp_path):
    """The load cell reads 10% low, which no time constant can make up for."""
    path = logged(tmp_path / "log.csv", STAND, [LIFT], noise=0.02)
    twinlift.simulate(twinlift.load("bicopter", STAND)).save("run")
    result = cli("compare", "run", path, "--fit", LAG, "--map", f"{LIFT}={LIFT},scale=0.9")
    assert (result.status, "Fitted" in result.out) == (1, False)
    assert "The model does not explain the log" in result.out


@pytest.mark.parametrize(("gain", "explains"), [(1, True), (0.97, False)])
def test_a_sampled_chirp_widens_the_error_but_hides_no_fault_of_the_model(tmp_path, gain, explains):
    chirp = {"on": "rotors.left.thrust", "size": 10, "duration": 4, "start": 0.5, "end": 5}
    test = STAND | {"mission": [STEPS[0], {"at": 2, "chirp": chirp}], "run.duration": 6}
    twinlift.simulate(twinlift.load("bicopter", test | {LAG: 0.12})).to_csv(tmp_path / "log.csv")
    options = {"fit": LAG, "only": LIFT, "columns": {LIFT: f"{LIFT},scale={gain}"}}
    result = twinlift.compare(twinlift.load("bicopter", test), tmp_path / "log.csv", **options)
    found = result.summary["fit"]["parameters"][LAG]
    assert result.summary["fit"]["explains"] == explains
    assert not explains or abs(found["value"] - 0.12) < 2 * found["error"] < 0.006


@pytest.mark.parametrize(("signal", "level"), [("euler.pitch (rad)", 0), ("position.down", -10)])
def test_pure_noise_is_not_fitted(tmp_path, signal, level):
    noise = level + 0.05 * np.random.default_rng(0).standard_normal(800)
    path = write(tmp_path / "log.csv", {"time": np.linspace(0, 12, 800), signal: noise})
    (tmp_path / "fitted.toml").write_text("# from an earlier fit")
    scenario = twinlift.load("bicopter", DASH)
    result = twinlift.compare(scenario, path, fit=DRAG, out=tmp_path, force=True)
    assert (result.fitted, result.summary["fit"]["fitted"]) == (None, False)
    assert result.summary["fit"]["parameters"][DRAG]["error"] is None
    assert not (tmp_path / "fitted.toml").exists()


@pytest.mark.parametrize(("rows", "memory"), [(15, 0), (200, 0), (2000, 0), (5000, 0.9)])
def test_noise_is_seldom_taken_for_a_pattern(rows, memory):
    random, run = np.random.default_rng(rows), np.sin(np.linspace(0, 20, rows))
    noises = lfilter([1], [1, -memory], random.standard_normal((300, rows)))
    assert sum(systematic_part(noise, run) > 0 for noise in noises) <= 3


def test_a_smooth_error_over_the_few_rows_of_a_step_test_is_a_pattern():
    """A model with no idle draw, against a speed controller that has one."""
    throttle = np.linspace(0.2, 0.5, 11)
    simulated, measured = 11 * throttle**3, 0.3 + 1.3 * throttle + 2 * throttle**2
    error = simulated - measured + 0.001 * np.random.default_rng(0).standard_normal(11)
    assert systematic_part(error, simulated) == pytest.approx(np.sqrt(np.mean(error**2)), rel=0.01)


def test_a_wave_over_the_few_rows_of_a_step_test_is_a_pattern():
    """A fit leaves little bias, gain or curvature, so what remains has a higher order."""
    throttle = np.linspace(0, 1, 13)
    error = np.sin(2 * np.pi * throttle)
    assert systematic_part(error, throttle) == pytest.approx(error.std(), rel=0.1)


@pytest.mark.parametrize("kind", ["bias", "drift", "gain", "delay", "transient"])
def test_a_pattern_half_as_large_as_the_noise_is_found_at_its_size(kind):
    t = np.linspace(0, 1, 4000)
    shapes = {"bias": t**0, "drift": t - 0.5, "gain": np.sin(900 * t), "delay": np.cos(900 * t)}
    pattern = shapes.get(kind, 1.0 * (abs(t - 0.3125) < 0.0125))
    pattern = 0.5 * pattern / np.sqrt(np.mean(pattern**2))
    error = pattern + np.random.default_rng(0).standard_normal(len(t))
    assert systematic_part(error, np.sin(900 * t)) == pytest.approx(0.5, rel=0.15)
