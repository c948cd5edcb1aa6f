"""Downsample a log for plotting, without losing peaks and without aliasing."""

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.arrays import means_between, without_gaps

BUCKETS = 1500
"""About two for each pixel of a plot's width."""
_MOST_SPANS = 400


def peak_rows(y: Array, buckets: int = BUCKETS) -> Array:
    """The ends, and the rows of the least and the greatest value in each of equal buckets."""
    if len(y) <= 2 * buckets:
        return np.arange(len(y))
    width = -(-len(y) // buckets)
    table = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    starts = np.arange(0, len(y), width)
    kept = np.zeros(len(y), bool)
    for rows in ([0, -1], starts + table.argmin(axis=1), starts + table.argmax(axis=1)):
        kept[rows] = True
    return np.flatnonzero(kept)


def thinned(x: Array, y: Array, buckets: int = BUCKETS) -> tuple[Array, Array]:
    rows = peak_rows(y, buckets)
    return x[rows], y[rows]


def envelope(time: Array, y: Array, edges: Array) -> tuple[Array, Array, Array]:
    """The mean, least and greatest value between each two times.

    The outer buckets' extremes take in whatever lies beyond the outer edges.
    """
    starts = np.searchsorted(time, edges[:-1])
    starts[0] = 0
    mean = means_between(time, y, edges[:-1], edges[1:])
    return mean, np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)


def spans(time: Array, active: Array) -> list[tuple[float, float]]:
    """The intervals in which a condition was true. Gaps too short to see are closed."""
    changes = np.flatnonzero(np.diff(active, prepend=False, append=False))
    starts, ends = time[changes[::2]], time[np.minimum(changes[1::2], len(time) - 1)]
    if not len(starts):
        return []
    return list(zip(*without_gaps(starts, ends, (time[-1] - time[0]) / _MOST_SPANS), strict=True))


def evenly(count: int, most: int) -> Array:
    """At most `most` indices below `count`, equally spaced but for the last, which is the end."""
    return np.unique(np.r_[0 : count : -(-count // (most - 1)), count - 1])
