"""A thrust stand's log, at rest or in a wind tunnel, from RCbenchmark, Tyto or a spreadsheet."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from twinlift.aero import atmosphere
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.kernel.arrays import filled_forward
from twinlift.readers.stand_headings import (
    airspeed_columns,
    channel,
    has_dimension,
    is_commutation,
    named,
    speed_columns,
    thrust_columns,
    torque_columns,
    unit_of,
)
from twinlift.readers.table import Column, DataTable, plain

_SETTINGS = re.compile(
    r"(blade|collective|prop(eller)?|rotor)?(pitch|collective|diameter)(angle)?|blades|alpha|aoa"
    r"|angleofattack|(inflow|incidence|shaft|tilt|yaw|flow)(angle)?|angle|prop(eller)?(name)?"
)
"""Each value of such a column is another propeller, or another direction of flow."""
_LEAST_PRESSURE, _ALTITUDES = 25_000, (-1000, 11_000)
"""Of the air around a stand, in Pa and in m."""
_DENSITIES = (0.005, 1100.0)
"""Plausible densities, from Mars to water. Others mean a wrong unit or a dead sensor."""
_MOST_SCATTER = 0.5
"""The largest RMS residual of a working channel, as a fraction of its own RMS value."""


@dataclass(frozen=True)
class StandLog:
    """Thrust in N and torque in N·m, against turns a second."""

    speed: Array
    thrust: Array
    torque: Array | None
    airspeed: Array
    """Along the shaft. Zero where the log has none, or gives `advance` in its place."""
    advance: Array
    density: Array
    notes: tuple[str, ...]
    """Notes on the optional columns that were used or ignored."""
    unused: tuple[str, ...]
    """The headings of the other columns."""


class _Columns:
    """Finds a log's columns by name and dimension, and remembers which were read."""

    def __init__(self, table: DataTable) -> None:
        self.table, self.notes, self.used = table, list[str](), set[int]()
        self.channel: str | None = None
        """The motor that is read on a stand with two, such as `A` or `Powertrain 1`."""

    @property
    def own(self) -> list[Column]:
        """All but those of another motor."""
        motors = ("", self.channel)
        return [c for c in self.table.columns if not self.channel or channel(c)[0] in motors]

    def named(self, pattern: str, unit: str | None = None) -> list[Column]:
        return named(self.own, pattern, unit)

    def values(self, column: Column, unit: str) -> Array:
        """Read a column, with NaN for gaps. A missing sensor logs zeros or nothing."""
        self.used.add(column.index)
        values = self.table.numbers(column, gaps=True)
        if not np.nan_to_num(values).any():
            return values
        if not (given := unit_of(column)):
            example = f"{column.heading} ({'rpm' if unit == 'Hz' else unit})"
            raise self.error(f"column '{column.heading}' needs its unit, as in '{example}'")
        return values * self.table.scale(replace(column, unit=given), unit)

    def one(self, columns: Sequence[Column], unit: str) -> tuple[Column, Array] | None:
        """The one that holds data. Two may, if they agree, as the same value in two units does."""
        read = [(column, self.values(column, unit)) for column in columns]
        live = [(column, values) for column, values in read if np.nan_to_num(values).any()]
        for column, values in live[1:]:
            if np.nansum(np.abs(values - live[0][1])) > 0.05 * np.nansum(np.abs(values)):
                both = f"'{live[0][0].heading}' and '{column.heading}'"
                raise self.error(f"columns {both} disagree. Keep the one to fit")
        return live[0] if live else None

    def error(self, cause: str) -> InputError:
        return InputError(cause, file=self.table.path)


