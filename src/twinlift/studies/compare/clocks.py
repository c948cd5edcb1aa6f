"""Estimate the time offset between a log and a run, by cross-correlation."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import minimize_scalar

from twinlift.kernel import Array
from twinlift.studies.compare.attitudes import without_sign
from twinlift.studies.compare.trace import Trace

_MAX_CELLS, _MAX_ROWS, _MAX_PEAKS = 500_000, 50_000, 8
_MOST_ALIKE, _QUICKEST = 6, 3
_CLOSE, _TIED = 0.03, 0.003
"""Scores that differ by less than the first are ranked by amplitude; by the second, they tie."""
_REVERSED = 1.5
"""How much better an inverted match must be, to be taken for a mistaken sign."""


@dataclass(frozen=True)
class Alignment:
    offset: float
    """The log's time at the start of the run."""
    warning: str = ""


def align(log: Trace, run: Trace, whole: bool = False) -> Alignment:
    """The shift at which the run, at any size, explains the greatest share of the whole log.

    That share counts what falls outside the run as unexplained, so a periodic signal cannot gain
    by slipping whole periods; and what is missed counts up to double where the two barely overlap,
    so a poor model cannot gain by fitting a short piece. In a tie, the smallest shift is taken.
    With `whole`, one of the two must lie almost wholly within the other.
    """
    run = Trace(run.time, without_sign(run.values, log.values))
    log = Trace(log.time, without_sign(log.values, log.values))
    names = _informative_signals(log, run)
    if not names:
        inside = run.time[0] <= log.time[0] < run.time[-1]
        return Alignment(0.0 if inside else log.time[0], "Nothing varies in both it and the run")
    offsets, overlap, shape, size = _scores(log, run, names)
    sign = -1 if -shape.min() > _REVERSED * shape.max() else 1
    shape *= sign
    edged = np.r_[-np.inf, shape, -np.inf]
    peaks = np.flatnonzero((shape > edged[:-2]) & (shape >= edged[2:]))
    missed = (1 - shape[peaks]) * (2 - overlap[peaks]) + 10 * whole * (overlap[peaks] < 0.95)
    peaks = peaks[missed <= missed.min() + _CLOSE]
    # A decaying swing has the same shape in every period, but not the same size.
    peaks = peaks[size[peaks] >= size[peaks].max() - _CLOSE] if sign > 0 else peaks
    nearest = peaks[np.argsort(np.abs(offsets[peaks]))]
    peaks = np.union1d(nearest[:2], peaks[np.argsort(-shape[peaks])][:_MAX_PEAKS])

    few, cell = log.thinned(_MAX_ROWS), offsets[0] - offsets[1]
    found = [_refined(few, run, names, offsets[peak], cell, sign) for peak in peaks]
    best = max(score for _, score in found)
    tied = sorted((offset for offset, score in found if score >= best - _TIED * abs(best)), key=abs)
    rivals = [offset for offset in tied if abs(offset - tied[0]) > 8 * cell]
    return Alignment(tied[0], f"An offset of {rivals[0]:.6g} s fits as well" if rivals else "")


def _informative_signals(log: Trace, run: Trace) -> list[str]:
    """Of the signals that vary in both, those whose sizes agree best, and the quickest.

    Slow signals alone fit nearly as well over a range of offsets.
    """
    likeness = {}
    for name, measured in log.values.items():
        spreads = sorted([np.nanstd(measured), np.std(run.values[name])])
        if spreads[0] > max(1e-12, 1e-6 * spreads[1], 1e-9 * np.abs(run.values[name]).max()):
            likeness[name] = spreads[0] / spreads[1]

    def slowness(name: str) -> float:
        return float(np.std(run.values[name]) / np.abs(np.diff(run.values[name])).mean())

    ranked = sorted(likeness, key=lambda name: -likeness[name])
    others = [name for name in ranked[_MOST_ALIKE:] if likeness[name] > likeness[ranked[0]] / 2]
    return ranked[:_MOST_ALIKE] + sorted(others, key=slowness)[:_QUICKEST]


def _scores(log: Trace, run: Trace, names: list[str]) -> tuple[Array, Array, Array, Array]:
    """Each shift on a grid, its overlap, and what it explains with the best gain and with none."""
    span, length = np.ptp(log.time), np.ptp(run.time)
    cell = max(min(span / len(log.time) / 2, min(span, length) / 500), (span + length) / _MAX_CELLS)
    cells = np.rint((log.time - log.time[0]) / cell).astype(int)
    grid = run.time[0] + cell * np.arange(int(length / cell) + 2)
    lags = np.arange(-cells[-1], len(grid))
    width = next_fast_len(len(lags), real=True)
    ones, shape, size = rfft(np.ones(len(grid)), width), np.zeros(len(lags)), np.zeros(len(lags))
    for name in names:
        known = ~np.isnan(log.values[name])
        x, y = log.values[name][known], run.at(name, grid)
        x, y = x - x.mean(), y - y.mean()
        weights, sums = (rfft(np.bincount(cells[known], v), width).conj() for v in (None, x))
        ys = rfft(y, width)
        products = (
            weights * ones,
            sums * ones,
            weights * ys,
            weights * rfft(y * y, width),
            sums * ys,
        )
        n, sx, sy, syy, sxy = (irfft(product, width)[lags] for product in products)
        n = np.maximum(n, 1)
        covariance, variance = sxy - sx * sy / n, syy - sy * sy / n
        shape += _explained(covariance, variance, x @ x, len(x) * y.var())
        size += (2 * covariance - variance) / (x @ x)
    shared = np.minimum(cell * lags + span, length) - np.maximum(cell * lags, 0)
    offsets = log.time[0] - run.time[0] - cell * lags
    return offsets, shared / min(span, length), shape / len(names), size / len(names)


def _explained(covariance: Array, variance: Array, total: float, usual: float) -> Array:
    """Signed. The floor keeps a stretch in which the run barely moves from explaining anything."""
    return covariance * np.abs(covariance) / ((np.maximum(variance, 0) + 1e-6 * usual) * total)


def _refined(
    log: Trace, run: Trace, names: list[str], near: float, cell: float, sign: int
) -> tuple[float, float]:
    """The best offset around a cell of the grid, from the rows at their own times; its score."""
    times, parts = log.time - near, []
    for name in names:
        values = log.values[name]
        rows = (run.time[0] - cell <= times) & (times <= run.time[-1] + cell) & ~np.isnan(values)
        if rows.any() and (total := np.nansum((values - np.nanmean(values)) ** 2)):
            usual = len(values) * run.values[name].var()
            parts.append((name, times[rows], values[rows] - values[rows].mean(), total, usual))

    def loss(cells: float) -> float:
        score = 0.0
        for name, t, x, total, usual in parts:
            y = run.at(name, t - cells * cell)
            score += float(_explained(x @ y, len(y) * y.var(), total, usual))
        return -sign * score

    found = minimize_scalar(loss, bounds=(-2, 2), options={"xatol": 1e-4})
    return float(near + found.x * cell), float(-found.fun)
