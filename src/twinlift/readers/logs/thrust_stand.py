"""The signals in the log of a thrust stand, such as Tyto Robotics' or RCbenchmark's."""

import re
from collections.abc import Collection

import numpy as np

from twinlift.readers.logs.source import Source
from twinlift.readers.stand_headings import (
    channel,
    is_commutation,
    named,
    speed_columns,
    thrust_columns,
    torque_columns,
)
from twinlift.readers.table import Column, DataTable, plain

_MOTOR = re.compile(r"|[ab]|powertrain\d+")
"""The label of a motor: none, a letter on RCbenchmark's coaxial stand, or Tyto's number."""
_SHORTEST_STEP = 0.4
"""In seconds. Rows that come faster are a continuous recording."""


def _by_quantity(columns: list[Column]) -> dict[str, list[Column]]:
    """If several columns match, the first one that has readings is used."""
    speeds = [c for c in speed_columns(columns) if c.unit and not is_commutation(c)]
    return {
        "pulse": named(columns, "esc(signal|throttle)") + named(columns, "esc"),
        "thrust": thrust_columns(columns),
        "torque": torque_columns(columns),
        "speed": speeds,
        "voltage": named(columns, "voltage"),
        "current": named(columns, "current"),
    }


def _powertrains(table: DataTable) -> list[dict[str, Column]]:
    """Each motor's columns that hold readings, by what they measure."""
    groups: dict[str, list[Column]] = {}
    for column in table.columns:
        if _MOTOR.fullmatch(motor := plain(channel(column)[0])):
            groups.setdefault(motor, []).append(column)
    powertrains = []
    for motor in sorted(groups, key=lambda motor: (len(motor), motor)):
        if (found := _by_quantity(groups[motor]))["pulse"] or motor:
            every = [(quantity, column) for quantity in found for column in found[quantity]]
            live = [(q, c) for q, c in every if np.nan_to_num(table.numbers(c, True)).any()]
            powertrains.append(dict(reversed(live)))
    # A stand logs the throttle and the idle sensors of a motor that is not fitted.
    turning = [columns for columns in powertrains if "speed" in columns]
    return turning or [columns for columns in powertrains if columns]


def signals(table: DataTable, names: Collection[str]) -> dict[str, Source]:
    """Find the named signals that the stand measured, if it had one motor for each rotor."""
    matches = (re.match(r"(?:command\.)?(rotors\.[^.]+)\.", name) for name in names)
    rotors, powertrains = dict.fromkeys(m[1] for m in matches if m), _powertrains(table)
    if len(rotors) != len(powertrains):
        return {}
    found: dict[str, Source] = {}
    for rotor, columns in zip(rotors, powertrains, strict=True):
        for quantity, column in columns.items():
            # A load cell's sign tells which way the rotor was mounted and spun. Ours are sizes.
            source = Source(column.heading, scale=np.sign(np.nansum(table.numbers(column, True))))
            if quantity == "pulse":
                found |= _throttle(f"command.{rotor}", column)
            elif quantity not in ("voltage", "current"):
                found[f"{rotor}.{quantity}"] = source
            elif len(rotors) == 1:
                found[f"battery.{quantity}"] = source
    return {name: source for name, source in found.items() if name in names}


def _throttle(prefix: str, column: Column) -> dict[str, Source]:
    """A column in percent is a throttle. One with no unit is DShot, which is left to the user."""
    command = "throttle" if column.unit == "%" else "pulse"
    return {f"{prefix}.{command}": Source(column.heading)} if column.unit else {}


def is_step_test(table: DataTable) -> bool:
    """Whether the throttle changes in most rows, and the rows are far apart in time."""
    pulses = [columns["pulse"] for columns in _powertrains(table) if "pulse" in columns]
    if not pulses or len(table) < 2 or not (time := table.find("time", "t")):
        return False
    changes = np.any([np.diff(table.numbers(column, True)) for column in pulses], axis=0)
    gap = np.median(np.diff(table.quantity(time, "s")))
    return bool(changes.mean() > 0.5 and gap > _SHORTEST_STEP)
