"""A flapping wing, with its own links.

With every joint at zero it hangs straight down from its feathering axis, which points sideways.
Its x axis is then the normal, forward, and -z points to the leading edge. On either side, a
positive stroke swings the wing forward, a positive deviation raises its tip, and a positive
feather swings its trailing edge back.
"""

from typing import Annotated, Any, Literal

import casadi as ca
from pydantic import BeforeValidator

from twinlift.assembly import Assembly, Order, Part, Steps
from twinlift.assembly.mounting import RigidMass
from twinlift.assembly.phases import together
from twinlift.kernel import Expr
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, Direction, about
from twinlift.parts.wing.flexible import AnyTwist, Flexure
from twinlift.parts.wing.mass import wing_inertia
from twinlift.parts.wing.mover import Hinge, Mover
from twinlift.parts.wing.outline import Outlined
from twinlift.parts.wing.prescribed import Prescribed
from twinlift.parts.wing.steering import ServoDriven, Steerable
from twinlift.parts.wing.stroke import AnyStroke
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wing.unsteady import AnyAero, Unsteady
from twinlift.parts.wingbeat import Beat
from twinlift.schema import (
    Angle,
    Inertia,
    Mass,
    Point,
    Quantity,
    Triple,
    Vector,
    by_kind,
    key,
    require,
)
from twinlift.schema.mirror import POLAR, TENSOR, swapping

_LEFT, _UP = (0.0, -1.0, 0.0), (0.0, 0.0, -1.0)
_CONSTANT = BeforeValidator(lambda v: v if isinstance(v, dict | Prescribed) else {"offset": v})


def _with_kind(feather: Any) -> Any:
    """An angle stands for a constant one, and a table that names a servo needs no kind."""
    if isinstance(feather, dict):
        return {"kind": "servo"} | feather if "servo" in feather else feather
    return (
        feather if isinstance(feather, Mover | None) else {"kind": "prescribed", "offset": feather}
    )


WingFeather = Annotated[Hinge | Prescribed | ServoDriven, by_kind(Hinge, Prescribed, ServoDriven)]


