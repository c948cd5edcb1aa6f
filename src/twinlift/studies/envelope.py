"""The flight envelope: the least and greatest speed, climb rate and height at which trims exist."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count, takewhile

from twinlift.assembly import CommandRole, Part
from twinlift.mechanics.rotation import ORIGIN
from twinlift.parts.air import Air, Atmosphere
from twinlift.plant.equilibrium import Equilibrium, Flying, speed_scale
from twinlift.plant.trim import require_trim, trim_problem
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Triple
from twinlift.studies.bisection import last_that_holds

MAX_SPEED, MAX_ALTITUDE = 300.0, 20_000.0
"""In m/s and m: where the air model ends. No limit is looked for beyond them."""
USUAL_SPEEDS = (8, 4, 16)
"""In units of `speed_scale`, likeliest first. Birds and aeroplanes cruise within this range."""
_TRIAL_SPEEDS = (0, *USUAL_SPEEDS, 2, 11, 6, 23, 32, 64)
"""Where to look for a first trim."""
_SPEED_RATIO = 1.2
"""Between the speeds at which the greatest climb and height are compared."""
_PART_TILTS = tuple(map(math.radians, (60, 30, 0)))
"""A propeller that is too fine for the speed may give most thrust at part tilt."""

Move = Callable[[Flying, float], Flying]
"""Gives a flight the value of one quantity, such as its speed."""


def speed_of(trim: Equilibrium) -> float:
    return trim.flying.velocity[0]


def climb_of(trim: Equilibrium) -> float:
    return 0.0 - trim.flying.velocity[2]


def height_of(trim: Equilibrium) -> float:
    return 0.0 - trim.flying.position[2]


def at_speed(flying: Flying, speed: float) -> Flying:
    return replace(flying, velocity=(speed, 0.0, flying.velocity[2]))


def _at_climb(flying: Flying, climb: float) -> Flying:
    return replace(flying, velocity=(flying.velocity[0], 0.0, -climb))


def _at_height(flying: Flying, height: float) -> Flying:
    return replace(flying, position=(*flying.position[:2], -height))


class Envelope:
    """Follows a vehicle's trims in calm air, with every command and the attitude free."""

    def __init__(self, vehicle: Vehicle, position: Triple) -> None:
        self.vehicle, self.problem, self._position = vehicle, trim_problem(vehicle), position
        self._unit = speed_scale(vehicle)
        self.precision = 0.02 if vehicle.periodic else 0.002
        """The mean relative error of a limit. Each trim of a flapper takes hundreds of beats."""

    def first_trim(self) -> Equilibrium:
        """A hover or, if there is none, a level flight. Without either, `NoTrim` says why."""
        misses = []
        for speed in _TRIAL_SPEEDS:
            trim = self.problem.solve(at_speed(Flying(ORIGIN, self._position), speed * self._unit))
            if trim.found:
                return trim
            misses.append(trim)
        return require_trim(self.vehicle, misses[0])

    def trims_near(self, flying: Flying, near: Equilibrium) -> Iterator[Equilibrium]:
        """The trim that adjoins `near`, and then that with the rotors tilted fully forward."""
        if (trim := self.problem.continue_from(flying, near)).found:
            yield trim
        yield from self._trims_from_tilts(flying, near, [math.pi / 2])

    def _trims_from_tilts(
        self, flying: Flying, near: Equilibrium, angles: Sequence[float]
    ) -> Iterator[Equilibrium]:
        """The trims of a winged vehicle that adjoin a level attitude at each of these tilts."""
        tilts = self.vehicle.commands_with(CommandRole.TILT)
        level = {"attitude.w": 1.0, **{f"attitude.{axis}": 0.0 for axis in "xyz"}}
        for angle in angles if self.vehicle.fixed_wings and tilts else ():
            commands = self.vehicle.within_limits({**near.commands, **dict.fromkeys(tilts, angle)})
            start = replace(near, commands=commands, state={**near.state, **level})
            if (trim := self.problem.continue_from(flying, start)).found:
                yield trim

    def _furthest(
        self, trim: Equilibrium, move: Move, value: float, end: float, step: float
    ) -> Equilibrium:
        """Move a quantity from its `value` toward `end`, and return the last trim on the way."""
        tried = value

        def holds(trial: float) -> bool:
            nonlocal trim, tried
            found = next(self.trims_near(move(trim.flying, trial), trim), None)
            trim, tried = found or trim, trial
            return found is not None

        growing = accumulate(step * 1.5**n for n in count())
        distances = takewhile(lambda distance: distance < abs(end - value), growing)
        stages = (value + math.copysign(distance, end - value) for distance in distances)
        if last_that_holds(holds, value, end, stages, 2 * self.precision, step) != end:
            for other in self._trims_from_tilts(move(trim.flying, tried), trim, _PART_TILTS):
                return self._furthest(other, move, tried, end, step)
        return trim

    def slowest(self, trim: Equilibrium) -> Equilibrium:
        return self._furthest(trim, at_speed, speed_of(trim), 0.0, self._unit)

    def fastest(self, trim: Equilibrium) -> Equilibrium:
        return self._furthest(trim, at_speed, speed_of(trim), MAX_SPEED, self._unit)

    def steepest(self, trim: Equilibrium) -> Equilibrium:
        """The greatest rate of climb at this trim's horizontal speed."""
        return self._furthest(trim, _at_climb, climb_of(trim), MAX_SPEED, self._unit)

    def highest(self, trim: Equilibrium, top: float) -> Equilibrium:
        """The greatest height, up to `top`, at this trim's speed."""
        return self._furthest(trim, _at_height, height_of(trim), top, 1000.0)

    def over_speeds(
        self,
        starts: Sequence[Equilibrium],
        furthest: Callable[[Equilibrium], Equilibrium],
        measure: Callable[[Equilibrium], float],
    ) -> Equilibrium:
        """From each start, change the speed for as long as `furthest` then reaches further."""
        peaks = []
        for best in starts:
            for ratio in (_SPEED_RATIO, 1 / _SPEED_RATIO, _SPEED_RATIO**0.4, _SPEED_RATIO**-0.4):
                while 0 < (speed := ratio * speed_of(best)) < MAX_SPEED:
                    trim = self.problem.continue_from(at_speed(best.flying, speed), best)
                    trim = furthest(trim) if trim.found else best
                    if measure(trim) <= (1 + self.precision) * measure(best):
                        break
                    best = trim
            peaks.append(best)
        return max(peaks, key=measure)


def in_standard_atmosphere(vehicle: Vehicle) -> tuple[Vehicle, float]:
    """The vehicle in air that thins with height, and the elevation of its ground."""
    air = next(part for part in vehicle.parts.values() if isinstance(part, Air))
    site = air.atmosphere or Atmosphere()

    def thinning(part: Part) -> Part:
        return part.model_copy(update={"atmosphere": site}) if part is air else part

    return vehicle.with_parts(thinning), site.elevation
