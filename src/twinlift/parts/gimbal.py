"""A two-axis gimbal, and the head that it carries."""

import math
from typing import Annotated

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.actuators import Flaws, servo
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, Direction, X, Y
from twinlift.schema import Frequency, Mass, Pair, Point, Quantity, Range, Tensor, key


class Gimbal(Flaws, Part):
    """Two servos that roll, then pitch, a head. Other parts mount on it as `gimbal`."""

    table, order = "gimbal", Order.SUPPLIES

    position: Point = key("The pivot, from the body's origin")
    mass: Mass = key("Mass of the head")
    center_of_mass: Point = key("Of the head, from the pivot", ORIGIN)
    inertia: Tensor = key("Of the head, about its centre of mass")
    range: Annotated[Pair, Range("rad")] = key("Of both commands")
    natural_frequency: Frequency = key("Of both servos")
    damping_ratio: Annotated[float, Quantity(above=0)] = key("Of both servos", 1.0)
    max_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Rate limit", None)

    def build(self, name: str, vehicle: Assembly) -> None:
        roll, pitch = self._joint(name, "roll", X, vehicle), self._joint(name, "pitch", Y, vehicle)
        yoke = vehicle.add_link(Link(f"{name}.yoke", vehicle.links["body"], self.position, roll))
        head = RigidInertia.of(self.mass, self.center_of_mass, self.inertia)
        vehicle.add_link(Link(name, yoke, ORIGIN, pitch, head))

    def _joint(self, name: str, angle: str, axis: Direction, vehicle: Assembly) -> Joint:
        actuator, frequency = f"{name}.{angle}", math.tau * self.natural_frequency
        vehicle.command(actuator, "rad", self.range, f"{name}.range")
        at = f"{name}.natural_frequency"
        motion = servo(
            vehicle, actuator, frequency, at, self.damping_ratio, self.max_rate, flaws=self
        )
        return Joint(actuator, axis, *motion)
