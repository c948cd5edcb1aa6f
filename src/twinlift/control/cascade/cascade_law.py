"""One tick of the cascade: its loops, in the order in which they run."""

import math
from collections import defaultdict

import casadi as ca

from twinlift.control.allocation import Allocator, Demand
from twinlift.control.cascade import landing, position
from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.angles import bearing, wrap_pi
from twinlift.control.cascade.attitude import AttitudeController, attitude_error
from twinlift.control.cascade.hover_law import AttitudeThrustSetpoint, HoverLaw
from twinlift.control.cascade.loops import AttitudeLoop, PositionLoop, RateLoop
from twinlift.control.cascade.position import HORIZONTAL, VERTICAL
from twinlift.control.cascade.schedule import schedule_of
from twinlift.control.cascade.settings import CascadeSettings
from twinlift.control.cascade.swing import SwingDamper
from twinlift.control.cascade.transition import NEEDS_WING
from twinlift.control.cascade.wingless_law import WinglessLaw
from twinlift.control.envelope import Limit
from twinlift.control.gains import as_gains, has_landed, limit_norm, low_pass
from twinlift.control.law import Law
from twinlift.control.reference import ReferenceModel
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp, ramp
from twinlift.mechanics.rotation import Z, about, from_euler, rotation_matrix
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.schema import EULER, XYZ

_MIN_LIFT_OVER_WEIGHT = 0.45
"""Every control moment comes from thrust, so this much is kept even when upside down."""
_WITHOUT_WING, _WITH_WING = (5.0, math.radians(35)), (15.0, math.radians(45))
"""The default `gyro_filter` and `max_lean`. Gusts turn a wing quickly, and it banks to turn."""
_TIPPING = 0.25
"""In rad/s: a vehicle that rolls or pitches this fast is not held by its landing gear."""
_LINEAR_ANGLE = 0.2
"""In radians: the angle up to which a tail's moment is taken to be linear."""


