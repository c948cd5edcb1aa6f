"""When a winged vehicle converts: its mode, and the abort of a conversion that stalls."""

from typing import Annotated

import casadi as ca

from twinlift.control.gains import as_gains
from twinlift.control.law import Law
from twinlift.errors import InputError
from twinlift.kernel import Expr, is_symbolic
from twinlift.schema import Quantity, Table, key

_Speed = Annotated[Expr, Quantity("m/s", above=0)]
_Time = Annotated[Expr, Quantity("s", above=0)]


class Transition(Table):
    """For a vehicle with a wing. Defaults follow from the speed at which the wing carries it."""

    hover_below: _Speed = key("Airspeed below which the hover law alone acts", None)
    cruise_above: _Speed = key("Airspeed above which the cruise law alone acts", None)
    acceleration: Annotated[Expr, Quantity("m/s^2", above=0)] = key(
        "With which the reference gains and loses speed in cruise", None
    )
    turn_acceleration: Annotated[Expr, Quantity("m/s^2", above=0)] = key(
        "With which the reference turns in cruise", None
    )
    vertical_velocity_p: Annotated[Expr, Quantity("1/s", above=0)] = key(
        "On the wing, in place of `vertical.velocity_p`; the other vertical gains keep pace", None
    )
    max_tailwind: _Speed = key("In hover it turns aside from more air than this from behind", None)
    airspeed_filter: _Time = key("Time constant on the airspeed that blends and schedules", None)
    wind_filter: _Time = key("Time constant of the estimate of the wind", None)
    look_ahead: Annotated[Expr, Quantity("s", at_least=0)] = key(
        "When slowing, the rotors are readied for the speed this far ahead", None
    )
    height_integrator: Annotated[Expr, Quantity(at_least=0, at_most=1)] = key(
        "Share of the height integrator's gain that is left while converting", None
    )
    timeout: _Time = key("A conversion that has not reached its speed by now is aborted", None)
    max_height_loss: Annotated[Expr, Quantity("m", above=0)] = key(
        "A conversion that sinks this far below its reference is aborted", None
    )

    def band(self, wing_speed: float) -> tuple[Expr, Expr]:
        """`hover_below` and `cruise_above`."""
        low = 0.45 * wing_speed if self.hover_below is None else self.hover_below
        high = 0.65 * wing_speed if self.cruise_above is None else self.cruise_above
        if not is_symbolic(high - low) and not low < high <= wing_speed:
            raise InputError(
                f"hover_below ({low:.3g} m/s) must be less than cruise_above ({high:.3g} m/s), and "
                f"that no more than the wing-borne speed ({wing_speed:.3g} m/s)",
                "control.transition",
            )
        return low, high

    def gains(self, law: Law, wing_speed: float, gravity: float, lag: Expr) -> "Transition":
        """`lag` is the time by which the pitch trails its demand."""
        low, high = self.band(wing_speed)
        acceleration = 0.15 * gravity if self.acceleration is None else self.acceleration
        return as_gains(
            law,
            "transition",
            self,
            hover_below=low,
            cruise_above=high,
            acceleration=acceleration,
            turn_acceleration=0.45 * gravity,
            vertical_velocity_p=0.9 / lag,
            max_tailwind=0.15 * wing_speed,
            airspeed_filter=0.2,
            wind_filter=3.0,
            look_ahead=1.5,
            height_integrator=0.25,
            timeout=5 + 2.5 * wing_speed / acceleration,
            max_height_loss=10.0,
        )


class Phase:
    """The discrete state of a conversion, as the last tick left it."""

    def __init__(self, law: Law, gains: Transition) -> None:
        self._law, self._gains = law, gains
        self._timer = law.state("transition.time", 0, unit="s")
        self.aborted = law.state("transition.aborted", 0)
        self.aborting = ca.logic_and(self.aborted, self._timer > 0)
        """True for one tick."""

    def advance(
        self, asked: Expr, airspeed: Expr, over_ground: Expr, reached: Expr, sunk: Expr
    ) -> tuple[Expr, Expr]:
        """Returns the mode, and whether a conversion is under way in either direction.

        `asked` is whether the mission wants cruise, and `reached` whether it has its speed.
        """
        law, gains = self._law, self._gains
        wanted = ca.logic_and(asked, ca.logic_not(self.aborted))
        enters = ca.logic_and(wanted, airspeed > gains.cruise_above)
        # Once cruise is not wanted, a headwind must not keep the vehicle in it.
        speed = ca.if_else(wanted, airspeed, ca.fmin(airspeed, over_ground))
        mode = law.state("mode", enters)
        mode = law.update(mode, ca.if_else(mode, speed >= gains.hover_below, enters))

        established = law.state("transition.established", reached)
        established = law.update(established, wanted * ca.logic_or(established, reached))
        converting = wanted * (1 - established)
        time = law.update(self._timer, converting * (self._timer + law.period))
        fails = converting * ca.logic_or(time > gains.timeout, sunk > gains.max_height_loss)
        law.signal(
            "aborted", "", law.update(self.aborted, asked * ca.logic_or(self.aborted, fails))
        )
        law.signal("mode", "", mode)
        return mode, ca.if_else(wanted, converting, mode)
