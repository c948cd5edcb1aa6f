"""How fast a winged vehicle may descend while its rotors carry it (docs/transition.md).

Each limit has a weight from 0 to 1, and is divided by it, so that it comes in smoothly.
"""

import casadi as ca

from twinlift.control.gains import low_pass
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.kernel.curves import ramp

_STRAIN = 0.15, 0.3
"""In g: the backward push of rotors that begin to strain against a tail, and of ones that do."""
_STRAIN_FILTER = 0.7
"""In seconds. The descent itself changes the strain, and must not chase it."""
_SLOWEST, _HALF_STRAINED = 0.2, 0.7
"""In m/s: the limit under the full strain, and under half of it."""
_CONVERSION_SINK = 0.13
"""As a share of the wing-borne speed."""
_STEEPEST_IN_WIND = 0.22
"""The slope of the path through the air."""
_NO_WEIGHT = 1e-3


def under_strain(law: Law, backward_push: Expr, exposure: Expr) -> Expr:
    """Air from below and behind lifts the tail, and the rotors that hold it down push further back.

    So a descent waits while they strain, or until the nose has turned upwind. The push is in g.
    """
    strain = low_pass(law, "strain", ramp(backward_push, *_STRAIN), _STRAIN_FILTER)
    strain = ca.fmax(ca.fmax(strain, exposure), _NO_WEIGHT)
    return _SLOWEST + (_HALF_STRAINED - _SLOWEST) * (1 / strain - 1)


def in_conversion(wing_speed: float, weight: Expr) -> Expr:
    """Half-way through a conversion, a steep descent stalls the wing and the tail."""
    return _CONVERSION_SINK * wing_speed / ca.fmax(weight, _NO_WEIGHT)


def in_wind(airspeed: Expr, upwash_angle: Expr, weight: Expr) -> Expr:
    """A hover that descends through rising air, with its wing in a wind, glides forward."""
    sink = ca.fmax((_STEEPEST_IN_WIND - upwash_angle) * airspeed, _SLOWEST)
    return sink / ca.fmax(weight, _NO_WEIGHT)
