"""Choose the values of some keys for the best metric of a flight or a trim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinlift.api.scenarios import Source, load
from twinlift.errors import by_text, texts
from twinlift.scenario.scenario import Scenario
from twinlift.sim.flying import Progress
from twinlift.studies.optimization.measures import Conditions
from twinlift.studies.optimization.study import Goal, Optimiser


@dataclass(frozen=True)
class Optimum:
    """The best design that was found. If `feasible` is false, it is the nearest to feasible."""

    scenario: Scenario
    summary: dict[str, Any]

    @property
    def values(self) -> dict[str, float]:
        """By key, in SI."""
        return dict(self.summary["values"])

    @property
    def objective(self) -> float:
        return float(self.summary["objective"])

    @property
    def constraints(self) -> list[dict[str, Any]]:
        return list(self.summary["constraints"])

    @property
    def feasible(self) -> bool:
        return bool(self.summary["feasible"])

    @property
    def converged(self) -> bool:
        return bool(self.summary["converged"])


def optimize(
    scenario: Source,
    vary: Mapping[str, Any],
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    subject_to: Sequence[str] = (),
    tie: Mapping[str, str] | None = None,
    speed: float | str | None = None,
    climb: float | str = 0.0,
    runs: int | None = None,
    accept_failures: bool = False,
    evaluations: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Optimum:
    """Find the best values of the keys that `vary` maps to a text such as `"between(1 m, 2 m)"`.

    Its other keys are as for `sweep`, and make a Monte Carlo set of `runs` flights. The objective
    is then their mean, and each constraint must hold in all of them. `tie` maps a key to an
    expression in the chosen ones. `speed` and `climb` are those of the metrics that begin with
    `trim.`. Ctrl-C ends the search, and keeps its best design.
    """
    goal = Goal(minimize, maximize, texts(subject_to, "--subject-to"), by_text(tie, "--tie"))
    conditions = Conditions(speed, climb, accept_failures=accept_failures)
    optimiser = Optimiser(
        load(scenario), by_text(vary, "--vary"), goal, conditions, runs, evaluations
    )
    return Optimum(*optimiser.run(out, force, progress))
