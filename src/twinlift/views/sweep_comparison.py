"""A comparison of groups of runs as a table, alike on screen, on a page and in LaTeX."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array
from twinlift.views.scales import PERCENT, Scale
from twinlift.views.sweep_sample import metric_scale, noise_floors, varying

_USUAL = ("tracking_error", "max_tilt", "time_saturated", "energy", "mean_lift", "mean_aero_power")
_MOST_USUAL = 4
Figures = Mapping[str, Any]


class Runs(Protocol):
    """The runs of one group. Each array has NaN for a run that does not count."""

    @property
    def rows(self) -> Array: ...
    def sample(self, name: str) -> Array: ...
    def trend(self, name: str, key: str) -> Array: ...
    def setting(self, key: str) -> Array: ...


@dataclass(frozen=True)
class Compared:
    """Groups of runs, with their labels and the figures that compare them."""

    labels: Sequence[str]
    groups: Sequence[Runs]
    figures: Figures
    pairs: Sequence[tuple[int, int]]
    """For each difference, the places of its baseline and of the other group."""
    units: Mapping[str, str]
    precision: str
    own: Sequence[str]
    """The user's own metrics."""
    measured: Sequence[str]
    """All the metrics."""

    @cached_property
    def _ranges(self) -> dict[str, Any]:
        """The least and the greatest of each metric, laid out as a sweep's summary."""
        ranges: dict[str, dict[str, float]] = {}
        for value in self.figures["values"]:
            for name, own in value["metrics"].items():
                known = ranges.get(name, own)
                low, high = min(known["min"], own["min"]), max(known["max"], own["max"])
                ranges[name] = {"min": low, "max": high}
        return {"metrics": ranges, "precision": self.precision}

    @cached_property
    def varying(self) -> list[str]:
        """`reference_error` is against each law's own path, so it cannot compare them."""
        return [name for name in varying(self._ranges, self.units) if name != "reference_error"]

    def metrics(self, asked: Sequence[str] = ()) -> list[str]:
        """Those that are asked for; by default the user's own, and a few usual ones that vary."""
        known = ["success", *self.measured]
        for name in asked:
            if name not in known:
                cause = f"no metric is named '{name}'. {suggestion(name, known)}"
                raise InputError(
                    f"{cause} To plot a signal, fly one run again with --row", "--plot"
                )
        usual = [name for name in _USUAL if name in self.varying and name not in self.own]
        usual = usual or [name for name in self.varying if name not in self.own]
        own = [name for name in self.own if name in known]  # If no run flew, there are none.
        default = ["success", *usual[: 1 if own else _MOST_USUAL], *own]
        return list(dict.fromkeys(asked or default))

    def scale(self, name: str) -> Scale:
        return PERCENT if name == "success" else metric_scale(self._ranges, self.units, name)

    def floor(self, name: str) -> float:
        """A difference that is smaller than this is only rounding."""
        return noise_floors(self._ranges, self.units).get(name, 0.0)

    def means(self, name: str) -> list[Figures | None]:
        """For each group, its `mean`, `interval` and `runs`."""
        if name != "success":
            return [value["metrics"].get(name) for value in self.figures["values"]]
        return [
            {"mean": v["success_rate"], "interval": v["success_interval"], "runs": flown}
            if (flown := v["runs"] - v["invalid"])
            else None
            for v in self.figures["values"]
        ]

    def counts(self, name: str) -> list[str]:
        """For each group, a note of its runs that have this metric, unless all that flew have."""
        used, flown = (
            [mean["runs"] if mean else 0 for mean in self.means(n)] for n in (name, "success")
        )
        return list(map(_count, used, flown))

    def differences(self, name: str) -> list[Figures | None]:
        found = self.figures["differences"]
        return [d["success"] if name == "success" else d["metrics"].get(name) for d in found]

    @property
    def paired(self) -> list[bool]:
        return [difference["paired"] for difference in self.figures["differences"]]


def title_of(name: str) -> str:
    return "Success rate" if name == "success" else name


def labels_of(key: str, unit: str | None, values: Sequence[Any]) -> list[str]:
    """Listed values as text, with as many digits as tell them apart."""
    if unit is None:
        return [_written(value) for value in values]
    return Scale.of(key, unit, max(map(abs, values))).distinct_texts(list(map(float, values)))


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            _written(v) if k == "kind" else f"{k} = {_written(v)}" for k, v in value.items()
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def table(compared: Compared, names: Sequence[str]) -> list[list[list[str]]]:
    """Blocks of rows, with a column for each group. The first block is the heading."""
    values = compared.figures["values"]
    counts = {
        "Runs flown": [v["runs"] - v["invalid"] for v in values],
        "Invalid, and not flown": [v["invalid"] for v in values],
        "Crashed or diverged": [v["runs"] - v["invalid"] - v["completed"] for v in values],
    }
    for failure in dict.fromkeys(name for value in values for name in value["failures"]):
        counts[f"Failed {failure} first"] = [v["failures"].get(failure, 0) for v in values]
    counted = [[name, *(f"{n:,}" for n in row)] for name, row in counts.items() if any(row)]
    heading = [compared.figures["key"] or "", *compared.labels]
    return [[heading], counted, *(list(_rows(compared, name)) for name in names)]


def _rows(compared: Compared, name: str) -> Iterator[list[str]]:
    scale, floor = compared.scale(name), compared.floor(name)
    cells = [
        _estimate(mean["mean"], mean["interval"], scale, floor) + count if mean else "-"
        for mean, count in zip(compared.means(name), compared.counts(name), strict=True)
    ]
    yield [scale.label(title_of(name)), *cells]
    rows: dict[int, list[str]] = {}
    found = zip(
        compared.pairs, compared.differences(name), compared.differences("success"), strict=True
    )
    for (first, later), change, success in found:
        row = rows.setdefault(first, [""] * len(cells))
        row[later] = "-"
        if change and success:
            row[later] = _estimate(change["difference"], change["interval"], scale, floor, "+")
            row[later] += _count(change.get("pairs"), success.get("pairs"))
    yield from ([f"  minus {compared.labels[first]}", *row] for first, row in rows.items())


def _count(used: int | None, flown: int | None) -> str:
    return "" if used == flown else f" (n = {used:,})"


def _estimate(
    value: float, interval: Sequence[float] | None, scale: Scale, floor: float, sign: str = ""
) -> str:
    """With the decimals that give the interval's half-width two digits."""
    low, high = interval or (value, value)
    if (exact := high - low <= floor) and abs(value) <= floor:
        return "0"
    size = abs(value) / 100 if exact else (high - low) / 2
    decimals = max(0, 1 - math.floor(math.log10(scale.factor * size)))
    middle, *ends = (f"{scale.factor * x:{sign}z.{decimals}f}" for x in (value, low, high))
    clear = "*" * bool(sign and interval and (low > floor or high < -floor))
    return f"{middle}{clear}" if exact else f"{middle}{clear} [{', '.join(ends)}]"


def caption(compared: Compared) -> str:
    """How the table's figures were made."""
    sentences = ["Means with their 95% confidence intervals."]
    if paired := compared.paired:
        how = "pair by pair, between runs on the same random draws"
        if not all(paired):
            how = f"{how}, where there are such" if any(paired) else "between independent runs"
        sentences.append(f"Differences are taken {how}; a star marks one that excludes zero.")
    if any(group.rows.shape[1] == 1 < group.rows.size for group in compared.groups):
        sentences.append("Each point of the grid counts as one draw.")
    sentences.append(
        "The success rate counts every run flown. A metric counts the runs that completed and "
        "have a value; n is their number where that is fewer."
    )
    return " ".join(sentences)
