"""A controller over symbols. It compiles into the loop, sweeps, and exports as C.

twinlift run bicopter --plugin examples/compiled_controller.py --set control.kind=hold-height
"""

from typing import Annotated, Literal

from twinlift.control import Controller, Law
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Quantity, key


class HoldHeight(Controller):
    """Holds the height with equal thrusts, and nothing else."""

    kind: Literal["hold-height"] = "hold-height"
    p: Annotated[float, Quantity("1/s^2")] = key("Acceleration for each metre of error", 2.0)
    d: Annotated[float, Quantity("1/s")] = key("Acceleration for each m/s of sink", 2.5)

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        too_low = law.measure("position.down") - law.wanted("position.down")
        p, d = law.gain("p", self.p, "1/s^2"), law.gain("d", self.d, "1/s")
        upward = law.probe("height", p * too_low + d * law.measure("velocity.down"))
        thrusts = [name for name in vehicle.commands if name.endswith(".thrust")]
        for name in thrusts:
            law.commands[name] = vehicle.mass * (vehicle.gravity + upward) / len(thrusts)
