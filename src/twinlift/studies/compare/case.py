"""One bench test: what was measured, and the scenario that repeats it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError, blaming, suggestion
from twinlift.flight.mission.replay import Replay
from twinlift.flight.scenario import Scenario
from twinlift.flight.variants import written
from twinlift.kernel import Array
from twinlift.readers.bench import Source, clock, sampled_times, settled_times, sources, table_of
from twinlift.readers.table import DataTable
from twinlift.schema import DataFile
from twinlift.studies.compare.beats import count_beats
from twinlift.studies.compare.trace import PHASE, Trace

_FREQUENCY = "wingbeat.frequency"


@dataclass(frozen=True)
class Reading:
    """How to read the logs."""

    columns: Mapping[str, str]
    """Where each signal is, as `Source.parse` takes it."""
    between: tuple[float, float] | None = None
    offset: float | None = None
    replay: bool = True
    """Whether the scenario may be changed to follow a log's commands."""


@dataclass(frozen=True)
class Case:
    table: DataTable
    scenario: Scenario
    measured: Trace
    sources: Mapping[str, Source]
    """Of the time, the compared signals and the replayed commands."""
    offset: float | None = None
    """What the log's clock reads as the run begins, where that is known."""
    pinned: bool = False
    """Whether a fit must leave that offset alone."""
    beats: Array | None = None
    """On a steady stand: the wingbeats so far at each row, counted from the log itself."""

    @property
    def frequency(self) -> float | None:
        """Of the measured wingbeat."""
        if self.beats is None:
            return None
        return float(np.ptp(self.beats) / np.ptp(self.measured.time))


def case_of(path: Path, scenario: Scenario, units: Mapping[str, str], reading: Reading) -> Case:
    """Read a log of the signals that `units` names."""
    with blaming():
        file = DataFile.read(path)
    table, given = table_of(file), sources(reading.columns, "--map")
    for name in given.keys() - units.keys():
        raise InputError(f"no signal is named '{name}'. {suggestion(name, units)}", "--map")
    found = {name: table.find(name) for name in units if name not in given}
    named = {name: Source(column.heading) for name, column in found.items() if column} | given

    leg, replay = _replay_of(file, scenario, named, reading)
    commands = replay.sources(scenario.vehicle.commands) if replay else {}
    timer = commands.pop("time", None) or clock(table, named.get("time"))
    settled = bool(replay and replay.settled)
    if settled:
        times, rows = settled_times(table, timer)[1], np.arange(len(table))
    else:
        times, rows = sampled_times(table, timer)

    replayed = {source.column(table) for source in commands.values()}
    signals = {
        name: source
        for name, source in named.items()
        if name not in ("time", PHASE) and source.column(table) not in replayed
    }
    measured = _measured(table, signals, units, given, times, rows)
    used = {"time": timer, **{name: signals[name] for name in measured.values}}
    used |= {f"command.{name}": source for name, source in commands.items()}
    case = Case(table, scenario, _between(measured, reading.between, path), used)
    if replay:
        case = _replaying(case, leg, replay, times, reading.replay)
    if reading.offset is not None:
        case = replace(case, offset=reading.offset, pinned=True)
    return _with_beats(case, reading.replay) if _beats_steadily(case.scenario) else case


def _replay_of(
    file: DataFile, scenario: Scenario, named: Mapping[str, Source], reading: Reading
) -> tuple[int | None, Replay | None]:
    """The replay of this log's commands, if it has any, and the scenario's leg that holds it."""
    legs = [(index, leg.replay) for index, leg in enumerate(scenario.mission) if leg.replay]
    for index, own in legs:
        if own.file.digest == file.digest:
            return index, own
    if scenario.control.closed_loop or not reading.replay:
        return None, None
    leg, model = legs[0] if legs else (None, None)
    columns = {
        name.removeprefix("command."): reading.columns.get(name, source.name)
        for name, source in named.items()
        if name.startswith("command.") or name == "time"
    }
    if model:
        own_sources, table = sources(model.columns, "replay.columns"), table_of(file)
        kept = {n: model.columns[n] for n, s in own_sources.items() if table.find(s.name)}
        columns = kept | columns
    if not columns.keys() - {"time"}:
        return None, None
    settled = bool(model and model.settled)
    return leg, Replay.model_validate({"file": file.path, "columns": columns, "settled": settled})


