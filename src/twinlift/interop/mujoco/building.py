"""A vehicle as a MuJoCo model: a body for each link, on top of the user's model if it has one."""

from typing import Any

import casadi as ca
import mujoco
import numpy as np

from twinlift.assembly.payloads import Payloads
from twinlift.errors import InputError
from twinlift.interop.mujoco.coupling import FLIP, BodyFrame, JointMapping, ModelMapping, quaternion
from twinlift.kernel import Array, Expr, evaluate, is_symbolic
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import X, Y, Z, vector
from twinlift.parts.body import Body
from twinlift.parts.model import Model
from twinlift.plant.vehicle import Values, Vehicle
from twinlift.readers.model.inertias import states_inertia
from twinlift.readers.model.opening import refusal
from twinlift.readers.model.source import TRACE, quietly
from twinlift.schema import EULER

_QUATERNION = mujoco.mjtOrientation.mjORIENTATION_QUAT


def constant(value: Expr, link: Link) -> Array:
    if is_symbolic(value := ca.SX(value)):
        cause = f"MuJoCo does not allow the mass or mounting of {link.name} to change in flight"
        raise InputError(f"{cause}. Use the native engine")
    return evaluate(value).squeeze()


def add_ground(spec: Any) -> None:
    """A floor at down = 0, unless the scene has its own."""
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    if not any(geom.type == plane for geom in spec.geoms):
        spec.worldbody.add_geom(type=plane, size=[0, 0, 1], contype=1, conaffinity=1)


def set_spring(joint: Any, stiffness: float, damping: float) -> None:
    """Make a joint's spring and damper linear. Newer MuJoCos hold each as a polynomial."""
    joint.springdamper[:] = 0
    for name, value in (("stiffness", stiffness), ("damping", damping)):
        terms = np.shape(getattr(joint, name))
        setattr(joint, name, value * np.eye(*terms)[0] if terms else value)


