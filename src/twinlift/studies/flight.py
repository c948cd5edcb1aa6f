"""One recorded flight: fly a plan into memory or a folder, then diagnose what it logged."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from twinlift.errors import TwinliftError
from twinlift.scenario.scenario import Scenario
from twinlift.sim.engine import NATIVE, Engine
from twinlift.sim.flying import Progress, fly
from twinlift.sim.interrupts import deferred_interrupt, termination_as_interrupt
from twinlift.sim.log import Log
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.records.copies import Copies
from twinlift.sim.records.record import OTHER_CONTROLLER, Record, columns_of, provenance

if TYPE_CHECKING:
    from twinlift.sim.records.folder import Folder


@runtime_checkable
class StagedProgress(Protocol):
    """A `Progress` that can also show the work which follows the flight."""

    def next_stage(self, label: str) -> Progress: ...


@contextmanager
def claim_run_folder(out: str | Path | None, force: bool) -> Iterator["Folder | None"]:
    """Lock the folder of a run, if it has one, until its record is complete."""
    if out is None:
        yield None
        return
    from twinlift.sim.records import folder, storage  # A flight in memory needs no pyarrow.

    with termination_as_interrupt(then_exit=True), folder.locked(out) as held:
        held.claim(storage.NAMES, force)
        yield held


def record_flight(
    plan: Plan,
    folder: "Folder | None",
    progress: Progress | None = None,
    extend_summary: Callable[[dict[str, Any]], None] = lambda _: None,
    diagnosed: bool = True,
) -> Record:
    """Fly a plan and diagnose it. With a claimed folder, the log streams to disk."""
    scenario, copies = plan.scenario, Copies()
    about = provenance(scenario, plan, copies)
    units, rows = plan.units, plan.timing.most_rows
    notices = dict(scenario.document.notices)
    if plan.external:
        notices.pop(OTHER_CONTROLLER, None)

    def completed(summary: dict[str, Any]) -> dict[str, Any]:
        summary["notices"] += [{"key": key, "message": text} for key, text in notices.items()]
        extend_summary(summary)
        return summary

    if folder is None:
        with scenario.naming_files():
            log = Log(len(units), rows)
        summary = completed(fly(plan, log, progress))
        record = Record(units, summary, about, columns_of(log.rows, units), scenario, copies=copies)
        _diagnose(record, plan, progress, diagnosed)
        return record

    from twinlift.sim.records import storage
    from twinlift.sim.records.recorder import Recorder

    with (
        scenario.naming_files(),
        Recorder(folder, scenario, units, rows, about, copies) as recorder,
    ):
        summary = completed(fly(plan, recorder.log, progress, recorder.checkpoint))
        with deferred_interrupt() as interrupted:
            recorder.finish(summary)
            record = storage.read(folder.path)
    try:
        if interrupted.is_set():
            raise KeyboardInterrupt
        record.known_scenario = scenario
        _diagnose(record, plan, progress, diagnosed)
    finally:
        storage.write_summary(record, folder.path)
    return record


def diagnose_scenario(scenario: Scenario, engine: Engine = NATIVE) -> list[dict[str, Any]]:
    """Fly a scenario, such as a run of a sweep, and return its summary's `diagnosis`."""
    summary = record_flight(plan_of(scenario, engine, recorded=True), None).summary
    if summary["outcome"] == "interrupted" or not (summary["success"] or summary["diagnosis"]):
        raise KeyboardInterrupt  # The caller's work must stop too.
    return list(summary["diagnosis"])


def _diagnose(record: Record, plan: Plan, progress: Progress | None, wanted: bool) -> None:
    """Ctrl-C ends the search for a cause, and the flight is kept without a diagnosis."""
    record.summary["diagnosis"] = []
    if not (wanted and record.summary["failures"]):
        return
    from twinlift.studies.diagnosis import UNKNOWN, diagnose, under_own_controller

    stage = progress.next_stage("Diagnosing") if isinstance(progress, StagedProgress) else None
    with deferred_interrupt() as interrupted:
        found = diagnose(record, plan, stage, interrupted)
        if [one.kind for one in found] == [UNKNOWN] and _firmware_flew_mission(record, plan):
            with suppress(TwinliftError):
                own = record_flight(plan_of(plan.scenario, plan.loop.engine, recorded=True), None)
                found = [under_own_controller(found[0], own)]
    record.summary["diagnosis"] = [] if interrupted.is_set() else [asdict(one) for one in found]


def _firmware_flew_mission(record: Record, plan: Plan) -> bool:
    """Whether it did so to the end, and the scenario has a controller that could do the same."""
    summary = record.summary
    managed = "autopilot" in summary and "landing_error" in summary
    return managed and summary["outcome"] != "interrupted" and plan.scenario.control.closed_loop
