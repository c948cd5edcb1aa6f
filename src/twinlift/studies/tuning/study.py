"""Check the options of `tune`, run its search, and sum the result up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinlift import files
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import claim_beside, to_toml
from twinlift.schema import Quantity
from twinlift.sim.flying import Progress
from twinlift.sim.plan import plan_of
from twinlift.studies.sweeps.disturbances import default_disturbances
from twinlift.studies.tuning.cost import Cost
from twinlift.studies.tuning.gains import gains_of
from twinlift.studies.tuning.search import best_gains
from twinlift.studies.tuning.stability import Stability

_MASS_ERROR = 0.1
_MAX_RUNS, _MAX_EVALUATIONS, _EVALUATIONS_PER_GAIN = 10_000, 100_000, 12


@dataclass(frozen=True)
class Tuning:
    scenario: Scenario
    """The scenario with the tuned gains."""
    summary: dict[str, Any]


def tune_gains(
    scenario: Scenario,
    patterns: Sequence[str],
    vary: Mapping[str, Any] | None,
    runs: int,
    gain_margin: float,
    phase_margin: str | float,
    evaluations: int | None,
    out: str | Path | None,
    force: bool,
    progress: Progress | None,
) -> Tuning:
    gain_db = Quantity(at_least=0, at_most=40).argument(gain_margin, "--gain-margin")
    phase = Quantity("rad", at_least=0, at_most=math.pi / 2).argument(
        phase_margin, "--phase-margin"
    )
    Quantity(at_least=1, at_most=_MAX_RUNS).argument(runs, "--runs")
    if out is not None:
        claim_beside(scenario, out, force)
    if not any(name.startswith("position.") for name in plan_of(scenario).law.setpoints):
        cause = "tuning needs a controller that follows a position"
        raise InputError(cause, "control", scenario.document.source)
    if not scenario.vehicle.floating:
        raise InputError("a held vehicle follows no path. Release it to tune", "body.fixed")
    names, vary = list(gains_of(scenario, patterns)), dict(vary or _default_perturbations(scenario))
    for key in vary.keys() & names:
        raise InputError("a key cannot be both tuned and varied", key)
    evaluations = _EVALUATIONS_PER_GAIN * (len(names) + 1) if evaluations is None else evaluations
    Quantity(at_least=2, at_most=_MAX_EVALUATIONS).argument(evaluations, "--evaluations")

    cost = Cost(scenario, names, vary, runs)
    stability = Stability(scenario, cost.keys, gain_db, phase)

    def margins(gains: Array) -> dict[str, Any]:
        return {"margins": {a: m.summary for a, m in stability.analyses(gains)[0].margins.items()}}

    before = cost.before | margins(np.array([key.value for key in cost.keys]))
    best = best_gains(cost, stability, evaluations, progress)
    pairs = zip(cost.keys, best.tolist(), strict=True)
    summary = {
        "file": None if out is None else str(out),
        "gains": {k.name: {"before": k.value, "after": gain, "unit": k.unit} for k, gain in pairs},
        "before": before,
        "after": cost.judged(best) | margins(best),
        "varied": list(vary),
    }
    tuned = stability.tuned(best)
    if out is not None:
        files.write_text(out, to_toml(tuned, f"{scenario.name}, with tuned gains."), force)
    return Tuning(tuned, summary)


def _default_perturbations(scenario: Scenario) -> dict[str, str]:
    mass = float(next(iter(scenario.vehicle.links.values())).inertia.mass)
    ends = (mass * (1 + sign * _MASS_ERROR) for sign in (-1, 1))
    return {"body.mass": "uniform({} kg, {} kg)".format(*ends), **default_disturbances(scenario)}
