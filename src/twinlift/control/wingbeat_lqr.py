"""Fly any flapper with a regulator that is designed from its own periodic hover.

It is discrete LQR (Tedrake, "Underactuated Robotics") on the map from one wingbeat to the next.
The regulator follows a moving target, from which wind or model error offsets the vehicle. An outer
loop, Twinlift's own, moves the target until the vehicle is on its path: this is the integral
action. That law holds near hover; `scheduled` has the one for a whole envelope.
The equations are in docs/flapper-control.md.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.control.beat_design import LqrDesign, Tolerances
from twinlift.control.beat_regulator import HEADING, HEADING_AXES, POSITION, READINGS, tilt_and_nose
from twinlift.control.cascade.angles import unit
from twinlift.control.envelope import Envelope, Limit, top_speed_event
from twinlift.control.gains import HALF_TURN_BIAS, Acceleration, Speed, cross_2d, limit_norm
from twinlift.control.law import Law
from twinlift.control.once_a_beat import WingbeatController, WingbeatLaw, heading_matrix
from twinlift.control.reference import Reference, ReferenceModel
from twinlift.control.scheduled import trims
from twinlift.control.scheduled.design import Design, Inputs
from twinlift.control.scheduled.forward import Forward
from twinlift.control.scheduled.hovering import Hovering
from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import to_euler, vector
from twinlift.plant.beat_model import RIGID, without_wind
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.trim import trimmed
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, NED, XYZ, Quantity, key

_EASING = 0.6
"""Within this fraction of its greatest airspeed, the feed-forward acceleration fades out."""
_NEGLIGIBLE = 1e-3
_LOAD_LAG = 0.05
"""In beats: how late hinges, wakes and the ripple filter make the effect of a command."""
_Sized = tuple[Sequence[str], Any]
"""The names of a vector's entries, and their typical sizes."""


