"""The inner loops, which turn an attitude setpoint into a demanded moment."""

from collections.abc import Sequence
from typing import Annotated

import casadi as ca

from twinlift.control.cascade.airframe import PHASE_CROSSOVER, Airframe
from twinlift.control.cascade.authority import Authority
from twinlift.control.cascade.observer import MomentumObserver
from twinlift.control.gains import AngularRate, Gain, GainOrZero, IntegralGain, as_gains, limit_norm
from twinlift.control.law import Law
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import conjugate, cross, multiply
from twinlift.schema import EULER, Quantity, Table, key

_Limit = Annotated[Expr, Quantity("rad/s^2", above=0)]
_IntegralLimit = Annotated[Expr, Quantity("rad/s^2", at_least=0)]


class AttitudeAxisGains(Table):
    """The loops about one body axis. Defaults follow from the vehicle's lags and authority."""

    angle_p: Gain = key("Proportional gain from attitude error to rate setpoint", None)
    rate_p: Gain = key("Proportional gain from rate error to angular acceleration", None)
    rate_i: IntegralGain = key("Integral gain from rate error to angular acceleration", None)
    observer: GainOrZero = key("Bandwidth of the estimate of the unmodelled moment", None)
    max_rate: AngularRate = key("Limit on the rate setpoint", None)
    max_acceleration: _Limit = key("Limit on the proportional term of the rate loop", None)
    max_integral: _IntegralLimit = key("Limit on the integral term of the rate loop", None)


def _default_gains(
    authority: Authority, delay: Expr, gyro_delay: Expr, winged: bool
) -> dict[str, Expr]:
    """Put the crossover as high as the loop's delay and the actuators' speed allow."""
    rate_p = ca.fmin(0.5 / delay, 2.5 * authority.jerk ** (1 / 3))
    # A heavy nacelle's reaction raises the loop's gain where its phase passes 180°.
    rate_p = ca.fmin(
        rate_p, 0.5 / delay / (1 + (PHASE_CROSSOVER * authority.reaction_time / delay) ** 2)
    )
    angle_p = rate_p / 3.5
    # Above 2 jerk / rate_p, the acceleration cannot be removed before the rate overshoots.
    removable = 1.3 * authority.jerk / rate_p
    acceleration = ca.fmin(0.5 * authority.acceleration, removable)
    # A wind can turn a wing as hard as the rotors can, so they may then give up lift to hold it.
    most = ca.fmin(1.5 * authority.acceleration, removable) if winged else acceleration
    return {
        "angle_p": angle_p,
        "rate_p": rate_p,
        "rate_i": rate_p**2 / 20,
        "observer": ca.fmin(0.5 * rate_p, 0.12 / gyro_delay),
        "max_rate": ca.fmin(0.8 * acceleration / angle_p, angle_p),
        "max_acceleration": most,
        "max_integral": 0.5 * authority.acceleration,
    }


def attitude_error(q_WB: Expr, setpoint: Expr) -> Expr:
    """Split the quaternion error into a tilt of the z axis and a rotation about it, in body axes.

    Each part is twice the sine of its half angle. The thrust then comes upright by the shortest
    way, however slow the yaw loop is.
    """
    w, x, y, z = ca.vertsplit(multiply(conjugate(q_WB), setpoint))
    w = w + ca.copysign(1e-9, w)  # When exactly upside down, any direction of tilt will do.
    scale = 2 / ca.sqrt(w * w + z * z)
    return scale * column([w * x - y * z, w * y + x * z, ca.copysign(1, w) * z])


