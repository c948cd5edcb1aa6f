"""The horizontal reference and the heading of a vehicle that may cruise on a wing."""

import math

import casadi as ca

from twinlift.control.cascade.air_data import SPEED_FLOOR, AirData
from twinlift.control.cascade.angles import bearing, to_right, wind_triangle
from twinlift.control.cascade.hover_law import Guidance
from twinlift.control.cascade.planned_conversion import PlannedConversion
from twinlift.control.cascade.position import HORIZONTAL, PositionGains
from twinlift.control.cascade.transition import TransitionGains, TransitionStateMachine
from twinlift.control.cascade.weathervane import Weathervane, side
from twinlift.control.envelope import Limit
from twinlift.control.gains import cross_2d, limit_norm
from twinlift.control.law import Law
from twinlift.control.reference import Reference, ReferenceModel
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp, ramp
from twinlift.mechanics.rotation import norm
from twinlift.plant.equilibrium import Flying

MIN_GROUND_SPEED = 1.0
"""In m/s. A leg that asks for less is a hover, however strong the wind."""
_MAX_SPEED_LEAD = 1.0
"""In m/s. The reference accelerates more gently once it leads the vehicle by this much."""
_TURN_LOAD = 1.1
"""The load factor of the tightest turn at the wing-borne speed."""
_BLIND_MARGIN, _BLIND_SPEED = 1.12, 1.3
"""Without a measured airspeed it flies this much faster, up to so many wing-borne speeds."""


def hovers(flying: Flying) -> bool:
    return math.hypot(*flying.velocity[:2]) <= MIN_GROUND_SPEED


