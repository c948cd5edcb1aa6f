"""Routes and loiters, and the planning of a route's corners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np

from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.tables import NONE, Kind, Segment
from twinlift.kernel import Array
from twinlift.scenario.mission.paths import Place
from twinlift.schema import Duration, File, Length, Quantity, Speed, Table, Triple, key, require

_SAME_PLACE = 1e-3
_CORNER_CUT, _CUT_SHARE = 2.0, 0.03
"""In hover, a corner is cut by at most these metres, and this share of its shorter line."""
_SHARPEST, _TURNS_BACK = math.radians(110), math.radians(135)
"""On the wing, a corner sharper than the first is overflown. Lines at the second are a U-turn."""
_STEEPEST = 0.15
"""The greatest rate of climb on the wing, as a share of the airspeed."""


class Route(Table):
    points: tuple[Place, ...] = key("Points to fly through in order, on the lines between them")
    airspeed: Speed | None = key(
        "A vehicle with no wing holds it as ground speed. The default is in `[guidance]`", None
    )

    def model_post_init(self, _: object) -> None:
        require(bool(self.points), "give at least one point")


class Loiter(Table):
    radius: Length = key("Radius of the circle over the ground")
    airspeed: Speed | None = key("As for a route", None)
    duration: Duration | None = key("Time on the circle, in place of `laps`", None)
    laps: Annotated[float, Quantity(at_least=0)] = key("Number of times round the circle", 1.0)
    center: Place | None = key("Centre. By default the circle begins where the leg does", None)
    turn: Literal["right", "left"] = key("Direction of the turn", "right")

    def model_post_init(self, _: object) -> None:
        require(not (self.duration and "laps" in self.model_fields_set), "give duration or laps")


class PlanFile(Table):
    file: File = key("A QGroundControl `.plan`, or a Mission Planner `.waypoints`")
    airspeed: Speed | None = key("Replaces the file's default speed, as for a route", None)


@dataclass(frozen=True)
class Waypoint:
    place: Triple
    speed: float
    number: int = NONE


def hover_line(limits: Limits, **cells: object) -> Segment:
    """A line from wherever the vehicle is, to a stop."""
    usual = Segment(
        kind=Kind.LINE,
        from_here=1,
        stops=1,
        speed=limits.speed,
        acceleration=limits.acceleration,
        climb_rate=limits.climb_rate,
    )
    return replace(usual, **cells)


def wing_segment(limits: Limits, kind: Kind, airspeed: float, **cells: object) -> Segment:
    usual = Segment(
        kind=kind,
        speed=airspeed,
        acceleration=limits.turn_acceleration(airspeed, kind is Kind.WING_ORBIT),
        climb_rate=min(limits.climb_rate, _STEEPEST * airspeed),
    )
    return replace(usual, **cells)


def route_segments(
    limits: Limits, here: Triple, waypoints: Sequence[Waypoint], flies_on: bool
) -> list[Segment]:
    """`here` is where the vehicle is expected to be. With `flies_on`, it may end on the wing."""
    kept = [waypoints[0]]
    for waypoint in waypoints[1:]:
        if math.dist(waypoint.place, kept[-1].place) > _SAME_PLACE:
            kept.append(waypoint)
    places = np.array([here, *(waypoint.place for waypoint in kept)], dtype=float)
    spans = np.diff(places, axis=0)
    # A wing cannot fly a line that goes straight up or down.
    level = np.hypot(spans[:, 0], spans[:, 1]) > np.maximum(np.abs(spans[:, 2]), _SAME_PLACE)
    level |= not limits.hovers
    winged = level & np.array([limits.on_wing(waypoint.speed) for waypoint in kept])
    edges = [0, *(np.flatnonzero(np.diff(winged)) + 1).tolist(), len(kept)]
    segments: list[Segment] = []
    for first, last in pairwise(edges):
        part = places[first : last + 1], kept[first:last]
        if winged[first]:
            segments += _on_wing(limits, *part, stops=last < len(kept) or not flies_on)
        else:
            segments += _in_hover(limits, *part)
    segments[0].from_here = 1
    return segments


def _directions(spans: Array) -> tuple[Array, Array]:
    lengths = np.linalg.norm(spans, axis=1)
    return spans / np.maximum(lengths, 1e-12)[:, None], lengths


def _in_hover(limits: Limits, places: Array, waypoints: Sequence[Waypoint]) -> list[Segment]:
    """Each corner is taken as fast as a rounding of it allows, with room to brake for the next."""
    directions, lengths = _directions(np.diff(places, axis=0))
    speeds = np.array([waypoint.speed for waypoint in waypoints])
    if limits.wing:
        speeds = np.where(speeds > limits.wing.above, limits.speed, speeds)
    speeds = np.minimum(speeds, limits.climb_rate / np.maximum(np.abs(directions[:, 2]), 1e-9))
    cosine = (directions[:-1] * directions[1:]).sum(axis=1)
    sine = np.where(cosine > 0, np.sqrt(np.maximum(1 - cosine**2, 1e-12)), 1)
    # A turn that begins `lead` before a corner misses it by about lead · sine / 2.8.
    shorter, twice = np.minimum(lengths[:-1], lengths[1:]), 2 * limits.acceleration
    lead = np.minimum(shorter / 2, 2.8 * np.minimum(_CORNER_CUT, _CUT_SHARE * shorter) / sine)
    ends = np.minimum(np.sqrt(twice * lead / sine), np.minimum(speeds[:-1], speeds[1:]))
    ends = np.append(ends, 0.0)
    for i in range(len(ends) - 2, -1, -1):
        ends[i] = min(ends[i], math.sqrt(ends[i + 1] ** 2 + twice * lengths[i + 1] / 2))
    leads = np.append(ends[:-1] ** 2 * sine / twice, 0.0)
    usual = vars(hover_line(limits, from_here=0, stops=0, judged=1))
    segments = [
        Segment(**usual | {"origin": a, "target": w.place, "point": w.number, "speed": speed})
        for a, w, speed in zip(places.tolist(), waypoints, speeds.tolist(), strict=False)
    ]
    for segment, end_speed, distance in zip(segments, ends.tolist(), leads.tolist(), strict=True):
        segment.end_speed, segment.lead = end_speed, distance
    segments[-1].stops = 1
    return segments


def _on_wing(
    limits: Limits, places: Array, waypoints: Sequence[Waypoint], stops: bool
) -> list[Segment]:
    """A corner is cut, unless it is too sharp. A U-turn that is too narrow is flown outside."""
    directions, lengths = _directions(np.diff(places, axis=0) * [1, 1, 0])
    segments, i, reverses = [], 0, 0
    while i < len(waypoints):
        speed = waypoints[i].speed
        segment = wing_segment(limits, Kind.WING_LINE, speed, judged=1, reverses=reverses)
        segment.origin, segment.target = places[i].tolist(), waypoints[i].place
        segment.point = waypoints[i].number
        segments.append(segment)
        diameter, cosines = (
            2 * speed**2 / segment.acceleration,
            directions[i + 1 : i + 3] @ directions[i],
        )
        narrow = len(cosines) == 2 and lengths[i + 1] < min(1.5 * diameter, lengths[i + 2] / 2)
        skips = bool(narrow and cosines[1] < math.cos(_TURNS_BACK))
        reverses = int(skips or bool(len(cosines) and cosines[0] < math.cos(_SHARPEST)))
        if skips:
            segment.lead = -max(float(cosines[0] * lengths[i + 1]), 0)
        elif len(cosines) and not reverses:
            segment.onward = directions[i + 1].tolist()
        i += 1 + skips
    if stops:
        last, segments[-1].stops = waypoints[-1], 1
        segments.append(hover_line(limits, target=last.place, point=last.number, coasts=1))
    return segments
