"""A table's columns by name, and their values in SI."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError, first_few, in_file
from twinlift.kernel import Array
from twinlift.readers.formats import first_bytes
from twinlift.readers.table import binary
from twinlift.readers.table.cells import CellError
from twinlift.readers.table.delimited import NoTable, read_blocks, read_sheet
from twinlift.readers.table.headings import Column, plain, split_unit
from twinlift.readers.table.sheet import Sheet
from twinlift.readers.text import open_text, opened
from twinlift.schema.fields import LARGEST_FILE
from twinlift.units import heading_factor

_MOST_LISTED = 60


class DataTable:
    """A table from a text file, a workbook, a MATLAB file or Parquet.

    Of a file with several, such as worksheets, it is the one with a column named in `having`.
    """

    def __init__(
        self, path: str | Path, having: Sequence[str] = ("time", "t"), sheet: Sheet | None = None
    ) -> None:
        self.path = Path(path)
        self._sheet = sheet or _choose(self.path, _sheets(self.path), having)
        self.columns = self._sheet.columns
        self.preamble = self._sheet.preamble
        """The cells of each row above the numbers: titles, settings and headings."""
        self.name = self._sheet.name
        """The name of its worksheet."""

    def __len__(self) -> int:
        return len(self._sheet.cells[0])

    @cached_property
    def _by_name(self) -> list[dict[str, list[Column]]]:
        """The columns by each of their names, from the most exact kind of name to the least."""
        indexes: list[dict[str, list[Column]]] = [{}, {}, {}]
        for column in self.columns:
            kinds = (
                {column.heading},
                {plain(column.heading), plain(column.name)},
                _stacked(column),
            )
            for index, names in zip(indexes, kinds, strict=True):
                for name in names - {""}:
                    index.setdefault(name, []).append(column)
        return indexes

    def find_all(self, name: str) -> list[Column]:
        """The columns of this name, in any letter case, with or without the headings above."""
        exact, own, stacked = self._by_name
        return exact.get(name) or own.get(plain(name)) or stacked.get(plain(name), [])

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names that any has."""
        for name in names:
            if len(found := self.find_all(name)) > 1:
                cause = f"{len(found)} columns are named '{name}': {_listing(found)}"
                raise InputError(cause, file=self.path)
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> Column:
        if found := self.find(*names):
            return found
        raise self.missing(names[0])

    def missing(self, name: str, hint: str = "") -> InputError:
        cause = f"no column is named '{name}'. {hint}Found: {self.listing}"
        return InputError(cause, file=self.path)

    @property
    def listing(self) -> str:
        return _listing(self.columns)

    def quantity(
        self, column: Column, unit: str, assume: str | None = None, gaps: bool = False
    ) -> Array:
        """A column in the SI `unit`. One that states none is in `assume`, or else in SI."""
        return self.scale(column, unit, assume) * self.numbers(column, gaps)

    def scale(self, column: Column, unit: str, assume: str | None = None) -> float:
        """The factor from a column to `unit`. An angle needs a stated or an assumed unit."""
        if unit.startswith("rad") and not (column.unit or assume):
            fix = (
                f"'{column.heading} ({unit.replace('rad', 'deg')})' or '{column.heading} ({unit})'"
            )
            raise InputError(f"a column of angles needs its unit: name it {fix}", file=self.path)
        if column.unit == "MW" and column.heading.isupper():
            cause = f"column '{column.heading}' could be in megawatts or milliwatts. Use W or kW"
            raise InputError(cause, file=self.path)
        try:
            return heading_factor(column.unit or assume or unit, unit)
        except ValueError as error:
            raise InputError(f"column '{column.heading}': {error}", file=self.path) from None

    def numbers(self, column: Column, gaps: bool = False) -> Array:
        """A column as written. With `gaps`, a missing value gives NaN; otherwise an error."""
        try:
            values = self._sheet.cells[column.index].numbers()
        except CellError as error:
            raise self.error(error.row, f"in column '{column.heading}', {error.cause}") from None
        if (wrong := np.isinf(values) if gaps else ~np.isfinite(values)).any():
            row = int(wrong.argmax())
            cell = self.texts(column)[row][:_MOST_LISTED]
            fix = ". Put its unit in the heading" * bool(re.fullmatch(r"[-+\d.,]+ ?[^-\d]+", cell))
            raise self.error(row, f"'{cell}' in column '{column.heading}' is not a number{fix}")
        return values

    def shares(self, column: Column) -> Array:
        """A column of fractions, which may be in percent."""
        return self.numbers(column) / (100 if column.unit == "%" else 1)

    def texts(self, column: Column) -> list[str]:
        return self._sheet.cells[column.index].texts()

    def error(self, row: int, cause: str) -> InputError:
        lines = self._sheet.line_numbers
        place = f"line {lines[row]}" if lines else f"row {row + 1}"
        sheet = f"sheet '{self.name}', " if lines and self.name else ""
        return InputError(f"{sheet}{place}: {cause}", file=self.path)


