"""A landing slows to a hover before it meets the ground, wherever its timetable has got to."""

import casadi as ca

from twinlift.control.cascade.position import HORIZONTAL
from twinlift.control.gains import is_valid
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import norm

_TOUCHDOWN_SINK, _FLARE_HEIGHT, _FLARE_RATE = 0.3, 0.6, 0.8
"""A late descent slows by this many m/s for each metre, to 0.3 m/s at 0.6 m."""
_CATCH_UP = 2.0
"""In m/s: the fastest descent of a landing that is late."""
_CONE_TIME, _CONE_SLOPE, _HOVERING = 1.0, 0.2, 0.4
"""The least height: in seconds of the ground speed above 0.4 m/s, and of the distance to go."""
BLIND_SPEED = 2.0
"""Without a position, a lower speed than this is the estimate's error, which grows with waiting."""
_OVERHEAD = 3.0
"""In metres: this near to the place of the landing, the distance no longer counts."""


def greatest_sink(law: Law, standing_height: float, cruising: Expr) -> Expr:
    """The limit on the reference's rate of descent in a landing. See docs/cascade.md."""
    height = -law.measure("position.down") - standing_height
    drift = law.measure("velocity", HORIZONTAL) - law.wanted("velocity", HORIZONTAL)
    away = norm(law.wanted("position", HORIZONTAL) - law.measure("position", HORIZONTAL), 1e-3)
    valid = is_valid(law, "position")
    floor = _CONE_TIME * ca.fmax(norm(drift, 1e-3) - ca.if_else(valid, _HOVERING, BLIND_SPEED), 0)
    floor += _CONE_SLOPE * law.wanted("holds_position") * ca.fmax(away - _OVERHEAD, 0)
    flare = _TOUCHDOWN_SINK + _FLARE_RATE * ca.fmax(height - _FLARE_HEIGHT, 0)
    sink = ca.fmax(law.wanted("velocity.down"), ca.fmin(flare, _CATCH_UP))
    cone = ca.if_else(floor > 0, ca.fmax(height - floor, 0), sink)
    return (1 - cruising) * ca.fmin(sink, cone)
