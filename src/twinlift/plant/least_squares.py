"""Small nonlinear least squares within bounds. SciPy's takes longer to import than a flight."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from twinlift.kernel import Array

_MAX_RETRIES = 14
_PATIENCE, _LEAST_GAIN = 10, 1e-3
"""A search ends if so many iterations lower the sum of squares by less than this share."""
_ROUNDING = 1e-13
"""As a share of the sum of squares."""


@dataclass(frozen=True)
class Residuals:
    """Residuals and their Jacobian, as functions of the unknowns."""

    value: Callable[[Array], Array]
    jacobian: Callable[[Array], Array]

    def weighted(self, weights: Array) -> "Residuals":
        return Residuals(
            lambda z: weights * self.value(z), lambda z: weights[:, None] * self.jacobian(z)
        )

    def extended(self, rows: Array, target: Array) -> "Residuals":
        """Append the residuals `rows @ (z - target)`."""
        return Residuals(
            lambda z: np.concatenate([self.value(z), rows @ (z - target)]),
            lambda z: np.vstack([self.jacobian(z), rows]),
        )


def _bounded_step(J: Array, r: Array, low: Array, high: Array) -> Array:
    """A step d within bounds that makes |r + J d| small, by holding unknowns at their bounds."""
    gradient = J.T @ r
    free = ~((low >= 0) & (gradient > 0) | (high <= 0) & (gradient < 0) | (low >= high))
    step = np.zeros(J.shape[1])
    while free.any():
        direction = np.zeros_like(step)
        direction[free] = np.linalg.lstsq(J[:, free], -(r + J @ step), rcond=None)[0]
        if ((low <= (whole := step + direction)) & (whole <= high)).all():
            return whole
        gap = np.where(direction > 0, high, low) - step
        with np.errstate(divide="ignore", invalid="ignore"):
            fraction = np.where(direction != 0, gap / direction, np.inf)
        blocking = int(fraction.argmin())
        step += min(1.0, max(0.0, fraction[blocking])) * direction
        if fraction[blocking] >= 1:
            break
        free[blocking] = False
    return step


def minimise(
    problem: Residuals, z: Array, low: Array, high: Array, iterations: int, tolerance: float = 0.0
) -> Array:
    """Levenberg-Marquardt, for unknowns scaled to about one. It stops within `tolerance`."""
    z = np.clip(z, low, high)
    r, damping = problem.value(z), 1e-3
    costs = [r @ r]
    for _ in range(iterations):
        if np.abs(r).max() <= tolerance or not np.isfinite(J := problem.jacobian(z)).all():
            break
        for _ in range(_MAX_RETRIES):
            damped = np.vstack([J, np.sqrt(damping) * np.eye(len(z))])
            step = _bounded_step(damped, np.concatenate([r, 0 * z]), low - z, high - z)
            trial = np.clip(z + step, low, high)
            if (r_trial := problem.value(trial)) @ r_trial < r @ r:
                break
            if step.any() and abs(r @ J @ step) < _ROUNDING * (r @ r):
                return z  # No shorter step could gain more than rounding hides.
            damping = max(10 * damping, 1e-7)
        else:
            break
        z, r, damping = trial, r_trial, damping / 10
        costs.append(r @ r)
        creeping = len(costs) > _PATIENCE and costs[-1] > (1 - _LEAST_GAIN) * costs[-1 - _PATIENCE]
        if creeping or costs[-1] > (1 - 1e-10) * costs[-2]:
            break
    return z


def broyden(
    residuals: Callable[[Array], Array],
    J: Array,
    z: Array,
    low: Array,
    high: Array,
    iterations: int,
    tolerance: float,
) -> tuple[Array, Array, float]:
    """Find a nearby root from a rough Jacobian, which each step improves.

    Returns the best point, the improved Jacobian, and the largest residual.
    """
    r, ridge = residuals(z), 1e-3 * np.eye(len(z))
    for _ in range(iterations):
        if not (np.abs(r).max() > tolerance and np.isfinite(J).all()):
            break
        step = _bounded_step(np.vstack([J, ridge]), np.concatenate([r, 0 * z]), low - z, high - z)
        if not (step.any() and np.isfinite(after := residuals(z + step)).all()):
            break
        J = J + np.outer(after - r - J @ step, step) / (step @ step)
        if after @ after < 2 * r @ r:
            z, r = z + step, after
    return z, J, float(np.abs(r).max())


def minimise_subject_to(
    objective: Residuals,
    constraints: Residuals,
    z: Array,
    low: Array,
    high: Array,
    iterations: int,
    tolerance: float,
) -> Array:
    """Lower one value by SLSQP, from a point `z` at which the constraints are zero."""
    from scipy.optimize import Bounds, minimize

    # SLSQP needs independent constraints, and an axis with no authority gives an empty one.
    directions, sizes, _ = np.linalg.svd(constraints.jacobian(z)[:, low < high], False)
    kept = sizes > 1e-9 * sizes[0]
    if kept.sum() >= np.sum(low < high):
        return z
    rows = directions[:, kept].T / np.maximum(sizes[kept], 1)[:, None]
    equality = {
        "type": "eq",
        "fun": lambda z: rows @ constraints.value(z),
        "jac": lambda z: rows @ constraints.jacobian(z),
    }
    found = minimize(
        lambda z: objective.value(z)[0],
        np.clip(z, low, high),
        jac=lambda z: objective.jacobian(z)[0],
        method="SLSQP",
        bounds=Bounds(low, high),
        constraints=equality,
        options={"maxiter": iterations, "ftol": max(tolerance, 1e-7)},
    )
    return np.asarray(found.x) if np.isfinite(found.x).all() else z