class Wing(Outlined, Part):
    """A flapping wing. It strokes, deviates from the stroke plane, bends, feathers and twists."""

    table, named, has_position = "wings", True, True
    order = Order.EFFECTORS - 1  # A rotor may be mounted on a wing.

    parent: str = key("The part that carries it", "body")
    position: Point = key("Position of the pivot, where the stroke and feathering axes meet")
    side: Annotated[Literal["left", "right"] | None, swapping("left", "right")] = key(
        "The side to which the wing points; by default, the side that its pivot is on", None
    )
    mass: Mass = key("Mass of the wing")
    spar_share: Annotated[float, Quantity(at_least=0, at_most=0.99)] = key(
        "Fraction of the mass that is a rod on the leading edge; the rest is a uniform plate", 0.0
    )
    center_of_mass: Annotated[Triple | None, Vector("m"), POLAR] = key(
        "Position from the pivot, with every joint at zero; by default from the outline", None
    )
    inertia: Annotated[tuple[Triple, Triple, Triple] | None, Inertia(), TENSOR] = key(
        "Inertia about `center_of_mass`. Give both keys or neither", None
    )
    hub: RigidMass | None = key("A mass that sweeps with the wing but does not feather", None)
    stroke_plane: Steerable = key(
        "Tilts the stroke axis, and so the lift, from up toward forward: an angle or a servo", 0.0
    )
    dihedral: Steerable = key("Turns the whole stroke forward: an angle or a servo", 0.0)
    phase: Angle = key("Phase by which this wing leads the shared beat", 0.0)
    stroke: AnyStroke = key("The drive that sweeps the wing")
    deviation: Annotated[Prescribed | None, _CONSTANT] = key(
        "Angle of the tip above the stroke plane: a constant, or a table that prescribes it", None
    )
    bend: Flexure | None = key("How the spar bends in the direction of the stroke", None)
    feather: Annotated[WingFeather | None, BeforeValidator(_with_kind)] = key(
        "How the wing turns about its span; if it twists, how its root does. May be an angle", None
    )
    twist: AnyTwist | None = key("How the tip turns about the span, relative to the root", None)
    aero: AnyAero = key("The model of the air loads, and its options", Unsteady.model_construct())

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        has_side = self.side is not None or self.position[1] != 0
        require(has_side, 'a pivot on the centre line needs side = "left" or "right"')
        paired = (self.inertia is None) == (self.center_of_mass is None)
        require(paired, "give both center_of_mass and inertia, or neither")
        cause = "give feather or twist: a wing that never turns about its span makes no lift"
        require(bool(self.feather or self.twist), cause)
        if self.twist:
            cause = 'a wing that twists needs the default air model, aero.kind = "unsteady"'
            require(isinstance(self.aero, Unsteady), cause)
            cause = "a wing that twists takes its inertia from its outline. Give spar_share instead"
            require(self.inertia is None, cause)
        if self.center_of_mass:
            cause = "give either spar_share or inertia; `unset` drops an inherited one"
            require("spar_share" not in self.model_fields_set, cause)
            cause = "center_of_mass is on the wrong side of the pivot: y points right on both wings"
            require(self.center_of_mass[1] * self._side >= 0, cause)

    @property
    def _side(self) -> Expr:
        return {"left": -1, "right": 1, None: ca.sign(self.position[1])}[self.side]

    def build(self, name: str, vehicle: Assembly) -> Steps:
        side, planform = self._side, self.planform()
        beat = Beat.of(vehicle, name, self.phase, side)
        parent, drives = vehicle.link(self.parent, f"{name}.parent"), []

        def moved(mover: Mover, angle: str, axis: Direction, on: Link, link_name: str) -> Link:
            joint = mover.joint(f"{name}.{angle}", axis, beat, vehicle)
            link = vehicle.add_link(Link(link_name, on, ORIGIN, joint))
            drives.append(mover.build(joint.name, link, beat, vehicle))
            return link

        link = spar = self._spar(name, parent, beat, vehicle)
        drives.append(self.stroke.build(f"{name}.stroke", link, beat, vehicle))
        if self.deviation:
            link = moved(self.deviation, "deviation", (-side, 0, 0), link, f"{name}.arm")
        if self.hub:
            link.inertia = self.hub.body
        if self.bend:
            link = moved(self.bend, "bend", (0, 0, -side), link, f"{name}.bent_spar")
        wing = moved(self.feather or Prescribed(offset=0.0), "feather", _LEFT, link, name)
        surface = Surface(wing, planform, (0, side, 0), _UP, wing.joint, mount=parent, stroke=spar)
        if self.twist:
            assert isinstance(self.aero, Unsteady)
            tip = moved(self.twist, "twist", _LEFT, wing, f"{name}.tip")
            surface = self.twist.cut(surface, tip, self.aero.count, vehicle)
            for panel in surface.panels:
                shares = self.mass, self.spar_share, panel.planform
                panel.link.inertia = wing_inertia(planform, side, *shares)
        elif self.center_of_mass:
            wing.inertia = RigidInertia.of(self.mass, self.center_of_mass, self.inertia)
        else:
            wing.inertia = wing_inertia(planform, side, self.mass, self.spar_share)
        yield from together(self.aero.apply(name, surface, beat, vehicle), *drives)

    def _spar(self, name: str, parent: Link, beat: Beat, vehicle: Assembly) -> Link:
        """The link that strokes. Constant angles fix its mounting, and a servo adds a link."""
        sweep = (0, 0, -self._side)
        position, mounting = self.position, ca.SX.eye(3)
        for angle, axis in (("stroke_plane", _LEFT), ("dihedral", sweep)):
            if isinstance(given := getattr(self, angle), ServoDriven):
                joint = given.joint(f"{name}.{angle}", axis, beat, vehicle)
                link = Link(joint.name, parent, position, joint, mounting=mounting)
                parent, position, mounting = vehicle.add_link(link), ORIGIN, ca.SX.eye(3)
            else:
                mounting = mounting @ about(axis, given)
        stroke = self.stroke.joint(f"{name}.stroke", sweep, beat, vehicle)
        return vehicle.add_link(Link(f"{name}.spar", parent, position, stroke, mounting=mounting))