class AttitudeController:
    """A P loop on attitude around a PI loop on rate, with tilt given priority over yaw.

    This is the structure of PX4's multicopter attitude control. See docs/cascade.md.
    """

    def __init__(
        self,
        law: Law,
        airframe: Airframe,
        tables: Sequence[AttitudeAxisGains],
        delay: Expr,
        gyro_delay: Expr,
    ) -> None:
        self._law, (self._inertia, self._inverse) = law, airframe.inertia_and_inverse
        winged, authorities = bool(airframe.vehicle.fixed_wings), airframe.authorities
        defaults = {
            axis: _default_gains(authorities[axis], delay, gyro_delay, winged) for axis in EULER
        }
        # If roll or pitch takes the servos away, nothing stops a yaw rate, so keep that rate low.
        for limit, ratio in (("max_rate", 0.6), ("max_acceleration", 1.0)):
            roll, pitch, yaw = (defaults[axis][limit] for axis in EULER)
            defaults["yaw"][limit] = ca.fmin(yaw, ratio * ca.fmin(roll, pitch))
        self.default_lag = 1 / ca.fmin(defaults["roll"]["angle_p"], defaults["pitch"]["angle_p"])
        """The time constant of the closed roll and pitch loops, under the default gains."""
        pairs = zip(EULER, tables, strict=True)
        self.gains = [as_gains(law, axis, table, **defaults[axis]) for axis, table in pairs]

    def gain(self, name: str) -> Expr:
        return column(getattr(gains, name) for gains in self.gains)

    def rate_setpoint(self, error: Expr, feedforward: Expr) -> Expr:
        """Limit roll and pitch together, to keep the tilt's direction. Yaw waits for the tilt."""
        max_rate = self.gain("max_rate")
        relative = (self.gain("angle_p") / max_rate) * error
        upright = ca.fmax(1 - ca.sumsqr(error[:2]), 0) ** 2
        limited = column([limit_norm(relative[:2], 1), upright * limit_norm(relative[2], 1)])
        return max_rate * limited + upright * feedforward

    def yaw_priority(self, rate: Expr) -> Expr:
        """A factor on the allocator's yaw weight, which rises when the vehicle starts to spin."""
        return ca.fmin(1 + (rate[2] / self.gains[2].max_rate) ** 4, 10)

    def acceleration(self, moment: Expr) -> Expr:
        return self._inverse @ moment

    def estimate_disturbance(self, rate: Expr, trim_moment: Expr) -> Expr:
        """The unmodelled angular acceleration. It starts as that which `trim_moment` balances."""
        start, bandwidth = -self.acceleration(trim_moment), self.gain("observer")
        self._observer = MomentumObserver(
            self._law, "observer", rate, bandwidth, start, EULER, "rad/s^2"
        )
        self._gyroscopic = cross(rate, self._inertia @ rate)
        return self._observer.estimate

    def observe(self, modelled_moment: Expr, grounded: Expr) -> None:
        self._observer.update(self.acceleration(modelled_moment - self._gyroscopic), grounded)

    def moment(self, rate_setpoint: Expr, rate: Expr, disturbance: Expr) -> Expr:
        """The demanded moment, which also cancels the angular acceleration `disturbance`."""
        limit = self.gain("max_acceleration")
        self._integral = self._law.state("integral", None, EULER, "rad/s^2")
        self._error = rate_setpoint - rate
        unlimited = self.gain("rate_p") * self._error
        proportional = clamp(unlimited, -limit, limit)
        self._excess = unlimited - proportional
        # The loop is broken here, so that a gain margin is one of `rate_p` and `rate_i`.
        feedback = ca.vertsplit(self._inertia @ (proportional + self._integral))
        moment = column(map(self._law.probe, EULER, feedback))
        return moment - self._inertia @ disturbance + self._gyroscopic

    def integrate(self, saturation: Expr, reset: Expr) -> None:
        """Step the integrators. For anti-windup, none grows in the direction of its saturation."""
        saturation = ca.if_else(self._excess == 0, saturation, self._excess)
        step = self._law.period * (self.gain("rate_i") * self._error)
        step, limit = ca.if_else(step * saturation > 0, 0, step), self.gain("max_integral")
        integral = clamp(self._integral + step, -limit, limit)
        self._law.update(self._integral, ca.if_else(reset, 0, integral))
