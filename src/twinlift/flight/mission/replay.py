"""Open-loop commands replayed from a log."""

from collections.abc import Mapping

import numpy as np

from twinlift.assembly import Command
from twinlift.control.open_loop import Commands
from twinlift.errors import InputError, suggestion
from twinlift.flight.mission.paths import Curve
from twinlift.kernel import Array
from twinlift.readers.bench import Source, clock, sampled_times, settled_times, sources, table_of
from twinlift.schema import File, Table, key


class Replay(Table):
    file: File = key("A table with a time column; each row holds until the next")
    columns: Commands = key(
        'The column of a command or of `time`, where it has another name: "ESC, unit=us"', {}
    )
    settled: bool = key("Whether each row is the reading at the end of its step instead", False)

    def sources(self, commands: Mapping[str, Command]) -> dict[str, Source]:
        """Where the log holds its time, and each command that it has."""
        table, given = table_of(self.file), sources(self.columns, "replay.columns")
        for name in given.keys() - {"time", *commands}:
            cause = f"no such command. {suggestion(name, commands)}"
            raise InputError(cause, f"replay.columns.{name}")
        found = {n: table.find(f"command.{n}", n) for n in commands if n not in given}
        named = {name: Source(column.heading) for name, column in found.items() if column} | given
        if not named.keys() - {"time"}:
            table.column(*commands or ["a command"])
        return named | {"time": clock(table, given.get("time"))}

    def curve(self, commands: Mapping[str, Command]) -> tuple[list[str], Curve]:
        """The commands that the log holds, and their values against time from its start."""
        table, found = table_of(self.file), self.sources(commands)
        if self.settled:
            starts, rows = settled_times(table, found.pop("time"))[0], np.arange(len(table))
        else:
            starts, rows = sampled_times(table, found.pop("time"))
        columns = [source.read(table, commands[n].unit)[rows] for n, source in found.items()]
        for source, column in zip(found.values(), columns, strict=True):
            if np.isnan(column).all():
                raise InputError(f"column '{source.name}' is empty", file=table.path)
        values, times = np.column_stack(list(map(_filled, columns))), starts - starts[0]

        def held(t: Array) -> Array:
            return values[np.searchsorted(times, t + 1e-9, side="right") - 1]

        return list(found), held


def _filled(values: Array) -> Array:
    """Each gap holds the value before it; one at the top holds the first."""
    known = ~np.isnan(values)
    return values[known][np.maximum(np.cumsum(known) - 1, 0)]
