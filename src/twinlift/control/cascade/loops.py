"""What each loop of the cascade is given. A subclass of `Cascade` may replace any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.control.cascade.attitude import AttitudeAxisGains, AttitudeController
from twinlift.control.cascade.position import PositionGains
from twinlift.control.gains import clip_along, limit_norm
from twinlift.control.law import Law
from twinlift.control.reference import Reference
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import cross
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER


class PositionLoop:
    """The horizontal or the vertical loop, in world axes. Errors are reference less measurement."""

    def __init__(
        self,
        law: Law,
        axes: Sequence[str],
        gains: PositionGains,
        reference: Reference,
        trim: Expr,
        lag: Expr,
    ) -> None:
        self.axes, self.gains = axes, gains
        self.name = "vertical" if len(axes) == 1 else "horizontal"
        self.position_error = reference.position - law.measure("position", axes)
        self.velocity_error = reference.velocity - law.measure("velocity", axes)
        self.feedforward = reference.acceleration
        self.lag = lag
        """The time constant with which the vehicle's acceleration follows the demand."""
        self.integral = law.state("integral", trim, axes, "m/s^2")
        """An acceleration. It starts at what holds the trim."""
        self._law, self._rate, self._limited = law, ca.SX(len(axes), 1), 0

    @property
    def error(self) -> Expr:
        """The velocity error, with the velocity at which the position error is to be closed."""
        gains = self.gains
        approach = limit_norm(gains.position_p * self.position_error, gains.max_speed)
        return self.velocity_error + approach

    def demand(self, feedback: Expr, integral_rate: Expr = 0) -> Expr:
        """The feed-forward, the limited `feedback` and the integral, which has anti-windup."""
        limit = self.gains.max_correction
        self._rate, self._limited = self._rate + integral_rate, ca.sumsqr(feedback) > limit**2
        return self.feedforward + limit_norm(feedback, limit) + self.integral

    def integrate(self, saturation: Expr, reset: Expr, gain_scale: Expr = 1.0) -> None:
        """The cascade calls this. The integral does not grow along the `saturation` vector."""
        saturation = ca.if_else(self._limited, self._rate, saturation)
        step = clip_along(self._law.period * (gain_scale * self._rate), saturation)
        integral = limit_norm(self.integral + step, self.gains.max_correction)
        self._law.update(self.integral, ca.if_else(reset, 0, integral))


@dataclass(frozen=True)
class AttitudeLoop:
    """In body axes. Each error is twice the sine of half the angle from attitude to setpoint."""

    error: Expr
    feedforward: Expr
    """The rate at which the setpoint turns."""
    gains: Sequence[AttitudeAxisGains]
    builtin: Callable[[Expr, Expr], Expr]


@dataclass
class RateLoop:
    """In body axes. The attributes are described in docs/control-laws.md."""

    law: Law
    vehicle: Vehicle
    hover: Flying
    setpoint: Expr
    feedforward: Expr
    rate: Expr
    gains: Sequence[AttitudeAxisGains]
    inertia: Expr
    trim_moment: Expr
    disturbance: Expr
    on_ground: Expr
    actuators: Expr
    effectiveness: Expr
    present_moment: Expr
    actuator_lag: Expr
    sensor_lag: Expr
    reaction_times: Sequence[float]
    airspeed: Expr
    blend: Callable[[Expr], Expr]
    restoring_moment: Expr
    attitude: AttitudeController
    uses_builtin: bool = False

    def gain(self, name: str) -> Expr:
        """One key of `control.roll`, `control.pitch` and `control.yaw`, as a column."""
        return self.attitude.gain(name)

    def moment(self, acceleration: Expr) -> Expr:
        """The moment that gives this angular acceleration. The margins are found at this point."""
        feedback = column(map(self.law.probe, EULER, ca.vertsplit(self.inertia @ acceleration)))
        return feedback + cross(self.rate, self.inertia @ self.rate) + self.restoring_moment

    @cached_property
    def saturation(self) -> Expr:
        """The sign of the moment that the actuators could not give at the last tick, or 0."""
        return self.law.state("last_saturation", None, EULER)

    def builtin(self) -> Expr:
        self.uses_builtin = True
        moment = self.attitude.moment(self.setpoint, self.rate, self.disturbance)
        return moment + self.restoring_moment

    def integrate(self, saturation: Expr, reset: Expr) -> None:
        """The cascade calls this, once the allocator has run."""
        if self.uses_builtin:
            self.attitude.integrate(saturation, reset)
        if "saturation" in vars(self):
            self.law.update(self.saturation, saturation)
