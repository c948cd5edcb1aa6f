"""A propeller that is known only by its thrust and power in axial flow.

Those two curves are flown as they are. In any other flow, the loads change as they would for a
plain blade that has the same thrust at rest, and loses it at the same advance ratio.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.aero.inflow import STILL, axial_through_flow, positive
from twinlift.aero.rotor_disc import STATION, Element, Flow, element_speed
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp

Curve = tuple[Expr, Expr, Expr]
"""a, b and c in a + b J + c J²."""

_TYPICAL_THRUST, _TYPICAL_POWER = (-0.1, -0.2), (0.44, -0.41)
"""b and c, over a, with J in units of √C_T at rest. They follow UIUC's tests of the APC 16x8E."""
_PITCH_RANGE = (1.8, 5.0)
"""The airspeed of zero thrust over the induced velocity at rest, for any real propeller."""
_DRAG_OVER_SLOPE, _PLATE_OVER_SLOPE = 0.02 / 5.7, 2 / 5.7
"""The blade's profile drag, and its normal force when stalled, over its lift slope."""
_INBOARD = (1.1, 0.0)
"""As the blade elements of APC's 16x8E and 10x7SF give it."""
_STOPPED = 1e-3
"""In rad/s."""


def ideal_power(thrust: Expr) -> Expr:
    """C_P at rest for this C_T, by momentum theory."""
    return math.sqrt(2 / math.pi) * thrust**1.5


def typical_curves(thrust: Expr, power: Expr) -> tuple[Curve, Curve]:
    """C_T and C_P against J, from their values at rest."""

    def curve(static: Expr, shape: tuple[float, float]) -> Curve:
        return static, static * shape[0] / ca.sqrt(thrust), static * shape[1] / thrust

    return curve(thrust, _TYPICAL_THRUST), curve(power, _TYPICAL_POWER)


def continued(thrust: Curve, power: Curve) -> tuple[Curve, Curve]:
    """A thrust that does not change with airspeed is known only at rest, and goes on as is typical.

    So does its power, unless that has a curve of its own.
    """

    def is_flat(curve: Curve) -> Expr:
        return (curve[1] == 0) * (curve[2] == 0)

    def going_on(curve: Curve, typical: Curve) -> Curve:
        flat = is_flat(thrust) * is_flat(curve)
        return curve[0], curve[1] + flat * typical[1], curve[2] + flat * typical[2]

    usual_thrust, usual_power = typical_curves(thrust[0], power[0])
    return going_on(thrust, usual_thrust), going_on(power, usual_power)


@dataclass(frozen=True)
class EquivalentBlade:
    diameter: Expr
    thrust: Curve
    power: Curve

    @property
    def radius(self) -> Expr:
        return self.diameter / 2

    def axial(self, speed: Expr, climb: Expr) -> tuple[Expr, Expr]:
        """Thrust and torque by the curves, multiplied out so that they hold at zero speed."""
        per_radian = self.diameter / math.tau
        terms = (per_radian**2, speed**2), (per_radian, speed * climb), (1, climb * ca.fabs(climb))

        def load(curve: Curve, size: Expr) -> Expr:
            pairs = zip(curve, terms, strict=True)
            return sum((size * c * factor) * term for c, (factor, term) in pairs)

        size = self.diameter**2 * per_radian
        thrust, torque = load(self.thrust, self.diameter**2), load(self.power, size)
        # Beyond their data, the two curves could have the thrust do more work than the shaft.
        lacking = thrust * climb / ca.fmax(speed, _STOPPED) - torque
        corner = (0.01 * self.power[0] * size * per_radian**2) * speed**2 + STILL**3
        rounded = clamp(lacking + corner, 0, 2 * corner)
        return thrust, torque + rounded**2 / (4 * corner) + positive(lacking - corner)

    def static_constants(self, thrust: Expr = None) -> tuple[Expr, Expr]:
        size = SEA_LEVEL_DENSITY * self.diameter**4 / math.tau**2
        return size * self.thrust[0], size * self.power[0] * self.diameter / math.tau

    @cached_property
    def _lift_area(self) -> Expr:
        """From C_T = σa/4 × (λ₀ − λ), where λ₀ is the inflow ratio at which the thrust is zero."""
        a, b, c = self.thrust
        hover = ca.sqrt(2 * a / math.pi**3)
        per_advance = (ca.sqrt(ca.fmax(b**2 - 4 * a * c, 1e-12)) - b) / (2 * a)
        unloaded = 1 / clamp(math.pi * hover * per_advance, *(1 / p for p in _PITCH_RANGE[::-1]))
        return math.pi * self.radius**2 * 2 * hover / (unloaded - 1) / STATION

    def _in_climb(self, flow: Flow) -> tuple[Expr, Expr, Expr, Expr]:
        """The nearest steady axial climb: its thrust, torque, speed and flow through the disc."""
        hover = (self.thrust[0] * self.diameter**2 / (2 * math.pi**3)) * flow.speed**2 + STILL
        # The curves say nothing of descent, so they are left smoothly as it begins.
        climb = flow.climb * hover / (hover + 4 * ca.fmin(flow.climb, 0) ** 2)
        thrust, torque = self.axial(flow.speed, climb)
        loading = thrust * (1 / (math.tau * self.radius**2))
        return thrust, torque, climb, axial_through_flow(loading, climb)

    def prompt_induced(self, flow: Flow) -> Expr:
        """That of the axial climb, so that the curves hold even while the speed changes."""
        _, _, climb, through = self._in_climb(flow)
        return through - climb

    def steady_induced(self, flow: Flow) -> Expr:
        _, _, climb, through = self._in_climb(flow)
        return (through - climb) * through / ca.sqrt(through**2 + flow.edgewise)

    def element(self, flow: Flow) -> Element:
        thrust, torque, _, axial = self._in_climb(flow)
        arm, speed = STATION * self.radius, element_speed(self.radius, flow)
        turning, excess = arm * flow.speed, flow.through - axial
        cos = turning * (per_speed := 1 / speed)
        downwash = cos * excess - speed * flow.collective
        attached = turning**2 / (0.9 * turning**2 + 0.1 * speed**2 + 6 * downwash**2)
        circulation, lost = thrust * (cos * per_speed), self._lift_area * attached * downwash
        stalled = (_PLATE_OVER_SLOPE * self._lift_area) * (1 - attached) * excess * ca.fabs(excess)
        return Element(
            thrust - turning * lost - stalled,
            torque + arm * (circulation * excess - lost * flow.through),
            circulation - lost,
            self._lift_area * attached,
            _DRAG_OVER_SLOPE * self._lift_area,
            _INBOARD,
        )
