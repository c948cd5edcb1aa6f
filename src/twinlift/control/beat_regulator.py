"""The linear-quadratic regulator of a hovering flapper, in terms of what it can measure.

Its inputs u are the demands for lift, roll, pitch and, where there is authority, yaw. Spare
commands are thus never set against each other. Its state z is the twelve `READINGS` over the last
beat, and then the demands of the last few beats, newest first. Those stand for whatever no sensor
sees: servos, motors and hinges.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.assembly.assembly import XYZ
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.mechanics.rotation import conjugate, multiply, rotation_matrix, vector
from twinlift.plant.beat_model import RIGID, BeatModel

LEVEL = ("forward", "right", "down")
READINGS = [*LEVEL, "roll", "pitch", "heading", *(f"velocity.{c}" for c in LEVEL)]
READINGS += [f"rate.{c}" for c in XYZ]
PLACE, TILT, HEADING, VELOCITY = [0, 1, 2], [3, 4], 5, [6, 7, 8]

_FORGOTTEN, _LONGEST_MEMORY = 0.05, 6
"""A command is remembered until this share of its effect is left, or for so many beats."""


def lean_and_nose(q_WB: Expr, hover: Array) -> tuple[Expr, Expr]:
    """The sines of roll and pitch from the `hover` attitude, and the nose's north and east."""
    R = rotation_matrix(multiply(q_WB, conjugate(vector(hover))))
    return ca.vertcat(R[2, 1], -R[2, 0]), R[:2, 0]


def measured_model(model: BeatModel) -> tuple[Array, Array]:
    """F and G of `z[k+1] = F z[k] + G u[k]`, for a hover that faces north."""
    (A, B, C), spread = model.sensed, model.allocation[1]
    B, C = B @ spread, _reading_slopes(model) @ C
    n, m = len(model.A), len(model.axes)
    seen = (len(A) - n) // len(model.means)
    inner = model.A[RIGID:, RIGID:]
    slowest = np.abs(np.linalg.eigvals(inner)).max(initial=0)
    fading = math.ceil(math.log(_FORGOTTEN) / math.log(np.clip(slowest, 1e-9, 0.99)))
    waiting = math.ceil(max(c.delay for c in model.vehicle.commands.values()) / model.period)
    earlier = min(fading, _LONGEST_MEMORY) + waiting if len(inner) else 0

    # The state when the oldest beat that the sensors show began: from the root's state then, and
    # from the commands before, of which the oldest is taken to have always held.
    by_root, by_command = model.settled
    from_root = np.zeros((len(A), RIGID))
    from_root[:n] = np.vstack([np.eye(RIGID), by_root])
    from_commands = np.zeros((len(A), m * earlier))
    for age in range(earlier):
        effect = by_command @ spread if age == earlier - 1 else B[RIGID:n]
        from_commands[RIGID:n, m * age : m * (age + 1)] = (
            np.linalg.matrix_power(inner, age) @ effect
        )
    for _ in range(seen):
        from_root, from_commands = A @ from_root, np.hstack([B, A @ from_commands])
    from_readings = from_root @ np.linalg.inv(C @ from_root)
    state = np.hstack([from_readings, from_commands - from_readings @ C @ from_commands])

    past = from_commands.shape[1]
    F = np.vstack([C @ A @ state, np.hstack([np.zeros((past, RIGID)), np.eye(past, k=-m)])])
    return F, np.vstack([C @ B, np.eye(past, m)])


def _reading_slopes(model: BeatModel) -> Array:
    root = ca.SX.sym("root", len(model.means))
    position, q_WB, motion = ca.vertsplit(root, [0, 3, 7, 13])
    lean, nose = lean_and_nose(q_WB, model.attitude)
    readings = column([position, lean, nose[1], motion])
    return evaluate(ca.jacobian(readings, root), root, list(model.means.values()))


@dataclass(frozen=True, eq=False)
class Regulator:
    """`u = -K z`, and the steady motions that it can follow with no error."""

    F: Array
    G: Array
    period: float
    tolerances: Array
    """The departure of each reading that costs one."""
    effort: Array
    """The cost of the demands is `u' effort u`."""
    steers: bool
    """Whether it holds the heading. If not, the heading is left out of its model."""

    @cached_property
    def _kept(self) -> list[int]:
        return [i for i in range(len(self.F)) if self.steers or i != HEADING]

    @cached_property
    def sizes(self) -> tuple[Array, Array]:
        """Of each state and each demand."""
        commands = np.diag(self.effort) ** -0.5
        return np.append(self.tolerances, np.resize(commands, len(self.F) - RIGID)), commands

    @cached_property
    def K(self) -> Array:
        kept, (states, commands) = self._kept, self.sizes
        F = (self.F * states / states[:, None])[np.ix_(kept, kept)]
        G = (self.G * commands / states[:, None])[kept]
        R = self.effort * commands * commands[:, None]
        P = riccati(F, G, np.diag([float(i < RIGID) for i in kept]), R)
        K = np.zeros(self.G.T.shape)
        K[:, kept] = np.linalg.solve(R + G.T @ P @ G, G.T @ P @ F)
        return K * commands[:, None] / states

    def _following(self, change: Array) -> tuple[Array, Array]:
        """The cheapest z and u, with no error in place or heading, that make z `change` a beat."""
        free = [i for i in range(len(self.F)) if i not in (*PLACE, HEADING)]
        kept, (states, commands) = self._kept, self.sizes
        sizes = np.append(states[free], commands)
        system = np.hstack([(self.F - np.eye(len(self.F)))[:, free], self.G]) * sizes
        rows = 1 / states[kept, None]
        solution = np.linalg.lstsq(rows * system[kept], rows * change[kept], rcond=None)[0]
        z, (z_free, u) = np.zeros_like(change), np.vsplit(sizes[:, None] * solution, [len(free)])
        z[free] = z_free
        return z, u

    def steady(self, readings: Sequence[int]) -> tuple[Array, Array]:
        """z and u, for a unit rate of change of each of these readings of place or heading."""
        return self._following(self.period * np.eye(len(self.F))[:, readings])

    def accelerating(self) -> tuple[Array, Array]:
        """What a unit acceleration adds to them, forward, right and down."""
        moved = self.period**2 / 2 * np.eye(len(self.F))[:, PLACE]
        return self._following(moved + self.period * self.steady(PLACE)[0])

    def feed_forward(self, z: Array, u: Array) -> Array:
        """What to add to `-K z` so that it holds this motion."""
        return u + self.K @ z


def riccati(F: Array, G: Array, Q: Array, R: Array) -> Array:
    """The discrete Riccati equation's solution, by doubling: each pass doubles the horizon.

    SciPy's solver takes longer to import than a flight takes.
    """
    reach = G @ np.linalg.solve(R, G.T)
    for _ in range(24):
        step = np.linalg.inv(np.eye(len(F)) + reach @ Q)
        F, reach, Q = F @ step @ F, reach + F @ step @ reach @ F.T, Q + F.T @ Q @ step @ F
    return Q
