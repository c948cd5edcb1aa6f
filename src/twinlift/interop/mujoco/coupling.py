"""A vehicle's states and loads, written in terms of MuJoCo's arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import casadi as ca
import mujoco
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, Expr, column
from twinlift.kernel.block import named
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, cross, multiply, vector
from twinlift.plant.vehicle import Vehicle
from twinlift.readers.model.robot import Robot
from twinlift.schema import NED, XYZ

FLIP = np.diag([1.0, -1.0, -1.0])
"""Between north, east, down and MuJoCo's world, either way. Likewise for a body's axes."""


def quaternion(matrix: Array) -> Array:
    result = np.empty(4)
    mujoco.mju_mat2Quat(result, np.ravel(matrix).astype(float))
    return result


@dataclass(frozen=True, eq=False)
class BodyFrame:
    """Where a link's frame lies in a MuJoCo body, which is known by name or by number."""

    body: str | int
    R_KL: Array
    p_KL: Array


@dataclass(frozen=True, eq=False)
class JointMapping:
    """The MuJoCo joint that stands for one of ours. It may turn the other way."""

    joint: str | int
    sign: float = 1.0
    zero: float = 0.0
    """Our angle counts from this turn, in our sense, past the pose that the model is drawn in."""


@dataclass(frozen=True)
class ModelMapping:
    frames: dict[Link, BodyFrame]
    hinges: dict[Joint, JointMapping]

    @staticmethod
    def of(vehicle: Vehicle, robot: Robot, by_name: bool) -> "ModelMapping":
        """Map the links that a vehicle takes from an imported model."""
        mapping = ModelMapping({}, {})
        for limb in robot.limbs:
            link, axle = vehicle.links[limb.link], limb.axle
            if limb.is_body:
                body = limb.name if by_name else limb.id
                mapping.frames[link] = BodyFrame(body, limb.R_KL, limb.p_KL)
            if axle and link.joint:
                sign = axle.sense(link.joint.axis)
                joint = axle.name if by_name else axle.id
                mapping.hinges[link.joint] = JointMapping(joint, sign, link.joint.zero)
        return mapping


class Coupling:
    """Symbols for a compiled model's `qpos` and `qvel`, and what follows from them."""

    def __init__(self, vehicle: Vehicle, model: Any, mapping: ModelMapping) -> None:
        self.vehicle, self.model, self.mapping = vehicle, model, mapping
        self.qpos, self.qvel = ca.SX.sym("qpos", model.nq), ca.SX.sym("qvel", model.nv)
        self.root = mapping.frames[vehicle.root]
        self.root_body = model.body(self.root.body)

    def dof(self, joint: Joint) -> int:
        return int(self.model.joint(self.mapping.hinges[joint].joint).dofadr[0])

    def motion(self, joint: Joint) -> tuple[Expr, Expr]:
        """The position and rate that MuJoCo has for a joint."""
        hinge = self.mapping.hinges[joint]
        view = self.model.joint(hinge.joint)
        position = self.qpos[int(view.qposadr[0])] - float(view.qpos0[0])
        return hinge.sign * position - hinge.zero, hinge.sign * self.qvel[self.dof(joint)]

    def states(self) -> dict[str, Expr]:
        """The states that MuJoCo integrates."""
        states = dict(self._root_states()) if self.vehicle.floating else {}
        for joint in self.mapping.hinges:
            if joint.free:
                names = joint.position.name(), joint.rate.name()
                states |= zip(names, self.motion(joint), strict=True)
        return states

    def _root_states(self) -> Iterator[tuple[str, Expr]]:
        free = self.model.joint(int(self.root_body.jntadr[0]))
        pose = self.qpos[int(free.qposadr[0]) :][:7]
        twist = self.qvel[int(free.dofadr[0]) :][:6]
        q_WM, q_KB = vector(quaternion(FLIP)), vector(quaternion(self.root.R_KL))
        for name, components, values in (
            ("position", NED, FLIP @ pose[:3]),
            ("attitude", "wxyz", multiply(multiply(q_WM, pose[3:]), q_KB)),
            ("velocity", NED, FLIP @ twist[:3]),
            ("rate", XYZ, self.root.R_KL.T @ twist[3:]),
        ):
            yield from named(name, components, values)

    def own_states(self, step: Expr) -> dict[str, Expr]:
        """The states that MuJoCo does not integrate, after one Euler step."""
        theirs, states = self.states(), self.vehicle.states
        return {
            name: state.symbol + step * state.derivative
            for name, state in states.items()
            if name not in theirs and state.role is not Role.BASE
            if not ca.SX(state.derivative).is_zero()
        }

    def applied(self, added_mass: Mapping[Link, Expr]) -> Expr:
        """`xfrc_applied`: the loads, and the gyroscopic torque of whatever spins within a link.

        A link with no body of its own hands its load on. Other bodies' rows are left alone.
        """
        none, frames = vector(ORIGIN), self.mapping.frames
        totals: dict[Link, Expr] = {}
        for link in self.vehicle.links.values():
            precession = cross(self.vehicle.air_twist(link)[0], link.spin)
            wrench = link.torque - link.spin_rate - precession, link.force
            if link in added_mass:
                wrench = wrench[0] + added_mass[link][:3], wrench[1] + added_mass[link][3:]
            while link not in frames and link.parent:
                link, wrench = link.parent, link.pass_on(*wrench)
            totals[link] = totals.get(link, ca.vertcat(none, none)) + column(wrench)
        rows = ca.SX(6 * self.model.nbody, 1)
        for link, total in totals.items():
            if total.is_zero():
                continue
            body_frame, body = frames[link], self.model.body(frames[link].body)
            center = np.round((body.ipos - body_frame.p_KL) @ body_frame.R_KL, 13)
            force, torque = total[3:], total[:3] - cross(center, total[3:])
            rows[6 * body.id : 6 * body.id + 6] = ca.densify(
                column(FLIP @ self.vehicle.to_world(link, v) for v in (force, torque))
            )
        return rows


def arrays(data: Any, *names: str) -> dict[str, Array]:
    """Arrays of an `MjData`, flat and in place, to bind to the ports of the same names."""
    return {name: getattr(data, name).reshape(-1) for name in names}
