"""The induced flow of flapping wings: where it lies, and which wings share it."""

from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp, ramp
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, about, norm, vector
from twinlift.parts.wing.surface import Surface

_JOINED, _APART = 0.5, 1.0
"""Gaps between two wings' roots, in wing lengths. They are those of fixed wings."""


def _carried(point: Expr, start: Link, frame: Link | None, shifted: bool = True) -> Expr:
    """A link's point or direction in an ancestor's axes, with each hinge in mid-swing."""
    for link in start.chain():
        if link is frame:
            break
        if link.joint and not link.joint.sliding:
            point = about(link.joint.axis, link.joint.middle) @ point
        point = shifted * link.offset + link.mounting @ point
    return point


@dataclass(frozen=True, eq=False)
class Wake:
    """A column of air behind one wing. Vectors are in the axes of the `mount`."""

    surface: Surface
    mount: Link
    inflow: Expr
    """The mean induced velocity."""
    mount_velocity: tuple[Expr, Expr]
    """The mount's angular velocity, and its origin's velocity through the free stream."""
    still: Expr
    acts: bool
    """False for a wing whose loads are only logged."""

    @cached_property
    def axes(self) -> Expr:
        """The matrix from the wing's axes to the mount's."""
        R = ca.SX.eye(3)
        for link in self.surface.link.chain():
            if link is self.mount:
                break
            R = link.R_PL @ R
        return R

    def at_rest(self, station: Expr, frame: Link | None = None) -> Expr:
        """A point of the feathering axis at mid-stroke, by default in root axes."""
        return _carried(self.surface.point(station), self.surface.link, frame)

    @cached_property
    def stroke_axis(self) -> Expr:
        """At mid-stroke. It is zero for a wing that no hinge sweeps."""
        link = self.surface.stroke
        if not (link and link.joint):
            return vector(ORIGIN)
        return _carried(vector(link.joint.axis), link, self.mount, shifted=False)

    @cached_property
    def center(self) -> Expr:
        wing = self.surface.planform
        return self.at_rest(wing.root_offset + wing.length / 2, self.mount)

    @cached_property
    def travel(self) -> Expr:
        """The velocity of the centre through the free stream."""
        omega, velocity = self.mount_velocity
        return velocity + ca.cross(omega, self.center)

    def profile(self, point: Expr) -> Expr:
        """The flow at a point, as a multiple of that at the wing.

        It doubles far downstream and dies away upstream, as on the axis of a rotor. It has fallen
        to a half at the wing's root, so a pair's columns add up to one even stream.
        """
        wing, stream, offset = self.surface.planform, self.inflow - self.travel, point - self.center
        radius = wing.length / 2 + clamp(wing.root_offset, 0, wing.length / 2)
        behind = ca.dot(offset, stream) / norm(stream, self.still)
        aside = (ca.sumsqr(offset) - behind**2) / radius**2
        return (1 + behind / ca.sqrt(behind**2 + radius**2)) / (1 + aside**2)


class Wakes(dict[str, Wake]):
    """A vehicle's wakes, by the name of their wing."""

    def feathers(self, joint: Joint) -> bool:
        """Whether this joint feathers a wing that has a wake."""
        return any(wake.surface.feather is joint for wake in self.values())

    def opposite(self, name: str, other: str) -> Expr:
        """1 for wings that point to opposite sides, and 0 for wings on one side."""
        first, second = (self[n].at_rest(1.0) - self[n].at_rest(0.0) for n in (name, other))
        return clamp(0.5 - 2 * ca.dot(first, second), 0, 1)

    def shared_flow(self, name: str) -> Expr:
        """What the other wings on its side induce at a wing. Those opposite count in `spans`."""
        own, flow_B = self[name], vector(ORIGIN)
        center_B = own.mount.point_in_root(own.center)
        for other, wake in self.items():
            if other != name and wake.acts:
                R, origin = wake.mount.R_root, wake.mount.point_in_root()
                induced = R @ wake.inflow * wake.profile(R.T @ (center_B - origin))
                flow_B += (1 - self.opposite(name, other)) * induced
        return own.mount.R_root.T @ flow_B

    def spans(self, name: str) -> Expr:
        """The span of the lifting surface that a wing is part of, in lengths of that wing."""
        wing, most = self[name].surface.planform, 0.0
        for other in (other for other in self if other != name):
            partner = self[other].surface.planform
            between = self[name].at_rest(wing.root_offset) - self[other].at_rest(
                partner.root_offset
            )
            gap = norm(between / wing.length, 1e-9)
            joined = self.opposite(name, other) * ramp(gap, _APART, _JOINED)
            most = ca.fmax(most, joined * (gap + partner.length / wing.length))
        return 1 + most
