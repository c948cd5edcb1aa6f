"""Exports from OptiTrack's Motive, and from Vicon's Tracker and Nexus."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from twinlift.errors import InputError, in_file, suggestion
from twinlift.kernel import Array
from twinlift.readers.logs.flight_log import (
    Channel,
    FlightLog,
    attitude,
    fields_of,
    quaternions,
    vector,
)
from twinlift.readers.logs.tabular import rising_order
from twinlift.readers.table import Column, DataTable, is_text, plain
from twinlift.readers.table.delimited import read_sheet
from twinlift.readers.text import open_text
from twinlift.schema import NED
from twinlift.schema.axes import axis_named

_Y_UP, _Z_UP = "x,z,-y", "x,-y,-z"
_FLOOR = 0.25
"""In metres. A track that goes further below the floor was read with the wrong axes."""
_SECTIONS = ("objects", "segments", "trajectories", "devices", "joints", "modeloutputs")
"""Vicon's, of which the first three hold positions."""


@dataclass
class _Body:
    """The columns of a rigid body or a marker, by axis."""

    position: dict[str, Column] = field(default_factory=dict)
    rotation: dict[str, Column] = field(default_factory=dict)


def is_motive(table: DataTable) -> bool:
    cells = {plain(cell) for row in table.preamble for cell in row}
    return {"frame", "position", "x"} <= cells and bool(cells & {"formatversion", "rigidbody"})


def from_motive(table: DataTable, select: str | None, axes: str | None) -> FlightLog:
    """Its headings are stacked: the type, the name and, last but one, Rotation or Position."""
    rows = [[plain(cell) for cell in row] for row in table.preamble]
    stated = next((row for row in table.preamble if "formatversion" in map(plain, row)), [])
    settings = dict(zip(map(plain, stated), stated[1:], strict=False))
    kinds = next(row for row in rows if "position" in row)
    types = next(
        (i for i, row in enumerate(rows) if {"rigidbody", "marker", "bone"} & {*row}), None
    )
    if types is None or "lengthunits" not in settings:
        cause = "its header is cut short, so its bodies or its unit of length are not known"
        raise InputError(f"{cause}. Export it from Motive with the header", file=table.path)
    bodies: dict[str, _Body] = {}
    for column, kind, name in zip(table.columns, kinds, table.preamble[types + 1], strict=False):
        if kind in ("position", "rotation"):
            axes_of = getattr(bodies.setdefault(name, _Body()), kind)
            axes_of.setdefault(plain(column.name), column)
    form = settings.get("rotationtype", "").upper()
    time = table.quantity(table.column("time"), "s")
    take = _Take(table, "OptiTrack", time, settings["lengthunits"], "deg", form)
    return take.log(bodies, select, axes or _Y_UP, stated_axes=bool(axes))


def vicon_section(path: Path) -> DataTable | None:
    """Nexus writes several tables to one file. This is the one with positions, if there is any."""
    if not is_text(path):
        return None
    with open_text(path) as text:
        if not any(_section(line) for line in islice(text, 3)):
            return None
        text.seek(0)
        titles = set(map(_section, text))
        if not (wanted := next((name for name in _SECTIONS[:3] if name in titles), None)):
            return None
        text.seek(0)
        with in_file(path):
            return DataTable(path, sheet=read_sheet(_lines_of(text, wanted)))


def _section(line: str) -> str | None:
    title = plain(line) if line.lstrip('"')[:1].isalpha() else None
    return title if title in _SECTIONS else None


def _lines_of(text: Iterable[str], title: str) -> Iterator[str]:
    """The lines of one section. Earlier lines are blank, to preserve line numbers."""
    current = None
    for line in text:
        current = _section(line) or current
        yield line if current == title else ""


def is_vicon(table: DataTable) -> bool:
    names = {plain(column.name) for column in table.columns}
    return {"frame", "subframe"} <= names and bool(names & {"tx", "x"})


