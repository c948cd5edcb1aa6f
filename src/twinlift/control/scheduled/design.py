"""The regulator and its feed-forward gains at one airspeed.

The inputs w are the commands, with each frequency squared, as its loads grow with that square. The
state is the mean motion in heading axes, and then the inputs as their actuators have followed them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinlift.control.beat_design import TYPICAL_TILT, Tolerances
from twinlift.control.beat_regulator import optimal_gain, riccati
from twinlift.kernel import Array
from twinlift.plant.mean_model import RATE, TILT, VELOCITY, YAW, MeanModel

TURN, CHANGE, ROLLING = 3, slice(4, None), 7
"""A demand is a velocity, a rate of turn, and the rates of change of the motion."""
_MUST, _SHOULD, _MAY = 3e3, 100.0, 3.0
"""Weights of a steady motion's equations, beside a weight of one on the use of each command."""
_STEADY_HEADROOM = 0.7


def trapezoidal(period: float, A: Array, B: Array) -> tuple[Array, Array]:
    """F and G of one tick of a continuous model whose input is held, by the trapezoidal rule."""
    half = np.linalg.inv(np.eye(len(A)) - period / 2 * A)
    return 2 * half - np.eye(len(A)), period * half @ B


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is the same at every airspeed."""

    squared: Array
    low: Array
    high: Array
    lags: Array
    """Of each command's effect, as the law sees it."""
    period: float

    def of(self, commands: Array) -> Array:
        return np.where(self.squared, commands**2, commands)


