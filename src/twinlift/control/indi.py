"""Incremental nonlinear dynamic inversion. The equations are in docs/baseline-laws.md.

Each loop asks for a change from what the actuators do now, by the difference between the
acceleration that it wants and the one that it measures. Of the vehicle's model it needs only the
control effectiveness, and on the wing the change of the air's moment within the filter's lag.
"""

from typing import Literal

import casadi as ca

from twinlift.control import Law
from twinlift.control.cascade import Cascade, PositionLoop, RateLoop
from twinlift.control.gains import Gain, as_gains, lag_step, low_pass, low_pass_share
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.schema import EULER, Positive, Table, key

_SHARES = (1.0, 1.0, 0.45)
"""Of one over the loop's lag. Where wakes strike a wing, the effectiveness in yaw is uncertain."""
_REACTION_GAIN = 0.25
"""The most that a heavy nacelle's reaction may feed back through the filters, at any frequency."""


class Filters(Table):
    """Bandwidths of the filters on the measured accelerations, and so of disturbance rejection."""

    roll: Gain = key("About x; by default as high as the lags and the nacelles allow", None)
    pitch: Gain = key("About y; the default is found in the same way", None)
    yaw: Gain = key("About z; the default is found in the same way", None)
    horizontal: Positive = key("North and east, as a share of `horizontal.velocity_p`", 0.3)
    vertical: Positive = key("Downward, as a share of `vertical.velocity_p`", 0.3)


class Indi(Cascade):
    """Incremental nonlinear dynamic inversion, with the cascade's references and allocator."""

    kind: Literal["indi"] = "indi"  # type: ignore[assignment]
    filter: Filters = key("Filters on the measured accelerations", Filters())

    def horizontal_loop(self, law: Law, loop: PositionLoop) -> Expr:
        return self._position_loop(law, loop)

    def vertical_loop(self, law: Law, loop: PositionLoop) -> Expr:
        return self._position_loop(law, loop)

    def _position_loop(self, law: Law, loop: PositionLoop) -> Expr:
        """The last demand, after the lag of the inner loops, stands for the present thrust."""
        gains, name, axes = loop.gains, f"indi.{loop.name}", loop.axes
        velocity = law.measure("velocity", axes)
        before = law.state(f"{name}.velocity", velocity, axes, "m/s")
        measured = (law.update(before, velocity) - before) / law.period
        applied = law.state(f"{name}.applied", loop.integral, axes, "m/s^2")

        bandwidth = gains.velocity_p * law.gain(
            f"filter.{loop.name}", getattr(self.filter, loop.name)
        )
        feedback = gains.velocity_p * loop.error
        # The loop's integral is the filtered difference of the applied and measured accelerations.
        demand = loop.demand(feedback, bandwidth * (applied - measured - loop.integral))
        law.update(applied, lag_step(law, applied, demand, loop.lag))
        return demand

    def rate_loop(self, law: Law, loop: RateLoop) -> Expr:
        limit = loop.gain("max_acceleration")
        wanted = clamp(loop.gain("rate_p") * (loop.setpoint - loop.rate), -limit, limit)
        wanted = column(map(law.probe, EULER, ca.vertsplit(loop.inertia @ wanted)))

        lag = loop.sensor_lag + law.period / 2
        fastest = 1 / (lag + loop.actuator_lag)
        highest = (_REACTION_GAIN * lag / (time**2 + 1e-12) for time in loop.reaction_times)
        defaults = (
            ca.fmin(share * fastest, most) for share, most in zip(_SHARES, highest, strict=True)
        )
        filters = as_gains(law, "filter", self.filter, **dict(zip(EULER, defaults, strict=True)))
        bandwidths = column(getattr(filters, axis) for axis in EULER)
        before = law.state("indi.rate", loop.rate, EULER, "rad/s")
        measured = loop.inertia @ (law.update(before, loop.rate) - before) / law.period
        measured = low_pass(law, "indi.moment", measured, 1 / bandwidths, EULER, "N*m")

        # The actuators must pass through the same lags as the measurement, or the loop oscillates.
        names = list(loop.vehicle.commands)
        last = law.state("indi.actuators", loop.actuators, names)
        change = loop.effectiveness @ (law.update(last, loop.actuators) - last)
        # On the wing, the air's own moments change as fast as the actuators', so they count too.
        modelled = law.state("indi.modelled", loop.present_moment, EULER, "N*m")
        on_wing = loop.blend(loop.airspeed)
        change += on_wing * (law.update(modelled, loop.present_moment) - modelled - change)
        unsensed = _not_yet_passed(law, "indi.unsensed", change, 0, lag)
        unfiltered = _not_yet_passed(law, "indi.unfiltered", change, unsensed, 1 / bandwidths)
        increment = wanted - measured - unfiltered
        # On the ground, increments would grow against the landing gear.
        in_flight = 1 - loop.on_ground
        law.signal("indi.increment", "N*m", in_flight * increment, EULER)
        return ca.if_else(in_flight, loop.present_moment + increment, wanted)


def _not_yet_passed(law: Law, name: str, change: Expr, earlier: Expr, lag: Expr) -> Expr:
    """A signal less its low-passed value, from its `change` in this tick.

    `earlier` is the same difference for a filter that comes before this one.
    """
    state = law.state(name, None, EULER, "N*m")
    share = low_pass_share(law, lag)
    return law.update(state, (1 - share) * (state + change) + share * earlier)
