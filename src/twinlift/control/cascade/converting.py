"""The law of a vehicle with a wing: the hover law, blended by airspeed into a cruise law.

In cruise the rotors' forward force holds the speed, the angle of attack holds the height, bank
holds the course, and the nose points into the air.
"""

import math

import casadi as ca

from twinlift.assembly.assembly import XYZ
from twinlift.control.allocation import Bounds
from twinlift.control.cascade.angles import bearing, slope_angle, wrapped
from twinlift.control.cascade.hovering import LEVEL, Guidance, Hovering, Posture
from twinlift.control.cascade.schedule import Schedule, commands_named
from twinlift.control.cascade.transition import Phase, Transition
from twinlift.control.cascade.translation import Translation, leash
from twinlift.control.gains import low_passed
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference, shortened
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import ORIGIN, clamp, norm, rotation_matrix, vector
from twinlift.plant.equilibrium import Equilibrium

_HANDS_OVER_FROM = 0.85
"""Share of the wing-borne speed from which the wing takes the height over from the rotors."""
_ESTABLISHED = 0.9
"""Share of the wanted airspeed at which a conversion is complete."""
_LEAST_LOAD, _LEAST_THRUST = 0.4, 0.015
"""Over the weight: of the wing, and of each rotor."""
_SLACK = 1.0
"""In m/s: the reference changes speed more gently once the vehicle trails it by this much."""
_TILT_SLACK = math.radians(10)
_STILL = 1e-3


def _ramp(value: Expr, start: Expr, end: Expr) -> Expr:
    return clamp((value - start) * (1 / (end - start)), 0, 1)


def _across(a: Expr, b: Expr) -> Expr:
    """How far `b` lies to the right of `a`, times the length of `a`."""
    return a[0] * b[1] - a[1] * b[0]


