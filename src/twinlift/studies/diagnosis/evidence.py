"""What is known of a failed flight, up to its first failure."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from twinlift.kernel import Array
from twinlift.sim.plan import Plan
from twinlift.sim.records.record import Record
from twinlift.sim.verdict.judge import Failure
from twinlift.sim.verdict.limits import Limits, Scale
from twinlift.studies.diagnosis.edits import Values

_MOST_ROWS = 200_000
"""Of a longer log, only these last rows before the failure are read."""


class Evidence:
    """`evidence[name]` is a logged signal, which ends shortly after the first failure."""

    def __init__(self, record: Record, plan: Plan) -> None:
        self.record, self.plan, self.summary = record, plan, record.summary
        self.scenario, self.vehicle = plan.scenario, plan.scenario.vehicle
        self.failure = Failure(**self.summary["failures"][0])
        self.controlled = plan.external is not None or self.scenario.control.closed_loop
        self.values, self.assumed = Values(self.scenario), Values(self.scenario.nominal)

        scale = Scale.of(self.scenario, plan.start)
        limits = Limits(self.scenario.bounds, scale, 0.0, 0.0)
        self.length, self.speed = limits.length, float(limits.speed)
        self.time_scale = self.length / self.speed
        """With `length` and `speed`, the vehicle's own units, in which a value is judged."""
        self.response_time = limits.response_time

    @cached_property
    def _rows(self) -> Array:
        until = self.failure.time + 4 * self.response_time
        end = int(np.searchsorted(self.record["time"], until, side="right"))
        return np.arange(max(0, end - _MOST_ROWS), end)

    def __getitem__(self, name: str) -> Array:
        return self.record.at(name, self._rows)

    def __contains__(self, name: str) -> bool:
        return name in self.record

    def before(self, name: str) -> Array:
        """A signal until the first failure."""
        return self[name][self["time"] <= self.failure.time]

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        """The events of these kinds that did not come after the first failure."""
        events = self.summary["events"]
        return [e for e in events if e["kind"] in kinds and e["time"] <= self.failure.time]

    def as_typed(self, keys: Iterable[str]) -> tuple[str, ...]:
        """The keys that a user would edit, with `perturbed.` before each one that is set there."""
        return tuple(
            key if repr(self.values.get(key)) == repr(self.assumed.get(key)) else f"perturbed.{key}"
            for key in keys
        )
