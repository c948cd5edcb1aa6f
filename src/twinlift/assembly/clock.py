"""Parts of a vehicle that act at instants: sensors, delays, turbulence."""

from typing import TYPE_CHECKING

import casadi as ca

from twinlift.kernel import Expr, Struct

if TYPE_CHECKING:
    from twinlift.assembly.assembly import Assembly


class Clock:
    """Values that change at a fixed rate and are held in between. It first ticks at time zero."""

    def __init__(self, name: str, rate: float, time: Expr) -> None:
        self.name, self.rate = name, rate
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

    def delayed(self, name: str, value: Expr, ticks: int, ideal: Expr) -> Expr:
        """Sample `value`, and hold the sample taken `ticks` ago. The first fills the line."""
        line = [self.hold(f"{name}.{age}", ideal) for age in range(ticks + 1)]
        for stage, newer in zip(line, [value, *line], strict=False):
            self.set(stage, value if newer is value else ca.if_else(self.first, value, newer))
        return line[-1]


def in_flight(vehicle: "Assembly") -> Expr:
    """1 in a flight and 0 in analysis: a factor for what trim must not see, such as the ground."""
    name = "idealised"
    clock = next((clock for clock in vehicle.clocks if clock.name == name), None)
    return 1 - (clock.held[name] if clock else vehicle.clock(name, 1.0).hold(name, 1.0))
