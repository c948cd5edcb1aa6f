"""Betaflight's blackbox logs: binary, or as CSV from blackbox_decode or the log viewer.

Its body axes are forward, left and up, so pitch and yaw have the opposite sign to ours.
"""

import logging
import math
import re
import struct
from array import array
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.aero.atmosphere import STANDARD_GRAVITY
from twinlift.errors import InputError, optional
from twinlift.kernel import Array
from twinlift.readers.logs.flight_log import (
    DAMAGED,
    Channel,
    Fields,
    FlightLog,
    attitude,
    fields_of,
    first_of,
    in_sequence,
    present,
    pulses,
    quaternions,
    vector,
)
from twinlift.readers.logs.tabular import rising_order
from twinlift.readers.table import DataTable, plain
from twinlift.schema import NED, XYZ

SIGNATURE = b"H Product:Blackbox"
_KIND, _TO_OUR_AXES = "Betaflight", (1, -1, -1)
_DSHOT, _LEAST_PULSE = (48, 2047), 900
_GPS = ("GPS_coord[0]", "GPS_coord[1]", "GPS_speed", "GPS_ground_course", "GPS_altitude")
_ARRAYS = ("gyroADC", "accSmooth", "imuQuaternion", "heading", "motor", "servo")
_NAMES = (
    *(f"{name}[{index}]" for name in _ARRAYS for index in range(16)),
    *("baroAlt", "vbatLatest", "amperageLatest", "heading", "pitch", "roll", *_GPS),
)
"""The fields that are read, as Betaflight spells them. An export may be in another letter case."""


def read(path: Path, select: str | None) -> FlightLog:
    """One of its flights, counted from one, or else the longest."""
    orangebox = optional("orangebox", "logs")
    logging.getLogger("orangebox").setLevel(logging.ERROR)  # It warns of each damaged byte.
    sizes = np.diff([*orangebox.reader.Reader(str(path)).log_pointers, path.stat().st_size])
    if select is not None and select not in map(str, range(1, len(sizes) + 1)):
        raise InputError(f"select one of its flights, from 1 to {len(sizes)}", file=path)
    number, notes = int(select or sizes.argmax() + 1), []
    if select is None and len(sizes) > 1:
        notes.append(f"The longest of its {len(sizes)} flights was read (--select {number}).")

    parser = orangebox.Parser.load(str(path), number, allow_invalid_header=True)
    frames, damaged = _frames(parser)
    notes += [DAMAGED] * damaged
    if len(frames) < 2:
        raise InputError(f"flight {number} holds no data", file=path)
    names = parser.field_names
    rows = in_sequence(frames[:, names.index("time")] / 1e6)
    time = frames[rows, names.index("time")] / 1e6

    def channel(index: int) -> Channel:
        return Channel(time, frames[rows, index], None, names[index])

    fields = {name: partial(channel, index) for index, name in enumerate(names)}
    return FlightLog(path, _KIND, _signals(fields, parser.headers), fields, notes)


def _frames(parser: Any) -> tuple[Array, bool]:
    """A row for each frame that can be trusted, and whether any other was left out.

    Only key frames are absolute. Once a frame is lost, the rest are wrong until the next of them.
    """
    values, keys, position = array("d"), array("b"), -1
    while position < (position := parser.reader.tell()):
        # A log that lost power ends in the middle of a frame, and orangebox then raises.
        with suppress(IndexError, TypeError, ValueError):
            for frame in parser.frames():
                row = [math.nan if value == "" else value for value in frame.data]
                values.extend(array("d", row))
                keys.append(frame.type.value == "I")
            break
    frames = np.frombuffer(values).reshape(len(keys), len(parser.field_names))
    group = np.cumsum(keys, dtype=int)
    if not group.any():
        return frames[:0], True
    lengths = np.bincount(group)
    usual = np.bincount(lengths[1:-1] if len(lengths) > 2 else lengths[1:]).argmax()
    whole = lengths == usual
    whole[0], whole[-1] = False, True
    trusted = whole[group] | np.array(keys, bool)
    return (frames, False) if trusted.all() else (frames[trusted], True)


def is_export(table: DataTable) -> bool:
    names = {plain(column.name) for column in table.columns}
    return "time" in names and any(f"gyroadc{axis}" in names for axis in range(3))


def from_export(table: DataTable) -> FlightLog:
    """The viewer writes its settings above the raw numbers. The decoder writes units instead."""
    time = table.quantity(table.column("time"), "s", assume="us")
    rows = rising_order(table, time)
    fields = dict(fields_of(table, time[rows], rows))
    spellings = {plain(name): field for name, field in fields.items()}
    fields |= {name: spellings[plain(name)] for name in _NAMES if plain(name) in spellings}
    settings = {row[0]: row[1] for row in table.preamble if len(row) > 1 and row[1]}
    notes = []
    if "gyroScale" not in settings and any(not c.unit for c in _axes(fields, "gyroADC").values()):
        notes.append(
            "The gyro has no unit and was read in deg/s, which is wrong at high resolution."
        )
    signals = _signals(fields, settings)
    if "euler.roll" not in signals and (estimate := _estimated_attitude(fields)):
        signals |= estimate
        notes.append("Its attitude is a rough estimate, made from the gyro when it was exported.")
    return FlightLog(table.path, _KIND, signals, fields, notes)


def _axes(fields: Fields, name: str) -> dict[int, Channel]:
    return {axis: fields[f"{name}[{axis}]"]() for axis in range(3) if f"{name}[{axis}]" in fields}


def _in(channel: Channel, unit: str, step: float, sign: int = 1) -> Channel:
    """A raw count is `step` of `unit`. A decoded column has a unit of its own."""
    if channel.unit and channel.unit != "raw":
        unit, step = channel.unit.replace("m/s/s", "m/s^2"), 1
    return replace(channel, values=sign * step * channel.values, unit=unit)


