"""The segment that lands: from a hover, or by a glide where there is no hover."""

import math

import casadi as ca

from twinlift.control.cascade.angles import unit
from twinlift.control.cascade.landing import BLIND_SPEED
from twinlift.control.guidance.reference import Reference, direction_of
from twinlift.control.guidance.tables import Kind
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp

_GLIDE_SPEED, _GLIDE_SLOPE = 1.15, 0.2
"""Of a descent on the wing: its airspeed over the wing-borne one, and its slope."""
_FLARE_TIME = 1.5
"""In seconds: the time constant with which a glide levels off."""
_HURRIED = 0.4
"""In √(g · radius of gyration): the sink at touchdown with no charge to spare, or no position."""
_SETTLING = 1.0
"""In seconds. A landing ends after so long on the ground."""


def land(ref: Reference) -> None:
    """Slow to a hover, descend, and slow again for the touchdown."""
    segment, nav, limits = ref.segment, ref.nav, ref.limits
    active, degraded = ref.flies[Kind.LAND], ref.degraded
    at_rest = ca.fmax(0.3 * limits.natural_speed, degraded.blind * BLIND_SPEED)
    braking = ref.was_free * (nav.ground_speed > at_rest)
    glides, level, glide_rate = active * degraded.glides, ca.SX.zeros(2), 0.0
    if limits.wing and not ca.SX(glides).is_zero():
        airspeed = _GLIDE_SPEED * limits.wing.wing_borne
        # Straight on, so that no height or charge is spent on a turn.
        moves = nav.ground_speed > 0.5 * airspeed
        way = ca.if_else(moves, nav.velocity[:2], airspeed * unit(ref.heading) - 5 * nav.wind)
        way = ref.latched(
            "glide", direction_of(way), "", 1 - glides * ref.was_free * (1 - ref.fresh)
        )
        level, glide_rate = glides * airspeed * way, _GLIDE_SLOPE * airspeed
    ref.holds_airspeed += glides
    ref.free += active * ca.logic_or(ca.logic_or(braking, glides), degraded.blind)
    ref.direct.append((active * ref.free, {"velocity": level}))
    acceleration = ca.fmax(segment.acceleration, degraded.descent_acceleration)

    # The descent may begin while the last of the speed is lost, but it ends no sooner.
    above_flare = -ref.ahead[2] - segment.lead
    approach = ca.fmax(segment.speed, degraded.descent_rate)
    to_stop = nav.ground_speed * (1 / limits.acceleration)
    above_flare -= braking * to_stop * segment.speed
    hurried = ca.logic_or(degraded.descent_acceleration > 0, degraded.blind)
    touchdown = ca.fmax(segment.end_speed, hurried * _HURRIED * limits.natural_speed)
    rate = ref.approach(above_flare, touchdown, acceleration)
    rate = ca.fmin(rate, ca.fmax(approach, touchdown))
    slow = nav.ground_speed < (0.6 * limits.wing.wing_borne if limits.wing else math.inf)
    slow = ca.logic_or(slow * (above_flare > 0), 1 - braking)
    lead = (ref.position[2] - nav.position[2]) / (segment.lead + 0.5 * rate)
    rate = ca.if_else(glides, glide_rate, slow * rate) * clamp(2 - lead, 0, 1)
    ref.want(active, column([0, 0, rate]))
    flares = active * (rate < ref.velocity[2])
    ref.max_acceleration = ca.if_else(flares, acceleration, segment.acceleration)
    ref.landing = ca.logic_or(ref.landing, active * (1 - glides))
    _settle(ref, nav.on_ground)


def glide_down(ref: Reference) -> None:
    """Without a hover: glide straight on, flare, and slide to a stop."""
    block, segment, nav, wing = ref.block, ref.segment, ref.nav, ref.limits.wing
    assert wing and wing.glide_sink is not None
    active, touched = ref.flies[Kind.LAND], block.state("touched")
    touched = block.update(touched, active * ca.logic_or(touched, nav.on_ground))
    way = ref.latched("glide", direction_of(nav.velocity[:2]), "")
    level = (1 - touched) * _GLIDE_SPEED * wing.wing_borne * way
    ref.free += active
    ref.holds_airspeed += active * (1 - touched)
    ref.direct.append((active, {"velocity": level}))
    # It asks for more sink than a glide has, so that the law uses no power until the flare.
    above_flare = ca.fmax(-nav.position[2] - segment.lead, 0)
    sink = ca.fmin(segment.end_speed + above_flare * (1 / _FLARE_TIME), segment.speed)
    ref.glide = active, sink
    ref.landing = ca.logic_or(ref.landing, active)
    _settle(ref, nav.on_ground * (nav.ground_speed < 0.2 * wing.wing_borne))


def _settle(ref: Reference, rests: Expr) -> None:
    block = ref.block
    parked = block.state("parked", unit="s")
    parked = block.update(parked, ref.flies[Kind.LAND] * rests * (parked + block.period))
    ref.end(Kind.LAND, parked >= _SETTLING)
