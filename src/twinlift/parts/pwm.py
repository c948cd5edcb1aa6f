"""The calibration of a flight board's output channel."""

from itertools import pairwise
from typing import Annotated, Any

from twinlift.assembly import Assembly, Order, Part
from twinlift.errors import InputError, blaming, suggestion
from twinlift.kernel import Expr
from twinlift.kernel.curves import piecewise_linear
from twinlift.schema import Quantity, key, require
from twinlift.schema.mirror import Reference

_Pulse = Annotated[float, Quantity("s", at_least=0, at_most=0.1)]


class Pwm(Part):
    """Maps a command to a pulse width in the exported C. It changes nothing in a flight."""

    table, named, order = "pwm", True, Order.INSTRUMENTS

    command: Reference = key("The command that this channel carries")
    values: tuple[Any, ...] = key("Rising values of the command, which cover its range")
    pulses: tuple[_Pulse, ...] = key("The pulse width at each value; it is linear in between")

    def model_post_init(self, _: object) -> None:
        require(len(self.values) == len(self.pulses) >= 2, "give two or more values, a pulse each")

    def build(self, name: str, vehicle: Assembly) -> None:
        self.knots(name, vehicle)

    def knots(self, name: str, vehicle: Assembly) -> list[Expr]:
        """The `values` in SI. Their unit is known only once the vehicle is."""
        if self.command not in vehicle.commands:
            hint = suggestion(self.command, vehicle.commands)
            raise InputError(f"no such command. {hint}", f"{name}.command")
        with blaming(f"{name}.values"):
            knots = [Quantity(vehicle.commands[self.command].unit).read(v) for v in self.values]
            for low, high in pairwise(knots):
                require(low < high, "the values must rise. To reverse a servo, reverse its pulses")
        return knots

    def pulse(self, name: str, vehicle: Assembly, value: Expr) -> Expr:
        """The pulse width in seconds for a value of the command."""
        knots, command = self.knots(name, vehicle), vehicle.commands[self.command]
        slack = 1e-6 * (command.high - command.low)
        if knots[0] > command.low + slack or knots[-1] < command.high - slack:
            raise InputError(
                f"these do not cover the range of {self.command}, so the board would not do what "
                f"was simulated. Calibrate further, or narrow {command.range_key}",
                f"{name}.values",
            )
        return piecewise_linear(value, knots, self.pulses)
