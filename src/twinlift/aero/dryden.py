"""Dryden turbulence at low altitude, discretised exactly.

The filters' states are scaled to be independent, with unit variance. They therefore stay in their
stationary distribution however height and speed change, and at any sample rate.
"""

import math

import casadi as ca

from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp

STATES = ("u", "v1", "v2", "w1", "w2")
FOOT = 0.3048
_MIX = ((1 + math.sqrt(3)) / math.sqrt(8), (1 - math.sqrt(3)) / math.sqrt(8))
"""The sum of a pair of states that has the spectrum of (1 + √3 s) / (1 + s)²."""


def scales(height: Expr) -> tuple[Expr, Expr, Expr]:
    """The horizontal and vertical scale lengths, and σ_u over σ_w. Held past 10 and 1,000 ft."""
    height = clamp(height, 10 * FOOT, 1000 * FOOT)
    ratio = (0.177 + 0.000823 / FOOT * height) ** -0.4
    return height * ratio * ratio**2, height, ratio


def advanced(state: Expr, noise: Expr, horizontal: Expr, vertical: Expr, memory: Expr) -> Expr:
    """The states after travelling these shares of the two scale lengths.

    `memory` is 1, or 0 for a fresh draw from the stationary distribution.
    """
    decay = memory * ca.exp(-horizontal)
    return ca.vertcat(
        decay * state[0] + ca.sqrt(1 - decay**2) * noise[0],
        _pair(state[1:3], noise[1:3], horizontal, decay),
        _pair(state[3:], noise[3:], vertical, memory * ca.exp(-vertical)),
    )


def _pair(state: Expr, noise: Expr, travel: Expr, decay: Expr) -> Expr:
    """The transition is Φ = decay [[1, 0], [2 travel, 1]], and the noise's covariance I − ΦΦᵀ."""
    coupling = 2 * travel * decay
    first = ca.sqrt(ca.fmax(1 - decay**2, 1e-30))
    shared = -coupling * decay / first
    second = ca.sqrt(ca.fmax(1 - decay**2 - coupling**2 - shared**2, 0))
    return ca.vertcat(
        decay * state[0] + first * noise[0],
        decay * state[1] + coupling * state[0] + shared * noise[0] + second * noise[1],
    )


def components(state: Expr) -> Expr:
    """Along the wind, across it and down, each with unit variance."""
    mix = ca.DM(_MIX)
    return ca.vertcat(state[0], ca.dot(mix, state[1:3]), ca.dot(mix, state[3:]))
