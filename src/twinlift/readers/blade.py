"""A blade's geometry: APC's `.PE0`, UIUC's `_geom.txt`, or any table of radius, chord and twist."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.propeller import diameter_in_name, row_of_numbers
from twinlift.readers.table import Column, DataTable, is_text
from twinlift.readers.text import read_text, refuse_larger
from twinlift.units import INCH

LARGEST_BLADE = 2_000_000
_FEWEST_STATIONS = 2
_RADIUS = ("r/R", "radius/R", "radius", "r", "station", "radial position", "radial station")
_CHORD = ("c/R", "chord/R", "chord", "c", "chord length")
_TWIST = ("twist", "beta", "β", "theta", "θ", "twist angle", "blade angle", "pitch angle", "pitch")
_THICKNESS = ("t/c", "thickness/chord", "thickness ratio", "thickness")
_DESIGN_LIFT = ("design lift", "design CL", "design lift coefficient", "cli")
_APC_HEADINGS = re.compile(r"^\s*STATION\s+CHORD\s+PITCH.*TWIST.*$", re.M)
_APC_SECTION = re.compile(r"^\s*AIRFOIL\d:\s*([\d.]+)\s*,\s*([^\s(]+)", re.M)


@dataclass(frozen=True)
class BladeShape:
    """Stations from root to tip, as shares of the tip's radius."""

    station: Array
    chord: Array
    """In metres if `chord_in_metres`, and otherwise in radii."""
    chord_in_metres: bool
    twist: Array
    radius_in_metres: bool = False
    thickness: Array | None = None
    design_lift: Array | None = None
    diameter: float | None = None
    blades: int | None = None
    inertia: float | None = None
    airfoils: tuple[tuple[float, str], ...] = ()
    """Named sections and their stations. The blade blends from each into the next."""
    notes: tuple[str, ...] = ()


def read_blade(path: Path) -> BladeShape:
    refuse_larger(path, LARGEST_BLADE)
    text = read_text(path) if is_text(path) else ""
    shape = _apc(path, text) if _APC_HEADINGS.search(text) else _table(path)
    if fault := _fault(shape):
        raise InputError(fault, file=path)
    return shape


def _fault(shape: BladeShape) -> str | None:
    """What makes a shape impossible, if anything does."""
    if len(shape.station) < _FEWEST_STATIONS:
        return f"a blade needs {_FEWEST_STATIONS} stations or more"
    if shape.station[0] < 0 or (np.diff(shape.station) <= 0).any():
        return "each station needs its own radius, from zero up"
    if not 0.9 <= shape.station[-1] <= 1.001:
        return f"the stations end at r/R = {shape.station[-1]:g}, and the tip is at 1"
    if shape.chord.min() < 0 or not shape.chord.any():
        return "the chord must be positive"
    if np.abs(shape.twist).max() > np.pi / 2 + 1e-6:
        return "the twist is beyond 90 deg. Check its unit"
    if shape.thickness is not None and not ((shape.thickness > 0) & (shape.thickness <= 1)).all():
        return "the thickness must be a share of the chord, from 0 to 1, or have a unit such as %"
    if shape.design_lift is not None and np.abs(shape.design_lift).max() > 2:
        return "the design lift is beyond 2, which no aerofoil has"
    return None


def _apc(path: Path, text: str) -> BladeShape:
    """Lengths are in inches. The twist is that of the line from leading to trailing edge."""
    headings = _APC_HEADINGS.search(text)
    assert headings
    names, rows = headings[0].split(), []
    first = text.count("\n", 0, headings.end()) + 1
    for number, line in enumerate(text[headings.end() :].split("\n"), first):
        if "RADIUS" in line:
            break
        if (cells := line.split()) and not cells[0].startswith("("):
            rows.append(row_of_numbers(cells))
            if len(rows[-1]) != len(names):
                cause = f"line {number}: expected {len(names)} numbers, not '{' '.join(cells)}'"
                raise InputError(cause, file=path)

    def stated(label: str) -> float | None:
        found = re.search(rf"{label}\s*(\d+(?:\.\d+)?(?:E[-+]?\d+)?)", text, re.I)
        return float(found[1]) or None if found else None

    radius, blades = stated("RADIUS:"), stated("BLADES:")
    if not (rows and radius and blades and "THICKNESS" in names):
        raise InputError("it is cut short: APC's stations, RADIUS or BLADES are missing", file=path)
    column = dict(zip(names, np.transpose(rows), strict=True))
    # RADIUS is rounded to two decimals, and the last station is not.
    tip = column["STATION"][-1] if abs(column["STATION"][-1] - radius) < 0.011 else radius
    return BladeShape(
        column["STATION"] / tip,
        column["CHORD"] / tip,
        False,
        np.radians(column["TWIST"]),
        thickness=column["THICKNESS"],
        diameter=2 * float(tip) * INCH,
        blades=round(blades),
        inertia=stated(r"MOMENT OF INERTIA \(Kg-M\*\*2\)\s*="),
        airfoils=tuple(
            (float(at) / tip, re.sub("^E63$", "APC E63", name))
            for at, name in _APC_SECTION.findall(text)
        ),
    )


def _table(path: Path) -> BladeShape:
    table = DataTable(path, having=_CHORD)
    radius, chord, twist = (table.column(*names) for names in (_RADIUS, _CHORD, _TWIST))
    station, in_metres = _length(table, radius)
    order = np.argsort(station, kind="stable")
    diameter, notes = diameter_in_name(path.stem)
    if in_metres and station.max() > 0:
        diameter, notes, station = 2 * float(station.max()), (), station / station.max()
    chords, chord_in_metres = _length(table, chord)
    angles = table.quantity(twist, "rad", assume="deg")
    if not twist.unit and 0 < np.abs(angles).max() < np.radians(np.pi / 2):
        cause = f"'{twist.heading}' could be in degrees or radians. Put its unit in the heading"
        raise InputError(cause, file=path)

    count = re.search(r"_(\d)b(?![a-z])", path.stem, re.I)
    usual = 2 if path.stem.lower().endswith("_geom") else None  # UIUC names any other number.
    shape = BladeShape(station[order], chords[order], chord_in_metres, angles[order], in_metres)
    shape = replace(shape, diameter=diameter, blades=int(count[1]) if count else usual, notes=notes)
    if column := table.find(*_THICKNESS):
        if column.unit in (None, "", "-", "%"):
            thickness = table.shares(column)
        elif chord_in_metres:
            thickness = table.quantity(column, "m") / np.maximum(chords, 1e-9)
        else:
            cause = f"'{column.heading}' is a length and the chord is not. Give thickness/chord"
            raise InputError(cause, file=path)
        shape = replace(shape, thickness=thickness[order])
    if column := table.find(*_DESIGN_LIFT):
        shape = replace(shape, design_lift=table.numbers(column)[order])
    return shape


def _length(table: DataTable, column: Column) -> tuple[Array, bool]:
    """A column in radii or in metres, and whether it is in metres."""
    if re.search(r"(/|_|over)\s*_?R\b", column.heading, re.I):
        return table.shares(column), False
    if not column.unit:
        names = f"'{column.heading} (mm)', with its own unit, or '{column.heading}/R'"
        raise InputError(
            f"the unit of '{column.heading}' is unknown. Name it {names}", file=table.path
        )
    return table.quantity(column, "m"), True
