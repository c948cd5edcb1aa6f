"""Turn a mission's setpoints, which may jump, into a path that the vehicle can follow."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import NED
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import norm


@dataclass(frozen=True)
class Reference:
    """Where the vehicle should be now, in world axes."""

    position: Expr
    velocity: Expr
    acceleration: Expr


def shortened(v: Expr, most: Expr) -> Expr:
    """The vector, no longer than `most`."""
    return v * (most / ca.fmax(norm(v, 1e-12), most))


def shaped(law: Law, bandwidth: Expr, max_speed: Expr, max_acceleration: Expr) -> Reference:
    """A critically damped pursuit of the setpoint, logged as `wanted.position` and `.velocity`.

    A smooth setpoint that comes with its velocity and acceleration is followed without lag.
    """
    position = law.state("reference.position", law.measure("position", NED), NED, "m")
    velocity = law.state("reference.velocity", law.measure("velocity", NED), NED, "m/s")
    gap = (law.wanted("position", NED) - position) * law.wanted("holds_position")
    # No faster than the speed from which half the acceleration can stop it within the gap.
    braking = ca.sqrt(max_acceleration * norm(gap, 1e-6))
    closing = shortened(bandwidth / 2 * gap, ca.fmin(max_speed, braking))
    pull = 2 * bandwidth * (law.wanted("velocity", NED) + closing - velocity)
    acceleration = law.wanted("acceleration", NED) + shortened(pull, max_acceleration)
    law.update(position, position + law.period * (velocity + law.period / 2 * acceleration))
    law.update(velocity, velocity + law.period * acceleration)
    law.signal("wanted.position", "m", position, NED)
    law.signal("wanted.velocity", "m/s", velocity, NED)
    return Reference(position, velocity, acceleration)
