"""`twinlift run`."""

import re
from contextlib import suppress
from pathlib import Path

from twinlift import files
from twinlift.api.flights import Flight, simulate
from twinlift.cli.common import (
    AsJson,
    Force,
    ScenarioName,
    Settings,
    aligned,
    progress_bar,
    scenario_from,
    show,
)
from twinlift.views.summary import headline, key_figures


def command(
    scenario: ScenarioName,
    /,
    *,
    out: Path | None = None,
    report: bool = True,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly a scenario.

    Parameters
    ----------
    out
        The folder for the record; by default a new one under runs.
    report
        Write report.html.
    """
    loaded = scenario_from(scenario, settings)
    folder = out or files.new_folder(re.sub(r"[^\w-]+", "-", loaded.name)[:60])
    try:
        with progress_bar("Flying") as progress:
            flight = simulate(loaded, out=folder, force=force, progress=progress)
    finally:
        if out is None:
            with suppress(OSError):
                folder.rmdir()  # Succeeds only if the flight was refused and left it empty.
    show(flight.summary, lambda: describe(flight), as_json)
    return 0 if flight.summary["outcome"] == "completed" else 1


def describe(flight: Flight) -> str:
    summary = flight.summary
    lines = [headline(flight), *aligned(key_figures(flight).items())]
    lines += [f"Note: {notice['key']}: {notice['message']}." for notice in summary["notices"]]
    return "\n".join([*lines, f"Saved in {flight.folder}"])
