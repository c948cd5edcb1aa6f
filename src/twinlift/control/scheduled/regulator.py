"""The inner loop: hold a velocity through the air and a rate of turn, at any airspeed."""

from collections.abc import Callable, Sequence
from functools import partial

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.control.beat_regulator import HEADING_AXES
from twinlift.control.cascade.angles import bearing, fast_atan2
from twinlift.control.law import Law
from twinlift.control.once_a_beat import heading_matrix
from twinlift.control.scheduled.closed_loop import closed_loop
from twinlift.control.scheduled.design import Design
from twinlift.control.scheduled.ripple import without_ripple
from twinlift.kernel import Array, Expr, column
from twinlift.kernel.curves import clamp, linear_weights
from twinlift.mechanics.rotation import norm, rotation_matrix
from twinlift.plant.mean_model import RATE, TILT, VELOCITY, YAW
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED, XYZ

MOTION = [*HEADING_AXES, "roll", "pitch", *(f"rate.{c}" for c in XYZ)]
_NEGLIGIBLE, _WAKING = 1e-3, 3


def _phases(law: Law, vehicle: Vehicle) -> dict[str, Expr]:
    """The phase of the beat or, if one side may lead the other, that of each side."""
    mean, *leads = map(law.measure, vehicle.named(Role.PHASE))
    return {"left": mean + leads[0], "right": mean - leads[0]} if leads else {"beat": mean}


