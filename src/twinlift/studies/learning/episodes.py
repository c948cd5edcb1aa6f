"""Run many episodes together in one compiled loop. This module does not depend on Gymnasium."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.kernel.block import Block, Rate
from twinlift.scenario.mission.legs import is_timetable
from twinlift.scenario.scenario import Scenario
from twinlift.sim.batch import Batch
from twinlift.sim.plan import plan_of
from twinlift.sim.symbolic import symbolic_keys
from twinlift.sim.variants import Variants
from twinlift.sim.verdict.judge import failure_names, first_failures
from twinlift.sim.verdict.observers import judges
from twinlift.studies.learning.task import GOAL, ActionInput, Observation
from twinlift.studies.learning.verdicts import OUTCOME, FlightTime, Outcome
from twinlift.studies.sweeps.axes import axes_of
from twinlift.studies.sweeps.design import drawn
from twinlift.studies.sweeps.disturbances import default_disturbances
from twinlift.studies.sweeps.runner import check_precision
from twinlift.studies.sweeps.stepping import with_step
from twinlift.studies.sweeps.study import check_engine

Reward = Callable[[Mapping[str, Any], Array], Any]
"""Takes the true signals after a step, with `goal.*` and `ended`, and the action."""

MOST_ENVIRONMENTS, MOST_TICKS = 1_000_000, 10_000_000
_MIN_POOL_SIZE = 64


@dataclass(frozen=True)
class Options:
    """The options of `make_env`."""

    task: str = "hover"
    action: str = "direct"
    residual_scale: float = 0.2
    vary: Mapping[str, Any] | None = None
    reward: Reward | None = None
    hold: int = 1
    precision: str = "float64"

    def __post_init__(self) -> None:
        for name, known in (("task", ("hover", "tracking")), ("action", ("direct", "residual"))):
            if getattr(self, name) not in known:
                cause = f"expected {' or '.join(known)}, not {getattr(self, name)!r}"
                raise InputError(cause, name)
        if not 0 < self.residual_scale <= 2:
            raise InputError("must be above 0 and at most 2", "residual_scale")
        if not isinstance(self.hold, int) or self.hold < 1:
            raise InputError("must be a whole number of control periods, at least 1", "hold")


def _task_scenario(scenario: Scenario, options: Options) -> Scenario:
    """Return the scenario for the task, or raise if the scenario does not suit it."""
    check_engine(scenario)
    if not scenario.vehicle.floating or not scenario.vehicle.commands:
        raise InputError("an environment needs a free vehicle with actuators", "body.fixed")
    if not scenario.control.closed_loop:
        if options.action == "residual":
            raise InputError("residual actions add to a controller, and there is none", "control")
        if options.task == "tracking":
            raise InputError("tracking needs a controller and a [[mission]]", "control")
    if options.task == "tracking" and not scenario.mission:
        raise InputError("tracking needs a [[mission]] to follow", "mission")
    if options.task == "tracking" and not is_timetable(scenario.mission):
        cause = "tracking follows a timetable: give each leg `at`, and use no leg flown on board"
        raise InputError(cause, "mission")
    return scenario.changed({"mission": []}) if options.task == "hover" else scenario


class EpisodeBatch:
    """A single episode runs in scalar code, and several run in SIMD lanes."""

    def __init__(self, scenario: Scenario, count: int, options: Options) -> None:
        if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_ENVIRONMENTS:
            raise InputError(f"expected from 1 to {MOST_ENVIRONMENTS:,}, not {count}", "num_envs")
        self.count, self._reward = count, options.reward
        self._compile(_task_scenario(scenario, options), options)
        plan = self._plan
        self.hold, self._steps = options.hold, options.hold * plan.timing.periods["control"]
        self.period = options.hold * plan.timing.control_period
        self.length = -(-plan.timing.steps // self._steps)
        """The number of actions in an episode."""
        if self.length * self.hold > MOST_TICKS:
            raise InputError(f"an episode is limited to {MOST_TICKS:,} ticks", "run.duration")
        times = np.arange((self.length + 1) * self.hold) * plan.timing.control_period
        self._goals = plan.mission.sample(times[:: self.hold], GOAL)
        goal_rows = [self._rows_of(block, times[:: self.hold]) for block in self._watchers]
        self._goal_rows = np.hstack(goal_rows)
        self._goal_moves = bool((self._goal_rows != self._goal_rows[0]).any())
        # With direct actions the controller is left out, unless blocks on board must run.
        self._setpoints = None
        if options.action == "residual" or self._variants.law.complete:
            rows = self._rows_of(self._variants.law, times)
            self._setpoints = rows.reshape(self.length + 1, self.hold, -1)
        self.elapsed = np.zeros(count, int)
        """The number of actions taken so far in each episode."""
        self._bind()
        self.seed(np.random.default_rng())

    def _compile(self, scenario: Scenario, options: Options) -> None:
        direct = options.action == "direct"
        check_precision(
            plan := plan_of(scenario, by_hand=direct, timetable=True), options.precision
        )
        self._axes = axes_of(
            scenario, default_disturbances(scenario) if options.vary is None else options.vary
        )
        samples = {axis.key: axis.samples() for axis in self._axes if axis.unit is not None}
        keys = symbolic_keys(scenario, samples)
        for key in (axis.key for axis in self._axes):
            if key not in keys:
                raise InputError(
                    "this key changes the structure of the equations, so it cannot vary by episode",
                    key,
                )
            if direct and key.startswith("control."):
                raise InputError("with direct actions the controller does not run", key)
        actor = partial(ActionInput, plan=plan, residual=None if direct else options.residual_scale)
        flight = partial(FlightTime, rate=Rate.STEP if scenario.requirements else Rate.CONTROL)
        observers = [actor, flight, *judges(scenario, plan.start, guided=True, rate=Rate.REQUEST)]
        self._variants = variants = Variants(
            plan, keys, observers=observers, precision=options.precision, lockstep=False
        )
        self.observation = Observation(variants, plan)
        for block in (self.observation, Outcome(variants)):
            variants.add(block)
        self._failure_names = np.array(failure_names(variants), object)
        self._watchers = [variants.blocks["verdict"], self.observation]
        """The blocks that run once after each action."""
        self._plan = plan_of(with_step(plan, variants, self._axes), by_hand=direct, timetable=True)

    def _rows_of(self, block: Block, times: Array) -> Array:
        setpoints = self._plan.mission.sample(times, list(block.setpoints))
        return self._variants.port_rows(block.name, setpoints)

    def _launch(self, values: Array) -> Batch:
        lanes = 1 if self.count == 1 else None
        return self._variants.launch(self._plan, values, np.random.default_rng(), lanes)

    def _bind(self) -> None:
        self._batch = batch = self._launch(np.zeros((self.count, len(self._axes))))
        rows = {"seen": 1, OUTCOME: 1, "action": self.hold}
        rows |= {} if self._setpoints is None else {"control.setpoints": self.hold}
        groups, blank = len(batch.memory), batch.machine.blank
        self._ports = {port: blank(port, groups, count) for port, count in rows.items()}
        # The spare row is for the tick that comes just before an observation.
        self._noise = batch.noise.ports(groups, self._steps, spare=1)
        self._advance = batch.bind(self._ports | self._noise)
        self._ports |= {"log": blank("log", groups, 1)} if self._reward else {}
        last = {port: noise[:, -1:] for port, noise in self._noise.items()}
        clocks = [clock.name for clock in self._variants.vehicle.clocks]
        # The watchers' ports are parts of one array, so that one operation fills them all.
        watchers = [block.name for block in self._watchers]
        parts = {f"{name}.setpoints": blank(f"{name}.setpoints", groups, 1) for name in watchers}
        self._ports["goals"] = goals = np.concatenate(list(parts.values()), axis=2)
        ends = np.cumsum([part.shape[2] for part in parts.values()])
        parts = dict(zip(parts, np.split(goals, ends[:-1], axis=2), strict=True))
        stages = [*clocks, "log", *watchers, OUTCOME]
        self._observe = batch.bind(self._ports | parts | last, stages)

    def seed(self, generator: np.random.Generator) -> None:
        self.generator = self._batch.noise.seeds = generator
        self._start_pool = np.empty((0, len(self._variants.memory)))

    def _starts(self, count: int) -> Array:
        """Return initial memories. They are made in bulk, and invalid samples are dropped."""
        while len(self._start_pool) < count:
            fresh = self._launch(drawn(self._axes, self.generator, max(self.count, _MIN_POOL_SIZE)))
            if (endings := fresh["ending"]).all():
                cause = self._variants.endings[int(endings[0])].cause
                raise InputError(f"no sample is valid. {cause}", "vary")
            valid = fresh.machine.gather(fresh.memory, fresh.runs)[endings == 0]
            self._start_pool = np.concatenate([self._start_pool, valid])
        starts, self._start_pool = self._start_pool[:count], self._start_pool[count:]
        return starts

    def restart(self, episodes: Array) -> None:
        """Reset the episodes with these indices."""
        batch = self._batch
        groups, lanes = np.divmod(episodes, batch.machine.layout.lanes)
        memory = batch.memory.reshape(*batch.memory.shape[:2], -1)
        memory[groups, :, lanes] = self._starts(len(episodes))
        self.elapsed[episodes] = 0

    def _fill(self, port: str, rows: Array) -> None:
        """Give a port the rows of each episode. Spare lanes keep their zeros."""
        target, lanes = self._ports[port], self._batch.machine.layout.lanes
        if lanes == 1:
            target[...] = rows
            return
        for lane in range(lanes):  # NumPy copies a lane faster than it moves an axis.
            own = rows[lane::lanes]
            target[: len(own), ..., lane] = own

    def advance(self, actions: Array) -> None:
        """Hold a row of actions for each episode. Past its end, the goal stays where it was."""
        if actions.shape != (self.count, width := self._batch.machine.widths["action"]):
            raise InputError(f"expected {width} numbers", "action")
        if math.isnan(np.vdot(actions, actions)):
            raise InputError("it contains NaN. The policy may have diverged", "action")
        self._fill("action", actions[:, None])
        if self._setpoints is not None:
            self._fill("control.setpoints", self._setpoints.take(self.elapsed, axis=0, mode="clip"))
        self._batch.noise.fill(self._noise, 0, self._steps)
        self._advance(0, self._steps)
        self.elapsed += 1

    def observe(self, fresh: bool = False) -> tuple[Array, Array, Array]:
        """For each episode: its observations, the usual reward, and whether it has ended.

        `fresh` says that some episodes were restarted since the last step's noise was used.
        """
        if fresh:
            self._batch.noise.fill(self._noise, 0, self._steps)
        if fresh or self._goal_moves:
            self._fill("goals", self._goal_rows.take(self.elapsed, axis=0, mode="clip")[:, None])
        self._observe(0, 1)
        seen, gather = self._ports["seen"][:, 0], self._batch.machine.gather
        rewards = gather(seen[:, -2], self.count, float)
        endings = gather(seen[:, -1], self.count, bool)
        return gather(seen[:, :-2], self.count, np.float32), rewards, endings

    def failures(self, episodes: Array) -> Array:
        """The first requirement that each of these episodes was seen to fail, or an empty text."""
        port, lanes = self._ports[OUTCOME], self._batch.machine.layout.lanes
        groups, lane = np.divmod(episodes, lanes)
        first, _ = first_failures(port.reshape(len(port), -1, lanes)[groups, :, lane].T)
        return self._failure_names[first]

    def signals(self) -> dict[str, Array]:
        """The true signals at the last observation, for a user's reward function."""
        batch, goals = self._batch, self._goals.take(self.elapsed, axis=0, mode="clip")
        logged = batch.machine.gather(self._ports["log"][:, 0], self.count)
        signals = dict(zip(batch.tick.signals, logged.T, strict=True))
        if batch.tick.origin:
            signals |= {name: batch[name] for name in batch.tick.vehicle.place}
        return signals | {f"goal.{name}": goals[:, i] for i, name in enumerate(GOAL)}
