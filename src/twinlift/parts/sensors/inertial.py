"""The gyro, the accelerometer and the magnetometer."""

import math
from collections.abc import Iterator
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.assembly.clock import MOST_TICKS
from twinlift.assembly.sensor import Names, Sampler
from twinlift.assembly.structure import structural
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.kernel.block import entries, named
from twinlift.mechanics.rotation import (
    ORIGIN,
    Z,
    about,
    acceleration_at,
    conjugate,
    cross,
    from_euler,
    multiply,
    rotation_matrix,
    vector,
)
from twinlift.parts.sensors.base import DRIFT, NOISE, RANDOM_BIAS, BuiltIn, bias_of, digitised
from twinlift.schema import XYZ, Duration, Point, Quantity, Triple, Vector, key

_ROTOR_SPEED = math.tau * 100
"""In rad/s, at full thrust: the speed that a rotor without a propeller is taken to have."""
_AVERAGED = "Give the mean since the last sample, as an IMU that integrates does"
_WINDOW = "Give the mean of the samples in so long a time, as a driver that empties a buffer does"
_VIBRATION = "Amplitude of the shaking by each rotor at full thrust, or by an averaged wingbeat"
_RANGE, _RESOLUTION = "Readings saturate at plus and minus this", "Readings are multiples of this"
_Rate = Annotated[float | None, Quantity("rad/s", at_least=0)]
_Force = Annotated[float | None, Quantity("m/s^2", at_least=0)]
_Field = Annotated[float | None, Quantity("T", at_least=0)]


class Gyro(BuiltIn):
    noise: _Rate = key(NOISE, None)
    bias: Annotated[Triple, Vector("rad/s")] = key("Constant error about each body axis", ORIGIN)
    random_bias: _Rate = key(RANDOM_BIAS, None)
    drift: _Rate = key(DRIFT, None)
    vibration: _Rate = key(_VIBRATION, None)
    range: Annotated[float | None, Quantity("rad/s", above=0)] = key(_RANGE, None)
    resolution: Annotated[float | None, Quantity("rad/s", above=0)] = key(_RESOLUTION, None)
    averaged: bool = key(_AVERAGED, False)
    window: Duration | None = key(_WINDOW, None)

    def measure(self, sampler: Sampler) -> None:
        if self.averaged:
            mean = _turn(sampler)[1] * sampler.clock.rate
            true = ca.if_else(sampler.clock.first, sampler.vehicle.omega_B, mean)
            true = sampler.late("rate", XYZ, true)
        else:
            true = sampler.read("rate", XYZ)
        _publish(self, sampler, "rate", true)


class Accelerometer(BuiltIn):
    position: Point = key("Position of the sensor, from the body's origin", ORIGIN)
    noise: _Force = key(NOISE, None)
    bias: Annotated[Triple, Vector("m/s^2")] = key("Constant error along each body axis", ORIGIN)
    random_bias: _Force = key(RANDOM_BIAS, None)
    drift: _Force = key(DRIFT, None)
    vibration: _Force = key(_VIBRATION, None)
    range: Annotated[float | None, Quantity("m/s^2", above=0)] = key(_RANGE, None)
    resolution: Annotated[float | None, Quantity("m/s^2", above=0)] = key(_RESOLUTION, None)
    averaged: bool = key(_AVERAGED, False)
    window: Duration | None = key(_WINDOW, None)

    def measure(self, sampler: Sampler) -> None:
        vehicle, signal = sampler.vehicle, "specific_force"
        (alpha, proper), omega = vehicle.dynamics.accelerations[vehicle.root], vehicle.omega_B
        force = acceleration_at(self.position, proper, alpha, omega)
        if self.averaged:
            # The log shows the mean too, which spares it the whole of the vehicle's dynamics.
            lines = named(f"{sampler.name}.mean", XYZ, force)
            held = column(sampler.clock.hold(name, ideal) for name, ideal in lines)
            sampler.clock.set(held, mean := self._mean(sampler))
            vehicle.signal(signal, "m/s^2", held, XYZ)
            _publish(self, sampler, signal, sampler.late(signal, XYZ, mean))
        else:
            vehicle.signal(signal, "m/s^2", force, XYZ)
            _publish(self, sampler, signal, sampler.read(signal, XYZ))

    def _mean(self, sampler: Sampler) -> Expr:
        """In the axes of the middle of the period. Before the start, the velocity was constant."""
        vehicle, (q_WB, turn) = sampler.vehicle, _turn(sampler)
        velocity_W = vehicle.velocity_at(self.position)
        now, before = _now_and_before(sampler, "velocity", XYZ, velocity_W)
        force_W = (now - before) * sampler.clock.rate - vehicle.gravity * vector(Z)
        force = rotation_matrix(q_WB).T @ force_W
        return force + cross(turn / 2, force)


