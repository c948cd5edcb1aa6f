"""Keep the nose of a winged vehicle toward the air while it hovers (docs/transition.md).

A tail that points into the wind is unstable, and can overpower the rotors in pitch.
"""

import math

import casadi as ca

from twinlift.control.cascade.air_data import SPEED_FLOOR, AirData
from twinlift.control.cascade.angles import bearing, fast_atan2, wrap_pi
from twinlift.control.cascade.transition import TransitionGains
from twinlift.control.gains import HALF_TURN_BIAS, clip_along, cross_2d
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.kernel.curves import ramp
from twinlift.mechanics.rotation import norm

_CLEAR_OFFSET = math.radians(45)
"""How near to the oncoming air the nose turns, once a tailwind has made it turn."""
_LANDING_TAILWIND, _RELEASE = 0.5, 0.25
"""Shares of the allowed tailwind: in a landing, and below which the nose may turn back."""


def side(a: Expr, b: Expr) -> Expr:
    """Positive if `b` points to the right of `a`. Straight behind counts as left."""
    return cross_2d(a, b) + HALF_TURN_BIAS * ca.dot(a, b)


def greatest_offset(airspeed: Expr, weathervane_speed: Expr, max_tailwind: Expr) -> Expr:
    """How far the nose may point away from the oncoming air. From π on, any heading will do."""
    square = ca.fmax(airspeed**2, SPEED_FLOOR**2)
    crosswind = ca.sqrt(ca.fmax(square - max_tailwind**2, SPEED_FLOOR**2))
    by_tail = math.pi / 2 + fast_atan2(max_tailwind, crosswind) + (airspeed < max_tailwind)
    # In a strong wind, any sideslip blows the wakes along the wing, and rolls the vehicle.
    mild = 1 - ramp(airspeed, 2 * weathervane_speed, 3 * weathervane_speed)
    return ca.fmin(by_tail, mild * (math.pi / 2) * weathervane_speed**2 / square)


class Weathervane:
    def __init__(self, law: Law, air: AirData, gains: TransitionGains) -> None:
        self._law, self._air, self._gains = law, air, gains

    def heading(self, wanted: Expr, velocity: Expr) -> Expr:
        """The heading that is nearest to the `wanted` one, for this velocity over the ground."""
        air_velocity, gains = velocity - self._air.mean_wind, self._gains
        upwind, speed = bearing(air_velocity), norm(air_velocity, SPEED_FLOOR)
        limit = greatest_offset(speed, gains.weathervane_speed, gains.max_tailwind)
        offset = wrap_pi(wanted - upwind)
        # Once a tailwind has made it turn, it turns well clear, since gusts come on top.
        tailwind = -speed * ca.cos(offset)
        most = gains.max_tailwind * ca.if_else(self._law.wanted("landing"), _LANDING_TAILWIND, 1)
        turned = self._law.state("weathervane.turned", tailwind > most)
        turned = self._law.update(turned, tailwind > most * ca.if_else(turned, _RELEASE, 1))
        limit = ca.if_else(turned, ca.fmin(limit, _CLEAR_OFFSET), limit)
        # Both sides are about as near to a heading downwind, so stay on the present one.
        downwind = ca.fabs(offset) > 0.75 * math.pi
        turn = ca.copysign(limit, ca.if_else(downwind, side(air_velocity, self._air.nose), offset))
        return ca.if_else(ca.fabs(offset) > limit, upwind + turn, wanted)

    def exposure(self, velocity: Expr) -> tuple[Expr, Expr]:
        """The air velocity that is not along the nose, and how much too fast it is, from 0 to 1."""
        air_velocity, nose = velocity - self._air.mean_wind, self._air.nose
        off_nose = air_velocity - ca.fmax(ca.dot(air_velocity, nose), 0) * nose
        most = self._gains.weathervane_speed
        return off_nose, ramp(norm(off_nose, SPEED_FLOOR), most, 1.4 * most)

    def wait_for_turn(self, acceleration: Expr, velocity: Expr) -> Expr:
        """Remove the part of an acceleration that would add to a strong wind from side or tail."""
        off_nose, excess = self.exposure(velocity)
        return acceleration + excess * (clip_along(acceleration, off_nose) - acceleration)
