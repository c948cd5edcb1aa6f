"""Where a wing lies on a link, in whatever axes the link has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.aero.planform import Planform
from twinlift.aero.quasi_steady import AerodynamicLoad, Flow
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, Direction, cross, vector


@dataclass(frozen=True)
class Surface:
    """Its directions are unit vectors at right angles, in the link's axes."""

    link: Link
    planform: Planform
    span: Direction
    """Along the feathering axis, toward the tip."""
    leading: Direction
    """Toward the leading edge."""
    feather: Joint | None = None
    """The joint that turns it about its span."""
    pivot: Direction = ORIGIN
    """The point of the feathering axis from which stations are measured."""
    mount: Link | None = None
    """The link that carries its drives; by default the root."""
    stroke: Link | None = None
    """The link whose hinge sweeps it."""
    panels: tuple["Surface", ...] = ()
    """If it twists: its strips, from the root. Each turns about the span on a link of its own."""
    twist: Joint | None = None
    """The angle of its tip from its root, which the panels follow."""
    profile: Callable[[Expr], Expr] | None = None
    """The share of that angle at each station."""
    shares: tuple[Expr, ...] = ()
    """The share of each panel."""

    def twist_at(self, station: Expr) -> Expr:
        return self.profile(station) * self.twist.position if self.twist and self.profile else 0.0

    @property
    def plates(self) -> tuple["Surface", ...]:
        """The flat pieces that it consists of."""
        return self.panels or (self,)

    @cached_property
    def axis(self) -> Expr:
        """The span, pointing the way that the feathering joint's axis does."""
        span = vector(self.span)
        return ca.sign(ca.dot(span, vector(self.feather.axis))) * span if self.feather else span

    @cached_property
    def normal(self) -> Expr:
        """Positive feathering swings the trailing edge away from it."""
        return cross(self.axis, self.leading)

    def point(self, station: Expr, ahead: Expr = 0.0) -> Expr:
        return vector(self.pivot) + station * vector(self.span) + ahead * vector(self.leading)

    def flow(self, omega: Expr, velocity: Expr, still: Expr) -> Flow:
        """From the link's angular velocity, and its origin's velocity through the air."""
        n1, c1 = ca.vertsplit(self.components(cross(omega, self.span)))
        n0, c0 = ca.vertsplit(self.components(velocity + cross(omega, self.pivot)))
        return Flow(n1, n0, c1, c0, ca.dot(omega, self.axis), still)

    def components(self, v: Expr) -> Expr:
        """The parts of a vector along the normal, and toward the leading edge."""
        return ca.vertcat(ca.dot(v, self.normal), ca.dot(v, vector(self.leading)))

    def flapping(self) -> tuple[Expr, Expr]:
        """The link's angular velocity and its origin's velocity, relative to the mount."""
        return self.link.twist(vector(ORIGIN), vector(ORIGIN), self.mount)

    def wrench(self, load: AerodynamicLoad) -> tuple[Expr, Expr]:
        """The force, and the torque about the link's origin."""
        normal, leading = self.normal, vector(self.leading)
        force = -load.force * normal - load.edgewise * leading
        spanwise = cross(self.span, -load.span_moment * normal - load.edgewise_moment * leading)
        return force, spanwise + load.chord_moment * self.axis + cross(self.pivot, force)

    def load(self, force: Expr, torque: Expr) -> AerodynamicLoad:
        """The inverse of `wrench`, for a force along the normal."""
        torque = torque - cross(self.pivot, force)
        span_moment = ca.dot(torque, cross(self.normal, self.span))
        return AerodynamicLoad(-ca.dot(force, self.normal), span_moment, ca.dot(torque, self.axis))

    def spatial(self, mass: Expr) -> Expr:
        """A mass matrix on `n0`, `n1` and the pitch rate, as one on the link's twist."""
        twist = ca.SX.sym("twist", 6)
        flow = self.flow(twist[:3], twist[3:], 0)
        J = ca.jacobian(ca.vertcat(flow.n0, flow.n1, flow.pitch_rate), twist)
        return ca.densify(J.T @ mass @ J)
