"""A measured log: a table with a clock, whose columns stand for signals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.table import Column, DataTable
from twinlift.schema import DataFile
from twinlift.units import to_si

_OPTION = re.compile(r",\s*(\w+)\s*=\s*")
_MOST_DISORDER = 20
"""In usual gaps between rows. A clock that goes back further was reset."""
_SETTLED = 0.05
"""A settled reading is taken this share of a usual step before the next step begins."""

_open: WeakValueDictionary[DataFile, DataTable] = WeakValueDictionary()


def table_of(file: DataFile) -> DataTable:
    """A file's table. It is parsed only once for as long as anyone holds it."""
    table = _open.get(file) or DataTable(file.path)
    _open[file] = table
    return table


@dataclass(frozen=True)
class Source:
    """Where a signal is in a log: `(column − zero) × scale`, in `unit` or else the heading's."""

    name: str
    unit: str | None = None
    scale: float = 1.0
    zero: float = 0.0

    @staticmethod
    def parse(text: object, at: str) -> "Source":
        """From `[-]COLUMN[, unit=UNIT][, scale=NUMBER][, zero=NUMBER]`, written at the key `at`."""
        name, *rest = (piece.strip() for piece in _OPTION.split(str(text)))
        options = dict(zip(rest[::2], rest[1::2], strict=True))
        for option in options.keys() - {"unit", "scale", "zero"}:
            raise InputError(f"'{option}' is not one of unit, scale and zero", at)
        try:
            scale, zero = to_si(options.get("scale", 1), ""), to_si(options.get("zero", 0), "")
        except ValueError as error:
            raise InputError(f"scale and zero are plain numbers: {error}", at) from None
        if not name.lstrip("-−") or not scale:
            raise InputError("name a column, with a scale that is not zero", at)
        sign = -1 if name[0] in "-−" else 1
        return Source(name.lstrip("-− "), options.get("unit"), sign * scale, zero)

    def column(self, table: DataTable) -> Column:
        return table.column(self.name)

    def read(self, table: DataTable, unit: str, gaps: bool = True) -> Array:
        """In the SI `unit`. An empty cell gives NaN."""
        column = self.column(table)
        size = table.scale(replace(column, unit=self.unit or column.unit), unit)
        return (table.numbers(column, gaps) - self.zero) * (self.scale * size)


def sources(columns: Mapping[str, object], at: str) -> dict[str, Source]:
    return {name: Source.parse(text, f"{at}.{name}") for name, text in columns.items()}


def clock(table: DataTable, source: Source | None) -> Source:
    return source or Source(table.column("time", "t").heading)


def sampled_times(table: DataTable, source: Source) -> tuple[Array, Array]:
    """The times in rising order, and the row of each. Loggers deliver a few rows late."""
    times = source.read(table, "s", gaps=False)
    if not np.ptp(times):
        raise table.error(0, "at least two rows are needed, at different times")
    gaps = np.diff(times)
    if gaps.min() < -_MOST_DISORDER * np.median(np.abs(gaps[gaps != 0])):
        cause = f"time goes back by {-gaps.min():g} s. Give each test a file of its own"
        raise table.error(int(gaps.argmin()) + 1, cause)
    rows = np.argsort(times, kind="stable")
    return times[rows], rows


def settled_times(table: DataTable, source: Source) -> tuple[Array, Array]:
    """When each step begins, from zero, and when it is read, if a row is logged as each ends.

    The file's order is trusted over its clock. The first step, and any that the clock gives
    less than half the usual length, lasts the usual length.
    """
    gaps = np.diff(source.read(table, "s", gaps=False))
    if not len(gaps) or (usual := np.median(gaps)) <= 0:
        raise table.error(0, "at least two rows are needed, and time must mostly rise")
    lengths = np.r_[usual, np.where(gaps < usual / 2, usual, gaps)]
    ends = np.cumsum(lengths)
    return ends - lengths, ends - _SETTLED * usual
