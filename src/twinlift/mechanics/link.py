"""The links of a tree, the joints between them, and how each link moves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.kernel import Expr
from twinlift.mechanics.inertia import MASSLESS, RigidInertia
from twinlift.mechanics.rotation import ORIGIN, about, cross, matrix, vector


@dataclass(eq=False)
class Joint:
    """A hinge or slider, along a unit axis through its link's origin.

    With an `acceleration` it is driven: an actuator prescribes its motion and the tree takes the
    reaction. Without one it is free, and moves under `torque` and the loads beyond it.
    """

    name: str
    axis: Sequence[Expr]
    position: Expr
    rate: Expr
    acceleration: Expr = None
    torque: Expr = 0.0
    armature: Expr = 0.0
    """Inertia that only this joint feels, such as a geared rotor's."""
    sliding: bool = False
    zero: float = 0.0
    """For a model's joint: the turn from the pose in its file to where `position` is zero."""
    limits: tuple[Expr, Expr] | None = None
    """Where its stops are, for exports and pictures."""
    middle: Expr = 0.0
    """For a hinge that swings to and fro: the angle that it usually swings about."""
    follows: Sequence[tuple["Joint", Expr]] = ()
    """For a driven joint: the joints that move it, each with the ratio of this rate to that one.

    They bear its load. Its `acceleration` leaves out that which the free ones among them cause.
    """

    @property
    def free(self) -> bool:
        return self.acceleration is None

    def motion(self, amount: Expr) -> tuple[Expr, Expr]:
        """The angular and linear parts of moving along the joint."""
        along, none = amount * vector(self.axis), vector(ORIGIN)
        return (none, along) if self.sliding else (along, none)


class Link:
    """A rigid body with its frame L. Its vectors are in its own axes unless they say otherwise."""

    def __init__(
        self,
        name: str,
        parent: "Link | None" = None,
        offset: Sequence[Expr] = ORIGIN,
        joint: Joint | None = None,
        inertia: RigidInertia | None = None,
        mounting: Expr = None,
    ) -> None:
        """`offset` and `mounting` place the frame in its parent's, with the joint at zero."""
        self.name, self.parent, self.joint = name, parent, joint
        self.offset = vector(offset)
        self.mounting = ca.SX.eye(3) if mounting is None else matrix(mounting)
        self.inertia = inertia or MASSLESS
        self.torque, self.force = vector(ORIGIN), vector(ORIGIN)
        self.spin, self.spin_rate = vector(ORIGIN), vector(ORIGIN)
        """Angular momentum of the rotors that turn within this link, and its rate of change."""
        self.fluid_inertia: Expr = None
        """Added mass: a 6 x 6 matrix on the angular and then the origin's acceleration."""
        self._composites: dict[tuple[RigidInertia, ...], RigidInertia] = {}
        self.R_PL, self.p_PL = self.mounting, self.offset
        if joint and joint.sliding:
            self.p_PL = self.offset + self.mounting @ joint.motion(joint.position)[1]
        elif joint:
            self.R_PL = self.mounting @ about(joint.axis, joint.position)

    def chain(self) -> Iterator["Link"]:
        """This link and its ancestors, without the root."""
        link = self
        while link.parent:
            yield link
            link = link.parent

    def apply(self, force: Expr, torque: Expr) -> None:
        """Add an external force at the origin, and a torque."""
        self.force, self.torque = self.force + force, self.torque + torque

    def added_to(self, rest: RigidInertia, own: RigidInertia) -> RigidInertia:
        """A body in the parent's frame, with one in this frame. Many parts ask for the same sum."""
        if (rest, own) not in self._composites:
            self._composites[rest, own] = rest + own.moved(self.R_PL, self.p_PL)
        return self._composites[rest, own]

    def inherit(self, angular: Expr, linear: Expr) -> tuple[Expr, Expr]:
        """Carry a motion of the parent's frame to this one, as if the joint were locked."""
        return self.R_PL.T @ angular, self.R_PL.T @ (linear + cross(angular, self.p_PL))

    def pass_on(self, torque: Expr, force: Expr) -> tuple[Expr, Expr]:
        """Carry a torque and a force at this origin to the parent's frame."""
        force_P = self.R_PL @ force
        return self.R_PL @ torque + cross(self.p_PL, force_P), force_P

    def wrench_at_root(self, torque: Expr, force: Expr) -> tuple[Expr, Expr]:
        for link in self.chain():
            torque, force = link.pass_on(torque, force)
        return torque, force

    def to_root(self, v: Expr) -> Expr:
        """A direction in the root's axes."""
        return self.wrench_at_root(vector(ORIGIN), vector(v))[1]

    def point_in_root(self, point: Expr = ORIGIN) -> Expr:
        point = vector(point)
        for link in self.chain():
            point = link.p_PL + link.R_PL @ point
        return point

    def twist(
        self, omega_root: Expr, velocity_root: Expr, root: "Link | None" = None
    ) -> tuple[Expr, Expr]:
        """Angular velocity and the origin's velocity, given the root's or another ancestor's."""
        if not self.parent or self is root:
            return omega_root, velocity_root
        omega, velocity = self.inherit(*self.parent.twist(omega_root, velocity_root, root))
        if self.joint:
            turn, slide = self.joint.motion(self.joint.rate)
            return omega + turn, velocity + slide
        return omega, velocity

    @cached_property
    def R_root(self) -> Expr:
        """The matrix from this link's axes to the root's."""
        return self.parent.R_root @ self.R_PL if self.parent else ca.SX.eye(3)
