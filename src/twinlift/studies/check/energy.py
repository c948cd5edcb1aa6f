"""The energy that a mission takes, from the power of its trims, against that of the battery."""

import math
from dataclasses import replace

import numpy as np

from twinlift.assembly.electric import Supply
from twinlift.kernel import Array, column
from twinlift.parts.battery import COLLAPSE, Battery
from twinlift.studies.check.demands import Demand, Timeline, size
from twinlift.studies.check.performance import Performance
from twinlift.studies.check.verdict import Energy, Verdict
from twinlift.studies.power import TrimMeans
from twinlift.units import display

_MOST_TRIMS, _MOST_ORBITS = 24, 6
_FINEST = 0.25
"""The least spacing of the trims: a speed in √(g · radius of gyration), or a tenth of it in g."""
_UNCERTAIN = 0.05
"""A battery that is short by less than this share only causes a warning."""


def check(performance: Performance, timeline: Timeline, verdict: Verdict) -> None:
    vehicle = performance.vehicle
    if "power" not in vehicle.signals:
        return
    if unknown := vehicle.shared(Supply).unknown:
        verdict.notes.append(f"Its energy is not known without {', '.join(unknown)}.")
        return
    batteries = [(n, part) for n, part in vehicle.parts.items() if isinstance(part, Battery)]
    name, battery = batteries[0] if batteries else ("", None)
    watts = [vehicle.signals["power"].value] * 2
    if battery:
        watts[1] += battery.resistance * vehicle.signals[f"{name}.current"].value ** 2
    delivered, drained = _powers(performance, timeline, column(watts)).T * timeline.duration
    for leg, stretch in zip(verdict.legs, timeline.stretches, strict=True):
        leg.energy = float(delivered[stretch.rows].sum())
        leg.power = leg.energy / leg.duration
    verdict.energy = Energy(float(delivered.sum()))
    if battery and battery.capacity is not None:
        _against_battery(name, battery, timeline, drained, verdict)


def _against_battery(
    name: str, battery: Battery, timeline: Timeline, drained: Array, verdict: Verdict
) -> None:
    """`drained` is what the cells lose in each sample, with the heat of their own resistance."""
    assert verdict.energy and battery.capacity
    times = np.append(0, timeline.time + timeline.duration)
    used = np.append(0, np.maximum.accumulate(np.cumsum(drained)))
    shares = max(battery.reserve, COLLAPSE), COLLAPSE
    usable, stored = (float(battery.energy_above(share)) for share in shares)
    reserve_at, empty_at = (
        float(np.interp(amount, used, times)) if used[-1] > amount else None
        for amount in (usable, stored)
    )
    verdict.energy = Energy(
        verdict.energy.needed, float(used[-1]), usable, stored, reserve_at, empty_at
    )
    if reserve_at is None:
        return
    event, when = ("in its reserve", reserve_at) if empty_at is None else ("empty", empty_at)
    leg = next(leg for leg in reversed(verdict.legs) if leg.start <= when)
    remedies = ["Shorten the mission and run.duration"]
    if battery.charge < 1:
        remedies.append(f"raise {name}.charge")
    if usable > 0:
        # Another capacity sags differently, which changes the losses a little.
        milliamp_hours = 1.01 * battery.capacity * used[-1] / usable / 3.6
        remedies.append(f"raise this above {display(milliamp_hours, 'mAh', 3)}")
    report = verdict.error if used[-1] > (1 + _UNCERTAIN) * stored else verdict.warn
    report(
        f"{name}.capacity" if usable > 0 else f"{name}.charge",
        f"The battery is {event} after about {display(when, 's', 3)} of "
        f"{display(times[-1], 's')}{f', during {leg.key}' * (leg.kind != 'start')}. The mission "
        f"takes {watt_hours(used[-1])}. The battery holds {watt_hours(stored)}, of which "
        f"{watt_hours(usable)} is above its reserve. {', or '.join(remedies)}.",
    )


def watt_hours(joules: float) -> str:
    return display(round(joules, 9) / 3600, "Wh", 3)


