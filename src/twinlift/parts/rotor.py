"""A rotor that may tilt."""

from typing import Annotated, Literal

from twinlift.assembly import Assembly, Part, Shape
from twinlift.assembly.actuators import lag
from twinlift.assembly.mounting import Orientation, mounting
from twinlift.assembly.servo import Servo
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.schema import Duration, Mass, Point, Quantity, Table, Tensor, key, require
from twinlift.schema.mirror import swapping

_UP = (0.0, 0.0, -1.0)
_TILT_AXIS = (0.0, -1.0, 0.0)
"""A positive tilt turns the thrust from up toward forward."""


class Nacelle(Table):
    mass: Mass = key("Of all that tilts")
    center_of_mass: Point = key("From the pivot, at zero tilt", ORIGIN)
    inertia: Tensor = key("About its centre of mass, at zero tilt")


class Rotor(Part):
    """A rotor whose thrust lags its command, on a nacelle that may tilt."""

    table, named = "rotors", True

    parent: str = key("The part that carries it", "body")
    position: Point = key("The tilt pivot")
    orientation: Orientation = key(
        "Roll, pitch and yaw of the mount; at zero, thrust is up", ORIGIN
    )
    offset: Point = key("From the pivot to the hub, at zero tilt", ORIGIN)
    spin: Annotated[Literal["cw", "ccw"], swapping("cw", "ccw")] = key("Seen from above")
    max_thrust: Annotated[float, Quantity("N", above=0)] = key("Greatest thrust")
    min_thrust: Annotated[float, Quantity("N")] = key("Least thrust", 0.0)
    time_constant: Duration = key("Lag of the thrust")
    max_rate: Annotated[float | None, Quantity("N/s", above=0)] = key("Thrust rate limit", None)
    torque_ratio: Annotated[float, Quantity("m", at_least=0)] = key(
        "Reaction torque over thrust", 0.0
    )
    tilt: Servo | None = key("The tilt servo: 0 is thrust up, 90 deg straight ahead", None)
    nacelle: Nacelle | None = key("The mass that tilts; without it, none does", None)

    def model_post_init(self, _: object) -> None:
        require(self.min_thrust < self.max_thrust, "min_thrust must be less than max_thrust")

    def build(self, name: str, vehicle: Assembly) -> None:
        limits = (self.min_thrust, self.max_thrust)
        vehicle.command(f"{name}.thrust", "N", limits, f"{name}.max_thrust")
        thrust, _ = lag(
            vehicle, f"{name}.thrust", self.time_constant, f"{name}.time_constant", self.max_rate
        )
        at, mass = f"{name}.tilt", self.nacelle
        joint = self.tilt and self.tilt.joint(vehicle, at, at, _TILT_AXIS, massless=not mass)
        inertia = mass and RigidInertia.of(mass.mass, mass.center_of_mass, mass.inertia)
        parent = vehicle.link(self.parent, f"{name}.parent")
        nacelle = Link(name, parent, self.position, joint, inertia, mounting(self.orientation))
        vehicle.add_link(nacelle)

        # A clockwise rotor turns its nacelle anticlockwise, which is a torque along the thrust.
        force = thrust * vector(_UP)
        torque = (1 if self.spin == "cw" else -1) * self.torque_ratio * force
        vehicle.load(name, nacelle, force, torque, at=self.offset)
        vehicle.shapes.append(Shape(name, nacelle, "disc", [self.offset]))
