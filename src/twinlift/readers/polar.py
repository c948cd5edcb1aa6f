"""An aerofoil's polar, from XFOIL, XFLR5, airfoiltools.com or a spreadsheet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.table import DataTable

_FEWEST_ANGLES, _LEAST_RANGE = 8, np.radians(4)


@dataclass(frozen=True)
class Polar:
    """Coefficients against the angle of attack in radians."""

    angle: Array
    lift: Array
    drag: Array
    moment: Array


def read_polar(path: Path) -> Polar:
    """Angles are in degrees unless they say otherwise. With no column for it, moment is zero."""
    table = DataTable(path)
    angle = table.quantity(table.column("alpha", "aoa"), "rad", assume="deg")
    lift, drag = (table.numbers(table.column(name)) for name in ("CL", "CD"))
    moment = table.numbers(found) if (found := table.find("Cm")) else np.zeros_like(angle)
    if (drag <= 0).any():
        raise table.error(int(np.argmax(drag <= 0)), "a drag coefficient must be positive")
    if len(set(angle)) < _FEWEST_ANGLES or np.ptp(angle) < _LEAST_RANGE:
        cause = f"a polar needs {_FEWEST_ANGLES} or more angles of attack, over at least 4 degrees"
        raise InputError(f"{cause}. If they are in radians, head them 'alpha (rad)'", file=path)
    return Polar(angle, lift, drag, moment)
