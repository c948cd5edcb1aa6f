"""The filter of attitude, velocity, position and the sensors' biases.

It is the error-state filter of Solà, "Quaternion kinematics for the error-state Kalman filter"
(2017), with the error of attitude in world axes. The measurements are fused by `measurements`.
"""

import math
from collections.abc import Sequence

import casadi as ca

from twinlift.control.estimator.fusion import Fusion, numbered
from twinlift.control.estimator.kalman import ErrorFilter, squared
from twinlift.control.estimator.strapdown import Strapdown
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import Z, about, cross
from twinlift.parts.sensors import Sensors
from twinlift.parts.sensors.base import DRIFT_TIME
from twinlift.parts.sensors.inertial import Accelerometer, Gyro, samples_in_window
from twinlift.schema import NED, XYZ

WIDE = 100.0
"""A variance that the first sample is to settle starts at this many times the sample's own."""
_LEAST_GYRO, _LEAST_ACCELEROMETER = math.radians(0.1), 0.03
"""No IMU is trusted to start with less bias. The least noise and drift follow from these."""
_OPERATOR_HEADING = math.radians(10)
"""With no sensor of heading, the vehicle is set down at its nominal heading to within this."""
_MISLED = {
    "attitude": [math.radians(angle) for angle in (2, 2, 20)],
    "velocity": 0.5,
    "position": 0.3,
    "gyro_bias": math.radians(0.3),
    "accelerometer_bias": 0.07,
}


class Navigation:
    """Holds the estimates, and moves their covariance on to the present fusion."""

    def __init__(self, fusion: Fusion, imu: Strapdown, sensors: Sensors, gravity: float) -> None:
        self.fusion, self.imu, self.sensors = fusion, imu, sensors
        self.biases = {"gyro_bias": imu.gyro_bias, "accelerometer_bias": imu.accelerometer_bias}
        layout: dict[str, Sequence[str]] = {"attitude": NED, "velocity": NED, "position": NED}
        layout |= dict.fromkeys(self.biases, XYZ)
        for sensor, name, axes, unit in (
            (sensors.position, "wander", NED, "m"),
            (sensors.barometer, "barometer_bias", (), "m"),
            (sensors.magnetometer, "magnetometer_bias", XYZ, "T"),
        ):
            if sensor:
                self.biases[name], layout[name] = fusion.state(name, axes, unit), axes
        self.error = ErrorFilter(fusion, "navigation", layout)
        self.R_WB, self.force_W = fusion.given(imu.R_WB), fusion.given(imu.force_W)
        self._kept: dict[str, Expr] = {}
        self._turned = fusion.state("heading_correction", unit="rad")
        self._begin()
        self._propagate(gravity)

    def _begin(self) -> None:
        """The uncertainty after the alignment, before the first samples are fused."""
        sensors, first, widen = self.sensors, self.fusion.first, self.error.widen
        gyro, accelerometer = sensors.gyro, sensors.accelerometer
        assert gyro and accelerometer
        widen("gyro_bias", first * squared(gyro.random_bias, least=_LEAST_GYRO))
        bias = squared(accelerometer.random_bias, least=_LEAST_ACCELEROMETER)
        widen("accelerometer_bias", first * bias)

    def _propagate(self, gravity: float) -> None:
        fusion, error, sensors, time = self.fusion, self.error, self.sensors, self.fusion.elapsed
        gyro, accelerometer = sensors.gyro, sensors.accelerometer
        assert gyro and accelerometer
        step = fusion.tick * fusion.block.started
        R_dt = ca.reshape(fusion.total("rotation", ca.vec(step * self.imu.R_WB), numbered(9)), 3, 3)
        impulse = fusion.total("impulse", step * self.imu.force_W, NED)

        # The error of tilt belongs to the body, so it turns with each correction of the heading.
        attitude = about(Z, self._turned) @ error["attitude"]
        drift = -R_dt @ error["gyro_bias"]
        gain = cross(attitude + drift / 2, impulse) - R_dt @ error["accelerometer_bias"]
        after = {
            "attitude": attitude + drift,
            "velocity": error["velocity"] + gain,
            "position": error["position"] + time * (error["velocity"] + gain / 2),
        }
        if not (sensors.motion_capture or sensors.attitude):
            # Levelling has taken the accelerometer's bias and noise for a tilt.
            per_force = fusion.first / max(gravity, 1.0)
            north, east, _ = ca.vertsplit(self.R_WB @ error["accelerometer_bias"])
            after["attitude"] += per_force * column([east, -north, 0])
            tilt = per_force**2 * _sample_variance(accelerometer, _LEAST_ACCELEROMETER)
            heading = 1.0 if sensors.magnetometer else _OPERATOR_HEADING**2
            error.widen("attitude", column([tilt, tilt, fusion.first * heading]))
        if gnss := sensors.position:
            self._kept["wander"] = math.exp(-fusion.period / gnss.wander_time)
            after["wander"] = self._kept["wander"] * error["wander"]
        error.propagate(after)
        # A large error of heading also shortens the level impulse, which a linear model misses.
        shortfall = error.variance("attitude")[2] ** 2 * ca.sumsqr(impulse[:2])
        error.widen("velocity", column([shortfall, shortfall, 0]) / min(fusion.period, 1))

        for imu, driven, bias, least in (
            (gyro, "attitude", "gyro_bias", _LEAST_GYRO),
            (accelerometer, "velocity", "accelerometer_bias", _LEAST_ACCELEROMETER),
        ):
            held = max(fusion.tick / samples_in_window(imu), 1 / imu.rate)
            error.widen(driven, time * held * _sample_variance(imu, least))
            error.widen(bias, time / DRIFT_TIME * squared(imu.drift, least=least / 20))

    def doubt(self, misled: Expr) -> None:
        """If the filter has been `misled`, every estimate has taken some of the error."""
        for name, size in _MISLED.items():
            self.error.widen(name, misled * ca.DM(size) ** 2)

    def past(self, age: Expr) -> tuple[Expr, Expr, Expr]:
        """The errors of attitude, velocity and position, so long before this fusion."""
        error, R_WB = self.error, self.R_WB
        gain = cross(error["attitude"], self.force_W) - R_WB @ error["accelerometer_bias"]
        velocity = error["velocity"] - age * gain
        position = error["position"] - age * error["velocity"]
        return error["attitude"] + age * (R_WB @ error["gyro_bias"]), velocity, position

    def finish(self) -> None:
        """Apply the corrections, and log the biases and the standard deviations."""
        fusion, error = self.fusion, self.error
        self.imu.correct(*map(error.correction, ("attitude", "velocity", "position")))
        fusion.update(self._turned, error.correction("attitude")[2])
        for name, bias in self.biases.items():
            fusion.update(bias, self._kept.get(name, 1) * bias + error.correction(name))
        for name, unit in (("attitude", "rad"), ("velocity", "m/s"), ("position", "m")):
            fusion.signal(f"deviation.{name}", unit, error.deviation(name), NED)
        for name, unit in (("gyro_bias", "rad/s"), ("accelerometer_bias", "m/s^2")):
            fusion.block.signal(f"estimator.{name}", unit, self.biases[name], XYZ)
            fusion.signal(f"deviation.{name}", unit, error.deviation(name), XYZ)
        error.finish()


def _sample_variance(imu: Gyro | Accelerometer, least: float) -> float:
    """Vibration averages out in an IMU that integrates. In any other it is as bad as noise."""
    rounding = (imu.resolution or 0) / math.sqrt(12)
    return squared(imu.noise, rounding, None if imu.averaged else imu.vibration, least=least / 2)
