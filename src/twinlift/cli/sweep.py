"""`twinlift sweep`."""

from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import Annotated, Literal

from cyclopts import Parameter

from twinlift.api.sweep import Sweep, fly_row, sweep
from twinlift.api.sweep_reports import claim_export
from twinlift.cli.options import (
    AsJson,
    Flag,
    Folder,
    Force,
    Report,
    Settings,
    defaults_of,
    pairs,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.cli.run import show_flight
from twinlift.errors import InputError
from twinlift.files import output_folder
from twinlift.studies.sweeps.store import is_sweep
from twinlift.views.sweep import listed, notices, spreads, success
from twinlift.views.sweep_comparison import caption, table
from twinlift.views.sweep_failures import groups, joint_causes, worst_runs

_DEFAULTS = defaults_of(sweep)
Vary = Annotated[
    tuple[str, ...],
    Parameter(
        help="KEY=SPEC, where SPEC is [a, b, c], linspace(a, b, n), uniform(a, b) or "
        "normal(mean, sd); or initial.attitude=random. Repeatable.",
    ),
]
_MOST_LINES, _MOST_LISTED = 5, 20


def specs(vary: Vary) -> dict[str, str]:
    if len(given := pairs(vary, "--vary")) < len(vary):
        raise InputError("a key is varied twice", "--vary")
    return given


def command(
    scenario: str,
    /,
    *,
    vary: Vary = (),
    runs: int | None = None,
    redesign: Flag = False,
    precision: Literal["float64", "float32"] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    batch: int | None = None,
    diagnose: int = _DEFAULTS["diagnose"],
    row: int | None = None,
    out: Folder = None,
    report: Report = _DEFAULTS["report"],
    exports: Annotated[tuple[Path, ...], Parameter(name="--export")] = (),
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly a grid or a Monte Carlo sample of variants.

    Args:
        scenario: A scenario file or a built-in's name. Give a sweep's folder to resume it or to fly
            one row.
        runs: The total number of runs. The default is one per grid point, or 1,000 if any key is
            random.
        redesign: Trim each variant and design its controller again, as --set would.
        precision: The floating-point precision. The default is float64.
        threads: The number of threads. The default is one for each core.
        scheduler: A Dask scheduler's address, or local to start a cluster on this computer.
        batch: The number of runs in one task. It does not change any result.
        diagnose: The number of failed runs that are flown again to find their causes.
        row: Fly only this row of a saved sweep again, with its full log and report.
        exports: Also write a figure (.pdf, .svg or .png), a LaTeX table (.tex) or the rows (.csv).
            Repeatable. `twinlift report` can choose what they show.
    """
    saved = is_sweep(scenario)
    if row is not None:
        if not saved or vary or runs or redesign or precision or scheduler or settings or exports:
            raise InputError("it takes a sweep's folder, and none of a sweep's settings", "--row")
        with ProgressBar("Flying") as progress:
            flight = fly_row(Path(scenario), row, out, report, force, progress)
        return show_flight(flight, as_json)

    if saved and settings:
        raise InputError("a saved sweep keeps its settings", "--set")
    for path in exports:
        claim_export(path, force)
    loaded = None if saved else scenario_from(scenario, settings)
    place = output_folder(out, loaded.name) if loaded else nullcontext(out)
    with place as folder, ProgressBar("Flying") as progress:
        result = sweep(
            loaded or scenario,
            specs(vary),
            runs,
            redesign=redesign,
            precision=precision,
            threads=threads,
            scheduler=scheduler,
            batch=batch,
            diagnose=diagnose,
            out=folder,
            report=report,
            force=force and not (saved and exports),
            progress=progress,
        )
    wrote = [f"Wrote {result.view().save(path, force)}" for path in dict.fromkeys(exports)]
    show(result.summary, lambda: "\n".join([describe(result), *wrote]), as_json)
    return 0 if result.succeeded else 1


def describe(result: Sweep) -> str:
    summary = result.summary
    outcomes = ", ".join(f"{count:,} {name}" for name, count in summary["outcomes"].items())
    lines = [f"{summary['name']}: {summary['runs']:,} runs; {success(summary)}.", f"  {outcomes}"]
    causes = list(summary["causes"].items())[:_MOST_LINES]
    lines += aligned([f"{count:,}", cause] for cause, count in causes)
    for title, *sentences in groups(summary):
        lines += [f"{title}.", *(f"  {sentence}" for sentence in sentences)]
    if noticed := notices(summary):
        lines.append("Runs with each notice:")
        lines += aligned([f"{count:,}", text] for text, count in noticed.items())
    if drivers := summary["drivers"][:_MOST_LINES]:
        lines.append("Share of the variance in failure that each key explains:")
        lines += aligned([driver["key"], f"{driver['explained']:.0%}"] for driver in drivers)
    for keys, sentence in joint_causes(summary, result.units):
        lines += [f"Only together: {keys}.", f"  {sentence}"]
    for key in result.compared_keys:
        compared = result.view(by=key).compared
        rows = chain.from_iterable(table(compared, compared.metrics()))
        lines += ["", *aligned(rows, indent="")]
        lines += [fill(caption(compared), 100), ""] * (key == result.compared_keys[-1])
    if summary["runs"] <= _MOST_LISTED:
        lines += aligned(listed(summary, result, result.units, result.varied), indent="")
    elif summary["metrics"] and not summary["comparisons"]:
        lines += aligned(spreads(summary, result.units), indent="")
    if worst := worst_runs(summary):
        lines += ["The worst runs, and the commands that fly them again:", *aligned(worst)]
    return "\n".join([*lines, f"Saved in {result.folder}"])
