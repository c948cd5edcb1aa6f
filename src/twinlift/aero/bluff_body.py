"""The drag of a body that makes no lift."""

from twinlift.kernel import Expr
from twinlift.mechanics.rotation import norm

_STILL = 1e-12
"""A speed in m/s that keeps the derivative finite at rest, and is too small to matter."""


def quadratic_drag(density: Expr, area: Expr, velocity: Expr) -> Expr:
    """`area` is the drag coefficient times the area: one for all axes, or one for each."""
    return -(0.5 * density * area) * norm(velocity, _STILL) * velocity
