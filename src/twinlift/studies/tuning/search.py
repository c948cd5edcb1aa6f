"""Run SciPy's SLSQP on the logarithms of the gains, and keep the best gains that it tries."""

import math
import warnings
from contextlib import suppress
from functools import cache

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array
from twinlift.sim.flying import Progress
from twinlift.studies.tuning.cost import Cost
from twinlift.studies.tuning.stability import Stability

_MAX_LOG_CHANGE = math.log(30)
"""The logarithm of the largest factor by which a gain may change."""
_REGULARISATION = 2e-3
"""The weight on changes of a gain, so that a gain with no effect keeps its value."""
_CONSTRAINT_MARGIN = 0.01
"""The search may approach a constraint from outside, so each is tightened by this much."""
_FIRST_STEP = 2.5
"""In the logarithm. It is long, so that the margins and not caution limit the first steps."""
_TOLERANCE = 2e-3
"""The search ends when a step removes less than this share of the error that feedback could."""
_PATIENCE = 8
"""It also ends when so many trials together gain no more. A line search on a rough cost goes on."""


class _Spent(Exception):
    """No evaluations are left, or more would gain nothing."""


def best_gains(
    cost: Cost, stability: Stability, evaluations: int, progress: Progress | None
) -> Array:
    """To four digits. Only gains that keep the margins count."""
    from scipy.optimize import minimize

    start, used = np.array([key.value for key in cost.keys]), 0
    tried: dict[tuple[float, ...], float] = {}
    """The cost of each set of gains. It is infinite for one that breaks a margin."""

    def gains_at(z: Array) -> tuple[float, ...]:
        return tuple(float(f"{gain:.4g}") for gain in start * np.exp(z))

    def spend(count: int) -> None:
        nonlocal used
        if (used := used + count) > evaluations:
            raise _Spent
        if progress:
            progress(
                max(used / evaluations, 1 - 0.85 ** len(tried))
            )  # Most end long before the limit.

    @cache
    def trial(point: tuple[float, ...]) -> tuple[float, Array]:
        costs = list(tried.values())
        if min(costs[:-_PATIENCE], default=math.inf) < min(costs, default=0) + _TOLERANCE:
            raise _Spent
        spend(1)
        change = np.log((gains := np.array(point)) / start)
        (true, smooth), slack = cost(gains), stability.slack(gains)
        tried[point] = true + _REGULARISATION * change @ change if slack.min() >= 0 else math.inf
        return smooth + _REGULARISATION * change @ change, slack - _CONSTRAINT_MARGIN

    @cache
    def gradient(point: tuple[float, ...]) -> Array:
        slopes, others = cost.gradient(gains := np.array(point))
        spend(others)
        return np.asarray(slopes + 2 * _REGULARISATION * np.log(gains / start))

    with suppress(_Spent), warnings.catch_warnings(action="ignore"):  # It warns of clipped steps.
        trial(first := gains_at(np.zeros(len(start))))
        # SLSQP's first step is the gradient itself.
        scale = max(abs(gradient(first)).max(), 10 * _REGULARISATION) / _FIRST_STEP
        minimize(
            lambda z: trial(gains_at(z))[0] / scale,
            np.zeros(len(start)),
            jac=lambda z: gradient(gains_at(z)) / scale,
            method="SLSQP",
            bounds=[(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)] * len(start),
            constraints={
                "type": "ineq",
                "fun": lambda z: trial(gains_at(z))[1],
                "jac": lambda z: stability.jacobian(np.array(gains_at(z))),
            },
            options={"maxiter": evaluations, "ftol": min(_TOLERANCE / scale, _CONSTRAINT_MARGIN)},
        )
    if tried[best := min(tried, key=tried.__getitem__)] == math.inf:
        raise TwinliftError(
            f"None of the {len(tried)} sets of gains tried keeps these margins. "
            "Ask for smaller margins, tune more gains, or allow more evaluations."
        )
    return np.array(best)
