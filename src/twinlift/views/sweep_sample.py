"""A sweep's rows as its report shows them: in customary units, and grouped by each key's value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.arrays import at_most, binned, explained_share
from twinlift.views.scales import Scale

_MOST_ROWS = 200_000
_MOST_BINS, _RUNS_A_BIN, _MOST_LEVELS = 10, 5, 60
_ROUNDING = {"float64": (1e-9, 1e-9), "float32": (1e-5, 1e-6)}
"""The spread that rounding causes: as a share of a metric, and of the largest of its unit."""
_OF_MOTION = ("m", "m/s", "rad")


class Varied(Protocol):
    """A key of the sweep, and what was asked of it."""

    @property
    def key(self) -> str: ...
    @property
    def form(self) -> str: ...
    @property
    def arguments(self) -> Sequence[Any]: ...


def with_extremes(values: Array, most: int) -> Array:
    """The places of the finite values or, of many, of some, with the least and the greatest."""
    if len(known := np.flatnonzero(np.isfinite(values))) <= most:
        return known
    return np.union1d(at_most(known, most), known[[values[known].argmin(), values[known].argmax()]])


def noise_floors(summary: Mapping[str, Any], units: Mapping[str, str]) -> dict[str, float]:
    """For each metric, the size below which a value or a difference is only rounding."""
    own, shared = _ROUNDING[summary["precision"]]
    peaks = {name: max(-f["min"], f["max"]) for name, f in summary["metrics"].items()}
    largest = dict.fromkeys(_OF_MOTION, 1.0)
    for name, peak in peaks.items():
        largest[units[name]] = max(peak, largest.get(units[name], 0))
    return {name: max(own * peak, shared * largest[units[name]]) for name, peak in peaks.items()}


def varying(summary: Mapping[str, Any], units: Mapping[str, str]) -> list[str]:
    """The metrics in which the completed runs differ by more than rounding."""
    floors = noise_floors(summary, units)
    return [name for name, f in summary["metrics"].items() if f["max"] - f["min"] > floors[name]]


def metric_scale(summary: Mapping[str, Any], units: Mapping[str, str], name: str) -> Scale:
    figures = summary["metrics"].get(name, {"min": 0, "max": 0})
    peak = max(-figures["min"], figures["max"])
    return Scale.of(name, units[name], peak * (peak > noise_floors(summary, units).get(name, 0)))


@dataclass(frozen=True)
class Levels:
    """The groups into which a key's values put the runs."""

    places: Array
    names: Sequence[str]


class Sample:
    """The runs that flew or, of very many, a seeded sample."""

    def __init__(
        self, columns: Mapping[str, Array], units: Mapping[str, str], axes: Sequence[Varied]
    ) -> None:
        self._columns, self._units, self.axes = columns, units, {axis.key: axis for axis in axes}
        outcome = columns["outcome"]
        self.runs = np.flatnonzero(outcome != "invalid")
        self.is_whole = len(self.runs) <= _MOST_ROWS
        self.runs = at_most(self.runs, _MOST_ROWS)
        self.completed = outcome[self.runs] == "completed"
        self.failed = ~columns["success"][self.runs] if "success" in units else ~self.completed
        self.values = {key: self[key] for key in self.axes}

    def __getitem__(self, name: str) -> Array:
        return self._columns[name][self.runs]

    def metric(self, name: str) -> Array:
        """It is NaN for a run that was cut short, whose figures cover another time."""
        return np.where(self.completed, self[name], np.nan)

    def scale(self, key: str) -> Scale:
        values = self.values[key]
        peak = np.abs(values).max(initial=0) if values.dtype.kind == "f" else 0
        return Scale.of(key, self._units[key], peak)

    @cached_property
    def levels(self) -> dict[str, Levels]:
        return {key: self._levels(key) for key in self.axes}

    def _levels(self, key: str) -> Levels:
        """Each listed value is a group. Other values go into bins, named by their means."""
        values, scale, listed = self.values[key], self.scale(key), self.axes[key].form == "list"
        count = _MOST_LEVELS if listed else np.clip(len(values) // _RUNS_A_BIN, 2, _MOST_BINS)
        found, places = binned(values, count, count)
        return Levels(places, scale.distinct_texts(found.tolist()))

    @cached_property
    def grid(self) -> list[str]:
        """The listed keys that have more than one value."""
        listed = (key for key, axis in self.axes.items() if axis.form == "list")
        return [key for key in listed if len(self.levels[key].names) > 1]

    def ranking(self, values: Array) -> list[tuple[str, float, float]]:
        """Each key, the share of the variance that it explains alone, and its trend.

        The share is the correlation ratio η², which estimates Sobol's first-order index. Where keys
        are drawn at random, it is corrected for chance, as Kelley's ε² is. The trend is 1 if the
        mean rises from each group of the key to the next, and -1 if it always falls.
        """
        known = np.isfinite(values)
        if known.sum() < 2 or not np.ptp(values[known]):
            return []
        deviation, ranked = values[known] - values[known].mean(), []
        drawn = any(axis.form != "list" for axis in self.axes.values())
        for key, levels in self.levels.items():
            places = np.unique(levels.places[known], return_inverse=True)[1]
            counts = np.bincount(places)
            means = np.bincount(places, deviation) / counts
            variation, design_effect = deviation @ deviation, float(drawn)
            if self.axes[key].form != "list":  # Runs that share a draw are alike by chance too.
                draws = np.unique(self.values[key][known], return_inverse=True)[1]
                design_effect = np.square(np.bincount(draws, deviation)).sum() / variation
            if (share := explained_share(counts, means, variation, design_effect)) is None:
                share = explained_share(counts, means, variation, 0) or 0.0
            ordered = self.values[key].dtype.kind in "fi" and np.ptp(means) > 0
            steps = np.diff(means)
            ranked.append((key, share, steps.sum() / np.abs(steps).sum() if ordered else 0))
        return sorted(ranked, key=lambda entry: -entry[1])
