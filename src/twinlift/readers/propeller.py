"""Propeller data: UIUC wind-tunnel tables, APC performance files, and thrust-stand logs."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.table import Column, DataTable
from twinlift.readers.text import read_text

_INCH = 0.0254
_SIZE = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)x\d+(?:\.\d+)?")
_LARGEST_INCHES = 40
"""UIUC names its smallest propellers in millimetres."""
_APC_BLOCK = re.compile(r"PROP RPM\s*=\s*(\d+)")
_APC_WIDTH = 8
_SPEEDS = ("Motor Optical Speed", "Motor Electrical Speed", "rotation speed", "speed", "rpm")
_WEIGHTS = {name: f"{unit}f" for unit in ("g", "kg", "lb", "oz") for name in (unit, f"{unit}f")}


@dataclass(frozen=True)
class Chart:
    """Coefficients against advance ratio. `speed` is in turns a second, or NaN if unknown."""

    advance: Array
    speed: Array
    thrust: Array
    power: Array
    name: str
    """Of the propeller; the files of one share it."""
    diameter: float | None


@dataclass(frozen=True)
class StandLog:
    """Thrust in N and torque in N·m at rest, against turns a second."""

    speed: Array
    thrust: Array
    torque: Array | None


def read_propeller(path: Path) -> Chart | StandLog:
    text = read_text(path)
    if _APC_BLOCK.search(text):
        return _apc(path, text)
    table = DataTable(path)
    return _uiuc(table) if table.find("CT", "CP") else _stand(table)


def _apc(path: Path, text: str) -> Chart:
    """Each block begins with its speed, and each row with V, J, efficiency, Ct and Cp."""
    rows, speed = [], None
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split()
        if block := _APC_BLOCK.search(line):
            speed = float(block[1]) / 60
        # Where APC's code found no answer, it wrote NaN, or only V and J.
        elif speed and len(cells) > 2 and cells[0][0].isdigit() and "nan" not in line.lower():
            try:
                values = [float(cell) for cell in cells]
            except ValueError:
                values = []
            if len(values) < _APC_WIDTH or not np.isfinite(values).all():
                cause = f"expected {_APC_WIDTH} or more numbers, not '{' '.join(cells)}'"
                raise InputError(f"line {number}: {cause}", file=path)
            rows.append((values[1], speed, values[3], values[4]))
    if not rows:
        raise InputError("no rows of numbers follow its 'PROP RPM' lines", file=path)
    size = _SIZE.search(text[: text.index("PROP RPM")])
    name = f"APC {text[size.start() :].split()[0]}" if size else path.stem
    advance, speeds, thrust, power = np.transpose(rows)
    return Chart(advance, speeds, thrust, power, name, float(size[1]) * _INCH if size else None)


def _uiuc(table: DataTable) -> Chart:
    """The file's name holds the diameter, and ends in a sweep's rpm."""
    stem = table.path.stem
    thrust, power = (table.numbers(table.column(name)) for name in ("CT", "CP"))
    static = table.find("RPM") and not table.find("J")
    advance = np.zeros(1) if static else table.numbers(table.column("J"))
    if rpm := table.find("RPM"):
        speed = table.quantity(rpm, "Hz", assume="rpm")
    else:
        named = re.search(r"_(\d{3,5})$", stem)
        speed = np.array(float(named[1]) / 60 if named else np.nan)
    rows = np.column_stack(np.broadcast_arrays(advance, speed, thrust, power))
    advance, speed, thrust, power = rows[np.unique(np.nan_to_num(rows), True, axis=0)[1]].T
    if not (size := _SIZE.search(stem)):
        return Chart(advance, speed, thrust, power, stem, None)
    diameter = float(size[1]) * (_INCH if float(size[1]) <= _LARGEST_INCHES else 1e-3)
    return Chart(advance, speed, thrust, power, stem[: size.end()], diameter)


def _stand(table: DataTable) -> StandLog:
    """A sensor that is not fitted logs zeros or nothing. Thrust and torque may have either sign."""
    thrust = _measured(table, table.column("thrust"), "N")
    columns = [column for name in _SPEEDS if (column := table.find(name))]
    speeds = [
        _measured(table, replace(column, unit="rpm") if _is_rpm(column) else column, "Hz")
        for column in columns or [table.column("rpm")]
    ]
    speed = max(speeds, key=lambda values: np.count_nonzero(values > 0))
    keep = (speed > 0) & np.isfinite(thrust)
    if not np.any(thrust[keep]):
        raise InputError("no row has both a rotor speed and a thrust", file=table.path)
    torque = _measured(table, found, "N*m")[keep] if (found := table.find("torque")) else None
    fitted = torque is not None and np.nan_to_num(torque).any()
    return StandLog(speed[keep], thrust[keep], torque if fitted else None)


def _is_rpm(column: Column) -> bool:
    return column.name.lower() == "rpm"


def _measured(table: DataTable, column: Column, unit: str) -> Array:
    """A column with its gaps as NaN, and turned over if it is mostly negative."""
    if not column.unit:
        example = {"Hz": "rpm"}.get(unit, unit)
        cause = f"column '{column.heading}' needs its unit, as in '{column.heading} ({example})'"
        raise InputError(cause, file=table.path)
    column = replace(column, unit=_WEIGHTS.get(column.unit.lower(), column.unit))
    values = table.quantity(column, unit, gaps=True)
    return -values if np.nansum(values) < 0 else values
