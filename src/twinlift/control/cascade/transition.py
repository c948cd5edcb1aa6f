"""When a winged vehicle converts between hover and cruise, and when it aborts a conversion."""

from typing import Annotated, Self

import casadi as ca

from twinlift.control.cascade.planned_conversion import SchedulePoint, check_schedule
from twinlift.control.gains import Acceleration, Distance, Gain, GainOrZero, Speed, Time, as_gains
from twinlift.control.law import Law
from twinlift.errors import InputError
from twinlift.kernel import Expr, is_symbolic
from twinlift.kernel.block import Event
from twinlift.schema import Quantity, Table, key

_TimeOrZero = Annotated[Expr, Quantity("s", at_least=0)]
_Fraction = Annotated[Expr, Quantity(at_least=0, at_most=1)]
_WINGLESS_BAND = 6.0, 8.0
"""In m/s, from the Simulink study of the built-in bicopter."""
NEEDS_WING = (
    "this needs tilting rotors, and a wing on which the vehicle trims; see `twinlift corridor`"
)
_WING_KEYS = {
    "vertical_velocity_p",
    "lift_observer",
    "max_tailwind",
    "weathervane_speed",
    "look_ahead",
    "schedule",
}


class TransitionGains(Table):
    """Defaults follow from the wing-borne speed. Without a wing, the band is from 6 to 8 m/s."""

    told_apart = frozenset({"schedule"})  # Without a wing, even an empty one is refused.

    hover_below: Speed = key("Airspeed below which only the hover law acts", None)
    cruise_above: Speed = key("Airspeed above which only the cruise law acts", None)
    acceleration: Acceleration = key("Limit on the reference's change of speed in cruise", None)
    deceleration: Acceleration = key("Limit on the reference's deceleration to a hover", None)
    turn_acceleration: Acceleration = key("Limit on the lateral acceleration in cruise", None)
    vertical_velocity_p: Gain = key(
        "Replaces `vertical.velocity_p` in cruise; the other vertical gains scale with it", None
    )
    lift_observer: GainOrZero = key("Bandwidth of the estimate of the unmodelled lift", None)
    max_tailwind: Speed = key("In hover, the vehicle turns to keep the tailwind below this", None)
    weathervane_speed: Speed = key(
        "In hover at more airspeed than this, the nose turns to within 90° of the oncoming air",
        None,
    )
    airspeed_filter: Time = key("Time constant of the low-pass filter on the airspeed", None)
    wind_filter: Time = key("Time constant of the low-pass filter on the wind estimate", None)
    look_ahead: _TimeOrZero = key("When slowing, the rotors are scheduled this far ahead", None)
    height_integrator: _Fraction = key("Scales the height integrator's gain in a conversion", None)
    timeout: Time = key("A conversion that takes longer than this is aborted", None)
    max_height_loss: Distance = key("A conversion that loses this much height is aborted", None)
    schedule: tuple[SchedulePoint, ...] = key(
        "A planned conversion from hover, flown in place of the steady `acceleration`", ()
    )

    def model_post_init(self, _: object) -> None:
        check_schedule(self.schedule)

    def blend_speeds(self, wing_speed: float) -> tuple[Expr, Expr]:
        """Return `hover_below` and `cruise_above`, with their defaults filled in."""
        return self._band(0.45 * wing_speed, 0.65 * wing_speed, wing_speed)

    def _band(self, low: Expr, high: Expr, wing_speed: float | None = None) -> tuple[Expr, Expr]:
        low = low if self.hover_below is None else self.hover_below
        high = high if self.cruise_above is None else self.cruise_above
        if not is_symbolic(high - low) and not low < high <= (wing_speed or high):
            cause = f"hover_below ({low:.3g} m/s) must be less than cruise_above ({high:.3g} m/s)"
            if wing_speed:
                cause += f", which must not exceed the wing-borne speed ({wing_speed:.3g} m/s)"
            raise InputError(cause, "control.transition")
        return low, high

    def gains(
        self,
        law: Law,
        wing_speed: float,
        gravity: float,
        pitch_lag: Expr,
        height_lag: Expr,
        tilt_time: float,
    ) -> Self:
        return self._with_defaults(
            law,
            self.blend_speeds(wing_speed),
            wing_speed,
            gravity,
            turn_acceleration=0.7 * gravity,
            vertical_velocity_p=ca.fmin(0.9 / pitch_lag, 1 / height_lag),
            lift_observer=1.2 / height_lag,
            max_tailwind=0.15 * wing_speed,
            weathervane_speed=0.22 * wing_speed,
            look_ahead=min(max(tilt_time, 0.6), 1.5),
        )

    def wingless_gains(self, law: Law, gravity: float) -> Self:
        if unused := sorted(self.model_fields_set & _WING_KEYS):
            raise InputError(NEEDS_WING, f"control.transition.{unused[0]}")
        band = self._band(*_WINGLESS_BAND)
        return self._with_defaults(law, band, band[1], gravity, turn_acceleration=0.45 * gravity)

    def _with_defaults(
        self, law: Law, band: tuple[Expr, Expr], final_speed: Expr, gravity: float, **more: Expr
    ) -> Self:
        acceleration = 0.15 * gravity if self.acceleration is None else self.acceleration
        planned = self.schedule[-1].time / 2 if self.schedule else 0
        return as_gains(
            law,
            "transition",
            self,
            hover_below=band[0],
            cruise_above=band[1],
            acceleration=acceleration,
            deceleration=1.3 * acceleration,
            airspeed_filter=0.2,
            wind_filter=3.0,
            height_integrator=0.25,
            timeout=5 + 2.5 * ca.fmax(final_speed / acceleration, planned),
            max_height_loss=10.0,
            **more,
        )


