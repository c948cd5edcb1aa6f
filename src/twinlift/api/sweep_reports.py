"""The tables and figures of one sweep, or of several overlaid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from twinlift import files
from twinlift.errors import InputError, suggestion, texts
from twinlift.sim.records.copies import listed_files
from twinlift.studies.sweeps.axes import Axis
from twinlift.studies.sweeps.comparison import MOST_GROUPS, compare, pairs_of
from twinlift.studies.sweeps.results import Results
from twinlift.studies.sweeps.statistics import metrics_among
from twinlift.views import output, sweep_exports, sweep_figures
from twinlift.views.chart import Chart
from twinlift.views.labels import differing_keys
from twinlift.views.page import Page
from twinlift.views.report import add_differences
from twinlift.views.scales import Scale
from twinlift.views.sweep_comparison import Compared, caption, labels_of, table
from twinlift.views.sweep_page import add_comparison, asked_of

_SUFFIXES = (".html", ".svg", ".pdf", ".png", ".csv", ".tex")


def claim_export(path: str | Path, force: bool) -> Path:
    """Call it before long work, not after."""
    return files.claim_format(path, force, _SUFFIXES, "the name")


@dataclass(frozen=True)
class SweepView:
    """Sweeps by their labels, with their runs in a group for each value of the key `by`."""

    sweeps: dict[str, Results]
    metrics: Sequence[str] = ()
    by: str | None = None
    against: str | None = None

    @cached_property
    def _axes(self) -> dict[str, Axis]:
        return {axis.key: axis for runs in self.sweeps.values() for axis in runs.axes}

    def _axis(self, key: str, flag: str) -> Axis:
        if key not in self._axes:
            raise InputError(f"'{key}' was not varied. {suggestion(key, self._axes)}", flag)
        return self._axes[key]

    @cached_property
    def _split(self) -> str | None:
        """By default the first key that lists words, or else the first that one sweep compares."""
        if self.by:
            if not self._axis(self.by, "--by").listed:
                raise InputError(f"{self.by} is drawn at random. Use --against for it", "--by")
            return self.by
        (first, *others), axes = self.sweeps.values(), self._axes.values()
        words = [a.key for a in axes if a.unit is None and not _is_numeric(a)]
        keys = [k for k in words if len(self._axes[k].arguments) <= MOST_GROUPS]
        keys += [] if others else first.compared_keys
        return next((key for key in keys if key != self.against), None)

    @cached_property
    def _along(self) -> str | None:
        """The key along the x axis. It is the default where there is only one group."""
        if self.against and not _is_numeric(self._axis(self.against, "--against")):
            raise InputError(f"{self.against} holds no number. Use --by for it", "--against")
        if self.against and not all(self.against in runs.varied for runs in self.sweeps.values()):
            raise InputError(f"not every sweep varies {self.against}", "--against")
        alone = len(self.compared.groups) == 1
        return self.against or next(
            (k for k, a in self._axes.items() if alone and _is_numeric(a)), None
        )

    @cached_property
    def _units(self) -> dict[str, str]:
        """Of every column. Columns of one name must mean the same in every sweep."""
        if len({"success" in runs.units for runs in self.sweeps.values()}) > 1:
            cause = "a sweep saved by 0.1.0 has no verdict, and another tracking_error"
            raise InputError(f"{cause}. Sweep its scenario again to compare it with a newer one")
        # The varied keys of all sweeps come first, so that none is taken for a metric.
        units = {key: runs.units[key] for runs in self.sweeps.values() for key in runs.varied}
        for runs in self.sweeps.values():
            for name, unit in runs.units.items():
                if units.setdefault(name, unit) != unit and name not in self._axes:
                    raise InputError(f"{name} has another unit in each sweep. Rename one of them")
        return units

    @cached_property
    def compared(self) -> Compared:
        key, sweeps, groups, labels = self._split, list(self.sweeps.values()), [], []
        for label, runs in self.sweeps.items():
            groups += (own := runs.flown.groups(key))
            axis = next((a for a in runs.axes if a.key == key and a.listed), None)
            names = labels_of(axis.key, axis.unit, axis.arguments) if axis else [label]
            prefixed = axis and sum(key in other.varied for other in sweeps) > 1
            labels += [f"{label}: {name}" if prefixed else name for name in names]
            if len(own) > 1 and len(groups) > MOST_GROUPS:
                cause = f"at most {MOST_GROUPS} groups can be compared. Use --against for {key}"
                raise InputError(cause, "--by")
        own_metrics = list(dict.fromkeys(name for runs in sweeps for name in runs.own_metrics))
        precision = min(runs.summary["precision"] for runs in sweeps)
        alone = len(sweeps) == 1
        known = [c for c in sweeps[0].summary["comparisons"] if alone and c["key"] == key]
        figures = known[0] if known else compare(key if alone else None, groups)
        pairs, units = pairs_of(len(groups)), self._units
        measured = metrics_among(list(units))
        return Compared(labels, groups, figures, pairs, units, precision, own_metrics, measured)

    @property
    def summary(self) -> dict[str, Any]:
        """The figures of the comparison. Overlaid groups are known by their labels."""
        figures, labels = self.compared.figures, self.compared.labels
        if len(self.sweeps) == 1:
            return dict(figures)
        values = [v | {"value": n} for v, n in zip(figures["values"], labels, strict=True)]
        pairs = zip(figures["differences"], self.compared.pairs, strict=True)
        differences = [d | {"value": labels[j], "against": labels[i]} for d, (i, j) in pairs]
        return {"key": None, "values": values, "differences": differences}

    @property
    def names(self) -> list[str]:
        return self.compared.metrics(texts(self.metrics, "metrics"))

    def charts(self) -> list[Chart]:
        if not (key := self._along):
            return sweep_figures.by_group(self.compared, self.names)
        return sweep_figures.against(self.compared, self.names, key)

    def page(self) -> Page:
        title = f"{len(self.sweeps)} sweeps compared" if len(self.sweeps) > 1 else "Comparison"
        page = Page(title, "; ".join(self.sweeps))
        add_comparison(page, self.compared, self.names, self.charts())
        asked = [
            {a.key: asked_of(a, Scale.of(a.key, a.unit or "", 0)) for a in runs.axes}
            for runs in self.sweeps.values()
        ]
        varied = ([key, *(each.get(key, "") for each in asked)] for key in self._axes)
        page.heading("What was varied").table(["Key", *self.sweeps], varied)
        add_differences(page, self.sweeps, differing_keys(list(self.sweeps.values())))
        return page

    def latex(self) -> str:
        return sweep_exports.latex(table(self.compared, self.names), caption(self.compared))

    def _rows(self) -> pa.Table:
        tables = [runs.table for runs in self.sweeps.values()]
        if len(tables) == 1:
            return tables[0]
        named = zip(tables, self.sweeps, strict=True)
        tables = [rows.add_column(0, "sweep", pa.repeat(label, len(rows))) for rows, label in named]
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowTypeError as error:
            raise InputError(f"these sweeps do not fit one table: {error}") from None

    @property
    def made_from(self) -> Iterator[Path]:
        for runs in self.sweeps.values():
            yield from listed_files(runs.about, runs.folder or Path())

    def save(self, path: str | Path, force: bool = False) -> Path:
        """Write what the suffix names: a page, a figure, a LaTeX table, or the rows as CSV."""
        files.refuse_input(path, self.made_from)
        match (target := claim_export(path, force)).suffix.lower():
            case ".csv":
                self.to_csv(target, force)
            case ".tex":
                files.write_text(target, self.latex(), force)
            case ".html":
                self.page().save(target, force)
            case _:
                output.save(self.charts(), target, force)
        return target

    def to_csv(self, path: str | Path, force: bool = False) -> Path:
        files.refuse_input(path, self.made_from)
        sweep_exports.write_csv(self._rows(), self._units, target := files.claim(path, force))
        return target


def _is_numeric(axis: Axis) -> bool:
    return axis.unit is not None or all(type(value) is int for value in axis.arguments)
