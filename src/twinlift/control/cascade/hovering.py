"""The hover law: the vehicle leans to accelerate, and its thrust holds the height."""

import math

import casadi as ca

from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.angles import slope_angle
from twinlift.control.cascade.translation import Translation
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference, shortened
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.mechanics.rotation import Z, about, from_euler, rotation_matrix, vector
from twinlift.plant.equilibrium import Equilibrium


class Hovering:
    """The choices that depend on how the vehicle flies. It takes the air to be still."""

    def __init__(self, law: Law, airframe: Airframe) -> None:
        self.law, self.airframe = law, airframe
        self.resting = vector(airframe.vehicle.u.pack(airframe.hover.commands).tolist())
        """The commands of the trim."""
        self.restart: Expr = 0
        """Whether the horizontal reference must begin afresh from the vehicle's own motion."""
        self.obeys: Expr = 1
        """Whether the mission's horizontal motion is followed."""
        self.forward_share: Expr = None
        self.lift_share: Expr = 1.0
        """How far the actuators answer for forward force, and for lift."""
        self.integrator_share: Expr = 1.0
        """Of the height integrator's gain."""
        self.lift_limited: Expr = 0
        """The direction in which the wing cannot give the lift that is asked of it."""

    def pull(self, pursuit: Pursuit, gains: Translation) -> Expr:
        """The horizontal acceleration by which the reference follows the mission."""
        aim = pursuit.aim(gains.max_speed, gains.max_acceleration)
        return shortened(pursuit.pull(aim - pursuit.coming), gains.max_acceleration)

    def heading(self, reference: Reference) -> Expr:
        return self.law.wanted("heading")

    def vertical_gains(self, vertical: Translation, horizontal: Translation) -> Translation:
        return vertical

    def lean(self, ahead: Expr, right: Expr, up: Expr) -> Expr:
        """The roll and pitch that give this specific force, along and across the heading."""
        level = self.airframe.hover.attitude
        roll = slope_angle(right, ca.sqrt(ahead**2 + up**2))
        return column([level["roll"] + roll, level["pitch"] + slope_angle(-ahead, up)])

    def wrench(self, actual: Expr, wanted_rate: Expr) -> Expr:
        """What the air is taken to exert, with the actuators at `actual`."""
        return self.airframe.wrench(actual)

    def unmodelled(self, trim: Equilibrium) -> tuple[Array, Array]:
        """The acceleration and the moment that the integrators must hold in a trim."""
        airframe, angles, level = self.airframe, trim.attitude, self.airframe.hover.attitude
        wrench = self._wrench_in(trim)
        R_WB = evaluate(rotation_matrix(from_euler(*angles.values())))
        up = -R_WB[2] @ wrench[:3] / airframe.mass
        ahead = -up * math.tan(self._pitch_for_acceleration(trim))
        right = math.hypot(ahead, up) * math.tan(angles["roll"] - level["roll"])
        along_heading = vector([ahead, right, airframe.gravity - up])
        return evaluate(about(Z, trim.flying.heading) @ along_heading).ravel(), wrench[3:]

    def _wrench_in(self, trim: Equilibrium) -> Array:
        actual = vector(self.airframe.vehicle.u.pack(trim.commands).tolist())
        return evaluate(self.airframe.wrench(actual)).ravel()

    def _pitch_for_acceleration(self, trim: Equilibrium) -> float:
        return trim.attitude["pitch"] - self.airframe.hover.attitude["pitch"]
