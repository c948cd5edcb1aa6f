"""Open-loop commands replayed from a log."""

from collections.abc import Mapping

import numpy as np

from twinlift.assembly import Command
from twinlift.control.open_loop import Commands
from twinlift.errors import InputError, suggestion
from twinlift.flight.mission.paths import Curve, rising_times
from twinlift.kernel import Array
from twinlift.readers.table import DataTable
from twinlift.schema import File, Table, key


class Replay(Table):
    file: File = key("A table with a time column; each row holds until the next")
    columns: Commands = key("The column of each command, where it has another name", {})

    def curve(self, commands: Mapping[str, Command]) -> tuple[list[str], Curve]:
        """The commands that the log holds, and their values against time."""
        table = DataTable(self.file.path)
        for name in self.columns.keys() - commands.keys():
            raise InputError(f"no such command. {suggestion(name, commands)}", f"columns.{name}")
        found = {name: table.find(f"command.{name}", name) for name in commands}
        found |= {name: table.column(str(heading)) for name, heading in self.columns.items()}
        columns = {name: column for name, column in found.items() if column}
        if not columns:
            table.column(*commands or ["a command"])
        times = rising_times(table)
        values = np.column_stack([table.quantity(c, commands[n].unit) for n, c in columns.items()])

        def held(t: Array) -> Array:
            return values[np.maximum(np.searchsorted(times, t + 1e-9, side="right") - 1, 0)]

        return list(columns), held
