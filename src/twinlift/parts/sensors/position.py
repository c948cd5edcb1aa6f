"""The sensors of position, height and attitude."""

import math
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.assembly.clock import Clock
from twinlift.assembly.sensor import Sampler
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import ORIGIN, perturbed, to_euler, vector
from twinlift.parts.sensors.base import DRIFT, NOISE, BuiltIn, bias_of
from twinlift.schema import (
    EULER,
    NED,
    Distance,
    Duration,
    Frequency,
    Length,
    Point,
    Quantity,
    Table,
    Triple,
    Vector,
    key,
)

LEAST_COSINE = 0.5
"""A rangefinder that is tilted further than this gets no echo."""


def _measure_position(sampler: Sampler, noise: Expr, bias: Expr) -> Expr:
    """A vehicle that starts in motion was somewhere else a delay ago."""
    reading = sampler.read("position", NED, sampler.vehicle.velocity_W) + sampler.error(noise, bias)
    sampler.publish("position", NED, reading)
    return reading


def _measure_attitude(sampler: Sampler, noise: Expr, bias: Triple) -> None:
    """The errors are small rotations about the body's axes."""
    q_WB = sampler.read("attitude", "wxyz")
    reading = perturbed(q_WB / ca.norm_2(q_WB), sampler.error(noise, bias))
    sampler.substitute("euler", EULER, to_euler(sampler.publish("attitude", "wxyz", reading)))


class Dropouts(Table):
    """Losses of the fix at random times. Both durations are exponentially distributed."""

    every: Duration = key("Mean time from the end of one to the start of the next")
    duration: Duration = key("Mean length of one")

    def has_fix(self, clock: Clock) -> Expr:
        lost = clock.hold(f"{clock.name}.lost", 0.0)
        uniform = 0.5 + 0.5 * ca.erf(clock.noise() * math.sqrt(0.5))
        chance = 1 - ca.exp(-1 / (clock.rate * ca.if_else(lost, self.duration, self.every)))
        now = (1 - clock.first) * ca.if_else(uniform < chance, 1 - lost, lost)
        clock.set(lost, now)
        return 1 - now


class Position(BuiltIn):
    noise: Distance | None = key(NOISE, None)
    bias: Annotated[Triple, Vector("m")] = key("Constant error: north, east, down", ORIGIN)
    velocity_noise: Annotated[float | None, Quantity("m/s", at_least=0)] = key(NOISE, None)
    wander: Annotated[Triple | None, Vector("m", at_least=0)] = key(
        "Standard deviation of a slowly wandering error: north, east, down", None
    )
    wander_time: Duration = key("Correlation time of the wandering error", 100.0)
    dropouts: Dropouts | None = key("Losses of the fix at random times", None)

    def build(self, name: str, vehicle: Assembly) -> None:
        sampler = Sampler(name, vehicle, self, self.dropouts.has_fix if self.dropouts else 1.0)
        bias = vector(self.bias)
        if self.wander:
            kept, size = ca.exp(-1 / (sampler.clock.rate * self.wander_time)), vector(self.wander)
            bias += sampler.wandering("wander", NED, size, kept, size * ca.sqrt(1 - kept**2))
        _measure_position(sampler, self.noise, ca.vertsplit(bias))
        sampler.measure("velocity", NED, self.velocity_noise, ORIGIN)


class Attitude(BuiltIn):
    noise: Annotated[float | None, Quantity("rad", at_least=0)] = key(NOISE, None)
    bias: Annotated[Triple, Vector("rad")] = key("Constant error about each body axis", ORIGIN)

    def measure(self, sampler: Sampler) -> None:
        _measure_attitude(sampler, self.noise, self.bias)


class MotionCapture(BuiltIn):
    noise: Distance | None = key(f"{NOISE} of position", None)
    attitude_noise: Annotated[float | None, Quantity("rad", at_least=0)] = key(NOISE, None)
    velocity_filter: Frequency = key("Cut-off frequency of the low-pass filter on velocity", 30.0)

    def measure(self, sampler: Sampler) -> None:
        name, clock, truth = sampler.name, sampler.clock, sampler.vehicle.velocity_W
        reading = _measure_position(sampler, self.noise, ORIGIN)
        # What is published may be frozen, and so far more than one sample old.
        last = column(clock.sampled(f"{name}.last.{c}", reading[i]) for i, c in enumerate(NED))
        difference = (reading - last) * clock.rate
        filtered = column(clock.hold(f"{name}.smooth.{c}", truth[i]) for i, c in enumerate(NED))
        decay = ca.exp(-math.tau * self.velocity_filter / clock.rate)
        velocity = ca.if_else(clock.first, truth, decay * filtered + (1 - decay) * difference)
        clock.set(filtered, velocity)
        sampler.publish("velocity", NED, velocity, lag=(0.5 + decay / (1 - decay)) / clock.rate)
        _measure_attitude(sampler, self.attitude_noise, ORIGIN)


class Barometer(BuiltIn):
    noise: Distance | None = key(NOISE, None)
    bias: Annotated[float, Quantity("m")] = key("Constant error", 0.0)
    drift: Distance | None = key(DRIFT, None)

    def measure(self, sampler: Sampler) -> None:
        vehicle, signal = sampler.vehicle, "pressure_height"
        vehicle.signal(signal, "m", -vehicle.position_W[2])
        error = sampler.error(self.noise, bias_of(sampler, (), [self.bias], None, self.drift))
        sampler.publish(signal, (), sampler.read(signal, (), -vehicle.velocity_W[2]) + error)


class Rangefinder(BuiltIn):
    position: Point = key("Position of the sensor, which looks along the body's z axis", ORIGIN)
    range: Length = key("Greatest distance that it can measure", 12.0)
    noise: Distance | None = key(NOISE, None)
    bias: Annotated[float, Quantity("m")] = key("Constant error", 0.0)

    def distance(self, down: Expr, R_WB: Expr) -> Expr:
        """To level ground, from a body whose origin is at `position.down`."""
        height = -down - R_WB[2, :] @ vector(self.position)
        return height / ca.fmax(R_WB[2, 2], LEAST_COSINE)

    def build(self, name: str, vehicle: Assembly) -> None:
        distance = self.distance(vehicle.position_W[2], vehicle.R_WB)
        vehicle.signal("ground_distance", "m", distance)
        echo = ca.logic_and(distance < self.range, vehicle.R_WB[2, 2] > LEAST_COSINE)
        Sampler(name, vehicle, self, echo).measure("ground_distance", (), self.noise, [self.bias])
