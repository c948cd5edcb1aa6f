"""How each sensor corrects the navigation filter.

A sample is compared, when it arrives, with the estimate for the time at which it was taken. The
mean of those residuals is fused at the next fusion.
"""

import math

import casadi as ca

from twinlift.control.estimator.aiding import Gate, Samples
from twinlift.control.estimator.kalman import any_of, squared
from twinlift.control.estimator.navigation import WIDE, Navigation
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import conjugate, cross, multiply, rotation_matrix, vector
from twinlift.parts.sensors.base import DRIFT_TIME
from twinlift.parts.sensors.inertial import Magnetometer
from twinlift.parts.sensors.position import Barometer, MotionCapture, Position, Rangefinder
from twinlift.schema import NED, XYZ

_LEVEL = slice(0, 2)
_GNSS_COASTING, _CAPTURE_COASTING = 5.0, 1.0
"""In seconds: how long the position counts as valid on the IMU alone."""
_TRUST_VELOCITY, _TRUST_POSITION, _TRUST_CAPTURE = 0.9, 6.0, 0.2
"""In seconds: after rejecting a measurement for so long, the filter restarts from it."""
_WORST_COMPASS = 4.0
"""In standard deviations: a compass whose bias is found to be larger has failed for good."""
_NO_FIX = 1e4
"""In m²: the variance of a position for which there was no fix at the start."""
_UNAIDED = 2.5
"""In m²/s: the noise density of the velocity that stands in for a lost position sensor."""