def read_tables(path: Path, largest: int) -> list[DataTable]:
    """Every table in a short file: each block of numbers, on each worksheet."""
    return [DataTable(path, sheet=sheet) for sheet in _sheets(path, largest, blocks=True)]


def is_text(path: Path) -> bool:
    """Whether a table is text, and not a workbook, a MATLAB file or Parquet."""
    return not first_bytes(path).startswith((b"PK\3\4", b"PAR1")) and not _is_matlab(path)


def _is_matlab(path: Path) -> bool:
    head = first_bytes(path)  # Version 4 has no signature.
    return head.startswith(b"MATLAB 5") or (path.suffix.lower() == ".mat" and b"\0" in head)


def _sheets(path: Path, largest: int = LARGEST_FILE, blocks: bool = False) -> list[Sheet]:
    """The format is detected from the content, since a file's suffix is often wrong."""

    def read(*source: Any) -> list[Sheet]:
        return read_blocks(*source) if blocks else [read_sheet(*source)]

    with in_file(path):
        if is_text(path):
            with open_text(path, largest) as text:
                return read(text)
        sheets: list[Sheet] = []
        with opened(path, largest) as stream:
            if _is_matlab(path):
                sheets = binary.matlab_sheets(stream)
            elif first_bytes(path).startswith(b"PAR1"):
                sheets = binary.parquet_sheets(stream)
            else:
                for name, lines in binary.worksheets(stream):
                    with suppress(NoTable):
                        sheets += read(lines, "\t", name)
        if not sheets:
            raise NoTable
        return sheets


def _choose(path: Path, sheets: Sequence[Sheet], having: Sequence[str]) -> Sheet:
    fitting = [s for s in sheets if any(map(DataTable(path, sheet=s).find_all, having))] or sheets
    if len(fitting) > 1:
        names = ", ".join(f"'{sheet.name}'" for sheet in fitting)
        cause = (
            f"it holds {len(fitting)} tables: {names}. Save the one to read as a file of its own"
        )
        raise InputError(cause, file=path)
    return fitting[0]


def _stacked(column: Column) -> set[str]:
    """Its name after any of the headings above it, as in `position x` or `craft position x`."""
    *above, name = column.parts or (column.name,)
    names = {plain(name)}
    for part in reversed(above[-8:]):
        names |= {plain(split_unit(part)[0]) + rest for rest in names}
    # Tyto's `Powertrain 1 - force Fz (thrust)` is also named `force Fz` and `thrust`.
    own = name.rpartition(" - ")[2]
    glossed = re.fullmatch(r"([^()]+)\(([^\W\d]{3,})\)", own)
    return names | {plain(own), *map(plain, glossed.groups() if glossed else ())}


def _listing(columns: Sequence[Column]) -> str:
    headings = [f"'{column.heading}'" for column in columns if column.heading]
    return first_few(headings, _MOST_LISTED) or "no headings"
