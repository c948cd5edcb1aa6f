"""The law of a vehicle with a wing: the hover law, blended by airspeed into a cruise law.

In cruise the rotors' forward force holds the speed, the angle of attack holds the height, bank
holds the course, and the nose points into the air.
"""

import math

import casadi as ca

from twinlift.control.allocation import Bounds
from twinlift.control.cascade.air_data import AirData, ramp
from twinlift.control.cascade.angles import slope_angle
from twinlift.control.cascade.hovering import Guidance, Hovering, Posture
from twinlift.control.cascade.schedule import Schedule, commands_named
from twinlift.control.cascade.steering import Steering
from twinlift.control.cascade.transition import Transition
from twinlift.control.cascade.translation import Translation
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import ORIGIN, clamp, vector
from twinlift.plant.equilibrium import Equilibrium

_HANDS_OVER_FROM = 0.85
"""Share of the wing-borne speed from which the wing takes the height over from the rotors."""
_LEAST_LOAD, _LEAST_THRUST = 0.4, 0.015
"""Over the weight: of the wing, and of each rotor."""
_TILT_SLACK = math.radians(10)


class Converting(Hovering):
    """Attitude and actuators follow the schedule, and feedback acts about it."""

    def __init__(
        self, law: Law, schedule: Schedule, table: Transition, actual: Expr, lag: Expr
    ) -> None:
        """`actual` is where the actuators are, and `lag` how long the pitch trails its demand."""
        super().__init__(law, schedule.airframe)
        self._schedule, self._wing, self._actual = schedule, schedule.wing, actual
        self._gains = table.gains(law, self._wing.speed, self.airframe.gravity, lag)
        self._lag, self._air = lag, AirData(law, self._gains)
        self._steering = Steering(law, self._air, self._gains, self._wing.speed)
        self.restart = self._steering.phase.aborting

    def _borne(self, speed: Expr) -> Expr:
        return ramp(speed, _HANDS_OVER_FROM * self._wing.speed, self._wing.speed)

    def vertical_gains(self, gains: Translation) -> Translation:
        """A wing changes its lift by pitching, which is slower than a change of thrust."""
        on_the_wing = self._gains.vertical_velocity_p / gains.velocity_p
        pace = 1 + self._borne(self._air.speed) * (on_the_wing - 1)
        powers = {"bandwidth": 1, "position_p": 1, "velocity_p": 1, "velocity_i": 2}
        return gains.model_copy(update={n: getattr(gains, n) * pace**k for n, k in powers.items()})

    def guide(self, pursuit: Pursuit, gains: Translation, height: Reference) -> Guidance:
        return self._steering.guide(pursuit, gains, height)

    def posture(self, ahead: Expr, right: Expr, up: Expr, planned: Expr) -> Posture:
        leaning, wing, gravity = (1 - self._air.blend) * ahead, self._wing, self.airframe.gravity
        soon = self._air.speed + self._gains.look_ahead * ca.fmin(planned, 0)
        borne, speed = self._borne(soon), ca.fmax(self._air.speed, wing.speed / 2)
        trail = self._lag + self._gains.airspeed_filter
        roll, pitch = ca.vertsplit(self._schedule.attitude(self._air.speed + trail * planned))

        per_g = wing.per_g / speed**2
        asked = per_g * (ca.sqrt(right**2 + up**2) * (1 / gravity) - 1)
        given = clamp(asked, (_LEAST_LOAD - 1) * per_g, ca.fmax(wing.safe_angle - pitch, 0))
        climb = slope_angle(self._air.rising, speed)
        roll += slope_angle(right, ca.sqrt(leaning**2 + up**2))
        pitch += slope_angle(-leaning, up) + borne * (climb + given)
        return Posture(
            column([roll, pitch]),
            self._schedule.commands(soon),
            self._corridor(soon + 2 * self._gains.look_ahead * ca.fmax(ahead, 0), borne),
            pitch_rate=borne * ca.fmin(up - gravity, gravity * given / per_g) / speed,
            forward_share=self._air.blend,
            lift_share=1 - borne,
            lift_limited=(asked > given) - (asked < given),
        )

    def _corridor(self, speed: Expr, borne: Expr) -> Bounds:
        """Keep each rotor pulling, and tilted no further than the wing can afford at this speed.

        The allocator sees only slopes, and those of an idle rotor at full tilt mislead it.
        """
        airframe, vehicle, bounds = self.airframe, self.airframe.vehicle, {}
        for name in commands_named(vehicle, "thrust"):
            thrust = airframe.thrust(name, self._actual, self._air.velocity_B)
            spare = thrust - _LEAST_THRUST * airframe.weight
            bounds[name] = (self._actual[vehicle.u.index(name)] - spare, math.inf)
        scheduled = self._schedule.commands(speed)
        back, forward = (_TILT_SLACK + (1 - share) * math.pi for share in (borne, self._air.blend))
        for name in commands_named(vehicle, "tilt"):
            tilt = scheduled[vehicle.u.index(name)]
            bounds[name] = (tilt - back, tilt + forward)
        return bounds

    def wrench(self, actual: Expr, rate: Expr, wanted_rate: Expr) -> Expr:
        """On the wing it takes the wanted rate, which leaves the air's damping in force.

        Slower, it takes the measured one: a stalled wing feeds a roll, and that must be cancelled.
        """
        turning = rate + self._borne(self._air.speed) * (wanted_rate - rate)
        return self.airframe.wrench(actual, self._air.velocity_B, turning)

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
