"""A model's joint: its springs and stops from CAD, which the scenario's keys and drives replace."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Phase, Steps
from twinlift.assembly.structure import structural
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import Direction, norm
from twinlift.mechanics.springs import quickest_time, spring, stop
from twinlift.parts.model.drives import AnyDrive, Crank, Lock
from twinlift.parts.wing.mover import Hinge, Mover, add_stops, effective_inertia
from twinlift.parts.wing.wake import Wakes
from twinlift.parts.wingbeat import Beat
from twinlift.readers.model.robot import Axle
from twinlift.schema import Angle, Pair, Quantity, Range, Table, key

_STOP_PER_BEAT, _STOP_WITHOUT_BEAT = 75, math.tau * 200
"""A stop's natural frequency: in wingbeat frequencies or, with no wingbeat, in rad/s."""
_STOP_RAMP = 1e-3
"""The fraction of a joint's range over which the damping of a stop grows."""
_STICKING = 4
"""At low speed dry friction acts as a damper, this many times slower than a stop."""
_TYPICAL_RATE = 10.0


class JointKeys(Table):
    """Each replaces the model's own value, and counts the way that the model's axis does."""

    drive: AnyDrive | None = key("The drive of the joint; without one, the joint is free", None)
    stops: Annotated[Pair | None, Range("rad")] = key("Least and greatest angle of a hinge", None)
    travel: Annotated[Pair | None, Range("m")] = key("Least and greatest travel of a slider", None)
    stiffness: Annotated[float | None, Quantity("N*m/rad", at_least=0)] = key("Hinge spring", None)
    damping: Annotated[float | None, Quantity("N*m*s/rad", at_least=0)] = key("Hinge damper", None)
    rest: Angle | None = key("Angle at which a hinge's spring has no torque", None)


@dataclass(frozen=True)
class ModelJoint:
    """A wing that uses the joint gives it a name and a sense of its own, and maybe a `mover`."""

    axle: Axle
    keys: JointKeys
    name: str
    axis: Direction
    mover: Mover | None = None
    zero: float = 0.0
    """Where the joint's angle counts from: a turn about `axis` from the model's own pose."""

    def counted_from(self, zero: float) -> "ModelJoint":
        """With this zero, unless the joint has a drive or stops of its own that rule it out."""
        if self.keys.drive:
            return self
        limits = self.keys.stops or self.axle.limits
        mover = self.mover
        overruled = mover and (not isinstance(mover, Hinge) or mover.stop is not None)
        if overruled or not limits or not zero:
            return replace(self, zero=zero)
        sign = self.axle.sense(self.axis)
        low, high = map(structural, limits)
        turns = (zero, zero - math.copysign(math.tau, zero))
        return replace(self, zero=next((z for z in turns if low <= sign * z <= high), 0.0))

    @property
    def at(self) -> str:
        return f"model.joints.{self.axle.name}"

    def joint(self, vehicle: Assembly) -> Joint | None:
        axle, drive = self.axle, self.keys.drive
        joint: Joint | None
        if self.mover and drive:
            raise InputError(f"model.{self.name} moves this joint already", f"{self.at}.drive")
        if self.mover and not isinstance(self.mover, Hinge):
            beat = Beat.of(vehicle, f"model.{self.name}")
            joint = self.mover.joint(self.name, self.axis, beat, vehicle)
        elif drive:
            joint = drive.drive(f"joints.{axle.name}", axle.axis.tolist(), vehicle)
        else:
            rate = (
                Beat.of(vehicle, self.at).max_rate if vehicle.frequency_command else _TYPICAL_RATE
            )
            joint = vehicle.free_joint(self.name, self.axis, rate, sliding=axle.sliding)
        self._refuse_unused_keys(joint)
        if joint:
            joint.armature, joint.zero = joint.armature + axle.armature, self.zero
        return joint

    def _refuse_unused_keys(self, joint: Joint | None) -> None:
        given = self.keys.model_fields_set
        if isinstance(self.keys.drive, Lock):
            unused, why = given - {"drive"}, "is locked"
        elif self.axle.sliding:
            unused, why = given - {"travel"}, "slides"
        elif joint and joint.free:
            unused, why = given & {"travel"}, "is a hinge"
        else:
            unused, why = given & {"travel", "stops"}, "follows its drive"
        for name in sorted(unused):
            raise InputError(f"this has no effect, since the joint {why}", f"{self.at}.{name}")

    def _value(self, name: str, own: Expr, cad: Expr, none: Expr = 0.0) -> Expr:
        """The scenario's value or else the CAD's, unless the wing's mover has its own."""
        if not (self.mover and name in self.mover.model_fields_set):
            return cad if own is None else own
        if own is not None:
            raise InputError(f"model.{self.name} sets its {name} too. Keep only one", self.at)
        return none

    def build(self, link: Link, beat: Beat | None, vehicle: Assembly) -> Steps:
        """Add all that acts within the joint, after the added mass of the wings."""
        yield Phase.LOADS
        joint, keys, axle = link.joint, self.keys, self.axle
        assert joint
        sign = axle.sense(joint.axis)
        stiffness = self._value("stiffness", keys.stiffness, axle.stiffness)
        damping = self._value("damping", keys.damping, axle.damping)
        rest = axle.rest if keys.rest is None else keys.rest
        joint.torque += spring(joint, stiffness, damping, sign * rest - self.zero)
        if joint.free:
            inertia = effective_inertia(link, vehicle)
            drag = -ca.jacobian(joint.torque, joint.rate) if keys.drive else damping
            quickest = quickest_time(inertia, stiffness, drag)
            vehicle.time_scale(self.at, f"the spring and damper of {axle.name}", quickest)
            self._add_friction_and_stops(link, sign, inertia, beat, vehicle)
        if beat and isinstance(keys.drive, Crank):
            yield from keys.drive.build(f"{self.at}.drive", link, beat, vehicle)
        elif beat and self.mover:
            yield from self.mover.build(f"model.{self.name}", link, beat, vehicle)

    def _add_friction_and_stops(
        self, link: Link, sign: float, inertia: Expr, beat: Beat | None, vehicle: Assembly
    ) -> None:
        joint = link.joint
        assert joint
        limits = self._value("stop", self.keys.stops or self.keys.travel, self.axle.limits, None)
        frequency = _STOP_PER_BEAT * beat.reference_rate if beat else _STOP_WITHOUT_BEAT
        if friction := self.axle.friction:
            creep = _STICKING * friction / (inertia * frequency)
            joint.torque -= friction * joint.rate / norm(joint.rate, creep)
        if limits:
            ends = limits if sign > 0 else (-limits[1], -limits[0])
            low, high = joint.limits = ends[0] - self.zero, ends[1] - self.zero
            if beat and vehicle.shared(Wakes).feathers(joint) and not friction:
                add_stops(link, inertia, self.at, beat, vehicle)
                return
            joint.torque += stop(joint, inertia, frequency, _STOP_RAMP * (high - low))
        if limits or friction:
            what = f"the stops of {self.axle.name}"
            vehicle.time_scale(self.at, what, 2 / frequency, 1 / frequency)
