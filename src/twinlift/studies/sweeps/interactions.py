"""Find failures that only two keys together cause.

A range of one key and a range of another split the runs into four parts: in both ranges, in only
the first, in only the second, and in neither. If each key is a cause by itself, a run must survive
both, so the success rates multiply: `both = first * second / neither`. This is the noisy-OR model
of independent causes. Two keys interact where `both` is lower than that, and than either alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twinlift.kernel import Array
from twinlift.studies.sweeps.estimates import score_interval

_EDGES = np.array([0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99])
"""The quantiles at which a range may end. They are closer in the tails, where corners lie."""
_MOST_LISTED = 16
_Z = 3.0
"""Each of the rates is moved this many standard errors against the finding. The errors add up to
about five, which allows for the many ranges and pairs that are tried."""
_MIN_SHARE_OF_SURVIVORS, _MIN_SHARE_OF_FAILURES, _MIN_SHARE_OF_SWEEP = 0.25, 0.5, 0.01
_MOST_FOUND = 5


@dataclass(frozen=True)
class Binned:
    """The bin of each run's value of one key, and the ranges of adjacent bins."""

    codes: Array
    values: pa.Array
    """The distinct values, in order."""
    edges: Array
    """The index in `values` at which each bin begins, and then their count."""

    @staticmethod
    def of(column: pa.ChunkedArray) -> "Binned":
        if pa.types.is_floating(column.type):
            values, numbers = None, column.to_numpy()
        else:
            values = pc.unique(column).sort()
            numbers = pc.index_in(column, values).to_numpy()
        distinct, counts = np.unique(numbers, return_counts=True)
        edges = np.arange(len(distinct) + 1)
        if len(distinct) > _MOST_LISTED:
            inner = np.searchsorted(counts.cumsum(), _EDGES * len(numbers)) + 1
            edges = np.unique([0, *inner, len(distinct)])
        codes = np.zeros(len(numbers), np.uint8)
        for least in distinct[edges[1:-1]]:
            codes += numbers >= least
        return Binned(codes, pa.array(distinct) if values is None else values, edges)

    @property
    def count(self) -> int:
        return len(self.edges) - 1

    @property
    def ranges(self) -> Array:
        """A row for each range short of the whole, with a one for each of its bins."""
        first, last = np.triu_indices(self.count)
        bins = np.arange(self.count)
        inside = (first[:, None] <= bins) & (bins <= last[:, None])
        return inside[~inside.all(axis=1)].astype(float)

    def described(self, inside: Array) -> dict[str, Any]:
        """The ends of a range, or None where it is open. Words and single values are listed."""
        first, last = np.flatnonzero(inside)[[0, -1]]
        values = self.values[self.edges[first] : self.edges[last + 1]]
        numbers = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
        if len(values) == 1 or not numbers:
            return {"one_of": values.to_pylist()}
        return {
            "at_least": values[0].as_py() if first else None,
            "at_most": values[-1].as_py() if last < self.count - 1 else None,
        }


def interactions(
    keys: Mapping[str, Binned], failed: Array, exact: bool, design_effect: float = 1.0
) -> list[dict[str, Any]]:
    """The pairs of keys that interact, with those that cause the most failures first.

    Rates are `exact` if they have no sampling error, as in a grid with one run at each point.
    Where runs share their draws, so many as the `design_effect` count as one.
    """
    found, z = [], 0.0 if exact else _Z * design_effect**0.5
    for (a, first), (b, second) in combinations(keys.items(), 2):
        if first.count > 1 and second.count > 1 and (pair := _of_pair(first, second, failed, z)):
            found.append({"keys": [a, b], **pair})
    return sorted(found, key=lambda pair: -pair["explained"])[:_MOST_FOUND]


def _of_pair(first: Binned, second: Binned, failed: Array, z: float) -> dict[str, Any] | None:
    """The two ranges in which the interaction is clearest, if it is clear in any."""
    shape, rows, columns = (first.count, second.count, 2), first.ranges, second.ranges
    cells = (first.codes.astype(np.uint16) * second.count + second.codes) * 2 + failed
    table = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    parts = [(rows, columns), (rows, 1 - columns), (1 - rows, columns), (1 - rows, 1 - columns)]
    runs, successes = (
        np.array([(a @ counts @ b.T).ravel() for a, b in parts])
        for counts in (table.sum(axis=2), table[..., 0])
    )
    rate = successes / np.maximum(runs, 1)
    low, high = score_interval(successes, np.maximum(runs, 1), z)
    expected = _if_independent(*rate[1:])
    excess = expected - rate[0]
    share = runs[0] * excess / failed.sum()
    clear = runs.all(axis=0) & (_if_independent(low[1], low[2], high[3]) > high[0] + 1e-9)
    large = excess >= np.minimum(
        _MIN_SHARE_OF_SURVIVORS * expected, _MIN_SHARE_OF_FAILURES * (1 - rate[0])
    )
    if not (candidates := clear & large & (share >= _MIN_SHARE_OF_SWEEP)).any():
        return None
    # The best split is that with the least entropy, as in a decision tree.
    entropy = -sum((runs * p * np.log(np.maximum(p, 1e-300))).sum(axis=0) for p in (rate, 1 - rate))
    best = np.where(candidates, entropy, np.inf).argmin()
    row, column = divmod(best, len(columns))
    names = ("both", "only_first", "only_second", "neither")
    return {
        "ranges": [first.described(rows[row]), second.described(columns[column])],
        "runs": int(runs[0, best]),
        "failure_rate": dict(zip(names, (1 - rate[:, best]).tolist(), strict=True)),
        "explained": float(share[best]),
    }


def _if_independent(first: Array, second: Array, neither: Array) -> Array:
    """The success rate in both ranges, if each were a cause by itself."""
    product = first * second / np.maximum(neither, 1e-300)
    return np.asarray(np.minimum(product, np.minimum(first, second)))
