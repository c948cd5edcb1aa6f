"""Fly a scenario under a controller that runs on a board."""

from pathlib import Path

from twinlift.api.flights import Flight, claim_folder, simulate
from twinlift.api.scenarios import Source, load
from twinlift.bridges.board.interface import Interface
from twinlift.bridges.board.link import opened
from twinlift.bridges.board.remote import Lockstep, Paced
from twinlift.errors import InputError
from twinlift.flight.flying import Progress
from twinlift.flight.plan import plan_of

BAUD, TIMEOUT, LONGEST_TIMEOUT = 460_800, 3.0, 3600.0


def hil(
    scenario: Source,
    port: str,
    *,
    paced: bool = False,
    baud: int = BAUD,
    timeout: float = TIMEOUT,
    out: str | Path | None = None,
    report: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> Flight:
    """Fly against the exported controller at the far end of `port`, a device or pyserial URL.

    The plant waits for each answer or, if `paced`, keeps to the clock. A board that is silent for
    `timeout` seconds ends the flight, which keeps its log. `summary["link"]` has the timing.
    """
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise InputError(f"give seconds above 0, and at most {LONGEST_TIMEOUT:g}", "--timeout")
    if baud <= 0:
        raise InputError("must be above 0", "--baud")
    scenario = load(scenario)
    interface = Interface.of(plan_of(scenario))
    if out is not None:
        claim_folder(out, force)
    with opened(port, baud, timeout, patience=interface.period / 10) as link:
        board = (Paced if paced else Lockstep)(link, interface)
        # The log stays in memory, since a write to disk would cost deadlines.
        flight = simulate(scenario, controller=board.external, progress=progress)
    flight.summary["link"] = board.summary
    flight.summary["notices"] += board.notices
    if out is not None:
        flight.save(out, report=report, force=force)
    return flight
