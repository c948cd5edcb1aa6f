"""One tick of the cascade, from the outermost loop to the actuators."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import EULER
from twinlift.control.allocation import Allocator, Demand
from twinlift.control.cascade.angles import bearing, wrapped
from twinlift.control.cascade.attitude import AttitudeLoops, Turning, attitude_error
from twinlift.control.cascade.hovering import DOWN, LEVEL, Hovering, Posture
from twinlift.control.cascade.translation import Translation, TranslationLoop, leash
from twinlift.control.law import Law
from twinlift.control.reference import Pursuit, Reference, shortened
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import Z, about, clamp, from_euler, rotation_matrix
from twinlift.plant.equilibrium import Equilibrium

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

        vertical = regime.vertical_gains(self.vertical)
        height = self._height(vertical, idle)
        guidance = regime.guide(self._track(ca.logic_or(idle, steered)), self.horizontal, height)
        heading, turn_rate = _turning(law, guidance.heading, R_WB, idle, self.attitude.gains[2])
        R_HW = about(Z, heading)[:2, :2].T

        level = TranslationLoop(law, LEVEL, self.horizontal, guidance.track, held_acceleration[:2])
        climb = TranslationLoop(law, DOWN, vertical, height, held_acceleration[2])
        gravity = regime.airframe.gravity
        up = ca.fmax(gravity - climb.acceleration, _LEAST_LIFT * gravity)
        push = shortened(level.acceleration, up * (ca.sin(self.max_lean) / ca.cos(self.max_lean)))
        push = ca.if_else(steered, 0, push)
        planned = ca.if_else(steered, 0, (R_HW @ guidance.track.acceleration)[0])
        ahead, right = ca.vertsplit(R_HW @ push)
        posture = regime.posture(ahead, right, up, planned)

        lean = ca.if_else(steered, law.wanted("attitude", EULER[:2]), posture.lean)
        law.signal("wanted", "rad", column([lean, heading]), EULER)
        error = attitude_error(q_WB, from_euler(lean[0], lean[1], heading))
        turning = turn_rate * R_WB[2, :].T + column([0, (1 - steered) * posture.pitch_rate, 0])
        wanted_rate = self.attitude.wanted_rate(error, turning)
        moment = self.attitude.moment(wanted_rate, self.rate, held_moment)

        demand, rows = self._demand(posture, R_WB, column([push, -up]), moment, wanted_rate)
        unmet = ca.SX.zeros(6)
        unmet[rows] = self.allocator.allocate(demand, idle)
        lift = ca.if_else(posture.lift_share > 0.5, -unmet[2], posture.lift_limited)
        forward = unmet[0] * (posture.forward_share > 0.5)
        law.signal("saturation", "", column([lift, unmet[3:]]), ("lift", *EULER))
        self.attitude.integrate(unmet[3:], grounded)
        level.integrate(forward * R_HW[0, :].T, ca.logic_or(grounded, steered))
        climb.integrate(-lift, grounded, guidance.integrator_share)

    def _ground(self) -> tuple[Expr, Expr]:
        """Whether it is on the ground, and whether it idles: a bounce must not restart it."""
        law = self.law
        if not law.offers("on_ground"):
            return 0, 0
        grounded, idle = law.measure("on_ground"), law.state("idle", 0)
        return grounded, law.update(idle, law.wanted("landing") * ca.logic_or(idle, grounded))

    def _height(self, gains: Translation, restart: Expr) -> Reference:
        pursuit = Pursuit(self.law, DOWN, gains.bandwidth, restart=restart)
        aim = pursuit.aim(gains.max_speed, gains.max_acceleration)
        pull = shortened(pursuit.pull(aim - pursuit.coming), gains.max_acceleration)
        return pursuit.advance(pull, self.law.wanted("acceleration", DOWN), leash(gains))

    def _track(self, restart: Expr) -> Pursuit:
        """The horizontal acceleration trails its demand as the attitude does."""
        lag = 1 / ca.fmin(*(axis.angle_p for axis in self.attitude.gains[:2]))
        restart = ca.logic_or(restart, self.regime.restart)
        return Pursuit(self.law, LEVEL, self.horizontal.bandwidth, lag, restart)

    def _demand(
        self, posture: Posture, R_WB: Expr, specific_W: Expr, moment: Expr, wanted_rate: Expr
    ) -> tuple[Demand, list[int]]:
        """What is asked of the actuators, and which rows of the wrench that concerns."""
        airframe, settings = self.regime.airframe, self.allocator.settings
        actual = ca.SX.sym("actual", self.allocator.actual.numel())
        wrench = self.regime.wrench(actual, self.rate, wanted_rate)
        wrench, slopes = ca.substitute(
            [wrench, ca.jacobian(wrench, actual)], [actual], [self.allocator.actual]
        )
        force_W = airframe.mass * specific_W
        # Lift makes up for the lean as far as 45°, and fades beyond.
        upright, needed = R_WB[2, 2], R_WB[2, :2] @ wrench[:2] - force_W[2]
        lift = ca.fmax(needed * upright / ca.fmax(upright**2, 0.5), _LEAST_LIFT * airframe.weight)
        error = column([ca.dot(R_WB[:, 0], force_W), 0, -lift, moment]) - wrench

        forces = settings.lift_weight * column([posture.forward_share, 0, posture.lift_share])
        heading = settings.heading_weight * self.attitude.heading_urgency(self.rate)
        weights = column([forces, settings.attitude_weight, settings.attitude_weight, heading])
        rows = [row for row in range(6) if not weights[row].is_zero()]
        scale = ca.diag(1 / airframe.units[rows])
        sizes = (scale @ error[rows], scale @ slopes[rows, :], weights[rows])
        return Demand(*sizes, posture.resting, posture.bounds), rows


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
