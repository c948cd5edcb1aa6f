"""What the allocator of a winged vehicle is told: where its actuators belong, and what they do."""

import math

import casadi as ca

from twinlift.control.allocation import Bounds
from twinlift.control.cascade.air_data import AirData
from twinlift.control.cascade.effectiveness import Effectiveness
from twinlift.control.cascade.energy import IDLE_THRUST
from twinlift.control.cascade.schedule import TrimSchedule
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.kernel.curves import ramp

_MIN_ROTOR_SHARE = 0.3
"""Of the weight. It bounds the gain from a demanded acceleration to the tilt of slow nacelles."""
_LEAST_THRUST = 0.015
"""Of the weight, for each rotor, so that its tilt keeps its effect."""
_MOST_BRAKING = 2 * IDLE_THRUST
"""A descent is planned with half of it. The rest is for rising air, or a wrong airspeed."""
_SLOWEST_WINDMILL = 0.4
"""Of the command that gives no thrust. A slower propeller stalls, and brakes no harder."""
_TILT_TOLERANCE, _TILT_IN_WIND = math.radians(10), math.radians(35)
"""How far a tilt may leave its schedule, and how much further forward in a hover."""


class ScheduledActuators:
    def __init__(self, law: Law, schedule: TrimSchedule, air: AirData, actuators: Expr) -> None:
        self._schedule, self._airframe, self._air = schedule, schedule.airframe, air
        self._model = Effectiveness(law, schedule.airframe, actuators, air.velocity_B)
        self._tilts = {
            name: schedule.airframe.vehicle.u.index(name) for name in schedule.cruise_tilts
        }
        self.slow_tilts = [i for name, i in self._tilts.items() if name in schedule.airframe.slow]

    def commands(self, speed: Expr, acceleration: Expr) -> Expr:
        """The scheduled commands. Slow nacelles are not allocated, so they add the acceleration."""
        commands, gravity = self._schedule.commands(speed), self._airframe.gravity
        share = ca.fmax(1 - (speed / self._schedule.wing.speed) ** 2, _MIN_ROTOR_SHARE)
        for index in self.slow_tilts:
            sin, cos, lift = ca.sin(commands[index]), ca.cos(commands[index]), gravity * share
            commands[index] = ca.atan2(lift * sin + acceleration * cos, lift * cos)
        return commands

    def bounds(self, speed: Expr, wing_share: Expr, hovering: Expr) -> Bounds:
        """Keep each rotor's tilt near the schedule, and its thrust positive until it is tilted.

        The allocator sees only derivatives, and those of an idle rotor at full tilt mislead it.
        """
        bounds, windmills = {}, ramp(wing_share, 0.9, 1)
        thrust = self._airframe.weight * (
            _LEAST_THRUST + windmills * (_MOST_BRAKING - _LEAST_THRUST)
        )
        for name, zero_thrust in self._model.zero_thrust_commands().items():
            bounds[name] = ca.fmax(zero_thrust + thrust, _SLOWEST_WINDMILL * zero_thrust), math.inf
        scheduled = self._schedule.commands(speed)
        back, forward = (_TILT_TOLERANCE + (1 - s) * math.pi for s in (wing_share, self._air.blend))
        forward += hovering * _TILT_IN_WIND
        for name, index in self._tilts.items():
            bounds[name] = scheduled[index] - back, scheduled[index] + forward
        return bounds

    def admitting(self, bounds: Bounds, commands: Expr) -> Bounds:
        """These bounds, widened so that each tilt may also lie near its value in `commands`."""
        near = {name: commands[index] for name, index in self._tilts.items()}
        return dict(bounds) | {
            name: (
                ca.fmin(bounds[name][0], tilt - _TILT_TOLERANCE),
                ca.fmax(bounds[name][1], tilt + _TILT_TOLERANCE),
            )
            for name, tilt in near.items()
        }

    def linearised(self, omega_B: Expr, wing_share: Expr) -> tuple[Expr, Expr]:
        """The wrench and its Jacobian, without the slopes that would make an actuator chatter."""
        wrench, jacobian = self._model.linearised(omega_B)
        # The true slopes of the wakes' loads are rough, so those of the hover are faded out.
        on_rotors = 1 - ramp(self._air.speed, 0, self._schedule.wing.speed) ** 2
        jacobian += on_rotors * ca.sparsify(ca.DM(self._airframe.wake_effect))
        jacobian *= ca.sparsify(ca.DM(self._schedule.used_effects))
        # At 90° a tilt has the greatest forward force, so its slope changes sign there.
        for index in self._tilts.values():
            jacobian[0, index] *= 1 - wing_share
        return wrench, jacobian