class WingbeatLqr(WingbeatController):
    """A regulator for any flapper, designed from its own periodic trims."""

    # Either margin may shrink with the bandwidth, whichever way that moves.
    less_gain = more_gain = "Let `twinlift tune` choose control.bandwidth and control.tolerance."

    kind: Literal["wingbeat-lqr"] = "wingbeat-lqr"
    bandwidth: Annotated[float | None, Quantity("Hz", above=0)] = key(
        "Sets the default tolerances; by default, from the wingbeat and the lags", None
    )
    tolerance: Tolerances = key("The regulator's weights", Tolerances.model_construct())
    max_speed: Speed = key("Airspeed limit; by default, where trim takes 3/4 of a command", None)
    max_acceleration: Acceleration = key("Acceleration limit of the reference after a jump", None)
    reads_actuators: bool = key("Whether the robot measures its servos and wingbeat", True)
    scheduled: bool | None = key(
        "Design at several airspeeds; by default, if it cannot hover or its sides beat apart",
        None,
    )

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        if schedule := self._schedule(vehicle, hover):
            if self.tolerance.position:
                cause = "this has no effect on a law that is scheduled. Set tolerance.velocity"
                raise InputError(cause, "control.tolerance.position")
            designs = self._designs(law, vehicle, schedule)
            limits = self.max_speed, self.max_acceleration
            if schedule.hovers:
                Hovering(law, vehicle, designs, hover, *limits).write()
            else:
                Forward(law, vehicle, designs, schedule.usual, *limits).write()
            return
        model = self.hover_model(vehicle)
        bandwidth = (0.35 if self.reads_actuators else 0.23) / model.response_time
        bandwidth = bandwidth if self.bandwidth is None else math.tau * self.bandwidth
        design = LqrDesign(model, self.tolerance, bandwidth, float(vehicle.gravity))
        sizes = design.regulator.tolerances[[0, 3, 5, 6, 9]].tolist()
        names = (f"tolerance.{n}" for n in ("position", "tilt", "heading", "velocity", "rate"))
        law.chosen |= dict(zip(names, sizes, strict=True), bandwidth=bandwidth / math.tau)
        _LqrLaw(self, design, law, vehicle).write(hover)

    def trim(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        """A flapper that cannot hover points its nose into the air."""
        north, east, _ = flying.velocity - flying.wind(vehicle)
        if (north or east) and trims.without_hover(vehicle, flying.position[2]):
            flying = replace(flying, heading=math.atan2(east, north))
        return super().trim(vehicle, flying)

    def _schedule(self, vehicle: Vehicle, start: Flying) -> trims.Schedule | None:
        """None for the law that is designed from the hover alone, and acts once a beat."""
        if self.scheduled and not vehicle.periodic:
            raise InputError("this needs flapping wings, not averaged ones", "control.scheduled")
        if self.scheduled is False or not vehicle.periodic:
            return None
        if schedule := trims.without_hover(vehicle, start.position[2]):
            return schedule
        if self.scheduled or len(vehicle.named(Role.PHASE)) > 1:
            trimmed(calm := without_wind(vehicle), Flying())
            return trims.from_hover(calm)
        return None

    def _designs(self, law: Law, vehicle: Vehicle, schedule: trims.Schedule) -> list[Design]:
        beats = [model.period for model in schedule.models]
        self.require_samples(min(beats))
        sensing = max(vehicle.sensor_delays.get(name, 0.0) for name in vehicle.named(Role.BASE))
        lags = schedule.lags + sensing + law.period + _LOAD_LAG * max(beats)
        inputs = Inputs(trims.frequencies(vehicle), *vehicle.limits, lags, law.period)
        bandwidth = 0.6 / (float(np.mean(lags)) + 0.2 * max(beats))
        bandwidth = bandwidth if self.bandwidth is None else math.tau * self.bandwidth
        law.chosen["bandwidth"] = bandwidth / math.tau
        designs = [
            Design(
                model,
                reach,
                inputs,
                self.tolerance,
                bandwidth,
                float(vehicle.gravity),
                schedule.hovers,
            )
            for model, reach in zip(schedule.models, schedule.reaches, strict=True)
        ]
        return designs


class _LqrLaw:
    """Writes the law. Vectors are in world axes, and `R` rotates heading axes to world axes."""

    def __init__(self, table: WingbeatLqr, design: LqrDesign, law: Law, vehicle: Vehicle) -> None:
        self.table, self.design, self.law, self.vehicle = table, design, law, vehicle
        self.beat, self.model = WingbeatLaw(law, vehicle, design.model), design.model
        self.trim = vehicle.u.pack(self.model.trim.commands)
        self.outer_gain = law.gain("closing", design.bandwidth / 4, "1/s")
        self.max_speed, self.max_acceleration = (
            law.gain(name, getattr(design if getattr(table, name) is None else table, name), units)
            for name, units in (("max_speed", "m/s"), ("max_acceleration", "m/s^2"))
        )
        law.envelope = self._envelope()
        self.idle = 0
        if vehicle.clearance is not None:
            self.idle = law.wanted("landing") * law.measure("on_ground")

        attitude = law.measure("attitude", "wxyz")
        tilt, self.nose = tilt_and_nose(attitude, self.model.attitude)
        self.tilt = self.beat.mean("tilt", tilt, EULER[:2])
        self.R = heading_matrix(self.beat.mean("nose", self.nose, NED[:2]))

    def _envelope(self) -> Envelope:
        ratios = self.design.max_airspeeds / self.design.max_airspeeds.min()
        forward, sideways, vertical = (
            Limit("control.max_speed", self.max_speed * float(ratio)) for ratio in (*ratios, 1)
        )
        return Envelope(
            approach_speeds=(0.9 * self.max_speed,) * 2,
            acceleration=self.max_acceleration,
            airspeeds=(forward, sideways),
            climb_rate=vertical,
            holds_heading=self.design.regulator.holds_heading,
        )

    def write(self, hover: Flying) -> None:
        beat, design, law, R = self.beat, self.design, self.law, self.R
        # A flight starts in trim, so the law starts as if it had been hovering in that wind.
        wind, R_start = hover.wind(self.vehicle)[:2], heading_matrix(unit(hover.heading))
        wind_H, (demands, mixer) = evaluate(R_start)[:2, :2].T @ wind, self.model.allocation
        sent = self.trim - mixer @ design.unit_velocity_trim[1][:, :2] @ wind_H
        offset = np.append(np.linalg.pinv(design.wind_per_offset) @ wind_H, 0)

        offset, v, a = self._guidance(wind, evaluate(R_start @ offset))
        velocity = beat.mean("velocity", law.measure("velocity", NED), NED, "m/s")
        rate = beat.mean("rate", law.measure("rate", XYZ), XYZ, "rad/s")
        rate -= vector([self.model.means[f"rate.{c}"] for c in XYZ])
        held = beat.commands("held", sent)
        past = self._past_commands(held, sent)
        heading_error, yaw_rate = self._heading_loop() if design.regulator.holds_heading else (0, 0)

        lqr, (z_sizes, sizes) = design.regulator, design.regulator.sizes
        axes, commands = (self.model.axes, sizes), (list(self.vehicle.u), self.model.headroom)
        demands = self._gains("demand", demands, axes, commands)
        past = [demands @ (u - self.trim) for u in past]
        z = column([offset, self.tilt, heading_error, R.T @ velocity, rate, *past])
        names = [*READINGS, *(f"{n}.{age + 1}" for age in range(len(past)) for n in axes[0])]
        u = -self._gains("feedback", lqr.K, axes, (names, z_sizes)) @ z
        K_v = lqr.feed_forward(*design.unit_velocity_trim)
        K_a = lqr.feed_forward(*lqr.accelerating())
        u += self._gains("velocity", K_v, axes, (HEADING_AXES, design.max_speed)) @ (R.T @ v)
        accelerations = (HEADING_AXES, design.max_acceleration)
        u += self._gains("acceleration", K_a, axes, accelerations) @ (R.T @ a)
        if lqr.holds_heading:
            K_r = lqr.feed_forward(*lqr.steady([HEADING]))
            u += self._gains("turn", K_r, axes, (["rate"], design.max_yaw_rate)) * yaw_rate
        wanted = self.trim + self._gains("allocation", mixer, commands, axes) @ u
        beat.finish(held, wanted, self.vehicle.limits, reset=self.idle)
        for name, least in zip(law.commands, design.idle_commands.tolist(), strict=True):
            law.commands[name] = ca.if_else(self.idle, least, law.commands[name])

    def _gains(self, name: str, matrix: Array, outputs: _Sized, inputs: _Sized) -> Expr:
        """The matrix as the gains `NAME.OUTPUT.INPUT`, without those too small to matter."""
        gains = ca.SX.zeros(*matrix.shape)
        significant = np.abs(matrix * inputs[1]) > _NEGLIGIBLE * outputs[1][:, None]
        for i, j in np.argwhere(significant).tolist():
            gains[i, j] = self.law.gain(f"{name}.{outputs[0][i]}.{inputs[0][j]}", matrix[i, j])
        return gains

    def _reference(self, wind: Expr) -> Reference:
        """Filter the mission. An attitude setpoint becomes the airspeed that trims at it."""
        law, design, lag = self.law, self.design, 1 / self.design.bandwidth
        model = ReferenceModel(law, NED, 2 * self.outer_gain, lag, self.idle)
        setpoint = model.velocity_setpoint(0.9 * self.max_speed, self.max_acceleration)
        tilt = law.wanted("attitude", EULER[:2]) - to_euler(vector(self.model.attitude))[:2]
        north, east = ca.vertsplit(self.nose)
        self._report_top_speed(law.wanted("velocity", NED[:2]) - wind)
        forward, right = ca.vertsplit(design.airspeed_per_tilt @ tilt)
        airspeed = ca.vertcat(north * forward - east * right, east * forward + north * right)
        setpoint[:2] = ca.if_else(law.wanted("holds_attitude"), wind + airspeed, setpoint[:2])
        correction = model.correction(setpoint - model.predicted_velocity, self.max_acceleration)
        max_error = (self.max_speed / self.outer_gain / 2, self.max_speed / 2)
        feedforward = law.wanted("acceleration", NED)
        reference = model.advance(correction, feedforward, max_error)
        lagged = (model.predicted_velocity - model.velocity) / lag
        return replace(reference, acceleration=feedforward + lagged)

    def _report_top_speed(self, asked: Expr) -> None:
        airspeeds = ca.dot(self.nose, asked), cross_2d(self.nose, asked)
        for airspeed, limit in zip(airspeeds, self.law.envelope.airspeeds or (), strict=True):
            top = self.law.at_own_gains(limit.value)
            self.law.events.append(top_speed_event(ca.fabs(airspeed) > limit.value, top))

    def _guidance(self, first_wind: Array, first_offset: Array) -> tuple[Expr, Expr, Expr]:
        """The offset from the target in heading axes, and the target's motion."""
        beat, R, T = self.beat, self.R, self.beat.duration
        wind = beat.state("wind", first_wind, NED[:2], "m/s")
        reference = self._reference(beat.latched(wind))
        delay = self.vehicle.sensor_delays.get("position.north", 0.0)
        measured = self.law.measure("position", NED)
        position = beat.mean_position("position", measured, NED)
        # A mean describes the middle of the beat, so the path is moved back to that time.
        a, delay = reference.acceleration, delay + T / 2
        v = reference.velocity - delay * a
        path = reference.position - delay * v

        target = beat.state("target", measured - first_offset, NED, "m")
        max_error = self.design.max_error[POSITION]
        offset = clamp(R.T @ (position - target), -max_error, max_error)
        implied_wind = R[:2, :2] @ (self.design.wind_per_offset @ offset[:2])
        wind = beat.update(wind, wind + 2 * T * self.outer_gain * (implied_wind - wind))

        v += self.outer_gain * (path - position)
        v, a = self._limited(v, a, wind, reference.velocity)
        beat.update(target, position - R @ offset + T * (v + T / 2 * a))
        return offset, v, a

    def _limited(self, v: Expr, a: Expr, wind: Expr, first: Expr) -> tuple[Expr, Expr]:
        """Limit the target's velocity and acceleration, so that the commands keep some headroom."""
        beat, R, limits = self.beat, self.R[:2, :2], self.design.max_airspeeds
        # It may fly faster along an axis on which the air has less effect.
        airspeed_limit = self.max_speed * ca.DM(limits / limits.min())
        airspeed, a_H = R.T @ (v[:2] - wind), R.T @ a[:2]
        previous = beat.state("target_velocity", first[:2], NED[:2], "m/s")
        change = wind + R @ clamp(airspeed, -airspeed_limit, airspeed_limit) - previous
        change = limit_norm(change, beat.duration * self.max_acceleration)
        v = column([beat.update(previous, previous + change), limit_norm(v[2], self.max_speed)])
        a_H *= clamp((1 - ca.sign(a_H) * airspeed / airspeed_limit) / _EASING, 0, 1)
        return v, column([R @ limit_norm(a_H, self.max_acceleration), a[2]])

    def _heading_loop(self) -> tuple[Expr, Expr]:
        """The heading's error from its target, and the target's yaw rate."""
        beat, law, design, nose = self.beat, self.law, self.design, self.R[:2, 0]
        wanted = unit(law.wanted("heading"))
        nose_before = beat.state("nose", self.nose, NED[:2])
        wanted_before = beat.state("wanted_nose", wanted, NED[:2])
        beat.update(column([nose_before, wanted_before]), column([nose, wanted]))

        error = cross_2d(nose, wanted)
        error = ca.if_else(ca.dot(nose, wanted) > 0, error, ca.copysign(1, error - HALF_TURN_BIAS))
        yaw_rate = cross_2d(wanted_before, wanted) / beat.duration + 2 * self.outer_gain * error
        yaw_rate = limit_norm(yaw_rate, law.gain("max_turn", design.max_yaw_rate, "rad/s"))
        previous = beat.state("heading_error", 0, unit="rad")
        turned = cross_2d(nose_before, nose)
        heading_error = limit_norm(previous + turned, design.max_error[HEADING])
        beat.update(previous, heading_error - beat.duration * yaw_rate)
        return heading_error, yaw_rate

    def _past_commands(self, held: Expr, first: Array) -> list[Expr]:
        """The commands of the last few beats, newest first.

        For a fast actuator, the newest is the command that explains its measured position.
        """
        ages = (len(self.design.regulator.F) - RIGID) // len(self.model.axes)
        older = [self.beat.commands(f"past.{age}", first) for age in range(2, ages + 1)]
        newest = ca.SX(held)
        for i, name in enumerate(self.vehicle.u):
            if self.table.reads_actuators and name in self.model.fast_actuators:
                response = self.model.pulse_response(name, ages)
                from_older = sum(share * u[i] for share, u in zip(response[1:], older, strict=True))
                measured = self.law.measure(self.model.fast_actuators[name])
                newest[i] = (measured - from_older) / response[0]
        for state, value in zip(older, [newest, *older], strict=False):
            self.beat.update(state, value)
        return [newest, *older]
