"""The figures of each leg of a flight: its extremes, and when they came."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from twinlift.kernel import Array
from twinlift.sim.records.record import Record
from twinlift.views.page import Cell, Moment
from twinlift.views.scales import Scale
from twinlift.views.signals import Signals
from twinlift.views.summary import seconds

MOST_LEGS = 500
CAPTION = (
    "Each figure is the extreme of the logged rows. Errors are from the controller's wanted "
    "position, and a height error is positive above it."
)


@dataclass(frozen=True)
class Leg:
    name: str
    start: float
    end: float


def legs_of(record: Record) -> list[Leg]:
    """The legs that began, and any time before the first. Each lasts until the next begins."""
    begun = [
        (event["message"].replace(" began", "").removesuffix("."), event["time"])
        for event in record.summary.get("events", ())
        if event["kind"] == "leg"
    ]
    if not begun:
        return []
    names, starts = zip(*[("Start", 0.0)] * (begun[0][1] > 0), *begun, strict=True)
    ends = [*starts[1:], record.summary["duration"]]
    return [Leg(*leg) for leg in zip(names, starts, ends, strict=True)]


@dataclass(frozen=True)
class _Extreme:
    title: str
    unit: str
    values: Array
    rank: Callable[[Array], Array] = np.abs
    """The extreme is the row at which this is greatest."""

    def cell(self, time: Array, rows: slice) -> Cell:
        ranks = self.rank(self.values[rows])
        if np.isnan(ranks).all():
            return ""
        row = rows.start + np.nanargmax(ranks)
        # Rounding errors are not motion.
        value = round(float(self.values[row]), 7)
        text = Scale.of("", self.unit, abs(value)).text(value, 3)
        return Moment(float(time[row]), text) if value else text


def _extremes(signals: Signals) -> Iterator[_Extreme]:
    def error(axis: str) -> Array:
        return signals[f"position.{axis}"] - signals[f"wanted.position.{axis}"]

    if "wanted.position.down" in signals:
        yield _Extreme("Greatest height error", "m", -error("down"))
    if "wanted.position.north" in signals:
        yield _Extreme("Greatest horizontal error", "m", np.hypot(error("north"), error("east")))
    if signals.vehicle.floating:
        yield _Extreme("Greatest airspeed", "m/s", signals["airspeed"])
        if "mode" in signals:
            yield _Extreme("Least airspeed", "m/s", signals["airspeed"], np.negative)
    for angle in ("roll", "pitch"):
        if signals.vehicle.floating or np.ptp(signals[f"euler.{angle}"]) > 1e-9:
            yield _Extreme(f"Greatest {angle}", "rad", signals[f"euler.{angle}"])
    if "lift" in signals:
        yield _Extreme("Greatest lift", "N", signals["lift"], np.positive)
    if "power" in signals:
        yield _Extreme("Greatest power", "W", signals["power"], np.positive)


def table(signals: Signals) -> list[list[Cell]]:
    """A heading row, a row for the whole flight and one for each leg; or nothing to tell."""
    time, record, spans = signals.time, signals.record, []
    rows: list[list[Cell]] = [["Leg"]]
    for leg in [Leg("Whole flight", 0, record.summary["duration"]), *legs_of(record)[:MOST_LEGS]]:
        # Times of events are rounded. The row at a leg's end belongs to the next, if there is one.
        first, end = np.searchsorted(time, [leg.start - 1e-9, leg.end - 1e-9])
        spans.append(slice(first, len(time) if leg.end >= record.summary["duration"] else end))
        rows.append([Moment(leg.start, leg.name, f"{round(leg.start, 3):g} to {seconds(leg.end)}")])
    # One column at a time, so that a long log is never in memory whole.
    for extreme in _extremes(signals):
        cells = [extreme.title, *(extreme.cell(time, span) for span in spans)]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)
    return rows if len(rows[0]) > 1 else []
