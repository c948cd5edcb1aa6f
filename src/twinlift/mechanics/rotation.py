"""Vectors, rotation matrices and unit quaternions (scalar first), over symbols."""

import math
from collections.abc import Sequence
from types import ModuleType

import casadi as ca

from twinlift.kernel import Expr, column

Direction = Sequence[Expr]

X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
ORIGIN = (0.0, 0.0, 0.0)


def vector(values: Sequence[Expr] | Expr) -> Expr:
    """A dense symbolic column, from a sequence or from one that is a column already."""
    stacked = values if isinstance(values, ca.SX) else column(values)
    return +stacked if stacked.is_dense() else ca.densify(stacked)  # Either makes a copy.


def matrix(rows: Sequence[Sequence[Expr]] | Expr) -> Expr:
    if isinstance(rows, ca.SX):
        return rows
    return ca.vertcat(*(vector(row).T for row in rows))


def cross(a: Expr, b: Expr) -> Expr:
    return ca.cross(vector(a), vector(b))


def norm(v: Expr, floor: Expr) -> Expr:
    """A length that never falls below `floor`, and so has a derivative at zero."""
    return ca.sqrt(ca.sumsqr(v) + floor**2)


def acceleration_at(point: Expr, origin: Expr, alpha: Expr, omega: Expr) -> Expr:
    """Of a point of a rigid body, from the acceleration of its `origin` and from its rotation."""
    return origin + cross(alpha, point) + cross(omega, cross(omega, point))


def nearest_turn(angle: Expr, other: Expr = 0.0) -> Expr:
    """The same direction as `angle`, within half a turn of the other angle."""
    return angle - math.tau * ca.floor(angle * (1 / math.tau) + (0.5 - other * (1 / math.tau)))


def about(axis: Sequence[Expr] | Expr, angle: Expr) -> Expr:
    """The matrix that turns vectors by `angle` about a unit axis (Rodrigues)."""
    a = vector(axis)
    along = a @ a.T
    return along + ca.cos(angle) * (ca.SX.eye(3) - along) + ca.sin(angle) * ca.skew(a)


def rotation_matrix(q: Expr) -> Expr:
    """`R_WB` from the attitude of B in W."""
    return matrix(rotation_rows(*ca.vertsplit(q)))


def rotation_rows(w: Expr, x: Expr, y: Expr, z: Expr) -> list[list[Expr]]:
    """Its entries. The parts of the quaternion may also be NumPy arrays, as in a log."""
    x2, y2, z2 = 2 * x, 2 * y, 2 * z
    return [
        [1 - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2],
        [x * y2 + w * z2, 1 - x * x2 - z * z2, y * z2 - w * x2],
        [x * z2 - w * y2, y * z2 + w * x2, 1 - x * x2 - y * y2],
    ]


def multiply(p: Expr, q: Expr) -> Expr:
    return ca.vertcat(
        p[0] * q[0] - ca.dot(p[1:], q[1:]), p[0] * q[1:] + q[0] * p[1:] + cross(p[1:], q[1:])
    )


def conjugate(q: Expr) -> Expr:
    return ca.vertcat(q[0], -q[1:])


def quaternion_rate(q_WB: Expr, omega_B: Expr) -> Expr:
    return multiply(q_WB, ca.vertcat(0, 0.5 * omega_B))


def renormalised(q: Expr) -> Expr:
    """One Newton step toward unit length, which is exact to rounding after a small drift."""
    return q * (1.5 - 0.5 * ca.sumsqr(q))


def quaternion_about(axis: Sequence[Expr], angle: Expr) -> Expr:
    return ca.vertcat(ca.cos(angle / 2), ca.sin(angle / 2) * vector(axis))


def from_euler(roll: Expr, pitch: Expr, yaw: Expr) -> Expr:
    """The attitude reached by yawing, then pitching, then rolling."""
    heading = multiply(quaternion_about(Z, yaw), quaternion_about(Y, pitch))
    return multiply(heading, quaternion_about(X, roll))


def to_euler(q: Expr) -> Expr:
    """Roll, pitch and yaw. Straight up or down, only their sum or difference has a meaning."""
    return ca.vertcat(*euler_angles(rotation_rows(*ca.vertsplit(q))))


def euler_angles(R: Sequence[Sequence[Expr]], library: ModuleType = ca) -> tuple[Expr, Expr, Expr]:
    """From `rotation_rows`. For arrays, the `library` is NumPy."""
    pitch = library.arcsin(library.fmin(library.fmax(-R[2][0], -1), 1))
    return library.arctan2(R[2][1], R[2][2]), pitch, library.arctan2(R[1][0], R[0][0])


def perturbed(q: Expr, angles: Expr) -> Expr:
    """The attitude `q` turned by three small error angles about its own axes."""
    turn = ca.vertcat(1, angles / 2)
    return multiply(q, turn / ca.norm_2(turn))


def error_angles(reference: Expr, q: Expr) -> Expr:
    """The inverse of `perturbed`."""
    turn = multiply(conjugate(reference), q)
    return 2 * turn[1:] / turn[0]
