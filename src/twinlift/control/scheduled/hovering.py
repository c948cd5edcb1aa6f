"""The outer loops of a flapper that hovers: position, heading and the limits on its airspeed."""

import math
from collections.abc import Sequence

import casadi as ca
import numpy as np

from twinlift.assembly import CommandRole
from twinlift.control.cascade.angles import bearing, fast_atan2, unit, wrap_pi
from twinlift.control.envelope import Envelope, Limit, top_speed_event
from twinlift.control.gains import clip_along, limit_norm, low_pass, on_ground
from twinlift.control.law import Law
from twinlift.control.once_a_beat import heading_matrix
from twinlift.control.reference import ReferenceModel
from twinlift.control.scheduled.design import CHANGE, TURN, Design
from twinlift.control.scheduled.regulator import Regulator
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm
from twinlift.plant.equilibrium import Flying
from twinlift.plant.mean_model import RATE, TILT, YAW, MeanModel
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, NED

_OBSERVER = 0.8
"""The rate at which a disturbance is learnt, as a share of the bandwidth."""
_MOST_OFF = 0.4
"""In rad: how far the heading to have may run ahead of the true one."""
_MOST_TILT = 0.65
"""In rad, for flight sideways or backward. Only the model of the hover describes those."""


def _runaway_lead(vehicle: Vehicle, hover: MeanModel) -> dict[str, str]:
    """A lead of one side makes a roll moment. To cancel that may take still more lead."""
    for name in vehicle.commands_with(CommandRole.FREQUENCY_DIFFERENCE):
        command, roll = vehicle.commands[name], RATE[0]
        authority = hover.B[roll, vehicle.u.index(name)] * float(command.high)
        if (ratio := hover.by_lead[roll, 0].imag / authority) > 1:
            return {
                command.range_key: "When its sides get out of step, they shake the body into a "
                f"mean roll moment of {ratio:.1f} times what this can cancel. Steer in roll with a "
                "gimbal, or use wings whose strokes balance on each side, as in an X."
            }
    return {}


