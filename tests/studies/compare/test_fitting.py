import numpy as np
import pytest
from scipy.signal import lfilter
from studies.compare.logs import OPEN, STAND, SWING, THRUSTS, fitted, logged, write
from support import ROOT, shared

import twinlift

LAG, LIFT = "rotors.left.time_constant", "stand.force.z"
CELL = [f"stand.{kind}.{axis}" for kind in ("force", "moment") for axis in "xz"]


def bicopter(overrides):
    return twinlift.load("bicopter", overrides)


def test_three_parameters_are_recovered_from_a_noisy_uneven_shifted_log(tmp_path):
    true = {LAG: 0.125, "rotors.left.torque_ratio": 0.031, "rotors.left.tilt.time_constant": 0.055}
    path = logged(tmp_path / "log.csv", STAND | true, CELL, shift=12.345, noise=0.03)
    result = twinlift.compare(bicopter(STAND), path, fit=list(true), out=tmp_path)
    assert fitted(result) == pytest.approx(true, rel=0.02)
    assert result.summary["logs"][0]["offset"] == pytest.approx(12.345, abs=1e-3)
    assert result.summary["notes"] == []
    written = twinlift.load(tmp_path / "fitted.toml")
    assert written.parts["rotors.right"].time_constant == fitted(result)[LAG]


def test_a_flappers_hinge_and_force_scale_are_recovered_at_the_logs_own_frequency(tmp_path):
    true = {
        "wings.left.feather.stiffness": 2.6e-5,
        "wings.left.aero.force_scale": 0.8,
        "wings.left.stroke.amplitude": 1.35,
    }
    stand = {"stand.filter": "300 Hz", "wings.left.feather.stiffness": 2e-5}
    other = true | {"wings.left.stroke.amplitude": "1.35 rad", "run.duration": 2}
    other["control.commands.wingbeat.frequency"] = 28.7
    signals, options = [LIFT, "stand.force.x"], {"shift": 3.21, "noise": 0.05, "rows": 8000}
    path = logged(tmp_path / "log.csv", stand | other, signals, source="flapper-stand", **options)
    result = twinlift.compare(twinlift.load("flapper-stand", stand), path, fit=list(true))
    assert fitted(result) == pytest.approx(true, rel=0.02)
    assert result.summary["fit"]["explains"], "the first beats, before the downwash, were kept"


def test_a_swing_that_starts_several_periods_out_of_step_is_fitted(tmp_path):
    true = {"body.inertia.y": 0.62, "drag.angular_damping.y": 0.15}
    rig = SWING | {"body.pivot.z": -0.1, "run.duration": 30}
    path = logged(tmp_path / "log.csv", rig | true, ["euler.pitch"], shift=-3, noise=0.05)
    result = twinlift.compare(bicopter(rig), path, fit=list(true))
    assert fitted(result) == pytest.approx(true, rel=0.02)


def test_each_log_is_flown_with_its_own_commands(tmp_path):
    """Neither log alone moves both rotors."""
    true, paths = {LAG: 0.05, "rotors.right.time_constant": 0.15}, []
    for side, shift in (("left", 100), ("right", -4)):
        name = f"rotors.{side}.thrust"
        sweep = {"on": name, "size": 10, "duration": 4, "start": 0.5, "end": 4}
        test = {"control.commands": THRUSTS, "mission": [{"at": 0.2, "chirp": sweep}]}
        signals = [LIFT, *(f"command.{command}" for command in THRUSTS)]
        options = {"shift": shift, "noise": 0.02, "rows": 5000}
        paths.append(logged(tmp_path / f"{side}.csv", STAND | true | test, signals, **options))
    result = twinlift.compare(bicopter(STAND), *paths, fit=["rotors.*.time_constant"])
    assert fitted(result) == pytest.approx(true, rel=0.02)


def test_a_delay_is_fitted_although_it_changes_the_equations(tmp_path):
    key, short = "rotors.left.tilt.delay", STAND | {"run.duration": 2}
    path = logged(tmp_path / "log.csv", short | {key: 0.0125}, CELL, noise=0.01)
    result = twinlift.compare(bicopter(short), path, fit={key: "10.5 ms"})
    assert fitted(result)[key] == pytest.approx(0.0125, rel=0.03)


