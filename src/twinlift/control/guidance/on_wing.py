"""Lines and orbits on the wing, where guidance asks for an airspeed and a course."""

import math

import casadi as ca

from twinlift.control.cascade.angles import bearing, to_right
from twinlift.control.gains import cross_2d
from twinlift.control.guidance.navigation import FLOOR
from twinlift.control.guidance.reference import Reference
from twinlift.control.guidance.steering import Steering, triangle
from twinlift.control.guidance.tables import Kind
from twinlift.kernel import column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm


def steer(ref: Reference, orbits: bool) -> None:
    block, segment, nav, wing = ref.block, ref.segment, ref.nav, ref.limits.wing
    assert wing
    length = norm(ref.span[:2], FLOOR)
    to_go, line = ref.target[:2] - nav.position[:2], ref.span[:2] / length
    remaining, offset, curvature = ca.dot(line, to_go), cross_2d(to_go, line), 0
    share = clamp(remaining / length, 0, 1) * ref.flies[Kind.WING_LINE]
    if orbits:
        circling = ref.flies[Kind.WING_ORBIT]
        line = ca.if_else(circling, ref.tangent, line)
        offset = ca.if_else(circling, ref.inside, offset)
        # Far outside the circle, its curvature says nothing of the way to it.
        curvature = (
            circling
            * ca.sign(segment.radius)
            / ca.fmax(ca.fabs(segment.radius - ref.inside), ca.fabs(segment.radius))
        )
    headwind = clamp(-0.5 * ca.dot(line, nav.wind), 0, 0.2 * segment.speed)
    airspeed = ca.fmax(segment.speed, wing.above) + segment.economy * headwind
    flies = (nav.airspeed > 0.8 * wing.wing_borne) * (nav.ground_speed > 0.1 * airspeed)
    block.update(was_on_wing := block.state("on_wing"), ref.on_wing)
    first = bearing(ca.if_else(flies, nav.velocity[:2], line))
    limit = ca.if_else(ref.on_wing, segment.acceleration, 1)
    steering = Steering(block, 1 - was_on_wing, first, airspeed, nav.wind, limit)
    reverse = ca.if_else(ref.fresh, segment.reverses, -1)
    acceleration, reversing = steering.follow(line, offset, curvature, reverse)
    ground_speed = steering.now.ground_speed

    # It slows in time to stop at the target. From a hover, a short way is not worth converting.
    braking = ref.limits.acceleration
    on_line = flies * triangle(line, airspeed, nav.wind).ground_speed
    converting = (1 - flies) * 1.3 * airspeed * ref.fresh
    speed = ca.fmax(nav.ground_speed, on_line + converting)
    stopping = speed * (speed * (0.5 / braking) + 2.0)
    corner = steering.turn_lead(line, segment.onward[:2])
    corner = ca.if_else(ca.sumsqr(segment.onward), corner, 0)
    lead = ca.if_else(segment.stops, stopping, corner + segment.lead)
    close = ca.logic_or(ca.fabs(offset) < stopping, 1 - segment.stops)
    ref.end(Kind.WING_LINE, (remaining < lead) * close * (1 - reversing))

    slope = ref.span[2] / length * (share > 0) * (share < 1)
    sink = slope * ca.dot(line, nav.velocity[:2])
    climb = ref.climb(ref.target[2] - share * ref.span[2], sink)
    ref.want(ref.on_wing, column([0, 0, climb]))
    setpoints = {
        "position": nav.position[:2] - offset * to_right(line),
        "velocity": airspeed * steering.direction,
        "acceleration": acceleration * ca.fmin(nav.ground_speed / ground_speed, 1),
    }
    ref.direct.append((ref.on_wing, setpoints))
    ref.course += ref.on_wing * steering.direction

    # It has joined the path, or has had the time for two whole turns to do so.
    aligned = ca.dot(line, steering.direction) > math.cos(math.radians(5))
    aligned *= ca.dot(line, nav.velocity[:2]) > math.cos(math.radians(10)) * nav.ground_speed
    on_it = aligned * flies * (ca.fabs(offset) < 0.15 * airspeed)
    late = ref.time * steering.max_rate > 2 * math.tau
    if orbits:
        fastest = airspeed + norm(nav.wind, FLOOR)
        holdable = 1 - circling * (fastest**2 > 0.9 * limit * ca.fabs(segment.radius))
        on_it, late = holdable * on_it, late * (1 - circling)
    joined = block.state("joined")
    joined = block.update(joined, ca.logic_or((1 - ref.fresh) * joined, on_it + late))
    ref.track += ref.on_wing * joined * (holdable if orbits else 1) * line
