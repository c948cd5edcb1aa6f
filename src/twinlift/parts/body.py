"""The rigid body at the root of the vehicle."""

from collections.abc import Iterable

import casadi as ca

from twinlift.assembly import Assembly, Order, Part, Role
from twinlift.assembly.assembly import NED, XYZ
from twinlift.assembly.declarations import Condition
from twinlift.kernel import Expr, column
from twinlift.mechanics import rotation
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, Z, vector
from twinlift.mechanics.tree import Dynamics
from twinlift.schema import Mass, Point, Tensor, key

_GROUND_TOLERANCE = 1e-6
"""In metres: a hover at ground level must not crash on a rounding error."""


class Body(Part):
    """The rigid body that carries everything else. Its axes are forward, right, down."""

    table, implied, order = "body", True, Order.BODY

    mass: Mass = key("Mass, without the parts that state their own")
    inertia: Tensor = key("About the centre of mass: three moments, or a 3 x 3 matrix")
    center_of_mass: Point = key("From the body's origin", ORIGIN)
    fixed: bool = key("Whether the body is bolted to a stand", False)

    def build(self, name: str, vehicle: Assembly) -> None:
        inertia = RigidInertia.of(self.mass, self.center_of_mass, self.inertia)
        add_root(vehicle, Link(name, inertia=inertia), floating=not self.fixed)


def add_root(vehicle: Assembly, root: Link, floating: bool) -> None:
    """Give the first link its place in the world and, if it floats, its equations of motion."""

    def states(name: str, unit: str, components: Iterable[str]) -> Expr:
        return column(vehicle.state(f"{name}.{c}", unit, Role.BASE) for c in components)

    vehicle.add_link(root)
    vehicle.floating = floating
    vehicle.position_W = states("position", "m", NED)
    vehicle.q_WB = states("attitude", "", "wxyz")
    vehicle.states["attitude.w"].start = 1.0
    vehicle.R_WB = rotation.rotation_matrix(vehicle.q_WB)
    vehicle.signal("euler", "rad", rotation.to_euler(vehicle.q_WB), ("roll", "pitch", "yaw"))
    if not floating:
        vehicle.velocity_W = vehicle.omega_B = vector(ORIGIN)
        vehicle.signal("velocity", "m/s", vehicle.velocity_W, NED)
        vehicle.signal("rate", "rad/s", vehicle.omega_B, XYZ)
        return

    vehicle.velocity_W = states("velocity", "m/s", NED)
    vehicle.omega_B = states("rate", "rad/s", XYZ)
    vehicle.derivative(vehicle.position_W, vehicle.velocity_W)
    vehicle.derivative(vehicle.q_WB, rotation.quaternion_rate(vehicle.q_WB, vehicle.omega_B))
    vehicle.crashes["ground"] = Condition(
        vehicle.position_W[2] > _GROUND_TOLERANCE, "it met the ground, and has no landing gear"
    )
    radian = 1 / ca.norm_2(vehicle.omega_B)
    vehicle.time_scale("initial.rate", "the body's spin", radian, radian / 100)

    def accelerate(dynamics: Dynamics) -> None:
        alpha_B, proper_B = dynamics.accelerations[root]
        vehicle.derivative(vehicle.omega_B, alpha_B)
        acceleration_W = vehicle.R_WB @ proper_B + vehicle.gravity * vector(Z)
        vehicle.derivative(vehicle.velocity_W, acceleration_W)

    vehicle.when_solved.append(accelerate)
