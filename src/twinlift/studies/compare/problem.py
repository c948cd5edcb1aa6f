"""One least-squares problem: weighted errors against parameters and clock offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.kernel.differences import central_difference
from twinlift.studies.compare.overlay import Overlay
from twinlift.studies.compare.replay import Predictor
from twinlift.studies.compare.trace import Trace
from twinlift.studies.compare.uncertainty import (
    PRIOR_WEIGHT,
    Uncertainty,
    correlation_time,
    uncertainty,
)
from twinlift.studies.gradients.keys import Key

_MAX_TRIALS, _STEP = 40, 1e-3
_DELAY_STEP = 0.1
"""A delay acts by whole ticks on whatever saturates, so its slope must be taken across them."""


@dataclass(frozen=True)
class Parameter(Key):
    """Its `value` is that from which the fit starts."""

    is_delay: bool = False


class Problem:
    """Weighted errors, against the changes of the values and free offsets over their `sizes`."""

    def __init__(
        self,
        overlays: list[Overlay],
        predictors: Sequence[Predictor],
        parameters: Sequence[Parameter],
        values: Array,
        rough: bool = False,
    ) -> None:
        self._parameters, sizes = parameters, [abs(p.value) or 1 for p in parameters]
        self.values, self._overlays, self._predictors = values, overlays, predictors
        self._rough = rough
        self.free = [i for i, o in enumerate(overlays) if not o.case.offset_fixed]
        spans = [_offset_scale(overlays[i]) for i in self.free]
        self.sizes = np.r_[np.maximum(sizes, np.abs(values)), spans]
        self._channels = [_channels(overlay, rough) for overlay in overlays]
        self.rows = sum(int(rows.sum()) for found in self._channels for _, rows, _ in found)
        if self.rows <= len(self.sizes):
            cause = f"{self.rows} measured values are too few for {len(self.sizes)} unknowns"
            raise InputError(cause, "--fit")

    def solved(self) -> tuple[Array, list[Overlay], bool]:
        """The best values, the overlays that they give, and whether the search converged."""
        least = np.array([p.low for p in self._parameters])
        count, low = len(least), np.full(len(self.sizes), -np.inf)
        low[:count] = (least - self.values) / self.sizes[:count]
        # SciPy takes its first step from the size of the start, so that start is one, not zero.
        found = least_squares(
            lambda x: self._errors(x - 1, self._runs(x[None] - 1)[0]),
            np.ones(len(low)),
            lambda x: self._jacobian(x - 1)[0],
            (low + 1, np.inf),
            x_scale=0.3,
            ftol=1e-7,
            xtol=1e-6,
            max_nfev=_MAX_TRIALS,
        )
        change = found.x - 1
        overlays = self._shifted(change, self._runs(change[None])[0])
        return self._values(change), overlays, found.status > 0

    def uncertainty(self) -> Uncertainty:
        clocks = [f"the clock of {self._overlays[i].case.origin.path.name}" for i in self.free]
        names = [*(p.name for p in self._parameters), *clocks]
        jacobian, at_limit = self._jacobian(np.zeros(len(names)))
        return uncertainty(names, jacobian, self.sizes, self.rows, at_limit)

    def _values(self, changes: Array) -> Array:
        return self.values + (changes * self.sizes)[..., : len(self.values)]

    def _runs(self, changes: Array) -> list[Sequence[Trace | None]]:
        """For each row of changes, a run of each case."""
        return list(
            zip(*(predictor(self._values(changes)) for predictor in self._predictors), strict=True)
        )

    def _shifted(self, change: Array, runs: Sequence[Any]) -> list[Overlay]:
        shifts = np.zeros(len(runs))
        shifts[self.free] = (change * self.sizes)[len(self.values) :]
        moved = zip(self._overlays, runs, shifts, strict=True)
        return [replace(o, run=run, offset=o.offset + shift) for o, run, shift in moved]

    def _errors(self, change: Array, runs: Sequence[Trace | None]) -> Array:
        """The last entries are a weak prior that keeps an undetermined unknown near its start."""
        if not all(runs):
            return np.full(self.rows + len(change), np.nan)
        errors = [
            np.subtract(*overlay.values(name, rows, wrapped=not self._rough)) / spread
            for overlay, channels in zip(self._shifted(change, runs), self._channels, strict=True)
            for name, rows, spread in channels
        ]
        return np.concatenate([*errors, PRIOR_WEIGHT * change])

    def _jacobian(self, change: Array) -> tuple[Array, list[int]]:
        """The Jacobian, and the unknowns that lie beside invalid values.

        The runs' own sensitivities are exact. Differences carry them through the sampling of each
        log, and stand in for them where a key shapes the equations.
        """
        count, steps = len(self.values), np.full(len(change), _STEP)
        at_limit: set[int] = set()
        steps[:count] = [_DELAY_STEP if p.is_delay else _STEP for p in self._parameters]
        steps[:count] *= np.maximum(np.abs(self._values(change)) / self.sizes[:count], 0.01)

        def errors(perturbations: Array) -> Array:
            # A change of a log's offset needs no new flight.
            points, flown = change + perturbations.T, [p[:count].any() for p in perturbations.T]
            values = self._values(np.vstack([change, points[flown]]))
            here, *others = zip(*(each.around(values) for each in self._predictors), strict=True)
            runs = [others.pop(0) if new else here for new in flown]
            sides = np.column_stack(list(map(self._errors, points, runs)))
            middle, valid = self._errors(change, here), np.isfinite(sides).all(axis=0)
            for i in np.flatnonzero(~valid).tolist():
                opposite = i - len(change)
                sides[:, i] = 2 * middle - sides[:, opposite] if valid[opposite] else middle
                at_limit.add(i % len(change))
            return sides

        jacobian = central_difference(errors, steps)
        jacobian[self.rows :] = PRIOR_WEIGHT * np.eye(len(change))
        return jacobian, sorted(at_limit)


def _offset_scale(overlay: Overlay) -> float:
    """The size of a change of offset: a share of a beat, or some hundreds of the run's rows."""
    frequency, time = overlay.case.frequency, overlay.run.time
    return 0.25 / frequency if frequency else float(np.ptp(time)) * min(0.1, 200 / len(time))


def _channels(overlay: Overlay, rough: bool) -> list[tuple[str, Array, float]]:
    """Each signal that counts, its rows, and the error that counts as one standard deviation.

    Errors that resemble their neighbours count for less: n rows are worth n / τ independent ones.
    """
    channels = []
    for name in overlay.evidence:
        pair = overlay.pairs[name]
        error, size, beats = np.subtract(*pair.values()), pair.summary["peak"], pair.beats
        rms = max(np.sqrt(np.mean(error**2)), 1e-6 * size)
        # A fault of the waveform comes back at each beat, and is no new evidence when it does.
        orders = [error, *([] if beats is None else [error[np.argsort(beats % 1)]])]
        spread = rms * np.sqrt(max(map(correlation_time, orders)))
        spread = 0.1 * np.hypot(rms, pair.summary["measured_std"]) if rough else spread
        channels.append((name, overlay.rows(name), float(spread)))
    return channels