def _replaying(case: Case, leg: int | None, replay: Replay, times: Array, refly: bool) -> Case:
    """The case with its own commands, from rest at the first of them to the end of the log."""
    scenario, commands = case.scenario, case.scenario.vehicle.commands
    at, start = 0.0 if leg is None else scenario.mission[leg].at, 0 if replay.settled else times[0]
    timed = replace(case, offset=start - at, pinned=replay.settled)
    if not refly:
        return timed
    names, curve = replay.curve(commands)
    values = curve(times - start)
    first = {n: written(v, commands[n].unit) for n, v in zip(names, values[0], strict=True)}
    changes: dict[str, Any] = {} if at else {f"control.commands.{n}": first[n] for n in first}
    if leg is None and not np.ptp(values, axis=0).any():  # Steady commands tell no time.
        return replace(case, scenario=scenario.changed(changes | {"mission": []}))
    table = {"file": replay.file.path, "columns": replay.columns, "settled": replay.settled}
    if leg is None:
        changes["mission"] = [{"at": 0, "replay": table}]
    else:
        changes[f"mission.{leg}.replay"] = table
    changes["run.duration"] = at + max(case.measured.time[-1] - start, 1e-6)
    return replace(timed, scenario=scenario.changed(changes))


def _measured(
    table: DataTable,
    signals: Mapping[str, Source],
    units: Mapping[str, str],
    given: Mapping[str, Source],
    times: Array,
    rows: Array,
) -> Trace:
    """A sensor that is not fitted leaves an empty column, which is passed over unless asked for."""
    values = {name: source.read(table, units[name])[rows] for name, source in signals.items()}
    for name in [name for name in values if np.isnan(values[name]).all()]:
        if name in given:
            raise InputError(f"column '{given[name].name}' is empty", file=table.path)
        del values[name]
    if not values:
        cause = "no column has the name of a signal. Pair them with --map SIGNAL=COLUMN"
        raise InputError(f"{cause}. Found: {table.listing}", file=table.path)
    return Trace.of(times, values)


def _between(measured: Trace, between: tuple[float, float] | None, path: Path) -> Trace:
    if between is None:
        return measured
    kept = measured.rows((between[0] <= measured.time) & (measured.time <= between[1]))
    if len(np.unique(kept.time)) < 2:
        span = f"the log runs from {measured.time[0]:.10g} to {measured.time[-1]:.10g} s"
        raise InputError(f"fewer than two rows lie there: {span}", "--between", path)
    return kept


def _beats_steadily(scenario: Scenario) -> bool:
    """Whether every wingbeat is like the last, once the first few are over."""
    changing = scenario.mission or any(part.startswith("faults.") for part in scenario.parts)
    if changing or scenario.control.closed_loop or _FREQUENCY not in scenario.vehicle.commands:
        return False
    body: Any = scenario.parts["body"]
    return bool(body.fixed and not body.free and _frequency(scenario))


def _frequency(scenario: Scenario) -> float:
    given = read_commands(getattr(scenario.control, "commands", {}), scenario.vehicle, "")
    return scenario.vehicle.within_limits(given)[_FREQUENCY] if given.get(_FREQUENCY) else 0.0


def _with_beats(case: Case, refly: bool) -> Case:
    """The case in its steady beats alone, to be flown at the frequency that they show."""
    beats, steady = count_beats(case.measured, _frequency(case.scenario))
    case = replace(case, measured=case.measured.rows(steady), beats=beats[steady])
    if not refly:
        return case
    changes = {f"control.commands.{_FREQUENCY}": case.frequency}
    return replace(case, scenario=case.scenario.changed(changes))
