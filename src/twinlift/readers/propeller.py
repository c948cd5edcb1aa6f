"""Propeller data: UIUC wind-tunnel tables, APC performance files, and thrust-stand logs."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.stand import StandLog, read_stand, refuse_mixed_settings
from twinlift.readers.stand_headings import airspeed_columns
from twinlift.readers.table import DataTable, is_text
from twinlift.readers.text import open_text, read_text
from twinlift.units import INCH

_SIZE = re.compile(
    r"(?<![\d.,])(\d+(?:[.,]\d+)?) ?[x×] ?(\d+(?:[.,]\d+)?)[ _]?(mm(?![a-z]))?", re.I
)
_VARIANT = re.compile(r"(_?(\d+b|[\d.]+deg)(?![a-z]))*", re.I)
"""After the size in UIUC's names: the number of blades, or their setting."""
_RUN = re.compile(r"_static(_.*)?$|_[a-z]*\d{4}[a-z]*_\d{3,5}$", re.I)
_INCHES, _PITCH_RATIOS = (2, 40), (0.15, 1.7)
"""The diameters of model propellers, and their pitch over their diameter."""
_FASTEST_TIP = 340
_IN_INCHES, _IN_MILLIMETRES = ("ancf_", "apc"), ("ef_", "kpf_", "pl_", "vp_")
"""How UIUC's database names the propellers of these makers."""
_APC_BLOCK = re.compile(r"PROP RPM\s*=\s*(\d{1,6})")
_APC_WIDTH = 8
_ADVANCE = ("J", "advance ratio")


@dataclass(frozen=True)
class Chart:
    """Coefficients against advance ratio. `speed` is in turns a second, or NaN if unknown."""

    advance: Array
    speed: Array
    thrust: Array
    power: Array
    name: str
    """The name of the propeller, which all its files share."""
    diameter: float | None
    notes: tuple[str, ...] = ()


def is_apc(path: Path) -> bool:
    if not is_text(path):
        return False
    with open_text(path) as stream:
        return bool(_APC_BLOCK.search(stream.read(20_000)))


def read_propeller(path: Path) -> Chart | StandLog:
    if is_apc(path):
        return _apc(path, read_text(path))
    table = DataTable(path, having=("CT", "thrust"))
    return _uiuc(table) if _has_coefficients(table) else read_stand(table)


def _has_coefficients(table: DataTable) -> bool:
    """A stand's log may list coefficients beside its loads. They serve only if they are whole."""
    found = [bool(table.find(name)) for name in ("CT", "CP")]
    if not table.find_all("thrust"):
        return any(found)
    return all(found) and bool(
        table.find(*_ADVANCE) or (table.find("RPM") and not airspeed_columns(table))
    )


def row_of_numbers(cells: list[str]) -> list[float]:
    """A row of one of APC's files. It is empty unless every cell is a finite number."""
    with suppress(ValueError):
        if all(map(math.isfinite, values := list(map(float, cells)))):
            return values
    return []


def _apc(path: Path, text: str) -> Chart:
    """Each block begins with its speed, and each row with V, J, efficiency, Ct and Cp."""
    rows, speed = [], None
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split()
        if block := _APC_BLOCK.search(line):
            speed = float(block[1]) / 60
        # Where APC's code found no answer, it wrote NaN, or only V and J.
        elif speed and len(cells) > 2 and cells[0][0].isdigit() and "nan" not in line.lower():
            if len(values := row_of_numbers(cells)) < _APC_WIDTH:
                cause = f"expected {_APC_WIDTH} or more numbers, not '{' '.join(cells)}'"
                raise InputError(f"line {number}: {cause}", file=path)
            rows.append((values[1], speed, values[3], values[4]))
    if not rows:
        raise InputError("no rows of numbers follow its 'PROP RPM' lines", file=path)
    size = _SIZE.search(text[: text.index("PROP RPM")])
    name = f"APC {text[size.start() :].split()[0]}" if size else path.stem
    advance, speeds, thrust, power = np.transpose(rows)
    return Chart(advance, speeds, thrust, power, name, *_diameter(name, size, np.zeros(1)))


