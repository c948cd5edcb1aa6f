"""What tuning makes small: the error over perturbed flights, with a price on each failure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.scenario.scenario import Scenario
from twinlift.schema import NED, Quantity
from twinlift.sim.plan import plan_of
from twinlift.sim.variants import INVALID
from twinlift.studies.gradients import Draws, Evaluation, FlightMetrics

ERRORS = ("tracking_error", "reference_error")
_PENALTY = 100.0
"""In metres: the least that a failed flight adds to its error."""
_BOUND_MARGIN = 0.03
"""The price of a stated bound begins this share of it before the bound, where it doubles."""
_LOG_STEP = 0.15
"""Of a difference in the logarithm of a gain. It is wide enough to span a metric's jumps."""


def _bounds(scenario: Scenario) -> tuple[dict[str, Any], list[tuple[str, int, Any]]]:
    """Metrics to add; and for each bound of `[[require]]`, its metric, its side and its value."""
    added, bounds = {}, []
    for i, stated in enumerate(scenario.requirements):
        for side, take, bound in ((-1, "min", stated.at_least), (1, "max", stated.at_most)):
            if bound is None:
                continue
            if (name := stated.metric or stated.signal) not in scenario.metrics:
                table = {"signal": name, "take": take, "between": stated.between}
                name = f"{take} for require {i}"
                added[f"metrics.{name}"] = {key: value for key, value in table.items() if value}
            bounds.append((name, side, bound))
    return added, bounds


class Cost:
    """Even-numbered runs are the training set, and odd-numbered ones the held-out test set."""

    def __init__(
        self, scenario: Scenario, gains: Sequence[str], vary: Mapping[str, Any], runs: int
    ) -> None:
        plan, (added, bounds) = plan_of(scenario), _bounds(scenario)
        shaped = all(f"wanted.position.{c}" in plan.loop.signals for c in NED)
        self._errors = list(ERRORS[: 1 + shaped])
        names = [*self._errors, *(name for name, _, _ in bounds)]
        draws = Draws.of(scenario, vary, 2 * runs)
        every = FlightMetrics(
            scenario.changed(added) if added else scenario, names, gains, draws=draws
        )
        self.keys, self._duration = every.keys, scenario.run.duration
        self._stated = [stated.metric or stated.signal for stated in scenario.requirements]
        # A wing that strikes a stop makes ripples, from step to step, in every exact derivative.
        self._smooth = not scenario.vehicle.periodic

        training, self._held_out = every.with_runs(np.s_[::2]), every.with_runs(np.s_[1::2])
        self.before = self.judged(every.start)
        training = training.at_accurate_step()
        first = training.evaluate(every.start)
        if (first.outcomes == INVALID).all() or not self.before["runs"]:
            raise InputError("too few samples are valid vehicles; see `twinlift sweep`", "--vary")
        valid = first.outcomes != INVALID
        self._training, first = training.with_runs(valid), first[valid]
        self._last = tuple(every.start), first

        completed = first.metrics[first.completed, : len(self._errors)]
        errors = completed.mean(axis=0) if len(completed) else np.zeros(1)
        self._initial_error, self._scale = errors.sum(), errors[-1] or errors[0] or 1.0
        self._limits = np.array([Quantity(every.units[name]).read(b) for name, _, b in bounds])
        spans = np.nan_to_num(abs(first.metrics[:, len(self._errors) :])).max(axis=0)
        sizes = np.where(self._limits, abs(self._limits), np.where(spans, spans, 1))
        self._steepness = [side for _, side, _ in bounds] / (_BOUND_MARGIN * sizes)

    def judged(self, gains: Array) -> dict[str, Any]:
        """These gains on the held-out flights."""
        flown = self._held_out.evaluate(gains)
        flown = flown[flown.outcomes != INVALID]
        errors = dict(zip(self._errors, flown.metrics[flown.completed].T, strict=False))
        return {
            **{n: float(errors[n].mean()) if len(errors.get(n, ())) else None for n in ERRORS},
            "completed": int(flown.completed.sum()),
            "successes": int(flown.success.sum()),
            "runs": len(flown.outcomes),
        }

    def _flown(self, gains: Array) -> Evaluation:
        if tuple(gains) != self._last[0]:
            self._last = tuple(gains), self._training.evaluate(gains)
        return self._last[1]

    def _error(self, flown: Evaluation, priced: Array) -> Array:
        """The error from the mission, plus that from the controller's own shaped path.

        The first alone would reward a loop that overshoots its path to catch up with a step, and
        the second alone a path that crawls. A failure that is `priced` adds 100 m, or more if it is
        early. A flight that is cut short has no error to compare, and adds 100 m more.
        """
        error = flown.metrics[:, : len(self._errors)].sum(axis=1)
        failure = np.where(priced, _PENALTY * (2 - flown.failure_times / self._duration), 0)
        cut_short = self._initial_error + _PENALTY * (2 - flown.durations / self._duration)
        return np.nan_to_num(failure) + np.where(flown.completed, error, cut_short)

    def _excess(self, flown: Evaluation) -> Array:
        """By run and stated bound: 0 well inside it, and 1 on it. It is NaN with no value."""
        return np.maximum(
            1 + (flown.metrics[:, len(self._errors) :] - self._limits) * self._steepness, 0
        )

    def _has_no_slope(self, flown: Evaluation) -> Array:
        """The runs with a failure that no stated bound measures."""
        measured = np.isin(flown.failures, self._stated) & (self._excess(flown) > 0).any(axis=1)
        return np.asarray(~flown.success & ~(measured & flown.completed))

    def _smoothed(self, flown: Evaluation) -> float:
        price = self._scale * np.nansum(self._excess(flown) ** 2, axis=1)
        return self._relative(self._error(flown, self._has_no_slope(flown)) + price)

    def _relative(self, errors: Array) -> float:
        """The change in error, relative to the part that feedback could remove initially."""
        return math.asinh((errors.mean() - self._initial_error) / self._scale)

    def __call__(self, gains: Array) -> tuple[float, float]:
        """The cost, and a smooth one for the search, which rises before a stated bound is met."""
        flown = self._flown(gains)
        return self._relative(self._error(flown, ~flown.success)), self._smoothed(flown)

    def gradient(self, gains: Array) -> tuple[Array, int]:
        """Of the smooth cost, by the logarithms of the gains; and how many other gains it tried."""
        here = self._smoothed(flown := self._flown(gains))
        if self._smooth and not self._has_no_slope(flown).any():
            excess, rows = np.nan_to_num(self._excess(flown)), np.eye(flown.metrics.shape[1])
            errors, bounds = np.split(rows, [len(self._errors)])
            weights = np.vstack([errors.sum(axis=0), bounds[near := excess.any(axis=0)]])
            found = self._training.differentiate(gains, False, weights, _LOG_STEP)
            prices = (2 * self._scale * excess * self._steepness)[:, near]
            slopes = np.einsum("rw,rwk->k", np.c_[np.ones(len(prices)), prices], found.jacobian)
            slopes *= gains / (len(prices) * self._scale * math.cosh(here))
            # No exact slope can be so steep, unless a flight is chaotic.
            if (abs(slopes) < 1 / _BOUND_MARGIN**2).all():
                return slopes, 0
        stepped = gains * np.exp(_LOG_STEP * np.eye(len(gains)))
        costs = np.array([self._smoothed(self._training.evaluate(other)) for other in stepped])
        return (costs - here) / _LOG_STEP, len(gains)
