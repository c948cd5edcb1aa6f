"""Make the report of one run or sweep, or of several overlaid."""

from collections.abc import Sequence
from pathlib import Path

from twinlift.api.flights import Flight, flight_of
from twinlift.api.sweep import Sweep, sweep
from twinlift.api.sweep_reports import SweepView
from twinlift.errors import InputError, command_line, texts
from twinlift.files import refuse_input
from twinlift.studies.sweeps.comparison import MOST_GROUPS
from twinlift.studies.sweeps.store import is_finished, is_sweep
from twinlift.views.labels import labelled
from twinlift.views.run_report import Report, make_report


def report(
    *runs: Flight | Sweep | str | Path,
    out: str | Path | None = None,
    plots: Sequence[str] = (),
    between: tuple[float, float] | None = None,
    labels: Sequence[str] = (),
    force: bool = False,
    by: str | None = None,
    against: str | None = None,
) -> Report:
    """Make the report of these runs or of these sweeps, and with `out` save it.

    With `plots`, `between` or an `out` that is not HTML, the report holds only plots: those that
    are named, as in `Flight.plot`, or else all plots against time. `labels` name the runs in order.

    For sweeps, `plots` are metrics, and `by` and `against` are as in `Sweep.plot`. `out` may also
    be .tex for a table of the comparison, or .csv for the rows.
    """
    plots, labels = texts(plots, "--plot"), texts(labels, "--label")
    flights = [run for run in runs if not isinstance(run, Sweep) and not is_sweep(run)]
    if len(flights) == len(runs):
        if by or against:
            raise InputError("this is for a sweep", "--by" if by else "--against")
        opened = list(map(flight_of, flights))
        if out is not None:
            refuse_input(out, (file for flight in opened for file in flight.made_from))
        return make_report(opened, out, plots, between, labels, force)
    if flights or between:
        raise InputError(
            "a sweep keeps no log against time. To plot or overlay one of its runs, fly that "
            "first: twinlift sweep FOLDER --row N"
        )
    if len(runs) > MOST_GROUPS:
        raise InputError(f"name from 1 to {MOST_GROUPS} sweeps, not {len(runs)}")
    sweeps = [run if isinstance(run, Sweep) else _finished_sweep(Path(str(run))) for run in runs]
    named = labelled(sweeps, labels)
    view = SweepView(dict(named), plots, by, against)
    whole = len(sweeps) == 1 and not (plots or by or against)
    if whole and Path(out or "a.html").suffix.lower() == ".html":
        page = sweeps[0].page()
        return Report(list(named), None if out is None else page.save(out, force), page)
    file = None if out is None else view.save(out, force)
    return Report(list(named), file, view.page(), view.summary)


def _finished_sweep(folder: Path) -> Sweep:
    if not is_finished(folder):
        cause = f"this sweep is unfinished. To resume: {command_line('sweep', folder)}"
        raise InputError(cause, file=folder)
    return sweep(folder)
