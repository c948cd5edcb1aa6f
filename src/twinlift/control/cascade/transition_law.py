"""The law of a vehicle with a wing: the hover law, blended by airspeed into a cruise law.

In cruise, the rotors' forward force holds the speed, the angle of attack holds the height, and bank
holds the course. The blend and the hysteresis of the mode come from the Simulink study of the
built-in bicopter; the cruise law is Twinlift's own. The equations are in docs/transition.md.
"""

import math
from functools import partial

import casadi as ca

from twinlift.control.cascade import descent
from twinlift.control.cascade.air_data import AirData
from twinlift.control.cascade.angles import fast_atan2
from twinlift.control.cascade.cruise_guidance import CruiseGuidance, hovers
from twinlift.control.cascade.energy import climb_limits
from twinlift.control.cascade.hover_law import AttitudeThrustSetpoint, Guidance, HoverLaw
from twinlift.control.cascade.observer import MomentumObserver
from twinlift.control.cascade.planned_conversion import PlannedConversion
from twinlift.control.cascade.position import HORIZONTAL, PositionGains
from twinlift.control.cascade.push import Push
from twinlift.control.cascade.schedule import TrimSchedule
from twinlift.control.cascade.scheduled_actuators import ScheduledActuators
from twinlift.control.cascade.transition import TransitionGains
from twinlift.control.cascade.weathervane import greatest_offset
from twinlift.control.envelope import Cruising
from twinlift.control.gains import low_pass
from twinlift.control.law import Law
from twinlift.control.reference import Reference, ReferenceModel
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp, ramp
from twinlift.mechanics.rotation import ORIGIN, norm, vector
from twinlift.plant.equilibrium import Equilibrium

_MIN_LOAD_FACTOR = 0.4
_TURN_LIFT, _LEAST_TURN = 0.85, 0.2
"""A turn may use this share of the lift at stall. It always has this many g to the side."""
_DEFICIT_FILTER, _DEFICIT_SHARE = 1.0, 0.7
"""Of the missing lift, as it calls the rotors back. Some of it is only a passing gust."""
_MOST_GUST = 2.5
"""In m/s: the vertical gust that may explain a missing or a surplus lift."""
_UNLOADING = 0.35
"""The share of the weight that the wing hands back early, so that the rotors can brake."""
_BRAKING = 0.02, 0.06
"""In g: a planned deceleration begins to count as braking, and does so fully."""
_LATE_BRAKING = 2.0
"""In seconds: the look-ahead for the braking that the feedback adds, as in rising air."""
_ROLL_RATE = math.radians(70)
"""In rad/s: how fast the wanted bank may change in cruise."""
_LIFT_OFF, _LIFT_OFF_HEIGHT = 1.8, 8.0
"""The vertical acceleration limit is so many times higher, below so many radii of gyration."""
_YAW_WEIGHT = 4.0
"""In hover, the heading comes before the lift: a wing that is turned away is soon blown away."""
_HASTE = 2.0
"""Out of a strong wind from the side or the tail, the nose turns faster by this factor."""
_TILT_LEAD = 3.0
"""In seconds: how far ahead of their schedule the rotors may tilt to accelerate."""
_GUST_IN_WIND = 0.6
"""The share of a vertical gust that the nose follows, in a hover in a wind."""
_TAKE_OVER = 0.85
"""The share of the wing-borne speed at which the wing begins to control the height."""
_PATH_LEAD = 1.2
"""In lags of the pitch: how far ahead its setpoint follows the flight path."""
_HANDOVER = 1.0
"""In seconds: the time constant with which a hover in a wind unloads the wing."""


