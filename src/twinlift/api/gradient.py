"""Differentiate a metric of a flight."""

import warnings
from collections.abc import Iterable

from twinlift.api.scenarios import Source, load
from twinlift.errors import InputError, texts
from twinlift.studies.gradients.single import Gradient, gradient_of
from twinlift.studies.trims.gradient import trim_gradient
from twinlift.studies.trims.metrics import TrimMetric, refuse_conditions


def gradient(
    scenario: Source,
    metric: str,
    keys: Iterable[str],
    *,
    speed: float | str | None = None,
    climb: float | str = 0.0,
) -> Gradient:
    """The derivative of a metric of the flight with respect to each key, in SI.

    The noise is held fixed, and so is the controller, as in `[perturbed]`. A metric that changes in
    jumps gives a warning, and a flight that is chaotic raises `TwinliftError`.
    A metric such as `trim.power` is one of the trim at this `speed` and `climb`.
    """
    if not isinstance(metric, str):
        raise InputError(f"expected the name of one metric, not {metric!r}", "--metric")
    if not (keys := texts(keys, "--key")):
        raise InputError("name at least one key, such as body.mass", "--key")
    if TrimMetric.parse(metric):
        return trim_gradient(load(scenario), metric, keys, speed, climb)
    refuse_conditions(speed, climb)
    found = gradient_of(load(scenario), metric, keys)
    for notice in found.summary["notices"]:
        warnings.warn(notice, stacklevel=2)
    return found
