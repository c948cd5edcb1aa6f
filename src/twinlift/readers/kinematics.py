"""A periodic angle from a table: of samples through one beat, or of Fourier coefficients."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.table import DataTable

MOST_HARMONICS = 100
_USUAL_HARMONICS = 30
"""Beyond this, a measured table holds little but noise, which accelerations would magnify."""
_TOLERANCE = 1e-3
_RESAMPLED = 4096

Series = list[tuple[float, float]]
"""The coefficients of the cosine and sine of 0, 1, 2... times the phase."""


def read_series(
    path: Path, headings: Sequence[str], unit: str | None, harmonics: int | None
) -> Series:
    """The angle with one of these headings. A file named as in `fly_deg.csv` states its unit."""
    table = DataTable(path, having=[*headings, *(f"{heading}_a" for heading in headings)])
    unit = unit or next((u for u in ("deg", "rad") if path.stem.lower().endswith(f"_{u}")), None)
    if table.find(*(f"{heading}_a" for heading in headings)):
        return _coefficients(table, headings, unit)[: harmonics and harmonics + 1]
    angles = table.quantity(table.column(*headings), "rad", unit)
    return series_through(*_one_beat(table, angles), harmonics)


def series_through(turns: Array, angles: Array, harmonics: int | None) -> Series:
    """The series of the periodic spline through samples, given at shares of a beat.

    By default it is the shortest whose RMS error is a thousandth of the angle's range.
    """
    from scipy.interpolate import CubicSpline

    spline = CubicSpline([*turns, turns[0] + 1], [*angles, angles[0]], bc_type="periodic")
    spectrum = np.fft.rfft(spline(np.arange(_RESAMPLED) / _RESAMPLED)) * (2 / _RESAMPLED)
    spectrum[0] /= 2
    left_out = np.sqrt(np.cumsum(np.abs(spectrum[:0:-1]) ** 2 / 2))[::-1]
    needed = int((left_out > _TOLERANCE * np.ptp(angles) + 1e-12).sum())
    kept = spectrum[: 1 + (harmonics or min(needed, _USUAL_HARMONICS))]
    return list(zip(kept.real.tolist(), (-kept.imag).tolist(), strict=True))


def _coefficients(table: DataTable, headings: Sequence[str], unit: str | None) -> Series:
    orders = table.numbers(table.column("n", "harmonic", "order")).tolist()
    columns = [table.column(*(f"{heading}_{part}" for heading in headings)) for part in "ab"]
    if columns[0].unit == "A":  # The suffix names a coefficient here, not amperes.
        columns[0] = replace(columns[0], unit=None)
    a, b = (table.quantity(column, "rad", unit).tolist() for column in columns)
    terms: dict[int, tuple[float, float]] = {}
    for row, n in enumerate(orders):
        if n not in range(MOST_HARMONICS + 1) or n in terms:
            raise table.error(row, f"n must be a unique whole number from 0 to {MOST_HARMONICS}")
        terms[int(n)] = a[row], b[row]
    return [terms.get(n, (0.0, 0.0)) for n in range(max(terms) + 1)]


def _one_beat(table: DataTable, angles: Array) -> tuple[Array, Array]:
    """Each row's share of a beat, and its angle, without a last row that repeats the first."""
    if len(angles) < 4:
        raise InputError("a beat needs at least four rows", file=table.path)
    turns = _turns(table, angles)
    if (backward := np.flatnonzero(np.diff(turns) <= 0)).size:
        raise table.error(backward[0] + 1, "the phase must rise from row to row")
    gap = 1 - np.ptp(turns)
    if not -1e-4 <= gap <= 2 * np.diff(turns).max():
        cause = f"the rows cover {np.ptp(turns):.3g} beats. Give one beat, and the phase's unit"
        raise InputError(cause, file=table.path)
    if abs(angles[-1] - angles[0]) > 3 * np.abs(np.diff(angles)).max():
        raise InputError("the angle does not come back to where it began", file=table.path)
    return (turns[:-1], angles[:-1]) if gap < 1e-4 else (turns, angles)


def _turns(table: DataTable, angles: Array) -> Array:
    clock = table.column("phase", "t_over_T", "t/T", "cycle", "time", "t")
    if clock != table.find("time", "t"):
        if clock.unit == "%":
            return table.shares(clock)
        return table.quantity(clock, "rad", "turn") / math.tau
    # Rows against time are one beat, whatever its length.
    times = table.numbers(clock)
    closed = abs(angles[-1] - angles[0]) <= 1e-6 * np.ptp(angles)
    return (times - times[0]) / (np.ptp(times) * (1 if closed else 1 + 1 / (len(times) - 1)) or 1)