@pytest.mark.parametrize("key", ["body.mass", "perturbed.body.mass"])
def test_a_controller_keeps_its_design_while_its_vehicle_is_fitted(tmp_path, key):
    short = {"run.duration": 7}
    heavy = short | {"perturbed.body.mass": 9.3}
    path = logged(tmp_path / "log.csv", heavy, ["position.down", "euler.pitch"], noise=0.02)
    result = twinlift.compare(bicopter(short), path, fit=key)
    assert fitted(result)[key] == pytest.approx(9.3, rel=0.005)
    assert result.fitted.nominal.parts["body"].mass == 8.5


def test_what_the_data_cannot_tell_apart_or_see_is_named(tmp_path):
    """A swing depends on mass and inertia only through their ratio, and not on a servo."""
    rig = SWING | {"drag.angular_damping.y": 0}
    path = logged(tmp_path / "log.csv", rig | {"body.inertia.y": 0.36}, ["euler.pitch"], noise=0.02)
    keys = ["body.mass", "body.inertia.y", LAG, "initial.attitude.pitch"]
    summary = twinlift.compare(bicopter(rig), path, fit=keys).summary
    found = summary["fit"]["parameters"]
    assert [pair["keys"] for pair in summary["fit"]["confused"]] == [keys[:2]]
    assert summary["fit"]["unseen"] == [LAG]
    assert [found[key]["error"] is None for key in keys] == [True, True, True, False]
    assert found[LAG]["value"] == pytest.approx(0.08)
    assert found[keys[1]]["value"] / found[keys[0]]["value"] == pytest.approx(0.36 / 8.5, rel=0.01)


@pytest.mark.parametrize("memory", [0, 0.9])
def test_the_standard_error_is_that_of_a_mean_of_correlated_noise(tmp_path, memory):
    """For noise that keeps a share a from row to row, it is σ √((1 + a) / (1 − a) / n)."""
    key, rows = "control.commands.rotors.left.thrust", 20_000
    noise = lfilter([1], [1, -memory], np.random.default_rng(0).standard_normal(rows))
    path = write(tmp_path / "log.csv", {"time": np.linspace(0, 1, rows), LIFT: noise - 25})
    scenario = bicopter(OPEN | {"body.fixed": True, "run.duration": 1, key: "20 N"})
    found = twinlift.compare(scenario, path, fit=key, offset=0).summary["fit"]["parameters"][key]
    expected = noise.std() * np.sqrt((1 + memory) / (1 - memory) / rows)
    assert found["error"] == pytest.approx(expected, rel=0.15)
    assert found["value"] == pytest.approx(25 - noise.mean(), abs=0.01 * expected)


def test_a_simulated_thrust_stand_is_fitted_to_a_real_log(cli):
    path = shared("data/thrust-stand/StepsTestV2_2024-07-17_105558.csv")
    columns = {"thrust": "Thrust", "torque": "Torque", "speed": "Motor Optical Speed"}
    keys = [
        "propeller.thrust.0",
        "propeller.power.0",
        "motor.kv",
        "motor.pulse_range.0",
    ]
    options = [f"--map=rotors.a.{signal}={column}" for signal, column in columns.items()]
    options += [f"--fit=rotors.a.{key}" for key in keys]
    summary = cli("compare", ROOT / "examples/thrust-stand.toml", path, *options, "--json").json
    (log,) = summary["logs"]
    assert (log["compared"], log["replayed"]) == (13, ["command.rotors.a.pulse"])
    assert all(signal["relative_error"] < 0.06 for signal in log["signals"].values())
    # By hand, from the row at 20,714 rpm: C_T = T / (ρ n² D⁴).
    by_hand = 3.872 / (1.225 * (20714 / 60) ** 2 * 0.127**4)
    found = summary["fit"]["parameters"]["rotors.a.propeller.thrust.0"]
    assert found["value"] == pytest.approx(by_hand, rel=0.03)


def test_the_time_of_a_fault_is_fitted_although_it_has_no_slope(tmp_path):
    fault = {"kind": "lost-thrust", "target": "rotors.left", "remaining": 0.5, "at": 1.0}
    rig = STAND | {"run.duration": 2, "faults.motor": fault, "stand.filter": "3 Hz"}
    path = logged(tmp_path / "log.csv", rig | {"faults.motor.at": 1.1}, [LIFT], noise=0.01)
    result = twinlift.compare(bicopter(rig), path, fit=["faults.motor.at"], offset=0)
    assert fitted(result)["faults.motor.at"] == pytest.approx(1.1, abs=0.005)
