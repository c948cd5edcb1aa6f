"""Means over the whole wingbeats in the second half of a flight, kept inside the loop."""

import math

import casadi as ca

from twinlift.kernel import Expr, Program, Struct, column
from twinlift.plant.vehicle import Vehicle


class Means:
    """Latches the time and the integrals at the first and the last beat's end after half time.

    A vehicle with no wingbeat counts every step as a beat.
    """

    def __init__(self, vehicle: Vehicle, program: Program) -> None:
        self._vehicle = vehicle
        settings = Struct()
        self._from = settings.add("means.from")
        program.constants(settings)
        names = ["time", *vehicle.averages]
        self._first = program.memory.vector("means.first", names)
        self._last = program.memory.vector("means.last", names)
        self._begun = program.memory.add("means.begun")
        change = self._last - self._first
        self.values = {
            f"mean_{name}": change[1 + i] / change[0] for i, name in enumerate(vehicle.averages)
        }
        """Each is NaN until a whole beat has passed."""

    def updates(self, after: Expr, time: Expr) -> list[tuple[Expr, Expr]]:
        """The latches, given the state and time after a step, before the phase is wrapped."""
        vehicle = self._vehicle
        if not vehicle.averages:
            return []
        rows = [vehicle.x.index(f"integral.{name}") for name in vehicle.averages]
        old, new = column([vehicle.time, vehicle.x.symbols[rows]]), column([time, after[rows]])
        due = time >= self._from
        if vehicle.phase is not None:
            phase = after[vehicle.x.index(vehicle.phase.name())]
            new = old + (math.tau - vehicle.phase) / (phase - vehicle.phase) * (new - old)
            due = ca.logic_and(due, wraps(phase))
        return [
            (self._first, ca.if_else(due > self._begun, new, self._first)),
            (self._last, ca.if_else(due, new, self._last)),
            (self._begun, ca.fmax(self._begun, due)),
        ]


def wraps(phase: Expr) -> Expr:
    """Whether a beat has ended. The margin keeps rounding from losing a flight's last beat."""
    return phase >= math.tau - 1e-9
