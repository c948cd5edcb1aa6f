"""The allocator's model in moving air, whose costly part is refreshed at a slow rate."""

import casadi as ca

from twinlift.assembly import CommandRole
from twinlift.control.cascade.airframe import Airframe
from twinlift.control.gains import countdown
from twinlift.control.law import Law
from twinlift.kernel import Expr, column, gated
from twinlift.mechanics.rotation import ORIGIN, vector

_REFRESH_RATE = 20.0
"""In Hz. It is fast beside a conversion, and beside the lag of a wake."""


class Effectiveness:
    """The wrench at every tick, with the wakes and the Jacobian as they were at the last refresh.

    A steady flight refreshes at once, so analysis sees no lag in them.
    """

    def __init__(self, law: Law, airframe: Airframe, actuators: Expr, air_B: Expr) -> None:
        self._law, self._airframe, self._point = law, airframe, [actuators, air_B]
        self._symbols = [ca.SX.sym("point", size) for size in (actuators.numel(), 3, 3)]
        every = max(1, round(1 / (_REFRESH_RATE * law.period)))
        _, self._due = countdown(law, "model.ticks_to_refresh", every)

    def zero_thrust_commands(self) -> dict[str, Expr]:
        """For each rotor, about the command at which it gives no thrust in this air."""
        vehicle, (actuators, air_B, _) = self._airframe.vehicle, self._symbols
        if not (names := vehicle.commands_with(CommandRole.THRUST)):
            return {}
        thrusts = column(self._airframe.thrust(name, actuators, air_B) for name in names)
        held = self._held("zero_thrust", actuators[vehicle.u.indices(names)] - thrusts, ORIGIN)
        return dict(zip(names, ca.vertsplit(held), strict=True))

    def linearised(self, omega_B: Expr) -> tuple[Expr, Expr]:
        """The aerodynamic force and moment, and their Jacobian by the actuators."""
        jacobian, flow = self._airframe.jacobian_and_flow(*self._symbols)
        held = self._held("linearised", column([*jacobian.nonzeros(), flow]), omega_B)
        entries, flow = ca.vertsplit(held, [0, jacobian.nnz(), held.numel()])
        wrench = self._airframe.wrench_near(flow, self._point[0], self._point[1], omega_B)
        return wrench, ca.SX(jacobian.sparsity(), entries)

    def _held(self, name: str, value: Expr, omega_B: Expr) -> Expr:
        law, point = self._law, column([*self._point, vector(omega_B)])
        held = law.state(f"model.{name}", None, map(str, range(value.numel())))
        value = ca.cse(value)  # Analysis interprets this graph many times, so it should be short.
        return law.update(held, gated(self._due, column(self._symbols), point, value, held))
