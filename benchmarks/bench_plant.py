"""The tilt-rotor's plant, with all its parts."""

from collections.abc import Iterator

from benchmarks.harness import Row, flight

_LONG = {"run.duration": 1000, "run.step": "1 ms"}
_FLAWED = {
    "sensors.gyro": {"rate": "500 Hz", "noise": "0.2 deg/s"},
    "sensors.position": {"rate": "50 Hz", "delay": "20 ms", "noise": "1 cm"},
    "rotors.left.tilt": {"delay": "5 ms", "backlash": "0.1 deg"},
}


def measure() -> Iterator[Row]:
    case = "Tilt-rotor in turbulence at 1 ms, with sensors and flawed servos"
    yield flight(case, "tiltrotor", _LONG | _FLAWED, "bicopter", None)
