"""Small nonlinear least squares within bounds. SciPy's takes longer to import than a flight."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from twinlift.kernel import Array

_MOST_RETRIES = 14


@dataclass(frozen=True)
class Model:
    """Residuals and their Jacobian, as functions of the unknowns."""

    residuals: Callable[[Array], Array]
    jacobian: Callable[[Array], Array]

    def weighted(self, weights: Array) -> "Model":
        return Model(
            lambda z: weights * self.residuals(z), lambda z: weights[:, None] * self.jacobian(z)
        )

    def extended(self, rows: Array, wanted: Array) -> "Model":
        """With the further residuals `rows @ (z - wanted)`."""
        return Model(
            lambda z: np.concatenate([self.residuals(z), rows @ (z - wanted)]),
            lambda z: np.vstack([self.jacobian(z), rows]),
        )


def bounded_step(J: Array, r: Array, low: Array, high: Array) -> Array:
    """A step d within bounds that makes |r + J d| small, by holding unknowns at their bounds."""
    gradient = J.T @ r
    free = ~((low >= 0) & (gradient > 0) | (high <= 0) & (gradient < 0) | (low >= high))
    step = np.zeros(J.shape[1])
    while free.any():
        wanted = np.zeros_like(step)
        wanted[free] = np.linalg.lstsq(J[:, free], -(r + J @ step), rcond=None)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.where(wanted != 0, (np.where(wanted > 0, high, low) - step) / wanted, np.inf)
        blocker = int(room.argmin())
        step += min(1.0, max(0.0, room[blocker])) * wanted
        if room[blocker] >= 1:
            break
        free[blocker] = False
    return step


def minimise(
    model: Model, z: Array, low: Array, high: Array, iterations: int, enough: float = 0.0
) -> Array:
    """Levenberg-Marquardt, for unknowns scaled to about one, until residuals are small `enough`."""
    z = np.clip(z, low, high)
    r, damping = model.residuals(z), 1e-3
    for _ in range(iterations):
        if np.abs(r).max() <= enough or not np.isfinite(J := model.jacobian(z)).all():
            break
        for _ in range(_MOST_RETRIES):
            damped = np.vstack([J, np.sqrt(damping) * np.eye(len(z))])
            step = bounded_step(damped, np.concatenate([r, 0 * z]), low - z, high - z)
            trial = np.clip(z + step, low, high)
            if (r_trial := model.residuals(trial)) @ r_trial < r @ r:
                break
            damping = max(10 * damping, 1e-7)
        else:
            break
        stalled = r_trial @ r_trial > (1 - 1e-10) * (r @ r)
        z, r, damping = trial, r_trial, damping / 10
        if stalled:
            break
    return z
