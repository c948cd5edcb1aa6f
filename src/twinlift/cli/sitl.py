"""`twinlift sitl`."""

from pathlib import Path

from twinlift.api.flights import Flight
from twinlift.api.sitl import sitl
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
from twinlift.cli.output import ProgressBar, aligned
from twinlift.cli.run import show_flight
from twinlift.files import output_folder
from twinlift.units import display

_DEFAULTS = defaults_of(sitl)


def command(
    scenario: ScenarioName,
    /,
    *,
    autopilot: Path | None = None,
    params: Path | None = None,
    port: int = _DEFAULTS["port"],
    timeout: float = _DEFAULTS["timeout"],
    out: Folder = None,
    report: Report = _DEFAULTS["report"],
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly under ArduPilot's own firmware (software in the loop).

    Args:
        autopilot: The arducopter or arduplane to start. Without it, wait for one that you start.
        params: Your own parameter file, in place of that of `export ardupilot`.
        port: Without --autopilot: the UDP port to wait on, or 0 for any that is free.
        timeout: End the flight if the firmware is silent for this many seconds.
    """
    loaded = scenario_from(scenario, settings)
    with output_folder(out, loaded.name) as folder, ProgressBar("Flying") as progress:
        flight = sitl(
            loaded,
            autopilot,
            params=params,
            port=port,
            timeout=timeout,
            out=folder,
            report=report,
            force=force,
            progress=progress,
        )
    return show_flight(flight, as_json, _firmware_lines(flight))


def _firmware_lines(flight: Flight) -> list[str]:
    about, rows = flight.summary["autopilot"], {}
    if about["armed_after"] is not None:
        rows["Armed"] = f"{about['armed_after']:.0f} s after it started"
    if (error := flight.summary.get("landing_error")) is not None:
        rows["Landed"] = f"{display(error, 'm', 2)} from the mark"
    if about["real_time_factor"]:
        rows["Speed"] = f"{about['real_time_factor']:.3g} times real time"
    if about["log"] and flight.folder:
        rows["Its log"] = str(flight.folder / about["log"])
    return [f"{about['firmware'] or 'Firmware'}:", *aligned(rows.items())] if rows else []