@dataclass(frozen=True, eq=False)
class Design:
    """`bandwidth` is that of the attitude, in rad/s."""

    model: MeanModel
    reach: Array
    inputs: Inputs
    tolerance: Tolerances
    bandwidth: float
    gravity: float
    hovers: bool

    @cached_property
    def trim(self) -> Array:
        return self.inputs.of(self.model.commands)

    @cached_property
    def _slope(self) -> Array:
        return np.where(self.inputs.squared, 2 * self.model.commands, 1)

    @cached_property
    def effects(self) -> Array:
        """The model's A and B side by side, for the inputs."""
        return np.hstack([self.model.A, self.model.B / self._slope])

    @cached_property
    def _turning(self) -> Array:
        """The same in axes that turn with the heading."""
        effects = self.effects[:YAW].copy()
        effects[1] -= self.model.airspeed * self.effects[YAW]
        return effects

    @cached_property
    def sizes(self) -> Array:
        """Of the motion and the inputs, in a small manoeuvre."""
        omega, tilt, commands = self.bandwidth, TYPICAL_TILT, self.model.commands
        speeds = np.array([1.2, 1.2, 0.6]) * self.gravity * tilt / omega
        if not self.hovers:
            speeds = self.model.airspeed * tilt * np.array([1.0, 1.0, 0.4])
        spans = (self.inputs.high - self.inputs.low) / 2
        spans = np.where(self.inputs.squared, np.minimum(spans, commands), spans) * self._slope
        return np.array([*speeds, tilt, tilt, *[tilt * omega] * 3, *spans])

    @cached_property
    def needs(self) -> Array:
        """The size of each rate of change that a command must make in that manoeuvre."""
        sizes = self.sizes[:YAW]
        return np.asarray(self.bandwidth * sizes + np.abs(self.model.A[:YAW]) @ sizes / 2)

    @cached_property
    def feedback(self) -> Array:
        """K of `w = -K state`. Its last column is for the error of the heading."""
        given, sizes, lags = self.tolerance, self.sizes, self.inputs.lags
        tolerated = sizes[:YAW].copy()
        tolerated[VELOCITY] = given.velocity or sizes[VELOCITY]
        tolerated[TILT] = given.tilt or sizes[TILT] * (1 if self.hovers else np.array([1, 3]))
        tolerated[RATE] = given.rate or 3 * sizes[RATE]
        heading, count = given.heading or 2 * TYPICAL_TILT, len(sizes)
        costs = np.zeros((YAW + 2, count + 1))
        costs[:YAW, :YAW] = np.diag(1 / tolerated)
        costs[YAW, :count] = self.effects[YAW] / (TYPICAL_TILT * self.bandwidth)
        if self.hovers and self.turns:
            # Its velocity is wanted over the ground, which turning the nose does not change.
            costs[1, count], costs[-1, count] = self.model.airspeed / tolerated[1], 1 / heading
        # An input costs by its share of its range, and by the size of its effect.
        effects = self.effects[:YAW, YAW:] * sizes[YAW:] / self.needs[:, None]
        R = np.eye(len(lags)) / (0.6 * given.command) ** 2 + effects.T @ effects

        following, scales = np.eye(count)[YAW:] / lags[:, None], np.append(sizes, heading)
        A = np.pad(np.vstack([self._turning, -following, self.effects[YAW]]), ((0, 0), (0, 1)))
        B = np.pad(following.T, ((0, 1), (0, 0)))
        F, G = trapezoidal(self.inputs.period, A * scales / scales[:, None], B)
        P = riccati(F, G, (costs * scales).T @ (costs * scales), R)
        K = optimal_gain(F, G, R, P)
        return np.asarray(K * sizes[YAW:, None] / scales)

    @cached_property
    def steady(self) -> Array:
        """The change of the motion and the inputs that meets each part of a demand.

        A vehicle that hovers goes sideways if asked, and gives up its heading first. One that
        cannot hover turns as asked, and keeps its sideslip as small as its controls allow.
        """
        sizes, count = self.sizes, len(self.sizes)
        sideways, turn = (_SHOULD, 10 * _MAY) if self.hovers else (_MAY, _SHOULD)
        equations = np.vstack([np.eye(3, count), self.effects[YAW], self._turning])
        weights = np.array([_SHOULD, sideways, _SHOULD, turn, *[_MUST] * YAW])
        weights /= [*sizes[VELOCITY], sizes[RATE[2]], *self.needs]
        system = np.vstack([weights[:, None] * equations * sizes, np.eye(count)[YAW:]])
        wanted = np.pad(np.diag(weights), ((0, count - YAW), (0, 0)))
        return np.asarray(sizes[:, None] * np.linalg.lstsq(system, wanted, rcond=None)[0])

    @cached_property
    def feed_forward(self) -> Array:
        return np.asarray(self.steady[YAW:] + self.feedback[:, :-1] @ self.steady)

    @cached_property
    def demand_sizes(self) -> Array:
        return np.array([*self.sizes[VELOCITY], self.sizes[RATE[2]], *self.needs])

    def most(self, demand: int, tilt: float) -> float:
        """The greatest steady size of one part of a demand, either way, within a `tilt`."""
        change, inputs = np.abs(self.steady[:, demand]), self.inputs
        headroom = np.minimum(self.trim - inputs.of(inputs.low), inputs.of(inputs.high) - self.trim)
        used = change[YAW:] / (_STEADY_HEADROOM * np.maximum(headroom, 1e-3 * self.sizes[YAW:]))
        return float(1 / max(used.max(), change[TILT].max() / tilt, 1e-9))

    @cached_property
    def in_flow(self) -> Array:
        """For each input, the change in it that has the same effect as a change of the motion.

        A tail stalls by its angle to the air, which is its deflection plus this.
        """
        rows = [RATE[0] + i for i in np.abs(self.effects[RATE, YAW:]).argmax(axis=0)]
        by_input = self.effects[rows, YAW:].diagonal()[:, None]
        return self.effects[rows, :YAW] * by_input / (by_input**2 + 1e-12) * self.stalls[:, None]

    @property
    def stalls(self) -> Array:
        """Which commands have a reach that ends at a stall."""
        return np.asarray((self.reach < self.inputs.high - self.inputs.low).any(axis=0))

    @cached_property
    def turns(self) -> bool:
        """Whether its controls can set its rate of turn."""
        return bool(self.effects[YAW] @ self.steady[:, TURN] > 0.7)

    @cached_property
    def wind_per_disturbance(self) -> Array:
        """The wind, forward and to the right, that best explains a disturbance."""
        weights = np.array([3, 3, 0, 0, 0, 1, 1, 1]) / self.needs
        by_wind = -self.model.A[:YAW, :2] * weights[:, None]
        ridge = np.diag(0.05 / self.sizes[:2]) ** 2
        return np.asarray(np.linalg.solve(by_wind.T @ by_wind + ridge, by_wind.T) * weights)
