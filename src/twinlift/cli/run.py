"""`twinlift run`."""

from collections.abc import Sequence

from twinlift.api.flights import Flight, simulate
from twinlift.cli import plugins
from twinlift.cli.options import (
    AsJson,
    Folder,
    Force,
    Report,
    ScenarioName,
    Settings,
    defaults_of,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.files import output_folder
from twinlift.sim.records.record import REPORT
from twinlift.views.summary import brief_events, findings, headline, key_figures, notes, truth_read

_DEFAULTS = defaults_of(simulate)


def command(
    scenario: ScenarioName,
    /,
    *,
    out: Folder = None,
    report: Report = _DEFAULTS["report"],
    controller: str | None = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly a scenario. The exit status is 1 if the flight is a failure.

    Args:
        controller: FILE.py:FUNCTION, a Python function to fly in place of the scenario's
            controller.
    """
    loaded = scenario_from(scenario, settings)
    function = plugins.function(controller) if controller else None
    with output_folder(out, loaded.name) as folder, ProgressBar("Flying") as progress:
        flight = simulate(
            loaded, controller=function, out=folder, report=report, force=force, progress=progress
        )
    return show_flight(flight, as_json)


def show_flight(flight: Flight, as_json: bool, extra_lines: Sequence[str] = ()) -> int:
    """Print the flight's summary, and return the exit status."""
    show(flight.summary, lambda: describe(flight, extra_lines), as_json)
    return 0 if flight.succeeded else 1


def describe(flight: Flight, extra_lines: Sequence[str] = ()) -> str:
    lines = [headline(flight)]
    for title, first, *rest in findings(flight):
        lines += [f"{title}. {first}", *(f"  {sentence}" for sentence in rest)]
    if events := brief_events(flight):
        lines += ["Events:", *aligned(events)]
    lines += truth_read(flight)
    if figures := key_figures(flight):
        lines += ["Figures:", *aligned(figures.items())]
    lines += extra_lines
    lines += [f"Note: {note}" for note in notes(flight)]
    if flight.folder:
        lines.append(f"Saved in {flight.folder}")
    if flight.folder and (flight.folder / REPORT).exists():
        lines.append(f"See the flight in {flight.folder / REPORT}")
    return "\n".join(lines)
