"""Compare a run with logs: read the logs, fit the parameters, fly, align and summarise."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from twinlift import files
from twinlift.errors import InputError
from twinlift.readers.logs import ColumnStore
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import files_read, to_toml
from twinlift.sim.plan import plan_of
from twinlift.sim.records.folder import locked
from twinlift.sim.records.record import Record
from twinlift.studies.compare import fitting
from twinlift.studies.compare.case import Case, LogOptions, case_of
from twinlift.studies.compare.findings import summary_of
from twinlift.studies.compare.logged_means import with_row_means
from twinlift.studies.compare.overlay import Overlay
from twinlift.studies.compare.replay import ReplayRunner, signals_of
from twinlift.studies.compare.trace import Trace
from twinlift.studies.gradients.keys import stated

PAGE, _SUMMARY, _FITTED = "comparison.html", "comparison.json", "fitted.toml"
_MAX_LOGS = 100


@dataclass(frozen=True)
class ComparisonResult:
    summary: dict[str, Any]
    overlays: Sequence[Overlay]
    """One for each log. Its `pairs` hold each signal's measured and simulated values, in SI."""
    fitted: Scenario | None
    """The scenario with the fitted values, or None if the logs gave nothing to fit."""
    made_from: Sequence[Path]

    @property
    def succeeded(self) -> bool:
        """Whether every flight completed, and any fit converged and explains the logs."""
        fit, completed = self.summary["fit"], self.summary["outcome"] == "completed"
        return bool(completed and (not fit or (fit["converged"] and fit["explains"])))

    def _write_data(self, folder: Path, force: bool) -> None:
        if self.fitted:
            keys = "\n".join(f"  {key}" for key in self.summary["fit"]["parameters"])
            heading = f"{self.fitted.name}, with these keys fitted to measurements:\n{keys}"
            if not self.summary["fit"]["explains"]:
                heading += "\nThe model does not explain the measurements, so these may be far off."
            files.write_text(folder / _FITTED, to_toml(self.fitted, heading), force)
        elif self.summary["fit"]:  # The file of an earlier fit would look like this one's result.
            (folder / _FITTED).unlink(missing_ok=True)
        files.write_text(folder / _SUMMARY, json.dumps(self.summary, indent=2) + "\n", force)


@contextmanager
def claim_comparison_folder(
    out: str | Path | None, fit: bool, inputs: Sequence[Path], force: bool
) -> Iterator[Path | None]:
    """Lock the folder of a comparison, if it has one, and check that its files may be written."""
    if out is None:
        yield None
        return
    with locked(out):
        for name in (PAGE, _SUMMARY, *[_FITTED] * fit):
            files.refuse_input(Path(out, name), inputs)
            files.claim(Path(out, name), force)
        yield Path(out)


class LogComparison:
    """A saved run is compared as it was flown. A scenario, or a fit, is flown for each log."""

    def __init__(
        self,
        run: Record | Scenario,
        logs: Sequence[str | Path],
        options: LogOptions,
        fit: Iterable[str] | Mapping[str, Any],
        runner: ReplayRunner,
    ) -> None:
        if not 0 < len(logs) <= _MAX_LOGS:
            raise InputError(f"name from 1 to {_MAX_LOGS} logs, not {len(logs)}")
        self._scenario = run.scenario if isinstance(run, Record) else run
        self.parameters = fitting.parameters_of(self._scenario, fit)
        if runner.redesign and not self.parameters:
            raise InputError("this has no effect without --fit", "--redesign")
        self._record = run if isinstance(run, Record) and not self.parameters else None
        self._options = options if self._record is None else replace(options, replay=False)
        self._logs, self._runner = [Path(log) for log in logs], runner
        self.inputs = [*self._logs, *files_read(self._scenario)]

    def solve(self) -> ComparisonResult:
        scenario, runner, record = self._scenario, self._runner, self._record
        if record is None:
            plan = plan_of(scenario, runner.engine_of(scenario), recorded=True)
            units: Mapping[str, str] = plan.units
        else:
            units = record.units
        cases = [case_of(log, scenario, units, self._options) for log in self._logs]
        if record is None:
            cases = [with_row_means(case, plan) for case in cases]
        fit, values, before = None, {}, []
        if self.parameters:
            fit = fitting.fit(cases, self.parameters, runner)
            before = [self._errors_at_start(case) for case in cases]
            cases = [replace(c, offset=o) for c, o in zip(cases, fit.offsets, strict=True)]
            values = stated(self.parameters, fit.values)
        flown = [runner.fly(c, values) if record is None else _recorded(record, c) for c in cases]
        overlays = [Overlay.aligned(c, trace) for c, (trace, _) in zip(cases, flown, strict=True)]
        endings = [ending for _, ending in flown]
        summary = summary_of(scenario.name, overlays, endings, units, fit, before)
        fitted = runner.varied(scenario, values) if fit and fit.informative else None
        return ComparisonResult(summary, overlays, fitted, self.inputs)

    def _errors_at_start(self, case: Case) -> dict[str, float]:
        """The RMS error of each signal, with the values from which the fit started."""
        start = stated(self.parameters, [p.value for p in self.parameters])
        overlay = Overlay.aligned(case, self._runner.fly(case, start)[0])
        return {name: pair.summary["rms_error"] for name, pair in overlay.pairs.items()}


def _recorded(record: Record, case: Case) -> tuple[Trace, dict[str, Any]]:
    """The signals of a saved run that a case needs, and the run's summary."""
    values = ColumnStore((name, record[name]) for name in signals_of(case, record))
    finite = np.logical_and.reduce([np.isfinite(column) for column in values.values()])
    time = values.pop("time")
    return Trace.of(time, values).rows(finite), record.summary
