"""Read a URDF, MJCF or SDF file through MuJoCo's compiler."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from warnings import catch_warnings
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.readers.model import inertias, meshes, urdf
from twinlift.readers.model.compiled import in_limb_axes, is_free, robot_of, tied_bodies
from twinlift.readers.model.opening import model_files, open_model, refusal
from twinlift.readers.model.robot import AxisName, Robot, body_axes
from twinlift.schema import DataFile

TRACE = 2e-15
"""MuJoCo moves no body whose mass or inertia, in SI, is under 1e-15. This stands for none."""
_LAST_GROUP = 5


@dataclass(eq=False)
class Source:
    robot: Robot
    spec: Any
    """The `MjSpec`, with every body and joint named and every mesh found. Change only a copy."""
    warnings: Sequence[str]
    left_out: Sequence[str]
    """A description of each feature of the file that Twinlift does not use."""
    files: Sequence[Path]
    """The files of the model, in the order of `model_files`."""
    plugins: Sequence[tuple[Element, str]]
    pinned: Sequence[str]
    _warned: bool = False

    def warn(self) -> None:
        """Log the warnings, the first time that it is asked."""
        for warning in () if self._warned else self.warnings:
            logging.getLogger("twinlift").warning("warning: %s", warning)
        self._warned = True


@contextmanager
def quietly() -> Iterator[None]:
    """MuJoCo would print its warnings, and leave them in a file in the user's folder."""
    usual = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        with catch_warnings(action="ignore"):
            yield
    finally:
        mujoco.set_mju_user_warning(usual)


def model_contents(file: DataFile, elsewhere: Sequence[DataFile]) -> tuple[DataFile, ...]:
    """The present digest of each of a model's files. `read_model` reports any error in them."""
    with suppress(ValueError), quietly():
        return tuple(map(DataFile.read, model_files(file.path, [each.path for each in elsewhere])))
    return ()


@lru_cache(maxsize=8)
def read_model(
    file: DataFile,
    up: AxisName = "z",
    forward: AxisName = "x",
    root: str | None = None,
    mesh_scale: float | None = None,
    contacts: bool = False,
    elsewhere: tuple[DataFile, ...] = (),
    contents: tuple[DataFile, ...] = (),
) -> Source:
    """The result is cached by the `contents` from `model_contents`, so it must not be changed."""
    axes = body_axes(up, forward)
    try:
        with quietly():
            opened = open_model(file.path, [each.path for each in elsewhere])
            spec = opened.spec
            left_out = [*opened.left_out, *_left_out(spec, contacts)]
            _regularise(spec)
            warnings = [*opened.warnings, *meshes.repair_meshes(spec, mesh_scale, contacts)]
            tensors = inertias.extract_inertias(spec)
            model = _for_reading(spec).compile()
        top = _root(model, root)
    except ValueError as error:
        raise refusal(error, file.path) from None
    robot = robot_of(model, top, {top}, axes)
    apart = [body.name for body in spec.worldbody.bodies if body.name != robot.limbs[0].name]
    if apart and not contacts:
        left_out.append(f"what is not joined to '{robot.limbs[0].name}': {', '.join(apart[:10])}")
    size = max(np.linalg.norm(limb.origin + limb.center) for limb in robot.limbs) or 1.0
    for name, limb in robot.bodies.items():
        if limb.mass <= TRACE:
            limb.mass, limb.tensor = 0.0, np.zeros((3, 3))
        elif name in tensors:
            scale = limb.mass / (spec.body(name).mass or limb.mass)
            limb.tensor = scale * in_limb_axes(limb, model, tensors[name])
            if inertias.rounded_away(tensors[name]):
                limb.tensor = inertias.repaired_inertia(limb, float(size))
                basis = "estimated from its shape" if limb.mesh else "raised to a possible one"
                warnings.append(f"the inertia of '{name}' was rounded to zero, and is {basis}")
    return Source(robot, spec, warnings, left_out, opened.files, opened.plugins, opened.pinned)


