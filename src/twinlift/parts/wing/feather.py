"""How a wing turns about its span."""

import math
from typing import Annotated, Literal

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import Direction
from twinlift.mechanics.springs import spring, stop
from twinlift.parts.wing.mover import Mover, felt_inertia
from twinlift.parts.wing.prescribed import Prescribed
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Angle, Quantity, by_kind, key, require

_STOP_PER_BEAT = 75
"""The stop's natural frequency over the wingbeat's, at which it yields by less than a degree."""
_STOP_RAMP = math.radians(0.1)
_STEPS_PER_BEAT = 480


class Sprung(Mover):
    """A free joint with a spring and a damper, between stops."""

    stop: Annotated[float | None, Quantity("rad", above=0, at_most=math.pi)] = key(
        "Either way from zero; by default there is none", None
    )
    stiffness: Annotated[float, Quantity("N*m/rad", at_least=0)] = key("Of the spring", 0.0)
    damping: Annotated[float, Quantity("N*m*s/rad", at_least=0)] = key("Of the joint", 0.0)
    rest: Angle = key("Where the spring is slack", 0.0)

    def joint(self, name: str, axis: Direction, beat: Beat, vehicle: Assembly) -> Joint:
        return vehicle.free_joint(name, axis, typical_rate=beat.top_rate)

    def finish(self, link: Link, beat: Beat, vehicle: Assembly) -> None:
        joint, inertia = link.joint, felt_inertia(link, vehicle)
        assert joint
        name = joint.name
        joint.torque += spring(joint, self.stiffness, self.damping, self.rest)
        quickness = ca.fmax(ca.sqrt(self.stiffness / inertia), self._drag(beat) / inertia)
        vehicle.time_scale(name, f"the hinge of {name}", 1 / quickness)
        if self.stop is not None:
            hardness = _STOP_PER_BEAT * beat.pace
            joint.limits = (-self.stop, self.stop)
            joint.torque += stop(joint, *joint.limits, inertia, hardness, _STOP_RAMP)
            accurate = math.tau / (_STEPS_PER_BEAT * beat.pace)
            vehicle.time_scale(f"{name}.stop", f"the stop of {name}", 2 / hardness, accurate)

    def _drag(self, beat: Beat) -> Expr:
        """The most torque for each rad/s that opposes the joint's motion."""
        return self.damping


class Hinge(Sprung):
    """A passive hinge: air and inertia flip the wing."""

    kind: Literal["hinge"] = "hinge"
    stop: Annotated[float | None, Quantity("rad", above=0, at_most=math.pi)] = key(
        "Either way from hanging straight down; a larger stop is a smaller angle of attack", None
    )

    def model_post_init(self, _: object) -> None:
        if self.stop is None:
            require(self.stiffness > 0, "a hinge needs a stop or a stiffness, or it makes no lift")


AnyFeather = Annotated[Hinge | Prescribed, by_kind(Hinge, Prescribed)]
