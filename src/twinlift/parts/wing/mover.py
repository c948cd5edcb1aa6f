"""What moves one of a wing's joints, and the power that it takes."""

import math
from typing import Annotated, Literal, NamedTuple

import casadi as ca

from twinlift.assembly import Assembly, Phase, Steps
from twinlift.assembly.declarations import Cushioned
from twinlift.assembly.electric import draw, draw_unknown, report_power
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.mechanics import tree
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import Direction
from twinlift.mechanics.springs import quickest_time, spring, stop
from twinlift.parts.crank import Cranks
from twinlift.parts.wing.wake import Wakes
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Angle, Quantity, Share, Table, key, require


class StopDesign(NamedTuple):
    frequency: float
    """Its natural frequency, in wingbeat frequencies."""
    damping: float
    ramp: float
    """The deflection over which the damping grows."""
    steps_per_beat: tuple[int, int]
    """The fewest steps at which RK4 is stable, and at which it is accurate."""
    cushion: float = 0.0
    """How far before the stop the damping begins."""


_HARD_STOP = StopDesign(50, 1.7, math.radians(0.1), (360, 480))
"""With less damping, a wing that flips late rebounds so far that no two of its beats are alike."""
_CUSHIONED_STOP = StopDesign(28, 0.8, math.radians(5), (72, 100), math.radians(4))
"""For a hinge that unsteady air loads slow down. Its gradual braking needs few steps."""
_Stop = Annotated[float, Quantity("rad", above=0, at_most=math.pi)]


def add_stops(link: Link, inertia: Expr, at: str, beat: Beat, vehicle: Assembly) -> None:
    """Stop a wing's free hinge at its limits. `at` is the key that sets them."""
    joint, design = link.joint, _HARD_STOP
    assert joint and joint.limits
    if vehicle.shared(Wakes).feathers(joint):
        design = _CUSHIONED_STOP
        vehicle.shared(Cushioned).add(link)
    frequency = design.frequency * beat.reference_rate
    cushion = design.cushion and ca.fmin(design.cushion, (joint.limits[1] - joint.limits[0]) / 4)
    joint.torque += stop(joint, inertia, frequency, design.ramp, design.damping, cushion)
    longest, accurate = (math.tau / (n * beat.reference_rate) for n in design.steps_per_beat)
    vehicle.time_scale(at, f"the stop of {joint.name}", longest, accurate)


class Mover(Table):
    """A drive or a hinge. `name` is that of its joint, such as `wings.left.stroke`."""

    def joint(self, name: str, axis: Direction, beat: Beat, vehicle: Assembly) -> Joint:
        """The hinge, about a unit axis of the link that is to be built on it. By default, free."""
        return vehicle.free_joint(name, axis, beat.max_rate)

    def build(self, at: str, link: Link, beat: Beat, vehicle: Assembly) -> Steps:
        """Add what depends on inertia, after the wing's added mass. `at` is this table's key."""
        raise NotImplementedError


class Driver(Mover):
    """It prescribes the joint's motion, whatever torque that takes."""

    efficiency: Share | None = key(
        "Work divided by electrical energy; braking returns none. Endurance needs this key", None
    )

    def build(self, at: str, link: Link, beat: Beat, vehicle: Assembly) -> Steps:
        assert link.joint
        vehicle.signal(link.joint.name, "rad", link.joint.position)
        yield Phase.OUTPUTS
        torque = vehicle.dynamics.effort(link)
        if vehicle.shared(Cranks).move(link.joint):
            if self.efficiency is not None:
                cause = "wingbeat.motor drives this joint, and sets its losses. Unset this key"
                raise InputError(cause, f"{at}.efficiency")
            vehicle.signal(f"{link.joint.name}_torque", "N*m", torque)
            vehicle.signal(f"{link.joint.name}_power", "W", torque * link.joint.rate)
            return
        work = report_power(link.joint, torque, vehicle)
        if self.efficiency is not None:
            draw(vehicle, ca.fmax(work, 0) / self.efficiency)
        elif not work.is_zero():
            draw_unknown(vehicle, f"{at}.efficiency", work)


class Sprung(Mover):
    """A free joint with a spring and a damper, between stops."""

    told_apart = frozenset({"stiffness", "damping"})  # They replace those of a model.

    stop: _Stop | None = key("Angle of the stops on both sides of zero; by default none", None)
    stiffness: Annotated[float, Quantity("N*m/rad", at_least=0)] = key("Spring stiffness", 0.0)
    damping: Annotated[float, Quantity("N*m*s/rad", at_least=0)] = key("Joint damping", 0.0)
    rest: Angle = key("Angle at which the spring has no torque", 0.0)

    def build(self, at: str, link: Link, beat: Beat, vehicle: Assembly) -> Steps:
        yield Phase.LOADS
        joint, inertia = link.joint, effective_inertia(link, vehicle)
        assert joint
        name = joint.name
        joint.torque += spring(joint, self.stiffness, self.damping, self.rest)
        quickest = quickest_time(inertia, self.stiffness, self._max_damping(beat))
        vehicle.time_scale(name, f"the hinge of {name}", quickest)
        if self.stop is not None:
            joint.limits = (-self.stop, self.stop)
            add_stops(link, inertia, f"{name}.stop", beat, vehicle)

    def _max_damping(self, beat: Beat) -> Expr:
        """The greatest torque per rad/s that opposes the joint's motion."""
        return self.damping


class Hinge(Sprung):
    """A passive hinge: air and inertia flip the wing."""

    kind: Literal["hinge"] = "hinge"
    stop: _Stop | None = key("Angle of the stops on both sides of hanging straight down", None)

    def model_post_init(self, _: object) -> None:
        if self.stop is None:
            require(self.stiffness > 0, "a hinge needs a stop or a stiffness, or it makes no lift")


def followers(leader: Joint, vehicle: Assembly) -> list[Link]:
    """The links whose joints this one moves."""
    links = vehicle.links.values()
    return [e for e in links if e.joint and any(j is leader for j, _ in e.joint.follows)]


def effective_inertia(link: Link, vehicle: Assembly) -> Expr:
    """Torque divided by acceleration at a link's free joint, with every joint at zero.

    Other free joints are free to move, and added mass counts.
    """
    joint, ancestors = link.joint, {vehicle.root, *link.chain()}
    assert joint
    moved = {link, *followers(joint, vehicle)}
    links = [e for e in vehicle.links.values() if e in ancestors or moved & {*e.chain()}]
    free = tree.free_links(links)
    M, torque = tree.mass_matrix(links, free)[:-6, :-6], column(float(e is link) for e in free)
    return 1 / vehicle.with_zero_states(tree.solve_symmetric(M, torque)[free.index(link)])
