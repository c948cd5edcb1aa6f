"""Open-loop commands replayed from a log."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from twinlift.assembly import Assembly, Command
from twinlift.control.open_loop import Commands
from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array
from twinlift.kernel.arrays import filled_forward
from twinlift.parts.pwm import Pwm
from twinlift.readers.logs import Log, Source, open_log, sources
from twinlift.schema import DataFile, File, Quantity, Table, key

_CHANNEL = re.compile(r"(output|aux)\d+")


@dataclass(frozen=True, eq=False)
class Recording:
    """Commands against the time from the first of them. Each row holds until the next."""

    names: list[str]
    times: Array
    values: Array
    start: float
    """The time of the first row, on the log's clock."""
    settled: bool = False

    @property
    def hold(self) -> float:
        """The usual time for which a sample of a smoothly changing command is held, or zero."""
        changes = np.count_nonzero(np.diff(self.values, axis=0), axis=1) > 0
        gaps = np.diff(self.times)[1:][changes[1:] & changes[:-1]]
        return float(np.median(gaps)) if len(gaps) and not self.settled else 0.0

    def __call__(self, time: Array) -> Array:
        return self.values[np.searchsorted(self.times, time + 1e-9, side="right") - 1]


_logs: WeakValueDictionary[Any, Log] = WeakValueDictionary()
_recordings: WeakValueDictionary[Any, Recording] = WeakValueDictionary()
"""These caches keep a parsed file for as long as its log or recording is in use."""


def log_of(file: DataFile, select: str | None = None, axes: str | None = None) -> Log:
    log = _logs.get((file, select, axes)) or open_log(file.path, select, axes)
    _logs[file, select, axes] = log
    return log


def calibrated_outputs(
    log: Log, commands: Mapping[str, Command], parts: Mapping[str, Any]
) -> dict[str, Source]:
    """The commands that a scenario's `[pwm]` tables make of a log's outputs.

    The first table is that of `output1`, and so on, unless it is named after another output.
    """
    tables = [(n.removeprefix("pwm."), part) for n, part in parts.items() if isinstance(part, Pwm)]
    found = {}
    for number, (name, pwm) in enumerate(tables, 1):
        if source := log.find(name if _CHANNEL.fullmatch(name) else f"output{number}"):
            found[pwm.command] = calibrated(source, commands[pwm.command], pwm)
    return found


def calibrated(source: Source, command: Command, pwm: Pwm) -> Source:
    """A column of microseconds, as the command that gives those pulses."""
    points = [
        (round(1e6 * pulse, 6), Quantity(command.unit).read(value))
        for pulse, value in zip(pwm.pulses, pwm.values, strict=True)
    ]
    return Source(
        source.name, command.unit or None, calibration=tuple(sorted(dict(points).items()))
    )


class Replay(Table):
    file: File = key("A flight log, or a table with a time column. Each row holds until the next")
    columns: Commands = key(
        'Column for each command, or for `time`, if its name differs, as in "ESC, unit=us"', {}
    )
    settled: bool = key("Whether each row was logged at the end of its step", False)
    select: str | None = key("Flight of a blackbox log. The default is the longest", None)

    def sources(self, vehicle: Assembly) -> dict[str, Source]:
        """Where the log holds each command that it has, and its time if that has another name."""
        log, given = log_of(self.file, self.select), sources(self.columns, "replay.columns")
        commands = vehicle.commands
        for name in sorted(given.keys() - {"time", *commands}):
            cause = f"no such command. {suggestion(name, commands)}"
            raise InputError(cause, f"replay.columns.{name}")
        known = log.recognised([f"command.{name}" for name in commands])
        named = {name.removeprefix("command."): source for name, source in known.items()}
        named |= calibrated_outputs(log, commands, vehicle.parts)
        found = {n: log.find(f"command.{n}", n) for n in commands if n not in given}
        named |= {name: source for name, source in found.items() if source} | given
        if not named.keys() - {"time"}:
            cause = f"no column is named '{next(iter(commands), 'a command')}'"
            fix = "Name the column of each command in replay.columns"
            raise InputError(f"{cause}. Found: {log.listing}. {fix}", file=log.path)
        return named

    def curve(self, vehicle: Assembly) -> tuple[list[str], Recording]:
        """The commands that the log holds, and their values against time from its start."""
        units = vehicle.command_units
        pwm = [(name, part) for name, part in vehicle.parts.items() if isinstance(part, Pwm)]
        identity = self.file, repr((self.columns, self.settled, self.select, units, pwm))
        recording = _recordings.get(identity) or self._read(vehicle, units)
        _recordings[identity] = recording
        return recording.names, recording

    def _read(self, vehicle: Assembly, units: Mapping[str, str]) -> Recording:
        log = log_of(self.file, self.select)
        found = self.sources(vehicle)
        samples = log.sample(found, units, self.settled)
        for name, column in samples.values.items():
            if np.isnan(column).all():
                raise InputError(f"column '{found[name].name}' is empty", file=log.path)
        values = np.column_stack([filled_forward(column) for column in samples.values.values()])
        start = float(samples.starts[0])
        return Recording(list(samples.values), samples.starts - start, values, start, self.settled)