class Hovering:
    def __init__(
        self,
        law: Law,
        vehicle: Vehicle,
        designs: Sequence[Design],
        start: Flying,
        max_speed: float | None,
        max_acceleration: float | None,
    ) -> None:
        self._law, self._hover = law, (hover := designs[0])
        self._first_wind, self._bandwidth = start.wind(vehicle)[:2], hover.bandwidth
        first = start.forward_airspeed(self._first_wind)
        self._airspeed = law.state("airspeed", first, unit="m/s")
        self._regulator = Regulator(law, vehicle, designs, self._airspeed)
        self._closing = law.gain("closing", hover.bandwidth / 7, "1/s")
        backward, sideways, climb = (hover.most(axis, _MOST_TILT) for axis in range(3))
        top = designs[-1].model.airspeed if len(designs) > 1 else backward
        self._top_speed = min(max_speed or top, top)
        self._top = law.gain("max_speed", self._top_speed, "m/s")
        self._backward, self._sideways = ca.fmin(self._top, backward), ca.fmin(self._top, sideways)
        self._slow = ca.fmin(self._backward, self._sideways)
        """The airspeed that it can have in any direction."""
        self._climb = ca.fmin(self._slow, climb)
        most = min(0.25 * hover.gravity, *(hover.most(CHANGE.start + i, 1) for i in range(3)))
        self._acceleration = law.gain("max_acceleration", max_acceleration or most, "m/s^2")
        self._grounded = on_ground(law)
        self._idle = law.wanted("landing") * self._grounded
        limits = (Limit("control.max_speed", v) for v in (self._top, self._sideways, self._climb))
        law.envelope = Envelope(
            approach_speeds=(self._slow, self._climb),
            acceleration=self._acceleration,
            airspeeds=(next(limits), next(limits)),
            climb_rate=next(limits),
            holds_heading=False,
            obstacles=_runaway_lead(vehicle, hover.model),
        )

    def write(self) -> None:
        law, regulator, R = self._law, self._regulator, self._regulator.R
        wind = law.state("wind", self._first_wind, NED[:2], "m/s")
        velocity, acceleration, asked = self._path(wind)
        # The axes are those of the heading that it should have, which waits for the true one.
        nose = bearing(R[:, 0])
        heading = law.state("reference.heading", nose, unit="rad")
        off = clamp(wrap_pi(nose - heading), -_MOST_OFF, _MOST_OFF) * self._hover.turns
        off *= 1 - self._grounded
        turn, axes = self._turn(asked, nose - off), heading_matrix(unit(nose - off))
        law.update(heading, nose - off + law.period * turn)

        wanted = axes.T @ (velocity - column([wind, 0]))
        limits = column([self._backward, self._sideways, self._climb])
        air_velocity = clamp(wanted, -limits, column([self._top, limits[1:]]))
        acceleration = axes.T @ acceleration
        acceleration *= acceleration * (wanted - air_velocity) <= 0

        step = law.period * self._bandwidth * (air_velocity[0] - self._airspeed)
        law.update(self._airspeed, self._airspeed + step)
        gain = law.gain("observer", self._bandwidth * _OBSERVER, "1/s")
        regulator.observe(wind, gain, self._grounded)
        blowing = regulator.blend(lambda d: d.wind_per_disturbance) @ regulator.observed
        law.update(wind, wind + law.period * self._closing / 2 * (R[:2, :2] @ blowing))

        flown = axes.T @ (R @ regulator.air_velocity)
        air_velocity = flown + limit_norm(air_velocity - flown, 5 * self._hover.sizes[0])
        acceleration += turn * column([air_velocity[1], -air_velocity[0], 0])
        inputs = regulator.inputs(regulator.demand(air_velocity, turn, acceleration), off)
        regulator.send(self._attitude_first(inputs))

    def _path(self, wind: Expr) -> tuple[Expr, Expr, Expr]:
        """The velocity and acceleration to have now, and the air velocity to point the nose by."""
        law, lag, most = self._law, 2 / self._bandwidth, self._acceleration
        model = ReferenceModel(law, NED, 2 * self._closing, lag, self._idle)
        setpoint = model.velocity_setpoint(0.9 * self._slow, most)
        tilt = law.wanted("attitude", EULER[:2]) - self._hover.model.motion[TILT]
        leaning = np.linalg.pinv(self._hover.steady[TILT, :2], rcond=1e-3) @ tilt
        leaning = self._regulator.R[:2, :2] @ leaning
        asked = ca.if_else(law.wanted("holds_attitude"), leaning, setpoint[:2] - wind)
        law.events.append(top_speed_event(norm(asked, 1e-6) > self._top, self._top_speed))
        setpoint[:2] = wind + limit_norm(asked, self._top)
        feedforward = law.wanted("acceleration", NED)
        at_top = ca.sumsqr(model.velocity[:2] - wind) > self._top**2
        feedforward[:2] = ca.if_else(at_top, clip_along(feedforward[:2], asked), feedforward[:2])

        # In fast flight the wings carry the weight, so a quick pull-up to brake would climb.
        present, missing = model.velocity[:2] - wind, setpoint - model.predicted_velocity
        braking = (ca.dot(present, missing[:2]) < 0) * ca.sumsqr(present) / self._top_speed**2
        correction = model.correction(missing, most / (1 + 2 * braking))
        leads = self._slow / self._closing / 2, self._slow
        reference = model.advance(correction, feedforward, leads)
        error = reference.position - law.measure("position", NED)
        velocity = reference.velocity + self._closing * error
        lagged = (model.predicted_velocity - model.velocity) / lag
        # While it brakes, its nose must stay in the air that it still has.
        faster = ca.if_else(ca.sumsqr(present) > ca.sumsqr(asked), present, asked)
        return velocity, feedforward + lagged, faster

    def _turn(self, asked: Expr, present: Expr) -> Expr:
        """The nose leaves the mission's heading as far as it must, to fly fast enough."""
        law, hover = self._law, self._hover
        if not hover.turns:
            return 0
        speed, course = norm(asked, 1e-6), bearing(asked)

        def arcsine(part: Expr) -> Expr:
            return fast_atan2(part, ca.sqrt(ca.fmax(speed**2 - part**2, 1e-12)))

        most = math.pi / 2 + arcsine(self._backward)
        # The models of fast flight have no sideslip, so there the nose points into the air.
        aside = self._sideways * clamp(1.6 - 0.8 * speed / self._sideways, 0, 0.8)
        most = ca.if_else(speed > self._sideways, arcsine(aside), most)
        heading = course + clamp(wrap_pi(law.wanted("heading") - course), -most, most)
        # At rest the course means nothing, and its derivatives would mislead analysis.
        heading = ca.if_else(speed > self._slow, heading, law.wanted("heading"))

        limit = law.gain("max_turn", min(hover.most(TURN, 1), self._bandwidth / 3), "rad/s")
        limit = ca.fmin(limit, 2 * self._acceleration / norm(self._airspeed, 1e-3))
        before = law.state("heading", heading, unit="rad")
        law.update(before, heading)
        rate = clamp(wrap_pi(heading - before) / law.period, -limit, limit)
        rate += 2 * self._closing * wrap_pi(heading - present)
        return low_pass(law, "turn", clamp(rate, -limit, limit), 0.5 / self._bandwidth)

    def _attitude_first(self, inputs: Expr) -> Expr:
        """Give up lift, so that the commands that make it can still differ. Idle on the ground."""
        regulator, hover = self._regulator, self._hover
        lifting = -hover.steady[YAW:, CHANGE.start + 2]
        shares = lifting / hover.sizes[YAW:]
        rows = np.flatnonzero(shares > 0.3 * np.abs(shares).max()).tolist()
        beyond = (inputs - clamp(inputs, regulator.low, regulator.high))[rows] / lifting[rows]
        inputs -= lifting * (ca.fmax(ca.mmax(beyond), 0) + ca.fmin(ca.mmin(beyond), 0))
        return ca.if_else(self._idle, hover.trim - 2 * hover.gravity * lifting, inputs)
