"""Sine and cosine as polynomials: unlike the C library's, they inline and fill vector lanes."""

import math
from functools import cache

import casadi as ca
from numpy.polynomial import Chebyshev, Polynomial

from twinlift.kernel.struct import Expr


def _series(first_power: int, terms: int, square: Expr) -> Expr:
    """Sine over its argument (first power 1) or cosine (0) of half an angle within ±π.

    The Taylor series in the angle's square is cut short in Chebyshev form, where that costs least.
    """
    taylor = Polynomial([(-1 / 4) ** k / math.factorial(2 * k + first_power) for k in range(14)])
    short = taylor.convert([0, math.pi**2], Chebyshev).truncate(terms).convert(kind=Polynomial)
    value = 0.0
    for coefficient in short.coef[::-1].tolist():
        value = value * square + coefficient
    return value


@cache
def sine_and_cosine(precision: str) -> tuple[ca.Function, ca.Function]:
    """Both functions, good to a few units in the last place of 1."""
    x = ca.SX.sym("x")
    turns = ca.floor(x * (1 / math.tau) + 0.5)
    # 2π in two parts (Cody and Waite), so that the first product is exact.
    head = 6.28125
    r = (x - turns * head) - turns * (math.tau - head + 2 * math.sin(math.pi))
    terms = 5 if precision == "float32" else 8
    chord = r * _series(1, terms, r * r)  # Twice the sine of half the angle.
    sine, cosine = chord * _series(0, terms + 1, r * r), 1 - 0.5 * chord * chord
    return ca.Function("sin", [x], [sine]), ca.Function("cos", [x], [cosine])
