"""Estimate parameters by least squares over the flights of one or more cases."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinlift.errors import InputError, TwinliftError, blaming, texts
from twinlift.kernel import Array
from twinlift.scenario.perturbations import PREFIX
from twinlift.scenario.scenario import Scenario
from twinlift.schema import Quantity
from twinlift.sim.variants import written
from twinlift.studies.compare.case import Case
from twinlift.studies.compare.overlay import Overlay
from twinlift.studies.compare.problem import Parameter, Problem
from twinlift.studies.compare.replay import Predictor, ReplayRunner
from twinlift.studies.compare.residuals import Residual, residuals_of
from twinlift.studies.compare.uncertainty import Uncertainty
from twinlift.studies.gradients.keys import stated, value_and_unit

_MAX_KEYS = 30
_PASSES, _MAX_SHORTENING = 4, 8
_FACTORS = 2 ** np.delete(np.linspace(-1.5, 1.5, 25), 12)
"""Tried on each key in turn if the start is poor, because an oscillation has local minima."""
_POOR_FIT, _MIN_IMPROVEMENT = 0.2, 0.7
_SIGNIFICANT = 5
"""A value this many standard errors from zero does not come from noise."""
_MAX_PATTERN, _MAX_SHIFT = 0.05, 0.01
"""A pattern in the residuals rejects the model if it exceeds the first share of its signal's
variation, or could move a value by the second share of its size."""


def parameters_of(scenario: Scenario, fit: Iterable[str] | Mapping[str, Any]) -> list[Parameter]:
    """`fit` lists keys, or maps them to starting values. The default is the scenario's value."""
    names = texts(fit, "--fit")
    starts = fit if isinstance(fit, Mapping) else dict.fromkeys(names)
    keys = {key: start for k, start in starts.items() for key in scenario.document.expand(k)}
    if len(keys) > _MAX_KEYS:
        raise InputError(f"{len(keys)} keys are past the limit of {_MAX_KEYS}", "--fit")
    found = {key: _start(scenario, key, start) for key, start in keys.items()}
    if not found:
        return []
    # Some keys are valid only together, as a propeller's thrust and power are.
    started = scenario.changed({key: written(*start) for key, start in found.items()})
    return [_parameter(started, key, *start) for key, start in found.items()]


def _start(scenario: Scenario, key: str, given: Any) -> tuple[float, str]:
    """The value from which a key starts, and its unit."""
    start, unit = value_and_unit(scenario, key)
    if given is not None:
        with blaming(key):
            start = Quantity(unit).read(given)
    if start is None:
        raise InputError(f"it has no value to start from. Write --fit {key}=VALUE", key)
    return start, unit


def _parameter(scenario: Scenario, key: str, start: float, unit: str) -> Parameter:
    is_delay = key.removeprefix(PREFIX) in scenario.vehicle.delay_keys
    try:
        scenario.changed({key: written(-1e-9 * abs(start or 1), unit)})
    except InputError:
        return Parameter(key, unit, start, 0.0 if start >= 0 else -np.inf, is_delay=is_delay)
    return Parameter(key, unit, start, is_delay=is_delay)


@dataclass(frozen=True)
class Fit:
    parameters: Sequence[Parameter]
    values: Array
    offsets: Sequence[float]
    uncertainty: Uncertainty
    converged: bool
    residuals: Sequence[Residual]

    @property
    def informative(self) -> bool:
        """Whether the run explains any part of the logs. Pure noise has no best fit."""
        errors = [self.uncertainty.errors[p.name] or math.inf for p in self.parameters]
        measured = bool(np.any(_SIGNIFICANT * np.array(errors) < np.abs(self.values)))
        return any(r.follows or (r.level and measured) for r in self.residuals)

    @property
    def patterned(self) -> list[Residual]:
        """The residuals that are not noise, the largest first."""
        return sorted((r for r in self.residuals if r.systematic), key=lambda r: -r.share)

    @property
    def explains(self) -> bool:
        """Whether the residuals are noise, apart from patterns that are too small to matter."""
        sigmas = math.hypot(*(r.sigmas for r in self.residuals if not r.from_hold))
        shifts = [
            sigmas * (self.uncertainty.errors[p.name] or 0) / (max(abs(p.value), abs(v)) or 1)
            for p, v in zip(self.parameters, self.values, strict=True)
        ]
        small = all(r.share <= _MAX_PATTERN for r in self.residuals)
        return bool(self.informative and small and max(shifts) <= _MAX_SHIFT)

    @property
    def errors(self) -> dict[str, float | None]:
        """The standard errors, widened by the shift that the patterns could have caused."""
        widening, found = (
            math.hypot(1, *(r.sigmas for r in self.residuals)),
            self.uncertainty.errors,
        )
        return {
            k: e * widening if e is not None and self.explains else None for k, e in found.items()
        }


