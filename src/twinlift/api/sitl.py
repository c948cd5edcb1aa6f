"""Fly a scenario under ArduPilot's own firmware."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from twinlift.api.flights import Flight, as_flight
from twinlift.api.scenarios import Source, engine_of, load
from twinlift.interop.ardupilot.autopilot import Autopilot
from twinlift.interop.ardupilot.frames import PORT
from twinlift.interop.ardupilot.preparation import FOLDER, Preparation
from twinlift.interop.ardupilot.process import find_binary
from twinlift.interop.ardupilot.session import own_firmware, users_firmware
from twinlift.interop.ardupilot.station import protocol
from twinlift.schema import Quantity
from twinlift.sim.flying import Progress
from twinlift.sim.records.copies import with_present_files
from twinlift.studies.flight import claim_run_folder, record_flight


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def sitl(
    scenario: Source,
    autopilot: str | Path | None = None,
    *,
    params: str | Path | None = None,
    port: int = PORT,
    timeout: float = 10.0,
    out: str | Path | None = None,
    report: bool = True,
    force: bool = False,
    progress: Progress | None = None,
    on_waiting: Callable[[str], None] = _tell,
) -> Flight:
    """Start the firmware `autopilot`, and fly the scenario's mission under it in lockstep.

    Without `autopilot`, wait on the UDP `port` for a firmware that the user starts. `on_waiting`
    is told how to start it. `params` is a parameter file to fly in place of the exported one.
    If the firmware is silent for `timeout` seconds, the flight ends and its log is kept.
    The firmware's own files are kept in the folder `ardupilot` under `out`.
    """
    protocol()
    timeout = Quantity("s", above=0).argument(timeout, "timeout")
    binary = None if autopilot is None else find_binary(autopilot)
    scenario = with_present_files(load(scenario))
    prepared = Preparation(scenario, None if params is None else Path(params), bool(binary))
    pilot = Autopilot(prepared, timeout)
    plan = prepared.plan(engine_of(prepared.scenario), pilot.external)
    with claim_run_folder(out, force) as folder, ExitStack() as stack:
        own = Path(folder.path if folder else stack.enter_context(TemporaryDirectory()), FOLDER)
        prepared.write(own, force)
        with (
            own_firmware(pilot, prepared, binary, own)
            if binary
            else users_firmware(pilot, prepared, port, own, on_waiting)
        ):
            record = record_flight(plan, folder, progress, pilot.conclude)
        return as_flight(record, report)
