"""A flapping wing, and its pieces. Each piece also serves alone, on the links of any model."""

from twinlift.parts.wing.feather import AnyFeather, Hinge
from twinlift.parts.wing.loads import AnyAero, ClosedForm, Strips
from twinlift.parts.wing.outline import Outlined
from twinlift.parts.wing.part import Wing
from twinlift.parts.wing.prescribed import Prescribed
from twinlift.parts.wing.stroke import AnyStroke, Motor, Sine
from twinlift.parts.wing.surface import Surface

__all__ = [
    "AnyAero",
    "AnyFeather",
    "AnyStroke",
    "ClosedForm",
    "Hinge",
    "Motor",
    "Outlined",
    "Prescribed",
    "Sine",
    "Strips",
    "Surface",
    "Wing",
]
