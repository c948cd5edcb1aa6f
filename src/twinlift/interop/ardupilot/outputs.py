"""The flight board's outputs: what each one drives, and how a pulse becomes a command."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from twinlift.assembly import CommandRole
from twinlift.parts.pwm import Pwm
from twinlift.plant.vehicle import Vehicle

CHANNELS = 16
MOTORS = (CommandRole.THRUST, CommandRole.THROTTLE)
_SHORTEST, _MIDDLE, _LONGEST = 1000.0, 1500.0, 2000.0


class Function(IntEnum):
    """Values of `SERVOn_FUNCTION`. The first four are in the order of ArduPilot's own defaults."""

    THROTTLE_RIGHT = 74
    THROTTLE_LEFT = 73
    TILT_RIGHT = 76
    TILT_LEFT = 75
    AILERON = 4
    ELEVATOR = 19
    RUDDER = 21
    ELEVON_LEFT = 77
    ELEVON_RIGHT = 78
    VTAIL_LEFT = 79
    VTAIL_RIGHT = 80


@dataclass(frozen=True)
class Calibration:
    """Pulse widths in microseconds at rising values of a command. It is linear in between."""

    values: tuple[float, ...]
    pulses: tuple[float, ...]
    source: str

    @staticmethod
    def of(vehicle: Vehicle, name: str) -> "Calibration":
        for key, part in vehicle.parts.items():
            if isinstance(part, Pwm) and part.command == name:
                pulses = tuple(1e6 * pulse for pulse in part.pulses)
                return Calibration(tuple(map(float, part.knots(key, vehicle))), pulses, key)
        command = vehicle.commands[name]
        ends = low, high = float(command.low), float(command.high)
        if command.unit == "s":
            return Calibration(ends, (1e6 * low, 1e6 * high), command.range_key)
        if command.role in MOTORS:
            return Calibration((max(low, 0), high), (_SHORTEST, _LONGEST), "")
        middle = vehicle.neutral[name]
        slope = (_LONGEST - _MIDDLE) / max(high - middle, middle - low)
        slope *= -1 if command.role is CommandRole.TILT else 1
        return Calibration(ends, tuple(_MIDDLE + slope * (end - middle) for end in ends), "")

    @property
    def rising(self) -> bool:
        return self.pulses[-1] > self.pulses[0]

    def pulse(self, value: float) -> float:
        return float(np.interp(value, self.values, self.pulses))

    def value(self, pulse: float) -> float:
        order = 1 if self.rising else -1
        return float(np.interp(pulse, self.pulses[::order], self.values[::order]))


@dataclass(frozen=True)
class Output:
    function: Function
    command: str
    calibration: Calibration
    direction: int = 1
    """The sign of the command's change when ArduPilot raises this function."""
