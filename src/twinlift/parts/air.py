"""The air around the vehicle."""

from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.assembly import NED
from twinlift.mechanics.rotation import ORIGIN, norm, vector
from twinlift.schema import Quantity, Triple, Vector, key


class Air(Part):
    """The air around the vehicle."""

    table, implied, order = "air", True, Order.AIR

    density: Annotated[float, Quantity("kg/m^3", at_least=0)] = key("Density", 1.225)
    wind: Annotated[Triple, Vector("m/s")] = key("Velocity of the air: north, east, down", ORIGIN)

    def build(self, name: str, vehicle: Assembly) -> None:
        vehicle.density, vehicle.wind_W = self.density, vector(self.wind)
        vehicle.signal("airspeed", "m/s", norm(vehicle.velocity_W - vehicle.wind_W, 1e-15))
        if not ca.SX.is_zero(vehicle.wind_W):
            vehicle.signal("wind", "m/s", vehicle.wind_W, NED)
