"""Steer onto a line at a constant airspeed, with turns that are planned for the wind.

A turn at a constant rate is a circle in the air, and so a trochoid over the ground. The law
predicts how far from the line such a turn would end, and steers that distance to zero. Near the
line it becomes a damped second-order loop. The equations are in docs/missions.md.
"""

import math

import casadi as ca

from twinlift.control.cascade.angles import (
    Triangle,
    bearing,
    to_right,
    unit,
    wind_triangle,
    wrap_pi,
)
from twinlift.control.gains import cross_2d, limit_norm
from twinlift.kernel import Expr
from twinlift.kernel.block import Block
from twinlift.kernel.curves import clamp

FREQUENCY, _DAMPING = 0.55, 0.85
"""Of the loop near the line, in rad/s."""
_LOOK_AHEAD = 2 * _DAMPING / FREQUENCY
_ROLL_TIME = 1.0
"""In seconds, from level flight to the bank of the tightest turn."""
_PLANNED = 0.85
"""The share of the greatest turn rate that a turn is planned with."""
_MOST_WIND = 0.85
"""As a share of the airspeed. In more, the wind triangle could have no solution."""


def triangle(direction: Expr, airspeed: Expr, wind: Expr) -> Triangle:
    return wind_triangle(direction, airspeed, limit_norm(wind, _MOST_WIND * airspeed))


class Steering:
    """Keeps the commanded course, and turns it at a limited rate."""

    def __init__(
        self, block: Block, restart: Expr, first: Expr, airspeed: Expr, wind: Expr, limit: Expr
    ) -> None:
        """While `restart` holds, the course is `first`. `limit` is the lateral acceleration."""
        self._block, self._airspeed, self._wind = block, airspeed, wind
        self._states = block.state("course", unit="rad"), block.state("turn_rate", unit="rad/s")
        self._course = ca.if_else(restart, first, self._states[0])
        self._rate, self.max_rate = ca.if_else(restart, 0, self._states[1]), limit / airspeed
        self.direction = unit(self._course)
        self.now = triangle(self.direction, airspeed, wind)
        self._air_velocity = self.now.air_along * self.direction - self.now.crosswind * to_right(
            self.direction
        )

    def _sideways(self, line: Expr, on_line: Triangle, course_error: Expr) -> Expr:
        """How far it moves to the right of a line, in the turn that removes an error of course."""
        turn = on_line.crab - self.now.crab - course_error
        moved = ca.dot(line, self._air_velocity) - on_line.air_along + on_line.crosswind * turn
        return moved / ca.copysign(_PLANNED * self.max_rate, turn)

    def turn_lead(self, line: Expr, onward: Expr) -> Expr:
        """The distance before a corner at which the turn from a line onto the next must begin."""
        sine = cross_2d(onward, self.direction)
        error = bearing(ca.vertcat(ca.dot(onward, self.direction), sine))
        sideways = self._sideways(onward, triangle(onward, self._airspeed, self._wind), error)
        # Not the present course: just after a corner, that can be parallel to the onward line.
        turn = ca.fabs(sideways) / ca.fmax(ca.fabs(cross_2d(onward, line)), 0.1)
        speed = self.now.ground_speed
        return ca.fmax(turn + _ROLL_TIME * speed, 0.6 * _LOOK_AHEAD * speed)

    def follow(self, line: Expr, offset: Expr, curvature: Expr, reverse: Expr) -> tuple[Expr, Expr]:
        """Step the course, and return the acceleration and whether it is still turning round.

        The vehicle is `offset` to the right of a path that runs along `line`. `reverse` is 1 to
        begin a reversal, 0 to end any, and otherwise -1.
        """
        block, now, most = self._block, self.now, self.max_rate
        on_line = triangle(line, self._airspeed, self._wind)
        error = wrap_pi(self._course - bearing(line))
        drift = now.ground_speed * cross_2d(line, self.direction)
        turning = ca.fabs(self._sideways(line, on_line, error))
        ahead = ca.copysign(ca.fmax(turning, _LOOK_AHEAD * ca.fabs(drift)), drift)
        # The heading turns this much for each radian of the course.
        per_course = now.ground_speed * now.air_along / self._airspeed**2
        steady = curvature * ca.dot(line, self.direction) * now.ground_speed * per_course
        rate = -(FREQUENCY**2) / self._airspeed * (offset + ahead)
        rate = steady + clamp(rate, -math.pi / 2 - error, math.pi / 2 - error)

        side, reversal = self._reversal(
            line, on_line, error, offset + 2 * _ROLL_TIME * drift, reverse
        )
        rate = clamp(ca.if_else(side, reversal, rate), -most, most)
        slew = block.period / _ROLL_TIME * most
        rate = block.update(self._states[1], clamp(rate, self._rate - slew, self._rate + slew))
        block.update(self._states[0], wrap_pi(self._course + block.period * rate / per_course))
        return rate * to_right(self._air_velocity), side != 0

    def _reversal(
        self, line: Expr, on_line: Triangle, error: Expr, offset: Expr, reverse: Expr
    ) -> tuple[Expr, Expr]:
        """Turn round onto a line that is too near for a plain turn: swing out first, if need be.

        Returns the side of the turn, which is 0 once it is nearly done, and the turn rate.
        """
        block, most = self._block, _PLANNED * self.max_rate
        to_turn, overshoot = {}, {}
        for side in (1, -1):
            to_turn[side] = -side * error + math.tau * (side * error > math.pi / 4)
            end = offset + self._sideways(line, on_line, -side * to_turn[side])
            overshoot[side] = -side * end
        state, swung = block.state("reversal.side"), block.state("reversal.swung")
        better = ca.if_else(overshoot[1] <= overshoot[-1], 1, -1)
        side = ca.if_else(reverse < 0, state, reverse * better)
        left, beyond = (ca.if_else(side > 0, x[1], x[-1]) for x in (to_turn, overshoot))
        side = block.update(state, side * (left > math.pi / 2))
        swung = block.update(swung, ca.logic_or(swung * (reverse < 0), beyond <= 0))
        swinging = -clamp(1.5 * math.pi - left, -most, most)
        return side, side * ca.if_else(swung, most, swinging)
