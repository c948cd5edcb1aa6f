"""Operations on arrays of numbers that several packages need."""

import numpy as np

from twinlift.kernel.struct import Array


def running_integral(time: Array, rate: Array) -> Array:
    """From the first time to each, by the trapezoidal rule. SciPy's own is slow to import."""
    return np.append(0, np.cumsum(np.diff(time) * (rate[1:] + rate[:-1]) / 2))


def means_between(time: Array, values: Array, starts: Array, ends: Array) -> Array:
    """By the integral over each interval. A mean of rows would ripple as their count changed."""
    area = running_integral(time, values)
    return (np.interp(ends, time, area) - np.interp(starts, time, area)) / (ends - starts)


def without_gaps(starts: Array, ends: Array, longest: float) -> tuple[Array, Array]:
    """Join the intervals that are no further apart than this."""
    apart = starts[1:] - ends[:-1] > longest
    return np.append(starts[:1], starts[1:][apart]), np.append(ends[:-1][apart], ends[-1:])


def first_peak(values: Array) -> int:
    """The first place at which positive values fall, or end, as lift does at the stall."""
    return int(np.argmax((np.diff(values, append=-np.inf) < 0) & (values > 0)))


def binned(values: Array, most: int, bins: int) -> tuple[Array, Array]:
    """Each group's value, and the group of each of the `values`.

    Equal values form a group. More than `most` distinct numbers share so many `bins` about evenly,
    and the value of a bin is its mean.
    """
    levels, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) <= most or levels.dtype.kind not in "fi":
        return levels, places
    below = counts.cumsum() - counts
    places = np.unique(below * bins // len(values), return_inverse=True)[1][places]
    return np.bincount(places, values) / np.bincount(places), places


def explained_share(
    counts: Array, offsets: Array, variation: float, design_effect: float
) -> float | None:
    """The share of a sum of squares that lies between groups, less what chance gives: Kelley's ε².

    `offsets` are the groups' means less the whole's. So many samples as the `design_effect` count
    as one, and at zero nothing is taken off. None if chance alone could explain it all.
    """
    share = counts @ offsets**2 / variation
    chance = design_effect * (len(counts) - 1) / (counts.sum() - 1)
    return max(0.0, float((share - chance) / (1 - chance))) if chance < 1 else None


def at_most(rows: Array, count: int) -> Array:
    """All of these row numbers or, if they are too many, a fixed random sample, in order."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def filled_forward(values: Array) -> Array:
    """Each NaN takes the last value before it or, at the start, the first one."""
    known = ~np.isnan(values)
    return values[known][np.maximum(np.cumsum(known) - 1, 0)]
