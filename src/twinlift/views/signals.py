"""A record's signals for plotting: an interval of time, its wingbeats and derived signals."""

import math
from functools import cached_property

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.schema import NED
from twinlift.sim.records.record import Record

_LEAST_ROWS_A_BEAT = 24
_MOST_NUMBERS_KEPT, _FEWEST_KEPT = 2_000_000, 10
"""If fewer signals than this would fit, none is kept."""
_SENSELESS = 1e30
"""A value this large is drawn as a gap, so that sums of squares stay finite."""


def setpoint_of(signal: str) -> str:
    return f"wanted.{signal.removeprefix('euler.')}"


class Signals:
    """The rows of a record between two times; by default, all."""

    def __init__(self, record: Record, between: tuple[float, float] | None = None) -> None:
        self.record, self.vehicle, time = record, record.scenario.vehicle, record["time"]
        start, end = between or (-math.inf, math.inf)
        self._rows = slice(np.searchsorted(time, start), np.searchsorted(time, end, "right"))
        self.time = time[self._rows]
        if not len(self.time):
            raise InputError(f"nothing was logged from {start:g} s to {end:g} s", "between")
        self._length = len(time)
        self._kept: dict[str, Array] = {}
        self.units = dict(record.units) | {"speed": "m/s"}
        for prefix in ("wanted.", "estimated."):
            if all(f"{prefix}velocity.{c}" in record for c in NED):
                self.units[f"{prefix}speed"] = "m/s"
        if "wanted.position.north" in record:
            self.units["position_error"] = "m"

    def __contains__(self, name: str) -> bool:
        return name in self.units

    def __getitem__(self, name: str) -> Array:
        """A report asks for some signals many times, so those of a short log are kept."""
        values = self._kept[name] if name in self._kept else self._read(name)
        if max(len(self._kept) + 1, _FEWEST_KEPT) * self._length <= _MOST_NUMBERS_KEPT:
            self._kept[name] = values
        return values

    def _read(self, name: str) -> Array:
        if name in self.record:
            return self._plottable(self.record[name][self._rows])
        if name == "position_error":
            parts = (self[f"position.{c}"] - self[f"wanted.position.{c}"] for c in NED)
        else:
            parts = (self[f"{name.removesuffix('speed')}velocity.{c}"] for c in NED)
        return np.sqrt(sum(part**2 for part in parts))

    def commanded(self, command: str) -> str:
        """The signal that follows a command. A propeller's command is its thrust in still air."""
        follower = str(self.vehicle.commands[command].actual)
        return (
            follower
            if self.units.get(follower) == self.units.get(f"command.{command}", 0)
            else command
        )

    def wanted(self, name: str) -> str:
        """The name that the command or the setpoint of a signal has, if it is logged."""
        return self._commands.get(name) or setpoint_of(name)

    @cached_property
    def _commands(self) -> dict[str, str]:
        return {self.commanded(name): f"command.{name}" for name in self.vehicle.commands}

    def at(self, name: str, rows: Array) -> Array:
        """A logged signal at a few rows."""
        if name in self._kept:
            return self._kept[name][rows]
        return self._plottable(self.record.at(name, self._rows.start + rows))

    def _plottable(self, values: Array) -> Array:
        diverged = self.record.summary["outcome"] == "diverged"
        return np.where(np.abs(values) < _SENSELESS, values, np.nan) if diverged else values

    @cached_property
    def cycles(self) -> Array:
        """The count of wingbeats at each row, with its fraction. It is zero if none is resolved."""
        if not (self.vehicle.periodic and (frequency := self.vehicle.frequency_command)):
            return np.zeros(len(self.time))
        turns = np.nan_to_num(self[self.vehicle.phase.name()]) / math.tau
        # The frequency tells how often the phase wrapped, even if the log skips whole beats.
        expected = np.nan_to_num(self[frequency.name][1:]) * np.diff(self.time)
        return turns + np.r_[0, np.cumsum(np.round(expected - np.diff(turns)))]

    @cached_property
    def beats(self) -> range:
        """The numbers of the wingbeats that were logged from start to end."""
        return range(math.ceil(self.cycles[0]), math.floor(self.cycles[-1] + 1e-6))

    def beat_rows(self, beat: int) -> Array:
        """The rows of one beat, in order of phase. A sparse log adds those of earlier beats."""
        first, end = np.searchsorted(self.cycles, [beat, beat + 1])
        first = max(0, min(first, end - _LEAST_ROWS_A_BEAT))
        rows = np.arange(first, min(max(end, _LEAST_ROWS_A_BEAT), len(self.time)))
        return rows[np.argsort(self.cycles[rows] % 1)]
