"""The charts of a sweep's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from twinlift.kernel import Array
from twinlift.views.chart import BAD, PALETTE, Cells, Chart, Series
from twinlift.views.scales import Scale
from twinlift.views.sweep_sample import Sample, with_extremes

_BARS, _MOST_POINTS = 40, 1000


def _on_axis(values: Any, scale: Scale) -> Array:
    values = np.asarray(values)
    return values * scale.factor if values.dtype.kind in "fi" else values.astype(str)


def failure_rate(sample: Sample, driver: Mapping[str, Any]) -> Chart:
    key, bins = driver["key"], driver["bins"]
    x = _on_axis([b["value"] for b in bins], scale := sample.scale(key))
    rate = [100 * b["failures"] / b["runs"] for b in bins]
    low, high = 100 * np.transpose([b["interval"] for b in bins])
    series, note = Series("failed", x, rate, "line", BAD, band=(low, high)), "band: 95% confidence"
    if x.dtype.kind == "U":
        series, note = Series("failed", x, rate, "bars", BAD), ""
    return Chart(key, scale.label(key), "Runs that failed (%)", [series], note=note)


def histogram(name: str, values: Array, scale: Scale) -> Chart:
    heights, edges = np.histogram(scale.factor * values[np.isfinite(values)], _BARS)
    bars = Series("runs", (edges[1:] + edges[:-1]) / 2, heights, "bars")
    return Chart(f"Distribution of {name}", scale.label(name), "Runs", [bars], name=name)


def scatter(sample: Sample, key: str, name: str, values: Array, scale: Scale) -> Chart:
    rows = with_extremes(values, _MOST_POINTS)
    note = f"{_MOST_POINTS:,} of the runs" if np.isfinite(values).sum() > _MOST_POINTS else ""
    good, bad = rows[~sample.failed[rows]], rows[sample.failed[rows]]

    def points(own: Array) -> tuple[Array, Array]:
        return _on_axis(sample.values[key][own], sample.scale(key)), scale.factor * values[own]

    series = [Series("success", *points(good), "points", runs=sample.runs[good])]
    if len(bad):
        series.append(Series("failure", *points(bad), "crosses", BAD, runs=sample.runs[bad]))
    title, x_label = f"{name} against {key}", sample.scale(key).label(key)
    return Chart(title, x_label, scale.unit, series, note=note, quantity=name)


def heat_map(sample: Sample, keys: Sequence[str], name: str, values: Array, scale: Scale) -> Chart:
    """The mean of the values in each cell of two listed keys. The first of them runs up."""
    y_key, x_key = (key for key in sample.grid if key in keys)
    x, y, known = sample.levels[x_key], sample.levels[y_key], np.isfinite(values)
    shape = (len(y.names), len(x.names))
    cell = np.ravel_multi_index((y.places, x.places), shape)

    def total(weights: Array) -> Array:
        return np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape)

    flown, counted = total(np.ones(len(cell))), total(known)
    means = scale.factor * total(np.where(known, values, 0)) / np.where(counted, counted, np.nan)
    runs = np.where(flown == 1, total(sample.runs).astype(int), np.array(None)).tolist()
    look = ((0, 100), BAD) if values.dtype == bool else (None, PALETTE[0])
    cells = Cells(x.names, y.names, means, scale.unit, runs, *look)
    notes = ["the mean of each cell's runs"] * bool(flown.max() > 1 and values.dtype != bool)
    note = "; ".join(notes + ["blank: no run completed"] * (not counted.all()))
    return Chart(name, x_key, y_key, [], note=note, name=f"{name} map", cells=cells)
