"""Open a URDF through MuJoCo's parser, with the visual shapes that it would drop."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from twinlift.readers.model.meshes import COLLISION_GROUP

GIVE_DRIVES = "give each such joint a drive in [model.joints] or [model.wings]"
_MOMENTS = ("xx", "yy", "zz", "xy", "xz", "yz")


def spec_of(robot: Element) -> Any:
    robot = deepcopy(robot)
    options = robot
    for tag in ("mujoco", "compiler"):
        options = found if (found := options.find(tag)) is not None else SubElement(options, tag)
    options.attrib |= {"discardvisual": "false", "fusestatic": "false", "strippath": "false"}
    for link in robot.findall("link"):
        for shape in (*link.findall("visual"), *link.findall("collision")):
            # Exporters repeat these names and leave these empty, and MuJoCo refuses both.
            shape.attrib.pop("name", None)
            for material in shape.findall("material"):
                shape.remove(material)
            if shape.find("geometry/*") is None:
                link.remove(shape)
    for material in robot.findall("material"):
        robot.remove(material)

    # MuJoCo names a mesh by its file's stem, and would take visual/a.stl for collision/a.stl.
    files: dict[str, str] = {}
    for index, mesh in enumerate(robot.findall("link/*/geometry/mesh")):
        stand_in = files.setdefault(mesh.get("filename", ""), f"mesh{index}_.stl")
        mesh.set("filename", stand_in)
    written = {stand_in: file for file, stand_in in files.items()}
    spec = mujoco.MjSpec.from_string(tostring(robot, "unicode"))
    for asset in spec.meshes:
        asset.file = written[asset.file]

    inertials = {link.get("name"): link.find("inertial") for link in robot.findall("link")}
    for body in spec.bodies[1:]:
        if (inertial := inertials.get(body.name)) is not None:
            _state_inertia(body, inertial)
        # A link with no <inertial> has no mass, and neighbours in CAD always touch.
        for geom in body.geoms:
            geom.density, geom.conaffinity = 0.0, 0
            geom.group = COLLISION_GROUP if geom.contype else geom.group
    return spec


def _state_inertia(body: Any, inertial: Element) -> None:
    """Set the inertia as the file states it, since MuJoCo's releases differ in its axes."""
    if (inertia := inertial.find("inertia")) is None:
        return
    origin, turn = inertial.find("origin"), np.empty(4)
    angles = "0 0 0" if origin is None else origin.get("rpy") or "0 0 0"
    mujoco.mju_euler2Quat(turn, np.array(angles.split(), float), "XYZ")
    body.iquat, body.inertia = turn, np.zeros(3)
    body.fullinertia = [float(inertia.attrib[f"i{axes}"]) for axes in _MOMENTS]


def pinned_joints(robot: Element) -> Iterator[str]:
    """Joints with limits of 0 and 0. CAD exporters mean no limits, but Gazebo locks them."""
    for joint in robot.findall("joint"):
        limit = joint.find("limit")
        if joint.get("type") in ("revolute", "prismatic") and limit is not None:
            ends = (limit.get(end, "").strip() or 0 for end in ("lower", "upper"))
            if not any(map(float, ends)):
                yield joint.get("name", "")


def left_out(robot: Element) -> Iterator[str]:
    for joint in robot.findall("joint"):
        if (mimic := joint.find("mimic")) is not None:
            yield f"that '{joint.get('name')}' mimics '{mimic.get('joint')}'; drive each of them"
    if robot.find("transmission") is not None or robot.find("ros2_control") is not None:
        yield f"its transmissions; {GIVE_DRIVES}"
