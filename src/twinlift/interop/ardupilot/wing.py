"""The airspeeds and the climb of a winged vehicle, with its rotors tilted forward."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from twinlift.assembly import CommandRole
from twinlift.errors import InputError
from twinlift.interop.ardupilot.response import Response, through_air, total_thrust
from twinlift.kernel.arrays import first_peak
from twinlift.mechanics.rotation import from_euler
from twinlift.plant.equilibrium import QUATERNION, Equilibrium, speed_scale
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle

SLOWEST, CRUISE = 1.25, 1.55
"""The least airspeed that is asked for and the usual one, in stall speeds."""
_FASTEST = (2.6, 2.3, 2.05, 1.85, 1.7)
_MOST_THROTTLE = 0.9


class Wing:
    def __init__(
        self, vehicle: Vehicle, motors: Sequence[str], forward: Mapping[str, float]
    ) -> None:
        """`forward` has the tilt commands in cruise."""
        self._vehicle, self._motors, self.forward = vehicle, motors, forward
        steered = (*motors, *vehicle.commands_with(CommandRole.SURFACE))
        self._fixed = {n: x for n, x in vehicle.neutral.items() if n not in steered} | dict(forward)
        self.stall_speed = _stall_speed(vehicle, motors, forward)
        self.cruise_speed = speed = CRUISE * self.stall_speed
        self.cruise = Response(vehicle, self.level_trim(speed))
        self.deceleration = self.cruise.at_trim(total_thrust(vehicle)).item() / vehicle.mass
        """By the drag in cruise."""

    def trim(self, speed: float, climb: float = 0.0) -> Equilibrium | None:
        """A trim that has throttle to spare."""
        vehicle = self._vehicle
        trim = equilibrium(vehicle, through_air(vehicle, speed, self._fixed, climb))
        spans = ((trim.commands[name], vehicle.commands[name]) for name in self._motors)
        spare = all(value - c.low < _MOST_THROTTLE * (c.high - c.low) for value, c in spans)
        return trim if trim.found and spare else None

    def level_trim(self, speed: float) -> Equilibrium:
        if not (trim := self.trim(speed)):
            raise InputError(
                f"with its rotors forward it has no level trim at {speed:.3g} m/s with throttle to "
                f"spare, so ArduPlane cannot cruise it. It stalls at {self.stall_speed:.3g} m/s. "
                "See `twinlift corridor`"
            )
        return trim

    @cached_property
    def top_speed(self) -> float:
        speeds = (factor * self.stall_speed for factor in _FASTEST)
        return next(filter(self.trim, speeds), self.cruise_speed)


def _stall_speed(vehicle: Vehicle, motors: Sequence[str], forward: Mapping[str, float]) -> float:
    """Of level flight at the first peak of the lift, with no thrust."""
    lift = vehicle.function(-(vehicle.R_WB @ vehicle.wrench(vehicle.gliding_loads)[:3])[2])
    commands = vehicle.within_limits(vehicle.neutral | dict(forward) | dict.fromkeys(motors, 0.0))
    pitches, speed = np.radians(np.arange(0.0, 30.0)), 6 * speed_scale(vehicle)
    for _ in range(2):  # The lift depends on the Reynolds number.
        base, lifts = through_air(vehicle, speed, {}).base, []
        for pitch in pitches.tolist():
            attitude = map(float, from_euler(0, pitch, 0).nonzeros())
            state = vehicle.at_rest(commands, base | dict(zip(QUATERNION, attitude, strict=True)))
            lifts.append(float(lift(vehicle.x.pack(state), vehicle.u.pack(commands))))
        peak = first_peak(np.array(lifts))
        if lifts[peak] <= 0:
            raise InputError("its surfaces give no lift, so ArduPlane could not cruise it")
        speed *= (vehicle.mass * float(vehicle.gravity) / lifts[peak]) ** 0.5
    return speed
