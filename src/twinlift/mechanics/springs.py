"""Torques that act within a joint."""

import casadi as ca

from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint
from twinlift.mechanics.rotation import clamp


def spring(joint: Joint, stiffness: Expr, damping: Expr, rest: Expr = 0.0) -> Expr:
    return -stiffness * (joint.position - rest) - damping * joint.rate


def stop(
    joint: Joint,
    low: Expr,
    high: Expr,
    inertia: Expr,
    frequency: Expr,
    ramp: Expr,
    damping_ratio: float = 1.0,
) -> Expr:
    """A damped spring beyond each end of a range. It pushes and never pulls.

    `frequency` is in rad/s for the given `inertia`. The damping grows over the first `ramp` of
    travel into the stop, so that the torque does not jump on contact.
    """
    excess = joint.position - clamp(joint.position, low, high)
    engaged = clamp(excess / ramp, -1, 1)
    drag = 2 * damping_ratio
    push = drag * inertia * frequency * (frequency / drag * ca.fabs(excess) + engaged * joint.rate)
    return -ca.copysign(ca.fmax(push, 0), excess)
