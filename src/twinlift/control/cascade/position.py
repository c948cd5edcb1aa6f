"""The outer loops, which turn the reference motion into a demanded acceleration."""

import casadi as ca

from twinlift.control.cascade.airframe import Airframe
from twinlift.control.gains import Acceleration, Gain, GainOrZero, IntegralGain, Speed
from twinlift.control.law import Law
from twinlift.control.reference import Reference, ReferenceModel
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.schema import NED, Table, key

HORIZONTAL, VERTICAL = NED[:2], NED[2:]


class PositionGains(Table):
    """The horizontal or the vertical loops. Defaults follow from the attitude loops and thrust."""

    bandwidth: Gain = key("Natural frequency of the reference model", None)
    max_speed: Speed = key("Greatest speed at which the reference approaches a position", None)
    max_acceleration: Acceleration = key("Acceleration limit of the reference after a jump", None)
    position_p: GainOrZero = key("Proportional gain from position error to velocity", None)
    velocity_p: Gain = key("Proportional gain from velocity error to acceleration", None)
    velocity_i: IntegralGain = key("Integral gain from velocity error to acceleration", None)
    max_correction: Acceleration = key("Limit on the proportional and on the integral term", None)

    def max_error(self) -> tuple[Expr, Expr]:
        """The position and velocity errors beyond which the reference waits for the vehicle."""
        speed = self.max_correction / self.velocity_p
        return speed / (self.position_p + 0.01 * self.velocity_p), 2 * speed


def _default_gains(velocity_p: Expr, max_correction: Expr, max_speed: Expr) -> dict[str, Expr]:
    return {
        "bandwidth": velocity_p,
        "max_speed": max_speed,
        "max_acceleration": max_correction / 2,
        "position_p": velocity_p / 3,
        "velocity_p": velocity_p,
        "velocity_i": velocity_p**2 / 6,
        "max_correction": max_correction,
    }


def default_horizontal(airframe: Airframe, lag: Expr) -> dict[str, Expr]:
    """Correct an error with a tilt of at most 22°, or less if there is little spare thrust."""
    spare = airframe.authorities["lift"].acceleration
    return _default_gains(0.55 / lag, ca.fmin(0.4 * airframe.gravity, 2 * spare), 5.0)


def default_vertical(airframe: Airframe, delay: Expr) -> dict[str, Expr]:
    lift = airframe.authorities["lift"]
    velocity_p = ca.fmin(0.2 / delay, lift.jerk ** (1 / 3))
    return _default_gains(velocity_p, ca.fmin(0.4 * airframe.gravity, lift.acceleration), 2.5)


def follow_mission(
    law: Law, model: ReferenceModel, gains: PositionGains, bounds: tuple[Expr, Expr] | None = None
) -> Reference:
    """Step a reference model straight toward the mission, with its velocity within `bounds`."""
    setpoint = model.velocity_setpoint(gains.max_speed, gains.max_acceleration)
    feedforward = law.wanted("acceleration", model.axes)
    if bounds:
        feedforward *= ca.logic_and(bounds[0] <= setpoint, setpoint <= bounds[1])
        setpoint = clamp(setpoint, *bounds)
    correction = model.correction(setpoint - model.predicted_velocity, gains.max_acceleration)
    return model.advance(correction, feedforward, gains.max_error())
