"""A log that is a plain table with a clock, whose columns stand for signals."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from twinlift.errors import in_file
from twinlift.kernel import Array
from twinlift.readers.logs import thrust_stand
from twinlift.readers.logs.log import Log, Samples
from twinlift.readers.logs.source import Source
from twinlift.readers.logs.store import ColumnStore
from twinlift.readers.table import DataTable

_MOST_DISORDER = 20
"""In typical row intervals. A clock that jumps further back than this was reset."""
_SETTLED = 0.05
"""A settled reading is taken this share of a usual step before the next step begins."""


class TableLog(Log):
    def __init__(self, table: DataTable) -> None:
        self.table, self.path = table, table.path

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.table.columns if column.heading]

    @property
    def listing(self) -> str:
        return self.table.listing

    def find(self, *names: str) -> Source | None:
        column = self.table.find(*names)
        return Source(column.heading) if column else None

    def heading(self, source: Source) -> str:
        return self.table.column(source.name).heading

    def recognised(self, names: Collection[str]) -> dict[str, Source]:
        return thrust_stand.signals(self.table, names)

    @property
    def settled(self) -> bool:
        return thrust_stand.is_step_test(self.table)

    def sample(
        self, found: Mapping[str, Source], units: Mapping[str, str], settled: bool = False
    ) -> Samples:
        clock = found.get("time") or Source(self.table.column("time", "t").heading)
        times = self._read(clock, "s", gaps=False)
        if settled:
            rows, (starts, times) = np.arange(len(times)), _steps(self.table, times)
        else:
            rows = rising_order(self.table, times)
            starts = times = times[rows]
        values = ((n, self._read(s, units[n])[rows]) for n, s in found.items() if n != "time")
        return Samples(times, ColumnStore(values), starts)

    def _read(self, source: Source, unit: str, gaps: bool = True) -> Array:
        column = self.table.column(source.name)
        size = self.table.scale(replace(column, unit=source.unit_of(column.unit)), unit)
        numbers = self.table.numbers(column, gaps)
        with in_file(self.path):
            return size * source.convert(numbers)


def rising_order(table: DataTable, times: Array) -> Array:
    """The rows in order of time. Loggers deliver a few rows late."""
    if not np.ptp(times):
        raise table.error(0, "at least two rows are needed, at different times")
    gaps = np.diff(times)
    if gaps.min() < -_MOST_DISORDER * np.median(np.abs(gaps[gaps != 0])):
        cause = f"time goes back by {-gaps.min():g} s. Give each test a file of its own"
        raise table.error(int(gaps.argmin()) + 1, cause)
    return np.argsort(times, kind="stable")


def _steps(table: DataTable, times: Array) -> tuple[Array, Array]:
    """When each step begins, from zero, and when it is read, if a row is logged as each ends.

    The file's order is trusted over its clock. The first step, and any that the clock gives
    less than half the usual length, lasts the usual length.
    """
    gaps = np.diff(times)
    if not len(gaps) or (usual := np.median(gaps)) <= 0:
        raise table.error(0, "at least two rows are needed, and time must mostly rise")
    lengths = np.r_[usual, np.where(gaps < usual / 2, usual, gaps)]
    ends = np.cumsum(lengths)
    return ends - lengths, ends - _SETTLED * usual
