"""Fly a grid or a Monte Carlo sample of variants."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinlift import files
from twinlift.api.flights import Flight, simulate
from twinlift.api.scenarios import Source, load
from twinlift.errors import InputError, by_text
from twinlift.sim.flying import Progress
from twinlift.sim.records.folder import RUNS
from twinlift.sim.records.record import REPORT
from twinlift.studies.sweeps.failures import DIAGNOSED
from twinlift.studies.sweeps.results import Results, check_diagnosed, fly_in_memory, fly_into_folder
from twinlift.studies.sweeps.schedulers import Scheduling
from twinlift.studies.sweeps.store import is_finished, is_sweep
from twinlift.studies.sweeps.stored import Stored
from twinlift.studies.sweeps.study import Study

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from twinlift.api.sweep_reports import SweepView
    from twinlift.views.page import Page


class Sweep(Results):
    """A table with one row for each run. `sweep["tracking_error"]` is a NumPy array, in SI."""

    def view(
        self, metrics: Sequence[str] = (), by: str | None = None, against: str | None = None
    ) -> "SweepView":
        from twinlift.api.sweep_reports import SweepView

        return SweepView({self.name: self}, metrics, by, against)

    def plot(
        self,
        *metrics: str,
        by: str | None = None,
        against: str | None = None,
        out: str | Path | None = None,
        force: bool = False,
    ) -> "Figure":
        """Return a Plotly figure of some metrics, for each value of the listed key `by`.

        They are drawn `against` a varied key, or else with their differences between the values.
        With `out`, the figure is also saved as .svg, .pdf, .png or .html.
        """
        from twinlift.views.output import figure

        view = self.view(metrics, by, against)
        return figure(view.charts(), out, force, view.made_from)

    def to_csv(self, path: str | Path, force: bool = False) -> Path:
        """Write the rows, in SI."""
        return self.view().to_csv(path, force)

    def to_latex(
        self,
        path: str | Path | None = None,
        metrics: Sequence[str] = (),
        by: str | None = None,
        force: bool = False,
    ) -> str:
        """Return the comparison of the values of `by` as a LaTeX table, and with `path` save it."""
        text = (view := self.view(metrics, by)).latex()
        if path is not None:
            files.refuse_input(path, view.made_from)
            files.write_text(path, text, force)
        return text

    def page(self) -> "Page":
        from twinlift.views.sweep_page import sweep_page

        compared = [self.view(by=key).compared for key in self.compared_keys]
        return sweep_page(self.summary, self, self.units, self.axes, self._command, compared)

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


def sweep(
    scenario: Source,
    vary: Mapping[str, Any] | None = None,
    runs: int | None = None,
    *,
    redesign: bool = False,
    precision: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    batch: int | None = None,
    diagnose: int = DIAGNOSED,
    out: str | Path | None = None,
    report: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Fly variants of a scenario, under its nominal controller unless `redesign` is given.

    `vary` maps each key to a list of values, or to a text such as `"normal(8 kg, 0.2 kg)"`.
    Listed values are flown on the same random draws, and the summary compares them.
    With `out`, rows are saved in that folder as they finish, and the same call resumes after an
    interruption. If `scenario` is such a folder, that sweep is finished or opened.
    A saved sweep flies `diagnose` of its failed runs again, to find their causes. For one that
    stays in memory, call the result's `diagnose()`.
    """
    check_diagnosed(diagnose)
    scheduling = Scheduling(scheduler, threads, batch, progress)

    def finish(stored: Stored, rows: Path) -> Sweep:
        result = Sweep(stored, rows)
        result.diagnose(diagnose)
        if report:
            result.page().save(rows.with_name(REPORT), force=True)
        return result

    if is_sweep(scenario):
        if vary or runs or redesign or precision or out or force:
            cause = "a saved sweep keeps its settings. To change them, sweep its scenario again"
            raise InputError(cause, file=str(scenario))
        if is_finished(folder := Path(str(scenario))):
            return Sweep(Stored.read(folder), folder / RUNS)
        return fly_into_folder(None, folder, force, scheduling, finish)
    study = Study.of(
        load(scenario), by_text(vary, "--vary"), runs, redesign, precision or "float64"
    )
    if out is None:
        return Sweep(study, fly_in_memory(study, scheduling))
    return fly_into_folder(study, Path(out), force, scheduling, finish)


def fly_row(
    folder: Path, row: int, out: Path | None, report: bool, force: bool, progress: Progress | None
) -> Flight:
    """Fly one row of a saved sweep again, with its full log. The sweep may be unfinished."""
    scenario, out = Stored.read(folder).scenario_of_row(row), out or folder / f"row-{row}"
    return simulate(scenario, out=out, report=report, force=force, progress=progress)
