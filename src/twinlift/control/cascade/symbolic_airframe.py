"""The airframe of a rigid vehicle without a wing, while some of its keys are symbols."""

from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.authority import Actuation, Authority
from twinlift.kernel import Array, Expr, column
from twinlift.plant.design_numbers import DesignNumbers, Irregular, SymbolicTrims
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Values, Vehicle
from twinlift.schema import EULER, Triple


class SymbolicAirframe(Airframe):
    """Its figures are expressions in the keys and the design's numbers, so one law serves all."""

    def __init__(
        self,
        vehicle: Vehicle,
        position: Triple,
        nominal: Airframe,
        numbers: DesignNumbers,
        trims: SymbolicTrims,
    ) -> None:
        self._nominal, self._numbers, self._trims = nominal, numbers, trims
        super().__init__(vehicle, position)

    def _find_hover(self, position: Triple) -> None:
        vehicle, there = self.vehicle, Flying(position=position).base
        self.mass = vehicle.inertia().mass
        self.wind = self._value(vehicle.wind_W, there, {})
        self.hover = self._trims.trim(
            Flying((*ca.vertsplit(self.wind),), position), self._nominal.hover
        )
        commands = {name: command.limited(ca.SX(0)) for name, command in vehicle.commands.items()}
        rest = ca.vertsplit(self._value(vehicle.starts, {"attitude.w": 1}, commands))
        at_rest = dict(zip(vehicle.x, rest, strict=True))
        self.gyration = self._value(vehicle.inertia().gyration, at_rest, commands)
        self.wrench_scale = self.mass * self.gravity * column([1] * 3 + [self.gyration] * 3)

    def _find_inertia(self) -> None:
        self.felt = self._nominal.felt  # With no free joint and no payload, it adds nothing.
        self.inertia = self._in_hover(self.vehicle.inertia().central_tensor)

    def _value(self, expression: Expr, state: Values, commands: Values) -> Expr:
        x, u = self.vehicle.x, self.vehicle.u
        point = column([*(state.get(n, 0) for n in x), *(commands.get(n, 0) for n in u)])
        return ca.substitute(self.vehicle.ideal(expression), column([x.symbols, u.symbols]), point)

    def _in_hover(self, expression: Expr) -> Expr:
        return self._value(expression, self.hover.state, self.hover.commands)

    @cached_property
    def inertia_and_inverse(self) -> tuple[Expr, Expr]:
        return self.inertia, ca.inv(self.inertia)

    @cached_property
    def slow(self) -> list[str]:
        return self._nominal.slow

    @cached_property
    def authorities(self) -> dict[str, Authority]:
        slow = [name in self.slow for name in self.vehicle.u]

        def figures(*arrays: Array) -> Array:
            if not np.array_equal((actuation := Actuation(False, *arrays)).slow, slow):
                raise Irregular
            return actuation.authorities()

        rows = ca.vertsplit(self._numbers.computed(figures, self._actuation_terms(), 20), 5)
        axes = ("lift", *EULER)
        return {axis: Authority(*ca.vertsplit(row)) for axis, row in zip(axes, rows, strict=True)}
