"""The inner loops: from a wanted attitude to a wanted moment."""

from collections.abc import Sequence
from typing import Annotated

import casadi as ca

from twinlift.assembly.assembly import EULER
from twinlift.control.cascade.airframe import Airframe, Authority
from twinlift.control.gains import Integrator, as_gains
from twinlift.control.law import Law
from twinlift.control.reference import shortened
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import clamp, conjugate, cross, multiply
from twinlift.schema import Quantity, Table, key


class Turning(Table):
    """The loop about one body axis. Defaults follow from the vehicle's lags and authority."""

    angle_p: Annotated[Expr, Quantity("1/s", above=0)] = key(
        "Wanted rate over the attitude error", None
    )
    rate_p: Annotated[Expr, Quantity("1/s", above=0)] = key(
        "Wanted angular acceleration over the rate error", None
    )
    rate_i: Annotated[Expr, Quantity("1/s^2", at_least=0)] = key(
        "Wanted angular acceleration over the rate error's integral", None
    )
    max_rate: Annotated[Expr, Quantity("rad/s", above=0)] = key("Limit on the wanted rate", None)
    max_acceleration: Annotated[Expr, Quantity("rad/s^2", above=0)] = key(
        "Limit on the proportional part of the wanted angular acceleration", None
    )
    max_integral: Annotated[Expr, Quantity("rad/s^2", at_least=0)] = key(
        "Limit on its integral part", None
    )


def default_turning(authority: Authority, delay: Expr) -> dict[str, Expr]:
    """The crossover is as high as the loop's delay and the actuators' speed allow."""
    rate_p = ca.fmin(0.5 / delay, 2.5 * authority.jerk ** (1 / 3))
    angle_p = rate_p / 3.5
    # Above 2 jerk / rate_p, the acceleration cannot be taken back before the rate overshoots.
    acceleration = ca.fmin(0.5 * authority.acceleration, 1.3 * authority.jerk / rate_p)
    return {
        "angle_p": angle_p,
        "rate_p": rate_p,
        "rate_i": rate_p**2 / 20,
        "max_rate": ca.fmin(0.8 * acceleration / angle_p, angle_p),
        "max_acceleration": acceleration,
        "max_integral": 0.5 * authority.acceleration,
    }


def attitude_error(q_WB: Expr, wanted: Expr) -> Expr:
    """The quaternion error as a tilt of the z axis, then a turn about it, in body axes.

    Each part is twice the sine of its half angle. Splitting them lets the thrust come upright by
    the shortest way, however slow the heading is (Brescianini and D'Andrea, 2020).
    """
    w, x, y, z = ca.vertsplit(multiply(conjugate(q_WB), wanted))
    w = w + ca.copysign(1e-9, w)  # Upside down, any way up will do.
    scale = 2 / ca.sqrt(w * w + z * z)
    return scale * column([w * x - y * z, w * y + x * z, ca.copysign(1, w) * z])


class AttitudeLoops:
    """A proportional loop on the attitude around a proportional and integral one on the rate."""

    def __init__(
        self, law: Law, airframe: Airframe, tables: Sequence[Turning], delay: Expr
    ) -> None:
        self._law, self._inertia = law, ca.sparsify(ca.DM(airframe.inertia), 1e-15)
        defaults = {a: default_turning(airframe.authorities[a], delay) for a in EULER}
        # A turn whose servos are taken over by roll or pitch goes on unchecked, so keep it gentle.
        for limit, share in (("max_rate", 0.6), ("max_acceleration", 1.0)):
            roll, pitch, yaw = (defaults[axis][limit] for axis in EULER)
            defaults["yaw"][limit] = ca.fmin(yaw, share * ca.fmin(roll, pitch))
        self.default_lag = 1 / ca.fmin(defaults["roll"]["angle_p"], defaults["pitch"]["angle_p"])
        """By which the lean trails its demand, under the default gains."""
        self.gains = [
            as_gains(law, axis, table, **defaults[axis])
            for axis, table in zip(EULER, tables, strict=True)
        ]

    def _each(self, name: str) -> Expr:
        return column(getattr(gains, name) for gains in self.gains)

    def wanted_rate(self, error: Expr, feedforward: Expr) -> Expr:
        """Roll and pitch are limited together, so that the tilt keeps its direction.

        The heading waits while the tilt is far out, since both need the same servos.
        """
        most = self._each("max_rate")
        share = (self._each("angle_p") / most) * error
        upright = ca.fmax(1 - ca.sumsqr(error[:2]), 0) ** 2
        limited = column([shortened(share[:2], 1), upright * shortened(share[2], 1)])
        return most * limited + upright * feedforward

    def heading_urgency(self, rate: Expr) -> Expr:
        """It multiplies the allocator's weight on yaw. Heading can wait, but a spin cannot."""
        return ca.fmin(1 + (rate[2] / self.gains[2].max_rate) ** 4, 10)

    def moment(self, wanted_rate: Expr, rate: Expr, in_trim: Expr) -> Expr:
        """The wanted moment. `in_trim` is the one that the integrators hold at the start."""
        start, limit = ca.solve(self._inertia, in_trim), self._each("max_integral")
        self._integral = Integrator(self._law, "integral", start, limit, EULER, "rad/s^2")
        self._error, most = wanted_rate - rate, self._each("max_acceleration")
        asked = self._each("rate_p") * self._error
        proportional = clamp(asked, -most, most)
        self._excess = asked - proportional
        moment = self._inertia @ (proportional + self._integral.value)
        moment += cross(rate, self._inertia @ rate)
        return column(map(self._law.probe, EULER, ca.vertsplit(moment)))

    def integrate(self, saturation: Expr, grounded: Expr) -> None:
        blocked = ca.if_else(self._excess == 0, saturation, self._excess)
        self._integral.advance(self._each("rate_i") * self._error, blocked, grounded)
