"""ArduPilot's binary DataFlash logs. Its axes are ours: north-east-down, forward-right-down."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from twinlift.readers.logs.dataflash import read_messages
from twinlift.readers.logs.flight_log import (
    DAMAGED,
    Channel,
    Fields,
    FlightLog,
    attitude,
    first_of,
    present,
    pulses,
    quaternions,
    vector,
)
from twinlift.schema import NED, XYZ

_FILTERS = ("XKF1", "NKF1", "EKF1")


def read(path: Path) -> FlightLog:
    kinds, damaged = read_messages(path)
    fields = {name: field for messages in kinds.values() for name, field in messages.fields()}
    settings = {}
    if parameters := kinds.get("PARM"):
        settings = dict(zip(parameters.raw("Name"), parameters.raw("Value"), strict=True))
    tailsitter = settings.get(b"Q_TAILSIT_ENABLE", 0) > 0 or settings.get(b"Q_FRAME_CLASS") == 10
    return FlightLog(path, "ArduPilot", _signals(fields, tailsitter), fields, [DAMAGED] * damaged)


def _signals(fields: Fields, tailsitter: bool) -> dict[str, Channel]:
    def first(messages: tuple[str, ...], columns: str) -> list[Channel]:
        return first_of(fields, *([f"{m}.{c}" for c in columns.split()] for m in messages))

    signals = vector("position", NED, first(_FILTERS, "PN PE PD"), "m")
    signals |= vector("velocity", NED, first(_FILTERS, "VN VE VD"), "m/s")
    # While a tailsitter hovers, ATT is turned by 90° from the axes of its other messages.
    if angles := first((*["ATT"] * (not tailsitter), *_FILTERS, "AHR2"), "Yaw Pitch Roll"):
        q_WB = quaternions("ZYX", np.radians(np.column_stack([c.values for c in angles])))
        signals |= attitude(angles[0].time, q_WB, angles[0].origin.partition(".")[0])
    signals |= vector("rate", XYZ, first(("IMU",), "GyrX GyrY GyrZ"), "rad/s")
    signals |= vector("specific_force", XYZ, first(("IMU",), "AccX AccY AccZ"), "m/s^2")
    for name, unit, messages, column in (
        ("airspeed", "m/s", ("ARSP",), "Airspeed"),
        ("battery.voltage", "V", ("BAT",), "Volt"),
        ("battery.current", "A", ("BAT",), "Curr"),
    ):
        for channel in first(messages, column):
            if channel.values.any():  # A sensor that is not fitted is logged as zero.
                signals[name] = replace(channel, unit=unit)
    names = (f"{m}.C{number}" for m in ("RCOU", "RCO2", "RCO3") for number in range(1, 33))
    return signals | pulses("output", present(fields, names))