class VehicleSpec:
    """The spec of a vehicle at a state's pose, with bare joints: no springs, stops or drives."""

    def __init__(self, vehicle: Vehicle, state: Values) -> None:
        self.vehicle, self._state = vehicle, state
        for joint in (link.joint for link in vehicle.links.values() if link.joint):
            if leader := next((each for each, _ in joint.follows if each.free), None):
                cause = "MuJoCo cannot move other joints with this one. Use the native engine"
                raise InputError(cause, leader.name)
        for name, payload in vehicle.shared(Payloads).items():
            if payload.slung or not payload.attached.is_one():
                cause = "in MuJoCo a payload can have no line and no release. Use the native engine"
                raise InputError(cause, name)
        model = vehicle.parts.get("model")
        self.model = model if isinstance(model, Model) else None
        self.spec, self.mapping = self._imported(self.model) if self.model else self._blank()
        self.spec.option.gravity = [0, 0, -float(vehicle.gravity)]
        # The air acts through our loads alone.
        self.spec.option.density = self.spec.option.viscosity = 0.0
        for link in vehicle.links.values():
            if link not in self.mapping.frames and link.joint not in self.mapping.hinges:
                self._add(link)
        self._attach_root()
        for link in self.mapping.frames:
            self._set_inertia(link)
        for joint, hinge in self.mapping.hinges.items():
            element = self.spec.joint(hinge.joint)
            set_spring(element, 0.0, 0.0)
            element.limited, element.frictionloss = mujoco.mjtLimited.mjLIMITED_FALSE, 0.0
            element.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
            element.armature = float(joint.armature)

    def compile(self) -> Any:
        try:
            with quietly():
                return self.spec.compile()
        except ValueError as error:
            raise refusal(error) from None

    def body(self, link: Link) -> Any:
        return self.spec.body(self.mapping.frames[link].body)

    def value(self, expression: Expr) -> Array:
        """Evaluate an expression at the state for which the spec was built."""
        return self.vehicle.value(expression, self._state, self.vehicle.within_limits({})).squeeze()

    def _blank(self) -> tuple[Any, ModelMapping]:
        spec = mujoco.MjSpec()
        spec.compiler.degree = False
        spec.compiler.boundmass = spec.compiler.boundinertia = TRACE
        spec.worldbody.add_body(name="body")
        return spec, ModelMapping({self.vehicle.root: BodyFrame("body", FLIP, np.zeros(3))}, {})

    def _imported(self, model: Model) -> tuple[Any, ModelMapping]:
        source = model.source()
        spec = source.spec.copy()
        mapping = ModelMapping.of(self.vehicle, source.robot, by_name=True)
        kept = {hinge.joint for hinge in mapping.hinges.values()}
        for name in source.robot.bodies:
            for joint in spec.body(name).joints:
                if joint.name not in kept:
                    spec.delete(joint)
        for body in spec.bodies[1:]:
            body.explicitinertial = states_inertia(body, spec)
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        spec.compiler.settotalmass = -1
        if model.contacts:
            add_ground(spec)
        return spec, mapping

    def _add(self, link: Link) -> None:
        assert link.parent
        frame = self.mapping.frames[link.parent]
        body = self.body(link.parent).add_body(
            name=link.name,
            pos=frame.p_KL + frame.R_KL @ constant(link.offset, link),
            quat=quaternion(frame.R_KL @ constant(link.mounting, link) @ FLIP),
        )
        self.mapping.frames[link] = BodyFrame(body.name, FLIP, np.zeros(3))
        if link.joint:
            self._joint(link, link.joint)

    def _joint(self, link: Link, joint: Joint, at: Array | None = None) -> Any:
        frame, types = self.mapping.frames[link], mujoco.mjtJoint
        self.mapping.hinges[joint] = JointMapping(joint.name)
        return self.body(link).add_joint(
            name=joint.name,
            type=types.mjJNT_SLIDE if joint.sliding else types.mjJNT_HINGE,
            axis=frame.R_KL @ constant(vector(joint.axis), link),
            pos=frame.p_KL if at is None else frame.R_KL @ at,
            ref=0.0,
        )

    def _attach_root(self) -> None:
        """Place the root, and join it to the world as the body's table says."""
        vehicle, table = self.vehicle, self.vehicle.parts["body"]
        assert isinstance(table, Body)
        body, R_WB, position = self.body(vehicle.root), vehicle.R_WB, vehicle.position_W
        if vehicle.floating:
            body.add_freejoint(name="body.free")
        elif table.free:
            angles = [vehicle.x[f"euler.{name}"] for name in EULER]
            R_WB = ca.SX.eye(3)
            position = ca.substitute(position, ca.vertcat(*angles), ca.SX.zeros(3))
            for name, axis, angle in reversed(list(zip(EULER, (X, Y, Z), angles, strict=True))):
                joint = Joint(f"euler.{name}", axis, angle, 0.0, 0.0)
                if name in table.free:
                    joint.rate, joint.acceleration = vehicle.x[f"euler.{name}_rate"], None
                self._joint(vehicle.root, joint, np.array(table.pivot))
        if body.frame:
            body.set_frame(self.spec.worldbody.add_frame())
        R_KB = self.mapping.frames[vehicle.root].R_KL
        body.alt.type, body.mocap = _QUATERNION, False
        body.pos = FLIP @ self.value(position)
        body.quat = quaternion(FLIP @ self.value(R_WB) @ R_KB.T)

    def _set_inertia(self, link: Link) -> None:
        body, frame = self.body(link), self.mapping.frames[link]
        mass = float(constant(link.inertia.mass, link))
        center = constant(link.inertia.center, link) if mass else np.zeros(3)
        tensor = constant(link.inertia.central_tensor, link) if mass else np.zeros((3, 3))
        moments, axes = np.linalg.eigh(frame.R_KL @ tensor @ frame.R_KL.T)
        # A flat plate lies right on the bound that MuJoCo checks, and rounding may cross it.
        moments[0] = max(moments[0], moments[2] * (1 + 1e-5) - moments[1], 0)
        body.explicitinertial, body.fullinertia[0], body.ialt.type = True, np.nan, _QUATERNION
        body.mass, body.ipos, body.inertia = (
            mass,
            frame.p_KL + frame.R_KL @ center,
            moments,
        )
        body.iquat = quaternion(axes * np.linalg.det(axes))
