"""Small nonlinear least squares within bounds. SciPy's takes longer to import than a flight."""

from collections.abc import Callable

import numpy as np

from twinlift.kernel import Array

Model = Callable[[Array], tuple[Array, Array]]
"""Gives the residuals and their Jacobian."""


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


def minimise(model: Model, z: Array, low: Array, high: Array, iterations: int = 80) -> Array:
    """Levenberg-Marquardt, for unknowns scaled to about one."""
    z = np.clip(z, low, high)
    (r, J), damping = model(z), 1e-3
    for _ in range(iterations):
        damped = np.vstack([J, np.sqrt(damping) * np.eye(len(z))])
        step = bounded_step(damped, np.concatenate([r, 0 * z]), low - z, high - z)
        if not np.abs(step).max(initial=0) > 1e-14:
            break
        trial = np.clip(z + step, low, high)
        r_trial, J_trial = model(trial)
        if r_trial @ r_trial < r @ r and np.isfinite(J_trial).all():
            stalled = r_trial @ r_trial > (1 - 1e-10) * (r @ r)
            z, r, J, damping = trial, r_trial, J_trial, damping / 10
            if stalled:
                break
        else:
            damping = max(10 * damping, 1e-9)
    return z
