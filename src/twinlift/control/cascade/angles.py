"""Angles and level directions. Each arctangent from the C library costs up to a tenth of a tick."""

import math
from functools import cache
from typing import NamedTuple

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


class Triangle(NamedTuple):
    """The wind triangle on a course."""

    ground_speed: Expr
    crab: Expr
    """The heading, less the course."""
    air_along: Expr
    crosswind: Expr


def wind_triangle(direction: Expr, airspeed: Expr, wind: Expr) -> Triangle:
    crosswind = cross_2d(direction, wind)
    along = ca.sqrt(ca.fmax(airspeed**2 - crosswind**2, 1e-3))
    crab = fast_atan2(-crosswind, along)
    return Triangle(along + ca.dot(direction, wind), crab, along, crosswind)
