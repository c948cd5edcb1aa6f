"""Limits, ramps and straight-line interpolation, of numbers or symbols."""

from collections.abc import Sequence
from itertools import pairwise

import casadi as ca

from twinlift.kernel.struct import Expr


def clamp(value: Expr, low: Expr, high: Expr) -> Expr:
    return ca.fmin(ca.fmax(value, low), high)


def ramp(value: Expr, start: Expr, end: Expr) -> Expr:
    """Rise linearly from 0 at `start` to 1 at `end`, which may be the lower."""
    return clamp((value - start) * (1 / (end - start)), 0, 1)


def smoothstep(share: Expr) -> Expr:
    """From 0 to 1 as the share is, with no slope at either end."""
    return share**2 * (3 - 2 * share)


def piecewise_linear(x: Expr, places: Sequence[Expr], values: Sequence[Expr]) -> Expr:
    """Linear between the places, which may rise or fall, and constant beyond them."""
    segments = zip(pairwise(places), pairwise(values), strict=True)
    return sum((ramp(x, *ends) * (after - before) for ends, (before, after) in segments), values[0])


def linear_weights(x: Expr, places: Sequence[Expr]) -> list[Expr]:
    """The weight of each place's value in `piecewise_linear`."""
    passed = (ramp(x, *ends) for ends in pairwise(places))
    return [before - after for before, after in pairwise([1, *passed, 0])]