class TransitionStateMachine:
    """The discrete state of a conversion. The mode is 0 in hover and 1 in cruise."""

    def __init__(self, law: Law, gains: TransitionGains, starts_cruising: Expr) -> None:
        self._law, self._gains = law, gains
        self._timer = law.state("transition.time", 0, unit="s")
        self.aborted = law.state("transition.aborted", 0)
        self.was_cruising = law.state("transition.was_cruising", starts_cruising)
        self.just_aborted = ca.logic_and(self.aborted, self._timer > 0)

    def request(self, travels: Expr, airspeed: Expr) -> Expr:
        """Whether the mission asks for cruise, at this airspeed. A hover in a wind does not."""
        law, gains = self._law, self._gains
        above = travels * (airspeed > gains.cruise_above)
        before = law.state("transition.requested", above)
        return law.update(
            before, ca.if_else(before, travels * (airspeed > gains.hover_below), above)
        )

    def advance(
        self, requested: Expr, airspeed: Expr, ground_speed: Expr, final_speed: Expr, sink: Expr
    ) -> tuple[Expr, Expr]:
        """Return the mode, and whether a conversion is under way in either direction.

        `requested` is whether the mission asks for cruise, and `sink` is the height lost.
        """
        law, gains, reached = self._law, self._gains, airspeed > final_speed
        allowed = ca.logic_and(requested, ca.logic_not(self.aborted))
        enters = ca.logic_and(allowed, airspeed > gains.cruise_above)
        # When cruise is no longer requested, a headwind must not keep the vehicle in that mode.
        speed = ca.if_else(allowed, airspeed, ca.fmin(airspeed, ground_speed))
        mode = law.state("mode", enters)
        mode = law.update(mode, ca.if_else(mode, speed >= gains.hover_below, enters))

        law.update(self.was_cruising, mode)

        complete = law.state("transition.complete", reached)
        complete = law.update(complete, allowed * ca.logic_or(complete, reached))
        converting = allowed * (1 - complete)
        time = law.update(self._timer, converting * (self._timer + law.period))
        fails = converting * ca.logic_or(time > gains.timeout, sink > gains.max_height_loss)
        aborted = law.update(self.aborted, requested * ca.logic_or(self.aborted, fails))
        law.signal("aborted", "", aborted)
        law.signal("mode", "", mode)
        key, hover = "control.transition", ("mode", "The controller changed to hover.")
        law.events += [
            Event("mode", "The controller changed to cruise.", mode, key, ends=hover),
            Event("abort", "The controller gave up its conversion to cruise.", aborted, key),
        ]
        return mode, ca.if_else(allowed, converting, mode)
