"""The discrete linear-quadratic regulator (LQR) of a hovering flapper.

The inputs u are the demands for lift, roll, pitch and, if the vehicle has that authority, yaw. The
state z holds the means of the twelve `READINGS` over the last beat, and then the demands of the
last few beats, newest first. Those replace the unmeasured states of servos, motors and hinges.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.mechanics.rotation import conjugate, multiply, rotation_matrix, vector
from twinlift.plant.beat_model import RIGID, BeatModel
from twinlift.schema import XYZ

HEADING_AXES = ("forward", "right", "down")
READINGS = [*HEADING_AXES, "roll", "pitch", "heading", *(f"velocity.{c}" for c in HEADING_AXES)]
READINGS += [f"rate.{c}" for c in XYZ]
POSITION, TILT, HEADING, VELOCITY = [0, 1, 2], [3, 4], 5, [6, 7, 8]

_NEGLIGIBLE_EFFECT, _MAX_HISTORY_BEATS = 0.05, 6


def tilt_and_nose(q_WB: Expr, hover: Array) -> tuple[Expr, Expr]:
    """The sines of roll and pitch from the `hover` attitude, and the nose's north and east."""
    R = rotation_matrix(multiply(q_WB, conjugate(vector(hover))))
    return ca.vertcat(R[2, 1], -R[2, 0]), R[:2, 0]


def measured_model(model: BeatModel) -> tuple[Array, Array]:
    """F and G of `z[k+1] = F z[k] + G u[k]`, for a hover that faces north."""
    (A, B, C), mixer = model.with_sensors, model.allocation[1]
    B, C = B @ mixer, _reading_jacobian(model) @ C
    n, m = len(model.A), len(model.axes)
    sensor_beats = (len(A) - n) // len(model.means)
    A_hidden = model.A[RIGID:, RIGID:]
    slowest = np.abs(np.linalg.eigvals(A_hidden)).max(initial=0)
    decay_beats = math.ceil(math.log(_NEGLIGIBLE_EFFECT) / math.log(np.clip(slowest, 1e-9, 0.99)))
    delay_beats = math.ceil(max(c.delay for c in model.vehicle.commands.values()) / model.period)
    history = min(decay_beats, _MAX_HISTORY_BEATS) + delay_beats if len(A_hidden) else 0

    # Reconstruct the state at the start of the oldest beat that the sensors show, from the body's
    # state then and the commands before. The oldest command is assumed to have always been held.
    by_root, by_command = model.steady_state
    from_root = np.zeros((len(A), RIGID))
    from_root[:n] = np.vstack([np.eye(RIGID), by_root])
    from_commands = np.zeros((len(A), m * history))
    for age in range(history):
        effect = by_command @ mixer if age == history - 1 else B[RIGID:n]
        from_commands[RIGID:n, m * age : m * (age + 1)] = (
            np.linalg.matrix_power(A_hidden, age) @ effect
        )
    for _ in range(sensor_beats):
        from_root, from_commands = A @ from_root, np.hstack([B, A @ from_commands])
    from_readings = from_root @ np.linalg.inv(C @ from_root)
    state = np.hstack([from_readings, from_commands - from_readings @ C @ from_commands])

    past = from_commands.shape[1]
    F = np.vstack([C @ A @ state, np.hstack([np.zeros((past, RIGID)), np.eye(past, k=-m)])])
    return F, np.vstack([C @ B, np.eye(past, m)])


def _reading_jacobian(model: BeatModel) -> Array:
    root = ca.SX.sym("root", len(model.means))
    position, q_WB, motion = ca.vertsplit(root, [0, 3, 7, 13])
    tilt, nose = tilt_and_nose(q_WB, model.attitude)
    readings = column([position, tilt, nose[1], motion])
    return evaluate(ca.jacobian(readings, root), root, list(model.means.values()))


@dataclass(frozen=True, eq=False)
class Regulator:
    """The gain K of `u = -K z`, which minimises the sum of `|z / tolerances|² + uᵀ R u`."""

    F: Array
    G: Array
    period: float
    tolerances: Array
    R: Array
    holds_heading: bool

    @cached_property
    def _modelled(self) -> list[int]:
        return [i for i in range(len(self.F)) if self.holds_heading or i != HEADING]

    @cached_property
    def sizes(self) -> tuple[Array, Array]:
        """The typical size of each state, and of each demand."""
        commands = np.diag(self.R) ** -0.5
        return np.append(self.tolerances, np.resize(commands, len(self.F) - RIGID)), commands

    @cached_property
    def K(self) -> Array:
        kept, (states, commands) = self._modelled, self.sizes
        F = (self.F * states / states[:, None])[np.ix_(kept, kept)]
        G = (self.G * commands / states[:, None])[kept]
        R = self.R * commands * commands[:, None]
        P = riccati(F, G, np.diag([float(i < RIGID) for i in kept]), R)
        K = np.zeros(self.G.T.shape)
        K[:, kept] = optimal_gain(F, G, R, P)
        return K * commands[:, None] / states

    def _steady_state(self, change: Array) -> tuple[Array, Array]:
        """The smallest z and u, with no position or heading error, that add `change` each beat."""
        free = [i for i in range(len(self.F)) if i not in (*POSITION, HEADING)]
        kept, (states, commands) = self._modelled, self.sizes
        sizes = np.append(states[free], commands)
        system = np.hstack([(self.F - np.eye(len(self.F)))[:, free], self.G]) * sizes
        rows = 1 / states[kept, None]
        solution = np.linalg.lstsq(rows * system[kept], rows * change[kept], rcond=None)[0]
        z, (z_free, u) = np.zeros_like(change), np.vsplit(sizes[:, None] * solution, [len(free)])
        z[free] = z_free
        return z, u

    def steady(self, readings: Sequence[int]) -> tuple[Array, Array]:
        """The z and u of a unit rate of change in each of these position or heading readings."""
        return self._steady_state(self.period * np.eye(len(self.F))[:, readings])

    def accelerating(self) -> tuple[Array, Array]:
        """The change in z and u for a unit acceleration forward, right and down."""
        moved = self.period**2 / 2 * np.eye(len(self.F))[:, POSITION]
        return self._steady_state(moved + self.period * self.steady(POSITION)[0])

    def feed_forward(self, z: Array, u: Array) -> Array:
        """The feed-forward term that, added to `-K z`, holds this steady motion."""
        return u + self.K @ z


def optimal_gain(F: Array, G: Array, R: Array, P: Array) -> Array:
    """The K of u = −K x, from the solution P of the discrete Riccati equation."""
    return np.linalg.solve(R + G.T @ P @ G, G.T @ P @ F)


def riccati(F: Array, G: Array, Q: Array, R: Array) -> Array:
    """The discrete Riccati equation's solution, by doubling: each pass doubles the horizon.

    SciPy's solver refuses a steady mode that has no weight, such as the heading of a flapper in
    forward flight. A long but finite horizon leaves that mode alone.
    """
    S = G @ np.linalg.solve(R, G.T)
    for _ in range(24):
        step = np.linalg.inv(np.eye(len(F)) + S @ Q)
        F, S, Q = F @ step @ F, S + F @ step @ S @ F.T, Q + F.T @ Q @ step @ F
    return Q
