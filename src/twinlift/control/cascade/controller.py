"""The `[control]` table of a cascade."""

import math
from typing import Annotated, Literal

import casadi as ca

from twinlift.assembly.assembly import EULER, XYZ
from twinlift.control.allocation import Allocation, Allocator, Method
from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.attitude import AttitudeLoops, Turning
from twinlift.control.cascade.hovering import Hovering
from twinlift.control.cascade.tick import Tick
from twinlift.control.cascade.translation import Translation, default_horizontal, default_vertical
from twinlift.control.gains import as_gains, low_passed
from twinlift.control.law import Controller, Law
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Frequency, Quantity, key


class Cascade(Controller):
    """Position and velocity loops around a quaternion attitude loop, with control allocation."""

    kind: Literal["cascade"] = "cascade"
    gyro_filter: Frequency = key("Corner of the low-pass on the gyro", 5.0)
    max_lean: Annotated[float, Quantity("rad", above=0, at_most=math.radians(75))] = key(
        "Limit on the roll and pitch that the position loop asks for", math.radians(35)
    )
    allocator: Method = key("How force and moments are shared among the actuators", "bounded")
    allocation: Allocation = key("The allocator's priorities", Allocation())
    horizontal: Translation = key("The loop on north and east", Translation())
    vertical: Translation = key("The loop on height", Translation())
    roll: Turning = key("The loop about the body's x axis", Turning())
    pitch: Turning = key("The loop about the body's y axis", Turning())
    yaw: Turning = key("The loop about the body's z axis", Turning())

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        airframe = Airframe(vehicle, hover)
        allocator = Allocator(law, self.allocation, vehicle.commands, airframe.hover.commands)
        gyro_lag = 1 / (math.tau * law.gain("gyro_filter", self.gyro_filter, "Hz"))
        rate = low_passed(law, "gyro", law.measure("rate", XYZ), gyro_lag, XYZ, "rad/s")

        delay = allocator.delay + 1 / (math.tau * self.gyro_filter) + law.period / 2
        attitude = AttitudeLoops(law, airframe, (self.roll, self.pitch, self.yaw), delay)
        angle_p = ca.fmin(*(attitude.defaults[axis]["angle_p"] for axis in EULER[:2]))
        Tick(
            law,
            Hovering(law, airframe),
            as_gains(law, "horizontal", self.horizontal, **default_horizontal(airframe, angle_p)),
            as_gains(law, "vertical", self.vertical, **default_vertical(airframe, delay)),
            attitude,
            allocator,
            self.allocator,
            law.gain("max_lean", self.max_lean, "rad"),
            rate,
        ).write(equilibrium(vehicle, hover))
