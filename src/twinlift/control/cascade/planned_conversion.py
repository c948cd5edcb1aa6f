"""A conversion from hover to cruise that was planned ahead, and the clock that plays it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import casadi as ca
import numpy as np

from twinlift.control.cascade.schedule import TrimSchedule, tabulated
from twinlift.control.gains import low_pass
from twinlift.control.law import Law
from twinlift.control.open_loop import Commands, read_commands
from twinlift.control.reference import Reference
from twinlift.errors import InputError
from twinlift.kernel import Expr, is_symbolic
from twinlift.kernel.arrays import running_integral
from twinlift.kernel.curves import clamp
from twinlift.schema import Angle, Quantity, Table, Time, key

KEY = "control.transition.schedule"
MOST_POINTS = 200
_SPEED_SLIP = 0.08
"""As a share of the wing-borne speed: the clock stays this near to the airspeed that is flown."""
_ALIGNED = math.cos(math.radians(20))
"""The plan is flown only with the nose this near to the way that the vehicle is to go."""
_FADE = 0.2
"""In seconds: the time constant with which the plan takes over, and hands back."""


class SchedulePoint(Table):
    """An instant of a conversion from hover. `twinlift conversion` writes these."""

    time: Time = key("Time since the conversion began")
    airspeed: Annotated[float, Quantity("m/s", at_least=0)] = key("Horizontal airspeed")
    climb: Annotated[float, Quantity("m/s")] = key("Rate of climb", 0.0)
    pitch: Angle = key("Pitch of the body")
    commands: Commands = key("Preferred commands; by default those of the trim at this speed", {})


def check_schedule(points: Sequence[SchedulePoint]) -> None:
    if len(points) == 1 or len(points) > MOST_POINTS:
        raise InputError(f"expected from 2 to {MOST_POINTS} points", "schedule")
    for index, (before, after) in enumerate(pairwise(points), 1):
        for name in ("time", "airspeed"):
            gain = getattr(after, name) - getattr(before, name)
            if not is_symbolic(gain) and not gain > 0:
                cause = "this must rise from each point to the next"
                raise InputError(cause, f"schedule.{index}.{name}")


class PlannedConversion:
    """What the plan asks for now. Its `share` is 1 while it is flown, and 0 at any other time.

    The motions are already multiplied by that share. `pitch` and `commands` are not.
    """

    def __init__(self, law: Law, points: Sequence[SchedulePoint], trims: TrimSchedule) -> None:
        self._law, self._slip = law, _SPEED_SLIP * trims.wing.speed
        self._times, self._speeds, climbs, pitches = (
            np.array([float(getattr(point, name)) for point in points])
            for name in ("time", "airspeed", "climb", "pitch")
        )
        times, vehicle = self._times, trims.airframe.vehicle
        heights = running_integral(times, climbs)
        rates = np.gradient([self._speeds, climbs, pitches], times, axis=1)
        rates[:, -1] = 0
        commands = []
        for index, point in enumerate(points):
            given = read_commands(point.commands, vehicle, f"{KEY}.{index}.commands")
            trimmed = ca.evalf(trims.commands(float(point.airspeed))).full()
            commands.append([float(v) for v in (vehicle.u.unpack(trimmed) | given).values()])
        rows = np.column_stack([self._speeds, pitches, heights, climbs, *rates, commands])

        self._clock = law.state("plan.time", unit="s")
        self._flying = law.state("plan.flying")
        self.share = low_pass(law, "plan.share", self._flying, _FADE)
        now = tabulated(self._clock, times, rows)
        self._speed, self.pitch, self._acceleration, self.commands = now[0], now[1], now[4], now[7:]
        self._height, self.climb, self.acceleration, self.pull_up, self.pitch_rate = ca.vertsplit(
            self.share * now[2:7]
        )
        law.signal("planned", "", self.share)

    def advance(self, cruises: Expr, airspeed: Expr, wanted: Expr, aligned: Expr) -> None:
        """`aligned` is the cosine of the angle from the nose to the `wanted` air velocity.

        The clock jumps ahead in a headwind, and waits for a vehicle that falls behind.
        """
        law, times = self._law, self._times[:, None]
        earliest, latest = (
            tabulated(airspeed + slip, self._speeds, times) for slip in (-self._slip, self._slip)
        )
        # A slower cruise than the plan's is approached by the ordinary law.
        arrived = self._speed + 4 * _FADE * self._acceleration >= wanted
        arrived *= wanted < 0.98 * self._speeds[-1]
        done = law.state("plan.done")
        ends = ca.logic_or(arrived, self._clock >= self._times[-1])
        done = law.update(done, cruises * ca.logic_or(done, ends))
        flying = cruises * (1 - done) * ca.logic_or(self._flying, aligned > _ALIGNED)
        law.update(self._flying, flying)
        running = clamp(self._clock + law.period, earliest, latest)
        waiting = ca.if_else(
            self.share < 0.01, tabulated(airspeed, self._speeds, times), self._clock
        )
        law.update(self._clock, ca.if_else(flying, running, waiting))

    def with_height(self, height: Reference) -> Reference:
        """The reference along the down axis, with the plan's rise and fall."""
        return Reference(
            height.position - self._height,
            height.velocity - self.climb,
            height.acceleration - self.pull_up,
        )
