"""An aerofoil's polars, from XFOIL, XFLR5, airfoiltools.com, UIUC's tests or a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.table import Column, DataTable, plain, read_tables

LARGEST_POLAR = 5_000_000
_FEWEST_ANGLES, _MOST_POLARS = 3, 200
_NAMES = {
    "alpha": r"alpha|alfa|α|aoa|angleofattack|angle|incidence",
    "CL": r"cl|liftcoef[a-z]*|coefficientoflift",
    "CD": r"cd(?:tot|total)?|tcd|dragcoef[a-z]*|coefficientofdrag",
    "Cm": r"cm(?:25|025|c4|14|qc|y)?|(?:pitching)?momentcoef[a-z]*",
}
_SIZE = r"(\d+(?:[.,]\d+)*)(?: ?(?:e|[x×*] ?10\^?) ?\+?(\d{1,2})\b| ?(k|m|million)(?![a-z]))?"
_REYNOLDS = re.compile(
    r"(?<![a-z])(?:re(?:ynolds?)?|rn)(?:[ _]?(?:number|no\.?|#))?(?: in (million)s)?"
    rf"[\s=:_]*{_SIZE}|@ ?{_SIZE}",
    re.I,
)
_SETTING = re.compile(r"\b(mach|ncrit|flap)(?: number| angle)?[\s=:]+([-+]?\d+(?:\.\d+)?)", re.I)
_AEROFOIL = re.compile(r"(?:polar for:|^a[ie]ro?foil:? ) *(.*\S)", re.I | re.M)
_REPEATS = re.compile(r"run|test|trial|repeat|sweep|direction|date|time|note|comment")
"""Columns that only number the repeats of one measurement."""
_SAME_REYNOLDS = 1.04
"""A tunnel holds its Reynolds number to within this ratio from one row to the next."""
_STEEPEST_LIFT = 20
"""In 1/rad: three times a thin aerofoil's. Radians that are taken for degrees give far more."""


@dataclass(frozen=True)
class Polar:
    """Coefficients against the angle of attack in radians."""

    angle: Array
    lift: Array
    drag: Array
    moment: Array
    reynolds: float | None = None
    conditions: str = ""
    """Any other setting that distinguishes it from the file's other polars, as `Mach 0.3`."""
    whole_wing: bool = False
    """Whether it lists induced drag, and so already holds the effect of a finite span."""


@dataclass(frozen=True)
class _Curve:
    """Rows of angle, lift, drag, moment and Reynolds number, taken under the same settings."""

    rows: Array
    settings: dict[str, str]


def has_polar(table: DataTable) -> bool:
    return bool({"CL", "CD"} & {_quantity(column) for column in table.columns})


def read_polars(path: Path) -> list[Polar]:
    """One for each Reynolds number and setting: in a column, in blocks, or side by side.

    Angles are in degrees unless they say otherwise. With no column for it, moment is zero.
    """
    tables = read_tables(path, LARGEST_POLAR)
    curves: list[_Curve] = []
    reynolds, settings = np.nan, dict[str, str]()
    for table in [table for table in tables if has_polar(table)] or tables[:1]:
        text = "\n".join([table.name, *(" ".join(filter(None, row)) for row in table.preamble)])
        # A block keeps whatever it does not state from the block before it.
        reynolds = _stated_reynolds(text) or reynolds
        settings |= {name.capitalize(): f"{float(v):g}" for name, v in _SETTING.findall(text)}
        settings |= dict(zip(["Aerofoil"], _AEROFOIL.findall(text)[::-1], strict=False))
        curves += _curves(table, reynolds, settings)

    differing = [n for n in _names(curves) if len({c.settings.get(n) for c in curves}) > 1]
    alike = defaultdict(list)
    for curve in curves:
        label = ", ".join(f"{n} {curve.settings[n]}" for n in differing if n in curve.settings)
        alike[label].append(curve.rows)
    groups = [(rows, label) for label in alike for rows in _by_reynolds(np.vstack(alike[label]))]
    if len(groups) > _MOST_POLARS:
        raise InputError(f"it is past the limit of {_MOST_POLARS} polars", file=path)
    whole_wing = any(table.find_all("CDi") for table in tables)
    return [replace(_polar(path, rows, label), whole_wing=whole_wing) for rows, label in groups]


def _names(curves: Sequence[_Curve]) -> list[str]:
    return list(dict.fromkeys(name for curve in curves for name in curve.settings))


