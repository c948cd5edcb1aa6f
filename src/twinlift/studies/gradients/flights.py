"""Fly a Monte Carlo set at any values of some keys."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array
from twinlift.kernel.cores import cores
from twinlift.kernel.machine import compiled
from twinlift.kernel.native import best_lanes
from twinlift.sim.adjoint import AdjointLoop, Direction, TapedFlights, causes_of
from twinlift.sim.plan import Plan
from twinlift.sim.tick import COMPLETED
from twinlift.sim.variants import INVALID
from twinlift.studies.gradients.draws import Draws
from twinlift.studies.gradients.loop import MetricLoop
from twinlift.studies.gradients.variation import Variation
from twinlift.studies.sweeps.runner import tidied

_RUNS_PER_BATCH = 16
"""More would leave each a shorter tape, and so more checkpoints."""


@dataclass(frozen=True)
class Evaluation:
    """Each array has a row for each run."""

    metrics: Array
    """In SI, with a column for each metric. A run that was cut short has them as they were then."""
    outcomes: Array
    """Such as `completed` or `crashed`. A run whose values cannot be flown is `invalid`."""
    causes: Array
    failures: Array
    """The first requirement that failed, or an empty text."""
    failure_times: Array
    durations: Array

    @staticmethod
    def blank(runs: int, metrics: int) -> "Evaluation":
        outcomes, causes, failures = (
            np.full(runs, text, object) for text in (INVALID, "", INVALID)
        )
        values, times = np.full((runs, metrics), np.nan), np.full(runs, np.nan)
        return Evaluation(values, outcomes, causes, failures, times, np.zeros(runs))

    @property
    def completed(self) -> Array:
        return np.asarray(self.outcomes == COMPLETED.outcome)

    @property
    def success(self) -> Array:
        return np.asarray(self.failures == "")

    def __getitem__(self, runs: Array | slice) -> "Evaluation":
        return Evaluation(*(array[runs] for array in vars(self).values()))


@dataclass(frozen=True)
class _Group:
    """Runs that share a plan and a loop."""

    fixed: tuple[float, ...]
    plan: Plan
    loop: MetricLoop
    runs: Array
    symbols: Array
    seeds: Array

    @property
    def lanes(self) -> int:
        return 1 if len(self.runs) == 1 else best_lanes("float64")

    @property
    def batches(self) -> list[slice]:
        count = len(self.runs)
        size = self.lanes * math.ceil(min(count / cores(), _RUNS_PER_BATCH) / self.lanes)
        return [slice(first, first + size) for first in range(0, count, size)]

    @property
    def threads(self) -> int:
        return min(cores(), len(self.batches))

    def in_batches(self, work: Callable[[slice], None]) -> None:
        """Share the runs among the cores. The `work` must not use CasADi."""
        if self.threads == 1:
            for batch in self.batches:
                work(batch)
        else:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(work, self.batches))

    def record(self, found: Evaluation, some: slice, results: dict[str, Array]) -> None:
        loop, runs = self.loop, self.runs[some]
        endings = [loop.endings[code] for code in results["ending"]]
        found.outcomes[runs] = [ending.outcome for ending in endings]
        found.causes[runs] = [ending.cause for ending in endings]
        found.durations[runs] = durations = results["steps"] * self.plan.timing.step
        names, first, found.failure_times[runs] = loop.failures(self.plan, results)
        found.failures[runs] = np.where(durations, np.array(names)[first], INVALID)
        for column, name in enumerate(loop.metrics):
            found.metrics[runs, column] = results[name]


@dataclass(frozen=True)
class Flights:
    variation: Variation
    draws: Draws
    metric_count: int

    def _groups(self, points: Array, found: Evaluation) -> Iterator[_Group]:
        """The runs that have no plan are left `invalid` in what is `found`."""
        draws, variation = self.draws, self.variation
        drawn = np.tile(draws.values, (len(points), 1))
        rows = np.hstack([points.repeat(len(draws), axis=0), drawn])
        kinds: dict[tuple[float, ...], list[int]] = {}
        for run, values in enumerate(rows[:, variation.fixed].tolist()):
            kinds.setdefault(tuple(values), []).append(run)
        for fixed, numbers in kinds.items():
            try:
                plan, loop = variation.prepared(fixed)
            except TwinliftError as error:
                found.causes[numbers] = str(error)
                continue
            runs = np.array(numbers)
            seeds = plan.scenario.run.seed + draws.repeats[runs % len(draws)]
            yield _Group(fixed, plan, loop, runs, rows[runs][:, variation.symbolic], seeds)

    def fly(self, points: Array) -> Evaluation:
        """Every run at the first row of the keys' values, then every run at the next, and so on."""
        return self.prepared(points)()

    def prepared(self, points: Array) -> Callable[[], Evaluation]:
        """`fly`, as work that any thread can do, since all is built."""
        found = Evaluation.blank(len(points) * len(self.draws), self.metric_count)

        def work(group: _Group, some: slice) -> None:
            symbols, seeds = group.symbols[some], group.seeds[some]
            group.record(found, some, group.loop.fly(group.plan, symbols, seeds, lanes=group.lanes))

        def fly() -> Evaluation:
            for group in groups:
                group.in_batches(partial(work, group))
            return found

        for group in (groups := list(self._groups(points, found))):
            compiled(group.loop.program, group.lanes)
        return fly

    def by_adjoint(self, values: Array, weights: Array) -> tuple[Evaluation, Array]:
        """Also the derivatives by run, row of `weights` and key, or NaN where it has none."""
        found = Evaluation.blank(len(self.draws), self.metric_count)
        jacobian = np.full((len(self.draws), len(weights), len(values)), np.nan)

        def work(group: _Group, loop: AdjointLoop, ways: dict[int, Direction], some: slice) -> None:
            symbols, seeds = group.symbols[some], group.seeds[some].tolist()
            flights = TapedFlights(loop, group.plan, symbols, seeds, group.lanes, group.threads)
            group.record(found, some, tidied(flights.fly()))
            places = np.ix_(group.runs[some], np.arange(len(weights)), np.array([*ways]))
            jacobian[places] = flights.derivatives(weights, list(ways.values()))

        for group in self._groups(values[None], found):
            if not (ways := self.variation.directions(group.fixed)):
                return self.fly(values[None]), jacobian
            loop = group.loop.adjoint(causes_of(group.loop, list(ways.values())))
            loop.compile(group.lanes)
            group.in_batches(partial(work, group, loop, ways))
        return found, jacobian
