"""Which column of a thrust stand's log holds what, by its name and the dimension of its unit.

The names include those that Tyto Robotics' and RCbenchmark's stands write.
"""

import re
from collections.abc import Sequence

from twinlift.readers.table import Column, DataTable, plain
from twinlift.units import heading_factor

_THRUST = r"(measured|net|static|prop(eller)?)?thrust(force)?|forcefz(thrust)?|force|f[zt]?|t"
_TORQUE = r"(measured|shaft|motor|prop(eller)?)?torque|torquemz(torque)?|moment|mz|q"
_SPEEDS = (
    r".*optical(speed|rpm)?",
    r".*electrical(speed|rpm)",
    r"(motor|rotor|prop(eller)?|shaft|rotation(al)?|angular)?(speed|rpm|velocity)|omega|ω|n|rps",
)
"""The most reliable comes first. An electrical speed depends on a correct pole count."""
_AIRSPEED = (
    r"(true|indicated)?(air|wind|tunnel|windtunnel|flow|freestream|inflow)(speed|velocity|vel)?"
    r"|[vu](inf|infty|∞|0|air)|[ti]as"
)
_NOT_AIRSPEED = re.compile(r"tip|pitch|induced|slipstream|exit|wake|wash|sound|vibration")
_CHANNEL = re.compile(r"(?:(.*) - |((?i:powertrain)[ _]?\d+)[ _-]*)?(.*?)(?:[ _]([AB12]))?")


def channel(column: Column) -> tuple[str, str]:
    """Its motor and its plain name, from `Powertrain 1 - voltage` or `Thrust B`."""
    match = _CHANNEL.fullmatch(column.name)
    assert match
    return match[1] or match[2] or match[4] or "", plain(match[3])


def unit_of(column: Column) -> str | None:
    name = channel(column)[1]
    return column.unit or ("rpm" if name.endswith("rpm") else "rps" if name == "rps" else None)


def has_dimension(column: Column, unit: str) -> bool:
    try:
        # `ms` may stand for m/s in the heading of a speed, but a clock's does not.
        given = unit_of(column) or ""
        clock = given.lower() == "ms" and not re.fullmatch(_AIRSPEED, channel(column)[1])
        return bool(given and not clock and heading_factor(given, unit))
    except ValueError:
        return False


def named(columns: Sequence[Column], pattern: str, unit: str | None = None) -> list[Column]:
    """With a `unit`, a name as short as `T` counts only if its own unit has that dimension."""
    found = [column for column in columns if re.fullmatch(pattern, channel(column)[1])]
    fitting = [column for column in found if unit is None or has_dimension(column, unit)]
    return fitting or [column for column in found if len(channel(column)[1]) > 2]


def thrust_columns(columns: Sequence[Column]) -> list[Column]:
    found = named(columns, _THRUST, "N")
    return [column for column in found if "thrust" in plain(column.name)] or found


def torque_columns(columns: Sequence[Column]) -> list[Column]:
    return named(columns, _TORQUE, "N*m")


def speed_columns(columns: Sequence[Column]) -> list[Column]:
    """Of the motor, with the most reliable first."""
    found = [column for pattern in _SPEEDS for column in named(columns, pattern, "Hz")]
    found = [column for column in found if not has_dimension(column, "m/s")]
    return found or [column for column in columns if (unit_of(column) or "").lower() == "rpm"]


def is_commutation(column: Column) -> bool:
    """Speed controllers report eRPM, which is the shaft's speed times the pole pairs."""
    return bool(re.search(r"(?<![a-z])e[ _-]?rpm|electrical[ _]?rpm", column.heading.lower()))


def airspeed_columns(table: DataTable) -> list[Column]:
    """Columns named as an airspeed, or else any linear speed that is not the rotor's own flow."""
    names = {column: channel(column)[1] for column in table.columns}
    found = [column for column, name in names.items() if re.fullmatch(_AIRSPEED, name)]
    return found or [
        column
        for column, name in names.items()
        if (has_dimension(column, "m/s") and not _NOT_AIRSPEED.search(name))
        or (name in ("v", "u", "velocity") and not column.unit)
    ]
