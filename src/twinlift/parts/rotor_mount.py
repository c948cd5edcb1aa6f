"""What carries a rotor: a flexible arm, up to two tilt hinges, and a nacelle."""

from typing import Annotated

import casadi as ca

from twinlift.aero.bluff_body import quadratic_drag
from twinlift.assembly import Assembly, CommandRole
from twinlift.assembly.mounting import Orientation, RigidMass, mounting
from twinlift.assembly.servo import Servo
from twinlift.kernel import Expr
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, X, Z, cross, vector
from twinlift.mechanics.springs import spring
from twinlift.schema import (
    Mass,
    NonNegative,
    Pair,
    Point,
    Quantity,
    Range,
    Table,
    Triple,
    Vector,
    key,
    require,
)
from twinlift.schema.mirror import Mirror
from twinlift.units import negated

_TILT_AXIS = (0.0, -1.0, 0.0)
"""A positive tilt turns the thrust from up toward forward."""
_REVERSED = Mirror(lambda ends: [negated(end) for end in reversed(ends)])


class SideTilt(Servo):
    """A servo whose positive direction is to the right."""

    range: Annotated[Pair, Range("rad"), _REVERSED] = key("Least and greatest angle")


class Arm(Table):
    root: Point = key("The point at which the arm bends, from the parent's origin", ORIGIN)
    mass: Mass = key("Mass of the arm, which is a uniform rod from its root to the rotor's pivot")
    stiffness: Annotated[float, Quantity("N*m/rad", above=0)] = key("Vertical bending stiffness")
    damping_ratio: NonNegative = key("Damping ratio of the arm with the nacelle on it", 0.03)

    def link(self, name: str, vehicle: Assembly, parent: Link, reach: Expr, load: Expr) -> Link:
        """A rod that bends upward for a positive angle. `load` is the mass at its end."""
        level, square = cross(Z, reach), ca.sumsqr(reach)
        axis = ca.vertsplit(level / ca.norm_2(level))
        inertia = (self.mass / 3 + load) * square
        frequency = ca.sqrt(self.stiffness / inertia)
        joint = vehicle.free_joint(f"{name}.bend", axis, frequency)
        joint.torque = spring(joint, self.stiffness, 2 * self.damping_ratio * frequency * inertia)

        # The body recoils, so the two vibrate faster together than the arm would on a wall.
        base = vehicle.inertia()
        lever = ca.sumsqr(vector(self.root) + reach - base.center) / square
        recoil = ca.sqrt(1 + lever * inertia / ca.mmin(ca.diag(base.central_tensor)))
        fastest = 1 / (frequency * recoil * ca.fmax(2 * self.damping_ratio * recoil, 1))
        vehicle.time_scale(f"{name}.stiffness", f"the bending of {name}", fastest, fastest / 5)
        rod = self.mass / 12 * (square * ca.SX.eye(3) - reach @ reach.T)
        body = RigidInertia.of(self.mass, reach / 2, rod)
        return vehicle.add_link(Link(name, parent, self.root, joint, body))


class Mount(Table):
    """The keys of a rotor that place it."""

    parent: str = key("The part that carries it", "body")
    position: Point = key("Position of the tilt pivot, from the parent's origin")
    orientation: Orientation = key("Roll, pitch and yaw; at zero, thrust is up", ORIGIN)
    offset: Point = key("Position of the hub, from the pivot, at zero tilt", ORIGIN)
    tilt: Servo | None = key("The tilt servo: 0 is thrust up, 90 deg straight ahead", None)
    side_tilt: SideTilt | None = key("A second servo, carried by `tilt`; positive is right", None)
    nacelle: RigidMass | None = key("The mass that tilts with the rotor; by default none", None)
    drag_area: Annotated[Triple, Vector("m^2", at_least=0)] = key(
        "Drag coefficient times area of the nacelle, along its axes; z is the shaft", ORIGIN
    )
    arm: Arm | None = key("An arm that bends; without it, the pivot is rigidly held", None)

    def model_post_init(self, _: object) -> None:
        if self.arm:
            level = cross(Z, vector(self.position) - vector(self.arm.root))
            cause = "an arm must reach out from its root, not only up or down"
            require(ca.sumsqr(level) > 0, cause)

    def add_drag(self, name: str, vehicle: Assembly, nacelle: Link) -> None:
        """It acts at the nacelle's centre of mass, or else the pivot, in the rotor's own wake."""
        if not (area := vector(self.drag_area)).is_zero():
            middle = self.nacelle.center_of_mass if self.nacelle else ORIGIN
            flow = vehicle.disturbance(nacelle, middle, own=f"{name}.nacelle")
            v = vehicle.free_stream_velocity(nacelle, middle) - flow
            vehicle.load(name, nacelle, quadratic_drag(vehicle.density, area, v), at=middle)

    def carrier(self, name: str, vehicle: Assembly) -> Link:
        """The link that turns with the rotor's shaft, which lies along its z axis."""
        parent, place = vehicle.link(self.parent, f"{name}.parent"), vector(self.position)
        if self.arm:
            place -= vector(self.arm.root)
            load = self.nacelle.mass if self.nacelle else 0.0
            parent = self.arm.link(f"{name}.arm", vehicle, parent, place, load)
        hinges = (
            (self.tilt, CommandRole.TILT, f"{name}.tilt", _TILT_AXIS),
            (self.side_tilt, CommandRole.SIDE_TILT, f"{name}.side_tilt", X),
        )
        joints = [
            servo.joint(vehicle, name, role, at, axis, massless=not self.nacelle)
            for servo, role, at, axis in hinges
            if servo
        ]
        turned = mounting(self.orientation)
        if len(joints) == 2:
            parent = vehicle.add_link(Link(f"{name}.yoke", parent, place, joints[0], None, turned))
            place, turned = ORIGIN, None
        joint, body = joints[-1] if joints else None, self.nacelle.body if self.nacelle else None
        return vehicle.add_link(Link(name, parent, place, joint, body, turned))
