"""Gain-scheduled LQR with integral action. The equations are in docs/baseline-laws.md.

One regulator holds the attitude, and is designed on the vehicle's linear models along the
conversion corridor. Others hold the position, and are designed on the lag of what they command.
"""

from typing import Literal

import casadi as ca
import numpy as np

from twinlift.control import Law
from twinlift.control.cascade import Cascade, PositionLoop, RateLoop
from twinlift.control.design import OperatingPoint, lqr, operating_points
from twinlift.control.gains import lag_step, low_pass
from twinlift.kernel import Array, Expr
from twinlift.kernel.curves import clamp
from twinlift.plant.equilibrium import RATE
from twinlift.schema import EULER, Positive, Table, key

_LAGS = (0.05, 0.2, 0.5, 1.0, 2.0)
"""The breakpoints of a position loop's schedule: its lag times its bandwidth."""
_TICK = 0.01
"""The period in a position loop's design, times its bandwidth. The loop is nearly continuous."""
_TRACKING = 1.2
"""The rate of the anti-windup, over `angle_p`."""
_FEEDBACK_LIMIT = 1.5
"""Times `max_acceleration`. In the cascade, the observer adds to that."""
_INTEGRAL_LIMIT = 6.0
"""Times `max_integral`. No observer shares the work, and the lag's state takes back a part."""


class Weights(Table):
    """State weights, with time in units of one over the bandwidth. The input's weight is 1."""

    integral: Positive = key("Weight on the integral of the error", 0.003)
    error: Positive = key("Weight on the error", 0.12)
    rate: Positive = key("Weight on the rate of the error", 0.05)


class AttitudeWeights(Weights):
    """The same for the attitude, whose integral has to reject gusts."""

    integral: Positive = key("Weight on the integral of the error", 0.03)
    error: Positive = key("Weight on the error", 0.3)
    rate: Positive = key("Weight on the rate of the error", 0.9)


class LoopWeights(Table):
    attitude: AttitudeWeights = key("Each axis's bandwidth is its `rate_p`", AttitudeWeights())
    horizontal: Weights = key("The bandwidth is `horizontal.velocity_p`", Weights())
    vertical: Weights = key("The bandwidth is `vertical.velocity_p`", Weights())


class ScheduledLqr(Cascade):
    """Gain-scheduled LQR with integral action, with the cascade's references and allocator."""

    kind: Literal["scheduled-lqr"] = "scheduled-lqr"  # type: ignore[assignment]
    weights: LoopWeights = key("The weights of the three regulators", LoopWeights())

    def horizontal_loop(self, law: Law, loop: PositionLoop) -> Expr:
        return self._position_loop(law, loop)

    def vertical_loop(self, law: Law, loop: PositionLoop) -> Expr:
        return self._position_loop(law, loop)

    def _position_loop(self, law: Law, loop: PositionLoop) -> Expr:
        weights = getattr(self.weights, loop.name)
        rows = [_regulator(np.zeros((1, 1)), np.ones(1), lag, weights, _TICK)[0] for lag in _LAGS]
        w = loop.gains.velocity_p
        k = law.schedule(f"lqr.{loop.name}", w * loop.lag, _LAGS, rows)

        applied = law.state(f"lqr.{loop.name}.applied", None, loop.axes, "m/s^2")
        feedback = w**2 * k[1] * loop.position_error + w * k[2] * loop.velocity_error
        feedback -= k[3] * applied
        demand = loop.demand(feedback, w**3 * k[0] / (1 + k[3]) * loop.position_error)
        limited = demand - loop.feedforward - loop.integral
        law.update(applied, lag_step(law, applied, limited, loop.lag))
        return demand

    def rate_loop(self, law: Law, loop: RateLoop) -> Expr:
        lag = loop.actuator_lag + loop.sensor_lag
        points = operating_points(loop.vehicle, loop.hover)
        matrices = [self._attitude_gain(law, loop, law.at_own_gains(lag), at) for at in points]
        K = law.schedule("lqr.attitude", loop.airspeed, [at.airspeed for at in points], matrices)
        by_integral, by_angle, by_rate, by_lag, damping = ca.horzsplit(K, 3)
        integral = law.state("lqr.integral", None, EULER, "rad/s^2")
        applied = law.state("lqr.applied", None, EULER, "rad/s^2")

        static = 1 + ca.diag(by_lag)
        limit = _FEEDBACK_LIMIT * static * loop.gain("max_acceleration")
        feedback = _within(by_rate @ (loop.setpoint - loop.rate), limit)
        feedback += integral - by_lag @ applied
        moment = loop.moment(feedback) + loop.trim_moment
        # The allocator adds what holds the rate setpoint against the air's damping.
        turning, angle_p = loop.setpoint - loop.feedforward, loop.gain("angle_p")
        total = feedback - damping @ turning
        law.update(applied, applied + law.period / (lag + law.period / 2) * (total - applied))

        # The integrator comes after the gains, so a change of gain causes no jump. It also holds
        # the rest of the feedback on the angle, so that a step of the setpoint does not overshoot.
        rest = by_angle - (by_rate - damping) @ ca.diag(angle_p)
        rate = by_integral @ (turning / angle_p) + rest @ (loop.feedforward - loop.rate)
        # Anti-windup by back-calculation: the integral follows what saturated actuators do give.
        expected = low_pass(law, "lqr.moment", moment, loop.actuator_lag, EULER, "N*m")
        shortfall = ca.inv(loop.inertia) @ (expected - loop.present_moment)
        rate -= ca.fabs(loop.saturation) * _TRACKING * static * angle_p * shortfall
        after = _within(integral + law.period * rate, _INTEGRAL_LIMIT * loop.gain("max_integral"))
        law.update(integral, (1 - loop.on_ground) * after)
        return moment

    def _attitude_gain(self, law: Law, loop: RateLoop, lag: float, point: OperatingPoint) -> Array:
        """The gain, and beside it the air's damping.

        The design does not rely on the air's stiffness, which is lost when the wing stalls.
        """
        damping = float(loop.blend(point.airspeed)) * point.model.reduced(RATE).A
        bandwidths = np.array([law.at_own_gains(gains.rate_p) for gains in loop.gains])
        gain = _regulator(damping, bandwidths, lag, self.weights.attitude, law.period)
        return np.hstack([gain, damping])


def _regulator(
    damping: Array, bandwidths: Array, lag: float, weights: Weights, period: float
) -> Array:
    """The gain on the integral, the error, its rate and the lagged acceleration of some axes."""
    n = len(bandwidths)
    A, B = np.eye(4 * n, k=n), np.eye(4 * n, n, k=-3 * n) / lag
    A[2 * n : 3 * n, 2 * n : 3 * n], A[3 * n :, 3 * n :] = damping, -np.eye(n) / lag
    terms = (weights.integral, 6), (weights.error, 4), (weights.rate, 2), (0, 0)
    Q = np.concatenate([weight * bandwidths**power for weight, power in terms])
    return lqr(A, B, Q, np.ones(n), period)


def _within(value: Expr, limit: Expr) -> Expr:
    return clamp(value, -limit, limit)
