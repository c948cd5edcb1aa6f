"""Find the wingbeat in a log, and average over its phase."""

import math

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.interpolate import make_interp_spline

from twinlift.kernel import Array
from twinlift.studies.compare.trace import Trace

BINS = 64
_MIN_BEATS, _BLOCK = 4, 8
"""The beats needed to measure the frequency, and the beats over which it is assumed constant."""
_SEARCH_RANGE, _HARMONICS = 0.25, 4
"""How far from the expected frequency to look, as a share of it, and how many multiples count."""
_MAX_ROWS, _MAX_SIGNALS = 300_000, 6
_UNSTEADY = 4.0
"""A beat whose mean square deviation is this many times the usual one is left out. So is one
whose mean lies this many times as far off as is usual."""


def by_phase(beats: Array, values: Array) -> tuple[Array, Array]:
    """The mean of the values in each bin of phase that has any, and the mean phase there."""
    phase = beats % 1
    bins = np.minimum((phase * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins)
    phases, means = (np.bincount(bins, v)[counts > 0] / counts[counts > 0] for v in (phase, values))
    return phases, means


def count_beats(log: Trace, expected: float) -> tuple[Array, Array]:
    """The wingbeats so far at each row, and whether that row's beat is like the others.

    A real wing's frequency is never quite the commanded one, and it drifts as the battery sags.
    """
    time = log.time - log.time[0]
    moving = [v for v in log.values.values() if np.nanmax(v) > np.nanmin(v)]
    if time[-1] * expected < _MIN_BEATS or not moving:
        return time * expected, np.ones(len(time), bool)
    signals = [np.nan_to_num((v - np.nanmean(v)) / np.nanstd(v)) for v in moving]
    frequency, harmonic, signals = _fundamental(time, signals, expected)
    beats, blocks = time * frequency, max(2, int(time[-1] * frequency / _BLOCK))
    block = np.minimum((time * (blocks / time[-1])).astype(int), blocks - 1)
    filled = np.bincount(block) > 0

    def summed(values: Array) -> Array:
        return np.bincount(block, values)[filled]

    centres = summed(time) / summed(np.ones(len(time)))
    angle = math.tau * harmonic * beats
    lead = np.arctan2(summed(-signals[0] * np.sin(angle)), summed(signals[0] * np.cos(angle)))
    beats += make_interp_spline(centres, np.unwrap(lead) / (math.tau * harmonic), k=1)(time)
    # Uneven rows leak other harmonics into that estimate. Matching the whole waveform does not.
    for _ in range(3):
        errors, gradients = zip(*(_waveform_error(beats, s) for s in signals), strict=True)
        numerator, denominator = (
            summed(np.sum(np.multiply(a, gradients), 0)) for a in (errors, gradients)
        )
        beats += make_interp_spline(centres, numerator / np.maximum(denominator, 1e-12), k=1)(time)
    return beats, _steady(time * frequency, np.array(errors))


def _fundamental(time: Array, signals: list[Array], near: float) -> tuple[float, int, list[Array]]:
    """The frequency, its strongest multiple, and the signals that show it best, in that order."""
    rate = 8 * _HARMONICS * near
    rows = slice(np.searchsorted(time, _MAX_ROWS / rate))
    cells = np.rint(time[rows] * rate).astype(int)
    size = next_fast_len(8 * int(cells[-1] + 1))
    tried = near * np.linspace(1 - _SEARCH_RANGE, 1 + _SEARCH_RANGE, size // 16)
    places = np.rint(np.outer(np.arange(1, _HARMONICS + 1), tried) * size / rate).astype(int)
    power = (
        np.array([np.abs(rfft(np.bincount(cells, s[rows]), size))[places] for s in signals]) ** 2
    )
    best = power.sum(axis=(0, 1)).argmax()
    ranked = np.argsort(-power[:, :, best].max(axis=1))[:_MAX_SIGNALS]
    return tried[best], int(power[ranked[0], :, best].argmax()) + 1, [signals[i] for i in ranked]


def _waveform_error(beats: Array, values: Array) -> tuple[Array, Array]:
    """How far each value is from the mean at its phase, and the slope of that mean."""
    phases, means = by_phase(beats, values)
    ahead, behind = (np.interp(phases + d / BINS, phases, means, period=1) for d in (1, -1))
    mean, slope = (np.interp(beats, phases, v, period=1) for v in (means, ahead - behind))
    return values - mean, slope * BINS / 2


def _steady(beats: Array, errors: Array) -> Array:
    """Whether each row is in a usual beat. `errors` has a row for each signal.

    While the downwash builds up after a start, a beat has the usual shape but too much lift.
    """
    _, beat, counts = np.unique(beats.astype(int), return_inverse=True, return_counts=True)
    scatter = np.bincount(beat, np.mean(errors**2, axis=0)) / counts
    means = np.array([np.bincount(beat, error) / counts for error in errors])
    shift = np.mean((means - np.median(means, axis=1, keepdims=True)) ** 2, axis=0)
    usual = scatter <= _UNSTEADY * np.median(scatter) + 1e-4
    return np.asarray(usual & (shift <= _UNSTEADY**2 * np.median(shift) + 1e-5))[beat]
