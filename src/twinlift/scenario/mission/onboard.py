"""Write a mission as the tables that guidance on board follows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.tables import (
    NONE,
    START,
    TESTED,
    Heading,
    Kind,
    LegRow,
    Segment,
    Shape,
)
from twinlift.control.setpoints import SETPOINTS
from twinlift.errors import InputError, within
from twinlift.plant.equilibrium import Flying
from twinlift.readers.mission import Geodetic
from twinlift.scenario.mission.curves import lap_segments, trajectory_segments
from twinlift.scenario.mission.inputs import Chirp
from twinlift.scenario.mission.legs import Leg, no_effect
from twinlift.scenario.mission.paths import Land
from twinlift.scenario.mission.plan_file import Step, steps_of
from twinlift.scenario.mission.routes import (
    Loiter,
    Waypoint,
    hover_line,
    route_segments,
    wing_segment,
)
from twinlift.schema import Triple

_ATTITUDE_TIME = 2.0
"""In seconds: for how long an attitude is held, if its leg gives no duration."""
_OPEN_ENDED = ("velocity", "cruise", "attitude", "circle", "figure_eight")
"""Motions that go nowhere in particular. Their `duration` counts from the start of the leg."""
_STAY = {"keeps_place": 1, "keeps_height": 1}


class MissionTables:
    """The `legs` and `segments` of a mission, and `notices` by scenario key.

    The first `scheduled` legs come from the timetable. With None, there is no timetable.
    """

    def __init__(
        self,
        legs: Sequence[Leg],
        scheduled: int | None,
        start: Flying,
        standing: float,
        limits: Limits,
        home: Geodetic | None,
        period: float,
    ) -> None:
        """`standing` is the `position.down` of the vehicle on the ground."""
        self._limits, self._period, self._start, self._standing = limits, period, start, standing
        self._here: Triple = start.position
        self._grounded = scheduled is None and start.position[2] >= standing
        self.segments: list[Segment] = []
        self.notices: list[tuple[str, str]] = []
        steps = steps_of(
            list(enumerate(legs))[scheduled or 0 :], home, limits, self._here, self.notices
        )

        first = LegRow(heading_mode=Heading.ANGLE, heading=start.heading, waits=0)
        first.segment = self._chain([self._first_segment(scheduled is not None, steps)])
        # The two legs of the failsafes keep the height at which they begin.
        returning = LegRow(heading_mode=Heading.COURSE, final=1, homing=1)
        returning.segment = self._chain([*self._homeward(), self._landing(Land())])
        self.legs = [
            first,
            returning,
            LegRow(segment=self._chain([self._landing(Land())]), final=1),
        ]
        for index, (number, step) in enumerate(steps):
            after = steps[index + 1][1].leg if index + 1 < len(steps) else None
            with within(f"mission.{number}"):
                self.legs.append(self._leg(number, step, after))
        self._link([step.leg for _, step in steps], legs)

    def _first_segment(self, scheduled: bool, steps: list[tuple[int, Step]]) -> Segment:
        """Its target is the vehicle's home."""
        start = self._start
        held = hover_line(self._limits, target=start.position, from_here=0, origin=start.position)
        if scheduled:
            return replace(held, kind=Kind.TIMETABLE)
        if not self._limits.hovers:
            return self._straight_on(start.position[2])
        if any(start.velocity):
            return replace(held, kind=Kind.VELOCITY, velocity=start.velocity)
        return replace(held, idles=self._grounded)

    def _chain(self, segments: list[Segment]) -> int:
        """Add segments that follow one another, and return the index of the first."""
        for segment in segments[:-1]:
            segment.step = 1
        segments[-1].last = not any(segment.last for segment in segments)
        self.segments += segments
        return len(self.segments) - len(segments)

    def _leg(self, number: int, step: Step, after: Leg | None) -> LegRow:
        leg, row = step.leg, LegRow(number=number)
        if leg.commands is not None or leg.replay:
            raise no_effect(closed_loop=False)
        row.duration = (leg.duration or 0.0) + (leg.loiter.duration or 0.0 if leg.loiter else 0.0)
        row.waits = bool(leg.motion) and not (leg.motion in _OPEN_ENDED and leg.duration)
        if segments := self._motion(step, after):
            for segment in segments:
                segment.point = step.point if segment.point == NONE else segment.point
            row.segment = self._chain(segments)
        if leg.heading == "course" or (leg.heading is None and leg.motion in Leg.ON_BOARD):
            row.heading_mode = Heading.COURSE
        elif (heading := self._angle(leg)) is not None:
            row.heading_mode, row.heading, row.turns = Heading.ANGLE, heading, not leg.motion
        elif leg.cruise:
            row.heading_mode = Heading.COURSE
        elif leg.motion:
            row.heading_mode = Heading.HOLD
        row.homing = bool(leg.return_home and after and after.land and after.at is None)
        self._add_test_input(leg, row)
        return row

    def _angle(self, leg: Leg) -> float | None:
        if isinstance(leg.heading, float):
            return leg.heading
        return leg.attitude[2] if leg.attitude else leg.cruise.course if leg.cruise else None

    def _add_test_input(self, leg: Leg, row: LegRow) -> None:
        if len(kinds := list(leg.test_inputs)) > 1:
            raise InputError("on board, a leg takes one test input. Give each a leg", kinds[1])
        for kind, test in leg.test_inputs.items():
            with within(kind):
                row.test_size = test.size_among({name: SETPOINTS[name] for name in TESTED})
            row.test_shape, row.test_signal = Shape[kind.upper()], TESTED.index(test.on)
            row.test_duration = test.duration
            if isinstance(test, Chirp):
                row.test_frequency, row.test_growth = test.start, test.growth

    def _motion(self, step: Step, after: Leg | None) -> list[Segment]:
        leg, limits, segments = step.leg, self._limits, list[Segment]()
        places = [waypoint.place for waypoint in step.waypoints] or leg.places
        if not limits.hovers and (forward := self._without_hover(leg, places)) is not None:
            return forward
        if self._grounded and leg.motion in Leg.ON_BOARD:
            if not places or places[0][2] >= self._standing:
                raise InputError(
                    "the vehicle is on the ground here. Add a take_off before this leg"
                )
            segments.append(self._climb(places[0][2]))
        if leg.motion:
            self._grounded = leg.land is not None
        if leg.take_off:
            segments.append(self._climb(-leg.take_off))
        elif leg.land:
            segments.append(self._landing(leg.land))
            self._here = (*self._here[:2], self._standing)
        elif leg.position:
            segments.append(hover_line(limits, target=leg.position, coasts=1))
        elif path := leg.waypoints:
            paced = {
                "speed": path.speed,
                "climb_rate": path.speed,
                "acceleration": path.acceleration,
            }
            segments += [
                hover_line(limits, target=place, point=i, judged=1, **paced)
                for i, place in enumerate(places)
            ]
        elif leg.route:
            speed = leg.route.airspeed or self._limits.usual_speed
            waypoints = step.waypoints or [Waypoint(p, speed, i) for i, p in enumerate(places)]
            flies_on = not limits.hovers or (not leg.duration and self._begins_on_wing(after))
            segments += route_segments(limits, self._here, waypoints, flies_on)
        elif leg.loiter:
            segments.append(self._loiter(leg.loiter, after))
        elif leg.return_home:
            segments += self._homeward()
            self._here = (*self._start.position[:2], self._here[2])
        else:
            segments += self._open_ended(leg)
        self._here = places[-1] if places else self._here
        return segments

    def _without_hover(self, leg: Leg, places: Sequence[Triple]) -> list[Segment] | None:
        """The segments of a leg that would otherwise need a hover. Points are flown through."""
        if leg.motion and self._grounded:
            raise InputError(
                "this vehicle cannot hover, so it cannot leave the ground. Launch it: give "
                "initial.position a height, and set initial.velocity"
            )
        if leg.motion in ("circle", "figure_eight", "trajectory", "attitude"):
            cause = "this needs a vehicle that can hover. Use a route, a loiter or a cruise"
            raise InputError(cause, leg.motion)
        if leg.take_off:
            self._here = (*self._here[:2], -leg.take_off)
            return [self._straight_on(-leg.take_off)]
        if leg.position or leg.waypoints:
            speed = leg.waypoints.speed if leg.waypoints else self._limits.usual_speed
            waypoints = [Waypoint(place, speed, i) for i, place in enumerate(places)]
            here, self._here = self._here, places[-1]
            return route_segments(self._limits, here, waypoints, flies_on=True)
        return None

    def _straight_on(self, down: float) -> Segment:
        """Along the starting course, at the airspeed of a start in trim, or else the usual one."""
        north, east, _ = self._start.velocity
        course = math.atan2(east, north) if north or east else self._start.heading
        return hover_line(
            self._limits,
            kind=Kind.CRUISE,
            from_here=0,
            speed=math.hypot(north, east) or self._limits.usual_speed,
            velocity=(math.cos(course), math.sin(course), 0),
            target=(*self._start.position[:2], down),
        )

    def _begins_on_wing(self, leg: Leg | None) -> bool:
        if leg is None or leg.at is not None:
            return False
        asks = leg.route or leg.loiter or leg.cruise
        speed = asks.airspeed or self._limits.usual_speed if asks else 0.0
        return bool(leg.return_home) or self._limits.on_wing(speed)

    def _climb(self, down: float) -> Segment:
        self._here = (*self._here[:2], down)
        limits = self._limits
        brisk = max(limits.acceleration, limits.wing.lift_off if limits.wing else 0)
        return hover_line(limits, target=self._here, keeps_place=1, acceleration=brisk)

    def _landing(self, land: Land) -> Segment:
        # A glide that levelled off early would lose its airspeed.
        early = self._limits.hovers or "flare_height" in land.model_fields_set
        return Segment(
            Kind.LAND,
            speed=land.approach_speed,
            end_speed=land.speed,
            lead=max(early * land.flare_height, -self._standing),
            acceleration=self._limits.acceleration,
        )

    def _homeward(self) -> list[Segment]:
        """On the wing if the way is long enough, which is decided in flight, and then in hover."""
        limits, home = self._limits, {"target": self._start.position, "keeps_height": 1}
        segments = [hover_line(limits, coasts=1, **home)]
        if wing := limits.wing:
            line = {"from_here": 1, "stops": int(limits.hovers), "economy": 1, **home}
            segments.insert(0, wing_segment(limits, Kind.WING_LINE, wing.airspeed, **line))
        return segments if limits.hovers else segments[:1]

    def _loiter(self, loiter: Loiter, after: Leg | None) -> Segment:
        """A circle that serves only to change height is left toward the next place."""
        limits, speed = self._limits, loiter.airspeed or self._limits.usual_speed
        segment = hover_line(limits, kind=Kind.ORBIT, speed=speed)
        if limits.on_wing(speed):
            segment = wing_segment(limits, Kind.WING_ORBIT, speed)
            if loiter.center and after and after.places and not (loiter.laps or loiter.duration):
                north, east = (after.places[0][i] - loiter.center[i] for i in (0, 1))
                if math.hypot(north, east) > 1.5 * loiter.radius:
                    segment.onward = north, east, 0.0
        return replace(
            segment,
            radius=loiter.radius if loiter.turn == "right" else -loiter.radius,
            angle=0.0 if loiter.duration else math.tau * loiter.laps,
            judged=1,
            **({"target": loiter.center} if loiter.center else _STAY),
        )

    def _open_ended(self, leg: Leg) -> list[Segment]:
        """A path in time begins from rest, so the vehicle first stops where it begins."""
        limits, held = self._limits, hover_line(self._limits, **_STAY)
        if leg.velocity:
            return [replace(held, kind=Kind.VELOCITY, velocity=leg.velocity)]
        if leg.attitude:
            return [
                replace(held, kind=Kind.ATTITUDE, velocity=leg.attitude, duration=_ATTITUDE_TIME)
            ]
        if cruise := leg.cruise:
            held = replace(held, kind=Kind.CRUISE, speed=cruise.airspeed)
            if cruise.course is not None:
                held.from_here, held.velocity = (
                    0,
                    (math.cos(cruise.course), math.sin(cruise.course), 0),
                )
            if cruise.height is not None:
                held.keeps_height, held.target = 0, (0.0, 0.0, -cruise.height)
                self._here = (*self._here[:2], -cruise.height)
            return [held]
        if shape := leg.circle or leg.figure_eight:
            return [held, *lap_segments(shape, self._period)]
        if leg.trajectory:
            pieces = trajectory_segments(leg.trajectory, self._period)
            start, t = hover_line(limits, target=pieces[0].origin), pieces[-1].duration
            terms = (getattr(pieces[-1], n) for n in ("origin", "velocity", "quadratic", "cubic"))
            north, east, down = (
                a + t * (b + t * (c + t * d)) for a, b, c, d in zip(*terms, strict=True)
            )
            self._here = north, east, down
            return [start, *pieces, hover_line(limits, target=self._here)]
        return []

    def _link(self, flown: Sequence[Leg], stated: Sequence[Leg]) -> None:
        """Tell each leg what follows it, and whether the mission needs it to get done."""
        first = len(self.legs) - len(flown)
        after: tuple[int, Leg] | None = None
        timed: tuple[int, Leg] | None = None
        for index, leg in reversed([(START, None), *enumerate(flown, first)]):
            row = self.legs[index]
            if after and after[1].at is None:
                row.next = after[0]
            if timed:
                row.timed, row.until = timed[0], timed[1].at
                row.interrupted = bool(timed[1].motion) or row.next != NONE
            if leg:
                goes_somewhere = bool(leg.motion) and leg.motion not in (*_OPEN_ENDED, "loiter")
                open_ended = timed and not goes_somewhere
                row.required = (leg.at is None and not open_ended) or leg.motion in (
                    "route",
                    "return_home",
                )
                row.final = after is None and (leg.at is None or bool(stated[row.number].plan))
                after = index, leg
            row.required = row.required or row.next != NONE
            if leg and leg.at is not None:
                timed = index, leg
