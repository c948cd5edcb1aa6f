"""The segments that move the reference point: lines, orbits, held velocities and curves."""

import casadi as ca

from twinlift.control.cascade.angles import to_right, unit
from twinlift.control.guidance.navigation import FLOOR
from twinlift.control.guidance.reference import WIDEST, Reference, direction_of
from twinlift.control.guidance.steering import triangle
from twinlift.control.guidance.tables import Kind
from twinlift.kernel import column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm

_SLOWEST_CLIMB = 0.3
"""As a share of the planned rate."""


def line(ref: Reference) -> None:
    segment, nav, active = ref.segment, ref.nav, ref.flies[Kind.LINE]
    long = ca.sumsqr(ref.span) > (10 * FLOOR) ** 2
    direction, to_go = long * direction_of(ref.span), ref.target - ref.ahead
    remaining = ca.dot(direction, to_go)
    speed = ca.fmax(ref.speed, segment.coasts * ca.dot(direction, ref.velocity))
    # A vehicle that falls behind in a climb is short of thrust, which it needs for control.
    behind = (nav.position[2] - ref.position[2]) / (2 * ref.limits.length)
    eased = ca.if_else(direction[2] < 0, clamp(2 - behind, _SLOWEST_CLIMB, 1), 1)
    most = ca.fmin(speed, eased * segment.climb_rate / ca.fmax(ca.fabs(direction[2]), FLOOR))
    along = ca.fmin(ref.approach(remaining - segment.lead, segment.end_speed), most)
    along = along * ref.leash(direction) - segment.stops * ref.approach(-remaining)
    aside = to_go - remaining * direction
    ref.want(active, along * direction + ref.closing(aside, ref.speed))

    radius, left = ref.limits.acceptance_radius, ref.target - ref.position
    rests = (ca.sumsqr(left) < (radius / 2) ** 2) * (ref.moving < 0.1 * ref.limits.speed)
    near = ca.sumsqr(ref.target - nav.position) < (radius * ref.tolerance("line", rests)) ** 2
    arrived = ca.logic_or(rests * near, segment.idles)
    ref.end(Kind.LINE, ca.if_else(segment.stops, arrived, remaining <= segment.lead))
    level = ca.sumsqr(ref.span[:2]) > radius**2
    ref.course += active * level * ref.span[:2]
    joined = ca.sumsqr(aside) < (radius / 2) ** 2
    ref.track += active * level * joined * direction_of(ref.span[:2])


def orbit(ref: Reference) -> None:
    segment, active, tangent = ref.segment, ref.flies[Kind.ORBIT], ref.tangent
    speed = ca.fmin(ref.speed, ca.sqrt(segment.acceleration * ca.fabs(segment.radius)))
    inward = ref.closing(-ref.inside, speed)
    along = ca.sqrt(ca.fmax(speed**2 - inward**2, 0)) * ref.leash(column([tangent, 0]))
    level = along * tangent + inward * to_right(tangent)
    ref.want(active, column([level, ref.climb(ref.target[2])]))
    ref.course += active * level
    ref.track += active * (ca.fabs(ref.inside) < ref.limits.acceptance_radius) * tangent


def hold(ref: Reference) -> None:
    """A velocity, a cruise or an attitude. Each is passed to the law as a timetable would."""
    segment, nav, limits, wanted = (
        ref.segment,
        ref.nav,
        ref.limits,
        ref.segment.velocity,
    )
    velocity, cruise, attitude = (ref.flies[k] for k in (Kind.VELOCITY, Kind.CRUISE, Kind.ATTITUDE))
    ref.free += velocity + cruise + attitude
    course = ca.if_else(segment.from_here, unit(ref.heading), wanted[:2])
    course = ref.latched("course", course, "")
    level = ca.if_else(cruise, segment.speed * course, velocity * wanted[:2])
    ref.direct.append((velocity + cruise + attitude, {"velocity": level}))
    ref.want(cruise + attitude, column([0, 0, ref.climb(ref.target[2])]))
    ref.sinks = velocity * wanted[2]
    ref.course += (velocity + cruise) * level

    if limits.wing:
        over_ground = triangle(course, segment.speed, nav.wind).ground_speed * course
        level = ca.if_else(cruise, over_ground, level)
    error = norm(column([level, ref.sinks]) - nav.velocity, FLOOR)
    tolerance = 0.1 * limits.natural_speed + 0.05 * norm(level, FLOOR)
    reached = error < tolerance * ref.tolerance("velocity", error < WIDEST * tolerance)
    ref.end(Kind.VELOCITY, reached)
    ref.end(Kind.CRUISE, reached * (ca.fabs(ref.target[2] - ref.ahead[2]) < limits.length))
    ref.end(Kind.ATTITUDE, ref.time >= segment.duration)


def curve(ref: Reference) -> None:
    block, segment, active = ref.block, ref.segment, ref.flies[Kind.CURVE]
    t = ca.if_else(ref.begins, 0, ref.clock)
    ended = t + block.period >= segment.duration
    carried = t + block.period - ended * (segment.step != 0) * segment.duration
    block.update(ref.clock, ca.if_else(active, carried, ref.time + block.period))
    ref.end(Kind.CURVE, ended)
    turned = ca.if_else(segment.from_here, unit(ref.heading), ca.DM([1, 0]))
    forward = ref.latched("curve.forward", turned, "", ref.begins)
    terms = segment.velocity, segment.quadratic, segment.cubic
    motion = (
        segment.origin + t * (terms[0] + t * (terms[1] + t * terms[2])),
        terms[0] + t * (2 * terms[1] + 3 * t * terms[2]),
        2 * terms[1] + 6 * t * terms[2],
    )
    p, v, a = (column([x[0] * forward + x[1] * to_right(forward), x[2]]) for x in motion)
    ref.on_curve = ref.target + p, v, a
    ref.course += active * v[:2]
