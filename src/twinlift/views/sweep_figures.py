"""The figures of a comparison: each metric by group, or against a varied key."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add

import numpy as np

from twinlift.kernel import Array
from twinlift.views.chart import BAD, INK, Chart, Rule, Series, distinct
from twinlift.views.scales import Scale
from twinlift.views.sweep_comparison import Compared, Figures, title_of
from twinlift.views.sweep_sample import with_extremes

_MOST_POINTS = 300
_JITTER = 0.22


def by_group(compared: Compared, names: Sequence[str]) -> list[Chart]:
    """An estimation plot: the runs and mean of each group, and beside them the differences."""
    colors, charts = distinct(len(compared.groups)), list[Chart]()
    for name in _telling(compared, names):
        scale, series, means = compared.scale(name), [], compared.means(name)
        for row, (group, mean) in enumerate(zip(compared.groups, means, strict=True)):
            if name != "success":
                failed = group.sample("success") == 0
                series += _strip(row, scale.factor * group.sample(name), failed, colors[row])
            series += _estimate(row, mean, "mean", scale, colors[row] if name == "success" else INK)
        told = any(s.kind == "crosses" for chart in charts for s in chart.series)
        crosses = "crosses: failed runs" * (not told and any(s.kind == "crosses" for s in series))
        rows = list(map(add, compared.labels, compared.counts(name)))
        title, label = "" if charts else _title(compared), scale.label(title_of(name))
        charts.append(Chart(title, label, "", series, note=crosses, name=name, rows=rows))
        if compared.pairs:
            note = "mean and 95% confidence interval" * (len(charts) == 1)
            charts.append(replace(_differences(compared, name, colors), note=note))
    return charts


def _title(compared: Compared) -> str:
    """Words, such as the names of laws, speak for themselves."""
    values = [group["value"] for group in compared.figures["values"]]
    key = compared.figures["key"]
    return f"By {key}" if key and not all(isinstance(value, str) for value in values) else ""


def _telling(compared: Compared, names: Sequence[str]) -> Sequence[str]:
    """A success rate needs no chart beside others if every run succeeded."""
    if any(value["success_rate"] != 1 for value in compared.figures["values"]):
        return names
    return [name for name in names if name != "success"] or names


def _differences(compared: Compared, name: str, colors: Sequence[str]) -> Chart:
    scale, series, labels = compared.scale(name), [], compared.labels
    for row, change in enumerate(compared.differences(name)):
        series += _estimate(row, change, "difference", scale, colors[compared.pairs[row][1]])
    rows = [f"{labels[later]} \N{MINUS SIGN} {labels[first]}" for first, later in compared.pairs]
    kind = "Paired difference" if all(compared.paired) else "Difference"
    label = f"{kind} (percentage points)" if name == "success" else scale.label(kind)
    rules = [Rule("x", 0.0)]
    return Chart("", label, "", series, rules, name=f"{name} difference", rows=rows, beside=True)


def _strip(row: int, values: Array, failed: Array, color: str) -> list[Series]:
    shown = with_extremes(values := values.ravel(), _MOST_POINTS)
    x, bad = values[shown], failed.ravel()[shown]
    y = row + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(x))
    dots = Series("success", x[~bad], y[~bad], "dots", color, listed=False)
    crosses = Series("failure", x[bad], y[bad], "crosses", BAD, listed=False)
    return [dots, crosses][: 1 + bool(bad.any())]


def _estimate(row: int, found: Figures | None, part: str, scale: Scale, color: str) -> list[Series]:
    if not found:
        return []
    x = scale.factor * np.array([found[part], *(found["interval"] or [found[part]] * 2)])
    return [Series(part, x[:1], [row], "estimate", color, (x[1:2], x[2:]), listed=False)]


def against(compared: Compared, names: Sequence[str], key: str) -> list[Chart]:
    """Each group's runs against a varied key, with their mean and its 95% interval."""
    settings = [group.setting(key).ravel() for group in compared.groups]
    along = Scale.of(key, compared.units[key], max(np.nanmax(np.abs(x)) for x in settings))
    colors, charts = distinct(len(settings)), list[Chart]()
    for name in _telling(compared, names):
        scale, series = compared.scale(name), []
        for label, group, x, color in zip(
            compared.labels, compared.groups, settings, colors, strict=True
        ):
            line = group.trend(name, key)
            if name != "success" and len(line) < len(x):
                shown = with_extremes(y := scale.factor * group.sample(name).ravel(), _MOST_POINTS)
                series.append(
                    Series(label, along.factor * x[shown], y[shown], "dots", color, listed=False)
                )
            place, mean, low, high = (line * [along.factor, *[scale.factor] * 3]).T
            series.append(Series(label, place, mean, "line", color, (low, high)))
        chart = Chart("", along.label(key), scale.unit, series, name=name, quantity=title_of(name))
        headed = replace(chart, title=_title(compared), note="mean and 95% confidence interval")
        charts.append(chart if charts else headed)
    return charts
