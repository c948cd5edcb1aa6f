"""`twinlift compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from twinlift.api.compare import compare
from twinlift.cli.options import (
    AsJson,
    Flag,
    Folder,
    Force,
    PlotFile,
    ScenarioName,
    Settings,
    defaults_of,
    pairs,
    plotted,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.files import new_folder
from twinlift.views.comparison import error_table, fit_table, fit_title, headline

_DEFAULTS = defaults_of(compare)


def command(
    run: ScenarioName,
    /,
    *logs: Path,
    columns: Annotated[tuple[str, ...], Parameter(name="--map")] = (),
    only: tuple[str, ...] = (),
    select: str | None = None,
    axes: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    fit: tuple[str, ...] = (),
    offset: str | None = None,
    between: tuple[str, str] | None = None,
    replay: bool = _DEFAULTS["replay"],
    redesign: Flag = False,
    out: Folder = None,
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Compare a run with measured logs, and fit parameters to them.

    Args:
        logs: PX4, ArduPilot, Betaflight, OptiTrack, Vicon or thrust-stand logs, or any table with a
            time column. The usual signals, and columns that are named as signals, are compared.
        columns: Pair a signal with a column, as SIGNAL=COLUMN. You can add ",unit=gf", ",scale=-1"
            or ",zero=3". Repeatable.
        only: Compare only this signal, or those that match, as in "rate.*". Repeatable.
        select: The name of a motion capture's rigid body, or the number of a blackbox log's flight.
        axes: Which of a motion capture's axes are north, east and down, as in "x,z,-y".
        fit: A key to estimate, as KEY or KEY=START. Repeatable.
        offset: The log's time at the start of the run. By default it is estimated.
        between: Use only the rows between these two times, on the log's clock.
        replay: Fly a scenario with each log's own commands and wingbeat frequency.
        redesign: Design the controller again for the fitted values.
    """
    source = scenario_from(run, settings) if settings else run
    starts = {key.strip(): start or None for key, _, start in (f.partition("=") for f in fit)}
    options: dict[str, Any] = {"columns": pairs(columns, "--map"), "fit": starts, "offset": offset}
    options |= {"between": between, "replay": replay, "redesign": redesign}
    options |= {"only": only, "select": select, "axes": axes}
    options |= {"out": out, "force": force}
    with ProgressBar("Fitting" if fit else "Comparing"):
        result = plotted(lambda: compare(source, *logs, **options), source, plot, force)
        folder, summary = out or result.save(new_folder("compare")), result.summary
    show(summary | {"folder": str(folder)}, lambda: describe(summary, folder), as_json)
    return 0 if result.succeeded else 1


def describe(summary: Mapping[str, Any], folder: Path) -> str:
    lines = []
    for log in summary["logs"]:
        lines += [f"{log['file']}: {headline(log)}", *aligned(error_table(log))]
        if log["unused"]:
            lines.append(f"  Not used: {', '.join(log['unused'])}")
    if summary["fit"]:
        lines += [fit_title(summary["fit"]), *aligned(fit_table(summary["fit"]))]
    notes = [f"Note: {note}" for note in summary["notes"]]
    return "\n".join([*lines, *notes, f"Saved in {folder}"])