def _uiuc(table: DataTable) -> Chart:
    """The file's name holds the diameter, and ends in a sweep's rpm."""
    stem = table.path.stem
    thrust, power = (table.numbers(table.column(name)) for name in ("CT", "CP"))
    notes = refuse_mixed_settings(table, np.ones(len(table), bool))
    if rpm := table.find("RPM"):
        speed = table.quantity(rpm, "Hz", assume="rpm")
    else:
        named = re.search(r"_(\d{3,5})$", stem)
        speed = np.array(float(named[1]) / 60 if named else np.nan)
    size = _SIZE.search(stem)
    diameter, doubts = _diameter(stem, size, speed)
    if table.find(*_ADVANCE) or not rpm:
        advance = table.numbers(table.column(*_ADVANCE))
    elif moving := [c for c in airspeed_columns(table) if table.numbers(c).any()]:
        if not diameter or not moving[0].unit or (speed <= 0).any():
            cause = f"'{moving[0].heading}' shows that the air moved. Add a column J = V / (n D)"
            raise InputError(cause, file=table.path)
        advance = table.quantity(moving[0], "m/s") / (speed * diameter)
    else:
        advance = np.zeros(1)
    rows = np.column_stack(np.broadcast_arrays(advance, speed, thrust, power))
    advance, speed, thrust, power = rows[np.unique(np.nan_to_num(rows), True, axis=0)[1]].T
    variant = size and _VARIANT.match(stem, size.end(2))
    name = stem[: variant.end()] if variant else _RUN.sub("", stem)
    return Chart(advance, speed, thrust, power, name, diameter, (*notes, *doubts))


def _diameter(
    name: str, size: re.Match[str] | None, speeds: Array
) -> tuple[float | None, tuple[str, ...]]:
    """The diameter in a size such as `10x7`, or else None and a note of what it could mean.

    `125x6` is 12.5 in without its point, and `130x70` is in millimetres. A reading counts
    only if its pitch suits its diameter, and its tips are slower than sound.
    """
    if not size:
        return None, ()
    written, pitch = (float(text.replace(",", ".")) for text in size.group(1, 2))
    if size[3] or name.lower().startswith(_IN_MILLIMETRES):
        return written * 1e-3 or None, ()

    def restored(text: str, value: float) -> list[float]:
        return [value / 10**places for places in range(len(text) if text.isdecimal() else 1)]

    def suits(diameter: float, pitches: list[float], unit: float) -> bool:
        tip = np.pi * diameter * unit * np.nan_to_num(speeds).max()
        low, high = (ratio * diameter for ratio in _PITCH_RATIOS)
        return diameter > 0 and tip < _FASTEST_TIP and any(low <= p <= high for p in pitches)

    inches = [
        diameter
        for diameter in restored(size[1], written)
        if _INCHES[0] <= diameter <= _INCHES[1] and suits(diameter, restored(size[2], pitch), INCH)
    ]
    if written in inches:
        return written * INCH, ()
    readings = {f"{diameter:g} in": diameter * INCH for diameter in inches}
    if not name.lower().startswith(_IN_INCHES) and suits(written, [pitch], 1e-3):
        readings[f"{written:g} mm"] = written * 1e-3
    if _INCHES[1] < written < 100 and suits(written, [pitch], INCH):  # A paramotor's, say.
        readings[f"{written:g} in"] = written * INCH
    if len(readings) == 1:
        return next(iter(readings.values())), ()
    could = f"could be {' or '.join(readings)}" if readings else "is not a propeller's size"
    return None, (f"'{size[0].rstrip(' _')}' in its name {could}, so give the diameter",)


def diameter_in_name(name: str) -> tuple[float | None, tuple[str, ...]]:
    """The diameter in a file's name, or else None and a note of what the name could mean."""
    return _diameter(name, _SIZE.search(name), np.zeros(1))
