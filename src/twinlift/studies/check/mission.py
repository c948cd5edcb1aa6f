"""Each leg of the mission: its trim in the stated wind, and its margin to the stall."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from twinlift.kernel import Array
from twinlift.scenario.mission.legs import is_timetable
from twinlift.sim.plan import Plan
from twinlift.sim.rehearsal import rehearse
from twinlift.studies.check import energy, progress
from twinlift.studies.check.demands import Demand, Stretch, Timeline, size, timeline_of
from twinlift.studies.check.performance import Performance
from twinlift.studies.check.shortfall import shortfall
from twinlift.studies.check.verdict import Finding, LegFigures, Verdict
from twinlift.units import display

_LEGS_OF_A_KIND, _MOST_FINDINGS = 2, 4
_LASTING = 2.0
"""In seconds. A limit that a leg passes for less time than this only causes a warning."""
_NEARLY = 0.95
"""A leg that holds only a speed, and reaches this share of it, only causes a warning."""
_LOW_STALL_MARGIN = 0.1


def check(plan: Plan, verdict: Verdict) -> None:
    scenario = plan.scenario
    if not (scenario.control.closed_loop or (scenario.initial.trim and not scenario.mission)):
        return  # Open-loop commands do not say where the vehicle goes.
    if rehearsal := None if is_timetable(scenario.mission) else rehearse(plan):
        progress.check(plan, rehearsal, verdict)
    performance, timeline = Performance(scenario, plan.law), timeline_of(plan, rehearsal)
    margins = np.where(timeline.parked, np.nan, performance.stall_margin(timeline.demand))
    legs = _figures(performance, timeline, margins)
    verdict.legs, verdict.stall_speed = list(legs.values()), performance.stall_speed

    findings: dict[str, Finding] = {}
    for stretch, scores in _most_demanding(performance, timeline):
        if len(findings) == _MOST_FINDINGS:
            break
        leg = legs[stretch.key]
        finding = _judge(performance, timeline, stretch, scores, margins)
        # One wind that is too strong for many legs is reported once.
        if finding and (finding.key not in findings or findings[finding.key].level == "warning"):
            findings[finding.key] = finding
        leg.result = finding.level if finding else "ok"
    verdict.findings += findings.values()
    if not any(finding.level == "error" for finding in findings.values()):
        energy.check(performance, timeline, verdict)


def _figures(performance: Performance, timeline: Timeline, margins: Array) -> dict[str, LegFigures]:
    demand, firsts = timeline.demand, [stretch.rows.start for stretch in timeline.stretches]
    flying, climb = ~timeline.parked, -demand.velocity[:, 2] * ~timeline.parked
    up, down = np.maximum.reduceat(climb, firsts), np.minimum.reduceat(climb, firsts)
    columns = (
        timeline.time[firsts],
        np.add.reduceat(timeline.duration, firsts),
        np.maximum.reduceat(size(demand.air_velocity) * flying, firsts),
        np.maximum.reduceat(size(demand.ground_velocity[:, :2]) * flying, firsts),
        np.where(up > -down, up, down) + 0.0,
        np.maximum.reduceat(np.where(flying, performance.load_factor(demand), 1), firsts),
    )
    least = [None if math.isnan(m) else m for m in np.fmin.reduceat(margins, firsts).tolist()]
    rows = zip(*(column.tolist() for column in columns), least, strict=True)
    return {
        stretch.key: LegFigures(stretch.key, stretch.kind, *row)
        for stretch, row in zip(timeline.stretches, rows, strict=True)
    }


def _most_demanding(
    performance: Performance, timeline: Timeline
) -> Iterator[tuple[Stretch, Array]]:
    """The few legs of each kind that lead in some measure, each with its measures as rows."""
    demand, scale = timeline.demand, performance.speed_scale
    motion, airspeed = performance.in_heading_axes(demand), size(demand.air_velocity)
    load = performance.load_factor(demand)
    # Drag and acceleration add where they point the same way. The scale of the drag is a guess.
    drag = demand.air_velocity * (airspeed / max(airspeed.max(), scale) ** 2)[:, None]
    force = demand.acceleration / (performance.gravity or 1.0) + 0.5 * drag
    measures = [airspeed, np.abs(motion[:, 1]), -motion[:, 2], motion[:, 2], load]
    measures += [size(force[:, :2]), size(force - [0, 0, 1]), -motion[:, 0]]
    measures.append(np.where(performance.wing_borne(demand), -airspeed / np.sqrt(load), -np.inf))
    measures.append(np.where(demand.holds_airspeed, -size(demand.ground_velocity), -np.inf))
    scores = np.where(timeline.parked, -np.inf, np.round(measures, 6))

    peaks = np.maximum.reduceat(scores, [s.rows.start for s in timeline.stretches], axis=1)
    kinds = defaultdict(list)
    for index, stretch in enumerate(timeline.stretches):
        kinds[stretch.kind].append(index)
    kinds.pop("attitude", None)  # It sets no velocity, so there is none to trim at.
    ranks: dict[int, int] = {}
    for indices in kinds.values():
        order = np.argsort(-peaks[:, indices], axis=1, kind="stable")[:, :_LEGS_OF_A_KIND]
        for rank, places in enumerate(order.T.tolist()):
            for place in places:
                ranks.setdefault(indices[place], rank)
    for index in sorted(ranks, key=lambda index: (ranks[index], index)):
        yield timeline.stretches[index], scores[:, timeline.stretches[index].rows]


def _judge(
    performance: Performance, timeline: Timeline, stretch: Stretch, scores: Array, margins: Array
) -> Finding | None:
    """Trim at the peak of each measure. If that fails, find whether the failure lasts."""
    first, durations = stretch.rows.start, timeline.duration[stretch.rows]
    orders = [np.argsort(-score, kind="stable")[: np.isfinite(score).sum()] for score in scores]

    def failing(seconds: float) -> int | None:
        """A sample that cannot be flown, among those which a measure exceeds for this long."""
        for order in orders:
            place = np.searchsorted(np.cumsum(durations[order]), seconds * (1 - 1e-9))
            for row in (first + order[place : place + 1]).tolist():
                if _makes_no_way(timeline.demand[row]) or performance.bound(timeline.demand[row]):
                    return int(row)
        return None

    if (row := failing(0.0)) is None:
        return _stall_warning(performance, timeline, stretch, margins)
    if _makes_no_way(demand := timeline.demand[row]):
        key, message, share = *_no_way(stretch, demand), 0.0
    else:
        key, message, share = shortfall(performance, stretch, demand, timeline.time[row])
    # On a path, a small shortfall takes longer to put the vehicle as far behind.
    on_path = timeline.holds_position[row]
    if failing(_LASTING / (max(1 - share, 1e-3) if on_path else 1)) is None:
        return Finding("warning", key, f"This lasts only a short time. {message}")
    return Finding("warning" if share >= _NEARLY and not on_path else "error", key, message)


def _makes_no_way(demand: Demand) -> bool:
    return bool(demand.holds_airspeed and not demand.ground_velocity[:2].any())


def _no_way(stretch: Stretch, demand: Demand) -> tuple[str, str]:
    tailwind, crosswind = float(demand.triangle.tailwind), abs(float(demand.triangle.crosswind))
    least = math.hypot(crosswind, min(tailwind, 0))
    parts = {"headwind": -tailwind, "crosswind": crosswind}
    course = f"{stretch.key}.course" if stretch.kind == "cruise" else "the way that it goes"
    winds = [f"a {n} of {display(v, 'm/s', 3)}" for n, v in parts.items() if v > 0.01 * least]
    return (
        "guidance.airspeed" if stretch.kind == "return_home" else f"{stretch.key}.airspeed",
        f"At an airspeed of {display(float(size(demand.velocity)), 'm/s', 3)} it makes no way "
        f"along its course, in {' and '.join(winds)}. Ask for well over "
        f"{display(least, 'm/s', 3)}, or change {course}.",
    )


def _stall_warning(
    performance: Performance, timeline: Timeline, stretch: Stretch, margins: Array
) -> Finding | None:
    row = stretch.rows.start + int(np.nan_to_num(margins[stretch.rows], nan=np.inf).argmin())
    if not margins[row] < _LOW_STALL_MARGIN:
        return None
    demand = timeline.demand[row]
    airspeed, load = float(size(demand.air_velocity)), float(performance.load_factor(demand))
    turns = load > 1.02 and stretch.kind in ("circle", "figure_eight")
    straight = performance.stall_margin(replace(demand, acceleration=np.zeros(3)))
    remedy = f"Raise {stretch.key}.radius" if turns and straight > _LOW_STALL_MARGIN else ""
    return Finding(
        "warning",
        stretch.key if stretch.leg else "initial.velocity",
        f"Its stall margin is only {margins[row]:.0%}: at a load factor of {load:.2f} the wing "
        f"stalls at {display(airspeed / (1 + margins[row]), 'm/s', 3)}, and the airspeed is "
        f"{display(airspeed, 'm/s', 3)}. {remedy or 'Ask for more speed'}.",
    )
