"""What moves a vehicle one step on."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import casadi as ca

from twinlift.assembly import Role
from twinlift.kernel import Array, Expr, column, subroutine
from twinlift.mechanics.integration import rk4_change, turned, without_sines
from twinlift.mechanics.rotation import renormalised
from twinlift.plant.equilibrium import QUATERNION
from twinlift.plant.vehicle import Values, Vehicle
from twinlift.sim.tick import Tick

_INLINE_BELOW = 600
"""Four copies of a derivative this small compile quickly, and run faster than four calls."""


@dataclass(frozen=True)
class Advance:
    """The vehicle's state after a step."""

    state: Expr
    integrals: Expr
    """The integrals of the `integrands` over the step."""
    changes: Mapping[str, Expr] = field(default_factory=dict)
    """What the step adds to each state, if the engine knows that."""
    reads: Mapping[str, Expr] = field(default_factory=dict)
    """The ports whose symbols `state` uses."""


class Engine(Hashable, Protocol):
    """Equal engines share one compiled loop."""

    step_share: ClassVar[float]
    """Its step divided by the step that RK4 needs, for stability and for accuracy alike."""

    def for_vehicle(self, vehicle: Vehicle) -> "Engine":
        """The same kind of engine, for a vehicle that may differ from the one it was made for."""
        ...

    def advance(self, tick: Tick, integrands: Expr) -> Advance:
        """It may add blocks of its own to the tick. They run before the new state is taken."""
        ...

    def ports(self, state: Values, step: float) -> Mapping[str, Array | int]:
        """Begin a flight at this state, and return what to bind to the engine's ports."""
        ...


@dataclass(frozen=True)
class NativeEngine:
    """RK4 over the vehicle's own equations."""

    step_share: ClassVar[float] = 1.0

    def for_vehicle(self, vehicle: Vehicle) -> Engine:
        return self

    def advance(self, tick: Tick, integrands: Expr) -> Advance:
        (vehicle := tick.vehicle).require_tree()
        x, size = vehicle.x.symbols, len(vehicle.x)
        x_dot = tick.hoist(column([vehicle.x_dot, integrands]))
        servos = vehicle.x.indices(vehicle.named(Role.ACTUATOR))
        x_dot, symbols = without_sines(x_dot, angles := x[servos, 0])
        function = subroutine("derivative", [vehicle.time, x, symbols], x_dot, _INLINE_BELOW)
        sines, cosines = ca.sin(angles), ca.cos(angles)

        def derivative(t: Expr, y: Expr) -> Expr:
            return function(t, y[:size], turned(sines, cosines, y[servos, 0] - angles))

        start = column([x, ca.SX.zeros(integrands.numel())])
        change = rk4_change(derivative, vehicle.time, start, tick.step)
        change, integrals = ca.vertsplit(change, [0, size, start.numel()])
        after = x + change
        if vehicle.floating:
            attitude = vehicle.x.indices(QUATERNION)
            after[attitude] = renormalised(after[attitude])
        return Advance(after, integrals, dict(zip(vehicle.x, ca.vertsplit(change), strict=True)))

    def ports(self, state: Values, step: float) -> Mapping[str, Array | int]:
        return {}


NATIVE = NativeEngine()
