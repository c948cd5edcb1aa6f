"""The cascade as a controller: its trim, its design, and the loops that a subclass may replace."""

import math
from dataclasses import replace
from difflib import get_close_matches
from typing import Literal

import casadi as ca

from twinlift.control.cascade.airframe import Airframe, airframe_of
from twinlift.control.cascade.cascade_law import CascadeLaw
from twinlift.control.cascade.cruise_guidance import hovers
from twinlift.control.cascade.loops import AttitudeLoop, PositionLoop, RateLoop
from twinlift.control.cascade.schedule import schedule_of
from twinlift.control.cascade.settings import CascadeSettings
from twinlift.control.law import Law
from twinlift.errors import InputError
from twinlift.kernel import Expr, Struct, column
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER

_LOOPS = ("horizontal_loop", "vertical_loop", "attitude_loop", "rate_loop")
_ALIKE = 0.85
"""Names that are this similar differ by a slip of the hand."""


class Cascade(CascadeSettings):
    """Position and velocity loops around a quaternion attitude loop, with control allocation.

    The structure is that of PX4's multicopter controller ("Controller Diagrams" in its guide).
    """

    kind: Literal["cascade"] = "cascade"

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        self._refuse_misnamed_loops()

    @classmethod
    def _refuse_misnamed_loops(cls) -> None:
        """The cascade's own loop would fly in place of such a method, under the new law's name."""
        kept = [name for name in _LOOPS if getattr(cls, name) is getattr(Cascade, name)]
        for name in sorted(set(dir(cls)) - set(dir(Cascade))):
            misspelt = get_close_matches(name.lower(), kept, 1, _ALIKE)
            guessed = name.endswith("_loop") and len(kept) == len(_LOOPS)
            if not name.startswith("_") and (misspelt or guessed):
                cause = f"{cls.__name__}.{name} replaces no loop of the cascade"
                remedy = ", or start a helper's name with an underscore"
                raise InputError(f"{cause}. Name it {' or '.join(misspelt or _LOOPS)}{remedy}")

    def trim(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        """A vehicle with a wing takes the scheduled trim, with its nose into the air in cruise."""
        if schedule := schedule_of(airframe_of(vehicle, flying.position)):
            north, east, _ = flying.velocity - schedule.airframe.wind
            fast = math.hypot(north, east) > self.transition.blend_speeds(schedule.wing.speed)[1]
            if fast and not hovers(flying):
                flying = replace(flying, heading=math.atan2(east, north))
        return self.trim_facing(vehicle, flying)

    def trim_facing(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        schedule = schedule_of(airframe_of(vehicle, flying.position))
        return schedule.trim(flying, hovers(flying)) if schedule else equilibrium(vehicle, flying)

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        airframe = airframe_of(vehicle, hover.position)
        trim = self.trim(vehicle, hover)
        self.design_about(law, airframe, trim if trim.found else airframe.hover, hover)

    def design_about(self, law: Law, airframe: Airframe, trim: Equilibrium, hover: Flying) -> None:
        """For a vehicle without a wing, the airframe's figures and the trim may be symbols."""
        CascadeLaw(self, law, airframe).write(trim, hover)
        if any(getattr(type(self), name) is not getattr(Cascade, name) for name in _LOOPS):
            self._drop_unused_gains(law)

    def _drop_unused_gains(self, law: Law) -> None:
        """A loop that is replaced may not use the cascade's gains. Refuse one that was set."""
        used, kept = {s.name() for s in ca.symvar(column(law.outputs.values()))}, Struct()
        for name, default in law.gains.defaults.items():
            table, _, own = name.partition(".")
            if name in used or table not in ("horizontal", "vertical", *EULER):
                kept.add(name, default, law.gains[name])
            elif name in law.designed_with:
                law.chosen[name] = default
            elif own in getattr(self, table).model_fields_set:
                raise InputError(f"{self.kind} does not use this gain", f"control.{name}")
        law.gains = kept

    def horizontal_loop(self, law: Law, loop: PositionLoop) -> Expr:
        """Return the acceleration to the north and east."""
        return _position_and_velocity_loops(loop)

    def vertical_loop(self, law: Law, loop: PositionLoop) -> Expr:
        """Return the downward acceleration."""
        return _position_and_velocity_loops(loop)

    def attitude_loop(self, law: Law, loop: AttitudeLoop) -> Expr:
        """Return the setpoint of the body's rate."""
        return loop.builtin(loop.error, loop.feedforward)

    def rate_loop(self, law: Law, loop: RateLoop) -> Expr:
        """Return the moment about the centre of mass that the air and the rotors should give."""
        return loop.builtin()


def _position_and_velocity_loops(loop: PositionLoop) -> Expr:
    """A P loop on position around a PI loop on velocity, as in PX4. See docs/cascade.md."""
    gains, error = loop.gains, loop.error
    return loop.demand(gains.velocity_p * error, gains.velocity_i * error)
