"""Fit the unsteady model to all the data, and again with each data set left out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from twinlift.aero.unsteady import Constants
from twinlift.kernel import Array
from validation import data_sets, scoreboard
from validation.data_sets import Case, Score
from validation.replay import Replay

_AERO = {"kind": "unsteady"}
_GUESS = np.array([0.35, 5000, 3, 1, 1, 2, 2, 0.5])
"""Round values. A weak pull toward them settles what the data leave open."""
_SPREAD = 1.5
"""A change of a constant's logarithm by this much costs as much as one missed target."""


def _constants(logarithms: Array) -> Array:
    return _GUESS * np.exp([0, *(logarithms - 1)])


def _residual(score: Score, set_size: int, supporting: bool) -> float:
    """Its square is least squares near zero, and grows as the sixth power past the worst allowed.

    A small error counts for less in a large data set, and a power counts for less than a force.
    A supporting case has no worst that is allowed.
    """
    kind, value = score
    miss = max(0.95 - value, 0) / 0.085 if kind == "trace" else value / 0.2
    usual, outlier = {"force": (2, 1), "power": (0.5, 1), "trace": (0.5, 1)}[kind]
    return float(miss * np.sqrt(usual / set_size**0.5 + (not supporting) * outlier * miss**4))


def fitted(cases: Sequence[tuple[Case, Replay]]) -> Array:
    sizes = Counter(case.title for case, _ in cases)

    def residuals(logarithms: Array) -> Array:
        misses = [
            _residual(score, sizes[case.title], case.supporting)
            for case, replay in cases
            for score in case.score(replay(_constants(logarithms)))
        ]
        return np.array([*misses, *(logarithms - 1) / _SPREAD])

    start = np.ones(len(_GUESS) - 1)
    return _constants(least_squares(residuals, start, diff_step=1e-4, ftol=1e-3).x)


def main() -> None:
    cases = [(case, Replay(case.scenario)) for case in data_sets.cases(_AERO, data_sets.SEEDS)]
    constants = {"None": fitted(cases)}
    print(Constants(*constants["None"].round(3).tolist()), end="\n\n", flush=True)
    scoreboard.report([(case, case.score(replay(constants["None"]))) for case, replay in cases])
    for name in dict.fromkeys(case.data_set for case, _ in cases):
        constants[name] = fitted([pair for pair in cases if pair[0].data_set != name])
    rows = ([name, *(f"{c:.3g}" for c in values)] for name, values in constants.items())
    scoreboard.table(["Left out", *Constants._fields], rows)
    scoreboard.report([(c, c.score(replay(constants[c.data_set]))) for c, replay in cases])

    unseen = data_sets.random_wings(_AERO, data_sets.UNSEEN_SEEDS)
    scoreboard.report([(c, c.score(Replay(c.scenario)(constants["None"]))) for c in unseen])


if __name__ == "__main__":
    main()
