"""Convert values and charts from SI to customary units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinlift.units import display, headed, kilo, shown_in
from twinlift.views.chart import Chart, Series
from twinlift.views.summary import customary

_PREFIXED = ("m", "m/s", "N", "N*m", "W", "A")


def scale_for(unit: str, peak: float, name: str = "") -> tuple[float, str]:
    """The factor and unit in which to show values up to `peak`, of the signal `name`."""
    if usual := customary(name, unit, peak):
        return usual
    factor, shown = shown_in(unit)
    if unit in _PREFIXED and 0 < peak < 0.1:
        return (1e3, f"m{shown}") if peak >= 1e-4 else (1e6, f"µ{shown}")
    if unit in ("N", "N*m", "W"):
        return kilo(shown, peak)
    return factor, shown.replace("°", "deg")


@dataclass(frozen=True)
class Scale:
    factor: float
    unit: str

    @staticmethod
    def of(name: str, unit: str, peak: float) -> "Scale":
        return Scale(*scale_for(unit, peak, name))

    def text(self, value: Any, digits: int = 4) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        unit = self.unit.replace("deg", "°")
        return "-" if np.isnan(value) else display(self.factor * float(value), unit, digits)

    def distinct_texts(self, values: Sequence[Any]) -> list[str]:
        """With as many digits as tell them apart."""
        choices = [[self.text(value, digits) for value in values] for digits in (4, 8, 17)]
        return next((texts for texts in choices if len(set(texts)) == len(values)), choices[0])

    def label(self, name: str) -> str:
        return headed(name, self.unit)


PERCENT = Scale(100, "%")


def in_shown_units(chart: Chart, name: str = "") -> Chart:
    """Convert the y axis, whose label is its SI unit."""
    values = [np.ravel(y) for series in chart.series for y in (series.y, *(series.band or ()))]
    levels = [rule.value for rule in chart.rules if rule.axis == "y"]
    peak = np.fmax.reduce(np.abs(np.r_[0, levels, *values]))
    factor, unit = scale_for(chart.y_label, peak, name)

    def scaled(series: Series) -> Series:
        low, high = (factor * np.asarray(edge) for edge in series.band or (0, 0))
        return replace(series, y=factor * np.asarray(series.y), band=series.band and (low, high))

    rules = [replace(r, value=factor * r.value) if r.axis == "y" else r for r in chart.rules]
    series, quantity = list(map(scaled, chart.series)), chart.quantity or chart.title
    return replace(chart, y_label=unit, series=series, rules=rules, quantity=quantity)