def from_vicon(table: DataTable, select: str | None, axes: str | None) -> FlightLog:
    """The frame rate has a line of its own. Three angles are a rotation vector ("helical")."""
    filled = ([cell for cell in row if cell] for row in table.preamble)
    rates = [
        row[0] for row in filled if len(row) == 1 and re.fullmatch(r"[1-9]\d*([.,]\d+)?", row[0])
    ]
    if not rates:
        raise InputError("the frame rate is missing from above its headings", file=table.path)
    headings = next(i for i, row in enumerate(table.preamble) if "subframe" in map(plain, row))
    names, bodies, name = table.preamble[headings - 1], dict[str, _Body](), ""
    for column in table.columns:
        name = "".join(names[column.index : column.index + 1]) or name
        if match := re.fullmatch(r"([rt]?)([wxyz])", plain(column.name)):
            label = re.sub(r"^Global Angle( \(\w+\))? ", "", name)
            label = re.sub(r"^(.+):\1$", r"\1", label)
            body = bodies.setdefault(label, _Body())
            (body.rotation if match[1] == "r" else body.position).setdefault(match[2], column)
    time = (table.numbers(table.column("frame")) - 1) / float(rates[-1].replace(",", "."))
    take = _Take(
        table, "Vicon", time, "mm", None, "XYZ" if "euler" in plain("".join(names)) else "vector"
    )
    return take.log(bodies, select, axes or _Z_UP, stated_axes=bool(axes))


@dataclass(frozen=True)
class _Take:
    table: DataTable
    kind: str
    time: Array
    length_unit: str
    angle_unit: str | None
    """These two are for columns that state no unit."""
    form: str
    """The convention of a rotation that has three columns."""

    def log(
        self, bodies: Mapping[str, _Body], select: str | None, axes: str, stated_axes: bool
    ) -> FlightLog:
        name, turn = self._chosen(bodies, select), axes_matrix(axes)
        body, rows = bodies[name], rising_order(self.table, self.time)
        time = self.time[rows]
        position = self._read(body.position, "xyz", "m", self.length_unit)[rows] @ turn.T
        if not stated_axes and np.fmax.reduce(position[:, 2]) > _FLOOR:
            raise InputError(
                f"read with the axes {axes}, {name} goes {np.nanmax(position[:, 2]):.3g} m below "
                f"the floor. Say which of its axes are north, east and down: {_Y_UP} if y is up, "
                f"or {_Z_UP} if z is. That is --axes, or a trajectory's `axes`",
                file=self.table.path,
            )
        signals = vector("position", NED, [Channel(time, v, "m", name) for v in position.T], "m")
        if body.rotation:
            q = self._quaternions(body.rotation)[rows]
            signals |= attitude(time, np.column_stack([q[:, 0], q[:, 1:] @ turn.T]), name)
        return FlightLog(self.table.path, self.kind, signals, fields_of(self.table, time, rows))

    def _chosen(self, bodies: Mapping[str, _Body], select: str | None) -> str:
        """The selected body, or else the only rigid body or, failing those, the only marker."""
        names = [name for name, body in bodies.items() if body.rotation] or list(bodies)
        if select is not None:
            names = [name for name in bodies if select in (name, *name.split(":")[1:])]
        if select is not None and not names:
            cause = f"it tracks no '{select}'. {suggestion(select, bodies)}"
            raise InputError(cause, file=self.table.path)
        if len(names) != 1:
            cause = f"it tracks {', '.join(map(repr, names[:20])) or 'nothing'}. Choose one"
            raise InputError(
                f"{cause} with --select, or a trajectory's `select`", file=self.table.path
            )
        return names[0]

    def _read(
        self, columns: Mapping[str, Column], axes: Sequence[str], unit: str, assume: str | None
    ) -> Array:
        for axis in sorted(set(axes) - columns.keys()):
            raise InputError(f"a column for {axis.upper()} is missing", file=self.table.path)
        return np.column_stack([self.table.quantity(columns[a], unit, assume, True) for a in axes])

    def _quaternions(self, columns: Mapping[str, Column]) -> Array:
        if "w" in columns:
            plain_numbers = {axis: replace(column, unit=None) for axis, column in columns.items()}
            return self._read(plain_numbers, "wxyz", "", None)
        if self.form != "vector" and sorted(self.form) != list("XYZ"):
            cause = "its header does not give the order of its angles. Export quaternions"
            raise InputError(cause, file=self.table.path)
        order = "xyz" if self.form == "vector" else self.form.lower()
        return quaternions(self.form, self._read(columns, order, "rad", self.angle_unit))


def axes_matrix(axes: str) -> Array:
    """The rotation matrix to north, east and down, from axis names such as `x,z,-y`."""
    found = re.findall(r"[-−]?\s*[xyz]", axes.lower())
    turn = np.array([axis_named(name) for name in found])
    if len(found) != 3 or np.linalg.det(turn) < 0.5:
        cause = f"'{axes}' is not a right-handed set of three axes, such as {_Y_UP} or {_Z_UP}"
        raise InputError(cause, "axes")
    return turn
