"""How the root link is held: free in the air, fixed, or turning on a pivot."""

from collections.abc import Sequence

import casadi as ca

from twinlift.assembly.assembly import Assembly
from twinlift.assembly.declarations import Condition, Role
from twinlift.assembly.phases import Phase, Steps
from twinlift.kernel import Expr, column
from twinlift.mechanics import rotation
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, Z, cross, vector
from twinlift.mechanics.tree import Support
from twinlift.schema import EULER, NED, XYZ

_GROUND_TOLERANCE = 1e-6
"""In metres: a hover at ground level must not crash on a rounding error."""


def _place(vehicle: Assembly, root: Link) -> None:
    vehicle.add_link(root)
    vehicle.position_W = vehicle.states_of("position", "m", Role.BASE, NED)
    vehicle.q_WB = vehicle.states_of("attitude", "", Role.BASE, "wxyz")
    vehicle.states["attitude.w"].start = 1.0
    vehicle.R_WB = rotation.rotation_matrix(vehicle.q_WB)
    vehicle.signal("euler", "rad", rotation.to_euler(vehicle.q_WB), EULER)


def _log_motion(vehicle: Assembly) -> None:
    vehicle.signal("velocity", "m/s", vehicle.velocity_W, NED)
    vehicle.signal("rate", "rad/s", vehicle.omega_B, XYZ)


def free_base(vehicle: Assembly, root: Link) -> Steps:
    _place(vehicle, root)
    vehicle.support = None
    vehicle.velocity_W = vehicle.states_of("velocity", "m/s", Role.BASE, NED)
    vehicle.omega_B = vehicle.states_of("rate", "rad/s", Role.BASE, XYZ)
    vehicle.derivative(vehicle.position_W, vehicle.velocity_W)
    vehicle.derivative(vehicle.q_WB, rotation.quaternion_rate(vehicle.q_WB, vehicle.omega_B))
    below_ground = vehicle.position_W[2] > _GROUND_TOLERANCE
    vehicle.crashes["ground"] = Condition(
        below_ground, "it met the ground, and has no landing gear"
    )
    time_per_radian = 1 / ca.norm_2(vehicle.omega_B)
    vehicle.time_scale("initial.rate", "the body's spin", time_per_radian, time_per_radian / 100)

    yield Phase.OUTPUTS
    alpha_B, proper_B = vehicle.dynamics.accelerations[root]
    vehicle.derivative(vehicle.omega_B, alpha_B)
    vehicle.derivative(vehicle.velocity_W, vehicle.R_WB @ proper_B + vehicle.gravity * vector(Z))


def fixed_base(vehicle: Assembly, root: Link) -> None:
    _place(vehicle, root)
    vehicle.support = Support(ca.SX(6, 0), ca.SX.zeros(6))
    vehicle.velocity_W = vehicle.omega_B = vector(ORIGIN)
    _log_motion(vehicle)


def pivoted_base(vehicle: Assembly, root: Link, free: Sequence[str], pivot: Expr) -> Steps:
    """Hinges of yaw, pitch and roll meet at the `pivot`; those not `free` are locked.

    The states are the three angles, and `level`: where the origin is when they are zero.
    """
    vehicle.add_link(root)
    level, pivot = vehicle.states_of("level", "m", Role.BASE, NED), vector(pivot)
    roles = {axis: Role.FREE if axis in free else Role.BASE for axis in EULER}
    angles = {axis: vehicle.state(f"euler.{axis}", "rad", roles[axis]) for axis in EULER}
    turning = column(angles[axis] for axis in free)
    rates = column(vehicle.state(f"euler.{axis}_rate", "rad/s") for axis in free)
    vehicle.derivative(turning, rates)

    vehicle.q_WB = rotation.from_euler(*angles.values())
    vehicle.R_WB = rotation.rotation_matrix(vehicle.q_WB)
    axes = {"roll": vector(rotation.X), "yaw": vehicle.R_WB[2, :].T}
    axes["pitch"] = rotation.about(rotation.X, angles["roll"]).T @ vector(rotation.Y)
    S = ca.horzcat(*(axes[axis] for axis in free))
    vehicle.omega_B = omega = S @ rates
    vehicle.position_W = level + pivot - vehicle.R_WB @ pivot
    vehicle.velocity_W = vehicle.R_WB @ cross(pivot, omega)
    alpha = ca.jtimes(omega, turning, rates)
    acceleration = cross(pivot, alpha) + cross(omega, cross(pivot, omega))
    vehicle.support = Support(ca.vertcat(S, ca.skew(pivot) @ S), ca.vertcat(alpha, acceleration))
    vehicle.signal("position", "m", vehicle.position_W, NED)
    vehicle.signal("attitude", "", vehicle.q_WB, "wxyz")
    _log_motion(vehicle)
    yield Phase.OUTPUTS
    vehicle.derivative(rates, vehicle.dynamics.support_accelerations)
