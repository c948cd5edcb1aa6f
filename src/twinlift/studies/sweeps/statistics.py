"""Summary statistics of a sweep."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twinlift.kernel import Array
from twinlift.kernel.arrays import binned, explained_share
from twinlift.sim.variants import INVALID
from twinlift.studies.sweeps.axes import Axis
from twinlift.studies.sweeps.estimates import wilson

Columns = Callable[[str], pa.ChunkedArray]
"""Reads one column, so that a large sweep is never in memory whole."""

_BINS, _MOST_CAUSES = 10, 10
_QUANTILES = {"min": 0, "p05": 0.05, "median": 0.5, "p95": 0.95, "max": 1}


def where(column: pa.ChunkedArray, *texts: str) -> Array:
    return np.asarray(pc.is_in(column, pa.array(texts)))


def counts(column: pa.ChunkedArray) -> dict[str, int]:
    """Count each value, with the most frequent first."""
    found = [(item["values"], item["counts"]) for item in pc.value_counts(column).to_pylist()]
    return dict(sorted(found, key=lambda item: -item[1]))


def spread(values: Array) -> dict[str, float] | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    quantiles = np.quantile(values, list(_QUANTILES.values())).tolist()
    return {"mean": float(values.mean()), **dict(zip(_QUANTILES, quantiles, strict=True))}


def failures_by_value(values: Array, failed: Array) -> list[dict[str, Any]]:
    """The runs and failures at each value or, if there are many values, in each tenth of them."""
    labels, places = binned(values, 2 * _BINS, _BINS)
    table = (labels, np.bincount(places), np.bincount(places[failed], minlength=len(labels)))
    rows = zip(*(column.tolist() for column in table), strict=True)
    return [
        {"value": value, "runs": runs, "failures": failures, "interval": [*wilson(failures, runs)]}
        for value, runs, failures in rows
    ]


def explained_variance(bins: Sequence[dict[str, Any]], design_effect: float) -> float:
    """The fraction of the variance of failure between bins, corrected for chance."""
    runs, failures = (np.array([b[name] for b in bins]) for name in ("runs", "failures"))
    rate = failures.sum() / runs.sum()
    variation = runs.sum() * rate * (1 - rate)
    share = explained_share(runs, failures / runs - rate, variation, design_effect)
    return 1.0 if share is None else share


def _notices(column: Columns, names: Sequence[str]) -> dict[str, Any]:
    """How many runs had each notice, and how many an aborted conversion; None if not recorded."""
    if "notice" not in names:
        return dict.fromkeys(("notices", "aborted_conversions"))
    runs: Counter[str] = Counter()
    for text, count in counts(column("notice")).items():
        runs.update(dict.fromkeys((text or "").splitlines(), count))
    aborted = pc.sum(pc.greater(column("aborted_conversions"), 0)).as_py()
    return {"notices": dict(runs.most_common()), "aborted_conversions": aborted}


def succeeded(column: Columns, names: Sequence[str]) -> Array:
    """The rows of format 1 were not judged, and tell only whether they completed."""
    if "success" in names:
        return np.asarray(column("success"))
    return where(column("outcome"), "completed")


def metrics_among(names: Sequence[str]) -> Sequence[str]:
    return names[names.index("duration") + 1 :]


def summarise(
    column: Columns, axes: Sequence[Axis], names: Sequence[str], design_effect: float
) -> dict[str, Any]:
    """An invalid sample never flew, so it counts as neither a success nor a failure.

    `names` are those of all the columns. Where runs share their draws, so many as the
    `design_effect` count as one.
    """
    metrics = metrics_among(names)
    outcome = column("outcome")
    completed, flew = where(outcome, "completed"), ~where(outcome, INVALID)
    success = succeeded(column, names)
    successes, trials = int(success.sum()), int(flew.sum())
    independent, drivers = (successes / design_effect, trials / design_effect), []
    for axis in axes if 0 < successes < trials else ():
        bins = failures_by_value(column(axis.key).to_numpy()[flew], ~success[flew])
        explained = explained_variance(bins, 1 if axis.listed else design_effect)
        drivers.append({"key": axis.key, "explained": explained, "bins": bins})
    causes = [item for item in counts(column("cause")).items() if item[0]]
    spreads = {name: spread(column(name).to_numpy()[completed]) for name in metrics}
    return {
        "runs": len(outcome),
        "steps": pc.sum(column("steps")).as_py(),
        "outcomes": counts(outcome),
        "causes": dict(causes[:_MOST_CAUSES]),
        **_notices(column, names),
        "judged": "success" in names,
        "successes": successes,
        "success_rate": successes / trials if trials else None,
        "success_interval": list(wilson(*independent)) if trials else None,
        "drivers": sorted(drivers, key=lambda driver: -driver["explained"]),
        "metrics": {name: figures for name, figures in spreads.items() if figures},
    }