class Converting(Hovering):
    """It measures the direction of the air, as vanes would, and takes its size from `airspeed`."""

    def __init__(
        self, law: Law, schedule: Schedule, table: Transition, actual: Expr, lag: Expr
    ) -> None:
        """`actual` is where the actuators are, and `lag` how long the pitch trails its demand."""
        super().__init__(law, schedule.airframe)
        self._schedule, self._wing, self._actual = schedule, schedule.wing, actual
        self._gains = gains = table.gains(law, self._wing.speed, self.airframe.gravity, lag)
        self._lag, self._phase = lag, Phase(law, gains)
        self.restart = self._phase.aborting

        vanes = law.measure("air_velocity", XYZ)
        self._air_B = vanes * (law.measure("airspeed") / norm(vanes, _STILL))
        R_WB = rotation_matrix(law.measure("attitude", "wxyz"))
        air_W, nose = R_WB @ self._air_B, R_WB[:2, 0]
        air, self._rising, self._nose = air_W[:2], -air_W[2], nose
        wind, speed = law.measure("velocity", LEVEL) - air, ca.dot(air, nose) / norm(nose, _STILL)
        self._wind = low_passed(law, "wind", wind, gains.wind_filter, LEVEL, "m/s")
        self._speed = low_passed(law, "airspeed", speed, gains.airspeed_filter, unit="m/s")
        self._blend = _ramp(self._speed, gains.hover_below, gains.cruise_above)
        law.signal("blend", "", self._blend)

    def _borne(self, speed: Expr) -> Expr:
        return _ramp(speed, _HANDS_OVER_FROM * self._wing.speed, self._wing.speed)

    def vertical_gains(self, gains: Translation) -> Translation:
        """A wing changes its lift by pitching, which is slower than a change of thrust."""
        on_the_wing = self._gains.vertical_velocity_p / gains.velocity_p
        pace = 1 + self._borne(self._speed) * (on_the_wing - 1)
        powers = {"bandwidth": 1, "position_p": 1, "velocity_p": 1, "velocity_i": 2}
        return gains.model_copy(update={n: getattr(gains, n) * pace**k for n, k in powers.items()})

    def guide(self, pursuit: Pursuit, gains: Translation, height: Reference) -> Guidance:
        law, obeys = self.law, 1 - self._phase.aborted
        aim = pursuit.aim(gains.max_speed, gains.max_acceleration)
        asked = ca.sumsqr(aim) > self._gains.cruise_above**2
        aim = obeys * ca.if_else(law.wanted("holds_airspeed"), self._over_ground(aim), aim)

        enough = ca.fmin(_ESTABLISHED * norm(aim - self._wind, _STILL), self._wing.speed)
        mode, converting = self._phase.advance(
            asked,
            self._speed,
            norm(law.measure("velocity", LEVEL), _STILL),
            reached=self._speed > enough,
            sunk=law.measure("position.down") - height.position,
        )
        hovering = shortened(pursuit.pull(aim - pursuit.coming), gains.max_acceleration)
        cruising = mode * self._blend
        pull = hovering + cruising * (self._on_the_wing(pursuit, aim) - hovering)
        pursuit.slide(cruising * (1 - law.wanted("holds_position")))
        track = pursuit.advance(pull, obeys * law.wanted("acceleration", LEVEL), leash(gains))

        into_air = bearing(ca.if_else(mode, track.velocity, aim) - self._wind)
        heading = ca.if_else(ca.logic_or(mode, asked * obeys), into_air, law.wanted("heading"))
        heading = self._sheltered(heading, track)
        return Guidance(track, heading, ca.if_else(converting, self._gains.height_integrator, 1))

    def _sheltered(self, wanted: Expr, track: Reference) -> Expr:
        """The wanted heading, swung aside as far as keeps the air from behind within bounds.

        A tail that leads is unstable, and can overpower the rotors' small moment in pitch.
        """
        air, most = track.velocity - self._wind, self._gains.max_tailwind
        upwind = bearing(air)
        abeam = ca.sqrt(ca.fmax(ca.sumsqr(air) - most**2, _STILL**2))
        widest = math.pi / 2 + slope_angle(most, abeam)
        exposed = ca.logic_and(ca.fabs(wrapped(wanted - upwind)) > widest, abeam > 2 * _STILL)
        swung = upwind + ca.copysign(widest, _across(air, self._nose))
        return ca.if_else(exposed * (1 - self.law.wanted("holds_attitude")), swung, wanted)

    def _over_ground(self, aim: Expr) -> Expr:
        """The velocity along this course whose speed through the air is that of `aim`."""
        airspeed = norm(aim, _STILL)
        course = aim / airspeed
        spare = ca.fmax(airspeed**2 - _across(course, self._wind) ** 2, _STILL)
        return course * ca.fmax(ca.dot(course, self._wind) + ca.sqrt(spare), 1)

    def _on_the_wing(self, pursuit: Pursuit, aim: Expr) -> Expr:
        """Speed and course change apart, so that a turn does not cut the corner and stall."""
        speed, wanted = norm(pursuit.coming, _STILL), norm(aim, _STILL)
        along = pursuit.coming / speed
        aside = _across(along, aim)
        aside = ca.if_else(ca.dot(along, aim) < 0, ca.copysign(wanted, aside), aside)
        faster = shortened(pursuit.pull(wanted - speed), self._gains.acceleration)
        trailing = ca.dot(along, pursuit.velocity - self.law.measure("velocity", LEVEL))
        faster *= 1 - _ramp(trailing * ca.copysign(1, faster), _SLACK, 2 * _SLACK)
        turn = shortened(pursuit.pull(aside), self._gains.turn_acceleration)
        return faster * along + turn * column([-along[1], along[0]])

    def posture(self, ahead: Expr, right: Expr, up: Expr, planned: Expr) -> Posture:
        leaning, wing = (1 - self._blend) * ahead, self._wing
        soon = self._speed + self._gains.look_ahead * ca.fmin(planned, 0)
        borne, speed = self._borne(soon), ca.fmax(self._speed, wing.speed / 2)
        trail = self._lag + self._gains.airspeed_filter
        roll, pitch = ca.vertsplit(self._schedule.attitude(self._speed + trail * planned))

        per_g = wing.per_g / speed**2
        asked = per_g * (ca.sqrt(right**2 + up**2) * (1 / self.airframe.gravity) - 1)
        given = clamp(asked, (_LEAST_LOAD - 1) * per_g, ca.fmax(wing.safe_angle - pitch, 0))
        climb = slope_angle(self._rising, speed)
        roll += slope_angle(right, ca.sqrt(leaning**2 + up**2))
        pitch += slope_angle(-leaning, up) + borne * (climb + given)
        return Posture(
            column([roll, pitch]),
            self._schedule.commands(soon),
            self._corridor(soon + 2 * self._gains.look_ahead * ca.fmax(ahead, 0), borne),
            pitch_rate=borne * self.airframe.gravity * (given / per_g) / speed,
            forward_share=self._blend,
            lift_share=1 - borne,
            lift_limited=(asked > given) - (asked < given),
        )

    def _corridor(self, speed: Expr, borne: Expr) -> Bounds:
        """Keep each rotor pulling, and tilted no further than the wing can afford at this speed.

        The allocator sees only slopes, and those of an idle rotor at full tilt mislead it.
        """
        airframe, vehicle, bounds = self.airframe, self.airframe.vehicle, {}
        for name in commands_named(vehicle, "thrust"):
            spare = (
                airframe.thrust(name, self._actual, self._air_B) - _LEAST_THRUST * airframe.weight
            )
            bounds[name] = (self._actual[vehicle.u.index(name)] - spare, math.inf)
        scheduled = self._schedule.commands(speed)
        back, forward = (_TILT_SLACK + (1 - share) * math.pi for share in (borne, self._blend))
        for name in commands_named(vehicle, "tilt"):
            tilt = scheduled[vehicle.u.index(name)]
            bounds[name] = (tilt - back, tilt + forward)
        return bounds

    def wrench(self, actual: Expr, rate: Expr, wanted_rate: Expr) -> Expr:
        """On the wing it takes the wanted rate, which leaves the air's damping in force.

        Slower, it takes the measured one: a stalled wing feeds a roll, and that must be cancelled.
        """
        turning = rate + self._borne(self._speed) * (wanted_rate - rate)
        return self.airframe.wrench(actual, self._air_B, turning)

    def unmodelled(self, trim: Equilibrium) -> tuple[Expr, Expr]:
        """The model has the air in it. What is left is how far the trim is from the schedule."""
        speed, gravity = self._schedule.airspeed(trim.flying), self.airframe.gravity
        angles = column([trim.attitude["roll"], trim.attitude["pitch"]])
        (roll, pitch), up = ca.vertsplit(angles - self._schedule.attitude(speed)), gravity
        if speed >= self._wing.speed:
            climb = math.atan2(self.airframe.wind[2] - trim.flying.velocity[2], speed)
            per_g = self._wing.per_g / speed**2 + self._lag * gravity / speed
            up *= 1 + (pitch - climb) / per_g
        return self._in_world(trim, 0, up * ca.tan(roll), up), vector(ORIGIN)
