"""Aircraft performance: the cheapest level flight at each airspeed, and the limits of flight."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from scipy.optimize import minimize_scalar

from twinlift.assembly import CommandRole
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.mechanics.rotation import rotation_rows
from twinlift.plant.beat_model import without_wind
from twinlift.plant.equilibrium import QUATERNION, Equilibrium, above_ground_effect
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import hover_of
from twinlift.schema import Quantity, key
from twinlift.sim.flying import Progress
from twinlift.studies.envelope import (
    MAX_ALTITUDE,
    MAX_SPEED,
    Envelope,
    at_speed,
    climb_of,
    height_of,
    in_standard_atmosphere,
    speed_of,
)
from twinlift.studies.power import PowerKind, PowerMeter, columns_of
from twinlift.studies.speed_grid import Speeds, speeds_up_to
from twinlift.units import round_number

_STEADY_SPEEDS, _PERIODIC_SPEEDS = 25, 8
"""About how many airspeeds there are by default."""
_ATTITUDE_PENALTY = 30.0
"""In hover powers per rad², on bank and on pitch beyond its limit. It is not a bound, because a
vehicle with no other way to go fast must lean further."""


class Settings(Speeds):
    max_pitch: Annotated[float, Quantity("rad", above=0, at_most=math.pi / 2)] = key(
        "The vehicle does not pitch beyond this only to save power"
    )


@dataclass(frozen=True)
class Cruise:
    """A level flight in calm air. A figure that is not known is None."""

    speed: float
    power: float | None
    endurance: float | None
    range: float | None
    pitch: float
    tilt: float | None
    """The mean of the tilt commands."""
    commands: dict[str, float]


@dataclass(frozen=True)
class Figures:
    """A limit is None if the vehicle does not reach it within the air model's range."""

    points: Sequence[Cruise]
    power_kind: PowerKind | None
    missing_keys: Sequence[str]
    best_endurance: Cruise | None
    best_range: Cruise | None
    min_speed: float
    top_speed: float | None
    climb_rate: float | None
    climb_speed: float | None
    """The horizontal airspeed of the greatest climb."""
    vertical_climb_rate: float | None
    ceiling: float | None
    hover_ceiling: float | None


class _PowerCurve:
    """The cheapest trim that has been found at each airspeed."""

    def __init__(self, envelope: Envelope, first: Equilibrium, max_pitch: float) -> None:
        self._envelope, self._max_pitch, self.trims = envelope, max_pitch, {speed_of(first): first}
        self.meter = PowerMeter(envelope.vehicle)
        self._scale = abs(self.meter.power(first) or 1.0)

    def _costs(self, x: Array, u: Array) -> Array:
        R_WB = rotation_rows(*x[self._envelope.vehicle.x.indices(QUATERNION)])
        sin_pitch, sin_bank = -R_WB[2][0], R_WB[2][1]
        beyond = np.maximum(np.abs(sin_pitch) - math.sin(self._max_pitch), 0)
        return self.meter.watts(x, u) / self._scale + _ATTITUDE_PENALTY * (beyond**2 + sin_bank**2)

    def _cost(self, trim: Equilibrium) -> float:
        return float(self._costs(*columns_of(self._envelope.vehicle, trim)).item())

    def offer(self, trim: Equilibrium) -> None:
        """Make this trim as cheap as it can be, and keep it if it is the best at its speed."""
        speed = speed_of(trim)
        if self.meter.kind:
            trim = self._envelope.problem.cheapest_near(trim, self._costs)
        known = self.trims.setdefault(speed, trim)
        if self.meter.kind and self._cost(trim) < self._cost(known):
            self.trims[speed] = trim

    def extend(self, speed: float, near: Equilibrium) -> None:
        for trim in self._envelope.trims_near(at_speed(near.flying, speed), near):
            self.offer(trim)

    def sweep(self, speeds: Sequence[float], progress: Progress) -> None:
        """Go up through the speeds, and down again: a wing's trims may not adjoin the rotors'."""
        rising = sorted({*speeds, *self.trims})
        for index, speed in enumerate(rising[1:]):
            self.extend(speed, self.trims[max(known for known in self.trims if known < speed)])
            progress((index + 1) / len(rising) / 2)
        for index, speed in enumerate(rising[-2::-1]):
            if self._envelope.vehicle.fixed_wings or speed not in self.trims:
                self.extend(speed, self.trims[min(known for known in self.trims if known > speed)])
            progress(0.5 + (index + 1) / len(rising) / 2)

    def best(self, merit: Callable[[Cruise], float]) -> Cruise:
        """The flight of the greatest merit, which may lie between two of the known speeds."""

        def demerit(speed: float) -> float:
            nearest = self.trims[min(self.trims, key=lambda known: abs(known - speed))]
            self.extend(float(speed), nearest)
            return -merit(self.cruise(speed)) if speed in self.trims else 0.0

        speeds = sorted(self.trims)
        peak = int(np.argmax([merit(self.cruise(speed)) for speed in speeds]))
        low, high = speeds[max(peak - 1, 0)], speeds[min(peak + 1, len(speeds) - 1)]
        precision = {"xatol": 3 * self._envelope.precision * high}
        minimize_scalar(demerit, bounds=(low, high), method="bounded", options=precision)
        return max((self.cruise(speed) for speed in self.trims if low <= speed <= high), key=merit)

    def cruise(self, speed: float) -> Cruise:
        trim, tilts = self.trims[speed], self._envelope.vehicle.commands_with(CommandRole.TILT)
        endurance = self.meter.endurance(trim)
        return Cruise(
            speed_of(trim),
            self.meter.power(trim),
            endurance,
            None if endurance is None else endurance * speed_of(trim),
            trim.attitude["pitch"],
            trim.mean_command(tilts) if tilts else None,
            dict(trim.commands),
        )


