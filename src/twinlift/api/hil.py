"""Fly a scenario under a controller that runs on a board."""

from pathlib import Path
from typing import Any

from twinlift.api.flights import Flight, as_flight, recorded_plan
from twinlift.api.scenarios import Source, load
from twinlift.interop.board.interface import Interface
from twinlift.interop.board.link import opened
from twinlift.interop.board.remote import Lockstep, Paced
from twinlift.sim.flying import Progress
from twinlift.sim.plan import plan_of
from twinlift.studies.flight import claim_run_folder, record_flight


def hil(
    scenario: Source,
    port: str,
    *,
    paced: bool = False,
    controller_only: bool = False,
    baud: int = 460_800,
    timeout: float = 3.0,
    out: str | Path | None = None,
    report: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> Flight:
    """Fly with the exported controller that is connected to `port`, a device or a pyserial URL.

    The simulation waits for each answer or, if `paced`, runs in real time. If the board is silent
    for `timeout` seconds, the flight ends and its log is kept. `summary["link"]` has the timing.
    `controller_only` is for a board that was exported so. It is sent estimates, not raw samples.
    """
    scenario = load(scenario)
    interface = Interface.of(plan_of(scenario), controller_only)
    with (
        claim_run_folder(out, force) as folder,
        opened(port, baud, timeout, interface.period / 10) as link,
    ):
        board = (Paced if paced else Lockstep)(link, interface)

        def add_link(summary: dict[str, Any]) -> None:
            summary["link"] = board.summary
            summary["notices"] += board.notices

        record = record_flight(recorded_plan(scenario, board.external), folder, progress, add_link)
        return as_flight(record, report)
