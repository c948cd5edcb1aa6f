"""The hover law: the vehicle leans to accelerate, and its thrust holds the height."""

import math
from dataclasses import dataclass, field

import casadi as ca

from twinlift.assembly.assembly import NED
from twinlift.control.allocation import Bounds
from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.angles import slope_angle
from twinlift.control.cascade.translation import Translation, leash
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference, shortened
from twinlift.kernel import Expr, column, evaluate
from twinlift.mechanics.rotation import Z, about, from_euler, rotation_matrix, vector
from twinlift.plant.equilibrium import Equilibrium

LEVEL, DOWN = NED[:2], NED[2:]


@dataclass(frozen=True)
class Guidance:
    track: Reference
    """North and east."""
    heading: Expr
    integrator_share: Expr = 1.0
    """Of the height integrator's gain."""


@dataclass(frozen=True)
class Posture:
    """How a wanted force is to be made."""

    lean: Expr
    """Roll and pitch."""
    resting: Expr
    """The commands of the trim."""
    bounds: Bounds = field(default_factory=dict)
    pitch_rate: Expr = 0.0
    """That of the flight path."""
    forward_share: Expr = 0.0
    lift_share: Expr = 1.0
    """How far the actuators, rather than the attitude, answer for forward force and for lift."""
    lift_limited: Expr = 0
    """The direction in which the wing cannot give the lift that is asked of it."""


class Hovering:
    """The choices that depend on how the vehicle flies. It takes the air to be still."""

    def __init__(self, law: Law, airframe: Airframe) -> None:
        self.law, self.airframe = law, airframe
        self.restart: Expr = 0
        """Whether the horizontal reference must begin afresh from the vehicle's own motion."""

    def vertical_gains(self, gains: Translation) -> Translation:
        return gains

    def guide(self, pursuit: Pursuit, gains: Translation, height: Reference) -> Guidance:
        aim = pursuit.aim(gains.max_speed, gains.max_acceleration)
        pull = shortened(pursuit.pull(aim - pursuit.coming), gains.max_acceleration)
        track = pursuit.advance(pull, self.law.wanted("acceleration", LEVEL), leash(gains))
        return Guidance(track, self.law.wanted("heading"))

    def posture(self, ahead: Expr, right: Expr, up: Expr, planned: Expr) -> Posture:
        """For a specific force along and across the heading; `planned` is the reference's share
        of the first."""
        hover = self.airframe.hover
        roll = hover.attitude["roll"] + slope_angle(right, ca.sqrt(ahead**2 + up**2))
        pitch = hover.attitude["pitch"] + slope_angle(-ahead, up)
        return Posture(column([roll, pitch]), column(hover.commands.values()))

    def wrench(self, actual: Expr, rate: Expr, wanted_rate: Expr) -> Expr:
        """What the air is taken to exert, with the actuators at `actual`."""
        return self.airframe.wrench(actual)

    def unmodelled(self, trim: Equilibrium) -> tuple[Expr, Expr]:
        """The acceleration and the moment that the integrators must hold in a trim."""
        airframe, angles, level = self.airframe, trim.attitude, self.airframe.hover.attitude
        wrench = evaluate(airframe.wrench(column(trim.commands.values()))).ravel()
        R_WB = evaluate(rotation_matrix(from_euler(*angles.values())))
        up = -R_WB[2] @ wrench[:3] / airframe.mass
        ahead = -up * math.tan(angles["pitch"] - level["pitch"])
        right = math.hypot(ahead, up) * math.tan(angles["roll"] - level["roll"])
        return self._in_world(trim, ahead, right, up), wrench[3:]

    def _in_world(self, trim: Equilibrium, ahead: Expr, right: Expr, up: Expr) -> Expr:
        along_heading = vector([ahead, right, self.airframe.gravity - up])
        return about(Z, trim.flying.heading) @ along_heading
