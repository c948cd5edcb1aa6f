"""Fit ArduPilot's thrust curve to the motors."""

from dataclasses import dataclass

import numpy as np

from twinlift.interop.ardupilot.layout import Layout
from twinlift.interop.ardupilot.outputs import Output
from twinlift.interop.ardupilot.response import total_thrust
from twinlift.kernel import Array

HOVER_RANGE = (0.125, 0.6875)
_IDLE_THRUST, _HIGHEST_IDLE = 0.1, 0.15
"""Idle is at this share of the thrust in hover, or else at ArduPilot's default throttle."""
_SATURATION = 0.95
"""ArduPilot's default for the throttle beyond which a speed controller gives no more."""
_MOST_THRUST = 5.0
"""In weights. More would put the hover below its documented range, so it is left unused."""


@dataclass(frozen=True)
class ThrustCurve:
    """Thrust is `(1 - expo) x + expo x²`, as `x` goes from `spin_min` to `spin_max`."""

    shortest: int
    longest: int
    spin_min: float
    spin_max: float
    expo: float
    hover_pulse: float

    @property
    def _span(self) -> float:
        return (self.spin_max - self.spin_min) * (self.longest - self.shortest)

    def share(self, pulse: float) -> float:
        """Of the range of the pulses, as ArduPlane's forward throttle counts it."""
        return (pulse - self.shortest) / (self.longest - self.shortest)

    def _x(self, pulse: float) -> float:
        return (self.share(pulse) - self.spin_min) / (self.spin_max - self.spin_min)

    def throttle(self, pulse: float) -> float:
        """The output of the mixer that gives this pulse."""
        return (1 - self.expo) * self._x(pulse) + self.expo * self._x(pulse) ** 2

    @property
    def hover(self) -> float:
        return self.throttle(self.hover_pulse)

    def command_per_thrust(self, motor: Output) -> float:
        """In hover, for a unit of the mixer's output."""
        more, less = (motor.calibration.value(self.hover_pulse + step) for step in (10, -10))
        slope = 1 - self.expo + 2 * self.expo * self._x(self.hover_pulse)
        return (more - less) / 20 * self._span / slope


def thrust_curve(layout: Layout) -> ThrustCurve:
    vehicle = layout.vehicle
    lowest, highest = (layout.motor_pulses(vehicle.u.unpack(end)) for end in vehicle.limits)
    shortest, longest = round(min(lowest)), round(min(2000, *highest))
    hover_pulse = float(layout.motor_pulses(layout.hover.trim.commands).mean())
    shares = np.linspace(0, 1, 41)
    pulses = shortest + shares * (longest - shortest)
    thrusts = _static_thrusts(layout, pulses)
    thrusts /= np.interp(hover_pulse, pulses, thrusts)

    starts = shares[max(int(np.argmax(thrusts > 1e-3)) - 1, 0)]
    low = min(float(np.interp(_IDLE_THRUST, thrusts, shares)), starts + _HIGHEST_IDLE)
    high = float(np.interp(min(_MOST_THRUST, thrusts[-1] * (1 - 1e-9)), thrusts, shares))
    low, high = round(low, 3), round(min(high, _SATURATION if layout.throttled else 1.0), 3)
    x = np.linspace(0, 1, 21)
    y = np.interp(low + x * (high - low), shares, thrusts)
    bend, y = x**2 - x, (y - y[0]) / (y[-1] - y[0])
    expo = round(float(np.clip(bend @ (y - x) / (bend @ bend), -1, 1)), 3) + 0.0
    return ThrustCurve(shortest, longest, low, high, expo, hover_pulse)


def _static_thrusts(layout: Layout, pulses: Array) -> Array:
    vehicle, trim = layout.vehicle, layout.hover.trim
    total = vehicle.function(total_thrust(vehicle))
    thrusts = []
    for pulse in pulses.tolist():
        asked = {motor.command: motor.calibration.value(pulse) for motor in layout.motors}
        commands = vehicle.within_limits({**trim.commands, **asked})
        state = vehicle.at_rest(commands, trim.flying.base)
        thrusts.append(float(total(vehicle.x.pack(state), vehicle.u.pack(commands))))
    return np.maximum.accumulate(np.maximum(thrusts, 0))
