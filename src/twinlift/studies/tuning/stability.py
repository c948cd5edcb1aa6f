"""The constraints on the gains: margins and damping, with their derivatives."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from twinlift.control.analysis.steady_flight import SteadyFlight
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Flying
from twinlift.plant.linear import LinearLoop
from twinlift.scenario.scenario import Scenario
from twinlift.sim.plan import plan_of
from twinlift.studies.gradients.keys import Key, stated
from twinlift.studies.legs import conditions
from twinlift.studies.linearization import Analysis, analyse, linearised_loop
from twinlift.studies.margins import Margins, from_response
from twinlift.studies.modes import Mode

T = TypeVar("T")
_MIN_DAMPING = 0.3
_MODES = 4
"""So many of the least damped modes are each a constraint, since one alone is not smooth."""
_LOG_STEP, _REUSED_WITHIN = 1e-3, 0.6
"""Changes of the logarithm of a gain. A loop's matrices are nearly linear in each gain."""


@dataclass(frozen=True)
class _Requirements:
    gain_db: float
    phase: float
    damping: float
    """The minimum damping ratio of every mode. It protects loops that have no margins."""

    @staticmethod
    def of(first: Analysis, gain_db: float, phase: float, hovering: bool) -> "_Requirements":
        """Relax the damping for a lightly damped airframe and, outside hover, for such a loop."""
        own = [0.9 * mode.damping for mode in first.modes if mode.damping and mode.damping > 0]
        if not hovering and (start := min(map(_damping, first.closed_modes), default=1)) > 0:
            own.append(0.9 * start)
        return _Requirements(gain_db, phase, min([_MIN_DAMPING, *own]))

    def slack(self, modes: Sequence[Mode], margins: Sequence[Margins]) -> list[float]:
        """The slack of each constraint, of order one. All are positive if the loop meets them."""
        ratios = [*map(_damping, modes), *[1.0] * _MODES]
        slack = [ratio - self.damping for ratio in ratios[:_MODES]]
        for axis in margins:
            factors = axis.gain or 100, 1 / (axis.gain_reduction or 0.01)
            slack += [math.log10(factor) - self.gain_db / 20 for factor in factors]
            slack.append(abs(axis.phase or math.pi) - self.phase)
        return slack


def _damping(mode: Mode) -> float:
    """The damping ratio, with the frequency counted only up to half a cycle in the mode's delay.

    A delay adds a chain of modes at ever higher frequencies. They all die away at much the same
    rate, so their own damping ratios fall toward zero, whatever the gains. The one that can ring
    is below that frequency, and is judged as usual. A mode's growth is taken off, since the ratio
    of any real mode that grows is -1.
    """
    if mode.damping is None or not math.isfinite(mode.damping):
        return 1.0
    return mode.damping * max(1.0, 2 * mode.frequency * mode.delay) - max(mode.exponent.real, 0)


def _least_damped(analysis: Analysis) -> list[Mode]:
    return sorted((m for m in analysis.closed_modes if m.exponent.imag >= 0), key=_damping)[:_MODES]


def _constraint_count(analyses: Sequence[Analysis]) -> int:
    return sum(_MODES + 3 * len(analysis.margins) for analysis in analyses)