class Regulator:
    """Call `observe`, then `inputs`, and `send` what is made of those."""

    def __init__(
        self, law: Law, vehicle: Vehicle, designs: Sequence[Design], airspeed: Expr
    ) -> None:
        """The designs on either side of the `airspeed` are blended."""
        self._law, self._vehicle, self._designs = law, vehicle, designs
        self._inputs = inputs = designs[0].inputs
        self._schedule(airspeed)
        self.low, self.high = inputs.of(inputs.low), inputs.of(inputs.high)
        self.R_WB = R_WB = rotation_matrix(law.measure("attitude", "wxyz"))
        self.R = heading_matrix(column([R_WB[1, 1], -R_WB[0, 1]]))
        """From heading axes to world axes."""
        roll = fast_atan2(R_WB[2, 1], norm(R_WB[:2, 1], 1e-6))
        pitch = bearing(column([R_WB[2, 2], -R_WB[2, 0]]))
        velocity = self.R.T @ law.measure("velocity", NED)
        motion = column([velocity, roll, pitch, law.measure("rate", XYZ)])
        period = max(design.model.period for design in designs)
        phases = _phases(law, vehicle)
        expected = (
            self.blend(lambda d: d.model.ripple.real, lambda d: 10 * d.sizes[:YAW, None]),
            self.blend(lambda d: -d.model.ripple.imag, lambda d: 10 * d.sizes[:YAW, None]),
        )
        # A notch could unsettle a mode near the beat's frequency, so there is none without need.
        ripples = np.abs([d.model.ripple[:, 0] / d.sizes[:YAW] for d in designs]).max(axis=0)
        rows = np.flatnonzero((ripples > 10 * _NEGLIGIBLE) | (len(phases) > 1)).tolist()
        names, self._motion = [MOTION[row] for row in rows], motion
        if rows:
            motion[rows] = without_ripple(
                law,
                motion[rows],
                names,
                phases,
                period,
                (expected[0][rows, :], expected[1][rows, :]),
            )
        self.velocity = self.R @ self._motion[VELOCITY]
        """Over the ground, in world axes."""

    def _schedule(self, airspeed: Expr) -> None:
        self._shares = linear_weights(airspeed, [float(d.model.airspeed) for d in self._designs])
        self.trim = self.blend(lambda d: d.trim)
        self._trim_motion = self.blend(lambda d: d.model.motion)

    def blend(
        self, of: Callable[[Design], Array], sizes: Callable[[Design], Array] | None = None
    ) -> Expr:
        """Entries that are negligible beside their `sizes` are left out."""
        values = np.array([of(design) for design in self._designs])
        if sizes:
            relative = np.abs(values / [sizes(design) for design in self._designs])
            values = values * (relative.max(axis=0) > _NEGLIGIBLE)
        return sum(ca.DM(v) * share for v, share in zip(values, self._shares, strict=True))

    def observe(self, wind: Expr, gain: Expr, grounded: Expr) -> None:
        """Find the rates of change that the model does not explain. This is the integral action."""
        law, motion, designs = self._law, self._motion, self._designs
        self._followed = column(
            law.state(f"followed.{name}", self.trim[i]) for i, name in enumerate(self._vehicle.u)
        )
        self.air_velocity = motion[VELOCITY] - self.R.T @ column([wind, 0])
        """In heading axes."""
        through_air = column([self.air_velocity, motion[3:]])
        self._state = column([through_air - self._trim_motion, self._followed - self.trim])
        needs = np.append(designs[0].needs, designs[0].sizes[RATE[2]])
        effects = self.blend(lambda d: d.effects, lambda d: needs[:, None] / d.sizes)
        expected = effects @ self._state

        # A bank takes lift from the vertical. That is known at once, and need not be observed.
        banking = designs[0].gravity * (motion[TILT[0]] - self._trim_motion[TILT[0]]) ** 2 / 2
        known = column([0, 0, ca.fmin(banking, designs[0].gravity / 3), *[0] * 5])
        known += self._out_of_step()
        now = column([self.velocity, motion[3:]])
        before = law.state("motion", now, [*NED, *MOTION[3:]])
        law.update(before, now)
        change = column([self.R.T @ (now - before)[:3], (now - before)[3:]])
        observed = law.state("disturbance", None, MOTION)
        # In the first beats, the actuators and the air have yet to settle.
        awake = law.state("observer.awake")
        law.steady["observer.awake"] = 1
        gain *= (
            law.update(awake, ca.fmin(awake + law.period / (_WAKING * designs[0].model.period), 1))
            ** 2
        )
        unexplained = change - law.period * (expected[:YAW] + known + observed)
        self.observed = law.update(observed, (1 - grounded) * (observed + gain * unexplained))
        self._disturbance = self.observed + known

        (p, _, r), R_WB = ca.vertsplit((motion - self._trim_motion)[RATE]), self.R_WB
        turning = (p * R_WB[2, 0] + r * R_WB[2, 2]) / ca.fmax(ca.sumsqr(R_WB[:2, 1]), 0.05)
        excess = law.state("excess_turn", unit="rad/s")
        step = gain * law.period * (turning - expected[YAW] - excess)
        self._excess_turn = law.update(excess, excess + step)

    def _out_of_step(self) -> Expr:
        """The rates that are due to one side's lead. That is the integral of the roll command, so
        they would be learnt too late, and the loop would swing.
        """
        rates = ca.SX.zeros(YAW)
        for name in self._vehicle.named(Role.PHASE)[1:]:
            angles = ca.DM([2, 4]) * self._law.measure(name)
            amplitudes = self.blend(
                lambda d: np.hstack([d.model.by_lead.real, -d.model.by_lead.imag])[:YAW],
                lambda d: d.needs[:, None],
            )
            rates += amplitudes @ column([ca.cos(angles) - 1, ca.sin(angles)])
        return rates

    def demand(self, air_velocity: Expr, turn: Expr, acceleration: Expr, rolling: Expr = 0) -> Expr:
        """`acceleration` is the rate at which the velocity changes in the turning heading axes."""
        change = column([acceleration, rolling, *[0] * 4]) - self._disturbance
        velocity = air_velocity - self._trim_motion[VELOCITY]
        return column([velocity, turn - self._excess_turn, change])

    def inputs(self, demand: Expr, off_heading: Expr = 0) -> Expr:
        forward = self.blend(
            lambda d: d.feed_forward, lambda d: d.sizes[YAW:, None] / d.demand_sizes
        )
        back = self.blend(lambda d: d.feedback, lambda d: d.sizes[YAW:, None] / [*d.sizes, 0.2])
        change = forward @ demand - back @ column([self._state, off_heading])
        stalling = np.flatnonzero(np.all([d.stalls for d in self._designs], axis=0)).tolist()
        flow = (
            self.blend(lambda d: d.in_flow, lambda d: d.sizes[YAW:, None] / d.sizes[:YAW])
            @ self._state[:YAW]
        )
        reach = self.blend(lambda d: d.reach)
        for i in stalling:
            change[i] = clamp(change[i], -reach[0, i] - flow[i], reach[1, i] - flow[i])
        return self.trim + change

    def send(self, inputs: Expr) -> None:
        law, inputs = self._law, clamp(inputs, self.low, self.high)
        law.linearised = partial(closed_loop, law, self._vehicle, self._inputs.lags)
        shares = ca.DM(1 - np.exp(-law.period / self._inputs.lags))
        law.update(self._followed, self._followed + shares * (inputs - self._followed))
        for i, name in enumerate(self._vehicle.u):
            command = ca.sqrt(inputs[i]) if self._inputs.squared[i] else inputs[i]
            law.commands[name] = law.probe(name, command)
