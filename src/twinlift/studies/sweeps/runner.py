"""Simulate many variants at once, in the SIMD lanes of one compiled loop."""

from collections.abc import Mapping, Sequence
from functools import partial
from threading import Event

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array, column
from twinlift.kernel.machine import compiled
from twinlift.plant.vehicle import command_limits
from twinlift.sim.loop import Observer
from twinlift.sim.plan import Plan
from twinlift.sim.tick import COMPLETED
from twinlift.sim.variants import Variants
from twinlift.sim.verdict.judge import PREFIX, checks_of, failure_names, first_failures
from twinlift.sim.verdict.observers import judges
from twinlift.studies.sweeps.metrics import Metrics

_STEPS_PER_CHUNK = 20_000
_MOST_FLOAT32_STEPS = 2**24
"""Past this, adding one to a float32 count no longer changes it."""


class Stopped(Exception):
    """The sweep was stopped on request."""


def check_precision(plan: Plan, precision: str) -> None:
    if precision not in ("float64", "float32"):
        raise InputError(f"expected float64 or float32, not '{precision}'", "precision")
    if precision == "float32" and plan.timing.steps > _MOST_FLOAT32_STEPS:
        cause = f"float32 cannot count past {_MOST_FLOAT32_STEPS:,} steps in a flight. Use float64"
        raise InputError(cause, "run.duration")


def observers_of(plan: Plan) -> list[Observer]:
    """The blocks that judge and measure each run. Gradients are taken of their results too."""
    guided = plan.scenario.control.closed_loop
    return [*judges(plan.scenario, plan.start, guided), partial(Metrics, closed_loop=guided)]


class JudgedVariants(Variants):
    """Variants with the `observers_of` a plan."""

    def fly(
        self,
        plan: Plan,
        values: Array,
        seeds: Array,
        stop: Event | None = None,
        lanes: int | None = None,
    ) -> dict[str, Array]:
        """The `ending`, `steps` and results of a run for each row of values and each seed."""
        batch = self.launch(plan, values, seeds.tolist(), lanes)
        for steps in batch.chunks(_STEPS_PER_CHUNK):
            if stop and stop.is_set():
                raise Stopped
            batch.advance(steps, plan.mission.sample)
        return tidied(batch.results())

    def failures(self, plan: Plan, flown: Mapping[str, Array]) -> tuple[list[str], Array, Array]:
        """The `failure_names` and the `first_failures` of the runs that `fly` gave."""
        # Times are compared in whole steps, so that rounding in float32 breaks no tie.
        step = plan.timing.step
        steps = [np.round(flown[check.time] / step) for check in checks_of(self)]
        cut_short = np.array([e.outcome != COMPLETED.outcome for e in self.endings])
        ended_at = np.where(cut_short[flown["ending"]], flown["steps"], np.nan)
        first, at = first_failures(np.array([*steps, ended_at]))
        return failure_names(self), first, at * step


def tidied(results: Mapping[str, Array]) -> dict[str, Array]:
    """A batch's results, with counts as integers, and NaN for a run that never began."""
    counts = {name: results[name].astype(np.int64) for name in ("ending", "steps")}
    return {n: np.where(counts["steps"], v, np.nan) for n, v in results.items()} | counts


class SweepRunner(JudgedVariants):
    """The loop of a sweep. It serves every plan with one loop, on any thread."""

    def __init__(self, plan: Plan, keys: Sequence[str], precision: str) -> None:
        super().__init__(plan, keys, observers=self._observers(plan), precision=precision)
        self.metrics = {n: result for n, result in self.results.items() if not n.startswith(PREFIX)}
        self._limits = self.evaluator(column(command_limits(self.vehicle)))
        compiled(self.program, None, precision)

    def _observers(self, plan: Plan) -> Sequence[Observer]:
        return observers_of(plan)

    def notices(
        self, plan: Plan, values: Array, flown: Mapping[str, Array]
    ) -> list[tuple[str, Array]]:
        """The text of each notice, and which of the runs that `fly` gave have it."""
        low, high = np.split(self._limits(values), 2)
        found = list(plan.clipped_commands(low, high))
        found += [(k, m, flown[f"notice.{k}"] > 0) for k, m in self.vehicle.notices.items()]
        return [(f"{key}: {message}", has & (flown["steps"] > 0)) for key, message, has in found]
