"""A thrust stand's own headings are compared and replayed without a map."""

import numpy as np
import pytest
from support import ROOT, shared

import twinlift
from twinlift.studies.compare.fitting import parameters_of

STAND, FILES = ROOT / "examples/thrust-stand.toml", ROOT / "tests/readers/logs/files"
SIGNALS = {f"rotors.a.{name}" for name in ("thrust", "torque", "speed")}
SIGNALS |= {"battery.voltage", "battery.current"}


def compared(path):
    (log,) = twinlift.compare(STAND, path).summary["logs"]
    assert log["replayed"] == ["command.rotors.a.pulse"]
    return log["signals"]


def test_tytos_long_headings_are_read_in_their_units():
    path = FILES / "stand-long-headings.csv"
    _, _, kgf, torque, volts, amperes, rpm = np.loadtxt(
        path, delimiter=",", skiprows=1, encoding="utf-8"
    ).mean(0)
    assert {name: s["measured_mean"] for name, s in compared(path).items()} == pytest.approx(
        {
            "rotors.a.thrust": 9.80665 * kgf,
            "rotors.a.torque": torque,
            "rotors.a.speed": rpm * np.pi / 30,
            "battery.voltage": volts,
            "battery.current": amperes,
        }
    )


@pytest.mark.parametrize(
    ("name", "speed", "missing"),
    [
        ("StepsTestV2_2024-07-17_105558.csv", "Optical", set()),
        ("StepsTest_2020-05-22_102946.csv", "Electrical", set()),
        ("a1_11.csv", "Electrical", {"rotors.a.torque"}),
    ],
)
def test_rcbenchmarks_logs_give_the_sensors_that_were_fitted(name, speed, missing):
    signals = compared(shared(f"data/thrust-stand/{name}"))
    assert signals.keys() == SIGNALS - missing
    assert speed in signals["rotors.a.speed"]["column"]


def test_of_a_coaxial_stand_the_motor_that_turned_is_compared(tmp_path):
    """It pushes its load cell, which then reads a negative thrust."""
    names = "ESC {0} (µs),Thrust {0} (N),Motor Optical Speed {0} (RPM)"
    rows = [f"{i},1000,0.01,0,{1200 + 100 * i},{-1 - i},{9000 + 3000 * i}" for i in range(3)]
    path, headings = tmp_path / "a.csv", f"Time (s),{names.format('A')},{names.format('B')}"
    path.write_text("\n".join([headings, *rows]), encoding="utf-8")
    thrust = compared(path)["rotors.a.thrust"]
    assert (thrust["column"], thrust["measured_mean"]) == ("Thrust B (N)", 2)


def test_the_example_gives_back_the_constants_that_its_log_was_made_with():
    true = {"propeller.thrust.0": 0.15, "propeller.power.0": 0.07, "motor.kv": 2100 * np.pi / 30}
    keys = [f"rotors.a.{key}" for key in true]
    fit = twinlift.compare(STAND, STAND.with_suffix(".csv"), fit=keys).summary["fit"]
    assert fit["explains"]
    assert [p["value"] for p in fit["parameters"].values()] == pytest.approx([*true.values()], 0.01)


def test_a_propeller_of_which_only_the_size_is_known_is_fitted_from_two_starts():
    keys = [f"rotors.a.propeller.{name}" for name in ("thrust", "power")]
    sized = twinlift.load({"extends": str(STAND), "unset": keys})
    starts = {f"{keys[0]}.0": 0.2, f"{keys[1]}.0": 0.1}
    assert [(p.name, p.value, p.low) for p in parameters_of(sized, starts)] == [
        (key, start, 0) for key, start in starts.items()
    ]
    with pytest.raises(twinlift.InputError, match="thrust and power go together"):
        parameters_of(sized, {f"{keys[0]}.0": 0.2})