def read_stand(table: DataTable) -> StandLog:
    """Thrust and torque may have either sign. A channel that holds only noise is not fitted."""
    columns = _Columns(table)
    name, thrust = _thrust(columns)
    density = _density(columns)
    airspeed = _airspeed(columns, density)
    ratios = [] if airspeed.any() else columns.named(r"j|advanceratio")
    advance = table.numbers(ratios[0], gaps=True) if ratios else 0 * density
    columns.used |= {column.index for column in ratios[:1]}

    speeds = _speeds(columns)
    known = np.isfinite(thrust + airspeed + advance)
    if not (speeds := [speed for speed in speeds if thrust[known & (speed > 0)].any()]):
        raise columns.error("no row has both a rotor speed and a thrust")

    def load(values: Array, speed: Array) -> Array | None:
        turning = np.where(known & (speed > 0), speed, np.nan)
        return _signed_load(values, turning, airspeed + advance * speed)

    if not (speeds := [speed for speed in speeds if load(thrust, speed) is not None]):
        cause = f"'{name}' does not rise with the rotor's speed, so one of the two sensors is dead"
        raise columns.error(cause)
    most = max(np.count_nonzero(speed > 0) for speed in speeds)
    speed = next(speed for speed in speeds if np.count_nonzero(speed > 0) >= 0.9 * most)
    keep = known & (speed > 0)
    columns.notes += refuse_mixed_settings(table, keep)

    torque = None
    if found := _torque(columns, speed):
        torque = load(found[1], speed)
        if torque is None:
            columns.notes.append(f"'{found[0].heading}' is left out: it is noise, or stuck")
    signed = load(thrust, speed)
    assert signed is not None
    unused = tuple(c.heading for c in table.columns if c.heading and c.index not in columns.used)
    flow = airspeed[keep], advance[keep], density[keep]
    torque = None if torque is None else torque[keep]
    return StandLog(speed[keep], signed[keep], torque, *flow, tuple(columns.notes), unused)


def _thrust(columns: _Columns) -> tuple[str, Array]:
    """Its heading and values. This also settles which motor's columns are read."""
    if not (found := thrust_columns(columns.own)):
        others = "A propeller's table has J, CT and CP, and a polar alpha, CL and CD. "
        raise columns.table.missing("thrust", others)
    sizes = {column: np.nansum(np.abs(columns.values(column, "N"))) for column in found}
    # On a stand for two motors, the load cell that is not in use logs only noise.
    found = [column for column in found if sizes[column] >= 0.02 * max(sizes.values())]
    if len({channel(column)[0] for column in found}) > 1:
        headings = " and ".join(f"'{column.heading}'" for column in found)
        raise columns.error(f"it logs more than one motor: {headings}. Keep the columns of one")
    if not (thrust := columns.one(found, "N")):
        raise columns.error("no row has both a rotor speed and a thrust")
    columns.channel = channel(thrust[0])[0] or None
    return thrust[0].heading, thrust[1]


def _speeds(columns: _Columns) -> list[Array]:
    found = speed_columns(columns.own)
    shaft = [column for column in found if not is_commutation(column)]
    if found and not shaft:
        fix = "Divide it by the motor's pole pairs, and name the column 'RPM'"
        raise columns.error(f"'{found[0].heading}' is not the speed of the shaft. {fix}")
    speeds = [columns.values(column, "Hz") for column in shaft or [columns.table.column("rpm")]]
    return [-speed if np.nansum(speed) < 0 else speed for speed in speeds]


def _torque(columns: _Columns, speed: Array) -> tuple[Column, Array] | None:
    if torque := columns.one(torque_columns(columns.own), "N*m"):
        return torque
    if power := columns.one(columns.named("(mech(anical)?|shaft)power", "W"), "W"):
        columns.notes.append(f"torque is from '{power[0].heading}'")
        return power[0], power[1] / (math.tau * np.where(speed > 0, speed, np.nan))
    return None


def _airspeed(columns: _Columns, density: Array) -> Array:
    found = columns.one(airspeed_columns(columns.table), "m/s")
    pitot = r"q(inf)?|(dynamic|differential|pitot|airspeed)pressure"
    if not found and (pressure := columns.one(columns.named(pitot, "Pa"), "Pa")):
        found = pressure[0], np.sqrt(2 * np.abs(pressure[1]) / density)
    if not found:
        return 0 * density
    column, values = found
    columns.notes.append(f"airspeed along the shaft is from '{column.heading}'")
    values = filled_forward(values)  # An anemometer is often logged less often than a load cell.
    return -values if values.sum() < 0 else values


