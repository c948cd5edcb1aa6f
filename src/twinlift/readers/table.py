"""Columns of numbers under a header, as spreadsheets and loggers save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(.*?)\s*[)\]]")
_SUFFIXED = re.compile(r"(.+)[_ ](s|ms|us|m|cm|mm|deg|rad|N|Nm|Hz|V|A|rpm)", re.I)
_SUFFIXES = {"n": "N", "nm": "Nm", "hz": "Hz", "v": "V", "a": "A"}
_LINES_TO_SAMPLE = 300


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
        self.line_numbers = [i + 1 for i in filled[first:] if not _COMMENT.match(lines[i])]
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
                while (
                    first
                    and len(rows[first - 1]) == width
                    and _NUMBER.fullmatch(rows[first - 1][0])
                ):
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
        listed = ", ".join(f"'{c.heading}'" for c in self.columns if c.heading) or "no headings"
        raise InputError(f"no column is named '{names[0]}'. Found: {listed}", file=self.path)

    def quantity(
        self, column: Column, unit: str, assume: str | None = None, gaps: bool = False
    ) -> Array:
        """A column in the SI `unit`. One that states none is in `assume`, or else in SI.

        An angle must state its unit, or have one assumed.
        """
        given = column.unit or assume or unit
        if unit.startswith("rad") and not (column.unit or assume):
            fix = (
                f"'{column.heading} ({unit.replace('rad', 'deg')})' or '{column.heading} ({unit})'"
            )
            raise InputError(f"a column of angles needs its unit: head it {fix}", file=self.path)
        try:
            scale = factor(given, unit)
        except ValueError as error:
            raise InputError(f"column '{column.heading}': {error}", file=self.path) from None
        return scale * self.numbers(column, gaps)

    def numbers(self, column: Column, gaps: bool = False) -> Array:
        """A column as written. With `gaps`, an empty cell or NaN gives NaN; otherwise an error."""
        if self._delimiter == ";" and any("," in row for row in self._rows):
            for row, cell in enumerate(self.texts(column)):
                if _DOTTED.fullmatch(cell):
                    cause = f"among decimal commas, '{cell}' is ambiguous. Do not group thousands"
                    raise self.error(row, cause)
        try:
            values = np.loadtxt(
                self._rows,
                delimiter=self._delimiter,
                usecols=column.index,
                quotechar='"',
                comments=None,
                ndmin=1,
            )
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass
        cells = self.texts(column)
        commas = [cell for cell in cells if "," in cell]
        # In a file split at semicolons a comma is a decimal mark; elsewhere it may group thousands.
        doubtful = self._delimiter != ";" and all(map(_GROUPED.fullmatch, commas))
        mixed = bool(commas) and any("." in cell for cell in cells)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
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


def _is_unit(cell: str) -> bool:
    known = r"|-|[mµμu]?s|[mc]?m|deg|°|rad|N|gf|N.?m|V|A|W|Hz|rpm|RPM|%|\w+/\w+"
    return bool(re.fullmatch(rf"[(\[].*[)\]]|{known}", cell))
