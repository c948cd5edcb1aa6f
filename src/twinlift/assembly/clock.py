"""Parts of a vehicle that act at instants: sensors, delays, turbulence."""

import math
from typing import TYPE_CHECKING

import casadi as ca

from twinlift.assembly.structure import structural
from twinlift.errors import InputError
from twinlift.kernel import Expr, Struct

if TYPE_CHECKING:
    from twinlift.assembly.assembly import Assembly

MOST_TICKS = 500
"""The length of the longest delay line."""


class Clock:
    """Values that change at a fixed rate and are held in between. It first ticks at time zero."""

    def __init__(self, name: str, rate: float, time: Expr) -> None:
        self.name, self.rate = name, structural(rate)
        self.first = time == 0
        self.held, self.draws = Struct(), Struct()
        self.ideals: dict[str, Expr] = {}
        self.updates: list[tuple[Expr, Expr]] = []

    def hold(self, name: str, ideal: Expr) -> Expr:
        """A held value. Trim and linearisation see `ideal` in its place."""
        self.ideals[name] = ideal
        return self.held.add(name)

    def set(self, held: Expr, value: Expr) -> None:
        """At each tick, give a held value a new one, computed from those before the tick."""
        self.updates.append((held, value))

    def noise(self) -> Expr:
        """A standard normal number, drawn afresh at each tick from the run's seed."""
        return self.draws.add(f"{self.name}.{len(self.draws)}")

    def sampled(self, name: str, value: Expr) -> Expr:
        """`value` as it was at the last tick."""
        held = self.hold(name, value)
        self.set(held, value)
        return held

    def past(self, name: str, value: Expr, seconds: Expr, key: str) -> Expr:
        """At a tick, `value` as it was `seconds` ago, interpolated between ticks.

        Before the start it is taken to have been steady. The delay was written at `key`.
        """
        ticks = round(structural(seconds) * self.rate, 6)
        if ticks > MOST_TICKS:
            limit = f"{MOST_TICKS / self.rate:g} s, or {MOST_TICKS} samples"
            raise InputError(f"this delay is past the limit of {limit}. Check its unit", key)
        taps = [value]
        for age in range(math.ceil(ticks)):
            stage = self.hold(f"{name}.{age}", value)
            self.set(stage, taps[-1])
            taps.append(ca.if_else(self.first, value, stage))
        part = ticks % 1
        return part * taps[-1] + (1 - part) * taps[-2] if part else taps[-1]


def in_flight(vehicle: "Assembly") -> Expr:
    """1 in a flight and 0 in analysis: a factor for what trim must not see, such as the ground."""
    name = "idealised"
    clock = next((clock for clock in vehicle.clocks if clock.name == name), None)
    return 1 - (clock.held[name] if clock else vehicle.clock(name, 1.0).hold(name, 1.0))
