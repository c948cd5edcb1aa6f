"""One bench test: what was measured, and the scenario that repeats it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.assembly import CommandRole
from twinlift.assembly.failures import Failures
from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError, blaming
from twinlift.kernel import Array
from twinlift.readers.logs import Log, Samples, Source, TableLog, sources
from twinlift.scenario.mission.replay import Recording, Replay, log_of
from twinlift.scenario.scenario import Scenario
from twinlift.schema import DataFile
from twinlift.sim.variants import written
from twinlift.studies.compare.beats import count_beats
from twinlift.studies.compare.columns import chosen, columns_of
from twinlift.studies.compare.trace import PHASE, Trace


@dataclass(frozen=True)
class LogOptions:
    """How to read the logs."""

    columns: Mapping[str, str]
    """The column of each signal, in the form that `Source.parse` takes."""
    between: tuple[float, float] | None
    offset: float | None
    replay: bool
    """Whether the scenario may be changed to follow a log's commands."""
    only: Sequence[str]
    """Patterns for the signals to compare. Without any, all that the log holds are compared."""
    select: str | None
    axes: str | None
    """`select` and `axes` are passed to `open_log`."""


@dataclass(frozen=True)
class LogInfo:
    """What is reported of a log's file. The file's own table is too large to keep."""

    path: Path
    kind: str
    rows: int
    headings: Mapping[str, str]
    """The column heading of each compared signal."""
    replayed: Sequence[str]
    unused: Sequence[str]
    notes: Sequence[str]


@dataclass(frozen=True)
class Case:
    origin: LogInfo
    scenario: Scenario
    measured: Trace
    recording: Recording | None = None
    """The replayed commands. While they are held here, no flight reads the file again."""
    offset: float | None = None
    """The log's time at the start of the run, where that is known."""
    offset_fixed: bool = False
    """Whether a fit must not change that offset."""
    beats: Array | None = None
    """On a steady stand: the wingbeats so far at each row, counted from the log itself."""
    averaged: Sequence[str] = ()
    """The signals whose rows are means, each over `row_interval` seconds."""
    row_interval: float = 0.0

    @property
    def frequency(self) -> float | None:
        """The measured wingbeat frequency, in Hz."""
        if self.beats is None:
            return None
        return float(np.ptp(self.beats) / np.ptp(self.measured.time))


def case_of(path: Path, scenario: Scenario, units: Mapping[str, str], options: LogOptions) -> Case:
    """Read a log of the signals that `units` names."""
    with blaming():
        file = DataFile.read(path)
    log, given = log_of(file, options.select, options.axes), sources(options.columns, "--map")
    named = columns_of(log, scenario, units, given)
    leg, replay = _replay_of(file, log, scenario, named, options)
    commands = replay.sources(scenario.vehicle) if replay else {}
    timer = commands.pop("time", None) or named.get("time")

    replayed = set(map(log.heading, commands.values()))
    signals = {
        name: source
        for name, source in named.items()
        if name not in ("time", PHASE) and log.heading(source) not in replayed
    }
    signals = chosen(signals, options.only)
    clock, settled = {"time": timer} if timer else {}, bool(replay and replay.settled)
    measured = _measured(log, log.sample(signals | clock, units, settled), given)

    headings = {name: log.heading(signals[name]) for name in measured.values}
    timer = timer or log.find("time", "t")
    used = {
        *headings.values(),
        *replayed,
        timer and isinstance(log, TableLog) and log.heading(timer),
    }
    unused, notes = [heading for heading in log.headings if heading not in used], list(log.notes)
    if not (commands or scenario.control.closed_loop) and options.replay and log.find("output1"):
        notes.append(
            "Its outputs were not replayed. Describe them in [pwm] tables, "
            "or pair each with --map command.NAME=output1."
        )
    names = [f"command.{name}" for name in commands]
    origin = LogInfo(path, log.kind, len(measured.time), headings, names, unused, notes)
    case = Case(origin, scenario, _between(measured, options.between, path))
    if replay:
        case = _replaying(case, leg, replay, options.replay)
    if options.offset is not None:
        case = replace(case, offset=options.offset, offset_fixed=True)
    return _with_beats(case, options.replay) if _beats_steadily(case.scenario) else case


