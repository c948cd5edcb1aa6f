"""The names of a vector's components, in keys and in signals."""

import numpy as np

from twinlift.kernel import Array

NED, XYZ, EULER = ("north", "east", "down"), ("x", "y", "z"), ("roll", "pitch", "yaw")
COMPONENTS = {name: index for names in (XYZ, NED, EULER) for index, name in enumerate(names)}


def axis_named(name: str) -> Array:
    """The unit vector that a name such as `-y` stands for."""
    return np.asarray(np.eye(3)[XYZ.index(name[-1])] * (-1 if name[0] in "-−" else 1))
