"""The hinged parts of a fixed surface: a control surface on a servo, and a flap that is set."""

from typing import Annotated

import casadi as ca

from twinlift.aero.aerofoil import Increments, flap_derivatives
from twinlift.assembly.servo import Servo
from twinlift.kernel import Expr
from twinlift.kernel.curves import ramp, smoothstep
from twinlift.schema import Pair, Quantity, Range, Share, Table, key

_SATURATION = 0.36
"""In radians, over the fraction of the chord that is fixed: the deflection at which the flow over
a flap separates, so that more of it adds little lift. It is 28° for a quarter of the chord."""
_DRAG = 1.7
"""Gives a plain flap of a quarter of the chord a drag coefficient of 0.25 sin² δ."""
_LOST_AT_STALL = 0.35
"""The share of a narrow flap's lift that it does not add to the greatest lift. An all-moving
surface adds none."""


class Hinged(Table):
    chord_share: Share = key("Fraction of the chord that moves; 1 is an all-moving surface", 0.25)
    efficiency: Share = key("Effect relative to an ideal flap of this size", 0.8)
    span: Annotated[Pair, Range("", at_least=0, at_most=1)] = key(
        "Where it begins and ends, from 0 at the root to 1 at the tip", (0.0, 1.0)
    )

    def increments(self, deflection: Expr) -> Increments:
        """Where the flap is, on a wing with a lift slope of 1."""
        angle, moment = flap_derivatives(self.chord_share)
        lost = _LOST_AT_STALL + (1 - _LOST_AT_STALL) * self.chord_share**4
        fixed, squared = 1 - self.chord_share, deflection**2
        attached = deflection / ca.sqrt(ca.sqrt(1 + (fixed / _SATURATION) ** 4 * squared**2))
        versine = squared * (0.5 - squared / 24)  # 1 - cos δ, within 2% up to 90°.
        return Increments(
            (self.efficiency * angle) * attached,
            (self.efficiency * moment) * attached,
            (_DRAG * self.efficiency * self.chord_share * fixed) * versine * (2 - versine),
            (self.efficiency * angle * lost) * attached,
            self.chord_share * versine,
        )


class ControlSurface(Hinged, Servo):
    pass


class Flap(Hinged):
    deflection: Annotated[float, Quantity("rad", at_least=-1.6, at_most=1.6)] = key(
        "Angle when it is lowered, positive with the trailing edge down"
    )
    retract: Annotated[Pair | None, Range("m/s", at_least=0)] = key(
        "Forward airspeeds between which it is raised; by default it stays down", None
    )

    def angle(self, airspeed: Expr) -> Expr:
        if self.retract is None:
            return self.deflection
        slow, fast = self.retract
        return self.deflection * smoothstep(ramp(airspeed, fast, slow))
