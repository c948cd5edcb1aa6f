"""PX4's ULog files. Its axes are ours: north-east-down, and forward-right-down."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError, optional
from twinlift.kernel import Array
from twinlift.readers.logs.flight_log import (
    DAMAGED,
    Channel,
    Fields,
    FlightLog,
    attitude,
    first_of,
    in_sequence,
    present,
    pulses,
    vector,
)
from twinlift.schema import NED, XYZ

SIGNATURE = b"ULog\x01\x12\x35"
_POSITION, _RAW_AIRSPEED = "vehicle_local_position", "airspeed.true_airspeed_m_s"
_MOST_RETURNS = 20


class _Stream(io.BufferedReader):
    """pyulog can step back from the end of a damaged file, and read to the end again, for ever."""

    _returns = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._returns += offset < 0 and not self.peek(1)
        if self._returns > _MOST_RETURNS:
            raise InputError("it is damaged before its first measurement")
        return super().seek(offset, whence)


def read(path: Path) -> FlightLog:
    pyulog = optional("pyulog", "logs")
    with _Stream(io.FileIO(path)) as stream, redirect_stdout(io.StringIO()):  # It prints warnings.
        log = pyulog.ULog(stream)
    fields = {}
    for topic in log.data_list:
        stamps = topic.data.get("timestamp", np.zeros(0))
        rows = np.flatnonzero(stamps)
        rows = rows[in_sequence(stamps[rows] / 1e6)]
        time, prefix = stamps[rows] / 1e6, topic.name + f"[{topic.multi_id}]" * bool(topic.multi_id)
        for field, values in topic.data.items() if len(rows) else ():
            name = f"{prefix}.{field}"
            fields[name] = partial(_channel, name, time, values, rows)
    return FlightLog(path, "PX4", _signals(fields), fields, [DAMAGED] * log.file_corruption)


def _channel(name: str, time: Array, values: Any, rows: Array) -> Channel:
    return Channel(time, values[rows].astype(float), None, name)


def _array(name: str, count: int = 3) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]


def _signals(fields: Fields) -> dict[str, Channel]:
    signals: dict[str, Channel] = {}
    for name, axes, flags, unit in (
        ("position", ("x", "y", "z"), ("xy_valid", "xy_valid", "z_valid"), "m"),
        ("velocity", ("vx", "vy", "vz"), ("v_xy_valid", "v_xy_valid", "v_z_valid"), "m/s"),
    ):
        channels = first_of(fields, [f"{_POSITION}.{axis}" for axis in axes])
        for index, flag in enumerate(first_of(fields, [f"{_POSITION}.{flag}" for flag in flags])):
            channels[index] = _where(channels[index], flag.values > 0)
        signals |= vector(name, NED, channels, unit)
    if q := first_of(fields, _array("vehicle_attitude.q", 4)):
        signals |= attitude(q[0].time, np.column_stack([c.values for c in q]), "vehicle_attitude.q")
    gyros = _array("vehicle_angular_velocity.xyz"), _array("sensor_combined.gyro_rad")
    signals |= vector("rate", XYZ, first_of(fields, *gyros), "rad/s")
    forces = _array("sensor_combined.accelerometer_m_s2"), _array("vehicle_acceleration.xyz")
    signals |= vector("specific_force", XYZ, first_of(fields, *forces), "m/s^2")

    for name, unit, least, *choices in (
        ("airspeed", "m/s", -np.inf, "airspeed_validated.true_airspeed_m_s", _RAW_AIRSPEED),
        # PX4 writes 0 V and −1 A for what it does not measure.
        ("battery.voltage", "V", 0, "battery_status.voltage_v"),
        ("battery.current", "A", -1, "battery_status.current_a"),
    ):
        for channel in first_of(fields, *([choice] for choice in choices)):
            signals[name] = replace(_where(channel, channel.values > least), unit=unit)
    for prefix, topic in (("output", "actuator_outputs"), ("aux", "actuator_outputs[1]")):
        names = _array(f"{topic}.output", 16)
        signals |= pulses(prefix, present(fields, names))
    return signals


def _where(channel: Channel, valid: Array) -> Channel:
    return replace(channel, values=np.where(valid, channel.values, np.nan))