class Magnetometer(BuiltIn):
    field: Annotated[Triple, Vector("T")] = key(
        "The earth's field: north, east, down. The default is typical of middle latitudes",
        (20e-6, 0.0, 45e-6),
    )
    noise: _Field = key(NOISE, None)
    bias: Annotated[Triple, Vector("T")] = key("Constant error along each body axis", ORIGIN)
    random_bias: _Field = key(RANDOM_BIAS, None)
    misalignment: Annotated[Triple, Vector("rad")] = key(
        "Roll, pitch and yaw by which it is mounted wrongly", ORIGIN
    )

    def measure(self, sampler: Sampler) -> None:
        vehicle, signal = sampler.vehicle, "magnetic_field"
        vehicle.signal(signal, "T", vehicle.R_WB.T @ vector(self.field), XYZ)
        field = rotation_matrix(from_euler(*self.misalignment)).T @ sampler.read(signal, XYZ)
        for fault in sampler.faults("misaligned"):
            field = about(Z, fault.active * fault.setting).T @ field
        error = sampler.error(self.noise, bias_of(sampler, XYZ, self.bias, self.random_bias))
        sampler.publish(signal, XYZ, field + error)


def _now_and_before(sampler: Sampler, name: str, axes: Names, value: Expr) -> tuple[Expr, Expr]:
    """A value at this tick and at the last one. In the first tick the two are equal."""
    clock, now = sampler.clock, sampler.now(name, axes, value)
    lines = named(f"{sampler.name}.last.{name}", axes, value)
    clock.set(before := column(clock.hold(line, ideal) for line, ideal in lines), now)
    return now, ca.if_else(clock.first, now, before)


def _turn(sampler: Sampler) -> tuple[Expr, Expr]:
    """The attitude, and the rotation vector by which the body has turned since the last tick."""
    now, before = _now_and_before(sampler, "attitude", "wxyz", sampler.vehicle.q_WB)
    step = multiply(conjugate(before), now)
    gibbs = step[1:] / step[0]
    square = ca.fmin(ca.sumsqr(gibbs), 0.5)
    return now, 2 * gibbs * (1 - square * (1 / 3 - square / 5))  # The series of the arctangent.


def _publish(sensor: Gyro | Accelerometer, sampler: Sampler, signal: str, true: Expr) -> None:
    bias = bias_of(sampler, XYZ, sensor.bias, sensor.random_bias, sensor.drift)
    if sensor.random_bias is not None or sensor.drift is not None:
        lines = named(f"{sampler.name}.whole_bias", XYZ, column(bias))
        held = column(sampler.clock.hold(line, 0.0) for line, _ in lines)
        sampler.clock.set(held, column(bias))
        unit = sampler.vehicle.signals[f"{signal}.x"].unit
        sampler.vehicle.signal(f"{sampler.name}.bias", unit, held, XYZ)
    reading = true + sampler.error(sensor.noise, bias)
    if sensor.vibration is not None:
        reading += sensor.vibration * _shaking(sampler, sensor.averaged)
    count = samples_in_window(sensor)
    reading = _moving_mean(sampler, digitised(reading, sensor.range, sensor.resolution), count)
    sampler.publish(signal, XYZ, reading, (sensor.averaged + count - 1) / 2 / sampler.clock.rate)


def samples_in_window(sensor: Gyro | Accelerometer) -> float:
    return max(round(structural(sensor.window or 0) * structural(sensor.rate), 6), 1)


def _moving_mean(sampler: Sampler, reading: Expr, count: float) -> Expr:
    """Of so many samples. If that is not a whole number, the oldest counts in part."""
    if count > MOST_TICKS:
        raise InputError(f"it is past the limit of {MOST_TICKS} samples", f"{sampler.name}.window")
    clock, total, newer = sampler.clock, reading, reading
    for age in range(1, math.ceil(count)):
        names = entries(f"{sampler.name}.window.{age}", XYZ)
        clock.set(held := column(clock.hold(name, 0.0) for name in names), newer)
        newer = ca.if_else(clock.first, reading, held)
        total = total + min(count - age, 1) * newer
    return total / count


def _shakers(vehicle: Assembly) -> Iterator[tuple[str, Expr, Expr]]:
    """Each source of vibration, with its speed in rad/s and its share of the full amplitude.

    Wings that are resolved beat by beat need none, since they shake the body themselves.
    """
    for disc in (shape for shape in vehicle.shapes if shape.thrust):
        command, share = vehicle.commands.get(disc.thrust), 0.5
        if command and command.actual is not command.symbol:
            share = ca.fmax(command.actual / command.high, 0)
        speed = vehicle.signals.get(f"{disc.name}.speed")
        yield disc.name, speed.value if speed else _ROTOR_SPEED * ca.sqrt(share), share
    if (command := vehicle.frequency_command) and not vehicle.flapping_wings:
        yield command.name, math.tau * command.actual, (command.actual / command.high) ** 2


def _shaking(sampler: Sampler, averaged: bool) -> Expr:
    """One tone for each source, of unit amplitude at full thrust. Sampling may alias it."""
    clock, total = sampler.clock, vector(ORIGIN)
    for index, (source, speed, share) in enumerate(_shakers(sampler.vehicle)):
        before = clock.hold(f"{sampler.name}.phase.{source}", 0.0)
        half = ca.fmax(speed * (0.5 / clock.rate), 1e-6)
        turns = (before + 2 * half) * (1 / math.tau)
        clock.set(before, phase := math.tau * (turns - ca.floor(turns)))
        if averaged:
            share, phase = share * ca.sin(half) / half * (1 - clock.first), phase - half
        sine, cosine = ca.sin(phase + index), ca.cos(phase + index)
        total += share * column([cosine, sine, 0.6 * cosine + 0.8 * sine])
    return total
