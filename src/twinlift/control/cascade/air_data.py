"""What a winged vehicle's controller knows of the air."""

import casadi as ca

from twinlift.assembly.assembly import XYZ
from twinlift.control.cascade.hovering import LEVEL
from twinlift.control.cascade.transition import Transition
from twinlift.control.gains import low_passed
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import clamp, norm, rotation_matrix

STILL = 1e-3
"""A speed too small to matter, which keeps directions and derivatives finite at rest."""


def ramp(value: Expr, start: Expr, end: Expr) -> Expr:
    """From 0 at `start` to 1 at `end`."""
    return clamp((value - start) * (1 / (end - start)), 0, 1)


class AirData:
    """The direction of the air is measured as vanes would, and its speed is `airspeed`."""

    def __init__(self, law: Law, gains: Transition) -> None:
        vanes = law.measure("air_velocity", XYZ)
        R_WB = rotation_matrix(law.measure("attitude", "wxyz"))
        self.velocity_B = vanes * (law.measure("airspeed") / norm(vanes, STILL))
        velocity_W = R_WB @ self.velocity_B
        self.rising, self.nose = -velocity_W[2], R_WB[:2, 0] / norm(R_WB[:2, 0], STILL)

        wind = law.measure("velocity", LEVEL) - velocity_W[:2]
        self.wind = low_passed(law, "wind", wind, gains.wind_filter, LEVEL, "m/s")
        speed = ca.dot(velocity_W[:2], self.nose)
        self.speed = low_passed(law, "airspeed", speed, gains.airspeed_filter, unit="m/s")
        """Level, and along the nose."""
        self.blend = ramp(self.speed, gains.hover_below, gains.cruise_above)
        law.signal("blend", "", self.blend)
