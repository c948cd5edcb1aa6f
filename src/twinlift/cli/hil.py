"""`twinlift hil`."""

from collections.abc import Mapping
from typing import Any

from twinlift.api.hil import hil
from twinlift.cli.options import (
    AsJson,
    Flag,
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

_DEFAULTS = defaults_of(hil)


def command(
    scenario: ScenarioName,
    /,
    *,
    port: str,
    paced: Flag = False,
    controller_only: Flag = False,
    baud: int = _DEFAULTS["baud"],
    timeout: float = _DEFAULTS["timeout"],
    out: Folder = None,
    report: Report = _DEFAULTS["report"],
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly with a controller that runs on a board (hardware in the loop).

    Args:
        port: A serial device, such as COM3, or a pyserial URL, such as socket://127.0.0.1:5760.
        paced: Run in real time. By default the simulation waits for each answer.
        controller_only: The board was exported with this flag, so send it estimates.
        baud: The baud rate of a serial port.
        timeout: End the flight if the board is silent for this many seconds.
    """
    loaded = scenario_from(scenario, settings)
    with output_folder(out, loaded.name) as folder, ProgressBar("Flying") as progress:
        link: dict[str, Any] = {"paced": paced, "baud": baud, "timeout": timeout}
        link["controller_only"] = controller_only
        flight = hil(
            loaded, port, **link, out=folder, report=report, force=force, progress=progress
        )
    return show_flight(flight, as_json, _link_lines(flight.summary["link"]))


def _link_lines(link: Mapping[str, Any]) -> list[str]:
    def milliseconds(seconds: float) -> str:
        return display(1e3 * seconds, "ms", 3)

    rows = {
        "Deadlines": f"{link['deadlines_met']:.2%} met, {link['missed_deadlines']:,} missed",
        "Frames": f"{link['resent_frames']:,} sent again, {link['corrupt_frames']:,} corrupt",
    }
    if link["latency"]:
        rows["Latency"] = ", ".join(f"{n} {milliseconds(t)}" for n, t in link["latency"].items())
        rows["Jitter"] = milliseconds(link["jitter"])
    if link.get("slip"):
        rows["Slip"] = f"this computer fell {milliseconds(link['slip'])} behind the clock"
    if link["board_step_ticks"]:
        rows["Longest step"] = f"{link['board_step_ticks']:,} ticks of the board's timer"
    heading = f"Link: {link['ticks']:,} ticks, {link['mode']}, in {link['precision']}."
    return [heading, *aligned(rows.items())]
