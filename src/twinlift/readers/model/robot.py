"""A model's tree of bodies, free of the frames that its CAD tool chose.

Every vector is in the vehicle's forward, right and down axes, with each joint at zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array
from twinlift.schema.axes import axis_named

AxisName = Literal["x", "y", "z", "-x", "-y", "-z"]
_MANY_TURNS = 100.0
"""In rad. A range that is wider than this stands for no limit."""


def body_axes(up: AxisName, forward: AxisName) -> Array:
    """The matrix from forward, right, down to a model's own axes."""
    if up[-1] == forward[-1]:
        raise InputError(f"up ({up}) and forward ({forward}) must be perpendicular", "forward")
    ahead, above = axis_named(forward), axis_named(up)
    return np.column_stack([ahead, np.cross(ahead, above), -above]) + 0.0


@dataclass(frozen=True, eq=False)
class Axle:
    """A hinge or slider through its limb's origin. Positions count from the model's own pose."""

    name: str
    id: int
    sliding: bool
    axis: Array
    limits: tuple[float, float] | None
    stiffness: float
    rest: float
    damping: float
    friction: float
    armature: float

    @property
    def is_endless(self) -> bool:
        """Whether it can turn without limit in at least one direction."""
        return not self.limits or self.limits[1] - self.limits[0] > _MANY_TURNS

    def sense(self, axis: Sequence[float]) -> float:
        """1 if an axis along it points the same way, and -1 if it points the other."""
        return float(np.sign(np.dot(self.axis, axis)))


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    faces: Array


@dataclass(eq=False)
class Limb:
    """A body, or the massless link between two joints of one body."""

    name: str
    id: int
    """The index of the body in the compiled model."""
    parent: "Limb | None" = field(repr=False)
    axle: Axle | None
    origin: Array
    """The position of this limb's origin, relative to the root's origin."""
    R_KL: Array
    p_KL: Array
    """With `R_KL`, this limb's frame L in the frame K that the model gives its body."""
    is_body: bool = False
    mass: float = 0.0
    center: Array = field(default_factory=lambda: np.zeros(3))
    tensor: Array = field(default_factory=lambda: np.zeros((3, 3)))
    mesh: Mesh | None = None
    has_visual: bool = False
    """Whether it has a visual shape. Otherwise its mesh comes from its collision shapes."""
    on_ball: bool = False
    """Whether a ball joint, which is left out, turns it."""

    def chain(self) -> Iterator["Limb"]:
        """This limb and its ancestors, without the root."""
        limb = self
        while limb.parent:
            yield limb
            limb = limb.parent

    def hinges(self) -> list["Limb"]:
        """Those of its `chain` that turn on their parents."""
        return [each for each in self.chain() if each.axle and not each.axle.sliding]

    @property
    def link(self) -> str:
        """The name of the corresponding link of the vehicle."""
        return f"model.{self.name}" if self.parent else "body"


@dataclass(frozen=True, eq=False)
class Robot:
    limbs: Sequence[Limb]
    """The root first, and parents before children."""
    couplings: Sequence[str]
    """A description of each constraint that connects its limbs outside the kinematic tree."""

    @property
    def bodies(self) -> dict[str, Limb]:
        return {limb.name: limb for limb in self.limbs if limb.is_body}

    @property
    def joints(self) -> dict[str, Limb]:
        """The limb that each joint moves."""
        return {limb.axle.name: limb for limb in self.limbs if limb.axle}

    def find(self, kind: Literal["body", "joint"], name: str, key: str) -> Limb:
        """The limb of a body or joint that the user named at `key`."""
        known = self.bodies if kind == "body" else self.joints
        if name not in known:
            raise InputError(f"the model has no {kind} '{name}'. {suggestion(name, known)}", key)
        return known[name]

    def beyond(self, limb: Limb) -> list[Limb]:
        """A limb and all that it carries."""
        return [each for each in self.limbs if limb in each.chain()]

    def welded(self, limb: Limb) -> list[Limb]:
        """A limb and those that it carries with no joint between."""
        rigid = [limb]
        for each in self.limbs:
            if each.parent in rigid and not each.axle:
                rigid.append(each)
        return rigid

    def surface(self, limb: Limb) -> Mesh | None:
        """The meshes of a limb and of all that is welded to it, from its origin.

        Collision shapes count only where none of them has a visual one.
        """
        rigid = self.welded(limb)
        return joined(
            [
                Mesh(each.mesh.vertices + each.origin - limb.origin, each.mesh.faces)
                for each in [each for each in rigid if each.has_visual] or rigid
                if each.mesh
            ]
        )


def joined(meshes: Sequence[Mesh]) -> Mesh | None:
    if not meshes:
        return None
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def second_moments(tensor: Array) -> Array:
    """∫ r rᵀ dm, from an inertia tensor."""
    return np.trace(tensor) / 2 * np.eye(3) - tensor


def spread_of(mesh: Mesh) -> tuple[Array, Array]:
    """The centroid of a mesh's surface, and the covariance of its points."""
    corners = mesh.vertices[mesh.faces]
    area = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    weight = area / area.sum()
    centroid = weight @ corners.mean(axis=1)
    corners = corners - centroid
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    return centroid, np.einsum("f,fki,fkj->ij", weight, points, points, optimize=True) / 12
