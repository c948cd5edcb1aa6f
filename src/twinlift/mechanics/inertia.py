"""The mass of a rigid body and how it is spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.kernel import Expr
from twinlift.mechanics.rotation import ORIGIN, cross, matrix, vector


@dataclass(frozen=True, eq=False)
class RigidInertia:
    """Mass, first moment and rotational inertia, about a frame's origin and in its axes."""

    mass: Expr
    moment: Expr
    tensor: Expr

    @staticmethod
    def of(
        mass: Expr = 0.0, center: Sequence[Expr] = ORIGIN, tensor: Expr = (ORIGIN,) * 3
    ) -> "RigidInertia":
        """From a centre of mass, and the inertia about that centre."""
        central = RigidInertia(ca.SX(mass), vector(ORIGIN), matrix(tensor))
        return central.moved(ca.SX.eye(3), vector(center))

    def __add__(self, other: "RigidInertia") -> "RigidInertia":
        return RigidInertia(
            self.mass + other.mass, self.moment + other.moment, self.tensor + other.tensor
        )

    def moved(self, R_PL: Expr, p_PL: Expr) -> "RigidInertia":
        """The same body, known in frame L, as seen from frame P."""
        moment = R_PL @ self.moment
        p, h = ca.skew(p_PL), ca.skew(moment)
        tensor = R_PL @ self.tensor @ R_PL.T - (p @ h + h @ p + self.mass * (p @ p))
        symmetric = ca.triu2symm(ca.triu(ca.densify(tensor)))
        return RigidInertia(self.mass, moment + self.mass * p_PL, symmetric)

    def times(self, angular: Expr, linear: Expr) -> tuple[Expr, Expr]:
        """Angular and linear momentum from velocities, or torque and force from accelerations."""
        return (
            self.tensor @ angular + cross(self.moment, linear),
            self.mass * linear + cross(angular, self.moment),
        )

    @property
    def spatial(self) -> Expr:
        """The 6 x 6 matrix of `times`."""
        h = ca.skew(self.moment)
        return ca.blockcat([[self.tensor, h], [h.T, self.mass * ca.SX.eye(3)]])

    @cached_property
    def center(self) -> Expr:
        return self.moment / self.mass

    @cached_property
    def central_tensor(self) -> Expr:
        return self.moved(ca.SX.eye(3), -self.center).tensor

    @property
    def gyration(self) -> Expr:
        """The root-mean-square distance of its mass from the centre of mass."""
        return ca.sqrt(ca.trace(self.central_tensor) / (2 * self.mass))


MASSLESS = RigidInertia.of()
