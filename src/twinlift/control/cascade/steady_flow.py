"""The inflows and wakes at their steady values, which is how the allocator takes them."""

from collections.abc import Callable

import casadi as ca

from twinlift.assembly import Role
from twinlift.kernel import Array, Expr, column
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Vehicle

_NEWTON_STEPS = 3
"""Toward the steady value of an inflow, from a guess that is exact in hover."""


class SteadyFlow:
    """Its results are ideal expressions, in which every actuator is at rest."""

    def __init__(
        self, vehicle: Vehicle, actuators: Expr, in_hover: Callable[[Expr], Array]
    ) -> None:
        self._vehicle, self._actuators = vehicle, actuators
        states = [vehicle.states[name] for name in vehicle.named(Role.INFLOW)]
        self._inflow = column(s.symbol for s in states)
        starts = column(s.start if s.estimate is None else s.estimate for s in states)
        self._samples, self._wakes = column(vehicle.wake_samples), ca.SX(0, 1)
        self._frozen = ca.SX.sym("wake", self._samples.numel())
        self._guess = self._inflow
        if states or vehicle.wake_samples:
            self._wakes = self._at_rest(vehicle.ideal(self._samples))
            self._rates = self._at_rest(column(s.derivative for s in states))
            self._slopes = ca.jacobian(self._rates, self._inflow)
            self._guess = self._at_rest(starts) + in_hover(self._inflow - starts)
        if states:
            self._improved = ca.cse(self._inflow - ca.solve(self._slopes, self._rates))

    def _at_rest(self, expression: Expr) -> Expr:
        """With symbols for the wakes. A servo without mass has a rate that its command sets."""
        held, results = (column(pair[i] for pair in self._vehicle.wake_results) for i in (0, 1))
        expression = ca.substitute(ca.SX(expression), held, results)
        ideal = self._vehicle.ideal(ca.substitute(expression, self._samples, self._frozen))
        return ca.substitute(ideal, self._vehicle.u.symbols, self._actuators)

    def _given(self, expression: Expr, steps: int) -> Expr:
        """With the inflows after so many of Newton's steps, and the wakes that they make."""
        if not ca.depends_on(expression, flow := column([self._inflow, self._frozen])):
            return expression
        return ca.substitute(expression, flow, self._steady(steps))

    @kept
    def _steady(self, steps: int) -> Expr:
        inflow = self._guess
        if steps and inflow.numel():
            inflow = self._given(self._improved, steps - 1)
        return column([inflow, ca.substitute(self._wakes, self._inflow, inflow)])

    def settled(self, expression: Expr, steps: int = _NEWTON_STEPS) -> Expr:
        return self._given(self._at_rest(expression), steps)

    def without_wakes(self, expression: Expr) -> Expr:
        calm = ca.substitute(self._at_rest(expression), self._frozen, 0 * self._frozen)
        return self._given(calm, _NEWTON_STEPS)

    def snapshot(self) -> Expr:
        """The steady wakes, and how far each steady inflow is from its first guess."""
        return self._given(column([self._frozen, self._inflow - self._guess]), 1)

    def near(self, expression: Expr, snapshot: Expr) -> Expr:
        """An expression with the wakes of a recent `snapshot`. Each inflow follows its rotor."""
        wakes, offsets = ca.vertsplit(snapshot, [0, self._frozen.numel(), snapshot.numel()])
        value = self._at_rest(expression)
        if self._inflow.numel():
            inflow = ca.substitute(self._improved, self._inflow, self._guess + offsets)
            value = ca.substitute(value, self._inflow, inflow)
        return ca.substitute(value, self._frozen, wakes)

    def linearised(self, expression: Expr) -> tuple[Expr, Expr]:
        """A vector and its Jacobian by the actuators, at a small part of the cost of `settled`.

        The Jacobian lets each inflow follow its rotor, and leaves out how the wakes change.
        """
        value = self._at_rest(expression)
        jacobian = ca.jacobian(value, self._actuators)
        if self._inflow.numel():
            driving = ca.horzcat(self._rates, ca.jacobian(self._rates, self._actuators))
            change = ca.jacobian(value, self._inflow) @ ca.solve(self._slopes, driving)
            value, jacobian = value - change[:, 0], jacobian - change[:, 1:]
        both = self._given(ca.horzcat(value, jacobian), 1)
        return both[:, 0], both[:, 1:]