def _powers(performance: Performance, timeline: Timeline, watts: Array) -> Array:
    """A row for each sample. Like samples share one trim, so that the trims are few."""
    vehicle, demand, flying = (
        performance.vehicle,
        _as_flown(performance, timeline),
        ~timeline.parked,
    )
    parked = vehicle.idle_value(watts, performance.start.base)
    powers = np.tile(parked.T, (len(flying), 1))
    if not flying.any():
        return powers
    demand, weights = demand[flying], timeline.duration[flying]
    motion, on_wing = performance.in_heading_axes(demand), performance.wing_borne(demand)
    band = performance.band(demand)
    scales = np.repeat([performance.speed_scale, 0.4 * (performance.gravity or 1.0)], 3)
    most = _MOST_ORBITS if vehicle.periodic else _MOST_TRIMS
    groups = _grouped(np.column_stack([motion / scales, _FINEST * band]), on_wing, most)
    power_of, means = TrimMeans(vehicle, watts).at, []
    for rows in (groups == group for group in range(groups.max() + 1)):
        *mean, height = np.average(np.column_stack([motion, band])[rows], 0, weights[rows])
        trim = performance.trim_at(np.array(mean), round(height), bool(on_wing[rows][0]))
        means.append(power_of(trim))
    powers[flying] = np.array(means)[groups]
    return powers


def _grouped(points: Array, flag: Array, most: int) -> Array:
    """Number each point by its cell, in the finest grid in which at most `most` are occupied."""
    spacing = _FINEST
    while True:
        groups = flag.astype(int)
        for cells in np.round(points / spacing).T:
            levels, level = np.unique(cells, return_inverse=True)
            groups = np.unique(groups * len(levels) + level, return_inverse=True)[1]
        if groups.max() < most:
            return groups
        spacing *= 1.5


def _as_flown(performance: Performance, timeline: Timeline) -> Demand:
    """The demand, with each jump in position or velocity spread over the time that it takes."""
    demand, envelope = timeline.demand, performance.envelope
    if not envelope.approach_speeds:
        return demand
    horizontal, vertical = map(performance.value, envelope.approach_speeds)
    rate = performance.value((envelope.cruising or envelope).acceleration)
    gathering, wanted = performance.value(envelope.acceleration) / 2, demand.ground_velocity
    velocity, acceleration = wanted.copy(), demand.acceleration.copy()
    # Where it would be at the start of each leg, and how fast.
    place, speed = np.array(performance.start.position), np.array(performance.start.velocity)
    for stretch in timeline.stretches:
        rows, first, last = stretch.rows, stretch.rows.start, stretch.rows.stop - 1
        elapsed = timeline.time[rows] - timeline.time[first]
        span, gap = elapsed[-1] + timeline.duration[last], demand.position[first] - place
        gap[:2] *= timeline.holds_position[first]
        for axes, limit in ((slice(2), horizontal), (slice(2, 3), vertical)):
            if (distance := float(size(gap[axes]))) > limit * timeline.duration[first]:
                # It gathers speed first, which on a short leg is much of the energy.
                ramp = min(limit / gathering, math.sqrt(2 * distance / gathering))
                way, going = gap[axes] / distance, elapsed < distance / limit + ramp / 2
                gained = gathering * np.minimum(elapsed + timeline.duration[rows] / 2, ramp)
                velocity[rows, axes] += np.outer(going * gained, way)
                acceleration[rows, axes] += np.outer(gathering * going * (elapsed < ramp), way)
                gap[axes] *= max(0.0, 1 - limit * max(span - ramp / 2, 0) / distance)
            else:
                gap[axes] = 0
        change = wanted[first] - speed
        speed = wanted[last] + timeline.duration[last] * demand.acceleration[last]
        if (needed := float(size(change)) / rate) > timeline.duration[first]:
            velocity[rows] -= np.outer(np.maximum(1 - elapsed / needed, 0), change)
            acceleration[rows] += np.outer(elapsed < needed, change / needed)
            speed = speed - max(1 - span / needed, 0) * change
        place = demand.position[last] + timeline.duration[last] * demand.velocity[last] - gap
    # Asked for as an airspeed, a slow ground speed into the wind is still flight on the wing.
    through_air = (velocity - demand.wind) * demand.holds_airspeed[:, None]
    calm = ~demand.holds_airspeed[:, None]
    return replace(
        demand,
        velocity=through_air + calm * velocity,
        acceleration=acceleration,
        holds_airspeed=np.zeros_like(demand.holds_airspeed),
        mean_wind=calm * demand.mean_wind,
        gust=calm * demand.gust,
    )
