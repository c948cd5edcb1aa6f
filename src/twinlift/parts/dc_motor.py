"""The DC motor that turns a propeller, a wing or a model's joint, within the battery's voltage.

The winding's inductance is left out: its time constant is far below that of the shaft.
"""

from dataclasses import dataclass
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.assembly.electric import Supply, draw, report_power
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.mechanics.link import Joint
from twinlift.mechanics.rotation import norm
from twinlift.schema import Positive, Quantity, Share, Table, key

Resistance = Annotated[float, Quantity("ohm", above=0)]
_SLIP = 0.02
"""Dry friction reverses within this fraction of the joint's typical rate."""


@dataclass(frozen=True)
class DcMotor:
    """V = R i + k ω, and the torque is k i."""

    resistance: Expr
    constant: Expr

    def current(self, voltage: Expr, speed: Expr) -> Expr:
        return (voltage - self.constant * speed) / self.resistance

    def voltage(self, current: Expr, speed: Expr) -> Expr:
        return self.constant * speed + self.resistance * current

    def limited(self, current: Expr, speed: Expr, supply: Expr) -> Expr:
        """The nearest current that a voltage between zero and the `supply` can drive."""
        back_emf, conductance = self.constant * speed, 1 / self.resistance
        return clamp(current, -conductance * back_emf, (supply - back_emf) * conductance)

    @property
    def damping(self) -> Expr:
        """The torque that the back EMF takes away for each rad/s."""
        return self.constant**2 / self.resistance


class GearedMotor(Table):
    """The keys of a motor that turns a joint through gears, in either direction."""

    resistance: Resistance = key("Resistance of the winding")
    torque_constant: Annotated[float, Quantity("N*m/A", above=0)] = key("Motor's torque per ampere")
    gear_ratio: Positive = key("Turns of the motor for one turn of the joint", 1.0)
    gear_efficiency: Share = key("Fraction of the motor's torque that the gears pass on", 1.0)
    rotor_inertia: Annotated[float, Quantity("kg*m^2", at_least=0)] = key("Motor's inertia", 0.0)
    rotor_damping: Annotated[float, Quantity("N*m*s/rad", at_least=0)] = key("Motor's damping", 0.0)
    rotor_friction: Annotated[float, Quantity("N*m", at_least=0)] = key("Motor's dry friction", 0.0)

    @property
    def at_joint(self) -> DcMotor:
        """The motor without gears that would have the same current at each rate of the joint."""
        return DcMotor(self.resistance, self.gear_ratio * self.torque_constant)

    def turn(self, joint: Joint, voltage: Expr, at: str, rate: Expr, vehicle: Assembly) -> Expr:
        """Drive a joint whose typical rate is `rate`. Return the voltage that the motor gets.

        That is `voltage`, whose range is set at the key `at`, as far as the battery can give it.
        """
        if (most := vehicle.shared(Supply).voltage) is not None:
            vehicle.notice(at, "the battery could not give this voltage", ca.fabs(voltage) > most)
            voltage = clamp(voltage, -most, most)
        current, gain = (
            self.at_joint.current(voltage, joint.rate),
            self.gear_efficiency * self.gear_ratio,
        )
        viscous = gain * self.gear_ratio * self.rotor_damping * joint.rate
        dry = gain * self.rotor_friction * joint.rate / norm(joint.rate, _SLIP * rate)
        joint.torque = gain * self.torque_constant * current - viscous - dry
        joint.armature = gain * self.gear_ratio * self.rotor_inertia
        vehicle.signal(f"{joint.name}_current", "A", current)
        report_power(joint, joint.torque, vehicle)
        draw(vehicle, voltage * current)
        return voltage

    def max_damping(self, rate: Expr) -> Expr:
        """The greatest torque per rad/s with which it opposes a joint of this typical rate."""
        friction = self.gear_ratio * self.rotor_damping + self.rotor_friction / (_SLIP * rate)
        return self.gear_efficiency * (self.at_joint.damping + self.gear_ratio * friction)
