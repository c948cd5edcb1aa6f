"""How a part is turned on its parent."""

from typing import Annotated

from twinlift.kernel import Expr
from twinlift.mechanics.rotation import X, Y, Z, about
from twinlift.schema import Triple, Vector
from twinlift.schema.mirror import AXIAL

Orientation = Annotated[Triple, Vector("rad"), AXIAL]
"""Roll, pitch and yaw."""


def mounting(orientation: Triple) -> Expr:
    """The matrix from a part's axes to its parent's."""
    roll, pitch, yaw = orientation
    return about(Z, yaw) @ about(Y, pitch) @ about(X, roll)
