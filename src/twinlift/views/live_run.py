"""A flight that takes new legs and a new wind as it goes, and can be flown again into a record."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import casadi as ca
import numpy as np

from twinlift.control import Law
from twinlift.control.guidance.block import guidance_of
from twinlift.control.guidance.tables import LAND, RETURN, Kind, LegRow, Segment
from twinlift.control.setpoints import GUIDED, SETPOINTS
from twinlift.kernel import Array, Struct
from twinlift.parts.air import WIND
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.mission import Leg
from twinlift.scenario.scenario import Scenario
from twinlift.schema import NED
from twinlift.sim.engine import Engine
from twinlift.sim.flying import Flyer
from twinlift.sim.log import Log
from twinlift.sim.loop import Loop, Observer
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.records import storage
from twinlift.sim.records.copies import Copies
from twinlift.sim.records.folder import Folder
from twinlift.sim.records.loading import read_scenario
from twinlift.sim.records.record import Record, provenance
from twinlift.sim.records.recorder import Recorder
from twinlift.sim.row_means import would_alias
from twinlift.sim.timing import timing_of
from twinlift.sim.verdict.events import EventFlags, entry, rounded
from twinlift.sim.verdict.observers import judges
from twinlift.sim.verdict.progress import END_TIME

CHUNK = 2000
"""In steps."""
_KEPT_ROWS = 1000
"""Enough for several wingbeats."""
_LEG, _BEGUN = "control.guidance.leg", "control.guidance.leg.begun"


def live_plan(scenario: Scenario, engine: Engine) -> Plan:
    """The plan of `run`, with the wind as a parameter, and a way to take over from guidance."""
    plan, closed_loop = plan_of(scenario, engine), scenario.control.closed_loop
    if plan.on_board:
        plan = _with_pilot_leg(plan)
    if not closed_loop and not scenario.run.step:
        start, commands = plan.start.state, plan.mission.commands
        share = plan.loop.engine.step_share
        plan = replace(plan, timing=timing_of(scenario, start, commands, True, share))
    observers = (*judges(scenario, plan.start, closed_loop), EventFlags)
    row_means = would_alias(scenario, plan.timing)
    loop = _windy_loop(scenario.vehicle, plan.law, engine, observers, row_means)
    return replace(plan, loop=loop)


@kept
def _windy_loop(
    stated: Vehicle, law: Law, engine: Engine, observers: tuple[Observer, ...], row_means: bool
) -> Loop:
    wind = Struct()
    blowing = ca.vertsplit(wind.vector("air.wind", NED))
    air = stated.parts["air"].model_copy(update={"wind": blowing})
    vehicle = Vehicle({**stated.parts, "air": air}, stated)
    return Loop(vehicle, law, engine.for_vehicle(vehicle), observers, row_means, wind)


def _with_pilot_leg(plan: Plan) -> Plan:
    """Guidance gets a last leg, which passes the user's setpoints on. Its failsafes still watch."""
    board = plan.on_board
    assert board
    design = replace(board.design, kinds=board.design.kinds | {Kind.TIMETABLE})
    block = guidance_of(plan.scenario.nominal.vehicle, design)
    law = plan.law
    if block is not board.block:
        law = copy(law)
        law.guidance = block
    rows = {
        LegRow.TABLE: LegRow.table([LegRow(segment=len(board.tables[Segment.TABLE]), waits=0)]),
        Segment.TABLE: Segment.table([Segment(kind=Kind.TIMETABLE, last=1)]),
    }
    tables = {name: np.vstack([board.tables[name], row]) for name, row in rows.items()}
    board = replace(board, block=block, design=design, tables=tables)
    return replace(plan, law=law, on_board=board)