class TransitionLaw(HoverLaw):
    """The attitude and the actuators follow the trim schedule, and feedback acts about it."""

    def __init__(
        self,
        law: Law,
        schedule: TrimSchedule,
        table: TransitionGains,
        actuators: Expr,
        lag: Expr,
        height_lag: Expr,
    ) -> None:
        super().__init__(law, schedule.airframe)
        self._schedule, self._wing = schedule, schedule.wing
        lags = lag, height_lag, schedule.tilt_time
        self._gains = table.gains(law, self._wing.speed, self.airframe.gravity, *lags)
        self._pitch_lag, self._air = lag, AirData(law, self._gains, self.airframe.vehicle)
        self._actuators = ScheduledActuators(law, schedule, self._air, actuators)
        self._plan = PlannedConversion(law, table.schedule, schedule) if table.schedule else None
        self._cruise = CruiseGuidance(
            law, self._air, self._gains, self.airframe.gravity, self._wing.speed, self._plan
        )
        self.reset_reference = self._cruise.state_machine.just_aborted
        self.cruising, self.airspeed = self._cruise.state_machine.was_cruising, self._air.speed
        gains, sink = self._gains, law.measure("velocity.down")
        self._observer = MomentumObserver(law, "lift_observer", sink, gains.lift_observer)
        self.lift_deficit = self._observer.estimate
        # A wing that gives less than its model says is as near to the stall as at a lower speed.
        deficit = low_pass(law, "lift_deficit", self.lift_deficit, _DEFICIT_FILTER, unit="m/s^2")
        self._slow_deficit = deficit
        load = 1 + (_DEFICIT_SHARE / self.airframe.gravity) * ca.fmax(deficit, 0)
        lifting_speed = self._air.speed / ca.sqrt(load)
        # A hover stays on the rotors, however strong the wind.
        self._hovering = low_pass(law, "hovering", 1 - self.cruising, _HANDOVER)
        self._in_wind = self._hovering * self._air.blend
        beyond = ca.fmax(lifting_speed - gains.cruise_above, 0)
        self._lifting_speed = lifting_speed - self._hovering * beyond
        self.on_wing = self._wing_share(self._lifting_speed)
        assert self._cruise.weathervane
        exposure = self._cruise.weathervane.exposure(law.measure("velocity", HORIZONTAL))[1]
        tailwind = ramp(-self._air.speed, gains.max_tailwind, 2 * gains.max_tailwind)
        self._exposure = (1 - self._air.blend) * ca.fmax(exposure, tailwind)
        self.yaw_weight = _YAW_WEIGHT + (1 - _YAW_WEIGHT) * self._air.blend
        self.yaw_haste = 1 + _HASTE * self._exposure
        law.envelope.turn_acceleration = self._cruise.turn_limit
        law.envelope.cruising = Cruising(
            gains.cruise_above,
            self._wing.speed,
            schedule.cruise_tilts,
            gains.acceleration,
            self._cruise.turn_limit,
            partial(
                greatest_offset,
                weathervane_speed=gains.weathervane_speed,
                max_tailwind=gains.max_tailwind,
            ),
        )

    def observe(self, force_B: Expr, turning: Expr, R_WB: Expr, grounded: Expr) -> None:
        mass, gravity = self.airframe.mass, self.airframe.gravity
        self._observer.update(gravity + R_WB[2, :] @ force_B / mass, grounded)
        push = force_B[0] / mass - turning - gravity * ca.sin(self._pitch_trim)
        if self._plan:
            push -= self._plan.acceleration * ca.cos(self._pitch_trim)
            push -= self._plan.pull_up * ca.sin(self._pitch_trim)
        unmet = self._forward - ca.dot(self._air.nose, R_WB[:2, :] @ force_B) / mass
        self._push.update(push, self._in_wind * unmet, grounded)

    def rejected(self, disturbance: Expr) -> Expr:
        """In cruise, the fin may turn the nose into a gust: it knows the sideslip best."""
        return disturbance * column([1, 1, 1 - self._air.blend])

    def sink_bounds(self) -> tuple[Expr, Expr]:
        """On the wing, the speed comes before the height. On the rotors, the pitch does."""
        air, wing, low = self._air, self._wing, self._gains.hover_below
        wanted, per_g = self._cruise.wanted_airspeed(), 1 / self.airframe.gravity
        climb, sink = climb_limits(self._schedule, ca.fmax(air.speed, wing.speed), wanted)
        off_wing, speed = 1 - self.on_wing, ca.fmax(air.speed, low)
        backward = -ca.fmax(1 - air.blend, self._hovering) * self._push.value * per_g
        upwash = -wing.alpha_per_g(speed) * self._slow_deficit * per_g
        limits = [
            sink + off_wing * wing.speed,
            descent.under_strain(self.law, backward, self._exposure),
            descent.in_conversion(wing.speed, ramp(air.speed, low / 2, low) * off_wing),
            descent.in_wind(speed, upwash, self._in_wind),
        ]
        return -(climb + off_wing * wing.speed), ca.mmin(column(limits))

    def kept_stiffness(self, attitude_error: Expr) -> Expr:
        """Cancel the air's moment as it would be at the wanted attitude, not at the present one.

        An airframe that is stable stays so, even where a gust has spoiled the estimated airflow.
        """
        pressure = ca.fmax(self._air.speed, 0) ** 2
        return pressure * ca.sparsify(ca.DM(self._schedule.stiffness)) * attitude_error

    def _wing_share(self, speed: Expr) -> Expr:
        """How far the wing has taken over height control from the rotors, from 0 to 1."""
        return ramp(speed, _TAKE_OVER * self._wing.speed, self._wing.speed)

    def lift_off(self, gains: PositionGains) -> Expr:
        """The more thrust it leaves the ground with, the better it holds a tailwind's pitch."""
        return _LIFT_OFF * gains.max_acceleration

    def vertical_gains(self, gains: PositionGains) -> PositionGains:
        """Schedule the gains: a wing changes its lift by pitching, which is slower than thrust."""
        cruise_ratio = self._gains.vertical_velocity_p / gains.velocity_p
        ratio = 1 + self.on_wing * (cruise_ratio - 1)
        powers = {"bandwidth": 1, "position_p": 1, "velocity_p": 1, "velocity_i": 2}
        scheduled = {name: getattr(gains, name) * ratio**power for name, power in powers.items()}
        lift_off = self.lift_off(gains)
        low = -self.law.measure("position.down") < _LIFT_OFF_HEIGHT * self.airframe.vehicle.gyration
        lifts_off = low * (1 - self.law.wanted("landing")) * (1 - self.cruising)
        scheduled["max_acceleration"] = ca.if_else(lifts_off, lift_off, gains.max_acceleration)
        return gains.model_copy(update=scheduled)

    def guidance(self, model: ReferenceModel, gains: PositionGains, height: Reference) -> Guidance:
        self._pull_up, self._sink = -height.acceleration, height.velocity
        guidance = self._cruise.guidance(model, gains, height)
        self.braking = (1 - self._cruise.cruises) * self.cruising
        return guidance

    def planned_height(self, height: Reference) -> Reference:
        return self._plan.with_height(height) if self._plan else height

    def setpoint(
        self, forward: Expr, right: Expr, up: Expr, feedforward: Expr, push: Expr
    ) -> AttitudeThrustSetpoint:
        air, wing, gains, gravity = self._air, self._wing, self._gains, self.airframe.gravity
        # Only a vehicle that means to slow down tilts its rotors back for an error of speed.
        brakes = ca.fmax(1 - self._cruise.cruises, ramp(self._planned_braking(), *_BRAKING))
        future_speed = self._lifting_speed + gains.look_ahead * ca.fmin(feedforward, 0)
        future_speed += _LATE_BRAKING * brakes * ca.fmin(forward - feedforward, 0)
        if not self._actuators.slow_tilts:
            # Half tilted, an idle rotor can neither windmill nor pull back, so it goes all the way.
            leaving = brakes * ramp(1 - future_speed / wing.speed, 0, 0.05)
            future_speed -= leaving * ca.fmax(future_speed - gains.cruise_above, 0)
        wing_share, speed = self._wing_share(future_speed), ca.fmax(air.speed, wing.speed / 2)
        lag = self._pitch_lag + gains.airspeed_filter
        roll_trim, pitch_trim = ca.vertsplit(self._schedule.attitude(air.speed + lag * feedforward))

        pitch_trim -= self._hovering * wing.unloading(air.speed)
        self._pitch_trim, self._flown_share, self._forward = pitch_trim, wing_share, forward
        commands = self._actuators.commands(future_speed, air.blend * forward)
        leading_speed, climb_rate = future_speed + _TILT_LEAD * ca.fmax(forward, 0), air.climb_rate
        bounds = self._actuators.bounds(leading_speed, wing_share, self._hovering)
        planned_path, planned_rate = 0, 0
        if plan := self._plan:  # The plan takes the place of the trim, and feedback acts about it.
            forward, up = forward - plan.acceleration, up - plan.pull_up
            self._pitch_trim = pitch_trim = pitch_trim + plan.share * (plan.pitch - pitch_trim)
            climb_rate, planned_rate = climb_rate - plan.climb, plan.pitch_rate
            planned_path = fast_atan2(plan.climb, speed)
            feedback = self._actuators.commands(future_speed, air.blend * forward)
            feedback -= self._actuators.commands(future_speed, 0)
            commands += plan.share * (plan.commands + feedback - commands)
            bounds = self._actuators.admitting(bounds, commands)

        # The height has the first claim on the lift, so a turn widens before the wing stalls.
        most_lift = (_TURN_LIFT * gravity / wing.stall_speed**2) * speed**2
        most_turn = ca.sqrt(ca.fmax(most_lift**2 - up**2, (_LEAST_TURN * gravity) ** 2))
        right += self.on_wing * (clamp(right, -most_turn, most_turn) - right)
        alpha_per_g, gust = wing.alpha_per_g(speed), _MOST_GUST / speed
        load_factor = ca.sqrt(right**2 + up**2) * (self.loading.mass_share / gravity)
        load_factor -= _UNLOADING * (self.on_wing - wing_share)
        alpha_demand = alpha_per_g * (load_factor - 1)
        # The pitch lags, so it is asked for the flight path that the feedback is about to give.
        alpha_demand += (_PATH_LEAD * self._pitch_lag) * (up - gravity - self._pull_up) / speed
        stall_margin = ca.fmax(self._schedule.max_alpha(air.speed) + planned_path - pitch_trim, 0)
        least = (_MIN_LOAD_FACTOR - 1) * alpha_per_g - gust / 2
        alpha_increment = clamp(alpha_demand, least, stall_margin)
        deficit = clamp(alpha_per_g * self.lift_deficit * (1 / gravity), -gust, gust / 2)
        flight_path_angle = fast_atan2(climb_rate, speed)
        by_pitch = (1 - air.blend) * (forward - self._push.value) + self._push.assist
        roll = self._rolled_gently(roll_trim + fast_atan2(right, ca.sqrt(by_pitch**2 + up**2)))
        # In a bank, a part of the angle of attack lies in the heading.
        cos_bank = up / ca.sqrt(right**2 + up**2)
        alpha = pitch_trim + alpha_increment + deficit
        wing_pitch = self.on_wing * (cos_bank * alpha - pitch_trim)
        wing_pitch += self.on_wing * flight_path_angle + self._path_pitch(speed)
        wing_pitch += _GUST_IN_WIND * self._in_wind * deficit
        pitch = pitch_trim + (fast_atan2(-by_pitch, up) + wing_pitch)
        pull_up = ca.fmin(self._pull_up, gravity * stall_margin / alpha_per_g)
        # A wake that moves over a wing changes the push faster than the attitude can follow.
        lead = 1 - ramp(ca.fabs(air.speed), 0, gains.hover_below)
        following_push = (1 / gravity) * lead * self._push.rate
        return AttitudeThrustSetpoint(
            column([roll, pitch]),
            commands,
            bounds,
            pitch_rate_feedforward=wing_share * pull_up / speed + following_push + planned_rate,
            forward_weight=wing_share if self._actuators.slow_tilts else air.blend,
            lift_weight=1 - wing_share,
            wing_saturation=(alpha_demand > alpha_increment) - (alpha_demand < alpha_increment),
        )

    def _planned_braking(self) -> Expr:
        """The mission's deceleration along its path, in g."""
        velocity, acceleration = (
            self.law.wanted(n, HORIZONTAL) for n in ("velocity", "acceleration")
        )
        return -ca.dot(acceleration, velocity) / (self.airframe.gravity * norm(velocity, 0.1))

    def _rolled_gently(self, roll: Expr) -> Expr:
        """A step of bank at speed would take the whole rudder, against the ailerons' yaw."""
        before = self.law.state("roll_setpoint", roll, unit="rad")
        step = self.law.period * _ROLL_RATE / ca.fmax(self._air.blend, 0.01)
        return self.law.update(before, clamp(roll, before - step, before + step))

    def _path_pitch(self, speed: Expr) -> Expr:
        """The nose follows the reference's climb or descent before the wing carries the weight.

        Otherwise the tail takes all of the pitch control, and in a descent the wing idles the
        rotors. A vehicle that brakes must keep its nose up for longer.
        """
        air, gains = self._air, self._gains
        early = ramp(air.speed, gains.hover_below / 2, gains.hover_below)
        late = ramp(air.speed, gains.cruise_above, _TAKE_OVER * self._wing.speed)
        sinking = ca.if_else(self._cruise.cruises, early, ca.if_else(self.braking, late, air.blend))
        follows = ca.fmax(ca.if_else(self._sink > 0, sinking, air.blend) - self.on_wing, 0)
        return -follows * fast_atan2(self._sink, speed)

    def wrench(self, actuators: Expr, rate: Expr, rate_setpoint: Expr) -> tuple[Expr, Expr]:
        """In cruise, use the rate setpoint, so that the allocator keeps the aerodynamic damping.

        At low speed use the measured rate, to cancel the negative roll damping of a stalled wing.
        """
        omega_B = rate + self._air.blend * (rate_setpoint - rate)
        return self._actuators.linearised(omega_B, self._flown_share)

    def integrator_trim(self, trim: Equilibrium) -> tuple[Expr, Expr]:
        """The model includes the airflow, so only the trim's offset from the schedule is left."""
        speed, gravity = self._schedule.airspeed(trim.flying), self.airframe.gravity
        angles = column([trim.attitude["roll"], trim.attitude["pitch"]])
        (roll, pitch), up = ca.vertsplit(angles - self._schedule.attitude(speed)), gravity
        if hovering := hovers(trim.flying):
            pitch += self._wing.unloading(speed)
        # The force along the nose beyond the schedule's, as when rotors tilt against a tail's load.
        push = gravity * (ca.sin(angles[1]) - ca.sin(angles[1] - pitch))
        self._push = Push(self.law, push)
        if speed >= self._wing.speed and not hovering:
            flight_path_angle = math.atan2(self.airframe.wind[2] - trim.flying.velocity[2], speed)
            pitch_per_g = (
                self._wing.alpha_per_g(speed) + _PATH_LEAD * self._pitch_lag * gravity / speed
            )
            up *= 1 + (pitch - flight_path_angle) / pitch_per_g
        return vector([0, up * ca.tan(roll), gravity - up]), vector(ORIGIN)
