"""What every sensor does: it samples, delays, adds errors, and holds the result."""

from collections.abc import Callable, Sequence

import casadi as ca

from twinlift.assembly.assembly import Assembly
from twinlift.assembly.clock import Clock
from twinlift.assembly.failures import Failure, Failures, total_offset
from twinlift.errors import InputError
from twinlift.kernel import Expr, column, is_symbolic
from twinlift.kernel.block import entries, named
from twinlift.schema import Frequency, Table, Time, key

Names = Sequence[str]


class Sensor(Table):
    rate: Frequency = key("Number of samples per second")
    delay: Time = key("Age of a sample when it arrives", 0.0)


class Sampler:
    """One sensor on a vehicle. It logs `NAME.time` and `NAME.valid`, which describe its sample.

    A sample is invalid if `valid` was zero when it was taken, or while a fault freezes the sensor.
    The readings and their time then keep their last valid values. `valid` may be a function of the
    sensor's clock.
    """

    def __init__(
        self,
        name: str,
        vehicle: Assembly,
        sensor: Sensor,
        valid: Expr | Callable[[Clock], Expr] = 1.0,
    ) -> None:
        self.name, self.vehicle, self._delay = name, vehicle, sensor.delay
        self.clock = clock = vehicle.clock(name, sensor.rate)
        vehicle.delay_keys.add(f"{name}.delay")
        self._published = False
        valid = valid(clock) if callable(valid) else valid
        if is_symbolic(valid):
            valid = clock.past(f"{name}.condition", valid, self._delay, f"{name}.delay") == 1
        for failure in (*self.faults("frozen"), *self.faults("outage")):
            valid = valid * ca.logic_not(failure.active)
        self._valid = valid
        taken = clock.on_time(f"{name}.now", vehicle.time) - self._delay
        vehicle.signal(f"{name}.time", "s", self._held("time", -self._delay, taken))
        flag = clock.sampled(f"{name}.valid", valid) if is_symbolic(valid) else valid
        vehicle.signal(f"{name}.valid", "", flag)
        vehicle.sensed |= {n: vehicle.signals[n].value for n in entries(name, ("time", "valid"))}

    def faults(self, kind: str) -> list[Failure]:
        """The faults of one kind that are planned for this sensor."""
        return self.vehicle.shared(Failures).of(kind, self.name)

    def _held(self, name: str, ideal: Expr, reading: Expr, moves: Expr = 1.0) -> Expr:
        held = self.clock.hold(f"{self.name}.{name}", ideal)
        self.clock.set(held, ca.if_else(self._valid * moves, reading, held))
        return held

    def read(self, signal: str, components: Names = (), slopes: Expr = None) -> Expr:
        """At a tick, a signal as it was one delay ago. Before the start, it changed at `slopes`."""
        true = column(self.vehicle.signals[name].value for name in entries(signal, components))
        return self.late(signal, components, self.now(signal, components, true), slopes)

    def now(self, name: str, components: Names, value: Expr) -> Expr:
        """At a tick, a continuous value at that very instant."""
        pairs = named(f"{self.name}.{name}", components, value)
        return column(self.clock.on_time(f"{line}.last_step", scalar) for line, scalar in pairs)

    def late(self, name: str, components: Names, value: Expr, slopes: Expr = None) -> Expr:
        """What `value` was one delay before this tick."""
        readings = []
        for index, (line, scalar) in enumerate(named(f"{self.name}.{name}", components, value)):
            slope = 0.0 if slopes is None else slopes[index]
            readings.append(self.clock.past(line, scalar, self._delay, f"{self.name}.delay", slope))
        return column(readings)

    def wandering(self, name: str, components: Names, first: Expr, kept: Expr, step: Expr) -> Expr:
        """An error that starts with the standard deviation `first`.

        At each tick the share `kept` of it remains, and noise of the size `step` is added.
        """
        clock = self.clock
        before = column(clock.hold(n, 0.0) for n in entries(f"{self.name}.{name}", components))
        noise = column(clock.noise() for _ in range(before.numel()))
        clock.set(before, error := kept * before + ca.if_else(clock.first, first, step) * noise)
        return error

    def error(self, noise: Expr, bias: Sequence[Expr]) -> Expr:
        """For each component, its bias plus white noise of this standard deviation."""
        return column(b + (0 if noise is None else noise * self.clock.noise()) for b in bias)

    def publish(self, signal: str, components: Names, reading: Expr, lag: Expr = 0.0) -> Expr:
        """Hold a reading for the controller until the next tick, and return what is held."""
        truth, moves = self.vehicle.signals, 1.0
        for fault in self.faults("stuck"):
            moves = moves * ca.logic_not(fault.active)
        if not self._published and len(components) < 4:
            # Faults offset only the first signal that a sensor publishes.
            unit = truth[entries(signal, components)[0]].unit
            reading = reading + total_offset(self.faults("offset"), unit, len(components))
        self._published, readings = True, named(signal, components, reading)
        held = column(self._held(name, truth[name].value, value, moves) for name, value in readings)
        self.substitute(signal, components, held, lag)
        return held

    def substitute(self, signal: str, components: Names, held: Expr, lag: Expr = 0.0) -> None:
        """Give the controller a held value in place of a signal. Log it as `measured.SIGNAL`."""
        vehicle = self.vehicle
        for name, value in named(signal, components, held):
            if name in vehicle.sensed:
                raise InputError(f"another sensor already measures the {signal}", self.name)
            vehicle.sensed[name] = value
            vehicle.sensor_delays[name] = self._delay + 0.5 / self.clock.rate + lag
            vehicle.signal(f"measured.{name}", vehicle.signals[name].unit, value)

    def measure(self, signal: str, components: Names, noise: Expr, bias: Sequence[Expr]) -> None:
        """Read a signal, add errors to it, and publish it."""
        self.publish(signal, components, self.read(signal, components) + self.error(noise, bias))
