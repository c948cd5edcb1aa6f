"""Fly a case, once or for many values of some keys, keeping only what its log measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array
from twinlift.readers.logs import ColumnStore
from twinlift.scenario.scenario import Scenario
from twinlift.sim.engine import NATIVE, Engine
from twinlift.sim.flying import fly
from twinlift.sim.log import Log
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.symbolic import symbolic_keys
from twinlift.sim.tangent import SignalLoop
from twinlift.sim.variants import perturbed
from twinlift.studies.compare.case import Case
from twinlift.studies.compare.logged_means import as_logged
from twinlift.studies.compare.trace import PHASE, Trace
from twinlift.studies.gradients.keys import Key, stated

_MIN_ROWS = 50_000


def signals_of(case: Case, known: Mapping[str, Any]) -> list[str]:
    """The signals, among the `known` ones, that a run must keep to be compared with this case."""
    return ["time", *case.measured.values, *[PHASE] * (PHASE in known)]


@dataclass(frozen=True)
class ReplayRunner:
    """Flies cases, with a log so dense that interpolation adds no error."""

    engine_of: Callable[[Scenario], Engine]
    redesign: bool = False
    """Whether the controller and the trim follow the values that are tried."""
    fitting: bool = False

    def varied(self, scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
        """The scenario with these values. A controller keeps its design, as a real one would."""
        if (scenario.is_designed and not self.redesign) or scenario.nominal is not scenario:
            return perturbed(scenario, values)
        return scenario.changed(values)

    def plan(self, case: Case, values: Mapping[str, Any]) -> Plan:
        scenario = self.varied(case.scenario, values)
        # The usual step gives the mean lift. A fit also reads the waveform at the stops.
        finer = self.fitting and case.beats is not None and scenario.run.step is None
        plan = plan_of(scenario, self.engine_of(scenario), step_share=0.5 if finer else 1.0)
        timing, rows = plan.timing, max(_MIN_ROWS, len(case.measured.time))
        period = min(timing.periods["log"], max(1, timing.steps // rows))
        return replace(plan, timing=replace(timing, periods={**timing.periods, "log": period}))

    def fly(self, case: Case, values: Mapping[str, Any]) -> tuple[Trace, dict[str, Any]]:
        """The run and its summary."""
        plan = self.plan(case, values)
        order, kept = list(plan.loop.signals), ColumnStore()
        names = signals_of(case, plan.loop.signals)
        columns = [order.index(name) for name in names]

        def keep(rows: Array) -> None:
            rows = rows[:, columns]
            for name, column in zip(names, rows[np.isfinite(rows).all(axis=1)].T, strict=True):
                kept.extend(name, column)

        summary = fly(plan, Log(len(order), 0, keep))
        if summary["outcome"] == "interrupted":
            raise KeyboardInterrupt
        return as_logged(case, Trace.of(kept.pop("time"), kept)), summary

    def predictor(self, case: Case, keys: Sequence[Key], near: Array) -> "Predictor":
        """A predictor for values near these. If possible, one compiled loop flies them all."""
        plan, names = self.plan(case, stated(keys, near)), [key.name for key in keys]
        if plan.loop.engine is NATIVE and not self.redesign:
            samples = {n: (value, 0.99 * value) for n, value in zip(names, near, strict=True)}
            if symbolic_keys(plan.scenario, samples) == names:
                return _BatchPredictor(plan, names, case)
        return _RecompilingPredictor(self, case, keys, plan.timing.step)


@dataclass
class _RecompilingPredictor:
    """For keys that change the equations, such as a delay. Each value is compiled separately."""

    runner: ReplayRunner
    case: Case
    keys: Sequence[Key]
    step: float

    def __post_init__(self) -> None:
        self._recent = lru_cache(2 * len(self.keys) + 1)(self._flown)

    def __call__(self, values: Array) -> list[Trace | None]:
        return [self._recent(*row) for row in values.tolist()]

    around = __call__

    def _flown(self, *values: float) -> Trace | None:
        given = stated(self.keys, values)
        try:
            # A trial such as a resistance near zero would need an extremely short step.
            if self.runner.plan(self.case, given).timing.step < self.step / 3:
                return None
            run, summary = self.runner.fly(self.case, given)
        except TwinliftError:
            return None
        return run if summary["outcome"] == "completed" else None


class _BatchPredictor:
    def __init__(self, plan: Plan, keys: list[str], case: Case) -> None:
        self._case, self.step = case, plan.timing.step
        self._names = signals_of(case, plan.loop.signals)
        self._loop = SignalLoop(plan, keys, self._names)
        # Each pass of a fit begins at the values with which the last one ended.
        self._one = lru_cache(1)(lambda *row: self._flown(np.array([row]))[0])
        self._sensitivities = lru_cache(1)(lambda *row: self._loop.sensitivities(np.array(row)))

    def __call__(self, values: Array) -> list[Trace | None]:
        return [self._one(*values[0])] if len(values) == 1 else self._flown(values)

    def _flown(self, values: Array) -> list[Trace | None]:
        return [None if log is None else self._trace(log) for log in self._loop.logs(values)]

    def around(self, values: Array) -> list[Trace | None]:
        """The other rows follow from the forward sensitivities of the first.

        A key that has none, such as the time of a fault, acts through jumps. It is flown.
        """
        if not (found := self._sensitivities(*values[0])):
            return self(values)
        (log, slopes), changes = found, values - values[0]
        smooth = np.isfinite(slopes).all(axis=(1, 2)) & slopes.any(axis=(1, 2))
        flown = changes[:, ~smooth].any(axis=1) | ~self._loop.are_valid(values)
        runs, slopes = iter(self(values[flown]) if flown.any() else ()), slopes[smooth]
        return [
            next(runs) if own else self._trace(log + np.tensordot(change[smooth], slopes, 1))
            for change, own in zip(changes, flown, strict=True)
        ]

    def _trace(self, log: Array) -> Trace:
        time, *columns = np.ascontiguousarray(log)
        values = dict(zip(self._names[1:], columns, strict=True))
        return as_logged(self._case, Trace.of(time, values))


Predictor = _BatchPredictor | _RecompilingPredictor
"""Flies each row of SI values. The result is None for invalid values or a failed flight.

`around` does the same for rows that lie close to the first.
"""
