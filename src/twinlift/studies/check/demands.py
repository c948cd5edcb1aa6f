"""What a mission asks of the vehicle at each instant: its motion through the stated wind."""

from dataclasses import dataclass, replace
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.control.cascade.angles import Triangle, wind_triangle
from twinlift.control.setpoints import PATH
from twinlift.kernel import Array, evaluate
from twinlift.parts.air import Air
from twinlift.scenario.mission import Leg
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import standing_down
from twinlift.sim.plan import Plan
from twinlift.sim.rehearsal import Rehearsal

_RATE, _FEWEST, _MOST = 20, 500, 100_000
"""The samples in each second, and the bounds on their number."""
_HEIGHTS = 65
"""The mean wind is interpolated between this many of the mission's heights."""


@dataclass(frozen=True)
class Demand:
    """The motion at one instant or, with a row for each, at many. Vectors are in world axes."""

    position: Array
    velocity: Array
    """As the mission states it: where `holds_airspeed`, its size is that through the air."""
    acceleration: Array
    heading: Array
    holds_airspeed: Array
    mean_wind: Array
    gust: Array

    def __getitem__(self, rows: int | Array) -> "Demand":
        return Demand(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @property
    def wind(self) -> Array:
        return self.mean_wind + self.gust

    @cached_property
    def _course(self) -> Array:
        level = self.velocity * [1, 1, 0]
        return np.asarray(level / np.maximum(size(level), 1e-12)[..., None])

    @cached_property
    def triangle(self) -> Triangle:
        return wind_triangle(self._course.T, size(self.velocity[..., :2]), self.wind.T, np)

    @cached_property
    def ground_velocity(self) -> Array:
        """A leg that holds an airspeed, and makes no way at it, stays in one place."""
        holds_course = np.abs(self.triangle.crosswind) < size(self.velocity[..., :2])
        way = np.where(holds_course, np.maximum(self.triangle.ground_speed, 0), 0)
        crabbing = way[..., None] * self._course + self.velocity * [0, 0, 1]
        return np.where(self.holds_airspeed[..., None], crabbing, self.velocity)

    @cached_property
    def air_velocity(self) -> Array:
        return self.ground_velocity - self.wind

    def slowed(self, share: float) -> "Demand":
        """The same path at a share of its speed."""
        acceleration = share**2 * self.acceleration
        return replace(self, velocity=share * self.velocity, acceleration=acceleration)


def size(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


@dataclass(frozen=True)
class Stretch:
    """The samples of one motion. A leg that names no motion belongs to the one before it."""

    key: str
    kind: str
    leg: Leg | None
    rows: slice


@dataclass(frozen=True)
class Timeline:
    time: Array
    duration: Array
    """For how long each sample stands."""
    demand: Demand
    parked: Array
    holds_position: Array
    stretches: list[Stretch]


def timeline_of(plan: Plan, rehearsal: Rehearsal | None = None) -> Timeline:
    """A mission that is flown on board needs its `rehearsal`."""
    scenario, end = plan.scenario, plan.scenario.run.duration
    begins = {i: leg.at or 0.0 for i, leg in enumerate(scenario.mission)}
    if rehearsal:
        begins, end = rehearsal.starts, min(end, float(rehearsal.times[-1])) or end
    motions: list[tuple[float, str, str, Leg | None]] = [(0.0, "initial", "start", None)]
    for i, at in begins.items():
        if kind := (leg := scenario.mission[i]).motion:
            motions.append((at, f"mission.{i}.{kind}", kind, leg))
    starts = [motion[0] for motion in motions]
    gusts = [g for part in scenario.parts.values() if isinstance(part, Air) for g in part.gusts]
    grid = np.linspace(0, end, int(np.clip(_RATE * end, _FEWEST, _MOST)) + 1)
    time = np.union1d(grid, starts + [gust.at + gust.duration / 2 for gust in gusts])
    time = time[np.append(np.diff(time) > 1e-9 * end, True) & (time < end)]

    flags = ["holds_airspeed", "landing", "holds_position"]
    values = (rehearsal or plan.mission).sample(time, [*PATH, "heading", *flags])
    position, velocity, acceleration = np.hsplit(values[:, :9], 3)
    holds_airspeed, landing, holds_position = values[:, 10:].T > 0
    holds_airspeed &= plan.law.envelope.cruising is not None
    gust_wind, clock = np.zeros_like(position), ca.SX.sym("time")
    for gust in gusts:
        rows = slice(*np.searchsorted(time, [gust.at, gust.at + gust.duration]))
        if rows.stop > rows.start:
            gust_wind[rows] += evaluate(gust.wind(clock), clock, time[None, rows]).T
    mean_wind = _mean_wind(scenario, position[:, 2])
    demand = Demand(
        position, velocity, acceleration, values[:, 9], holds_airspeed, mean_wind, gust_wind
    )

    edges = [*np.searchsorted(time, np.array(starts) * (1 - 1e-12)).tolist(), len(time)]
    stretches = [
        Stretch(key, kind, leg, slice(first, last))
        for (_, key, kind, leg), first, last in zip(motions, edges, edges[1:], strict=False)
        if last > first
    ]
    parked = landing & (position[:, 2] >= min(standing_down(scenario), 0) - 1e-9)
    return Timeline(time, np.diff(time, append=end), demand, parked, holds_position, stretches)


def _mean_wind(scenario: Scenario, down: Array) -> Array:
    vehicle, levels = scenario.vehicle, np.unique(np.quantile(down, np.linspace(0, 1, _HEIGHTS)))
    states = np.zeros((len(vehicle.x), len(levels)))
    states[vehicle.x.index("position.down")] = levels
    winds = vehicle.function(vehicle.wind_W)(states, 0).full()
    return np.column_stack([np.interp(down, levels, component) for component in winds])
