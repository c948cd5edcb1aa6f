"""The `[control]` table of a cascade."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Annotated, Literal

from twinlift.assembly.assembly import XYZ
from twinlift.control.allocation import Allocation, Allocator, Method
from twinlift.control.cascade.airframe import Airframe, airframe_of
from twinlift.control.cascade.attitude import AttitudeLoops, Turning
from twinlift.control.cascade.converting import Converting
from twinlift.control.cascade.hovering import Hovering
from twinlift.control.cascade.schedule import schedule_of
from twinlift.control.cascade.tick import Tick
from twinlift.control.cascade.transition import Transition
from twinlift.control.cascade.translation import Translation, default_horizontal, default_vertical
from twinlift.control.gains import as_gains, low_passed
from twinlift.control.law import Controller, Law
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.plant.equilibrium import Equilibrium, Flying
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
    transition: Transition = key("Conversion to and from wing-borne flight", Transition())

    def model_post_init(self, _: object) -> None:
        if self.allocation.iterations and self.allocator != "bounded":
            raise InputError("only the bounded allocator iterates", "allocation.iterations")

    def trim(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        """With a wing, the scheduled trim; in cruise its nose points into the air."""
        schedule = schedule_of(airframe_of(vehicle, flying.position))
        if not schedule:
            return equilibrium(vehicle, flying)
        if math.hypot(*flying.velocity[:2]) > self.transition.band(schedule.wing.speed)[1]:
            north, east, _ = flying.velocity - schedule.airframe.wind
            flying = replace(flying, heading=math.atan2(east, north))
        return schedule.trim(flying)

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        airframe = airframe_of(vehicle, hover.position)
        allocator = Allocator(
            law, self.allocator, self.allocation, vehicle.commands, airframe.hover.commands
        )
        gyro_lag = 1 / (math.tau * law.gain("gyro_filter", self.gyro_filter, "Hz"))
        rate = low_passed(law, "gyro", law.measure("rate", XYZ), gyro_lag, XYZ, "rad/s")

        # A sensor's delay counts in the proportion that its loop is as fast as the one designed.
        ages = defaultdict(float, vehicle.sensor_delays)
        delay = allocator.delay + 1 / (math.tau * self.gyro_filter) + law.period / 2
        delay += ages["rate.x"] + ages["attitude.w"] / 3
        attitude = AttitudeLoops(law, airframe, (self.roll, self.pitch, self.yaw), delay)
        horizontal = default_horizontal(airframe, attitude.default_lag + ages["velocity.north"])
        vertical = default_vertical(airframe, delay + ages["velocity.down"] / 2)
        Tick(
            law,
            self._regime(law, airframe, allocator.actual, attitude.default_lag),
            as_gains(law, "horizontal", self.horizontal, **horizontal),
            as_gains(law, "vertical", self.vertical, **vertical),
            attitude,
            allocator,
            law.gain("max_lean", self.max_lean, "rad"),
            rate,
        ).write(self.trim(vehicle, hover))

    def _regime(self, law: Law, airframe: Airframe, actual: Expr, lag: Expr) -> Hovering:
        if schedule := schedule_of(airframe):
            return Converting(law, schedule, self.transition, actual, lag)
        if self.transition.model_fields_set:
            cause = "this needs tilting rotors, and a wing on which the vehicle trims"
            raise InputError(f"{cause}; see `twinlift corridor`", "control.transition")
        return Hovering(law, airframe)
