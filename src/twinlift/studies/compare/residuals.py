"""Test whether the residuals of a fit are noise, as its standard errors assume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from twinlift.kernel import Array
from twinlift.studies.compare.overlay import Overlay
from twinlift.studies.compare.uncertainty import correlation_time

_AXES = (".x", ".y", ".z", ".w", ".north", ".east", ".down", ".roll", ".pitch", ".yaw")
_BLOCKS = 40
"""Noise may be correlated, but only over much less than one of this many parts of a log."""
_SIGMAS, _P_VALUE, _OUTLIER = 3.4, 1e-4, 7.0
"""Thresholds that noise rarely reaches, in the tests for a trend, for correlation with the run,
and for a transient."""
_P_VALUE_OF_FEW = 2e-3
"""With only a few rows, even a plain pattern cannot reach the usual threshold."""
_MIN_CHI_SQUARED = 25.0
"""The fall in χ² that counts as explaining something. A free clock gains about ten from noise."""
_NUMERICAL = 1e-3
"""A pattern below this share of a signal's variation may come from interpolating in the run."""
_MAX_FROM_HOLD = 0.02
"""No larger share of a signal's variation is put down to the sampling of replayed commands."""


@dataclass(frozen=True)
class Residual:
    """The residual of one signal of one log."""

    file: str
    signal: str
    systematic: float
    """The RMS of the part that is not noise, in SI. It is zero if the tests find no such part."""
    share: float
    """The systematic part divided by the signal's own variation."""
    sigmas: float
    """The number of standard errors by which the systematic part could move an estimate."""
    follows: bool
    """Whether the run follows the signal better than a constant does."""
    level: bool
    """Whether the run is steady, at a level that is measured to differ from zero."""
    from_hold: bool
    """Whether holding each sample of the replayed commands could cause as large a pattern."""


def residuals_of(overlays: Sequence[Overlay]) -> list[Residual]:
    return [_residual(overlay, name) for overlay in overlays for name in overlay.evidence]


def _residual(overlay: Overlay, name: str) -> Residual:
    pair = overlay.pairs[name]
    measured, simulated = pair.values()
    error = simulated - measured
    # A component that hardly moves is judged against the others of its vector.
    family = name.rpartition(".")[0] if name.endswith(_AXES) else None
    others = [p for n, p in overlay.pairs.items() if n.rpartition(".")[0] == family]
    floor = 0.02 * max((p.summary["measured_std"] for p in others), default=0)
    variation = max(float(measured.std()), floor, 2e-3 * pair.summary["peak"])
    systematic = systematic_part(error, simulated, pair.beats)
    systematic *= systematic > _NUMERICAL * variation

    left, spread = float(np.mean(error**2)), float(measured.var())
    noise = left * correlation_time(error) / len(error)
    follows = spread - left > _MIN_CHI_SQUARED * noise or (
        len(error) >= _BLOCKS and spread > 2 * left
    )
    steady = simulated.var() <= left + 1e-12 * simulated.mean() ** 2
    level = steady and simulated.mean() ** 2 > _MIN_CHI_SQUARED * noise
    sigmas = systematic / math.sqrt(noise) if systematic else 0.0
    file = overlay.case.origin.path.name
    share = systematic / variation
    from_hold = 0 < share <= _MAX_FROM_HOLD and systematic <= _hold_error(overlay, name)
    return Residual(file, name, systematic, share, sigmas, follows, bool(level), from_hold)


def _hold_error(overlay: Overlay, name: str) -> float:
    """A held sample of a smooth command is half its period late, and that of a step is not."""
    if not (recording := overlay.case.recording):
        return 0.0
    times, run = overlay.run_times[overlay.rows(name)], overlay.run
    return math.sqrt(np.mean((run.at(name, times + recording.hold / 2) - run.at(name, times)) ** 2))


def systematic_part(error: Array, simulated: Array, beats: Array | None = None) -> float:
    """The largest RMS of a pattern in the errors that chance does not account for."""
    found = [_trend_part(error), _regression_part(error, simulated)]
    if beats is not None:
        found.append(_trend_part(error[np.argsort(beats % 1)]))
    return max(found)


def _trend_part(error: Array) -> float:
    """From the means of blocks of rows: those of noise are independent, and none stands out."""
    means = np.array([block.mean() for block in np.array_split(error, min(_BLOCKS, len(error)))])
    if not (power := means @ means):
        return 0.0
    # Noise adds to the square of each mean, but not to its product with the next.
    shared = means[1:] @ means[:-1]
    least = _SIGMAS / math.sqrt(len(means))
    if len(error) < _BLOCKS:  # A correlation cannot pass one, so use Fisher's transformation.
        least = math.tanh(least)
    trend = shared if shared > least * power else 0.0
    usual = np.median(np.abs(means)) / 0.6745
    outliers = means[np.abs(means) > _OUTLIER * usual] if len(error) >= 4 * _BLOCKS else means[:0]
    return math.sqrt(max(trend, outliers @ outliers) / len(means))


def _regression_part(error: Array, simulated: Array) -> float:
    """The part that is a bias, or follows the run, its square or its slope, by an F-test."""
    centred = simulated - simulated.mean()
    shapes = [np.ones(len(error))]
    if centred.std() > 1e-9 * np.abs(simulated).max():
        shapes += [centred, centred**2, np.gradient(centred)]
    basis = np.column_stack([shape / (np.linalg.norm(shape) or 1) for shape in shapes])
    pattern = basis @ np.linalg.lstsq(basis, error)[0]
    rest, count = error - pattern, len(shapes)
    # The few rows of a step test are each a mean over a step, so their noise is independent.
    few = len(error) <= _BLOCKS
    freedom = len(error) / (1.0 if few else correlation_time(rest)) - count
    if freedom < 1:
        return 0.0
    ratio = (pattern @ pattern / count) / max(rest @ rest / freedom, 1e-300)
    found = fdtrc(count, freedom, ratio) < (_P_VALUE_OF_FEW if few else _P_VALUE)
    return math.sqrt(np.mean(pattern**2)) if found else 0.0
