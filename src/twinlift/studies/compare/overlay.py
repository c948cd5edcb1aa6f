"""A run laid over a log, and how far apart they are."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.studies.compare.beats import BINS, by_phase
from twinlift.studies.compare.case import Case
from twinlift.studies.compare.clocks import align
from twinlift.studies.compare.trace import PHASE, WRAPPING, Trace


@dataclass(frozen=True)
class Pair:
    """One signal, at the rows that have both a measurement and a part of the run."""

    time: Array
    """On the log's clock."""
    measured: Array
    simulated: Array
    beats: Array | None

    @property
    def averaged(self) -> tuple[Array, Array, Array] | None:
        """Shares of the beat, and both means at each, if there is a wingbeat."""
        if self.beats is None:
            return None
        phases, measured = by_phase(self.beats, self.measured)
        return phases, measured, by_phase(self.beats, self.simulated)[1]

    @cached_property
    def summary(self) -> dict[str, Any]:
        averaged = self.averaged
        return {
            "rows": len(self.time),
            "peak": float(np.abs([self.measured, self.simulated]).max()),
            **_errors(self.measured, self.simulated),
            "beat": averaged and _errors(*averaged[1:]),
        }


def _errors(measured: Array, simulated: Array) -> dict[str, float | None]:
    error, size = simulated - measured, math.sqrt(np.mean(measured**2))
    rms = math.sqrt(np.mean(error**2))
    varies = all(v.std() > 1e-12 + 1e-9 * np.abs(v).max() for v in (measured, simulated))
    return {
        "measured_mean": float(measured.mean()),
        "simulated_mean": float(simulated.mean()),
        "bias": float(error.mean()),
        "rms_error": rms,
        "max_error": float(np.abs(error).max()),
        "relative_error": rms / size if size > 1e-12 else None,
        "correlation": float(np.corrcoef(measured, simulated)[0, 1]) if varies else None,
    }


@dataclass(frozen=True)
class Overlay:
    case: Case
    run: Trace
    offset: float
    """What the log's clock reads as the run begins or, on a steady stand, as a beat begins."""
    doubt: str = ""

    @staticmethod
    def aligned(case: Case, run: Trace, whole: bool = False) -> "Overlay":
        if case.beats is not None and run.values[PHASE][-1] - run.values[PHASE][0] < math.tau:
            raise InputError("the run must last at least one wingbeat", "run.duration")
        if case.offset is not None:
            return Overlay(case, run, case.offset)
        log = case.measured
        if case.beats is None or not case.frequency:
            found = align(log, run, whole)
            return Overlay(case, run, found.offset, found.doubt)
        order, grid = np.argsort(case.beats % 1), np.linspace(-1, 2, 48 * BINS)
        folded = Trace((case.beats % 1)[order], log.rows(order).values)
        tiled = Trace(grid, {name: run.at(name, _in_last_beat(run, grid)) for name in log.values})
        lead = (align(folded, tiled).offset - case.beats[0] + 0.5) % 1 - 0.5
        return Overlay(case, run, log.time[0] + lead / case.frequency)

    @cached_property
    def run_times(self) -> Array:
        """The instant of the run that each row of the log is compared with."""
        time, beats = self.case.measured.time, self.case.beats
        if beats is None or not self.case.frequency:
            return time - self.offset
        lead = (self.offset - time[0]) * self.case.frequency
        return _in_last_beat(self.run, beats - beats[0] - lead)

    @cached_property
    def inside(self) -> Array:
        """Whether each row falls within the run."""
        start, end = self.run.time[[0, -1]]
        margin = (end - start) / len(self.run.time)
        return (start - margin <= self.run_times) & (self.run_times <= end + margin)

    def rows(self, name: str) -> Array:
        return self.inside & ~np.isnan(self.case.measured.values[name])

    def error(self, name: str, rows: Array) -> Array:
        """Simulated less measured."""
        error = self.run.at(name, self.run_times[rows]) - self.case.measured.values[name][rows]
        return (
            error - math.tau * np.rint(np.median(error) / math.tau) if name in WRAPPING else error
        )

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        log, pairs = self.case.measured, {}
        beats = self.run.at(PHASE, self.run_times) / math.tau if PHASE in self.run.values else None
        for name, values in log.values.items():
            if (rows := self.rows(name)).any():
                simulated = values[rows] + self.error(name, rows)
                phase = None if beats is None else beats[rows]
                pairs[name] = Pair(log.time[rows], values[rows], simulated, phase)
        if not pairs:
            spans = (f"{t.time[0]:.10g} to {t.time[-1]:.10g} s" for t in (log, self.run))
            cause = "no row falls within the run: the log covers {}, and the run {}".format(*spans)
            raise InputError(cause, "--offset", self.case.table.path)
        return pairs


def _in_last_beat(run: Trace, beats: Array) -> Array:
    """The times in the run's last beat that have the same phase as these counts of beats."""
    counted = run.values[PHASE] / math.tau
    return np.interp(counted[-1] - (counted[-1] - beats) % 1, counted, run.time)
