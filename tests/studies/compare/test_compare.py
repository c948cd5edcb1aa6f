import json

import numpy as np
import pytest
from studies.compare.logs import STAND, SWING, logged, write
from support import ROOT, fly, shared

import twinlift
from twinlift import InputError
from twinlift.studies.compare.clocks import align
from twinlift.studies.compare.trace import Trace

LIFT = "stand.force.z"


def only_log(result):
    (log,) = result.summary["logs"]
    return log


@pytest.fixture(scope="module")
def stand():
    return fly("bicopter", STAND)


def test_the_errors_are_those_that_were_put_in_the_log(stand, tmp_path):
    t = stand["time"][:-1]
    wobble = 0.3 * np.sqrt(2) * np.sin(2 * np.pi * 5 * t)
    grams = -(stand[LIFT][:-1] + 0.4 + wobble) / 9.80665e-3
    path = write(tmp_path / "log.csv", {"clock": 1e3 * (t + 2), "Lift": grams + 7, "x": t})
    columns = {LIFT: "-lift, unit=gf, zero=7", "time": "clock,unit=ms"}
    log = only_log(twinlift.compare(stand, path, columns=columns, offset="2 s"))
    assert log["signals"][LIFT]["bias"] == pytest.approx(-0.4)
    assert log["signals"][LIFT]["rms_error"] == pytest.approx(0.5)
    assert log["signals"][LIFT]["max_error"] == pytest.approx(0.4 + 0.3 * np.sqrt(2))
    assert log["unused"] == ["x"]


@pytest.mark.parametrize("source", ["bicopter", "flapper-stand"])
def test_a_saved_run_agrees_with_its_own_export(cli, source):
    flight = fly(source, {"run.duration": 6 if source == "bicopter" else 0.6})
    flight.save("run"), flight.to_csv("log.csv")
    (log,) = cli("compare", "run", "log.csv", "--json").json["logs"]
    # On a stand, the offset is the start of the first steady beat.
    beats = 0 if source == "bicopter" else round(30 * log["offset"])
    assert log["offset"] == pytest.approx(beats / 30, abs=1e-4) and 0 <= beats <= 5
    name = "euler.pitch" if source == "bicopter" else "wings.left.stroke"
    assert log["signals"][name]["relative_error"] < 0.005