def fit(cases: Sequence[Case], parameters: Sequence[Parameter], runner: ReplayRunner) -> Fit:
    """Each pass aligns the clocks again, and weights each signal by its last residual."""
    values = np.array([p.value for p in parameters])
    for case in cases:
        _, summary = runner.fly(case, stated(parameters, values))
        if summary["outcome"] != "completed":
            cause = f"{summary['cause']} Shorten run.duration, or start from other values"
            raise TwinliftError(f"a fit must start from a flight that completes. {cause}")
    predictors = [runner.predictor(case, parameters, values) for case in cases]
    shortest = [predictor.step / _MAX_SHORTENING for predictor in predictors]
    values = _coarse_fit(cases, predictors, parameters, _scan_start(cases, predictors, values))
    for _ in range(_PASSES):
        # Faster dynamics than those of the start may need a shorter step.
        for i, case in enumerate(cases):
            step = runner.plan(case, stated(parameters, values)).timing.step
            if shortest[i] < step < 0.8 * predictors[i].step:
                predictors[i] = runner.predictor(case, parameters, values)
        problem = Problem(_overlays(cases, predictors, values), predictors, parameters, values)
        values, overlays, converged = problem.solved()
        if np.allclose(values, problem.values, 0.01, 1e-4 * problem.sizes[: len(values)]):
            break
    found = Problem(overlays, predictors, parameters, values).uncertainty()
    residuals = residuals_of(overlays)
    return Fit(parameters, values, [o.offset for o in overlays], found, converged, residuals)


def _overlays(
    cases: Sequence[Case], predictors: Sequence[Predictor], values: Array, whole: bool = False
) -> list[Overlay]:
    runs = [predictor(values[None])[0] for predictor in predictors]
    if not all(runs):
        raise TwinliftError("the fit reached values that do not fly. Start from other values")
    return [Overlay.aligned(c, run, whole) for c, run in zip(cases, runs, strict=True) if run]


def _coarse_fit(
    cases: Sequence[Case],
    predictors: Sequence[Predictor],
    parameters: Sequence[Parameter],
    values: Array,
) -> Array:
    """A first fit. A poor model may match only part of a log, so full overlap is tried too."""
    starts = [_overlays(cases, predictors, values, whole) for whole in (False, True)]
    distinct = {tuple(o.offset for o in overlays): overlays for overlays in starts}.values()
    fits = [Problem(o, predictors, parameters, values, rough=True).solved() for o in distinct]
    return min(fits, key=lambda found: sum(map(_unexplained, found[1])))[0]


def _scan_start(cases: Sequence[Case], predictors: Sequence[Predictor], values: Array) -> Array:
    """A better start, if this one explains little and changing one key does much better."""
    if any(case.beats is not None for case in cases):
        return values
    few = [replace(case, measured=case.measured.thinned(5000)) for case in cases]

    def unexplained(rows: Array) -> Array:
        shares = [
            [_unexplained(Overlay.aligned(case, run)) if run else np.inf for run in predictor(rows)]
            for case, predictor in zip(few, predictors, strict=True)
        ]
        return np.mean(shares, axis=0)

    if (first := unexplained(values[None])[0]) < _POOR_FIT:
        return values
    best, lowest = values, _MIN_IMPROVEMENT * first
    for changed in np.eye(len(values))[values != 0]:
        rows = values * _FACTORS[:, None] ** changed
        if (shares := unexplained(rows)).min() < lowest:
            best, lowest = rows[shares.argmin()], shares.min()
    return best


def _unexplained(overlay: Overlay) -> float:
    """The share of the log's variation that the run's shape errors, whatever its size."""
    found = [pair.summary["correlation"] for pair in overlay.pairs.values()]
    shares = [r * abs(r) * overlay.inside.mean() for r in found if r is not None]
    return 1 - float(np.mean(shares or [1]))