def _left_out(spec: Any, contacts: bool) -> Iterator[str]:
    if spec.actuators:
        yield f"its actuators; {urdf.GIVE_DRIVES}"
    if spec.option.density or spec.option.viscosity:
        yield "MuJoCo's fluid model; the air is set in [air], and the body's drag in [drag]"
    if any(body.gravcomp for body in spec.bodies):
        yield "its gravity compensation"
    if any(np.c_[joint.stiffness, joint.damping][1:].any() for joint in spec.joints):
        yield "all but the linear terms of its joints' springs and dampers"
    if not contacts and (spec.worldbody.geoms or len(spec.worldbody.bodies) > 1):
        yield 'its scenery, unless you set model.contacts = true and run.engine = "mujoco"'


def _regularise(spec: Any) -> None:
    """Keep every body, name everything, and make each ball joint three hinges."""
    compiler = spec.compiler
    compiler.fusestatic = compiler.discardvisual = compiler.alignfree = spec.strippath = False
    compiler.boundmass = max(compiler.boundmass, TRACE)
    compiler.boundinertia = max(compiler.boundinertia, TRACE)
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *spec.textures, *spec.skins):
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for index, body in enumerate(spec.bodies):
        body.name, body.gravcomp = body.name or f"body{index}", 0.0
        for count, joint in enumerate(body.joints):
            joint.name = joint.name or f"{body.name}_joint{count or ''}"
            if joint.type == mujoco.mjtJoint.mjJNT_FREE:
                joint.align = mujoco.mjtAlignFree.mjALIGNFREE_FALSE
            elif joint.type == mujoco.mjtJoint.mjJNT_BALL:
                _as_hinges(joint, body)
                spec.delete(joint)


def _as_hinges(ball: Any, body: Any) -> None:
    shared = ("pos", "stiffness", "damping", "frictionloss", "armature", "limited")
    for letter, axis in zip("xyz", np.eye(3), strict=True):
        body.add_joint(
            name=f"{ball.name}_{letter}",
            type=mujoco.mjtJoint.mjJNT_HINGE,
            axis=axis,
            range=[-ball.range[1], ball.range[1]],
            **{name: getattr(ball, name) for name in shared},
        )


def _for_reading(spec: Any) -> Any:
    """A copy that needs no convex hulls, with each collision shape in the collision group."""
    copy = spec.copy()
    copy.compiler.inertiagrouprange = [0, _LAST_GROUP]
    low, high = spec.compiler.inertiagrouprange
    for body in copy.bodies:
        solid = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
        # A sphere that does not collide marks a point. It is not the body's visual shape.
        shapes = [geom for geom in body.geoms if geom.type != mujoco.mjtGeom.mjGEOM_SPHERE]
        has_visual = any(not (geom.contype or geom.conaffinity) for geom in shapes)
        for geom in body.geoms:
            if not low <= geom.group <= high:
                geom.mass = 0.0
        for geom in solid:
            geom.contype = geom.conaffinity = 0
            geom.group = meshes.COLLISION_GROUP if has_visual else geom.group
    return copy


def _root(model: Any, name: str | None) -> int:
    """The top-level body that is the vehicle. By default it is the largest."""
    tops = {model.body(b).name: b for b in range(1, model.nbody) if not model.body_parentid[b]}
    if not tops:
        raise InputError("the model has no bodies")
    if name is not None and name not in tops:
        raise InputError(f"no top-level body is named '{name}'. {suggestion(name, tops)}", "root")

    def rank(body: int) -> tuple[Any, ...]:
        joints = model.body_jntnum[model.body_rootid == body].sum()
        return joints, is_free(model, body), model.body_subtreemass[body]

    root = max(tops.values(), key=rank) if name is None else tops[name]
    tree = set(np.flatnonzero(model.body_rootid == root).tolist())
    tied = [tied_bodies(model, equality) for equality in range(model.neq)]
    hinged = model.body_jntnum[root] and not is_free(model, root)
    if hinged or any(ends & tree and ends - tree for ends in tied):
        raise InputError(
            f"'{model.body(root).name}' is jointed or tied to its surroundings. Put the whole "
            "mechanism under one body, and hold that with body.fixed or body.free"
        )
    return int(root)