class LiveRun:
    """It keeps only its latest rows, and what the user did. That is enough to fly it again."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.mission, self.flyer = plan, plan.mission, Flyer(plan)
        self.columns = {name: i for i, name in enumerate(plan.loop.signals)}
        self.recent = np.empty((0, len(self.columns)))
        self.legs: list[tuple[dict[str, Any], str]] = []
        """The user's legs, each as its table and in words."""
        self._writes: list[tuple[int, str, float]] = []
        """The step, slot and value of each change that was made to the loop's memory."""
        self._wind_events: list[dict[str, Any]] = []
        self._log = Log(len(self.columns), 1, self._keep)
        air: Any = plan.scenario.parts["air"]
        for name, value in zip(WIND, air.wind, strict=True):
            self._write(f"parameter.{name}", value)
        if END_TIME in plan.loop.memory:
            self.flyer[END_TIME] = math.inf

    def _keep(self, rows: Array) -> None:
        self.recent = np.vstack([self.recent, rows[-_KEPT_ROWS:]])[-_KEPT_ROWS:]

    def _write(self, slot: str, value: float) -> None:
        self.flyer[slot] = value
        self._writes.append((self.flyer.steps, slot, value))

    @property
    def time(self) -> float:
        return self.flyer.steps * self.plan.timing.step

    def fly(self, steps: int) -> None:
        if steps and not self.flyer.ended:
            self.flyer.fly(steps, self._log, self.mission.sample)

    def named(self, row: Array) -> dict[str, float]:
        return dict(zip(self.columns, np.nan_to_num(row, posinf=0, neginf=0).tolist(), strict=True))

    def now(self) -> dict[str, float]:
        """Every signal, and the mean wind."""
        winds = {name: float(self.flyer[f"parameter.{name}"][0]) for name in WIND}
        return self.named(self.flyer.read("log")[0]) | winds

    def setpoints(self, now: Mapping[str, float]) -> dict[str, float]:
        """What the controller is being asked for or, with none, each `command.NAME`."""
        names = [*SETPOINTS, *(f"command.{name}" for name in self.plan.loop.vehicle.commands)]
        row = self.mission.sample(np.array([self.time]), names)[0].tolist()
        asked = dict(zip(names, row, strict=True))
        if self.plan.on_board and self.flyer.steps and self.in_control != "you":
            asked |= {name: now[GUIDED + name] for name in SETPOINTS}
        return asked

    @property
    def in_control(self) -> str:
        if self.plan.on_board and self.flyer[_LEG][0] in (RETURN, LAND):
            return "failsafe"
        return "you" if self.legs else "mission"

    def set_wind(self, name: str, value: float) -> None:
        self._write(f"parameter.{name}", value)
        text = f"The wind was set to {value:.4g} m/s toward {name.rpartition('.')[2]}."
        self._wind_events.append(entry(self.time, "wind", text, "air.wind"))

    def begin(self, table: Mapping[str, Any], words: str) -> None:
        """Begin a leg now, in place of the rest of the mission or of a failsafe."""
        if self.plan.on_board and self.in_control != "you":
            # Guidance chooses its own first leg at its first tick.
            self.fly(0 if self.flyer.steps else 1)
            self._write(_LEG, len(self.plan.tables[LegRow.TABLE]) - 1)
            self._write(_BEGUN, 0)
        table = {"at": rounded(self.time), **table}
        self.mission = self.mission.cut_short_by(Leg.model_validate(table))
        self.legs.append((table, words))

    def summary(self) -> dict[str, Any]:
        """That of the flight so far."""
        return self._so_far()[0]

    def _so_far(self) -> tuple[dict[str, Any], int]:
        return self._with_user(self.flyer.summary(self.flyer.ending(), self._log.last_row))

    def _with_user(self, summary: dict[str, Any]) -> tuple[dict[str, Any], int]:
        """The summary with the user's events, and how many legs of the mission were kept."""
        events, retained = summary["events"], len(self.plan.scenario.mission)
        if self.legs:
            taken_at = self.legs[0][0]["at"]
            events = [e for e in events if e["kind"] != "leg" or e["time"] <= taken_at]
            begun = [int(e["key"].partition(".")[2]) for e in events if e["kind"] == "leg"]
            retained = max(begun, default=-1) + 1
        by_hand = [
            entry(table["at"], "leg", f"Leg {index} began, by hand: {words}.", f"mission.{index}")
            for index, (table, words) in enumerate(self.legs, retained)
        ]
        events = sorted([*events, *by_hand, *self._wind_events], key=lambda event: event["time"])
        return summary | {"events": events}, retained

    def _as_scenario(self) -> Scenario:
        """The scenario whose mission and duration are those that were flown."""
        scenario = self.plan.scenario
        changes: dict[str, Any] = {"run.duration": rounded(self.time)}
        if self.legs:
            _, retained = self._so_far()
            legs = scenario.document.data.get("mission", [])[:retained]
            changes["mission"] = [*legs, *(table for table, _ in self.legs)]
        if self._wind_events and self.plan.loop.vehicle.turbulence_W is None:
            # A replay takes the wind from the log only if the scenario has turbulence.
            changes["air.turbulence.intensity"] = 0
        return read_scenario(scenario, changes)

    def record(self, folder: Folder) -> Record:
        """Fly it again from the start, with the same inputs, into a folder that was claimed."""
        scenario, copies, steps = self._as_scenario(), Copies(), self.flyer.steps
        plan = replace(self.plan, timing=replace(self.plan.timing, steps=steps))
        about = provenance(scenario, replace(plan, scenario=scenario), copies)
        units, rows, flyer = plan.units, plan.timing.most_rows, Flyer(plan)
        with Recorder(folder, scenario, units, rows, about, copies) as recorder:

            def fly_until(end: int) -> None:
                for count in flyer.chunks(CHUNK, end) if end else ():
                    flyer.fly(count, recorder.log, self.mission.sample)
                    recorder.checkpoint(flyer)

            for step, slot, value in self._writes:
                fly_until(step)
                flyer[slot] = value
            fly_until(steps)
            summary, _ = self._with_user(flyer.finish(recorder.log, flyer.ending()))
            if self._wind_events:
                text = "the wind was changed by hand. The log holds that, and the scenario does not"
                summary["notices"].append({"key": "air.wind", "message": text})
            recorder.finish(summary | {"diagnosis": []})
        record = storage.read(folder.path)
        record.known_scenario = scenario
        storage.write_summary(record, folder.path)
        return record