def _stated_reynolds(text: str) -> float | None:
    """The last that it states, as `Re = 0.100 e 6`, `Re100k` or `Reynolds number 100,000`."""
    for match in reversed(list(_REYNOLDS.finditer(text))):
        digits, power, suffix = match.group(2, 3, 4) if match[2] else match.group(5, 6, 7)
        if not (power or suffix) and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", digits):
            digits = re.sub("[.,]", "", digits)
        if len(digits) < 20 and re.fullmatch(r"\d+([.,]\d+)?", digits):
            scale = {"": 1, "k": 1e3}.get((suffix or match[1] or "").lower(), 1e6)
            return float(f"{digits.replace(',', '.')}e{power or 0}") * scale or None
    return None


def _quantity(column: Column) -> str | None:
    """Which of a polar's quantities it holds, whatever Reynolds number is in its heading."""
    name = plain(re.sub(r"[ _]\d[\d.e+]{2,}k?$", "", _REYNOLDS.sub("", column.name), flags=re.I))
    spellings = (name.removesuffix("at"), plain(column.heading))
    return next((q for q, n in _NAMES.items() for s in spellings if re.fullmatch(n, s)), None)


def _column_reynolds(column: Column) -> float | None:
    """The Reynolds number in a column's heading, as in `CL_100k`, or in the heading above."""
    own = re.sub(r"[ _(](?=\d[\d.e+]{2,}k?\)?$)", " Re ", column.heading, flags=re.I)
    above = [f"Re {part}" for part in column.parts[-2:-1]]
    found = _stated_reynolds(own) or _stated_reynolds("".join(above))
    return found if found and found > 50 else None


def _side_by_side(table: DataTable) -> Iterator[tuple[float | None, dict[str, Column]]]:
    """Each polar's Reynolds number and columns. One column of angles may serve them all."""
    found = {q: [c for c in table.columns if _quantity(c) == q] for q in _NAMES}
    if {"CL", "Cl"} <= {column.name for column in found["CL"]}:
        # In the polar of a whole aircraft, as XFLR5 writes it, Cl is the rolling moment.
        rolling = any(plain(column.name) == "cn" for column in table.columns)
        found["CL"] = [c for c in found["CL"] if not (rolling and c.name == "Cl")]
    for quantity in ("alpha", "CL", "CD"):
        if not found[quantity]:
            raise table.missing(quantity)
    count = len(found["CL"])
    if count == 1:
        names = {q: min(cs, key=lambda c: len(c.name)) for q, cs in found.items() if cs}
        yield _stated_reynolds(names["CL"].heading), names
        return
    numbers = [_column_reynolds(column) for column in found["CL"]]
    even = len(found["CD"]) == count and len(found["alpha"]) in (1, count)
    if not even or None in numbers or len(found["Cm"]) not in (0, count):
        fix = "Give each its own CD, and its Reynolds number, as in 'CL Re=100000'"
        raise InputError(f"{count} columns are named 'CL'. {fix}", file=table.path)
    for index, number in enumerate(numbers):
        columns = {}
        for quantity, options in found.items():
            same = [column for column in options if _column_reynolds(column) == number]
            if options:
                columns[quantity] = same[0] if len(same) == 1 else options[index % len(options)]
        yield number, columns


def _curves(table: DataTable, reynolds: float, settings: dict[str, str]) -> Iterator[_Curve]:
    polars = list(_side_by_side(table))
    own = next((c for c in table.columns if _is_reynolds(c)), None)
    for number, columns in polars:
        if _REYNOLDS.search(columns["alpha"].unit or ""):
            columns["alpha"] = replace(columns["alpha"], unit=None)
        gaps = len(polars) > 1  # Polars side by side may differ in length.
        angle = table.quantity(columns["alpha"], "rad", "deg", gaps)
        lift, drag = (_coefficients(table, columns[name], gaps) for name in ("CL", "CD"))
        moment = _coefficients(table, columns["Cm"], True) if "Cm" in columns else 0 * angle
        if (drag <= 0).any():
            raise table.error(int(np.argmax(drag <= 0)), "a drag coefficient must be positive")
        numbers = _reynolds_column(table, own) if own else np.full(len(table), number or reynolds)
        rows = np.column_stack([angle, lift, drag, moment, numbers])
        complete = np.isfinite(rows[:, :3]).all(axis=1)
        others = [c for c in table.columns if c.heading and c != own and not _quantity(c)]
        texts = {column.name: table.texts(column) for column in others}
        varied = {name: cells for name, cells in texts.items() if _is_setting(name, cells, rows)}
        groups = defaultdict(list)
        for row in np.flatnonzero(complete):
            groups[tuple(cells[row] for cells in varied.values())].append(row)
        for values, members in groups.items():
            yield _Curve(rows[members], settings | dict(zip(varied, values, strict=True)))


