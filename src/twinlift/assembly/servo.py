"""The table of a servo that turns a hinge."""

from collections.abc import Sequence
from typing import Annotated

from twinlift.assembly.actuators import Flaws, lag, servo
from twinlift.assembly.assembly import Assembly
from twinlift.errors import InputError, suggestion
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint
from twinlift.schema import Duration, Pair, Quantity, Range, key, require


class Servo(Flaws):
    range: Annotated[Pair, Range("rad")] = key("Least and greatest angle")
    time_constant: Duration = key("Lag of the servo")
    max_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Rate limit", None)
    follows: str | None = key("The name of an earlier part whose servo moves this one too", None)
    ratio: Annotated[float, Quantity()] = key("This angle over that one; -1 for ailerons", 1.0)

    def model_post_init(self, _: object) -> None:
        unused = "ratio" in self.model_fields_set and not self.follows
        require(not unused, "ratio has no effect without follows")

    def joint(
        self, vehicle: Assembly, name: str, at: str, axis: Sequence[Expr], massless: bool
    ) -> Joint:
        """The command `name`, and the hinge that follows it. `at` is this table's key."""
        if self.follows:
            motion = [self.ratio * value for value in self._leader(vehicle, name, at, massless)]
            vehicle.signal(name, "rad", motion[0])
            return Joint(name, axis, *motion)
        vehicle.command(name, "rad", self.range, f"{at}.range")
        tau, lag_key = self.time_constant, f"{at}.time_constant"
        if massless:
            motion = [*lag(vehicle, name, tau, lag_key, self.max_rate, self), 0.0]
        else:
            motion = [*servo(vehicle, name, 2 / tau, lag_key, 1.0, self.max_rate, self)]
        vehicle.shared(_Leaders)[name] = (self, massless, motion)
        return Joint(name, axis, *motion)

    def _leader(self, vehicle: Assembly, name: str, at: str, massless: bool) -> list[Expr]:
        """The motion of the same hinge on the part that this one follows."""
        table, _, hinge = name.split(".")
        leaders = {
            other.split(".")[1]: entry
            for other, entry in vehicle.shared(_Leaders).items()
            if other.startswith(f"{table}.") and other.endswith(f".{hinge}")
        }
        if self.follows not in leaders:
            cause = f"no earlier part named '{self.follows}' has this servo."
            raise InputError(f"{cause} {suggestion(str(self.follows), leaders)}", f"{at}.follows")
        leader, leads_no_mass, motion = leaders[self.follows]
        for field in sorted(Servo.model_fields.keys() - {"follows", "ratio"}):
            if repr(getattr(self, field)) != repr(getattr(leader, field)):
                cause = f"there is one servo, so this must be the same as on '{self.follows}'"
                raise InputError(cause, f"{at}.{field}")
        if leads_no_mass and not massless:
            raise InputError(f"this has mass, so '{self.follows}' needs its own", f"{at}.follows")
        return motion


class _Leaders(dict[str, tuple[Servo, bool, list[Expr]]]):
    """For each command: its servo, whether that is a plain lag, and its motion."""
