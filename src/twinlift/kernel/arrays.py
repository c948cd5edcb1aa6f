"""Operations on arrays of numbers that several packages need."""

import numpy as np

from twinlift.kernel.struct import Array


def running_integral(time: Array, rate: Array) -> Array:
    """From the first time to each, by the trapezoidal rule. SciPy's own is slow to import."""
    return np.append(0, np.cumsum(np.diff(time) * (rate[1:] + rate[:-1]) / 2))


def at_most(rows: Array, count: int) -> Array:
    """All of these row numbers or, if they are too many, a fixed random sample, in order."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def filled_forward(values: Array) -> Array:
    """Each NaN takes the last value before it or, at the start, the first one."""
    known = ~np.isnan(values)
    return values[known][np.maximum(np.cumsum(known) - 1, 0)]
