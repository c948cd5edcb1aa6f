"""How each key reaches a flight, which decides how it is differentiated.

Most keys stay symbols in the loop. Some change only the loop's data: setpoints, the tables of
guidance, or the gains that a controller's design gives. The rest shape the equations.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array
from twinlift.plant.keeping import Recent, kept
from twinlift.scenario.perturbations import is_perturbation
from twinlift.scenario.scenario import Scenario
from twinlift.sim.adjoint import Direction
from twinlift.sim.loop import Loop
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.symbolic import symbolic_keys
from twinlift.sim.variants import perturbed
from twinlift.studies.gradients.keys import Key, stated
from twinlift.studies.gradients.loop import MetricLoop
from twinlift.studies.sweeps.axes import Axis
from twinlift.studies.sweeps.study import check_engine

_DATA_STEP, _SAMPLE_STEP = 1e-6, 0.01
"""As shares of a key's size."""


@dataclass(frozen=True)
class _PlanWithGains(Plan):
    """It can fly in the loop of any plan whose law differs only in its gains."""

    @property
    def memory(self) -> dict[str, float]:
        gains = self.loop.law.gains.defaults
        return super().memory | {f"control.gain.{name}": gains[name] for name in gains}


class Variation:
    """A row of values has those of the keys, and then those of the axes that are drawn."""

    def __init__(
        self,
        scenario: Scenario,
        metrics: Sequence[str],
        keys: Sequence[Key],
        axes: Sequence[Axis],
        redesign: bool,
    ) -> None:
        check_engine(scenario)
        self._metrics, self._keys = metrics, keys
        self._names = [*(key.name for key in keys), *(axis.key for axis in axes)]
        self._writers: list[Key | Axis] = [*keys, *axes]
        follows = redesign and scenario.is_designed
        self._redesigned = [key.name for key in keys if follows and is_perturbation(key.name)]
        # A step that followed the keys would make every metric jump.
        self.scenario = scenario.changed({"run.step": plan_of(scenario).timing.step})

        held = [key for key in keys if key.name not in self._redesigned]
        samples = {key.name: [value] for key, value in zip(held, self._nearby(held), strict=True)}
        samples |= {axis.key: axis.samples()[1:2] for axis in axes if axis.unit is not None}
        self.symbols = symbolic_keys(self.scenario, samples)
        self.symbolic = [self._names.index(name) for name in self.symbols]
        self.fixed = [i for i, name in enumerate(self._names) if name not in self.symbols]
        self._loops: Recent[MetricLoop] = Recent(32)
        self._plan, self._is_data = lru_cache(64)(self._planned), dict[int, bool]()

    def _nearby(self, keys: Sequence[Key]) -> list[float]:
        """Valid values that differ from the scenario's, at which to test each key as a symbol."""
        changes = [_SAMPLE_STEP * key.size(key.value) for key in keys]
        values = [
            min(key.value + change, key.high) for key, change in zip(keys, changes, strict=True)
        ]
        try:
            perturbed(self.scenario, stated(keys, values))
        except TwinliftError:
            if len(keys) == 1:
                return [max(keys[0].value - changes[0], keys[0].low)]
            return [*self._nearby(keys[: len(keys) // 2]), *self._nearby(keys[len(keys) // 2 :])]
        return values

    def changed(self, scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
        known = {name: values[name] for name in self._redesigned if name in values}
        hidden = {name: value for name, value in values.items() if name not in known}
        return perturbed(scenario.changed(known) if known else scenario, hidden)

    def _scenario_at(self, fixed: Sequence[float]) -> Scenario:
        pairs = zip(self.fixed, fixed, strict=True)
        given = {self._names[i]: self._writers[i].written(value) for i, value in pairs}
        return self.changed(self.scenario, given)

    def _planned(self, fixed: tuple[float, ...]) -> Plan:
        return _PlanWithGains(**vars(plan_of(self._scenario_at(fixed))))

    def prepared(self, fixed: tuple[float, ...]) -> tuple[Plan, MetricLoop]:
        """The plan and the loop at these values of the keys and axes that are not symbols."""
        plan = self._plan(fixed)
        name = self._equations(plan) if fixed else ""
        return plan, self._loops.get(name, lambda: MetricLoop(plan, self.symbols, self._metrics))

    def _equations(self, plan: Plan) -> str:
        """Plans with the same text can share a loop."""
        # A law that has symbols may mix its other keys into them, where they are no longer data.
        control = (
            any(name.startswith("control.") for name in self.symbols) and plan.scenario.control
        )
        return repr((_digest(plan.loop), control, plan.scenario.initial, plan.start.trim))

    def at_step(self, step: float) -> "Variation":
        """The same loops, flown with another step."""
        other = copy(self)
        other.scenario = self.scenario.changed({"run.step": step})
        other._plan = lru_cache(64)(other._planned)
        return other

    def directions(self, fixed: tuple[float, ...]) -> dict[int, Direction]:
        """For each key that the adjoint can serve, by its place."""
        found = {}
        for i, key in enumerate(self._keys):
            if i in self.symbolic:
                found[i] = Direction({f"parameter.{key.name}": 1.0})
            elif key.name not in self._redesigned and (way := self._of_data(i, fixed)):
                found[i] = way
        return found

    def _of_data(self, i: int, fixed: tuple[float, ...]) -> Direction | None:
        """From differences of the data alone, which need no flight."""
        key, place, here = self._keys[i], self.fixed.index(i), self._plan(fixed)
        step = _DATA_STEP * key.size(fixed[place])
        sides = [(*fixed[:place], fixed[place] + s, *fixed[place + 1 :]) for s in (-step, step)]
        try:
            if i not in self._is_data:
                self._is_data[i] = self._equations(self._plan(sides[1])) == self._equations(here)
            if not self._is_data[i]:
                return None
            plans = [self._plan(sides[0]), here, self._plan(sides[1])]
            tables = {name: _slope([p.tables[name] for p in plans], step) for name in here.tables}
        except (TwinliftError, ValueError):  # The key is at a limit, or a table gains a row.
            return None
        return Direction(
            _changes([plan.memory for plan in plans], step),
            lambda times, names: _slope(
                [plan.mission.sample(times, names) for plan in plans], step
            ),
            {name: table for name, table in tables.items() if table.any()},
        )


@kept
def _digest(loop: Loop) -> str:
    text = [*loop.memory, *(function.serialize() for _, function in loop.program.functions)]
    return sha256(repr(text).encode()).hexdigest()


def _changes(memories: Sequence[Mapping[str, float]], step: float) -> dict[str, float]:
    names = [name for name in memories[1] if all(name in memory for memory in memories)]
    slopes = _slope([np.array([memory[name] for name in names]) for memory in memories], step)
    return {name: slope for name, slope in zip(names, slopes.tolist(), strict=True) if slope}


def _slope(values: Sequence[Array], step: float) -> Array:
    """From values a step below, at and a step above a key's own. A jump on one side is left out."""
    slopes, changed = np.zeros_like(values[1]), values[0] != values[2]
    with np.errstate(invalid="ignore"):
        sides = np.diff([value[changed] for value in values], axis=0) / step
    below, above = np.nan_to_num(sides, posinf=0, neginf=0)
    least = np.where(abs(below) < abs(above), below, above)
    slopes[changed] = np.where(abs(above - below) > abs(least), least, (below + above) / 2)
    return slopes
