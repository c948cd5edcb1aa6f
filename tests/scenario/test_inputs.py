import numpy as np
import pytest
from scipy.signal import chirp
from studies.compare.logs import OPEN
from support import ROOT, fly, shared

import twinlift
from twinlift import InputError

HELD = OPEN | {"body.fixed": True, "control.commands.rotors.left.thrust": 20, "run.duration": 4}
THRUST = "rotors.left.thrust"
MOTOR = {
    "unset": ["rotors.left", "rotors.right"],
    "battery.voltage": "4S",
    "rotors.a": {"position": [0, 0, 0], "spin": "cw"},
    "rotors.a.propeller": {"diameter": "5 in", "thrust": [0.1, 0, 0], "power": [0.05, 0, 0]},
    "rotors.a.motor": {"kv": "2000 KV", "resistance": 0.1, "input": "throttle"},
}


def commands(legs, times, name=THRUST, overrides=HELD):
    flight = fly("bicopter", overrides | {"mission": legs})
    return np.interp(times, flight["time"], flight[f"command.{name}"])


def replayed(tmp_path, text, times, **options):
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    return commands([{"at": 1, "replay": {"file": tmp_path / "log.csv", **options}}], times)


def test_a_ramp_rises_evenly_and_then_holds():
    ramp = {"at": 1, "ramp": {"on": THRUST, "size": "10 N", "duration": 2}}
    np.testing.assert_allclose(commands([ramp], [0.5, 1, 1.5, 3, 4]), [20, 20, 22.5, 30, 30])


def test_a_doublet_goes_up_then_down_and_adds_to_what_went_before():
    ramp = {"at": 0, "ramp": {"on": THRUST, "size": 4, "duration": 4}}
    doublet = {"at": 1, "doublet": {"on": THRUST, "size": 5, "duration": 1}}
    found = commands([ramp, doublet], [0.99, 1, 1.49, 1.5, 1.99, 2])
    np.testing.assert_allclose(found, [20.99, 26, 26.49, 16.5, 16.99, 22])


@pytest.mark.parametrize(("start", "end"), [(0.5, 8), (8, 0.5), (2, 2)])
def test_a_chirp_is_the_logarithmic_sweep(start, end):
    leg = {"at": 0.5, "chirp": {"on": THRUST, "size": 5, "duration": 3, "start": start, "end": end}}
    t = np.arange(350) / 100
    expected = 20 + 5 * chirp(t, start, 3, end, "logarithmic", phi=-90) * (t < 3)
    np.testing.assert_allclose(commands([leg], 0.5 + t), expected, atol=1e-6)


def test_the_controller_follows_a_ramp_of_attitude():
    leg = {"at": 1, "ramp": {"on": "attitude.pitch", "size": "8 deg", "duration": 4}}
    flight = fly("bicopter", {"body.free": ["pitch"], "mission": [leg], "run.duration": 14})
    assert np.degrees(flight["rate.y"][450]) == pytest.approx(2, rel=0.1)
    assert np.degrees(flight["euler.pitch"][-1]) == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ({"on": "rotors.left.thrst", "size": 1}, "Did you mean 'rotors.left.thrust'"),
        ({"on": "rotors.left.tilt", "size": 5}, "bare angle"),
        ({"on": "attitude.pitch", "size": "5 deg"}, "needs a controller"),
    ],
)
def test_an_input_that_cannot_be_flown_is_refused(test, cause):
    with pytest.raises(InputError, match=cause):
        commands([{"at": 0, "ramp": test | {"duration": 1}}], [0])


def test_replayed_rows_hold_through_gaps_and_are_put_in_order(tmp_path):
    text = f"time (ms),x,{THRUST} (kgf)\n7000,1,1\n8000,1,3\n7500,1,2\n8500,1,\n9000,1,4\n"
    found = replayed(tmp_path, text, [0.99, 1, 1.49, 1.5, 2, 2.9, 3, 4])
    np.testing.assert_allclose(found, [20, *9.80665 * np.array([1, 1, 2, 3, 3, 4, 4])])


def test_a_settled_row_holds_over_the_step_that_it_ends(tmp_path):
    text = "t,F\n0.3,1\n0.2,2\n0.7,3\n1.2,4\n2.2,5\n"
    found = replayed(
        tmp_path, text, [1.25, 1.75, 2.25, 2.75, 3.9], columns={THRUST: "F"}, settled=True
    )
    np.testing.assert_allclose(found, [1, 2, 3, 4, 5])


def settled_throttles(file, times):
    replay = {
        "file": file,
        "columns": {"rotors.a.throttle": "ESC signal, zero=1000, scale=0.1, unit=%"},
        "settled": True,
    }
    stand = OPEN | MOTOR | {"body.fixed": True, "run.duration": 12}
    return commands([{"at": 0, "replay": replay}], times, "rotors.a.throttle", stand)


def test_a_settled_row_is_the_command_of_the_step_that_it_ends():
    found = settled_throttles(ROOT / "examples" / "thrust-stand.csv", [1, 3, 5])
    np.testing.assert_allclose(found, [0.15, 0.2, 0.25])


def test_the_esc_signal_of_a_real_log_becomes_a_throttle():
    found = settled_throttles(
        shared("data/thrust-stand/StepsTest_2020-05-22_102946.csv"), [2, 6, 10]
    )
    np.testing.assert_allclose(found, [0.2, 0.23, 0.26])


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("time,F\n0,1\n1,2\n", {}, "Found: 'time', 'F'"),
        ("time,F\n0,1\n1,2\n", {"thrust": "F"}, "mission.0.replay.columns.thrust: no such command"),
        ("time,F\n0,1\n1,2\n", {THRUST: "F, gain=2"}, "'gain' is not one of"),
        ("time,x,F\n0,1,\n1,2,\n", {THRUST: "F"}, "'F' is empty"),
        ("time,F\n" + "".join(f"{i % 50},1\n" for i in range(99)), {THRUST: "F"}, "line 52: time"),
    ],
)
def test_a_log_that_cannot_be_replayed_is_refused(tmp_path, text, columns, cause):
    with pytest.raises(InputError, match=cause):
        replayed(tmp_path, text, [0], columns=columns)


def test_a_fault_is_swept_like_any_other_key():
    """From the fault on, the lost share of the thrust lets it fall by ½ g t² times that share."""
    rotor = {"position": [0, 0, 0], "torque_ratio": 0, "max_thrust": 100}
    hover = {"rotors.left": rotor, f"control.commands.{THRUST}": 8.5 * 9.81, "run.duration": 1}
    fault = {"faults.motor": {"kind": "lost-thrust", "target": "rotors.left", "at": 0.5}}
    vary = {"faults.motor.at": "[0.2 s, 0.6 s]", "faults.motor.remaining": "[0, 0.5]"}
    runs = twinlift.sweep(twinlift.load("bicopter", OPEN | hover | fault), vary=vary)
    drop = 9.81 / 2 * (1 - runs["faults.motor.at"]) ** 2 * (1 - runs["faults.motor.remaining"])
    assert len(set(drop)) == 4
    np.testing.assert_allclose(runs["height_lost"], drop, rtol=0.03)