def _density(columns: _Columns) -> Array:
    """Air density from its column, from pressure or altitude and temperature, or at sea level."""
    table = columns.table
    if found := columns.one(columns.named(r"(air)?density|rho|ρ", "kg/m^3"), "kg/m^3"):
        sources, density = [found[0]], found[1]
    else:
        air = "(air|amb(ient)?|atm(ospheric)?|baro(metric)?|static|room|tunnel)"
        named = [c for c in columns.named(f"{air}?press(ure)?|p{air}") if has_dimension(c, "Pa")]
        pressure = columns.one(named, "Pa")
        if pressure and np.nanmedian(pressure[1]) < _LEAST_PRESSURE:
            raise columns.error(
                f"'{pressure[0].heading}' is too low for the air's own pressure. "
                "Name it 'dynamic pressure', or add a column 'density'"
            )
        # A bare `temperature` is more often the motor's, unless a barometer is beside it.
        warmth = columns.named(f"{air}{'?' if pressure else ''}temp(erature)?|t{air}")[:1]
        site = None if pressure else columns.one(columns.named("altitude|elevation", "m"), "m")
        sources = [*(each[0] for each in (pressure, site) if each), *warmth]
        altitude = float(np.clip(np.nanmedian(site[1]), *_ALTITUDES)) if site else 0.0
        standard = np.full(len(table), atmosphere.temperature(altitude))
        kelvin = _kelvin(columns, warmth[0]) if warmth else standard
        if pressure:
            density = pressure[1] / (atmosphere.GAS_CONSTANT * kelvin)
        else:
            density = atmosphere.density(altitude, kelvin - standard)
    if not sources or np.isnan(density).all():
        return np.full(len(table), atmosphere.SEA_LEVEL_DENSITY)
    density = np.where(np.isnan(density), np.nanmedian(density), density)
    headings = " and ".join(f"'{column.heading}'" for column in sources)
    if (wrong := (density < _DENSITIES[0]) | (density > _DENSITIES[1])).any():
        raise table.error(int(wrong.argmax()), f"no air has the density given by {headings}")
    columns.notes.append(f"the air's density, {density.mean():.4g} kg/m³, is from {headings}")
    return density


def _kelvin(columns: _Columns, column: Column) -> Array:
    columns.used.add(column.index)
    values = columns.table.numbers(column, gaps=True)
    scales = {"c": (1, 273.15), "f": (5 / 9, 459.67), "k": (1, 0)}
    unit = re.sub(r"^(deg(rees?)?|[ºo])", "", plain(column.unit or ""))[:1]
    if unit not in scales:
        raise columns.error(f"column '{column.heading}' needs its unit: °C, °F or K")
    return np.maximum((values + scales[unit][1]) * scales[unit][0], 1e-6)


def refuse_mixed_settings(table: DataTable, rows: Array) -> list[str]:
    """One curve cannot fit several blade pitches or shaft angles. Gives notes of steady ones."""
    notes = []
    for column in table.columns:
        if not _SETTINGS.fullmatch(channel(column)[1]):
            continue
        cells = [cell for cell in np.array(table.texts(column))[rows] if cell]
        try:
            values = table.numbers(column, gaps=True)[rows]
            values = values[np.isfinite(values)]
            # A measured angle wavers by a fraction of a degree.
            slack = 0.5 if (column.unit or "").lower().startswith(("deg", "°")) else 0.01
            varies = bool(cells) and values.size > 0 and np.ptp(values) > slack
        except InputError:
            varies = len(set(cells)) > 1
        if varies:
            cause = f"'{column.heading}' changes from row to row, and one curve cannot fit them all"
            raise InputError(f"{cause}. Keep the rows of one value", file=table.path)
        if cells:
            notes.append(f"the fit holds only where '{column.heading}' is {cells[0]}")
    return notes


def _signed_load(values: Array, speed: Array, airspeed: Array) -> Array | None:
    """A load with the sign that makes it positive at rest, or None if it ignores the speed."""
    rows = np.isfinite(values + speed)
    if not values[rows].any():
        return None
    load, n, v = (x[rows] / (np.abs(x[rows]).max() or 1) for x in (values, speed, airspeed))

    def fitted(*terms: Array) -> tuple[float, float]:
        basis = np.column_stack(terms)
        found = np.linalg.lstsq(basis, load, rcond=None)[0]
        return found[0], float(np.mean((basis @ found - load) ** 2))

    # With few rows, the terms in airspeed could fit any noise.
    tunnel = [n * v, v**2][: max(0, len(load) - 3)]
    scatter = fitted(n**2, *tunnel)[1]
    if scatter > _MOST_SCATTER**2 * np.mean(load**2):
        return None
    # A stuck speed sensor leaves a load's changes unexplained.
    if np.ptp(n) < 0.01 and scatter > 0.3**2 * np.mean(load**2):
        return None
    # A stuck load cell's constant fits better than the square of a speed that changes.
    if np.ptp(n) > 0.2 and np.var(load) < scatter:
        return None
    return values if fitted(n**2, v**2)[0] > 0 else -values
