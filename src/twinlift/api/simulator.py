"""Step a vehicle from your own loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from twinlift.api.engines import engine_of
from twinlift.api.scenarios import Source, load
from twinlift.errors import TwinliftError
from twinlift.flight.external import set_commands
from twinlift.flight.flying import Flyer
from twinlift.flight.plan import plan_of


class Simulator:
    """The scenario's vehicle and start, with you in place of its controller and mission."""

    def __init__(self, scenario: Source) -> None:
        scenario = load(scenario)
        self._plan = plan = plan_of(scenario, engine_of(scenario), by_hand=True)
        self.period = plan.timing.control_period
        """The seconds that one `step` covers."""
        self.commands = {n: (c.low, c.high) for n, c in scenario.vehicle.commands.items()}
        """The range of each command."""
        self._names = list(plan.loop.signals)
        self.reset()

    def reset(self) -> dict[str, float]:
        """Go back to the start, and return the signals there."""
        self._flyer = flyer = Flyer(self._plan)
        self._asked = self._plan.loop.vehicle.u.pack(self._plan.start.commands)
        self._row = np.empty(len(self._names))
        periods = self._plan.periods | {"log": 0}
        self._steps = periods["control"]
        # Room for the most ticks that a clock can make in one period.
        self._draws = {
            clock.name: np.empty((-(-self._steps // periods[clock.name]), len(clock.draws)))
            for clock in self._plan.loop.vehicle.clocks
            if clock.draws
        }
        ports = {"setpoints": self._asked, **self._draws, **flyer.engine_ports}
        self._run = flyer.machine.bind(flyer.memory, periods, ports)
        self._log = flyer.machine.bind(flyer.memory, {"log": 1}, {"log": self._row})
        # Held values have none until their clocks first tick, which the first step will do.
        clocks = {clock.name: 1 for clock in self._plan.loop.vehicle.clocks}
        quiet = {name: np.zeros_like(rows) for name, rows in self._draws.items()}
        flyer.machine.bind(flyer.memory.copy(), clocks | {"log": 1}, quiet | {"log": self._row})(
            0, 1
        )
        return dict(zip(self._names, self._row.tolist(), strict=True))

    def step(self, commands: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Fly one control period, and return the signals at its end. Other commands hold."""
        flyer = self._flyer
        if flyer["halt"] and (ending := flyer.ending()):
            raise TwinliftError(f"The flight has {ending[0]}. {ending[1]} Call reset().")
        set_commands(self._asked, commands or {}, self._plan.loop.vehicle)
        for name, rows in flyer.noise.draw(flyer.steps, self._steps).items():
            self._draws[name][: len(rows)] = rows
        flyer.steps += self._run(flyer.steps, self._steps)
        return self._signals()

    @property
    def outcome(self) -> str | None:
        """`crashed` or `diverged` once the flight has ended, and until then None."""
        ending = self._flyer.ending()
        return ending[0] if ending else None

    def _signals(self) -> dict[str, float]:
        row = self._row if self._log(0, 1) else self._flyer.read("log")
        return dict(zip(self._names, row.tolist(), strict=True))
