"""The rigid body at the root of the vehicle."""

from typing import Literal

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.base import fixed_base, free_base, pivoted_base
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN
from twinlift.schema import Mass, Point, Tensor, key, require


class Body(Part):
    """The rigid body that carries everything else. Its axes are forward, right, down."""

    table, implied, order = "body", True, Order.BODY

    mass: Mass = key("Mass, without the parts that state their own")
    inertia: Tensor = key("About the centre of mass: three moments, or a 3 x 3 matrix")
    center_of_mass: Point = key("From the body's origin", ORIGIN)
    fixed: bool = key("Whether the body is bolted to a stand", False)
    free: tuple[Literal["roll", "pitch", "yaw"], ...] = key(
        "Hold the body on a pivot, about which it turns on only these axes", ()
    )
    pivot: Point = key("That pivot, from the body's origin", ORIGIN)

    def model_post_init(self, _: object) -> None:
        require(len(set(self.free)) == len(self.free), "free names an axis twice")
        require(self.free or "pivot" not in self.model_fields_set, "a pivot needs `free` axes")

    def build(self, name: str, vehicle: Assembly) -> None:
        root = Link(name, inertia=RigidInertia.of(self.mass, self.center_of_mass, self.inertia))
        if self.free:
            pivoted_base(vehicle, root, self.free, self.pivot)
        elif self.fixed:
            fixed_base(vehicle, root)
        else:
            free_base(vehicle, root)
