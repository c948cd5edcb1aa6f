"""The reference point, and what all kinds of segment share.

In hover, guidance moves a reference point with a limited acceleration, and the law follows it. On
the wing, it asks for an airspeed and a course. The reference then stays with the vehicle, so that
a hover can begin from it at any time. The height always comes from the reference.
"""

import math
from dataclasses import dataclass

import casadi as ca

from twinlift.control.cascade.angles import to_right, unit
from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.navigation import FLOOR, Navigation
from twinlift.control.guidance.tables import Kind, Segment
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm
from twinlift.schema import NED

LAG = 0.2
"""In seconds: the time constant with which the reference takes up a velocity."""
_FACING = math.cos(math.radians(15))
_PATIENCE, WIDEST = 5.0, 5.0
"""While the vehicle is waited for, a tolerance grows by its own size in so many seconds, up to
this multiple of it."""


@dataclass(frozen=True)
class Degraded:
    """What the failsafes ask of the motion."""

    blind: Expr = 0
    """1 to land without holding a position."""
    no_wing: Expr = 0
    descent_rate: Expr = 0
    """The least with which a landing is approached."""
    descent_acceleration: Expr = 0
    glides: Expr = 0
    """1 to come down on the wing before the landing, because a hover would take too much charge."""


class Reference:
    def __init__(
        self,
        block: Block,
        kinds: frozenset[Kind],
        limits: Limits,
        navigation: Navigation,
        segment: Segment,
        fresh: Expr,
        heading: Expr,
        degraded: Degraded,
    ) -> None:
        """Only the `kinds` are written into the graph. `fresh` is 1 in a segment's first tick."""
        self.block, self.limits, self.nav, self.segment = block, limits, navigation, segment
        self.kinds, self.fresh, self.heading, self.degraded = kinds, fresh, heading, degraded
        self.flies = {kind: segment.kind == kind.value if kind in kinds else 0 for kind in Kind}
        for winged, hovering in ((Kind.WING_LINE, Kind.LINE), (Kind.WING_ORBIT, Kind.ORBIT)):
            self.flies[hovering] += self.flies[winged] * degraded.no_wing
            self.flies[winged] *= 1 - degraded.no_wing
        self.on_wing = self.flies[Kind.WING_LINE] + self.flies[Kind.WING_ORBIT]
        self.speed = segment.speed
        if limits.wing:
            slowed = ca.fmin(segment.speed, limits.speed)
            self.speed = ca.if_else(degraded.no_wing, slowed, segment.speed)
        self.clock = block.state("segment.time", unit="s")
        self.time = ca.if_else(fresh, 0, self.clock)
        block.update(self.clock, self.time + block.period)

        self._begin_reference()
        self.target = self._latched_target()
        self.ended: Expr = 0
        self.landing: Expr = segment.idles
        self.track: Expr = ca.SX.zeros(2)
        """The direction of the path that the vehicle should be on by now, or else zero."""
        self.wanted_velocity, self.max_acceleration = ca.SX.zeros(3), segment.acceleration
        self.free: Expr = self.on_wing
        """1 while no horizontal position is held."""
        self.holds_airspeed: Expr = self.on_wing + self.flies[Kind.CRUISE]
        self.direct: list[tuple[Expr, dict[str, Expr]]] = []
        self.course: Expr = ca.SX.zeros(2)
        """Where the nose should point to follow the course, or zero to keep the heading."""

        self.sinks: Expr = 0
        """The vertical velocity of a segment that holds no height."""
        self.on_curve: tuple[Expr, ...] = ()
        self.glide: tuple[Expr, Expr] = 0, 0
        """1 in a glide to the ground, and its sink."""

        self._line_geometry()
        if kinds & {Kind.ORBIT, Kind.WING_ORBIT}:
            self._orbit_geometry()

    def _begin_reference(self) -> None:
        block, nav = self.block, self.nav
        self.states = (
            block.state("reference.position", nav.position, NED, "m"),
            block.state("reference.velocity", None, NED, "m/s"),
        )
        self.was_free, self.was_idle = block.state("free"), block.state("idle")
        adrift = ca.logic_or(self.was_idle, self.flies[Kind.TIMETABLE])
        anew = column([ca.logic_or(self.was_free, adrift)] * 2 + [adrift])
        self.position = _each(anew, nav.position, self.states[0])
        self.velocity = _each(anew, (1 - self.was_idle) * nav.velocity, self.states[1])
        self.ahead = self.position + LAG * self.velocity
        self.moving = norm(self.velocity, FLOOR)

    def latched(self, name: str, value: Expr, unit: str, when: Expr = None) -> Expr:
        """A vector as it was in the segment's first tick."""
        state = self.block.state(name, None, NED[: value.numel()], unit)
        return self.block.update(
            state, ca.if_else(self.fresh if when is None else when, value, state)
        )

    def _latched_target(self) -> Expr:
        """A target that is the vehicle's own place is the nearest one at which it can stop."""
        segment = self.segment
        stop = self.position + self.velocity * (self.moving / (2 * segment.acceleration))
        sink = self.velocity[2]
        stop[2] = self.position[2] + sink * ca.fabs(sink) / (2 * self.limits.acceleration)
        orbits = self.flies[Kind.ORBIT] + self.flies[Kind.WING_ORBIT]
        if not ca.SX(orbits).is_zero():
            moves = norm(self.velocity[:2], FLOOR) > 0.25 * self.speed
            forward = ca.if_else(moves, direction_of(self.velocity[:2]), unit(self.heading))
            centre = self.position[:2] + segment.radius * to_right(forward)
            stop[:2] = ca.if_else(orbits, centre, stop[:2])
        keeps = column([segment.keeps_place] * 2 + [segment.keeps_height])
        self.begins = self.fresh
        if not ca.SX(self.flies[Kind.CURVE]).is_zero():
            # All the pieces of a curve share the centre of the first.
            self.block.update(curved := self.block.state("curved"), self.flies[Kind.CURVE])
            self.begins = self.fresh * (1 - curved * self.flies[Kind.CURVE] * (1 - segment.stops))
        return self.latched("target", _each(keeps, stop, segment.target), "m", self.begins)

    def end(self, kind: Kind, condition: Expr) -> None:
        self.ended += self.flies[kind] * condition

    def want(self, active: Expr, velocity: Expr) -> None:
        self.wanted_velocity += ca.if_else(active, velocity, 0)

    def approach(self, distance: Expr, end_speed: Expr = 0, acceleration: Expr = None) -> Expr:
        """The speed from which it slows to `end_speed` in a distance. It is linear at the end."""
        acceleration = self.segment.acceleration if acceleration is None else acceleration
        easing = 2 * LAG * acceleration
        return ca.sqrt(2 * acceleration * ca.fmax(distance, 0) + (end_speed + easing) ** 2) - easing

    def closing(self, error: Expr, most: Expr) -> Expr:
        """The velocity that removes an error without overshoot."""
        distance = norm(error, 1e-9)
        return error * (ca.fmin(self.approach(distance), most) / distance)

    def tolerance(self, name: str, waiting: Expr) -> Expr:
        """A factor that grows while the vehicle is waited for, as it must in gusts."""
        waited = self.block.state(f"{name}.waited", unit="s")
        time = (1 - self.fresh) * waiting * (waited + self.block.period)
        return ca.fmin(1 + self.block.update(waited, time) * (1 / _PATIENCE), WIDEST)

    def leash(self, direction: Expr) -> Expr:
        """The share of its speed that the reference keeps. It waits for a vehicle far behind."""
        lead = ca.dot(direction, self.position - self.nav.position)
        return clamp(2 - lead / (20 * self.limits.length + 3 * self.speed), 0, 1)

    def _line_geometry(self) -> None:
        segment = self.segment
        start = ca.if_else(segment.from_here, self.position, segment.origin)
        self.span = self.target - self.latched("origin", start, "m")

    def _orbit_geometry(self) -> None:
        """The nearest point of the circle, and how far round it the vehicle has come."""
        block, segment = self.block, self.segment
        place = ca.if_else(self.on_wing, self.position, self.ahead)[:2] - self.target[:2]
        distance, side = norm(place, FLOOR), ca.sign(segment.radius)
        outward = ca.if_else(distance > 10 * FLOOR, place / distance, unit(self.heading))
        self.tangent = side * to_right(outward)
        self.inside = segment.radius - side * distance
        """The distance to the right of the circle."""
        joined, flown = block.state("orbit.joined"), block.state("orbit.angle", unit="rad")
        near = ca.fabs(self.inside) < 0.25 * ca.fabs(segment.radius)
        joined = block.update(joined, ca.logic_or((1 - self.fresh) * joined, near))
        turned = block.period * ca.dot(self.tangent, self.velocity[:2]) / distance
        flown = block.update(flown, (1 - self.fresh) * joined * (flown + turned))
        level = ca.fabs(self.target[2] - self.position[2]) < self.limits.length
        done = joined * level * (ca.fmax(flown, 0) >= segment.angle)
        faces = ca.dot(self.tangent, direction_of(segment.onward[:2] - place)) > _FACING
        self.end(Kind.ORBIT, done)
        self.end(Kind.WING_ORBIT, done * ca.logic_or(faces, ca.sumsqr(segment.onward) == 0))

    def climb(self, down: Expr, rate: Expr = 0) -> Expr:
        """The vertical velocity toward a height that changes at a rate."""
        most = self.segment.climb_rate
        return clamp(rate + self.closing(down + LAG * rate - self.ahead[2], most), -most, most)


def direction_of(vector: Expr) -> Expr:
    return vector / norm(vector, 1e-9)


def _each(conditions: Expr, yes: Expr, no: Expr) -> Expr:
    """`if_else` for each component."""
    return column(ca.if_else(conditions[i], yes[i], no[i]) for i in range(conditions.numel()))
