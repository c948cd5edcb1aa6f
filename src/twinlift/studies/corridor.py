"""The conversion corridor: the pairs of airspeed and tilt at which a vehicle trims."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import casadi as ca

from twinlift.assembly import CommandRole
from twinlift.control.cascade.airframe import airframe_of
from twinlift.control.cascade.controller import Cascade
from twinlift.control.cascade.schedule import schedule_of
from twinlift.errors import InputError
from twinlift.kernel import column
from twinlift.mechanics.rotation import from_euler
from twinlift.plant.equilibrium import (
    QUATERNION,
    Equilibrium,
    Flying,
    above_ground_effect,
    northward,
)
from twinlift.plant.no_trim import saturated_commands
from twinlift.plant.trim import trim_problem
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import hover_of
from twinlift.schema import Quantity, key
from twinlift.sim.flying import Progress
from twinlift.studies.power import DRIVES, PowerMeter
from twinlift.studies.speed_grid import Speeds, speeds_up_to
from twinlift.units import round_number

Bound = Literal["stall", "power", "control", "pitch", "travel"]
"""What ends the corridor. The last two are `max_pitch` and the range of the tilt servos."""

_STEPS = 25
_NEAR_STALL = math.radians(3)
"""Trims end at the peak of the lift, a little before the flow counts as stalled."""


class Grid(Speeds):
    tilt_step: Annotated[float, Quantity("rad", at_least=math.radians(0.1))] = key("Step in tilt")
    max_pitch: Annotated[float, Quantity("rad", above=0)] = key("Steeper trims are left out")

    def speeds(self, wing_speed: float) -> list[float]:
        """By default they reach about twice the speed at which the wing carries the vehicle."""
        step = max(1.0, round_number(2 * wing_speed / _STEPS))
        highest = _STEPS * step if self.max_speed is None else self.max_speed
        return speeds_up_to(highest, self.speed_step or step)


@dataclass(frozen=True)
class Point:
    """A trim in level flight. `tilt` is the mean of the tilt commands.

    `power` is electrical or, for a vehicle without motors, that at the shafts.
    """

    speed: float
    tilt: float
    pitch: float
    power: float | None
    commands: dict[str, float]


@dataclass(frozen=True)
class Slice:
    """The trims at one airspeed, by rising tilt. The scenario's controller holds `flown`."""

    speed: float
    flown: Point | None
    points: Sequence[Point]
    bounds: tuple[Bound | None, Bound | None]
    """What prevents less tilt, and more. Where there are no points, both give the reason."""


def slices(scenario: Scenario, grid: Grid, progress: Progress) -> list[Slice]:
    """At each airspeed, step the tilt away from the controller's trim until no trim exists."""
    vehicle = scenario.vehicle.freed
    if not vehicle.commands_with(CommandRole.TILT):
        raise InputError("a corridor needs a rotor that tilts, as in [rotors.left.tilt]", "rotors")
    position = above_ground_effect(vehicle, hover_of(scenario).position)
    schedule = isinstance(scenario.control, Cascade) and schedule_of(airframe_of(vehicle, position))
    speeds = grid.speeds(schedule.wing.speed if schedule else 0.0)
    wind, search, found = Flying(position=position).wind(vehicle), _Search(vehicle, grid), []
    for speed in speeds:
        flying = northward(speed, wind, position)
        found.append(search.slice(speed, scenario.control.trim(vehicle, flying)))
        progress(len(found) / len(speeds))
    return found


class _Search:
    def __init__(self, vehicle: Vehicle, grid: Grid) -> None:
        self._vehicle, self._grid, self._meter = vehicle, grid, PowerMeter(vehicle)
        self._tilts = {n: vehicle.commands[n] for n in vehicle.commands_with(CommandRole.TILT)}
        stalls = column([0, *(event.active for event in vehicle.events if event.kind == "stall")])
        self._stall = vehicle.function(ca.mmax(stalls))

    def slice(self, speed: float, flown: Equilibrium) -> Slice:
        if not flown.found:
            return Slice(speed, None, [], (bound := self._bound(flown), bound))
        below, above = (list(self._continuation(flown, s * self._grid.tilt_step)) for s in (-1, 1))
        trims = [*below[::-1], flown, *above]
        bounds: list[Bound | None] = ["travel", *map(self._bound, trims), "travel"]
        within = [index for index, bound in enumerate(bounds) if bound is None]
        own = bounds[len(below) + 1]
        edges = (bounds[within[0] - 1], bounds[within[-1] + 1]) if within else (own, own)
        points = [self._point(speed, trims[index - 1]) for index in within]
        return Slice(speed, self._point(speed, flown), points, edges)

    def _continuation(self, trim: Equilibrium, step: float) -> Iterator[Equilibrium]:
        """The trims at each whole multiple of the step beyond this one, and then the first miss."""
        count, tilts = math.floor(trim.mean_command(self._tilts) / step + 1e-6) + 1, self._tilts
        while trim.found and all(
            c.low - 1e-9 <= count * step <= c.high + 1e-9 for c in tilts.values()
        ):
            flying = replace(trim.flying, fixed=tuple((name, count * step) for name in tilts))
            yield (trim := trim_problem(self._vehicle).continue_from(flying, trim))
            count += 1

    def _bound(self, trim: Equilibrium) -> Bound | None:
        """Why this trim, or this nearest point to one, lies outside the corridor."""
        if self._stalls(trim):
            return "stall"
        if trim.found:
            return "pitch" if abs(trim.attitude["pitch"]) > self._grid.max_pitch else None
        vehicle, shares = self._vehicle, self._vehicle.shares(trim.commands)
        if any(shares[name] > 0.999 for name in vehicle.commands_with(*DRIVES)):
            return "power"
        # An engine's speed or a battery's voltage has fallen as far as a trim allows.
        if any(trim.state[n] < 1.001 * float(state.least) for n, state in vehicle.states.items()):
            return "power"
        if set(saturated_commands(vehicle, trim, 1e-3)) - self._tilts.keys():
            return "control"
        if self._stalls(trim, _NEAR_STALL) or self._stalls(trim, -_NEAR_STALL):
            return "stall"
        return "power" if self._drive_falls_short(trim) else "control"

    def _drive_falls_short(self, trim: Equilibrium) -> bool:
        """Whether a drive, short of voltage or current, stays below its command."""
        drives = (self._vehicle.commands[n] for n in self._vehicle.commands_with(*DRIVES))
        return any(
            trim.commands[c.name] - trim.state.get(c.actual.name(), math.inf) > 1e-5 * c.high
            for c in drives
        )

    def _stalls(self, trim: Equilibrium, more_pitch: float = 0.0) -> bool:
        roll, pitch, yaw = trim.attitude.values()
        turned = zip(QUATERNION, from_euler(roll, pitch + more_pitch, yaw).nonzeros(), strict=True)
        x = self._vehicle.x.pack({**trim.state, **{name: float(value) for name, value in turned}})
        return bool(self._stall(x, self._vehicle.u.pack(trim.commands)))

    def _point(self, speed: float, trim: Equilibrium) -> Point:
        pitch, power = trim.attitude["pitch"], self._meter.power(trim)
        return Point(speed, trim.mean_command(self._tilts), pitch, power, dict(trim.commands))
