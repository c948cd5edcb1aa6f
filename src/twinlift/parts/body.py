"""The rigid body at the root of the vehicle."""

from collections.abc import Mapping
from typing import Literal

from twinlift.assembly import Assembly, Order, Part, Steps
from twinlift.assembly.base import fixed_base, free_base, pivoted_base
from twinlift.errors import InputError
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN
from twinlift.schema import Mass, Point, Tensor, key, require


class Body(Part):
    """The rigid body that carries everything else. Its axes are forward, right, down.
    It needs `mass` and `inertia`, unless a `[model]` gives them.
    """

    table, implied, order = "body", True, Order.BODY
    told_apart = frozenset({"center_of_mass"})

    mass: Mass | None = key("Mass, without the parts that state their own", None)
    inertia: Tensor | None = key("Three moments or a 3 x 3 matrix, about the centre of mass", None)
    center_of_mass: Point = key("Position from the body's origin; a [model] has its own", ORIGIN)
    fixed: bool = key("Whether the body is bolted to a stand", False)
    free: tuple[Literal["roll", "pitch", "yaw"], ...] = key(
        "Hold the body on a pivot, about which it turns on only these axes", ()
    )
    pivot: Point = key("Position of that pivot, from the body's origin", ORIGIN)

    def model_post_init(self, _: object) -> None:
        require(len(set(self.free)) == len(self.free), "free names an axis twice")
        require(self.free or "pivot" not in self.model_fields_set, "a pivot needs `free` axes")

    def check_among(self, parts: Mapping[str, Part], engine: str) -> None:
        for needed in ("mass", "inertia"):
            if getattr(self, needed) is None and "model" not in parts:
                raise InputError("this key is required", f"body.{needed}")

    def off_stand(self) -> Part:
        return self.model_copy(update={"fixed": False, "free": ()})

    def build(self, name: str, vehicle: Assembly) -> Steps:
        root = Link(name)
        # A model sets the root's inertia itself. These keys then replace the model's values.
        if "model" not in vehicle.parts:
            root.inertia = RigidInertia.of(self.mass, self.center_of_mass, self.inertia)
        if self.free:
            yield from pivoted_base(vehicle, root, self.free, self.pivot)
        elif self.fixed:
            fixed_base(vehicle, root)
        else:
            yield from free_base(vehicle, root)
