"""Angles and level directions. Each arctangent from the C library costs up to a tenth of a tick."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType

import casadi as ca
import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from twinlift.aero.aerofoil import polynomial
from twinlift.control.gains import HALF_TURN_BIAS, cross_2d
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import nearest_turn


@cache
def _coefficients() -> list[float]:
    """The coefficients of a polynomial in t² that fits atan(t) / t, for |t| up to 1."""
    fit = Chebyshev.interpolate(lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s), 8, [0, 1])
    return [float(c.real) for c in fit.convert(kind=Polynomial).coef]


def fast_atan2(y: Expr, x: Expr) -> Expr:
    """Approximate atan(y / x) to 2e-8 rad. x must be positive."""
    steep = ca.fabs(y) > x
    t = ca.if_else(steep, -x, y) / ca.if_else(steep, y, x)
    return t * polynomial(_coefficients(), t * t) + steep * ca.copysign(math.pi / 2, y)


def bearing(direction: Expr) -> Expr:
    """The angle from north of a vector's first two components, or zero if both are."""
    north, east = direction[0], direction[1]
    angle = fast_atan2(east, ca.fmax(ca.fabs(north), 1e-20))
    return ca.if_else(north < 0, ca.copysign(math.pi, east) - angle, angle)


def wrap_pi(angle: Expr) -> Expr:
    """Wrap an angle into the range from -π to π. A half turn counts as negative."""
    return nearest_turn(angle, -HALF_TURN_BIAS)


def unit(angle: Expr) -> Expr:
    """The horizontal direction at an angle from north."""
    return column([ca.cos(angle), ca.sin(angle)])


def to_right(direction: Expr) -> Expr:
    return column([-direction[1], direction[0]])


@dataclass(frozen=True, eq=False)
class Triangle:
    """The wind triangle on a course."""

    tailwind: Expr
    crosswind: Expr
    air_along: Expr

    @cached_property
    def ground_speed(self) -> Expr:
        return self.air_along + self.tailwind

    @cached_property
    def crab(self) -> Expr:
        """The heading, less the course."""
        return fast_atan2(-self.crosswind, self.air_along)


def wind_triangle(course: Expr, airspeed: Expr, wind: Expr, library: ModuleType = ca) -> Triangle:
    """`course` is a unit vector. If the components are arrays, the `library` is NumPy."""
    tailwind, crosswind = course[0] * wind[0] + course[1] * wind[1], cross_2d(course, wind)
    along = library.sqrt(library.fmax(airspeed**2 - crosswind**2, 1e-3))
    return Triangle(tailwind, crosswind, along)
