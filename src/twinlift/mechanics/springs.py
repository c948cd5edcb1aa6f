"""Springs: within a joint, and between bodies that touch."""

import casadi as ca

from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.mechanics.link import Joint
from twinlift.mechanics.rotation import norm

_MAX_FORCE_RATIO = 4.0
"""The limit on the force of a contact, divided by the force of its spring alone."""


def spring(joint: Joint, stiffness: Expr, damping: Expr, rest: Expr = 0.0) -> Expr:
    return -stiffness * (joint.position - rest) - damping * joint.rate


def quickest_time(inertia: Expr, stiffness: Expr, damping: Expr) -> Expr:
    """Of a mass on a spring and a damper: its period over 2π, or its time constant if shorter."""
    return 1 / ca.fmax(ca.sqrt(stiffness / inertia), damping / inertia)


def stop(
    joint: Joint,
    inertia: Expr,
    frequency: Expr,
    ramp: Expr,
    damping: float = 1.0,
    cushion: Expr = 0.0,
) -> Expr:
    """A spring with this damping ratio beyond each of the joint's limits. It never pulls.

    `frequency` is in rad/s for the given `inertia`. The damping grows over the first `ramp` of
    travel into the stop, so that the torque does not jump on contact. It begins a `cushion` early.
    """
    assert joint.limits
    low, high = joint.limits
    excess = joint.position - clamp(joint.position, low + cushion, high - cushion)
    engaged = clamp(excess / ramp, -1, 1)
    depth = ca.fabs(excess)
    if not ca.SX(cushion).is_zero():
        depth = ca.fmax(depth - cushion, 0)
    elastic = frequency / (2 * damping) * depth
    torque = 2 * damping * inertia * frequency * (elastic + engaged * joint.rate)
    return -ca.copysign(ca.fmax(torque, 0), excess)


def one_sided(depth: Expr, damping: Expr) -> Expr:
    """The force of a contact or a line over its stiffness, given its damper's force likewise.

    Capped in proportion to depth, it does not jump on contact. It never changes its sign.
    """
    return ca.fmax(ca.fmin(depth + damping, _MAX_FORCE_RATIO * depth), 0)


def stick_slip(
    flex: Expr, slip: Expr, most: Expr, relaxation: Expr, tiny: Expr
) -> tuple[Expr, Expr]:
    """Friction up to `most`, both over the contact's stiffness, and the rate of its `flex`.

    The flex follows the `slip` velocity while the contact sticks, and dies away in the air.
    """
    sticking = flex + relaxation * slip
    friction = sticking * ca.fmin(most / norm(sticking, tiny), 1)
    return friction, (friction - flex) * (1 / relaxation)
