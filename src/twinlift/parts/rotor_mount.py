"""What carries a rotor: a springy arm, up to two tilt hinges, and a nacelle."""

from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.assembly.mounting import Orientation, mounting
from twinlift.assembly.servo import Servo
from twinlift.kernel import Expr
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, X, Z, cross, vector
from twinlift.mechanics.springs import spring
from twinlift.schema import Mass, Pair, Point, Quantity, Range, Table, Tensor, key, require
from twinlift.schema.mirror import Mirror
from twinlift.units import negated

_TILT_AXIS = (0.0, -1.0, 0.0)
"""A positive tilt turns the thrust from up toward forward."""
_REVERSED = Mirror(lambda ends: [negated(end) for end in reversed(ends)])


class SideTilt(Servo):
    range: Annotated[Pair, Range("rad"), _REVERSED] = key("Least and greatest angle")


class Nacelle(Table):
    mass: Mass = key("Of all that tilts, with its motor and propeller")
    center_of_mass: Point = key("From the pivot, at zero tilt", ORIGIN)
    inertia: Tensor = key("About its centre of mass, at zero tilt")

    @property
    def body(self) -> RigidInertia:
        return RigidInertia.of(self.mass, self.center_of_mass, self.inertia)


class Arm(Table):
    root: Point = key("Where it bends, from the parent's origin", ORIGIN)
    mass: Mass = key("Of the arm, a uniform rod from its root to the rotor's pivot")
    stiffness: Annotated[float, Quantity("N*m/rad", above=0)] = key("Against bending up and down")
    damping_ratio: Annotated[float, Quantity(at_least=0)] = key("With the nacelle on it", 0.03)

    def link(self, name: str, vehicle: Assembly, parent: Link, reach: Expr, load: Expr) -> Link:
        """A rod that bends upward for a positive angle. `load` is the mass at its end."""
        level, square = cross(Z, reach), ca.sumsqr(reach)
        axis = ca.vertsplit(level / ca.norm_2(level))
        inertia = (self.mass / 3 + load) * square
        frequency = ca.sqrt(self.stiffness / inertia)
        joint = vehicle.free_joint(f"{name}.bend", axis, typical_rate=frequency)
        joint.torque = spring(joint, self.stiffness, 2 * self.damping_ratio * frequency * inertia)

        # The body recoils, so the two ring faster together than the arm would on a wall.
        base = vehicle.inertia()
        lever = ca.sumsqr(vector(self.root) + reach - base.center) / square
        recoil = ca.sqrt(1 + lever * inertia / ca.mmin(ca.diag(base.central_tensor)))
        radian = 1 / (frequency * recoil * ca.fmax(2 * self.damping_ratio * recoil, 1))
        vehicle.time_scale(f"{name}.stiffness", f"the bending of {name}", radian, radian / 5)
        rod = self.mass / 12 * (square * ca.SX.eye(3) - reach @ reach.T)
        body = RigidInertia.of(self.mass, reach / 2, rod)
        return vehicle.add_link(Link(name, parent, self.root, joint, body))


class Mount(Table):
    """The keys of a rotor that place it."""

    parent: str = key("The part that carries it", "body")
    position: Point = key("The tilt pivot")
    orientation: Orientation = key(
        "Roll, pitch and yaw of the mount; at zero, thrust is up", ORIGIN
    )
    offset: Point = key("From the pivot to the hub, at zero tilt", ORIGIN)
    tilt: Servo | None = key("The tilt servo: 0 is thrust up, 90 deg straight ahead", None)
    side_tilt: SideTilt | None = key("A second servo, beyond the first; positive is right", None)
    nacelle: Nacelle | None = key("The mass that tilts; without it, none does", None)
    arm: Arm | None = key("An arm that bends; without it, the pivot is rigidly held", None)

    def model_post_init(self, _: object) -> None:
        if self.arm:
            level = cross(Z, vector(self.position) - vector(self.arm.root))
            require(
                ca.sumsqr(level) > 0, "an arm must reach out from its root, not only up or down"
            )

    def carrier(self, name: str, vehicle: Assembly) -> Link:
        """The link that turns with the rotor's shaft, which lies along its z axis."""
        parent, place = vehicle.link(self.parent, f"{name}.parent"), vector(self.position)
        if self.arm:
            place -= vector(self.arm.root)
            load = self.nacelle.mass if self.nacelle else 0.0
            parent = self.arm.link(f"{name}.arm", vehicle, parent, place, load)
        hinges = {f"{name}.tilt": (self.tilt, _TILT_AXIS), f"{name}.side_tilt": (self.side_tilt, X)}
        joints = [
            servo.joint(vehicle, at, at, axis, massless=not self.nacelle)
            for at, (servo, axis) in hinges.items()
            if servo
        ]
        turned = mounting(self.orientation)
        if len(joints) == 2:
            parent = vehicle.add_link(Link(f"{name}.yoke", parent, place, joints[0], None, turned))
            place, turned = ORIGIN, None
        joint, body = joints[-1] if joints else None, self.nacelle.body if self.nacelle else None
        return vehicle.add_link(Link(name, parent, place, joint, body, turned))
