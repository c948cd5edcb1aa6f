"""Sine and cosine as polynomials: unlike the C library's, they inline and fill vector lanes."""

import math
from functools import cache

import casadi as ca
import numpy as np

from twinlift.kernel.struct import Expr


def _estrin(coefficients: list[Expr], x: Expr) -> Expr:
    """A polynomial summed in pairs, whose chain of dependent operations is short."""
    while len(coefficients) > 1:
        pairs = [coefficients[i : i + 2] for i in range(0, len(coefficients), 2)]
        coefficients = [pair[0] + pair[1] * x if len(pair) == 2 else pair[0] for pair in pairs]
        x = x * x
    return coefficients[0]


@cache
def sine_and_cosine(precision: str) -> tuple[ca.Function, ca.Function]:
    """Both functions, good to a few units in the last place of 1."""
    x = ca.SX.sym("x")
    turns = ca.floor(x * (1 / math.pi) + 0.5)
    # π in two parts (Cody and Waite), so that the first product is exact.
    head = 3.140625 if precision == "float32" else float(np.float32(math.pi))
    r = (x - turns * head) - turns * (math.pi - head + math.sin(math.pi))
    sign = 1 - 2 * turns + 4 * ca.floor(0.5 * turns)
    terms = 6 if precision == "float32" else 10
    sine = _estrin([(-1) ** k / math.factorial(2 * k + 1) for k in range(terms)], r * r)
    cosine = _estrin([(-1) ** k / math.factorial(2 * k) for k in range(terms + 1)], r * r)
    return ca.Function("sin", [x], [sign * r * sine]), ca.Function("cos", [x], [sign * cosine])