def _replay_of(
    file: DataFile, log: Log, scenario: Scenario, named: Mapping[str, Source], options: LogOptions
) -> tuple[int | None, Replay | None]:
    """The replay of this log's commands, if it has any, and the scenario's leg that holds it."""
    legs = [(index, leg.replay) for index, leg in enumerate(scenario.mission) if leg.replay]
    for index, own in legs:
        if own.file.digest == file.digest and options.select in (None, own.select):
            return index, own
    if scenario.control.closed_loop or not options.replay:
        return None, None
    leg, model = legs[0] if legs else (None, None)
    columns = {
        name.removeprefix("command."): str(source)
        for name, source in named.items()
        if name.startswith("command.") or name == "time"
    }
    if model:
        own_sources = sources(model.columns, "replay.columns")
        kept = {n: model.columns[n] for n, s in own_sources.items() if log.find(s.name)}
        # The leg's own pairs give way to --map and to a command's own name, but not to a guess.
        guessed = log.recognised([f"command.{name}" for name in scenario.vehicle.commands])
        for name in guessed.keys() - options.columns.keys():
            if name.removeprefix("command.") in kept:
                columns.pop(name.removeprefix("command."), None)
        columns = kept | columns
    if not columns.keys() - {"time"}:
        return None, None
    table = {"file": file.path, "columns": columns, "select": options.select}
    return leg, Replay.model_validate(table | {"settled": model.settled if model else log.settled})


def _replaying(case: Case, leg: int | None, replay: Replay, may_change: bool) -> Case:
    """The case with its own commands, from rest at the first of them to the end of the log."""
    scenario, commands = case.scenario, case.scenario.vehicle.commands
    names, recording = replay.curve(scenario.vehicle)
    at, start, values = (
        0.0 if leg is None else scenario.mission[leg].at or 0.0,
        recording.start,
        recording.values,
    )
    timed = replace(case, recording=recording, offset=start - at, offset_fixed=replay.settled)
    if not may_change:
        return timed
    first = {n: written(v, commands[n].unit) for n, v in zip(names, values[0], strict=True)}
    changes: dict[str, Any] = {} if at else {f"control.commands.{n}": first[n] for n in first}
    if leg is None and not np.ptp(values, axis=0).any():  # Steady commands tell no time.
        return replace(case, scenario=scenario.changed(changes | {"mission": []}))
    table = {"file": replay.file.path, "columns": replay.columns, "settled": replay.settled}
    table |= {"select": replay.select} if replay.select else {}
    if leg is None:
        changes["mission"] = [{"at": 0, "replay": table}]
    else:
        changes[f"mission.{leg}.replay"] = table
    changes["run.duration"] = at + max(case.measured.time[-1] - start, 1e-6)
    return replace(timed, scenario=scenario.changed(changes))


def _measured(log: Log, samples: Samples, given: Mapping[str, Source]) -> Trace:
    """A sensor that is not fitted leaves an empty column, which is passed over unless asked for."""
    values = samples.values
    for name in [name for name in values if np.isnan(values[name]).all()]:
        if name in given:
            raise InputError(f"column '{given[name].name}' is empty", file=log.path)
        del values[name]
    if not values:
        cause = "no column has the name of a signal. Pair them with --map SIGNAL=COLUMN"
        raise InputError(f"{cause}. Found: {log.listing}", file=log.path)
    return Trace.of(samples.time, values)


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
    vehicle = scenario.vehicle
    changing = scenario.mission or vehicle.shared(Failures).planned or scenario.control.closed_loop
    return not (vehicle.floating or vehicle.pivoted or changing) and bool(_frequency(scenario))


def _frequency(scenario: Scenario) -> float:
    """The commanded frequency of the wingbeat, or zero if there is none."""
    vehicle, command = scenario.vehicle, scenario.vehicle.frequency_command
    given = read_commands(getattr(scenario.control, "commands", {}), vehicle, "")
    return (
        vehicle.within_limits(given)[command.name] if command and given.get(command.name) else 0.0
    )


def _with_beats(case: Case, may_change: bool) -> Case:
    """The case in its steady beats alone, to be flown at the frequency that they show."""
    beats, steady = count_beats(case.measured, _frequency(case.scenario))
    case = replace(case, measured=case.measured.rows(steady), beats=beats[steady])
    if not may_change:
        return case
    names = case.scenario.vehicle.commands_with(CommandRole.FREQUENCY)
    changes = {f"control.commands.{name}": case.frequency for name in names}
    return replace(case, scenario=case.scenario.changed(changes))
