"""A part from outside the package: an elastic line from the vehicle to the ground.

twinlift trim bicopter --plugin examples/tether.py --set tether.length=9m --set tether.stiffness=20
"""

from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Order, Part
from twinlift.mechanics.rotation import norm, vector
from twinlift.schema import Length, Point, Quantity, key


class Tether(Part):
    """A massless elastic line that pulls once it is taut."""

    table, order = "tether", Order.LOADS

    length: Length = key("When just taut")
    stiffness: Annotated[float, Quantity("N/m", above=0)] = key("Once taut")
    anchor: Point = key("On the ground: north, east, down", (0.0, 0.0, 0.0))
    position: Point = key("Of the hook, on the body", (0.0, 0.0, 0.0))

    def build(self, name: str, vehicle: Assembly) -> None:
        line_W = vector(self.anchor) - vehicle.position_W - vehicle.R_WB @ vector(self.position)
        reach = norm(line_W, 1e-9 * self.length)
        tension = self.stiffness * ca.fmax(reach - self.length, 0)
        force_B = vehicle.R_WB.T @ (tension / reach * line_W)
        vehicle.load(name, vehicle.root, force_B, at=self.position, from_air=False)
        vehicle.signal(f"{name}.tension", "N", tension)
        bounce = ca.sqrt(vehicle.inertia().mass / self.stiffness)
        vehicle.time_scale(f"{name}.stiffness", "the tether's bounce", bounce)
