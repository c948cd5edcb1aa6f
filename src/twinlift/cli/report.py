"""`twinlift report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from twinlift.api.report import report
from twinlift.cli.options import AsJson, Force
from twinlift.cli.output import ProgressBar, show
from twinlift.sim.records.record import REPORT


def command(
    *runs: Path,
    out: Path | None = None,
    plots: Annotated[tuple[str, ...], Parameter(name="--plot")] = (),
    between: tuple[float, float] | None = None,
    labels: Annotated[tuple[str, ...], Parameter(name="--label")] = (),
    by: str | None = None,
    against: str | None = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the report of one run or sweep, or of several overlaid.

    Args:
        runs: The folders of saved runs, or of sweeps.
        out: An .html file, or .svg, .pdf or .png for plots only. For sweeps, also .tex for a table
            or .csv for the rows. The default is report.html: in the folder of one run or sweep for
            its full report, and otherwise in the current folder.
        plots: Draw only this plot, such as height or wingbeat, or only these signals. For sweeps,
            only this metric. Repeatable.
        by: For sweeps, the listed key whose values are compared.
        against: For sweeps, a varied key to plot the metrics against.
        between: Plot only the part between these two times, in seconds.
        labels: A name for each run, in order. The default is the keys that differ. Repeatable.
    """
    own = len(runs) == 1 and runs[0].is_dir() and not (plots or between or by or against)
    out = out or Path(runs[0] if own else "", REPORT)
    with ProgressBar("Writing the report"):
        made = report(
            *runs,
            out=out,
            plots=plots,
            between=between,
            labels=labels,
            force=force,
            by=by,
            against=against,
        )
    show(made.summary, lambda: f"Wrote {made.file}", as_json)
