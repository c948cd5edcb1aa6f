"""What the cascade knows of a vehicle. All of it comes from the vehicle's own equations."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import casadi as ca
import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Triple

_FEEBLE = 1e-2
"""An axis with no authority gets this much, in SI, so that its gains stay finite."""


@dataclass(frozen=True)
class Authority:
    """What the actuators can do about one axis in hover, either way, leaving the others alone."""

    acceleration: float
    jerk: float


class Airframe:
    """A vehicle as seen from its hover in still air."""

    def __init__(self, vehicle: Vehicle, position: Triple) -> None:
        if vehicle.periodic or not vehicle.commands or not vehicle.gravity > 0:
            cause = "a cascade needs gravity, and actuators that hold a steady hover against it"
            raise InputError(cause, "control.kind")
        self.vehicle, self.mass, self.gravity = vehicle, vehicle.mass, float(vehicle.gravity)
        self.weight = self.mass * self.gravity
        self.units = self.weight * np.repeat([1, vehicle.gyration], 3)
        """The typical size of each row of a wrench."""
        self.wind = vehicle.value(vehicle.wind_W, Flying(position=position).base, {}).ravel()
        self._position = position
        self.hover = equilibrium(vehicle, self.at_airspeed(0))
        for name, command in vehicle.commands.items():
            if not ca.depends_on(self._wrench, command.actual):
                cause = f"a cascade cannot use {name}, which sets no force directly. A motor "
                raise InputError(f'{cause}needs input = "thrust"', command.range_key)
        self.inertia = self._in_hover(vehicle.inertia().central_tensor)

    def at_airspeed(self, speed: float) -> Flying:
        """Heading north through the air."""
        north, east, down = self.wind.tolist()
        return Flying((north + float(speed), east, down), self._position)

    def _in_hover(self, expression: Expr) -> Array:
        return self.vehicle.value(expression, self.hover.state, self.hover.commands)

    def wrench(self, actual: Expr, air_velocity_B: Expr = ORIGIN, omega_B: Expr = ORIGIN) -> Expr:
        """The air's force, and its moment about the centre of mass, in body axes."""
        return self._given(self._wrench, actual, air_velocity_B, omega_B)

    def thrust(self, name: str, actual: Expr, air_velocity_B: Expr) -> Expr:
        """What a thrust command gives, which for a propeller is less in moving air."""
        thrust = self.vehicle.ideal(self.vehicle.signals[name].value)
        return self._given(thrust, actual, air_velocity_B, ORIGIN)

    def _given(self, expression: Expr, actual: Expr, air_velocity_B: Expr, omega_B: Expr) -> Expr:
        """States that are not given, such as the bend of an arm, stay as they are in hover."""
        vehicle = self.vehicle
        actuators = column(command.actual for command in vehicle.commands.values())
        moving = column([actuators, vehicle.velocity_W, vehicle.omega_B, vehicle.q_WB])
        given = column([actual, vector(air_velocity_B) + self.wind, vector(omega_B), 1, 0, 0, 0])
        return self._frozen(ca.substitute(expression, moving, given))

    def _frozen(self, expression: Expr) -> Expr:
        x, u = self.vehicle.x, self.vehicle.u
        point = np.concatenate([x.pack(self.hover.state), u.pack(self.hover.commands)])
        return ca.substitute(expression, column([x.symbols, u.symbols]), ca.SX(point))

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


airframe_of = lru_cache(maxsize=16)(Airframe)