def _endurance(flight: Cruise) -> float:
    """Without a battery, the time that one joule lasts."""
    return flight.endurance or 1 / max(flight.power or 0, 1e-12)


def figures(scenario: Scenario, settings: Settings, progress: Progress) -> Figures:
    vehicle = without_wind(scenario.vehicle.freed)
    if not vehicle.gravity > 0:
        raise InputError("performance needs a weight to carry", "world.gravity")
    envelope = Envelope(vehicle, above_ground_effect(vehicle, hover_of(scenario).position))
    first = envelope.first_trim()
    slowest, fastest = envelope.slowest(first), envelope.fastest(first)
    highest = speed_of(fastest) if settings.max_speed is None else settings.max_speed
    count = _PERIODIC_SPEEDS if vehicle.periodic else _STEADY_SPEEDS
    span = min(highest, speed_of(fastest)) - speed_of(slowest)
    speeds = speeds_up_to(highest, settings.speed_step or round_number(span / count))
    speeds = [speed for speed in speeds if speed_of(slowest) <= speed <= speed_of(fastest)]

    curve = _PowerCurve(envelope, first, settings.max_pitch)
    curve.offer(slowest)
    curve.offer(fastest)
    coarse = np.linspace(speed_of(slowest), speed_of(fastest), count // 3 + 1).tolist()
    # The best speeds must not depend on the speeds that are asked for.
    chosen = settings.max_speed is not None or settings.speed_step is not None
    curve.sweep(speeds + coarse * chosen, lambda done: progress(0.1 + 0.6 * done))
    longest = furthest = None
    if curve.meter.kind:
        longest = curve.best(_endurance)
        furthest = curve.best(lambda flight: flight.speed * _endurance(flight))

    # A climb or a ceiling may have one peak on the rotors, and another on the wing.
    middle = min(curve.trims, key=lambda speed: abs(speed - speed_of(fastest) / 2))
    starts = [curve.trims[speed] for speed in sorted({speed_of(slowest), middle})]
    climbs = [envelope.steepest(trim) for trim in starts]
    climb = envelope.over_speeds(climbs, envelope.steepest, climb_of)
    progress(0.85)
    hovers = speed_of(slowest) == 0
    hover_ceiling, ceiling = _ceilings(envelope, starts)
    climb_rate = _within(climb_of(climb), MAX_SPEED)
    return Figures(
        [curve.cruise(speed) for speed in speeds if speed in curve.trims],
        curve.meter.kind,
        curve.meter.missing_keys,
        longest,
        furthest,
        speed_of(slowest),
        _within(speed_of(fastest), MAX_SPEED),
        climb_rate,
        None if climb_rate is None else speed_of(climb),
        _within(climb_of(climbs[0]), MAX_SPEED) if hovers else None,
        ceiling,
        hover_ceiling if hovers else None,
    )


def _within(value: float, limit: float) -> float | None:
    return value if value < limit else None


def _ceilings(envelope: Envelope, starts: Sequence[Equilibrium]) -> tuple[float | None, ...]:
    """The greatest altitude at the speed of the first start, and at any speed."""
    vehicle, elevation = in_standard_atmosphere(envelope.vehicle)
    aloft, top = Envelope(vehicle, starts[0].flying.position), MAX_ALTITUDE - elevation
    highest = partial(aloft.highest, top=top)
    trims = [aloft.problem.continue_from(trim.flying, trim) for trim in starts]
    peaks = [highest(trim) if trim.found else trim for trim in trims]
    if not (found := [peak for peak in peaks if peak.found]):
        return None, None
    return tuple(
        _within(height_of(trim) + elevation, MAX_ALTITUDE) if trim.found else None
        for trim in (peaks[0], aloft.over_speeds(found, highest, height_of))
    )