class Measurements:
    """Fuses every sensor that the vehicle has."""

    def __init__(self, navigation: Navigation, gate: Expr, drift: Expr | None) -> None:
        """`drift` is the error of the level velocity as the air data see it, if they can."""
        self._navigation, self._gate = navigation, gate
        self._fusion, self._error, self._imu = navigation.fusion, navigation.error, navigation.imu
        self._block, sensors = self._fusion.block, navigation.sensors
        self._unaided = self._fusion.state("unaided", unit="s")
        self._other_height: list[Expr] = []
        coasting = _CAPTURE_COASTING if sensors.motion_capture else _GNSS_COASTING
        self.lost = self._fusion.exceeds(self._unaided, coasting)
        """Whether the position has gone unaided for too long, as of the last fusion."""

        self._widen_for_first_samples()
        if sensors.rangefinder:
            self._rangefinder(sensors.rangefinder)
        if sensors.barometer:
            self._barometer(sensors.barometer)
        if sensors.magnetometer:
            self._compass(sensors.magnetometer)
        if sensors.attitude:
            samples = self._samples("attitude", self._block.measure("attitude", "wxyz"))
            samples.report(self._attitude(samples, sensors.attitude.noise, math.radians(0.1)))
        if sensors.motion_capture:
            aided = self._motion_capture(sensors.motion_capture)
        else:
            aided = self._gnss(sensors.position) if sensors.position else 0
        never = self._fusion.first * _GNSS_COASTING
        self._fusion.update(
            self._unaided, (1 - aided) * (self._unaided + self._fusion.period + never)
        )
        self._coast(drift)

    def _samples(self, name: str, reading: Expr) -> Samples:
        sensor = getattr(self._navigation.sensors, name)
        return Samples(self._fusion, name, sensor, reading, bool(sensor.noise))

    def _past(self, samples: Samples) -> tuple[Expr, Expr, tuple[Expr, Expr, Expr]]:
        """The position and velocity when a sample was taken, and the errors at the mean age."""
        position, velocity = self._imu.past_motion(delay := self._imu.delay_of(samples.name))
        position = position - self._lateness(samples) * velocity
        return position, velocity, self._navigation.past(delay + samples.wait)

    def _lateness(self, samples: Samples) -> Expr:
        """How long a sample has waited for this tick."""
        waited = self._imu.time - samples.time - self._imu.delay_of(samples.name)
        return clamp(waited, -self._fusion.tick, self._fusion.tick)

    def _widen_for_first_samples(self) -> None:
        sensors, first, widen = self._navigation.sensors, self._fusion.first, self._error.widen
        position, velocity, fixed = 1.0, 1.0, 1.0
        if gnss := sensors.position:
            position, velocity = WIDE * squared(gnss.noise, *(gnss.wander or ()), least=0.1), 1.0
            fixed = self._fusion.given(self._block.measure("sensors.position.valid"))
            wander = vector([squared(size, least=0.01) for size in gnss.wander or (0, 0, 0)])
            renewed = 1 - math.exp(-2 * self._fusion.period / gnss.wander_time)
            widen("wander", wander * ca.if_else(first, 1, renewed))
        if capture := sensors.motion_capture:
            position, velocity = WIDE * squared(capture.noise, least=1e-4), 0.05**2
        widen("position", first * ca.if_else(fixed, position, _NO_FIX))
        widen("velocity", first * velocity)

    def _fused(
        self,
        gate: Gate,
        samples: Samples,
        measurement: tuple[Expr, Expr, Expr],
        condemned: Expr = 0,
        forced: Expr = 0,
    ) -> Expr:
        """Gate and fuse a model, its residual and its variance. Returns whether they passed."""
        ratios = self._error.squared_ratios(*measurement)
        passed = gate.passes(ratios, samples.arrived, condemned, forced * samples.arrived)
        self._error.fuse(*measurement, passed)
        return passed

    def _new_gate(self, name: str, probation: float = 1.0) -> Gate:
        return Gate(self._fusion, name, self._gate, probation)

    def _gnss(self, gnss: Position) -> Expr:
        error, reading = self._error, self._block.measure("position", NED)
        samples = self._samples("position", reading)
        position, velocity, (_, velocity_error, position_error) = self._past(samples)

        residual = samples.mean("velocity", self._block.measure("velocity", NED) - velocity)
        gate = self._new_gate("gnss_velocity")
        forced = gate.overruled(_TRUST_VELOCITY) * samples.arrived
        error.widen("velocity", forced * WIDE * (1 + ca.sumsqr(residual)))
        self._navigation.doubt(forced)
        variance = samples.share * squared(gnss.velocity_noise, least=0.02)
        moving = self._fused(gate, samples, (velocity_error, residual, variance), forced=forced)

        residual = samples.mean("position", reading - position - self._navigation.biases["wander"])
        model = position_error + error["wander"]
        variance = samples.share * squared(gnss.noise, least=0.03)
        level, height = self._new_gate("gnss_position", 0.3), self._new_gate("gnss_height", 0.3)
        forced = samples.arrived * ca.logic_or(level.overruled(_TRUST_POSITION), self.lost)
        alone = (
            samples.arrived * height.overruled(_TRUST_POSITION) * (1 - any_of(self._other_height))
        )
        error.widen("position", WIDE * column([forced, forced, alone]) * residual**2)
        measurement = model[_LEVEL], residual[_LEVEL], variance
        placed = self._fused(level, samples, measurement, forced=forced)
        self._fused(height, samples, (model[2], residual[2], variance), forced=alone)
        samples.report(ca.logic_or(level.dropped, height.dropped))
        return ca.logic_or(moving, placed)

    def _motion_capture(self, capture: MotionCapture) -> Expr:
        error, reading = self._error, self._block.measure("position", NED)
        samples = self._samples("motion_capture", reading)
        turned = self._attitude(samples, capture.attitude_noise, math.radians(0.05))
        position, _, (_, _, model) = self._past(samples)
        residual, gate = samples.mean("position", reading - position), self._new_gate("capture", 0)
        forced = gate.overruled(_TRUST_CAPTURE) * samples.arrived
        error.widen("position", forced * WIDE * ca.sumsqr(residual))
        error.widen("velocity", forced * ca.fmin(ca.sumsqr(residual) / _TRUST_CAPTURE**2, 1))
        variance = samples.share * squared(capture.noise, least=1e-4)
        passed = self._fused(gate, samples, (model, residual, variance), forced=forced)
        samples.report(ca.logic_or(gate.dropped, turned))
        return passed

    def _attitude(self, samples: Samples, noise: Expr, least: float) -> Expr:
        """Fuse a measured attitude. Returns whether that measurement is dropped."""
        imu, variance = self._imu, squared(noise, least=least)
        delay, gate = imu.delay_of(samples.name), self._new_gate("attitude", 0)
        turn = multiply(
            self._block.measure("attitude", "wxyz"), conjugate(imu.past_attitude(delay))
        )
        angles = ca.copysign(2, turn[0]) * turn[1:] + self._lateness(samples) * (
            imu.R_WB @ imu.rate
        )
        residual = samples.mean("attitude", angles)
        forced = gate.overruled(_TRUST_CAPTURE) * samples.arrived
        self._error.widen("attitude", WIDE * (self._fusion.first * variance + forced * residual**2))
        model = self._navigation.past(delay + samples.wait)[0]
        self._fused(gate, samples, (model, residual, samples.share * variance), forced=forced)
        return gate.dropped

    def _barometer(self, barometer: Barometer) -> None:
        """It is zeroed on its first sample, so it measures only changes of height."""
        fusion, error, reading = self._fusion, self._error, self._block.measure("pressure_height")
        samples = self._samples("barometer", reading)
        position, _, (_, _, position_error) = self._past(samples)
        bias = self._navigation.biases["barometer_bias"]
        residual = samples.mean("height", reading + position[2] - bias)
        zeroed = fusion.state("barometer.zeroed")
        zeroing = samples.arrived * (1 - zeroed)
        fusion.update(zeroed, zeroed + zeroing)
        drift = fusion.elapsed / DRIFT_TIME * squared(barometer.drift, least=0.1)
        error.widen("barometer_bias", drift + zeroing * WIDE * (1 + ca.fabs(residual)))
        model, gate = error["barometer_bias"] - position_error[2], self._new_gate("barometer")
        variance = samples.share * squared(barometer.noise, least=0.05)
        self._fused(gate, samples, (model, residual, variance), forced=zeroing)
        self._other_height.append(1 - samples.report(gate.dropped))

    def _rangefinder(self, finder: Rangefinder) -> None:
        """The ground is taken to be level with the origin."""
        reading = self._block.measure("ground_distance")
        samples = self._samples("rangefinder", reading)
        position, _, (attitude_error, _, position_error) = self._past(samples)
        R_WB = rotation_matrix(self._imu.past_attitude(self._imu.delay_of(samples.name)))
        residual = samples.mean("distance", reading - finder.distance(position[2], R_WB))
        R_WB, down = self._navigation.R_WB, self._fusion.given(position[2])
        model = finder.distance(down + position_error[2], R_WB + ca.skew(attitude_error) @ R_WB)
        gate, variance = (
            self._new_gate("rangefinder"),
            samples.share * squared(finder.noise, least=0.01),
        )
        self._other_height.append(self._fused(gate, samples, (model, residual, variance)))
        samples.report(gate.dropped, silence_counts=False)

    def _compass(self, compass: Magnetometer) -> None:
        """Only the heading of the field is used, so a disturbed field cannot tilt the estimate."""
        fusion, error, reading = (
            self._fusion,
            self._error,
            self._block.measure("magnetic_field", XYZ),
        )
        samples, delay = self._samples("magnetometer", reading), self._imu.delay_of("magnetometer")
        bias, field = self._navigation.biases["magnetometer_bias"], vector(compass.field)
        R_WB = rotation_matrix(self._imu.past_attitude(delay))
        north, east = ca.vertsplit(samples.mean("field", R_WB[:2, :] @ (reading - bias)))
        residual = ca.atan2(north * field[1] - east * field[0], north * field[0] + east * field[1])
        attitude_error = self._navigation.past(delay + samples.wait)[0]
        seen = (
            field
            + cross(attitude_error, field)
            - self._navigation.R_WB @ error["magnetometer_bias"]
        )
        level = squared(*compass.field[:2], least=1e-6)
        model = (field[0] * seen[1] - field[1] * seen[0]) / level

        spread = squared(compass.random_bias, least=0.03 * math.sqrt(level))
        error.widen("magnetometer_bias", spread * (fusion.first + fusion.elapsed / 3600))
        failed = fusion.state("magnetometer.failed")
        fails = (1 - failed) * (ca.sumsqr(bias[:2]) > _WORST_COMPASS**2 * spread)
        fusion.update(failed, failed + fails)
        self._navigation.doubt(fails)
        variance = samples.share * squared(compass.noise, least=0.005 * math.sqrt(level)) / level
        gate = self._new_gate("magnetometer")
        self._fused(gate, samples, (model, residual, variance), condemned=failed + fails)
        samples.report(ca.logic_or(gate.dropped, failed))

    def _coast(self, drift: Expr | None) -> None:
        """With no position, hold the tilt by the air data, or else by a constant velocity."""
        fusion, error = self._fusion, self._error
        if drift is None:
            velocity = fusion.given(self._imu.velocity[_LEVEL])
            last = fusion.state("last_velocity", NED[_LEVEL], "m/s")
            fusion.update(last, ca.if_else(self.lost, last, velocity))
            drift = last - velocity
        use = self.lost * (1 - fusion.first)
        error.fuse(error["velocity"][_LEVEL], drift, _UNAIDED / fusion.period, use)