class CruiseGuidance:
    """Change speed and course separately, and point the nose into the air (docs/transition.md)."""

    def __init__(
        self,
        law: Law,
        air: AirData,
        gains: TransitionGains,
        gravity: float,
        wing_speed: float | None,
        plan: PlannedConversion | None = None,
    ) -> None:
        """With no `wing_speed` there is no wing, and speeds and turns are over the ground."""
        self._law, self._air, self._gains, self._wing_speed = law, air, gains, wing_speed
        self._gravity, self._plan = gravity, plan
        self._wind = air.wind if wing_speed else ca.SX.zeros(2)
        self._moves = ca.sumsqr(law.wanted("velocity", HORIZONTAL)) > MIN_GROUND_SPEED**2
        fast = self._moves * (air.speed > gains.cruise_above)
        self.state_machine = TransitionStateMachine(law, gains, fast)
        self.weathervane = Weathervane(law, air, gains) if wing_speed else None
        key = "control.transition.turn_acceleration"
        self.turn_limit = Limit(key, 1.25 * gains.turn_acceleration)

    def guidance(self, model: ReferenceModel, gains: PositionGains, height: Reference) -> Guidance:
        law, air, machine = self._law, self._air, self.state_machine
        asked = model.velocity_setpoint(gains.max_speed, gains.max_acceleration)
        setpoint, enabled = self._ground_velocity(asked), 1 - machine.aborted
        airspeed = norm(setpoint - air.wind, SPEED_FLOOR)
        travels = ca.logic_or(self._moves, ca.sumsqr(asked) > self._gains.cruise_above**2)
        requested, setpoint = machine.request(travels, airspeed), enabled * setpoint

        final_speed = ca.fmin(0.9 * airspeed, self._wing_speed or ca.inf)
        ground_speed = norm(law.measure("velocity", HORIZONTAL), SPEED_FLOOR)
        height_loss = law.measure("position.down") - height.position
        mode, converting = machine.advance(
            requested, air.speed, ground_speed, final_speed, height_loss
        )
        self.cruises = cruises = requested * enabled
        blend = ca.logic_or(mode, cruises) * air.blend
        error = setpoint - model.predicted_velocity
        hover = model.correction(error, gains.max_acceleration)
        if self.weathervane:
            hover = self.weathervane.wait_for_turn(hover, model.predicted_velocity)
        stopping = model.correction(error, self._gains.deceleration)
        cruise = ca.if_else(cruises, self._correction(model, setpoint), stopping)
        correction = self._unless_ahead(model, hover + blend * (cruise - hover), cruises * blend)
        model.leak_along_track(blend * (1 - law.wanted("holds_position")))
        # A wing stalls in a tight turn, so the path and its correction share one limit.
        limit = self.turn_limit.value
        feedforward = limit_norm(enabled * law.wanted("acceleration", HORIZONTAL), limit)
        correction = limit_norm(correction + feedforward, limit) - feedforward
        if plan := self._plan:
            along = ca.dot(law.measure("velocity", HORIZONTAL) - air.wind, air.nose)
            aligned = ca.dot(setpoint - air.wind, air.nose) / airspeed
            plan.advance(cruises, along, airspeed, aligned)
            correction -= plan.share * ca.dot(correction, air.nose) * air.nose
            feedforward += self._unless_ahead(model, plan.acceleration * air.nose, 0)
        reference = model.advance(correction, feedforward, gains.max_error())

        into_air = bearing(ca.if_else(mode, reference.velocity, setpoint) - self._wind)
        heading = ca.if_else(ca.logic_or(mode, cruises), into_air, law.wanted("heading"))
        if self.weathervane:
            turned = self.weathervane.heading(heading, reference.velocity)
            heading = ca.if_else(ca.logic_or(mode, law.wanted("holds_attitude")), heading, turned)
        integrator_scale = ca.if_else(converting, self._gains.height_integrator, 1)
        return Guidance(reference, heading, integrator_scale)

    def wanted_airspeed(self) -> Expr:
        velocity = self._law.wanted("velocity", HORIZONTAL)
        return norm(velocity - (1 - self._law.wanted("holds_airspeed")) * self._wind, SPEED_FLOOR)

    def _ground_velocity(self, asked: Expr) -> Expr:
        """By the wind triangle, if the length of the `asked` velocity is an airspeed."""
        if not self._wing_speed:
            return asked
        speed, wind = norm(asked, SPEED_FLOOR), self._wind
        course = asked / speed
        blind = clamp(_BLIND_SPEED * self._wing_speed, speed, _BLIND_MARGIN * speed)
        speed = ca.if_else(self._air.valid, speed, blind)
        ground_speed = wind_triangle(course, speed, wind).ground_speed
        return ca.if_else(self._law.wanted("holds_airspeed"), ground_speed * course, asked)

    def _correction(self, model: ReferenceModel, setpoint: Expr) -> Expr:
        """The reference's acceleration in cruise. A turn keeps its airspeed, to avoid a stall."""
        velocity, setpoint = model.predicted_velocity - self._wind, setpoint - self._wind
        speed, wanted = norm(velocity, SPEED_FLOOR), norm(setpoint, SPEED_FLOOR)
        track = velocity / speed
        full_turn = ca.copysign(wanted, side(track, setpoint))
        side_error = ca.if_else(ca.dot(track, setpoint) < 0, full_turn, cross_2d(track, setpoint))
        along = model.correction(wanted - speed, self._gains.acceleration)
        # At low speed, a small acceleration already turns the track as fast as the nose can follow.
        limit = self._gains.turn_acceleration * ca.fmin(speed / (1.5 * self._gains.cruise_above), 1)
        if self._wing_speed:
            load_factor = _TURN_LOAD * ca.sqrt(ca.fmax(speed / self._wing_speed, 1)) ** 3
            limit = ca.fmin(limit, self._gravity * ca.sqrt(ca.fmin(load_factor, 2) ** 2 - 1))
        across = model.correction(side_error, limit)
        # Without a wing, the airspeed can be high while it has yet to move, and so has no track.
        straight = model.correction(setpoint - velocity, self._gains.acceleration)
        turning = along * track + across * to_right(track)
        return ca.if_else(speed > self._gains.hover_below / 2, turning, straight)

    def _unless_ahead(self, model: ReferenceModel, acceleration: Expr, turning: Expr) -> Expr:
        """Fade out a change of speed that the vehicle does not keep up with. A turn goes on."""
        nose = self._air.nose
        axis = turning * ca.dot(acceleration, nose) * nose + (1 - turning) * acceleration
        lead = model.velocity - self._law.measure("velocity", HORIZONTAL)
        ahead = ca.dot(axis, lead) / norm(axis, 1e-6)
        return acceleration - ramp(ahead, _MAX_SPEED_LEAD, 2 * _MAX_SPEED_LEAD) * axis
