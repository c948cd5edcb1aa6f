"""Turn a mission's setpoints, which may jump, into a path that the vehicle can follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca

from twinlift.control.gains import clip_along, lag_step, limit_norm
from twinlift.control.law import Law
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import norm


@dataclass(frozen=True)
class Reference:
    """The motion that the vehicle should have now, in world axes."""

    position: Expr
    velocity: Expr
    acceleration: Expr


class ReferenceModel:
    """A critically damped second-order filter on the setpoint, with feed-forward and limits.

    `lag` is the time constant of the vehicle's acceleration. While `reset` is true, the model
    starts again from the measured motion. The equations are in docs/cascade.md.
    """

    def __init__(
        self, law: Law, axes: Sequence[str], bandwidth: Expr, lag: Expr = None, reset: Expr = 0
    ) -> None:
        self._law, self.axes, self._bandwidth, self._lag = law, axes, bandwidth, lag
        self._measured = law.measure("position", axes), law.measure("velocity", axes)
        self._states = [
            law.state("reference.position", self._measured[0], axes, "m"),
            law.state("reference.velocity", self._measured[1], axes, "m/s"),
        ]
        self.position = ca.if_else(reset, self._measured[0], self._states[0])
        self.velocity = ca.if_else(reset, self._measured[1], self._states[1])
        self.predicted_velocity = self.velocity
        if lag is not None:
            self._states.append(law.state("reference.acceleration", 0, axes, "m/s^2"))
            self._acceleration = ca.if_else(reset, 0, self._states[2])
            self.predicted_velocity = self.velocity + lag * self._acceleration

    def velocity_setpoint(self, max_speed: Expr, max_acceleration: Expr) -> Expr:
        """The mission's velocity, plus a velocity that removes the position error."""
        law, mission_velocity = self._law, self._law.wanted("velocity", self.axes)
        error = law.wanted("position", self.axes) - self.position
        if self._lag is not None:
            error += self._lag * (mission_velocity - self.velocity)
        holds = law.wanted("holds_position")
        error *= column(
            ca.fmax(holds, law.wanted("holds_height")) if axis == "down" else holds
            for axis in self.axes
        )
        # From this speed, half of the greatest acceleration can stop at the setpoint.
        speed_limit = ca.fmin(max_speed, ca.sqrt(max_acceleration * norm(error, 1e-6)))
        return mission_velocity + limit_norm(self._bandwidth / 2 * error, speed_limit)

    def correction(self, velocity_error: Expr, max_acceleration: Expr) -> Expr:
        """The acceleration that removes an error of the predicted velocity."""
        return limit_norm(2 * self._bandwidth * velocity_error, max_acceleration)

    def leak_along_track(self, weight: Expr) -> None:
        """Let the along-track error decay, so that only the speed and the track are held."""
        direction = self.velocity / norm(self.velocity, 1e-3)
        error = ca.dot(direction, self._measured[0] - self.position)
        step = weight * 4 * self._bandwidth * self._law.period * error
        self.position = self.position + step * direction

    def advance(self, correction: Expr, feedforward: Expr, max_error: Sequence[Expr]) -> Reference:
        """Step one tick. Position and velocity each wait if they lead by their `max_error`."""
        law, lagged = self._law, correction
        if self._lag is not None:
            lagged = lag_step(law, self._acceleration, correction, self._lag)
            law.update(self._states[2], lagged)
        velocity_step = law.period * (feedforward + lagged)
        steps = [law.period * (self.velocity + velocity_step / 2), velocity_step]
        for i, value in enumerate((self.position, self.velocity)):
            step = _limit_lead(steps[i], value - self._measured[i], max_error[i])
            law.update(self._states[i], value + step)
        law.signal("wanted.position", "m", self.position, self.axes)
        law.signal("wanted.velocity", "m/s", self.velocity, self.axes)
        return Reference(self.position, self.velocity, feedforward + correction)


def _limit_lead(step: Expr, lead: Expr, max_error: Expr) -> Expr:
    """North and east share one limit, so that no heading is favoured. Height has its own."""
    if step.numel() == 3:
        return column(_limit_lead(step[part], lead[part], max_error) for part in (slice(2), 2))
    return ca.if_else(ca.sumsqr(lead) < max_error**2, step, clip_along(step, lead))