@pytest.mark.parametrize("shift", [-0.7, 0.0, 1.7e9])
def test_the_clocks_are_aligned_to_a_fraction_of_a_row(stand, tmp_path, shift):
    path = logged(tmp_path / "log.csv", STAND, [LIFT], shift=shift, noise=0.03, rows=300)
    assert only_log(twinlift.compare(stand, path))["offset"] == pytest.approx(shift, abs=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_periodic_signal_does_not_slip_a_period(seed):
    def burst(t):
        return np.sin(2 * np.pi * 3 * t) * (t > 1) * (t < 9)

    def decay(t):
        return np.cos(2 * np.pi * t) * np.exp(-0.3 * t)

    random, time = np.random.default_rng(seed), np.linspace(0, 10, 2001)
    shape, span, gain = (burst, (-2, 7), 1.3) if seed % 2 else (decay, (2, 6), 1)
    t, shift = np.sort(random.uniform(*span, 900)), random.uniform(-50, 50)
    log = Trace(t + shift, {"x": gain * shape(t) + 3 + 0.03 * random.standard_normal(900)})
    assert align(log, Trace(time, {"x": shape(time)})).offset == pytest.approx(shift, abs=0.005)


def test_a_shift_that_the_data_leave_open_is_pointed_out():
    time = np.linspace(0, 10, 2001)
    run = Trace(time, {"x": np.sin(2 * np.pi * time)})
    found = align(run.rows(slice(400, 1000)), run)
    assert found.offset == pytest.approx(0, abs=1e-4)
    assert "fits as well" in found.warning


@pytest.mark.parametrize("seed", range(3))
def test_a_quick_signal_sets_the_clock_among_many_slow_ones_that_drift(seed):
    random, time = np.random.default_rng(seed), np.arange(0, 60, 0.01)
    slow = {f"slow{i}": np.sin(time / 9 + random.uniform(0, 6)) for i in range(8)}
    quick = np.convolve(random.normal(size=len(time)), np.hanning(15), "same")
    logged = {name: v + 0.02 * np.sin(time / 7 + random.uniform(0, 6)) for name, v in slow.items()}
    log, run = Trace(time + 40, logged | {"rate": 0.9 * quick}), Trace(time, slow | {"rate": quick})
    assert align(log, run).offset == pytest.approx(40, abs=1e-3)


def test_a_reversed_sign_is_pointed_out(stand, tmp_path):
    path = logged(tmp_path / "log.csv", STAND, [LIFT], shift=5)
    notes = twinlift.compare(stand, path, columns={LIFT: f"-{LIFT}"}).summary["notes"]
    assert "is opposite to its column" in notes[-1]


def test_a_yaw_that_wraps_is_compared_as_an_angle(tmp_path):
    spin = SWING | {"body.free": ["yaw"], "initial.attitude.pitch": 0, "initial.rate.z": "2 rad/s"}
    flight = fly("bicopter", spin | {"drag.angular_damping.z": 0})
    t = np.arange(4, 12, 0.013)
    path = write(tmp_path / "log.csv", {"t": t, "euler.yaw_deg": np.degrees(2 * t) % 360})
    signal = only_log(twinlift.compare(flight, path, offset=0))["signals"]["euler.yaw"]
    assert signal["max_error"] < 1e-6


def test_a_drifting_wingbeat_is_found_and_averaged_over_its_phase(tmp_path):
    """The log idles, then beats 4% fast with a drift of several beats, under heavy noise."""
    flight = fly("flapper-stand", {"run.log_rate": "30 kHz", "stand.filter": "150 Hz"})
    random = np.random.default_rng(1)
    t = np.sort(random.uniform(0, 20, 40_000))
    beats = 31.2 * t + 0.02 * t * (20 - t) + 0.37
    lift = np.interp((15 + beats % 1) / 30, flight["time"], flight[LIFT])
    noise = 0.2 * lift.std() * random.standard_normal(len(t))
    result = twinlift.compare(
        flight, write(tmp_path / "log.csv", {"t": t, LIFT: lift * (t > 1) + noise})
    )
    log = only_log(result)
    assert log["frequency"] == pytest.approx(31.2, rel=2e-3)
    assert log["compared"] == pytest.approx(0.95 * len(t), rel=0.01)
    assert log["signals"][LIFT]["rms_error"] == pytest.approx(noise.std(), rel=0.05)
    assert log["signals"][LIFT]["beat"]["rms_error"] < 0.1 * noise.std()
    assert "those of the run at 30 Hz" in result.summary["notes"][0]


def test_a_simulated_fruit_fly_lies_over_the_measured_forces(cli):
    path = shared("data/fruit-fly/aeroforce_for_steady_wingbeat.csv")
    mapping = ("--map", "aero.force.down=Fz_norm,unit=mgf,scale=1.8", "--offset", "0")
    fly_file, beats = ROOT / "validation/fruit-fly.toml", ("--set", "run.duration=21.2ms")
    result = cli("compare", fly_file, path, *mapping, *beats, "--json")
    lift = result.json["logs"][0]["signals"]["aero.force.down"]
    assert lift["rows"] == 1145
    assert lift["measured_mean"] == pytest.approx(-1.021 * 1.8e-6 * 9.80665, rel=2e-3)
    assert lift["simulated_mean"] == pytest.approx(lift["measured_mean"], rel=0.2)
    assert lift["beat"]["correlation"] > 0.85


def test_the_command_saves_its_results_and_overwrites_nothing(cli, stand, tmp_path):
    stand.save("run"), stand.to_csv("log.csv")
    arguments = ("compare", "run", "log.csv", "--out", "run")
    assert LIFT in cli(*arguments, "--plot", "overlay.svg").out
    assert (tmp_path / "overlay.svg").is_file()
    assert json.loads((tmp_path / "run/comparison.json").read_text())["logs"][0]["rows"] == 301
    assert cli(*arguments).status == 2
    assert cli(*arguments, "--force").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--map", f"{LIFT}=Lift"], "no column is named 'Lift'. Found: 'Time (s)', 'Fz (N)', 'a'"),
        ([], "--map SIGNAL=COLUMN. Found: 'Time (s)', 'Fz (N)', 'a'"),
        (["--map", "stand.forc.z=Fz"], "Did you mean 'stand.force.z'"),
        (["--map", "euler.pitch=a"], "angles needs its unit"),
        (["--map", "euler.pitch=Fz"], "wrong dimension"),
        (["--map", f"{LIFT}=Fz,scale=1,5"], "comma"),
        (["--map", f"{LIFT}=Fz", "--offset", "100"], "no row falls within the run"),
        (["--map", f"{LIFT}=Fz", "--between", "5", "6"], "the log runs from 0 to 2 s"),
        (["--map", f"{LIFT}=Fz", "--fit", "body.mas"], "Did you mean 'mass'"),
        (["--map", f"{LIFT}=Fz", "--fit", "body.inertia"], "list of 3"),
        (["--map", f"{LIFT}=Fz", "--fit", "rotors.left.max_rate"], "no value to start from"),
        (["--map", f"{LIFT}=Fz", "--fit", "body.mass=-1 kg"], "must be above 0"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(cli, tmp_path, options, cause):
    (tmp_path / "log.csv").write_text("Time (s),Fz (N),a\n0,1,1\n1,2,2\n2,1,3\n")
    result = cli("compare", "bicopter", "log.csv", "--set", "body.fixed=true", *options)
    assert (result.status, cause in result.err) == (2, True), result.err
    assert not (tmp_path / "runs").exists()


def test_a_log_without_a_clock_is_refused(stand, tmp_path):
    path = write(tmp_path / "log.csv", {"n": [1, 2], LIFT: [1, 2]})
    with pytest.raises(InputError, match=r"no column is named 'time'\. Found: 'n'"):
        twinlift.compare(stand, path)
