"""The inertias that a model states, which MuJoCo's compiler would refuse before we could mend."""

from typing import Any

import mujoco
import numpy as np

from twinlift.kernel import Array
from twinlift.readers.model.robot import Limb, spread_of

_THINNEST = 1e-4
"""The least second moment of a mended body along any axis, over the sum of all three."""
_SPECK = 1e-3
"""The radius of gyration of a body with no inertia and no mesh, over the size of its robot."""


def states_inertia(body: Any, spec: Any) -> bool:
    from_geoms = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    return bool(body.explicitinertial) and not from_geoms


def stated_tensor(body: Any) -> Array:
    """In the body's inertial frame."""
    if np.isnan(body.fullinertia[0]):
        return np.diag(body.inertia)
    return np.array(body.fullinertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def set_aside(spec: Any) -> dict[str, Array]:
    """Each stated tensor by its body's name. A harmless one takes its place in the spec."""
    tensors = {}
    for body in spec.bodies[1:]:
        if states_inertia(body, spec):
            tensors[body.name] = stated_tensor(body)
            body.fullinertia[0], body.inertia = np.nan, np.full(3, 1e-4 * max(body.mass, 0))
    return tensors


def rounded_away(tensor: Array) -> bool:
    """Whether an export printed too few decimals for some moment of a body that has mass."""
    return bool(np.diag(tensor).min() == 0)


def mended(limb: Limb, robot_size: float) -> Array:
    """A possible tensor: the mesh's as a uniform shell, or else the nearest to that stated."""
    second = np.trace(limb.tensor) / 2 * np.eye(3) - limb.tensor
    if limb.mesh:
        second = limb.mass * spread_of(limb.mesh)[1]
    moments, axes = np.linalg.eigh(second)
    least = _THINNEST * moments.sum() or limb.mass * (_SPECK * robot_size) ** 2 / 3
    second = axes * np.maximum(moments, least) @ axes.T
    return np.trace(second) * np.eye(3) - second