def _number(settings: Mapping[str, Any], name: str, default: float) -> float:
    """The first number of a setting, which a spreadsheet may have given a decimal comma."""
    found = re.search(r"\d+([.,]\d+)?(e[-+]?\d+)?", str(settings.get(name, "")), re.I)
    return float(found[0].replace(",", ".")) if found else default


def _gyro_step(settings: Mapping[str, Any]) -> float:
    """One gyro count in deg/s. The viewer's `gyroScale` is in radians per microsecond."""
    step = 1e6 * math.degrees(_number(settings, "gyroScale", math.radians(1e-6)))
    if bits := settings.get("gyro_scale", settings.get("gyro.scale")):
        step = struct.unpack("<f", struct.pack("<I", int(str(bits), 0)))[0]
    return step / (10 if _number(settings, "blackbox_high_resolution", 0) else 1)


def _signals(fields: Fields, settings: Mapping[str, Any]) -> dict[str, Channel]:
    signals = _gps(fields)
    for axis, gyro in _axes(fields, "gyroADC").items():
        signals[f"rate.{XYZ[axis]}"] = _in(gyro, "deg/s", _gyro_step(settings), _TO_OUR_AXES[axis])
    step = STANDARD_GRAVITY / (_number(settings, "acc_1G", 0) or math.nan)
    for axis, force in _axes(fields, "accSmooth").items():
        signals[f"specific_force.{XYZ[axis]}"] = _in(force, "m/s^2", step, _TO_OUR_AXES[axis])
    if parts := first_of(fields, [f"imuQuaternion[{axis}]" for axis in range(3)]):
        xyz = np.column_stack([part.values for part in parts]) * _TO_OUR_AXES / 0x7FFF
        w = np.sqrt(np.maximum(1 - np.sum(xyz**2, axis=1), 0))
        signals |= attitude(parts[0].time, np.column_stack([w, xyz]), "imuQuaternion")
    for height in first_of(fields, ["baroAlt"], ["BaroAlt"]):
        signals["position.down"] = _in(_from_start(height), "m", 0.01, -1)

    version = re.search(r"flight (\d+)\.", str(settings.get("Firmware revision")))
    major = int(version[1]) if version else _number(settings, "firmwareVersion", math.nan)
    for name, field, unit, step in (
        ("battery.voltage", "vbatLatest", "V", 0.01 if major >= 4 else 0.1),
        ("battery.current", "amperageLatest", "A", 0.01),
    ):
        for channel in first_of(fields, [field]):
            if channel.values.any() and (channel.unit or major >= 3):
                signals[name] = _in(channel, unit, step)
    return signals | _outputs(fields, settings)


def _outputs(fields: Fields, settings: Mapping[str, Any]) -> dict[str, Channel]:
    """The motors and then the servos. DShot's range is given as 1000 to 2000 µs."""
    motors, servos = (
        present(fields, (f"{kind}[{i}]" for i in range(16))) for kind in ("motor", "servo")
    )
    lowest = min((np.fmin.reduce(motor.values) for motor in motors), default=math.nan)
    stated = re.search(r"\d+", str(settings.get("motorOutput", "")))
    if (int(stated[0]) if stated else lowest) < _LEAST_PULSE:
        motors = [replace(m, values=np.interp(m.values, _DSHOT, (1000, 2000))) for m in motors]
    return pulses("output", motors + servos)


def _from_start(channel: Channel) -> Channel:
    known = channel.values[np.isfinite(channel.values)]
    return replace(channel, values=channel.values - (known[0] if len(known) else 0))


def _gps(fields: Fields) -> dict[str, Channel]:
    """GPS signals, relative to the first fix. A fix that repeats over frames is used once."""
    if not (channels := first_of(fields, _GPS)):
        return {}
    from pymap3d import geodetic2ned

    table = np.column_stack([channel.values for channel in channels])
    fresh = np.r_[True, np.diff(table, axis=0).any(axis=1)]
    fresh[-1] = True
    rows = np.flatnonzero(fresh & np.isfinite(table).all(axis=1) & table[:, :2].any(axis=1))
    if not len(rows):
        return {}
    time, (latitude, longitude, speed, course, altitude) = channels[0].time[rows], table[rows].T
    raw = np.abs(table[rows, :2]).max() > 180  # The decoder writes degrees.
    latitude, longitude = np.array([latitude, longitude]) * (1e-7 if raw else 1)
    course = np.radians(course) * (0.1 if raw else 1)
    north, east, _ = geodetic2ned(latitude, longitude, 0 * latitude, latitude[0], longitude[0], 0)
    place = [north, east, (altitude[0] - altitude) * (0.1 if raw else math.nan)]
    moving = [speed * np.cos(course), speed * np.sin(course)]
    position = vector("position", NED, [Channel(time, v, "m", "GPS_coord") for v in place], "m")
    velocity = [Channel(time, values, None, "GPS_speed") for values in moving]
    return position | vector("velocity", NED, velocity, channels[2].unit or "cm/s")


def _estimated_attitude(fields: Fields) -> dict[str, Channel]:
    """The viewer writes radians, and the decoder degrees unless its heading says otherwise."""
    viewer = [f"heading[{axis}]" for axis in (2, 1, 0)]
    if not (angles := first_of(fields, viewer, ["heading", "pitch", "roll"])):
        return {}
    values = np.column_stack([angle.values for angle in angles]) * (1, -1, 1)
    in_radians = viewer[0] in fields or angles[0].unit == "rad"
    q_WB = quaternions("ZYX", values if in_radians else np.radians(values))
    return attitude(angles[0].time, q_WB, "heading")
