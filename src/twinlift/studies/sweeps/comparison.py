"""Compare groups of runs, such as those of each law, pair by pair where they share their draws."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.arrays import binned
from twinlift.sim.variants import INVALID
from twinlift.studies.sweeps.design import Design
from twinlift.studies.sweeps.estimates import Mean, bonett_price, newcombe, welch
from twinlift.studies.sweeps.statistics import Columns, metrics_among, spread, succeeded, where

MOST_GROUPS, _MOST_IN_ALL_PAIRS = 12, 4
_MOST_LEVELS, _MOST_BINS, _DRAWS_A_BIN = 60, 8, 12


class Flown:
    """The rows of one sweep, as numbers."""

    def __init__(self, design: Design, column: Columns, units: Mapping[str, str]) -> None:
        self.design, self.column, self.units = design, column, units
        self.metrics = metrics_among(list(units))
        self.numbers: Callable[[str], Array] = lru_cache(maxsize=2)(self._numbers)

    @cached_property
    def completed(self) -> Array:
        return where(self.column("outcome"), "completed")

    @cached_property
    def success(self) -> Array:
        """One or zero. It is NaN for an invalid sample, which never flew."""
        invalid = where(self.column("outcome"), INVALID)
        return np.where(invalid, np.nan, succeeded(self.column, list(self.units)))

    def _numbers(self, name: str) -> Array:
        """A run that was cut short has no metrics, since they would cover another time."""
        if name == "success":
            return self.success
        values = self.column(name).to_numpy() if name in self.units else np.nan
        return np.where(self.completed, values, np.nan)

    def groups(self, key: str | None) -> list["Group"]:
        """A group for each listed value of a key or, with None, one for the whole sweep."""
        design = self.design
        listed = [axis for axis in design.axes if axis.listed]
        others = tuple((a.key, tuple(a.arguments)) for a in listed if a.key != key)
        drawn = sorted((a.key, a.form, tuple(a.arguments)) for a in design.axes if not a.listed)
        rows = design.grid.reshape(*(len(axis.arguments) for axis in listed), -1)
        values: Sequence[Any] = [None]
        for place, axis in enumerate(listed):
            if axis.key == key:
                values, rows = axis.arguments, np.moveaxis(rows, place, 0)
        rows = rows.reshape(len(values), -1, rows.shape[-1])
        shared = design.paired or not drawn or design.points == 1
        draws = repr((design.seed, others, drawn)) if shared else None
        return [Group(value, self, own, draws) for value, own in zip(values, rows, strict=True)]


@dataclass(frozen=True)
class Group:
    value: Any
    """The listed value, in SI if it is a quantity."""
    flown: Flown
    rows: Array
    """A row for each point of the other listed keys, and a column for each draw. -1 is no run."""
    draws: str | None
    """Equal for groups that were flown on the same draws."""

    def _of(self, column: Array, draws: int | None = None) -> Array:
        """With only one draw, each point of the grid counts as one."""
        rows = self.rows[:, :draws]
        values = np.where(rows < 0, np.nan, column[rows])
        return values.T if rows.shape[1] == 1 else values

    def sample(self, name: str, draws: int | None = None) -> Array:
        return self._of(self.flown.numbers(name), draws)

    def setting(self, key: str) -> Array:
        """The value of a varied key in each run."""
        return self._of(self.flown.column(key).to_numpy())

    def trend(self, name: str, key: str) -> Array:
        """Rows of a key's value, a mean and its interval: at each value, or else in a few bins."""
        setting, sample = self.setting(key), self.sample(name)
        listed = any(axis.key == key and axis.listed for axis in self.flown.design.axes)
        values = np.unique(setting[np.isfinite(setting)])
        count = _MOST_LEVELS if listed else np.clip(len(values) // _DRAWS_A_BIN, 2, _MOST_BINS)
        found, (levels, places) = [], binned(values, count, count)
        for place, level in enumerate(levels):
            inside = np.isin(setting, values[places == place])
            figures = [np.nan] * 3
            if mean := Mean.of(np.where(inside, sample, np.nan)):
                interval = mean.rate_interval if name == "success" else mean.interval
                figures = [mean.value, *(interval if interval and mean.runs > 1 else figures[:2])]
            found.append([level, *figures])
        return np.array(found)

    def is_paired_with(self, other: "Group") -> bool:
        return self.draws is not None and self.draws == other.draws

    def less(self, other: "Group", name: str) -> tuple[Array, Array]:
        """The difference in each pair of runs, and the other group's own value."""
        draws = min(self.rows.shape[1], other.rows.shape[1])
        theirs = other.sample(name, draws)
        return self.sample(name, draws) - theirs, theirs


def pairs_of(count: int) -> list[tuple[int, int]]:
    """The place of each baseline, and of the group that is compared with it."""
    pairs = combinations(range(count), 2)
    return [pair for pair in pairs if count <= _MOST_IN_ALL_PAIRS or pair[0] == 0]


def compare(key: str | None, groups: Sequence[Group]) -> dict[str, Any]:
    """The figures of each group, and the differences in the order of `pairs_of`."""
    pairs = [(groups[later], groups[first]) for first, later in pairs_of(len(groups))]
    values = [_verdicts(group) for group in groups]
    differences = [_success_difference(*pair) for pair in pairs]
    for name in dict.fromkeys(name for group in groups for name in group.flown.metrics):
        for entry, group in zip(values, groups, strict=True):
            if mean := Mean.of(sample := group.sample(name)):
                figures = {"runs": mean.runs, "interval": mean.interval}
                entry["metrics"][name] = figures | (spread(sample) or {})
        for entry, pair in zip(differences, pairs, strict=True):
            if difference := _difference(*pair, name):
                entry["metrics"][name] = difference
    return {"key": key, "values": values, "differences": differences}


def _verdicts(group: Group) -> dict[str, Any]:
    flown, rows = group.flown, group.rows[group.rows >= 0]
    rate, success = Mean.of(group.sample("success")), flown.success[rows]
    reason = flown.column("failure" if "failure" in flown.units else "outcome")
    failures = Counter(reason.take(rows[success == 0]).to_pylist())
    return {
        "value": group.value,
        "runs": len(rows),
        "invalid": int(np.isnan(success).sum()),
        "completed": int(flown.completed[rows].sum()),
        "successes": int(np.nansum(success)),
        "success_rate": rate and rate.value,
        "success_interval": rate and rate.rate_interval,
        "failures": dict(failures.most_common()),
        "metrics": {},
    }


def _success_difference(group: Group, baseline: Group) -> dict[str, Any]:
    """Every run that flew counts here, so a law cannot gain by crashing on the hard draws."""
    success, paired = None, group.is_paired_with(baseline)
    if paired and (change := Mean.of(changes := group.less(baseline, "success")[0])):
        gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
        success = {"difference": change.value, "interval": bonett_price(change, gained, lost)}
        success |= {"pairs": change.runs, "higher": gained, "lower": lost}
    elif not paired:
        ours, theirs = (Mean.of(each.sample("success")) for each in (group, baseline))
        if ours and theirs:
            success = {"difference": ours.value - theirs.value, "interval": newcombe(ours, theirs)}
    named = {"value": group.value, "against": baseline.value, "paired": paired}
    return named | {"success": success, "metrics": {}}


def _difference(group: Group, baseline: Group, name: str) -> dict[str, Any] | None:
    if not group.is_paired_with(baseline):
        ours, theirs = (Mean.of(each.sample(name)) for each in (group, baseline))
        if not (ours and theirs):
            return None
        return {"difference": ours.value - theirs.value, "interval": welch(ours, theirs)}
    changes, base = group.less(baseline, name)
    if not (change := Mean.of(changes)):
        return None
    size = abs(float(base[np.isfinite(changes)].mean()))
    return {
        "difference": change.value,
        "interval": change.interval,
        "relative": change.value / size if size else None,
        "pairs": change.runs,
        "higher": int((changes > 0).sum()),
        "lower": int((changes < 0).sum()),
    }
