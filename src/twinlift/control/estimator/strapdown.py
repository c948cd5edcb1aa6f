"""Inertial navigation: the attitude, velocity and position that follow from the IMU."""

import math

import casadi as ca

from twinlift.assembly.clock import MOST_TICKS
from twinlift.control.estimator.fusion import Fusion
from twinlift.errors import InputError
from twinlift.kernel import Expr, column, gated
from twinlift.kernel.delay import delayed, line_length
from twinlift.mechanics.rotation import (
    ORIGIN,
    Z,
    cross,
    from_euler,
    multiply,
    renormalised,
    rotation_matrix,
    vector,
)
from twinlift.parts.sensors import Sensors
from twinlift.plant.equilibrium import Flying
from twinlift.schema import NED, XYZ


def turn(angles: Expr) -> Expr:
    """The quaternion of a rotation vector, by the series of the tangent."""
    square = ca.sumsqr(angles)
    q = ca.vertcat(1, angles * (0.5 + square * (1 / 24 + square / 240)))
    return q / ca.norm_2(q)


class Strapdown:
    """One tick of integration, from an alignment on the first samples.

    The attitude is that of the gyro alone, turned by the sum of all corrections. So its past values
    never need correcting. The position is an anchor plus a short way, which keeps float32 precise.
    """

    def __init__(self, fusion: Fusion, sensors: Sensors, gravity: float, start: Flying) -> None:
        assert sensors.gyro and sensors.accelerometer
        self._fusion, self._block, self._sensors = fusion, (block := fusion.block), sensors
        self._lines: dict[str, list[Expr]] = {}
        self.time, step = block.measure("sensors.gyro.time"), fusion.tick * block.started
        self.gyro_bias = fusion.state("gyro_bias", XYZ, "rad/s")
        self.accelerometer_bias = fusion.state("accelerometer_bias", XYZ, "m/s^2")
        self.rate = block.measure("rate", XYZ) - self.gyro_bias
        self.force_B = block.measure("specific_force", XYZ) - self.accelerometer_bias

        before = block.state("gyro_attitude", None, "wxyz")
        turned = renormalised(multiply(before, turn(step * self.rate)))
        self._gyro_attitude = block.update(before, self._aligned(start, turned))
        self._corrections = fusion.state("attitude_correction", "wxyz")
        self._corrected = self._corrections + column([fusion.first, *ORIGIN])
        self.q_WB = multiply(self._corrected, self._gyro_attitude)
        self.R_WB = rotation_matrix(self.q_WB)

        self.force_W = self.R_WB @ (self.force_B - cross(step / 2 * self.rate, self.force_B))
        self._gain = step * (self.force_W + gravity * vector(Z)) - self._lever_arm_gain()
        position, velocity = self._first_fix(start)
        self._velocity = block.state("velocity", None, NED, "m/s")
        self.velocity = ca.if_else(block.started, self._velocity + self._gain, velocity)
        anchor = block.state("anchor", position, NED, "m")
        self._way = block.state("way", None, NED, "m")
        moved = ca.if_else(fusion.just_ran, self._way, 0)
        self._next_way = self._way - moved + step * (self.velocity - self._gain / 2)
        self.position = block.update(anchor, anchor + moved) + self._next_way

    def _aligned(self, start: Flying, otherwise: Expr) -> Expr:
        """In the first tick: level by gravity, and find north by the compass."""
        block, sensors = self._block, self._sensors
        if sensors.motion_capture or sensors.attitude:
            given = block.measure("attitude", "wxyz")
            given = ca.if_else(ca.sumsqr(given) > 0.5, given, from_euler(0, 0, start.heading))
            return ca.if_else(block.started, otherwise, given)
        x, y, z = ca.vertsplit(block.measure("specific_force", XYZ))
        roll, pitch, yaw = ca.atan2(-y, -z), ca.atan2(x, ca.sqrt(y * y + z * z)), start.heading
        if compass := sensors.magnetometer:
            level = rotation_matrix(from_euler(roll, pitch, 0)) @ block.measure(
                "magnetic_field", XYZ
            )
            yaw = math.atan2(compass.field[1], compass.field[0]) - ca.atan2(level[1], level[0])
        none = column([])
        return gated(self._fusion.first, none, none, from_euler(roll, pitch, yaw), otherwise)

    def _first_fix(self, start: Flying) -> tuple[Expr, Expr]:
        """Without a fix, the vehicle is taken to be where the nominal one starts."""
        block, sensors = self._block, self._sensors
        position, velocity = vector(start.position), vector(start.velocity)
        for name in ("position", "motion_capture"):
            if getattr(sensors, name):
                valid = block.measure(f"sensors.{name}.valid")
                velocity = ca.if_else(valid, block.measure("velocity", NED), velocity)
                fix = block.measure("position", NED) + self.delay_of(name) * velocity
                position = fix + ca.if_else(valid, 0, position)  # No sample yet reads as zero.
        if finder := sensors.rangefinder:
            level = self.R_WB[2, :] @ vector(finder.position)
            down = -block.measure("ground_distance") * self.R_WB[2, 2] - level
            position[2] += ca.if_else(
                block.measure("sensors.rangefinder.valid"), down - position[2], 0
            )
        return position, velocity

    def _lever_arm_gain(self) -> Expr:
        """The velocity that the accelerometer has gained by swinging about the body's origin."""
        assert self._sensors.accelerometer
        if not any(arm := self._sensors.accelerometer.position):
            return 0
        swing = self.R_WB @ cross(self.rate, arm)
        self._block.update(before := self._block.state("swing", swing, NED, "m/s"), swing)
        return swing - before

    def delay_of(self, name: str) -> float:
        """How much older a sensor's samples are than those of the IMU."""
        assert self._sensors.gyro
        delay = max(getattr(self._sensors, name).delay - self._sensors.gyro.delay, 0.0)
        if delay > (limit := MOST_TICKS * self._fusion.tick):
            cause = f"the estimator allows for {limit:g} s at most, or {MOST_TICKS} of its ticks"
            raise InputError(cause, f"sensors.{name}.delay")
        return float(delay)

    def _history(
        self, name: str, value: Expr, axes: str | tuple[str, ...], ticks: int
    ) -> list[Expr]:
        """A value, now and at so many ticks before. It did not change before the start."""
        line = self._lines.setdefault(name, [value])
        while len(line) <= ticks:
            start = value if name == "gyro_attitude" else None
            state = self._block.state(f"past.{len(line)}.{name}", start, axes)
            self._block.update(state, line[-1])
            line.append(state)
        return line

    def past_attitude(self, delay: float) -> Expr:
        if not (ticks := round(delay / self._fusion.tick, 6)):
            return self.q_WB
        line = self._history("gyro_attitude", self._gyro_attitude, "wxyz", line_length(ticks))
        return multiply(self._corrected, delayed(line, ticks))

    def past_motion(self, delay: float) -> tuple[Expr, Expr]:
        """The position and the velocity so long ago, by what the IMU has measured since."""
        tick = self._fusion.tick
        ticks = round(delay / tick, 6)
        line = self._history("velocity_gain", self._gain, NED, line_length(ticks) - 1)
        behind, velocity = -delay * self.velocity, self.velocity
        for age in range(line_length(ticks)):
            share = min(ticks - age, 1)
            velocity = velocity - share * line[age]
            behind += share * (ticks - age - share / 2) * tick * line[age]
        return self.position + behind, velocity

    def correct(self, attitude: Expr, velocity: Expr, position: Expr) -> None:
        """At each fusion, add these corrections. That of the attitude is in world axes."""
        fusion = self._fusion
        corrected = multiply(turn(attitude), self._corrected)
        fusion.update(self._corrections, corrected / ca.norm_2(corrected))
        for state, value, correction in (
            (self._velocity, self.velocity, velocity),
            (self._way, self._next_way, position),
        ):
            predicted = fusion.take_over(state, value)
            fusion.update(predicted, predicted + correction)
