"""A wing that twists along its span, and a spar that bends. Each has one mode.

A twisting wing is a row of flat panels, one for each strip of the air model. Every panel turns
about the span by a fixed share of the tip's angle, so the motion is exact at any size of twist.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import casadi as ca
import numpy as np

from twinlift.aero import strips
from twinlift.assembly import Assembly, Phase, Steps
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp, piecewise_linear
from twinlift.mechanics import tree
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.mechanics.springs import quickest_time
from twinlift.parts.wing.mover import Mover, effective_inertia, followers
from twinlift.parts.wing.prescribed import Prescribed
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Frequency, NonNegative, Quantity, Table, by_kind, key, require

_MOST_SHARES = 50


@dataclass(frozen=True)
class Shares(Quantity):
    """Numbers from the root to the tip."""

    def read(self, value: Any) -> Any:
        if not isinstance(value, list | tuple) or not 2 <= len(value) <= _MOST_SHARES:
            raise ValueError(f"expected a list of 2 to {_MOST_SHARES} numbers")
        return tuple(Quantity.read(self, v) for v in value)


class Flexure(Mover):
    """An elastic mode. Give its stiffness or its natural frequency."""

    stiffness: Annotated[float | None, Quantity("N*m/rad", above=0)] = key(
        "Moment for each radian at the tip, with the root held", None
    )
    frequency: Frequency | None = key("Natural frequency without air, with the root held", None)
    damping_ratio: NonNegative = key("Damping of the material, without air", 0.05)
    slack: Annotated[float, Quantity("rad", at_least=0, at_most=math.pi / 2)] = key(
        "Angle to each side within which the wing is loose", 0.0
    )

    def model_post_init(self, _: object) -> None:
        cause = "give either stiffness or frequency; `unset` drops an inherited one"
        require((self.stiffness is None) != (self.frequency is None), cause)

    def build(self, at: str, link: Link, beat: Beat, vehicle: Assembly) -> Steps:
        yield Phase.LOADS
        joint, own = link.joint, _modal_inertia(link, vehicle)
        assert joint
        stiffness, given = self.stiffness, "stiffness"
        if self.frequency is not None:
            stiffness, given = own * (math.tau * self.frequency) ** 2, "frequency"
        damping = 2 * self.damping_ratio * ca.sqrt(stiffness * own)
        strain = joint.position
        if not ca.SX(self.slack).is_zero():
            strain = strain - clamp(strain, -self.slack, self.slack)
        joint.torque -= stiffness * strain + damping * joint.rate
        inertia = effective_inertia(link, vehicle)
        fastest = quickest_time(inertia, stiffness, damping)
        vehicle.time_scale(f"{at}.{given}", f"the spring of {at}", 2 * fastest, fastest / 3)


def _modal_inertia(link: Link, vehicle: Assembly) -> Expr:
    """The inertia that a joint feels without air, with every other joint held at zero."""
    assert link.joint
    bodies = tree.composite_inertias([*vehicle.links.values()])
    axis = vector(link.joint.axis)
    total = ca.bilin(bodies[link].tensor, axis, axis)
    for panel in followers(link.joint, vehicle):
        assert panel.joint
        total += panel.joint.follows[0][1] ** 2 * ca.bilin(bodies[panel].tensor, axis, axis)
    return vehicle.with_zero_states(total)


class Twisting(Table):
    """How the twist is spread along the span."""

    shape: Annotated[tuple[float, ...], Shares(at_least=-2, at_most=2)] = key(
        "Share of the twist at equal steps from the root to the tip; by default, a straight line",
        (0.0, 1.0),
    )

    def cut(self, wing: Surface, tip: Link, count: int, vehicle: Assembly) -> Surface:
        """The wing with `count` panels, which follow the joint of its `tip`."""
        twist, outline = tip.joint, wing.planform
        assert twist

        def profile(station: Expr) -> Expr:
            along = (station - outline.root_offset) / outline.length
            return piecewise_linear(along, np.linspace(0, 1, len(self.shape)).tolist(), self.shape)

        stations = ca.vertsplit(outline.length * strips.cut(outline, count)[0])
        shares, panels = tuple(map(profile, stations)), []
        for index, (share, members) in enumerate(zip(shares, outline.strips(count), strict=True)):
            name = f"{wing.link.name}.panel_{index + 1}"
            angle, rate = share * twist.position, share * twist.rate
            acceleration = 0.0 if twist.free else share * twist.acceleration
            joint = Joint(name, twist.axis, angle, rate, acceleration, follows=[(twist, share)])
            link = vehicle.add_link(Link(name, wing.link, ORIGIN, joint))
            panels.append(replace(wing, link=link, planform=outline.part(members)))
        return replace(wing, panels=tuple(panels), twist=twist, profile=profile, shares=shares)


class Membrane(Flexure, Twisting):
    """Air and inertia twist the wing. Give its stiffness or its natural frequency."""

    kind: Literal["flexible"] = "flexible"

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        require(sum(share != 0 for share in self.shape) > 0, "a shape of zeros cannot twist")


class MeasuredTwist(Prescribed, Twisting):
    """The tip's twist follows a Fourier series, a list or a file, once a beat."""


AnyTwist = Annotated[Membrane | MeasuredTwist, by_kind(Membrane, MeasuredTwist)]
