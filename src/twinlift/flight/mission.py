"""The mission: setpoints against time."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np

from twinlift.assembly.assembly import NED
from twinlift.control.open_loop import Commands, read_commands
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Quantity, Table, Triple, Vector, key, require

SETPOINTS = {
    **{f"position.{c}": "m" for c in NED},
    **{f"velocity.{c}": "m/s" for c in NED},
    **{f"acceleration.{c}": "m/s^2" for c in NED},
    "holds_position": "",
    "heading": "rad",
}
"""What a controller may ask of the mission, with units. There is also `command.NAME`."""


class Leg(Table):
    """One `[[mission]]` entry. It holds until the next; before the first, the start is held."""

    at: Annotated[float, Quantity("s", at_least=0)] = key("When the leg begins")
    position: Annotated[Triple | None, Vector("m")] = key("Go here: north, east, down", None)
    velocity: Annotated[Triple | None, Vector("m/s")] = key("Fly at this velocity", None)
    commands: Commands | None = key("Open-loop commands; the others hold", None)

    def model_post_init(self, _: object) -> None:
        given = sum(goal is not None for goal in (self.position, self.velocity, self.commands))
        require(given == 1, "give one of position, velocity and commands")


class Mission:
    """The legs of a mission, ready to be sampled."""

    def __init__(
        self,
        legs: Sequence[Leg],
        vehicle: Vehicle,
        start: Flying,
        commands: Mapping[str, float],
        closed_loop: bool,
    ) -> None:
        now = dict.fromkeys(SETPOINTS, 0.0) | start.base
        now |= {"holds_position": 1.0, "heading": start.heading}
        now |= {f"command.{name}": value for name, value in commands.items()}
        self._times, self._rows = [0.0], [now]
        self.commands = [dict(commands)]
        """The open-loop commands of each leg, whose extremes bound the step."""
        for index, leg in enumerate(legs):
            at = f"mission.{index}"
            if index and leg.at <= self._times[-1]:
                raise InputError("each leg must begin after the one before", f"{at}.at")
            if (leg.commands is None) != closed_loop:
                needs = 'control.kind = "open-loop"' if closed_loop else "a [control] table"
                raise InputError(f"this leg would have no effect: it needs {needs}", at)
            if leg.commands is not None:
                given = read_commands(leg.commands, vehicle, f"{at}.commands")
                self.commands.append(self.commands[-1] | given)
                now = now | {f"command.{name}": value for name, value in given.items()}
            else:
                goal = Flying(leg.velocity or (0.0, 0.0, 0.0), leg.position or start.position)
                now = now | goal.base | {"holds_position": float(leg.position is not None)}
            self._times.append(leg.at)
            self._rows.append(now)

    def sample(self, times: Array, names: Sequence[str]) -> Array:
        """A row for each of the rising `times`, with a column for each name."""
        table = np.array([[row[name] for name in names] for row in self._rows])
        # A leg that begins on a tick must not miss it by a rounding error.
        firsts = np.searchsorted(times, np.array(self._times) * (1 - 1e-12))
        return np.repeat(table, np.diff(firsts, append=len(times)), axis=0)
