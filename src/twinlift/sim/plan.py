"""Everything that is settled before a flight: its loop, start, mission and timing."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from twinlift.control import Law
from twinlift.control.designs import law_of
from twinlift.control.open_loop import OpenLoop
from twinlift.kernel import Array
from twinlift.kernel.block import Block
from twinlift.plant.equilibrium import Flying
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.guidance import OnBoard, guidance_for
from twinlift.scenario.mission import Mission
from twinlift.scenario.mission.legs import is_timetable
from twinlift.scenario.perturbed import perturbed_start
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import Start, hover_of
from twinlift.sim.engine import NATIVE, Engine
from twinlift.sim.external import External
from twinlift.sim.loop import Loop
from twinlift.sim.means import HALF_TIME
from twinlift.sim.row_means import would_alias
from twinlift.sim.timing import Timing, timing_of
from twinlift.sim.verdict.events import EventFlags
from twinlift.sim.verdict.observers import judges
from twinlift.sim.verdict.progress import END_TIME


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    law: Law
    """The controller's own law. That of the `loop` also has the vehicle's on-board blocks."""
    loop: Loop
    start: Start
    mission: Mission
    timing: Timing
    by_hand: bool = False
    external: External | None = None
    on_board: OnBoard | None = None
    """What guidance flies. The `mission` is then only what comes from a timetable."""

    @property
    def units(self) -> dict[str, str]:
        """Of the signals that are logged."""
        return {name: signal.unit for name, signal in self.loop.signals.items()}

    @property
    def tables(self) -> dict[str, Array]:
        return self.on_board.tables if self.on_board else {}

    @property
    def memory(self) -> dict[str, float]:
        """The loop's memory at the start, by name."""
        commands = self.scenario.vehicle.within_limits(self.start.commands)
        memory = self.start.state | {f"command.{name}": value for name, value in commands.items()}
        steps, step = self.timing.steps, self.timing.step
        return memory | {
            HALF_TIME: (steps / 2 - 0.25) * step,
            END_TIME: (steps * (1 - 1e-6) - 0.5) * step,
        }

    def clipped_commands(self, low: Array, high: Array) -> Iterator[tuple[str, str, Array]]:
        """For each command: a key, a message, and whether the notice applies.

        The limits have a row for each command, which may hold a value for each of many runs.
        """
        for index, (name, command) in enumerate(self.loop.vehicle.commands.items()):
            clipped = np.zeros(np.shape(low[index]), bool)
            # Zero is what a command that nobody gave asks for.
            for asked in filter(None, (commands[name] for commands in self.mission.commands)):
                clipped |= (asked < low[index]) | (asked > high[index])
            yield command.range_key, f"{name} was held within this", clipped


def plan_of(
    scenario: Scenario,
    engine: Engine = NATIVE,
    by_hand: bool = False,
    external: External | None = None,
    recorded: bool = False,
    timetable: bool = False,
    step_share: float = 1.0,
) -> Plan:
    """With `by_hand`, the controller is left out and commands come through the `setpoints`.

    A flight that is `recorded` logs means of the loads and powers that would otherwise alias.
    With `timetable`, timed legs are flown as they stand: no failsafe or landing takes them over.
    The step is at most `step_share` of the longest that is accurate.
    """
    with scenario.naming_files():
        nominal = scenario.nominal
        vehicle, control, hover = scenario.vehicle, scenario.control, hover_of(nominal)
        engine = engine.for_vehicle(vehicle)
        controlled = control.closed_loop or external is not None
        start = perturbed_start(scenario, controlled)
        allowed = None if external else controlled
        duration = scenario.run.duration
        mission = Mission(scenario.mission, vehicle, hover, start.commands, allowed, duration)
        any_command = by_hand or controlled
        share = step_share * engine.step_share
        timing = timing_of(scenario, start.state, mission.commands, any_command, share)
        law: Law
        if external:
            law = external.law(vehicle, timing.control_period)
        else:
            law = law_of(nominal.vehicle, OpenLoop() if by_hand else control, hover)
            if (by_hand or not control.closed_loop) and _has_blocks(scenario):
                # An open loop serves at any period, but the blocks before it need the true one.
                law = _with(law, period=timing.control_period)
        if "estimator" in nominal.parts and not law.complete:
            first = tuple(nominal.vehicle.within_limits(start.commands).values())
            law = _with(law, estimator=_estimator(nominal.vehicle, hover, first, law.period))
        on_board = None
        if controlled and not by_hand and not (timetable and is_timetable(scenario.mission)):
            own = law_of(nominal.vehicle, control, hover) if control.closed_loop else None
            on_board = guidance_for(
                scenario, mission, own, law.period, foreign=bool(external) and not law.complete
            )
        if on_board and not law.complete:
            law = _with(law, guidance=on_board.block)
        observers = () if by_hand else (*judges(scenario, start, controlled), EventFlags)
        loop = _loop(vehicle, law, engine, observers, recorded and would_alias(scenario, timing))
        return Plan(scenario, law, loop, start, mission, timing, by_hand, external, on_board)


def _has_blocks(scenario: Scenario) -> bool:
    return "estimator" in scenario.parts or bool(scenario.vehicle.onboard)


@lru_cache(maxsize=48)
def _with(law: Law, **changes: float | Block) -> Law:
    """A copy. The same changes give the same one, so that its loop is built once."""
    law = copy(law)
    vars(law).update(changes)
    return law


@kept
def _estimator(vehicle: Vehicle, hover: Flying, first: tuple[float, ...], period: float) -> Block:
    from twinlift.control.estimator import estimator_block

    return estimator_block(vehicle, hover, first, period)


_loop = kept(Loop)
