"""Gravity, over a flat earth that does not turn."""

from typing import Annotated

from twinlift.assembly import Assembly, Order, Part
from twinlift.schema import Quantity, Table, key

EARTH_GRAVITY = 9.81


class Home(Table):
    """The place on the WGS 84 ellipsoid at which north, east and down are zero."""

    latitude: Annotated[float, Quantity("deg", at_least=-90, at_most=90)] = key("North is positive")
    longitude: Annotated[float, Quantity("deg", at_least=-180, at_most=180)] = key(
        "East is positive"
    )
    altitude: Annotated[float, Quantity("m")] = key("Of the ground, above mean sea level", 0.0)

    @property
    def geodetic(self) -> tuple[float, float, float]:
        return self.latitude, self.longitude, self.altitude


class World(Part):
    """A flat earth that does not turn, with the ground at down = 0."""

    table, implied, order = "world", True, Order.WORLD

    gravity: Annotated[float, Quantity("m/s^2", at_least=0)] = key(
        "Acceleration of gravity", EARTH_GRAVITY
    )
    home: Home | None = key("Where the origin is. By default, a mission file's own home", None)

    def build(self, name: str, vehicle: Assembly) -> None:
        vehicle.gravity = self.gravity
