"""`twinlift hil`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from twinlift.api.hil import BAUD, TIMEOUT, hil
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
from twinlift.cli.run import describe, folder_for
from twinlift.units import display


def command(
    scenario: ScenarioName,
    /,
    *,
    port: str,
    paced: Annotated[bool, Parameter(negative=())] = False,
    baud: int = BAUD,
    timeout: float = TIMEOUT,
    out: Path | None = None,
    report: bool = True,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Fly a controller that runs on a board.

    Parameters
    ----------
    port
        A serial device, such as COM3, or a pyserial URL, such as socket://127.0.0.1:5760.
    paced
        Keep to the clock. Without it, the plant waits for each answer.
    baud
        Bits a second on a serial port.
    timeout
        Seconds of silence from the board that end the flight.
    out
        The folder for the record; by default a new one under runs.
    report
        Write report.html.
    """
    loaded = scenario_from(scenario, settings)
    with folder_for(loaded, out) as folder, progress_bar("Flying") as progress:
        link: dict[str, Any] = {"paced": paced, "baud": baud, "timeout": timeout}
        flight = hil(
            loaded, port, **link, out=folder, report=report, force=force, progress=progress
        )
    summary = flight.summary
    show(summary, lambda: "\n".join([*_link_lines(summary["link"]), describe(flight)]), as_json)
    return 0 if summary["outcome"] == "completed" else 1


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
