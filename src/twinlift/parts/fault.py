"""Something that fails at a set time."""

from typing import Any, Literal

import casadi as ca

from twinlift.assembly import Assembly, Order, Part, Phase, Steps
from twinlift.assembly.failures import Failure, Failures
from twinlift.errors import InputError
from twinlift.kernel.block import Event
from twinlift.schema import Angle, Duration, Fraction, Time, key, require
from twinlift.schema.mirror import Reference

_BEGINS = {
    "stuck": "{} jammed.",
    "lost-thrust": "{} lost thrust.",
    "frozen": "{} froze.",
    "outage": "{} stopped giving samples.",
    "blocked": "{} became blocked.",
    "offset": "{} began to read wrong.",
    "misaligned": "{} was turned out of line.",
}
_SETTINGS = {
    "angle": ("stuck", "misaligned"),
    "remaining": ("lost-thrust", "blocked"),
    "offset": ("offset",),
}
"""The kinds of fault that each key belongs to."""


class Fault(Part):
    """A stuck servo, lost thrust or a failed sensor. Trim and the controller's design see none."""

    table, named, order = "faults", True, Order.WORLD

    kind: Literal["stuck", "lost-thrust", "frozen", "outage", "blocked", "offset", "misaligned"] = (
        key("The kind of fault")
    )
    target: Reference = key("The command, rotor or sensor that fails, such as sensors.gyro")
    at: Time = key("Time at which the fault begins")
    duration: Duration | None = key("How long the fault lasts; by default, it never ends", None)
    angle: Angle | None = key(
        "Angle to which a stuck servo moves (by default, none), or by which a compass turns",
        None,
    )
    remaining: Fraction | None = key(
        "Fraction left of the thrust and torque, or of a pitot's pressure; by default none", None
    )
    offset: Any = key("What is added to a sensor's reading: a value, or one for each axis", None)

    def model_post_init(self, _: object) -> None:
        for name, kinds in _SETTINGS.items():
            unused = getattr(self, name) is not None and self.kind not in kinds
            choices = " or ".join(f'"{kind}"' for kind in kinds)
            require(not unused, f"{name} has no effect unless kind = {choices}")
        for name, kind in (("offset", "offset"), ("angle", "misaligned")):
            if self.kind == kind and getattr(self, name) is None:
                raise InputError("this key is required", name)
        if self.angle is not None and self.kind == "stuck" and self.target.startswith("sensors."):
            raise InputError("a stuck sensor repeats its last reading, and has no angle", "angle")

    def build(self, name: str, vehicle: Assembly) -> Steps:
        # Analysis is at time zero, so even a fault that begins then is left out of it.
        active, times = vehicle.time > self.at, [self.at]
        if self.duration is not None:
            times.append(self.at + self.duration)
            active = ca.logic_and(active, vehicle.time <= times[1])
        vehicle.signal(name, "", active)
        message, ends = _BEGINS[self.kind].format(self.target), f"{self.target} worked again."
        event = Event("fault", message, active, name, ends=("recovery", ends), times=tuple(times))
        vehicle.events.append(event)
        settings = (getattr(self, key) for key, kinds in _SETTINGS.items() if self.kind in kinds)
        failure = Failure(name, active, next(settings, None))
        vehicle.shared(Failures).planned.setdefault((self.kind, self.target), []).append(failure)
        yield Phase.OUTPUTS
        command = vehicle.commands.get(self.target)
        if self.angle is not None and command and command.unit != "rad":
            raise InputError(f"{self.target} is not an angle", f"{name}.angle")