class Stability:
    """It judges the loop in hover, and on the fastest leg."""

    def __init__(
        self, scenario: Scenario, keys: Sequence[Key], gain_db: float, phase: float
    ) -> None:
        self._scenario, self._keys = scenario, keys
        self._conditions = list(conditions(scenario).values())
        self._start = np.array([key.value for key in keys])
        self._last: tuple[tuple[float, ...], list[Analysis]] = (), []
        self._changes: tuple[Array, list[list[LinearLoop | None]]] | None = None
        initial = self.analyses(self._start)
        if any(first.loop is None for first in initial):
            cause = "the loop has no linear model, so no margins; see `twinlift check`"
            raise InputError(cause, "control")
        self._needs = [_Requirements.of(a, gain_db, phase, a is initial[0]) for a in initial]
        self._count = _constraint_count(initial)

    def tuned(self, gains: Array) -> Scenario:
        return self._scenario.changed(stated(self._keys, gains))

    def _in_law(self, gains: Array) -> dict[str, float]:
        names = (key.name.removeprefix("control.") for key in self._keys)
        return dict(zip(names, gains.tolist(), strict=True))

    @cached_property
    def _gains_are_independent(self) -> bool:
        """Whether the keys are plain gains of the law, so that it need not be designed anew."""
        moved = 0.9 * self._start
        before, after = (plan_of(s).loop.law for s in (self._scenario, self.tuned(moved)))
        return not before.linearised and (
            before.gains.defaults | self._in_law(moved) == after.gains.defaults
        )

    def _at_conditions(self, study: Callable[..., T], gains: Array) -> list[T]:
        if self._gains_are_independent:
            return [
                study(self._scenario, at, self._in_law(gains), near) for at, near in self._starts()
            ]
        scenario = self.tuned(gains)
        return [study(scenario, at) for at in self._conditions]

    def _starts(self) -> Iterator[tuple[Flying, SteadyFlight | None]]:
        """Each condition with its last equilibrium, which other gains move little or not at all."""
        return zip_longest(self._conditions, (analysis.equilibrium for analysis in self._last[1]))

    def analyses(self, gains: Array) -> list[Analysis]:
        """At each flight condition, with hover first."""
        if tuple(gains) != self._last[0]:
            self._last = tuple(gains), self._at_conditions(analyse, gains)
        return self._last[1]

    def _loops(self, gains: Array) -> list[LinearLoop | None]:
        try:
            return [loop for _, loop, *_ in self._at_conditions(linearised_loop, gains)]
        except InputError:
            return [None] * len(self._conditions)

    def _usable(self, gains: Array) -> list[Analysis]:
        """Nothing if a gain is past the bounds of its key, or if the loop has no equilibrium."""
        try:
            analyses = self.analyses(gains)
        except InputError:
            return []
        rows = _constraint_count(analyses)
        return analyses if rows == self._count and all(a.loop for a in analyses) else []

    def slack(self, gains: Array) -> Array:
        if not (analyses := self._usable(gains)):
            return np.full(self._count, -1.0)
        pairs = zip(self._needs, analyses, strict=True)
        return np.hstack([need.slack(_least_damped(a), [*a.margins.values()]) for need, a in pairs])

    def jacobian(self, gains: Array) -> Array:
        """Of the slack, by the logarithms of the gains."""
        if not (analyses := self._usable(gains)):
            return np.zeros((self._count, len(gains)))
        if not self._changes or abs(np.log(gains / self._changes[0])).max() > _REUSED_WITHIN:
            stepped = [self._loops(gains * np.exp(step)) for step in _LOG_STEP * np.eye(len(gains))]
            self._changes = (
                gains,
                [
                    [_change(analysis.loop, loops[at]) for loops in stepped]
                    for at, analysis in enumerate(analyses)
                ],
            )
        blocks = []
        for need, analysis, changes in zip(self._needs, analyses, self._changes[1], strict=True):
            near = _FirstOrder(analysis)
            here, *others = (need.slack(*near.changed(change)) for change in (None, *changes))
            blocks.append(np.subtract(others, here).T / _LOG_STEP)
        # A crossing that appears or vanishes makes a margin jump, which is no slope.
        jacobian = np.vstack(blocks)
        return np.where(abs(jacobian) < 0.1 / _LOG_STEP, jacobian, 0)


def _change(before: LinearLoop | None, after: LinearLoop | None) -> LinearLoop | None:
    if not before or not after or before.states != after.states:
        return None
    return replace(before, **{m: getattr(after, m) - getattr(before, m) for m in "ABCD"})


class _FirstOrder:
    """The modes and margins after a small change of a loop's matrices, with nothing solved anew."""

    def __init__(self, analysis: Analysis) -> None:
        from scipy.linalg import eig

        loop = analysis.loop
        assert loop
        self._modes, self._margins = _least_damped(analysis), [*analysis.margins.values()]
        values, left, right = eig(loop.A, left=True)
        multipliers = np.exp([loop.period * mode.exponent for mode in self._modes])
        own = abs(values[:, None] - multipliers).argmin(axis=0)
        left, self._right = left[:, own].conj(), right[:, own]
        with np.errstate(all="ignore"):
            self._left = left / ((left * self._right).sum(axis=0) * multipliers * loop.period)

        # A margin depends only on the response at each side of a crossing.
        self._crossings = []
        for i, axis in enumerate(self._margins):
            signs = np.sign([abs(axis.response) - 1, axis.response.imag])
            before = np.flatnonzero(np.diff(signs).any(axis=0))
            places = np.unique([*before, *before + 1, len(axis.response) - 1])
            z = np.exp(1j * math.tau * axis.frequencies[places] * loop.period)
            system = z[:, None, None] * np.eye(len(loop.A)) - loop.A
            states = np.linalg.solve(system, loop.B[None, :, [i]])[..., 0]
            adjoints = np.linalg.solve(system.transpose(0, 2, 1), loop.C[None, i, :, None])[..., 0]
            self._crossings.append((places, states, adjoints))

    def changed(self, change: LinearLoop | None) -> tuple[list[Mode], list[Margins]]:
        if change is None or len(change.A) != len(self._right):
            return self._modes, self._margins
        shifts = np.nan_to_num(
            (self._left * (change.A @ self._right)).sum(axis=0), posinf=0, neginf=0
        )
        modes = [
            replace(m, exponent=m.exponent + s) for m, s in zip(self._modes, shifts, strict=True)
        ]
        margins = []
        for i, (axis, (places, x, y)) in enumerate(
            zip(self._margins, self._crossings, strict=True)
        ):
            closed = (y * (x @ change.A.T + change.B[:, i])).sum(axis=1) + x @ change.C[i]
            response = axis.response.copy()
            # The open loop is L = -T / (1 + T), so it changes by -(1 + L)² times the change of T.
            response[places] -= (1 + response[places]) ** 2 * (closed + change.D[i, i])
            margins.append(from_response(axis.frequencies, response))
        return modes, margins
