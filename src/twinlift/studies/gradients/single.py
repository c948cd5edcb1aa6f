"""The gradient of one metric of one flight."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from twinlift.errors import InputError
from twinlift.plant.keeping import Recent
from twinlift.scenario.scenario import Scenario
from twinlift.sim.loop import DIVERGED
from twinlift.sim.variants import INVALID
from twinlift.studies.gradients.check import NoGradient
from twinlift.studies.gradients.keys import Key
from twinlift.studies.gradients.metrics import FlightMetrics
from twinlift.studies.sweeps.study import fingerprint


class Gradient(dict[str, float]):
    """The derivative with respect to each key, in SI. `summary` has the metric's value too."""

    summary: dict[str, Any]

    @staticmethod
    def of(
        metric: str,
        value: float,
        unit: str,
        rows: Iterable[tuple[Key, float, str]],
        notices: Sequence[str] = (),
    ) -> "Gradient":
        """Each row has a key, the derivative with respect to it, and the method that gave that."""
        gradient, keys = Gradient(), {}
        for key, slope, method in rows:
            if not math.isfinite(slope):
                raise NoGradient(f"{metric} has no finite derivative with respect to {key.name}")
            gradient[key.name] = slope
            keys[key.name] = {"value": key.value, "unit": key.unit, "method": method}
        gradient.summary = {
            "metric": metric,
            "value": value,
            "unit": unit,
            "gradient": dict(gradient),
            "keys": keys,
            "notices": list(notices),
        }
        return gradient


_built: Recent[FlightMetrics] = Recent(4)


def gradient_of(scenario: Scenario, metric: str, keys: Iterable[str]) -> Gradient:
    names = list(keys)
    asked = json.dumps([fingerprint(scenario), scenario.document.data, metric, names], default=repr)
    metrics = _built.get(asked, lambda: FlightMetrics(scenario, [metric], names))
    found = metrics.differentiate(metrics.start)
    flown, notices = found.evaluation, list(found.notices)
    outcome, cause, value = flown.outcomes[0], flown.causes[0], float(flown.metrics[0, 0])
    ended = f"at {flown.durations[0]:.6g} s {cause}"
    if outcome == INVALID:
        raise InputError(cause)
    if outcome == DIVERGED.outcome:
        raise NoGradient(f"the flight diverged: {ended}. `twinlift run` looks for the reason")
    if not math.isfinite(value):
        raise NoGradient(f"this flight gives no value of {metric}, so that has no derivative")
    if not flown.completed[0]:
        notices.insert(0, f"the flight {outcome}: {ended}. This is the metric until then")

    rows = zip(metrics.keys, found.jacobian[0, 0].tolist(), found.methods, strict=True)
    return Gradient.of(metric, value, metrics.units[metric], rows, notices)
