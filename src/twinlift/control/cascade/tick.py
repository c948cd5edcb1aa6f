"""One tick of the cascade, from the outermost loop to the actuators."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import EULER, NED
from twinlift.control.allocation import Allocator, Demand, Method
from twinlift.control.cascade.angles import bearing, wrapped
from twinlift.control.cascade.attitude import AttitudeLoops, Turning, attitude_error
from twinlift.control.cascade.hovering import Hovering
from twinlift.control.cascade.translation import Translation, TranslationLoop, leash
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference, shortened
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import clamp, from_euler, rotation_matrix
from twinlift.plant.equilibrium import Equilibrium

_LEVEL, _DOWN = NED[:2], NED[2:]
_LEAST_LIFT = 0.45
"""Over the weight. Control moments come from thrust, so it is kept up even upside down."""


@dataclass
class Tick:
    """The parts of a cascade, and the order in which they act."""

    law: Law
    regime: Hovering
    horizontal: Translation
    vertical: Translation
    attitude: AttitudeLoops
    allocator: Allocator
    method: Method
    max_lean: Expr
    rate: Expr
    """The filtered gyro."""

    def write(self, trim: Equilibrium) -> None:
        """Write the law, with its memory starting as this trim needs it."""
        law, regime = self.law, self.regime
        held_acceleration, held_moment = regime.unmodelled(trim)
        q_WB = law.measure("attitude", "wxyz")
        R_WB = rotation_matrix(q_WB)
        grounded, idle = self._ground()
        steered = law.wanted("holds_attitude")

        track, height = self._track(ca.logic_or(idle, steered)), self._height(idle)
        vertical = regime.vertical_gains(self.vertical, self.horizontal)
        level = TranslationLoop(law, _LEVEL, self.horizontal, track, held_acceleration[:2])
        climb = TranslationLoop(law, _DOWN, vertical, height, held_acceleration[2])
        gravity = regime.airframe.gravity
        up = ca.fmax(gravity - climb.acceleration, _LEAST_LIFT * gravity)
        push = shortened(level.acceleration, up * (ca.sin(self.max_lean) / ca.cos(self.max_lean)))
        push = ca.if_else(steered, 0, push)

        heading, turn_rate = _turning(
            law, regime.heading(track), R_WB, idle, self.attitude.gains[2]
        )
        cos, sin = ca.cos(heading), ca.sin(heading)
        lean = regime.lean(cos * push[0] + sin * push[1], cos * push[1] - sin * push[0], up)
        angles = column([ca.if_else(steered, law.wanted("attitude", EULER[:2]), lean), heading])
        law.signal("wanted", "rad", angles, EULER)
        error = attitude_error(q_WB, from_euler(*ca.vertsplit(angles)))
        wanted_rate = self.attitude.wanted_rate(error, turn_rate * R_WB[2, :].T)
        moment = self.attitude.moment(wanted_rate, self.rate, held_moment)

        forward, lift, moments = self._allocate(R_WB, push, up, moment, wanted_rate, idle)
        self.attitude.integrate(moments, grounded)
        level.integrate(forward * column([cos, sin]), ca.logic_or(grounded, steered))
        climb.integrate(-lift, grounded, regime.integrator_share)

    def _ground(self) -> tuple[Expr, Expr]:
        """Whether it is on the ground, and whether it idles: a bounce must not restart it."""
        law = self.law
        if "on_ground" not in law._available:
            return 0, 0
        grounded, idle = law.measure("on_ground"), law.state("idle", 0)
        return grounded, law.update(idle, law.wanted("landing") * ca.logic_or(idle, grounded))

    def _track(self, restart: Expr) -> Reference:
        law, gains = self.law, self.horizontal
        lag = 1 / ca.fmin(*(axis.angle_p for axis in self.attitude.gains[:2]))
        restart = ca.logic_or(restart, self.regime.restart)
        pursuit = Pursuit(law, _LEVEL, gains.bandwidth, lag, restart)
        pull = self.regime.pull(pursuit, gains)
        planned = self.regime.obeys * law.wanted("acceleration", _LEVEL)
        return pursuit.advance(pull, planned, leash(gains))

    def _height(self, restart: Expr) -> Reference:
        law, gains = self.law, self.regime.vertical_gains(self.vertical, self.horizontal)
        pursuit = Pursuit(law, _DOWN, gains.bandwidth, restart=restart)
        aim = pursuit.aim(gains.max_speed, gains.max_acceleration)
        pull = shortened(pursuit.pull(aim - pursuit.coming), gains.max_acceleration)
        return pursuit.advance(pull, law.wanted("acceleration", _DOWN), leash(gains))

    def _allocate(
        self, R_WB: Expr, push: Expr, up: Expr, moment: Expr, wanted_rate: Expr, idle: Expr
    ) -> tuple[Expr, Expr, Expr]:
        """Returns the saturation of forward force, of lift and of the three moments."""
        regime, airframe, settings = self.regime, self.regime.airframe, self.allocator.settings
        actual = ca.SX.sym("actual", self.allocator.actual.numel())
        wrench = regime.wrench(actual, wanted_rate)
        wrench, slopes = ca.substitute(
            [wrench, ca.jacobian(wrench, actual)], [actual], [self.allocator.actual]
        )
        # Lift makes up for the lean as far as 45°, and fades beyond.
        upright, needed = R_WB[2, 2], airframe.mass * up + R_WB[2, :2] @ wrench[:2]
        lift = ca.fmax(needed * upright / ca.fmax(upright**2, 0.5), _LEAST_LIFT * airframe.weight)
        forward = airframe.mass * ca.dot(R_WB[:, 0], column([push, -up]))
        error = column([forward, 0, -lift, moment]) - wrench

        heading = settings.heading_weight * self.attitude.heading_urgency(self.rate)
        weights = {2: settings.lift_weight * regime.lift_share, 5: heading}
        weights |= dict.fromkeys((3, 4), settings.attitude_weight)
        if regime.forward_share is not None:
            weights[0] = settings.lift_weight * regime.forward_share
        rows = sorted(weights)
        scale = ca.diag(1 / airframe.units[rows])
        demand = Demand(
            scale @ error[rows],
            scale @ slopes[rows, :],
            column(weights[row] for row in rows),
            regime.resting,
        )
        unmet = ca.SX.zeros(6)
        unmet[rows] = self.allocator.allocate(self.method, demand, idle)
        short_of_lift = ca.if_else(regime.lift_share > 0.5, -unmet[2], regime.lift_limited)
        self.law.signal("saturation", "", column([short_of_lift, unmet[3:]]), ("lift", *EULER))
        return unmet[0] * (weights.get(0, 0) > 0.5), short_of_lift, unmet[3:]


def _turning(law: Law, goal: Expr, R_WB: Expr, restart: Expr, yaw: Turning) -> tuple[Expr, Expr]:
    """The reference's heading and its rate. A goal that turns steadily is followed without lag."""
    facing = bearing(R_WB[:, 0])
    state = law.state("reference.heading", facing, unit="rad")
    last_goal = law.state("reference.heading_goal", goal, unit="rad")
    heading, most = ca.if_else(restart, facing, state), 0.8 * yaw.max_rate
    drift = wrapped(law.update(last_goal, goal) - last_goal) * (1 / law.period)
    rate = clamp(drift + yaw.angle_p * wrapped(last_goal - heading), -most, most)
    law.update(state, wrapped(heading + law.period * rate))
    return heading, rate
