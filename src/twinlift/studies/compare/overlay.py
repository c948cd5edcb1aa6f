"""A run aligned with a log, and the errors between them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.schema import EULER
from twinlift.studies.compare.attitudes import quaternions, reversed_rows, wraps
from twinlift.studies.compare.beats import BINS, by_phase
from twinlift.studies.compare.case import Case
from twinlift.studies.compare.clocks import align
from twinlift.studies.compare.trace import PHASE, Trace


@dataclass(frozen=True)
class Pair:
    """One signal, at the rows that have both a measurement and a part of the run.

    Its arrays are made when they are asked for, so that a long log is held only once.
    """

    overlay: "Overlay"
    name: str

    def values(self) -> tuple[Array, Array]:
        """The measured and the simulated values."""
        return self.overlay.values(self.name, self.overlay.rows(self.name))

    def arrays(self) -> tuple[Array, Array, Array]:
        return self.time, *self.values()

    @property
    def time(self) -> Array:
        """On the log's clock."""
        return self.overlay.case.measured.time[self.overlay.rows(self.name)]

    @property
    def measured(self) -> Array:
        return self.values()[0]

    @property
    def simulated(self) -> Array:
        return self.values()[1]

    @property
    def beats(self) -> Array | None:
        beats = self.overlay.beats
        return None if beats is None else beats[self.overlay.rows(self.name)]

    @cached_property
    def averaged(self) -> tuple[Array, Array, Array] | None:
        """Each phase of the wingbeat, with the measured and the simulated mean at that phase."""
        if (beats := self.beats) is None:
            return None
        (phases, measured), (_, simulated) = (by_phase(beats, v) for v in self.values())
        return phases, measured, simulated

    @cached_property
    def summary(self) -> dict[str, Any]:
        (measured, simulated), averaged = self.values(), self.averaged
        return {
            "rows": len(measured),
            "peak": float(max(np.abs(measured).max(), np.abs(simulated).max())),
            **_errors(measured, simulated),
            "beat": averaged and _errors(*averaged[1:]),
        }


def _errors(measured: Array, simulated: Array) -> dict[str, float | None]:
    error, size = simulated - measured, math.sqrt(np.mean(measured**2))
    rms = math.sqrt(np.mean(error**2))
    varies = all(v.std() > 1e-12 + 1e-9 * np.abs(v).max() for v in (measured, simulated))
    return {
        "measured_mean": float(measured.mean()),
        "measured_std": float(measured.std()),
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
    """The log's time at the start of the run or, on a steady stand, at the start of a beat."""
    warning: str = ""

    @staticmethod
    def aligned(case: Case, run: Trace, whole: bool = False) -> "Overlay":
        if case.beats is not None and run.values[PHASE][-1] - run.values[PHASE][0] < math.tau:
            raise InputError("the run must last at least one wingbeat", "run.duration")
        if case.offset is not None:
            return Overlay(case, run, case.offset)
        log = case.measured
        if case.beats is None or not case.frequency:
            found = align(log, run, whole)
            return Overlay(case, run, found.offset, found.warning)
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

    def values(self, name: str, rows: Array, wrapped: bool = True) -> tuple[Array, Array]:
        """The measured and simulated values, in the closest representation of an attitude.

        Unless `wrapped`, angles that drift apart by more than half a turn are left so.
        """
        measured = self.case.measured.values[name][rows]
        simulated = self.run.at(name, self.run_times[rows])
        if name in self._reversed:
            measured = np.where(self._reversed[name][rows], -measured, measured)
        elif wraps(name):
            measured = measured + math.tau * np.rint(np.median(simulated - measured) / math.tau)
            simulated -= wrapped * math.tau * np.rint((simulated - measured) / math.tau)
        return measured, simulated

    @cached_property
    def _reversed(self) -> dict[str, Array]:
        """For each component of a quaternion, the rows at which the log has −q for the run's q."""
        logged = self.case.measured.values
        found: dict[str, Array] = {}
        for components in quaternions(logged):
            terms = [logged[name] * self.run.at(name, self.run_times) for name in components]
            found |= dict.fromkeys(components, reversed_rows(components, np.nansum(terms, axis=0)))
        return found

    @cached_property
    def beats(self) -> Array | None:
        """The run's wingbeats so far at each row, if it has wings."""
        return self.run.at(PHASE, self.run_times) / math.tau if PHASE in self.run.values else None

    @property
    def evidence(self) -> list[str]:
        """The signals that a fit learns from: not its own inputs, and an attitude only once."""
        pairs, closed = self.pairs, self.case.scenario.control.closed_loop
        has_angles = all(f"euler.{angle}" in pairs for angle in EULER)
        skipped = ("command.",) * (not closed) + ("attitude.",) * has_angles
        return [
            name
            for name, pair in pairs.items()
            if not name.startswith(skipped) and pair.summary["peak"] >= 1e-10
        ]

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        # The pairs refer to a copy. A cycle would keep each trial's run until the next collection.
        log, copy = self.case.measured, replace(self)
        pairs = {name: Pair(copy, name) for name in log.values if copy.rows(name).any()}
        if not pairs:
            spans = (f"{t.time[0]:.10g} to {t.time[-1]:.10g} s" for t in (log, self.run))
            cause = "no row falls within the run: the log covers {}, and the run {}".format(*spans)
            raise InputError(cause, "--offset", self.case.origin.path)
        return pairs


def _in_last_beat(run: Trace, beats: Array) -> Array:
    """The times in the run's last beat that have the same phase as these counts of beats."""
    counted = run.values[PHASE] / math.tau
    return np.interp(counted[-1] - (counted[-1] - beats) % 1, counted, run.time)
