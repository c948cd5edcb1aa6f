"""A log in a known format, whose fields have clocks of their own and known meanings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array
from twinlift.mechanics.rotation import euler_angles, rotation_rows
from twinlift.readers.logs.log import Log, Samples
from twinlift.readers.logs.source import Source
from twinlift.readers.logs.store import ColumnStore
from twinlift.readers.table import Column, DataTable, plain
from twinlift.schema import EULER
from twinlift.units import heading_factor

DAMAGED = "It is damaged in places, which were skipped."


@dataclass(frozen=True)
class Channel:
    time: Array
    """In seconds, in rising order."""
    values: Array
    unit: str | None
    origin: str
    """The field of the file that it was read or computed from."""


Fields = Mapping[str, Callable[[], Channel]]
"""Everything in a file by its own name, to be read only if it is asked for."""


class FlightLog(Log):
    def __init__(
        self,
        path: Path,
        kind: str,
        signals: Mapping[str, Channel],
        fields: Fields,
        notes: Sequence[str] = (),
    ) -> None:
        """`signals` have our names and axes. The actuators' pulses are `output1` and so on."""
        if not fields:
            raise InputError("it ends, or is damaged, before its first measurement", file=path)
        self.path, self.kind, self.notes, self._fields = path, kind, notes, fields
        self.signals = {n: c for n, c in signals.items() if np.isfinite(c.values).any()}
        self._spellings = {plain(name): name for name in [*fields, *self.signals]}

    @property
    def headings(self) -> list[str]:
        return [self.heading(Source(name)) for name in self.signals]

    def find(self, *names: str) -> Source | None:
        return next((Source(name) for name in names if name in self.signals), None)

    def heading(self, source: Source) -> str:
        name = self._name(source)
        return f"{name} (from {self.signals[name].origin})" if name in self.signals else name

    def _name(self, source: Source) -> str:
        name = source.name
        if name in self.signals or name in self._fields:
            return name
        if plain(name) in self._spellings:
            return self._spellings[plain(name)]
        hint = suggestion(name, self._spellings.values())
        hint = hint if hint.startswith("Did") else f"Besides its own fields, it has {self.listing}."
        raise InputError(f"no field is named '{name}'. {hint}", file=self.path)

    def read(self, source: Source, unit: str) -> Channel:
        """Read a field in the SI `unit`, at the times when it has a value."""
        name = self._name(source)
        channel = self.signals.get(name) or self._fields[name]()
        given = source.unit_of(channel.unit)
        try:
            if given is None and unit.startswith("rad"):
                raise ValueError("an angle needs its unit. Add it, as in ',unit=deg'")
            values = heading_factor(given or unit, unit) * source.convert(channel.values)
        except ValueError as error:
            fix = " Calibrate it with a [pwm] table, or ',from=1000 2000,to=LOW HIGH'" * (
                given == "us"
            )
            raise InputError(f"field '{name}': {error}.{fix}", file=self.path) from None
        return Channel(channel.time, np.where(np.isfinite(values), values, np.nan), unit, name)

    def sample(
        self, found: Mapping[str, Source], units: Mapping[str, str], settled: bool = False
    ) -> Samples:
        channels = {n: self.read(source, units[n]) for n, source in found.items() if n != "time"}
        clocks = {id(channel.time): channel.time for channel in channels.values()}
        time = np.unique(np.concatenate([[], *clocks.values()]))
        if channels and len(time) < 2:
            raise InputError("at least two samples are needed, at different times", file=self.path)
        rows, values = {key: np.searchsorted(time, t) for key, t in clocks.items()}, ColumnStore()
        for name, channel in channels.items():
            column = np.full(len(time), np.nan)
            column[rows[id(channel.time)]] = channel.values
            values[name] = column
        return Samples(time, values, time)


def first_of(fields: Fields, *choices: Sequence[str]) -> list[Channel]:
    """The first of these sets of fields that the log has in full, or nothing."""
    names = next((names for names in choices if all(name in fields for name in names)), ())
    return [fields[name]() for name in names]


def present(fields: Fields, names: Iterable[str]) -> list[Channel]:
    """Those of these fields that the log has."""
    return [fields[name]() for name in names if name in fields]


def vector(
    name: str, components: Iterable[str], channels: Sequence[Channel], unit: str
) -> dict[str, Channel]:
    """These channels as the components of one of our signals, in this unit."""
    return {
        f"{name}.{component}": Channel(channel.time, channel.values, unit, channel.origin)
        for component, channel in zip(components, channels, strict=False)
    }


def pulses(prefix: str, channels: Iterable[Channel]) -> dict[str, Channel]:
    """Outputs in microseconds, numbered from one, without those that were never driven."""
    return {
        f"{prefix}{number}": Channel(channel.time, channel.values, "us", channel.origin)
        for number, channel in enumerate(channels, 1)
        if np.nan_to_num(channel.values).any()
    }


def attitude(time: Array, q_WB: Array, origin: str) -> dict[str, Channel]:
    """Both of our forms, from rows of quaternions with the scalar first. Zeros are a gap."""
    size = np.linalg.norm(q_WB, axis=1)
    w, x, y, z = q_WB.T / np.where(np.isfinite(size) & (size > 0.5), size, np.nan)
    angles = np.where(np.isnan(w), np.nan, euler_angles(rotation_rows(w, x, y, z), np))
    parts = [Channel(time, values, None, origin) for values in (w, x, y, z, *angles)]
    return vector("attitude", "wxyz", parts[:4], "") | vector("euler", EULER, parts[4:], "rad")


def quaternions(form: str, angles: Array) -> Array:
    """Convert rotation vectors, or intrinsic Euler angles such as `ZYX`, to quaternions."""
    from scipy.spatial.transform import Rotation

    known, q = np.isfinite(angles).all(axis=1), np.full((len(angles), 4), np.nan)
    if known.any():
        read = Rotation.from_rotvec if form == "vector" else partial(Rotation.from_euler, form)
        q[known] = read(angles[known]).as_quat(scalar_first=True)
    return q


def fields_of(table: DataTable, time: Array, rows: Array) -> Fields:
    """The columns of an export, at these rows, by their headings and by any name that is theirs."""

    def read(column: Column) -> Channel:
        return Channel(time, table.numbers(column, gaps=True)[rows], column.unit, column.heading)

    return {
        name: partial(read, column)
        for column in table.columns
        for name in (column.heading, column.name, " ".join(column.parts[-2:]))
        if table.find_all(name) == [column]
    }


def in_sequence(time: Array) -> Array:
    """The rows in time order, without those whose time stamp is corrupt."""
    from scipy.ndimage import median_filter

    if len(time) < 3:
        return np.argsort(time, kind="stable")
    slack = max(1.0, 10 * float(np.median(np.diff(time))))
    rows = np.flatnonzero(np.abs(time - median_filter(time, 5, mode="mirror")) <= slack)
    return rows[np.argsort(time[rows], kind="stable")]