class CascadeLaw:
    """Chooses the gains of each loop, and then writes one tick. See docs/cascade.md."""

    def __init__(self, table: CascadeSettings, law: Law, airframe: Airframe) -> None:
        self.table, self.law, self.airframe, vehicle = table, law, airframe, airframe.vehicle
        hover, slow = airframe.hover.commands, airframe.slow
        self.allocator = Allocator(law, table.allocator, table.allocation, vehicle, hover, slow)
        cut_off, lean = _WITH_WING if vehicle.fixed_wings else _WITHOUT_WING
        cut_off = cut_off if table.gyro_filter is None else table.gyro_filter
        lean = lean if table.max_lean is None else table.max_lean
        gyro_lag = 1 / (math.tau * law.gain("gyro_filter", cut_off, "Hz"))
        self.rate = low_pass(law, "gyro", law.measure("rate", XYZ), gyro_lag, XYZ, "rad/s")

        # The delay of an outer loop's sensor counts for less, because that loop is slower.
        sensor_delay = defaultdict(float, vehicle.sensor_delays)
        gyro_delay = 1 / (math.tau * cut_off) + sensor_delay["rate.x"]
        delay = self.allocator.delay + gyro_delay + law.period / 2 + sensor_delay["attitude.w"] / 3
        axes = (table.roll, table.pitch, table.yaw)
        self.attitude = AttitudeController(law, airframe, axes, delay, gyro_delay)
        lag, actuators = self.attitude.default_lag, self.allocator.actuators
        self.regime = HoverLaw(law, airframe)
        self.sensor_lag, self.lift_lag = gyro_delay, self.allocator.delay + law.period
        self.blend_speeds: tuple[Expr, Expr] | None = None
        vertical = position.default_vertical(airframe, delay + sensor_delay["velocity.down"] / 2)
        if schedule := schedule_of(airframe):
            from twinlift.control.cascade.transition_law import TransitionLaw

            lags = lag, 1 / vertical["velocity_p"]
            self.regime = TransitionLaw(law, schedule, table.transition, actuators, *lags)
            self.blend_speeds = table.transition.blend_speeds(schedule.wing.speed)
        elif table.transition.model_fields_set:
            if vehicle.fixed_wings:
                raise InputError(NEEDS_WING, "control.transition")
            self.regime = WinglessLaw(law, airframe, table.transition)
        horizontal = position.default_horizontal(airframe, lag + sensor_delay["velocity.north"])
        self.horizontal = as_gains(law, "horizontal", table.horizontal, **horizontal)
        self.vertical = as_gains(law, "vertical", table.vertical, **vertical)
        self.damper = None
        if airframe.felt.pendulum:
            self.damper = SwingDamper(law, table.swing, airframe, lag, 1 - self.regime.on_wing)
        elif table.swing.model_fields_set:
            raise InputError("this would have no effect: no load swings", "control.swing")
        self.max_lean = law.gain("max_lean", lean, "rad")
        law.envelope.approach_speeds = self.horizontal.max_speed, self.vertical.max_speed
        law.envelope.acceleration = self.horizontal.max_acceleration
        law.envelope.lift_off = self.regime.lift_off(self.vertical)
        law.envelope.leans = [Limit("control.max_lean", self.max_lean)]

    def write(self, trim: Equilibrium, hover: Flying) -> None:
        """Write the law from the outermost loop inward. Its integrators start at this trim."""
        law, regime, attitude, gravity = self.law, self.regime, self.attitude, self.airframe.gravity
        trim_H, trim_moment = regime.integrator_trim(trim)
        trim_H += column([self._push(attitude.acceleration(trim_moment)), 0])
        trim_W = about(Z, trim.flying.heading) @ trim_H
        disturbance = attitude.estimate_disturbance(self.rate, trim_moment)
        q_WB = law.measure("attitude", "wxyz")
        R_WB = rotation_matrix(q_WB)
        grounded, idle = self._ground_state()
        attitude_mode = law.wanted("holds_attitude")

        # References. The horizontal acceleration lags its demand as the attitude does.
        vertical_gains = regime.vertical_gains(self.vertical)
        height_model = ReferenceModel(law, VERTICAL, vertical_gains.bandwidth, reset=idle)
        height = position.follow_mission(law, height_model, vertical_gains, self._sink_bounds())
        lag = 1 / ca.fmin(*(axis.angle_p for axis in attitude.gains[:2]))
        reset = ca.logic_or(ca.logic_or(idle, attitude_mode), regime.reset_reference)
        path_model = ReferenceModel(law, HORIZONTAL, self.horizontal.bandwidth, lag, reset)
        path, yaw_setpoint, integrator_scale = regime.guidance(path_model, self.horizontal, height)
        height = regime.planned_height(height)
        heading, yaw_rate = self._heading_reference(yaw_setpoint, bearing(R_WB[:, 0]), idle)
        R_HW = about(Z, heading)[:2, :2].T

        # Position and velocity loops, which give a specific force.
        horizontal = PositionLoop(law, HORIZONTAL, self.horizontal, path, trim_W[:2], lag)
        vertical = PositionLoop(law, VERTICAL, vertical_gains, height, trim_W[2], self.lift_lag)
        level = self._loop("horizontal_loop", horizontal, 2)
        if self.damper:
            level += self.damper.acceleration
        down = self._loop("vertical_loop", vertical, 1)
        up = ca.fmax(gravity - down, _MIN_LIFT_OVER_WEIGHT * gravity)
        limit = up * (ca.sin(self.max_lean) / ca.cos(self.max_lean))
        acceleration_W = ca.if_else(attitude_mode, 0, limit_norm(level, limit))
        feedforward = ca.if_else(attitude_mode, 0, (R_HW @ path.acceleration)[0])
        forward, right = ca.vertsplit(R_HW @ acceleration_W)
        push = self._push(-disturbance)
        setpoint = regime.setpoint(forward, right, up, feedforward, push)

        # Attitude and rate loops, which give a moment.
        angles = ca.if_else(attitude_mode, law.wanted("attitude", EULER[:2]), setpoint.roll_pitch)
        law.signal("wanted", "rad", column([angles, heading]), EULER)
        error = attitude_error(q_WB, from_euler(angles[0], angles[1], heading))
        pitch_rate = column([0, (1 - attitude_mode) * setpoint.pitch_rate_feedforward, 0])
        turn_rate = yaw_rate * R_WB[2, :].T + pitch_rate
        angle_loop = AttitudeLoop(error, turn_rate, attitude.gains, attitude.rate_setpoint)
        rate_setpoint = self._loop("attitude_loop", angle_loop, 3)
        wrench, jacobian = self._model(rate_setpoint)
        steady = ca.logic_or(idle, ca.sumsqr(self.rate[:2]) < _TIPPING**2)
        rates = RateLoop(
            law,
            self.airframe.vehicle,
            hover,
            setpoint=rate_setpoint,
            feedforward=turn_rate,
            rate=self.rate,
            gains=attitude.gains,
            inertia=self.airframe.inertia_and_inverse[0],
            trim_moment=trim_moment,
            disturbance=regime.rejected(disturbance),
            on_ground=grounded * steady,
            actuators=self.allocator.actuators,
            effectiveness=jacobian[3:, :],
            present_moment=wrench[3:],
            actuator_lag=self.allocator.delay,
            sensor_lag=self.sensor_lag,
            reaction_times=[self.airframe.authorities[axis].reaction_time for axis in EULER],
            airspeed=regime.airspeed,
            blend=lambda speed: ramp(speed, *self.blend_speeds) if self.blend_speeds else 0,
            restoring_moment=regime.kept_stiffness(clamp(error, -_LINEAR_ANGLE, _LINEAR_ANGLE)),
            attitude=attitude,
        )
        moment = self._loop("rate_loop", rates, 3)
        if not law.probes.keys() & EULER:
            moment = column(map(law.probe, EULER, ca.vertsplit(moment)))

        # Allocation, whose saturation stops the integrators.
        force_W = self.airframe.mass * column([acceleration_W, -up - regime.lift_deficit])
        demand, rows = self._demand(setpoint, R_WB, force_W, moment, wrench, jacobian)
        attitude.observe(wrench[3:], grounded * steady)
        turning = self._push(attitude.acceleration(wrench[3:]) + disturbance)[0]
        regime.observe(wrench[:3], turning, R_WB, grounded)
        if self.damper:
            self.damper.observe(wrench[:3], grounded)
        unmet = ca.SX.zeros(6)
        unmet[rows] = self.allocator.allocate(demand, idle)
        unmet_lift = ca.if_else(setpoint.lift_weight > 0.5, -unmet[2], setpoint.wing_saturation)
        unmet_forward = unmet[0] * (setpoint.forward_weight > 0.5)
        law.signal("saturation", "", column([unmet_lift, unmet[3:]]), ("lift", *EULER))
        rates.integrate(unmet[3:], grounded)
        reset = ca.logic_or(grounded, attitude_mode)
        horizontal.integrate(unmet_forward * R_HW[0, :].T, reset, 1 - regime.braking)
        vertical.integrate(-unmet_lift, grounded, integrator_scale)

    def _loop(self, name: str, inputs: object, size: int) -> Expr:
        """Run one loop, which may be a user's."""
        result = getattr(self.table, name)(self.law, inputs)
        result = column(result) if isinstance(result, list | tuple) else result
        if result is None or ca.SX(result).shape != (size, 1):
            raise InputError(f"{name} must return a column of {size} values", "control")
        return ca.densify(ca.SX(result))

    def _push(self, acceleration: Expr) -> Expr:
        """The forward and rightward specific force of actuators that hold this roll and pitch."""
        axes = (self.airframe.authorities[axis] for axis in EULER[:2])
        pushes = ca.horzcat(*(column([axis.forward_push, axis.rightward_push]) for axis in axes))
        return ca.sparsify(pushes) @ acceleration[:2]

    def _sink_bounds(self) -> tuple[Expr, Expr] | None:
        """The regime's bounds on the rate of descent, with that of a landing."""
        law, bounds = self.law, self.regime.sink_bounds()
        if self.airframe.vehicle.clearance is None:
            return bounds
        least, most = bounds or (-ca.inf, ca.inf)
        sink = landing.greatest_sink(law, self.airframe.standing_height, self.regime.cruising)
        return least, ca.if_else(law.wanted("landing"), ca.fmin(most, sink), most)

    def _ground_state(self) -> tuple[Expr, Expr]:
        """Whether it is on the ground, and whether it idles. Idle is latched against bounces."""
        law = self.law
        if not law.offers("on_ground"):
            return 0, 0
        grounded = law.measure("on_ground")
        return grounded, has_landed(law, "idle", grounded)

    def _heading_reference(self, setpoint: Expr, measured: Expr, reset: Expr) -> tuple[Expr, Expr]:
        """The reference heading and its rate. It follows a steady turn without lag."""
        law, yaw = self.law, self.attitude.gains[2]
        state = law.state("reference.heading", measured, unit="rad")
        previous = law.state("reference.heading_setpoint", setpoint, unit="rad")
        heading, max_rate = (
            ca.if_else(reset, measured, state),
            0.8 * yaw.max_rate * self.regime.yaw_haste,
        )
        feedforward = wrap_pi(law.update(previous, setpoint) - previous) * (1 / law.period)
        rate = clamp(feedforward + yaw.angle_p * wrap_pi(previous - heading), -max_rate, max_rate)
        law.update(state, wrap_pi(heading + law.period * rate))
        return heading, rate

    def _model(self, rate_setpoint: Expr) -> tuple[Expr, Expr]:
        """The present wrench, and its Jacobian by the actuators that are allocated."""
        wrench, jacobian = self.regime.wrench(self.allocator.actuators, self.rate, rate_setpoint)
        wrench, jacobian = self.regime.loading.as_designed(wrench, jacobian)
        if self.damper:
            wrench += self.damper.wrench
        # A slow actuator goes to its scheduled place. The others cancel what that does.
        for name in self.airframe.slow:
            jacobian[:, self.airframe.vehicle.u.index(name)] = 0
        return wrench, jacobian

    def _demand(
        self,
        setpoint: AttitudeThrustSetpoint,
        R_WB: Expr,
        force_W: Expr,
        moment: Expr,
        wrench: Expr,
        jacobian: Expr,
    ) -> tuple[Demand, list[int]]:
        """The allocator's demand, and the rows of the wrench that it has."""
        airframe, settings = self.airframe, self.allocator.settings
        # The lift compensates for a tilt of up to 45°, and fades out beyond that.
        cos_tilt, up = R_WB[2, 2], R_WB[2, :2] @ wrench[:2] - force_W[2]
        lift = up * cos_tilt / ca.fmax(cos_tilt**2, 0.5)
        surplus = airframe.mass * ca.fmax(-self.regime.lift_deficit, 0)
        lift = ca.fmax(lift, _MIN_LIFT_OVER_WEIGHT * airframe.weight - surplus)
        error = column([ca.dot(R_WB[:, 0], force_W), 0, -lift, moment]) - wrench

        forces = settings.lift_weight * column([setpoint.forward_weight, 0, setpoint.lift_weight])
        yaw = (
            settings.heading_weight * self.attitude.yaw_priority(self.rate) * self.regime.yaw_weight
        )
        weights = column([forces, settings.attitude_weight, settings.attitude_weight, yaw])
        rows = [row for row in range(6) if not weights[row].is_zero()]
        scale = ca.diag(1 / airframe.wrench_scale[rows])
        scaled = scale @ error[rows], scale @ jacobian[rows, :], weights[rows]
        return Demand(*scaled, setpoint.trim_commands, setpoint.bounds), rows
