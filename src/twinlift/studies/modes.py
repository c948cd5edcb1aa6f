"""The modes of a linear model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinlift.kernel import Array

NEUTRAL = 1e-3
"""In 1/s. A mode that grows more slowly is not called unstable."""
_FASTEST_DECAY = 1e-12
"""The least factor for one period. A state that is wiped out, as by a stop, shows as this."""


@dataclass(frozen=True)
class Mode:
    exponent: complex
    """In 1/s: an eigenvalue, or a Floquet exponent."""
    dominant: tuple[str, ...]

    @property
    def frequency(self) -> float:
        """The natural frequency, in Hz."""
        return abs(self.exponent) / math.tau

    @property
    def damping(self) -> float | None:
        return -self.exponent.real / abs(self.exponent) if abs(self.exponent) > NEUTRAL else None

    @property
    def unstable(self) -> bool:
        return self.exponent.real > NEUTRAL

    @property
    def time_to_double(self) -> float | None:
        """Negative for the time to halve."""
        return math.log(2) / self.exponent.real if abs(self.exponent.real) > NEUTRAL else None

    @property
    def summary(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("frequency", "damping", "time_to_double")}
        parts = {"real": self.exponent.real, "imaginary": self.exponent.imag}
        return parts | figures | {"dominant": list(self.dominant)}


def modes_of(A: Array, states: Sequence[str], period: float | None = None) -> list[Mode]:
    """Every mode, the least stable first. With a `period`, A maps one period to the next."""
    if not len(A):
        return []
    values = np.linalg.eigvals(A)
    exponents = values.astype(complex)
    if period:
        exponents = (
            np.log(np.where(abs(values) > _FASTEST_DECAY, exponents, _FASTEST_DECAY)) / period
        )
    # Participation factors do not depend on the states' units, as eigenvectors alone do. Chains
    # of integrators have none, so each state is first made to leak at a tiny rate of its own.
    leaks = 1e-6 * np.arange(len(A)) / len(A) * (period or 1)
    near, right = np.linalg.eig(A - np.diag(leaks))
    shares = np.abs(right * np.linalg.pinv(right, rcond=0).T)[:, _nearest(values, near)]
    modes = []
    for exponent, share in zip(exponents, shares.T, strict=True):
        leading = [i for i in np.argsort(-share)[:3] if share[i] > 0.3 * share.max()]
        modes.append(Mode(complex(exponent), tuple(states[i] for i in leading)))
    return sorted(modes, key=lambda mode: (-round(mode.exponent.real, 9), -mode.exponent.imag))


def _nearest(values: Array, candidates: Array) -> list[int]:
    """For each value, the nearest candidate that is not yet taken."""
    distances, taken = np.abs(values[:, None] - candidates), []
    for row in distances:
        taken.append(int(row.argmin()))
        distances[:, taken[-1]] = np.inf
    return taken
