"""How well the data determine each unknown of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from twinlift.kernel import Array

ANCHOR = 0.1
"""The error, in standard deviations, that it costs to change an unknown by its own size."""
_ALIKE, _LOOSE, _SAME = 0.9, 0.1, 0.9999
"""Two estimates are confused if they correlate by the first while both are uncertain by the
second share of their size, or if they correlate by the third."""


@dataclass(frozen=True)
class Certainty:
    errors: dict[str, float | None]
    """One standard error, or None where that is more than the unknown's own size."""
    unseen: list[str]
    """Those that would not be determined even if all the others were known."""
    confused: list[tuple[str, str, float]]
    """Pairs for which a change in one makes up for a change in the other, and their correlation."""
    hemmed: list[str]
    """Those that ended at the edge of the values that can be flown."""


def certainty(
    names: Sequence[str], jacobian: Array, sizes: Array, rows: int, hemmed: Sequence[int]
) -> Certainty:
    """From the derivatives of `rows` weighted errors by the unknowns over their `sizes`."""
    _, strengths, directions = np.linalg.svd(jacobian, full_matrices=False)
    covariance = (directions.T / strengths**2) @ directions * rows / (rows - len(names))
    spreads = np.sqrt(np.diag(covariance))
    seen, correlation = (
        np.linalg.norm(jacobian, axis=0) > 1,
        covariance / np.outer(spreads, spreads),
    )
    confused = [
        (names[i], names[j], float(correlation[i, j]))
        for i, j in combinations(np.flatnonzero(seen).tolist(), 2)
        if abs(correlation[i, j]) > (_ALIKE if min(spreads[[i, j]]) > _LOOSE else _SAME)
    ]
    errors = [float(s * size) if s < 1 else None for s, size in zip(spreads, sizes, strict=True)]
    unseen = [names[i] for i in np.flatnonzero(~seen).tolist()]
    return Certainty(
        dict(zip(names, errors, strict=True)), unseen, confused, [names[i] for i in hemmed]
    )


def correlation_time(errors: Array) -> float:
    """How many rows it takes to give one independent error.

    It is the sum of the autocorrelation over all lags, cut off where that first falls to zero.
    """
    if not errors.any():
        return 1.0
    width = next_fast_len(2 * len(errors), real=True)
    lagged = irfft(np.abs(rfft(errors, width)) ** 2, width)[: len(errors)]
    end = np.argmax(np.append(lagged, 0) <= 0)
    return float(2 * lagged[:end].sum() / lagged[0] - 1)
