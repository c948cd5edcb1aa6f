"""What the cascade knows of a vehicle. All of it comes from the vehicle's own equations."""

from dataclasses import dataclass, replace
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.rotation import ORIGIN
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle

_FEEBLE = 1e-2
"""An axis with no authority gets this much, in SI, so that its gains stay finite."""


@dataclass(frozen=True)
class Authority:
    """What the actuators can do about one axis in hover, either way, leaving the others alone."""

    acceleration: float
    jerk: float


class Airframe:
    """A vehicle as seen from its hover in still air."""

    def __init__(self, vehicle: Vehicle, flying: Flying) -> None:
        if vehicle.periodic or not vehicle.commands or not vehicle.gravity > 0:
            cause = "a cascade needs gravity, and actuators that hold a steady hover against it"
            raise InputError(cause, "control.kind")
        self.vehicle, self.mass, self.gravity = vehicle, vehicle.mass, float(vehicle.gravity)
        self.weight = self.mass * self.gravity
        self.units = self.weight * np.repeat([1, vehicle.gyration], 3)
        """The typical size of each row of a wrench."""
        self.wind = vehicle.value(vehicle.wind_W, flying.base, {}).ravel()
        drifting = replace(flying, velocity=tuple(self.wind.tolist()), fixed=())
        self.hover = equilibrium(vehicle, drifting)
        self.inertia = self._in_hover(vehicle.inertia().central_tensor)

    def _in_hover(self, expression: Expr) -> Array:
        return self.vehicle.value(expression, self.hover.state, self.hover.commands)

    def wrench(self, actual: Expr, air_velocity_B: Expr = ORIGIN, omega_B: Expr = ORIGIN) -> Expr:
        """The air's force, and its moment about the centre of mass, in body axes.

        States that are not given, such as the bend of an arm, stay as they are in hover.
        """
        vehicle = self.vehicle
        level = {"attitude.w": 1.0, "attitude.x": 0.0, "attitude.y": 0.0, "attitude.z": 0.0}
        point = {**self.hover.state, **level} | {
            f"command.{name}": value for name, value in self.hover.commands.items()
        }
        moving = column([*(c.actual for c in vehicle.commands.values()), vehicle.velocity_W])
        moving = column([moving, vehicle.omega_B])
        given = column([actual, column([air_velocity_B]) + self.wind, omega_B])
        point |= {
            symbol.name(): v for symbol, v in zip(moving.nonzeros(), given.nonzeros(), strict=True)
        }
        symbols = column([vehicle.x.symbols, vehicle.u.symbols])
        values = column(point[symbol.name()] for symbol in symbols.nonzeros())
        return ca.substitute(self._wrench, symbols, values)

    @cached_property
    def _wrench(self) -> Expr:
        vehicle = self.vehicle
        return ca.densify(vehicle.ideal(vehicle.wrench(x for x in vehicle.loads if x.from_air)))

    @cached_property
    def authorities(self) -> dict[str, Authority]:
        """Of `lift`, `roll`, `pitch` and `yaw`."""
        commands, (low, high) = self.vehicle.commands.values(), self.vehicle.limits
        at_hover, span = self.vehicle.u.pack(self.hover.commands), high - low
        room = np.maximum(np.minimum(high - at_hover, at_hover - low), 0.01 * span)
        pace = room / np.maximum([float(c.lag) for c in commands], 1e-3)
        pace = np.minimum(pace, [float(c.max_rate or np.inf) for c in commands])

        slopes = self._in_hover(ca.jacobian(self._wrench, column(c.actual for c in commands)))
        B = slopes[2:] * span / self.units[2:, None]
        moves = np.linalg.pinv(B, rcond=1e-4)
        yields = np.diag(B @ moves) * self.units[2:] / [self.mass, *np.diag(self.inertia)]

        def within(limits: Array) -> Array:
            strain = (np.abs(moves) * (span / limits)[:, None]).max(axis=0)
            return np.maximum(yields / np.maximum(strain, 1e-9), _FEEBLE)

        axes = zip(("lift", "roll", "pitch", "yaw"), within(room), within(pace), strict=True)
        return {axis: Authority(float(a), float(j)) for axis, a, j in axes}
