"""Everything that is settled before a flight: its loop, start, mission and timing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np

from twinlift.control import Controller, Law
from twinlift.control.open_loop import OpenLoop
from twinlift.flight.engine import NATIVE, Engine
from twinlift.flight.external import External
from twinlift.flight.loop import Loop
from twinlift.flight.mission import Mission
from twinlift.flight.perturbed import perturbed_start
from twinlift.flight.scenario import Scenario
from twinlift.flight.start import Start, hover_of
from twinlift.flight.timing import Timing, timing_of
from twinlift.kernel import Array
from twinlift.kernel.program import ticks
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    loop: Loop
    start: Start
    mission: Mission
    timing: Timing
    external: External | None = None

    @property
    def memory(self) -> dict[str, float]:
        """The loop's memory at the start, by name."""
        commands = self.scenario.vehicle.within_limits(self.start.commands)
        half = (self.timing.steps / 2 - 0.25) * self.timing.step
        settings = {"step": self.timing.step, "means.from": half}
        return settings | self.start.state | {f"command.{n}": v for n, v in commands.items()}

    @property
    def periods(self) -> dict[str, int]:
        ask = {"ask": self.timing.periods["control"]} if self.external else {}
        return {**self.timing.periods, **ask, **dict.fromkeys(self.loop.every_step, 1)}

    def setpoints(self, first: int, steps: int) -> Array:
        """The rows of the port `setpoints` for these steps."""
        due = ticks(first, steps, self.timing.periods["control"])
        times = np.arange(due.start, due.stop, due.step) * self.timing.step
        return self.mission.sample(times, list(self.loop.law.setpoints))


class Noise:
    """The draws of one run. Each clock has its own generator, so chunks change nothing."""

    def __init__(self, vehicle: Vehicle, periods: Mapping[str, int], seed: int) -> None:
        self._sources = {
            clock.name: (
                np.random.default_rng([seed, crc32(clock.name.encode())]),
                periods[clock.name],
                len(clock.draws),
            )
            for clock in vehicle.clocks
            if clock.draws
        }

    def draw(self, first: int, steps: int) -> dict[str, Array]:
        """The rows of each clock's port for the next steps."""
        return {
            name: generator.standard_normal((len(ticks(first, steps, period)), width))
            for name, (generator, period, width) in self._sources.items()
        }


def plan_of(
    scenario: Scenario,
    engine: Engine = NATIVE,
    by_hand: bool = False,
    external: External | None = None,
) -> Plan:
    """With `by_hand`, the controller is left out and commands come through the `setpoints`."""
    with scenario.naming_files():
        nominal = scenario.nominal
        vehicle, control, hover = scenario.vehicle, scenario.control, hover_of(nominal)
        controlled = control.closed_loop or external is not None
        start = perturbed_start(scenario, controlled)
        allowed = None if external else controlled
        duration = scenario.run.duration
        mission = Mission(scenario.mission, vehicle, hover, start.commands, allowed, duration)
        any_command = by_hand or controlled
        timing = timing_of(scenario, start.state, mission.commands, any_command, engine.step_share)
        if external:
            law = external.law(vehicle, timing.control_period)
        else:
            law = law_of(nominal.vehicle, OpenLoop() if by_hand else control, hover)
        return Plan(scenario, _loop(vehicle, law, engine), start, mission, timing, external)


class _Settings:
    """A controller's table, made hashable."""

    def __init__(self, control: Controller) -> None:
        self.control, self._identity = control, (type(control), repr(control))

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Settings) and self._identity == other._identity


def law_of(vehicle: Vehicle, control: Controller, hover: Flying) -> Law:
    """The designed law. Recent ones are kept, so it must not be changed."""
    if not control.closed_loop:
        control, hover = OpenLoop(), Flying()
    return _law(vehicle, _Settings(control), hover)


@lru_cache(maxsize=16)
def _law(vehicle: Vehicle, settings: _Settings, hover: Flying) -> Law:
    return settings.control.law(vehicle, hover)


_loop = lru_cache(maxsize=16)(Loop)
