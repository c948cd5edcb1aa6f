"""The table of a servo that turns a hinge."""

from collections.abc import Sequence
from typing import Annotated

from twinlift.assembly.actuators import servo_joint
from twinlift.assembly.assembly import Assembly
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint
from twinlift.schema import Duration, Pair, Quantity, Range, Table, key


class Servo(Table):
    range: Annotated[Pair, Range("rad")] = key("Least and greatest angle")
    time_constant: Duration = key("Lag of the servo")
    max_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Rate limit", None)

    def joint(
        self, vehicle: Assembly, name: str, at: str, axis: Sequence[Expr], massless: bool
    ) -> Joint:
        """The command `name`, and the hinge that follows it. `at` is this table's key."""
        vehicle.command(name, "rad", self.range, f"{at}.range")
        lag_key = f"{at}.time_constant"
        return servo_joint(
            vehicle, name, axis, self.time_constant, lag_key, self.max_rate, massless
        )
