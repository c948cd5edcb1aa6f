"""The cascade's model of the vehicle. All of it comes from the vehicle's own equations."""

from functools import cached_property
from itertools import compress

import casadi as ca
import numpy as np

from twinlift.control.cascade.authority import Actuation, Authority
from twinlift.control.cascade.felt_inertia import FeltInertia
from twinlift.control.cascade.steady_flow import SteadyFlow
from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.mechanics.tree import composite_inertias
from twinlift.plant.equilibrium import Flying, northward, wrench_scale
from twinlift.plant.keeping import kept
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, Triple

PHASE_CROSSOVER = 1.3
"""The frequency at which the rate loop's phase passes 180°, times the loop's delay."""
_SENSING_DELAY = 0.03
"""In seconds: what the gyro's filter and the controller's period usually add to that delay."""


class Airframe:
    """A vehicle's force and moment as functions of its actuators, about a hover in still air.

    Its `inertia` and its centre of mass are those that the body feels. See `FeltInertia`.
    """

    def __init__(self, vehicle: Vehicle, position: Triple) -> None:
        if vehicle.periodic or not vehicle.commands or not vehicle.gravity > 0:
            cause = "a cascade needs gravity, and actuators that hold a steady hover against it"
            raise InputError(cause, "control.kind")
        self.vehicle, self.gravity, self._position = vehicle, float(vehicle.gravity), position
        self._find_hover(position)
        self.weight = self.mass * self.gravity
        self._actuators = column(command.actual for command in vehicle.commands.values())
        self._air_wrench = vehicle.wrench(load for load in vehicle.loads if load.from_air)
        self._lever = ca.skew(vehicle.inertia().center)
        self._find_inertia()
        self._flow = SteadyFlow(vehicle, self._actuators, self._in_hover)
        self._wrench = ca.densify(self._flow.settled(self._air_wrench))
        for name, command in vehicle.commands.items():
            if not ca.depends_on(self._wrench, command.actual):
                cause = f"a cascade cannot use {name}, which sets no force directly. A motor "
                raise InputError(f'{cause}needs input = "thrust"', command.range_key)

    def _find_hover(self, position: Triple) -> None:
        vehicle = self.vehicle
        self.mass, self.wrench_scale = vehicle.mass, wrench_scale(vehicle)
        self.wind = Flying(position=position).wind(vehicle)
        self.hover = equilibrium(vehicle, self.at_airspeed(0))

    def _find_inertia(self) -> None:
        vehicle = self.vehicle
        delay = max(float(c.lag + c.delay) for c in vehicle.commands.values())
        self.felt = FeltInertia(vehicle, self._in_hover, PHASE_CROSSOVER / (delay + _SENSING_DELAY))
        self.inertia = self._in_hover(vehicle.inertia().central_tensor)
        if not np.allclose(self.felt.spatial, self._in_hover(vehicle.inertia().spatial), 1e-9, 0):
            self._air_wrench[3:] += (self._lever - ca.DM(self.felt.lever)) @ self._air_wrench[:3]
            self.inertia, self._lever = self.felt.inertia, ca.DM(self.felt.lever)

    @cached_property
    def inertia_and_inverse(self) -> tuple[Expr, Expr]:
        """For a law, without the entries that are only rounding."""
        inverse = np.linalg.inv(self.inertia)
        return ca.sparsify(ca.DM(self.inertia), 1e-15), ca.sparsify(ca.DM(inverse), 1e-12)

    def at_airspeed(self, speed: float) -> Flying:
        return northward(speed, self.wind, self._position)

    @property
    def standing_height(self) -> Expr:
        """The height of the body's origin, when the landing gear just touches the ground."""
        return -self._in_hover(self.vehicle.clearance + self.vehicle.position_W[2])[0, 0]

    def _in_hover(self, expression: Expr) -> Array:
        return self.vehicle.value(expression, self.hover.state, self.hover.commands)

    def wrench(self, actuators: Expr, air_B: Expr = ORIGIN, omega_B: Expr = ORIGIN) -> Expr:
        """The aerodynamic force and moment about the centre of mass, at an air velocity `air_B`."""
        return self._at(self._wrench, actuators, air_B, omega_B)

    def linearised(self, actuators: Expr, air_B: Expr, omega_B: Expr) -> tuple[Expr, Expr]:
        """That wrench and its Jacobian by the actuators, in a form that is cheap at each tick."""
        both = self._at(ca.horzcat(*self._linearised), actuators, air_B, omega_B)
        return both[:, 0], both[:, 1:]

    @cached_property
    def _linearised(self) -> tuple[Expr, Expr]:
        return self._flow.linearised(ca.densify(self._air_wrench))

    @cached_property
    def _hover_jacobian(self) -> Array:
        return self._in_hover(ca.jacobian(self._wrench, self._actuators))

    @cached_property
    def wake_effect(self) -> Array:
        """What that Jacobian leaves out in hover: a wake on a wing undoes some of its rotor."""
        effect = self._hover_jacobian - self._in_hover(self._linearised[1])
        low, high = self.vehicle.limits
        return np.where(abs(effect) * (high - low) > 0.02 * self.wrench_scale[:, None], effect, 0)

    def jacobian_and_flow(self, actuators: Expr, air_B: Expr, omega_B: Expr) -> tuple[Expr, Expr]:
        """That Jacobian, and the steady flow that `wrench_near` takes."""
        parts = [self._linearised[1], self._flow.snapshot()]
        jacobian, flow = self._all_at(parts, actuators, air_B, omega_B)
        return jacobian, flow

    def wrench_near(self, flow: Expr, actuators: Expr, air_B: Expr, omega_B: Expr) -> Expr:
        """The wrench, at little cost, given the steady `flow` of a point close to this one."""
        symbols = ca.SX.sym("flow", flow.numel())
        wrench = self._flow.near(ca.densify(self._air_wrench), symbols)
        return ca.substitute(self._at(wrench, actuators, air_B, omega_B), symbols, flow)

    def gliding_force(self, air_B: Expr) -> Expr:
        """The force on the airframe alone, without its rotors or their wakes."""
        idle = column(self.vehicle.within_limits({}).values())
        return self._at(self._gliding_force, idle, air_B, ORIGIN)

    @cached_property
    def _gliding_force(self) -> Expr:
        return self._flow.without_wakes(self.vehicle.wrench(self.vehicle.gliding_loads)[:3])

    def thrust(self, name: str, actuators: Expr, air_B: Expr) -> Expr:
        """The true thrust for a thrust command. A propeller gives less in moving air."""
        thrust = self._flow.settled(self.vehicle.signals[name].value, steps=1)
        return self._at(thrust, actuators, air_B, ORIGIN)

    def _at(self, expression: Expr, actuators: Expr, air_B: Expr, omega_B: Expr) -> Expr:
        return self._all_at([expression], actuators, air_B, omega_B)[0]

    def _all_at(self, expressions: list[Expr], actuators: Expr, air_B: Expr, omega_B: Expr) -> Expr:
        """Substitute these values. Other states, such as an arm's bend, keep their hover values."""
        vehicle, x, u = self.vehicle, self.vehicle.x, self.vehicle.u
        symbols = column([self._actuators, vehicle.velocity_W, vehicle.omega_B, vehicle.q_WB])
        values = column([actuators, vector(air_B) + self.wind, vector(omega_B), 1, 0, 0, 0])
        hover = column([*map(self.hover.state.get, x), *map(self.hover.commands.get, u)])
        every = column([x.symbols, u.symbols])
        point = ca.substitute(ca.substitute(every, symbols, values), every, hover)
        return ca.substitute(expressions, [every], [point])

    def _actuation_terms(self) -> list[Expr]:
        """The arrays of an `Actuation`."""
        commands = [
            [
                c.low,
                c.high,
                self.hover.commands[n],
                c.lag,
                ca.inf if c.max_rate is None else c.max_rate,
            ]
            for n, c in self.vehicle.commands.items()
        ]
        inertias = column([self.mass, ca.diag(ca.SX(self.inertia))])
        axes = ca.horzcat(inertias, self.wrench_scale[2:]).T
        return [ca.horzcat(*map(column, commands)), self._hover_jacobian, self._momentum(), axes]

    @cached_property
    def _actuation(self) -> Actuation:
        arrays = (ca.DM(term).full() for term in self._actuation_terms())
        return Actuation(bool(self.vehicle.fixed_wings), *arrays)

    @cached_property
    def slow(self) -> list[str]:
        """The actuators that are too slow to hold the attitude."""
        return list(compress(self.vehicle.commands, self._actuation.slow))

    @cached_property
    def authorities(self) -> dict[str, Authority]:
        """The control authority in `lift`, `roll`, `pitch` and `yaw`."""
        rows = self._actuation.authorities().tolist()
        return {axis: Authority(*row) for axis, row in zip(("lift", *EULER), rows, strict=True)}

    def _momentum(self) -> Array:
        """The linear and angular momentum of what the actuators move, for a unit rate of each."""
        vehicle, total = self.vehicle, ca.SX.zeros(6, self._actuators.numel())
        for link, carried in composite_inertias(list(vehicle.links.values())).items():
            if (joint := link.joint) and not joint.free:
                angular, linear = link.wrench_at_root(*carried.times(*joint.motion(1)))
                angular -= self._lever @ linear
                gearing = ca.jacobian(ca.SX(joint.position), self._actuators)
                total += column([linear, angular]) @ gearing
        return self._in_hover(total)


airframe_of = kept(Airframe)
