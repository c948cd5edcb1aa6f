"""Columns of numbers under a header, as spreadsheets and loggers save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.text import read_text
from twinlift.units import factor

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan", re.I)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DOTTED = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
"""A spreadsheet's error, such as #DIV/0!, is not a comment."""
_MISSING = re.compile(r"|-+|n/?a|null|none|[-+]?inf|#.*", re.I)
_BRACKETED = re.compile(r"(.*?)\s*[(\[（]\s*(.*?)\s*[)\]）]")
_SUFFIXED = re.compile(r"(.+)[_ ](s|ms|us|m|cm|mm|deg|rad|N|Nm|Hz|V|A|rpm)", re.I)
_SUFFIXES = {"n": "N", "nm": "Nm", "hz": "Hz", "v": "V", "a": "A"}
_LINES_TO_SAMPLE = 300
_LONG = 50_000
"""From this many rows on, Arrow's reader repays the time that it takes to import."""


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    """As written."""
    name: str
    """The heading without its unit."""
    unit: str | None


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


class DataTable:
    """A table with any delimiter, title rows, blank rows, and units in or under its headings.

    `thrust (gf)`, `thrust [gf]` and `stroke_deg` all give a name and a unit.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        lines = read_text(self.path).split("\n")
        filled = [i for i, line in enumerate(lines) if line.strip(' \t,;"')]
        sample = [lines[i] for i in filled[:_LINES_TO_SAMPLE]]
        self._delimiter, first = self._find_body(sample)
        self.line_numbers = [
            i + 1 for i in filled[first:] if lines[i][0] != "#" or not _COMMENT.match(lines[i])
        ]
        """The line of the file that each row came from."""
        self._rows = [lines[number - 1] for number in self.line_numbers]
        self.columns = self._read_header(sample[:first])
        if self._delimiter == ",":
            self._refuse_extra_cells()

    def _refuse_extra_cells(self) -> None:
        """An unquoted decimal comma would move every later value into the wrong column."""
        width = len(self.columns)
        for index, row in enumerate(self._rows):
            if row.rstrip(", ").count(",") >= width and any(self._split(row, ",")[width:]):
                raise self.error(index, f"it has more than {width} values. Use decimal points")

    def _split(self, line: str, delimiter: str | None) -> list[str]:
        try:
            cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()
        except csv.Error as error:
            raise InputError(f"it is not a table: {error}", file=self.path) from None
        return [cell.strip() for cell in cells]

    def _find_body(self, lines: Sequence[str]) -> tuple[str | None, int]:
        """The delimiter, and where the rows of numbers begin."""
        for delimiter in (";", "\t", ",", None):
            rows = [self._split(line, delimiter) for line in lines]
            counts = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
            shapes = Counter((len(r), n) for r, n in zip(rows, counts, strict=True) if n and r[1:])
            if shapes:
                (width, usual), _ = shapes.most_common(1)[0]
                like = [
                    len(r) >= width and 2 * n * width > usual * len(r)
                    for r, n in zip(rows, counts, strict=True)
                ]
                first = like.index(True)
                # A first row with gaps or text in it still belongs, and must not be lost.
                while first and len(rows[first - 1]) == width and _is_data(rows[first - 1]):
                    first -= 1
                return delimiter, first
        raise InputError("no rows with two or more columns of numbers were found", file=self.path)

    def _read_header(self, above: Sequence[str]) -> list[Column]:
        width = len(self._split(self._rows[0].rstrip(self._delimiter), self._delimiter))
        rows = [
            self._split(line.lstrip("# "), self._delimiter) for line in above if line.strip("- ")
        ]
        rows = [row for row in rows if 2 * sum(map(bool, row)) > width]
        if not rows:
            return [Column(i, "", "", None) for i in range(width)]
        headings, units = rows[-1], None
        if len(rows) > 1 and all(map(_is_unit, headings)) and len(rows[-2]) == len(headings):
            headings, units = rows[-2], [cell.strip("()[]-") or None for cell in rows[-1]]
        columns = []
        for index, heading in enumerate(headings):
            name, unit = heading, units[index] if units else None
            if match := _BRACKETED.fullmatch(heading):
                name, unit = match[1], match[2].strip("-") or None
            elif match := _SUFFIXED.fullmatch(heading):
                name, unit = match[1], _SUFFIXES.get(match[2].lower(), match[2].lower())
            columns.append(Column(index, heading, name, unit))
        return columns

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names that any has, in any letter case."""
        for name in names:
            found = [c for c in self.columns if c.heading == name] or [
                c for c in self.columns if plain(name) in (plain(c.heading), plain(c.name))
            ]
            if len(found) > 1:
                raise InputError(f"{len(found)} columns are named '{name}'", file=self.path)
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> Column:
        if found := self.find(*names):
            return found
        raise InputError(f"no column is named '{names[0]}'. Found: {self.listing}", file=self.path)

    @property
    def listing(self) -> str:
        return ", ".join(f"'{c.heading}'" for c in self.columns if c.heading) or "no headings"

    def quantity(
        self, column: Column, unit: str, assume: str | None = None, gaps: bool = False
    ) -> Array:
        """A column in the SI `unit`. One that states none is in `assume`, or else in SI."""
        return self.scale(column, unit, assume) * self.numbers(column, gaps)

    def scale(self, column: Column, unit: str, assume: str | None = None) -> float:
        """What turns a column into `unit`. An angle must state its unit, or have one assumed."""
        given = column.unit or assume or unit
        if unit.startswith("rad") and not (column.unit or assume):
            fix = (
                f"'{column.heading} ({unit.replace('rad', 'deg')})' or '{column.heading} ({unit})'"
            )
            raise InputError(f"a column of angles needs its unit: head it {fix}", file=self.path)
        try:
            return factor(given, unit)
        except ValueError as error:
            with suppress(ValueError):  # Some loggers write every heading in capitals.
                return factor(given.lower() if given.isupper() else given, unit)
            raise InputError(f"column '{column.heading}': {error}", file=self.path) from None

    def numbers(self, column: Column, gaps: bool = False) -> Array:
        """A column as written. With `gaps`, an empty cell or NaN gives NaN; otherwise an error."""
        with suppress(ValueError):
            values = self._parsed(column)
            if (~np.isinf(values) if gaps else np.isfinite(values)).all():
                return values
        return self._checked(column, gaps)

    def _parsed(self, column: Column) -> Array:
        """A column of plain numbers, at speed. Anything else raises `ValueError`."""
        if self._cells is not None:
            import pyarrow.compute as pc

            cells = pc.utf8_trim_whitespace(self._cells[column.index])
            if self._decimal_commas:
                # A dot must now fail, so that `_checked` can tell what it means.
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
            return np.array(pc.cast(cells, "float64"))
        if self._decimal_commas:
            raise ValueError
        options: dict[str, Any] = {"quotechar": '"', "comments": None, "ndmin": 1}
        return np.loadtxt(self._rows, delimiter=self._delimiter, usecols=column.index, **options)

    @cached_property
    def _decimal_commas(self) -> bool:
        return self._delimiter == ";" and any("," in row for row in self._rows)

    @cached_property
    def _cells(self) -> Any:
        """The cells of a long table as Arrow strings, all split at once, if its rows are even."""
        if len(self) < _LONG or not self._delimiter:
            return None
        import pyarrow as pa
        from pyarrow import csv as arrow

        names = [str(i) for i in range(len(self._split(self._rows[0], self._delimiter)))]
        texts = dict.fromkeys(names, pa.string())
        with suppress(pa.ArrowException):
            cells = arrow.read_csv(
                pa.py_buffer("\n".join(self._rows).encode()),
                arrow.ReadOptions(column_names=names),
                arrow.ParseOptions(delimiter=self._delimiter),
                arrow.ConvertOptions(
                    column_types=texts, strings_can_be_null=True, null_values=[""]
                ),
            )
            if cells.num_rows == len(self) and len(names) >= len(self.columns):
                return cells
        return None

    def _checked(self, column: Column, gaps: bool) -> Array:
        """A column cell by cell, with the line and cause of whatever cannot be trusted."""
        cells = self.texts(column)
        commas = [cell for cell in cells if "," in cell]
        # In a file split at semicolons a comma is a decimal mark; elsewhere it may group thousands.
        doubtful = self._delimiter != ";" and all(map(_GROUPED.fullmatch, commas))
        mixed = bool(commas) and any("." in cell for cell in cells)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            if self._decimal_commas and _DOTTED.fullmatch(cell):
                cause = f"among decimal commas, '{cell}' is ambiguous. Do not group thousands"
                raise self.error(row, cause)
            if "," in cell and (doubtful or mixed):
                raise self.error(
                    row, f"the comma in '{cell}' is ambiguous. Use a decimal point only"
                )
            try:
                values[row] = float(cell.replace(",", ".").replace("−", "-") or "nan")
            except ValueError:
                values[row] = math.inf
            if math.isinf(values[row]) or (math.isnan(values[row]) and not gaps):
                raise self.error(row, f"'{cell}' in column '{column.heading}' is not a number")
        return values

    def texts(self, column: Column) -> list[str]:
        index = column.index
        if self._delimiter and any('"' in row for row in self._rows):
            rows = (self._split(row, self._delimiter) for row in self._rows)
        else:
            rows = (row.split(self._delimiter, index + 1) for row in self._rows)
        return [cells[index].strip() if index < len(cells) else "" for cells in rows]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"line {self.line_numbers[row]}: {cause}", file=self.path)


def _is_data(row: Sequence[str]) -> bool:
    first = next((cell for cell in row if not _MISSING.fullmatch(cell)), "")
    return any(map(_NUMBER.fullmatch, [first, *(cell for cell in row if "." in cell)]))


def _is_unit(cell: str) -> bool:
    known = r"|-|[mµμu]?s|[mc]?m|deg|°|rad|N|gf|N.?m|V|A|W|Hz|rpm|RPM|%|\w+/\w+"
    return bool(re.fullmatch(rf"[(\[].*[)\]]|{known}", cell))
