"""The rigid body at the root of the vehicle."""

from collections.abc import Mapping
from typing import Annotated, Literal

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.base import fixed_base, free_base, pivoted_base
from twinlift.errors import InputError
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN
from twinlift.schema import Inertia, Point, Quantity, Triple, key, require


class Body(Part):
    """The rigid body that carries everything else. Its axes are forward, right, down."""

    table, implied, order = "body", True, Order.BODY

    mass: Annotated[float | None, Quantity("kg", above=0)] = key(
        "Mass, without the parts that state their own. Required, unless a [model] gives it", None
    )
    inertia: Annotated[tuple[Triple, Triple, Triple] | None, Inertia()] = key(
        "About the centre of mass: three moments, or a 3 x 3 matrix. Likewise required", None
    )
    center_of_mass: Point = key("From the body's origin; by default there, or the model's", ORIGIN)
    fixed: bool = key("Whether the body is bolted to a stand", False)
    free: tuple[Literal["roll", "pitch", "yaw"], ...] = key(
        "Hold the body on a pivot, about which it turns on only these axes", ()
    )
    pivot: Point = key("That pivot, from the body's origin", ORIGIN)

    def model_post_init(self, _: object) -> None:
        require(len(set(self.free)) == len(self.free), "free names an axis twice")
        require(self.free or "pivot" not in self.model_fields_set, "a pivot needs `free` axes")

    def check_among(self, parts: Mapping[str, Part], engine: str) -> None:
        for needed in ("mass", "inertia"):
            if getattr(self, needed) is None and "model" not in parts:
                raise InputError("this key is required", f"body.{needed}")

    def build(self, name: str, vehicle: Assembly) -> None:
        root = Link(name)
        # A model weighs the root itself, with these keys over its own values.
        if "model" not in vehicle.parts:
            root.inertia = RigidInertia.of(self.mass, self.center_of_mass, self.inertia)
        if self.free:
            pivoted_base(vehicle, root, self.free, self.pivot)
        elif self.fixed:
            fixed_base(vehicle, root)
        else:
            free_base(vehicle, root)