def _coefficients(table: DataTable, column: Column, gaps: bool) -> Array:
    """Drag is often given in counts. A power of ten in a heading is written both ways round."""
    unit = (column.unit or "").lower()
    if re.fullmatch(r"[x×*] ?1[0e].*|10\^?[-⁻]?\d|10⁻?[²³⁴]|1e-\d+", unit):
        cause = f"column '{column.heading}' is scaled. Write the coefficients themselves"
        raise InputError(cause, file=table.path)
    scale = 1e-4 if re.fullmatch(r"(drag )?(counts?|cts)", unit) else 0.01 if unit == "%" else 1
    return scale * table.numbers(column, gaps)


def _is_reynolds(column: Column) -> bool:
    return bool(
        re.fullmatch(r"(re|rn|rec|reynolds?(number|no)?)(x?1[0e]\d*|k)?", plain(column.name))
    )


def _reynolds_column(table: DataTable, column: Column) -> Array:
    """Its heading may hold a scale, as in `Re (millions)`, `Re / 1e6` or `Re x 10^-5`."""
    heading = column.heading.lower().translate(str.maketrans("³⁴⁵⁶⁻", "3456-"))
    words = f"{heading} {(column.unit or '').lower()}"
    power = re.search(r"(?:10\^?|1e\+?)-?0?([3-6])\b", words)
    scale = 1e6 if re.search(r"million|\bm\b", words) else 1
    scale = 1e3 if re.search(r"thousand|[\W_]k\b|1000\b", words) else scale
    scale = 10 ** int(power[1]) if power else scale
    if all(re.fullmatch(r"[\d.]+ ?[kKM]|\d+,\d{3}", cell) for cell in table.texts(column)):
        return np.array([_stated_reynolds(f"Re {c}") or np.nan for c in table.texts(column)])
    values = scale * table.numbers(column)
    if values.min() < 10:
        cause = "no aerofoil has this Reynolds number. Write it in full, or use 'Re (millions)'"
        raise table.error(int(values.argmin()), cause)
    return values


def _is_setting(name: str, cells: Sequence[str], rows: Array) -> bool:
    """Whether a column takes a few values, and the same angles were measured at each of them."""
    values = set(cells)
    if _REPEATS.match(plain(name)) or not 1 < len(values) <= len(cells) / _FEWEST_ANGLES:
        return False
    points = [(angle, np.nan_to_num(number)) for angle, number in rows[:, [0, 4]]]
    return len(set(zip(points, cells, strict=True))) > 1.3 * len(set(points))


def _by_reynolds(rows: Array) -> list[Array]:
    rows = rows[np.argsort(rows[:, 4], kind="stable")]
    numbers = np.nan_to_num(rows[:, 4], nan=np.inf)
    groups = np.split(rows, 1 + np.flatnonzero(numbers[1:] > _SAME_REYNOLDS * numbers[:-1]))
    # In a polar at fixed lift, the Reynolds number changes with every angle.
    sliding = len(set(rows[:, 0])) == len(rows) and min(map(len, groups)) < _FEWEST_ANGLES
    return [rows] if sliding else groups


def _polar(path: Path, rows: Array, conditions: str) -> Polar:
    angle, lift, drag, moment, numbers = rows[np.argsort(rows[:, 0], kind="stable")].T
    reynolds = float(np.median(numbers)) if np.isfinite(numbers).all() else None

    def refusal(cause: str) -> InputError:
        return InputError(f"at Re {reynolds:,.0f}, {cause}" if reynolds else cause, file=path)

    if len(set(angle)) < _FEWEST_ANGLES:
        raise refusal(f"a polar needs {_FEWEST_ANGLES} or more angles of attack")
    if np.abs(angle).max() > 2 * np.pi + 1e-3 or max(np.abs(lift).max(), drag.max()) > 20:
        raise refusal("these are not angles of attack and coefficients. Check the headings")
    steps, rises = np.diff(angle), np.abs(np.diff(lift))
    if np.ptp(angle) < np.radians(7) and np.ptp(lift) > _STEEPEST_LIFT * np.ptp(angle):
        raise refusal("lift rises too fast for degrees. For radians, write 'alpha (rad)'")
    # An angle may be repeated, as in a sweep up and then down, if the rows mostly agree.
    if (again := steps == 0).sum() >= _FEWEST_ANGLES:
        ratios = np.abs(np.diff(np.log(drag)))
        if np.median(rises[again]) > 0.08 or np.median(ratios[again]) > 0.15:
            fix = "Put each curve's Reynolds number in a column 'Re', or give each its own file"
            raise refusal(f"the same angles come again with other coefficients. {fix}")
    known = np.isfinite(moment)
    moment = np.interp(angle, angle[known], moment[known]) if known.any() else 0 * angle
    return Polar(angle, lift, drag, moment, reynolds, conditions)
