"""A block that watches requirements, and keeps the time and the evidence of each first failure."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr
from twinlift.kernel.block import Block, Rate, Signal
from twinlift.sim.tick import Tick

PREFIX = "failed."
"""The results of a judge begin with this."""
COMPLETION = "completion"
"""The requirement that a flight does not crash, diverge or stop early."""


@dataclass(frozen=True)
class Failure:
    requirement: str
    time: float
    message: str


@dataclass(frozen=True)
class Check:
    requirement: str
    time: str
    """The result that holds the time of the first failure, or NaN."""
    evidence: Sequence[str]
    """The results from which `describe` makes the message."""
    describe: Callable[..., str]


class Judge(Block):
    def __init__(self, name: str, rate: Rate, tick: Tick) -> None:
        super().__init__(name, rate)
        self._time = tick.vehicle.time
        self.checks: list[Check] = []

    def fail_if(
        self,
        violated: Expr,
        requirement: str,
        describe: Callable[..., str],
        evidence: Sequence[Expr] = (),
        at_end: bool = False,
    ) -> None:
        """With `at_end`, the state in which the flight ends is judged too."""
        at = f"{self.name}.{len(self.checks)}"
        failed, names = self.state(f"{at}.failed"), []
        self.update(failed, ever := ca.logic_or(failed, violated))
        for index, value in enumerate([self._time, *evidence]):
            kept = self.state(f"{at}.{index}")
            self.update(kept, first := ca.if_else(failed, kept, value))
            result = (
                ca.if_else(ever, first, math.nan) if at_end else ca.if_else(failed, kept, math.nan)
            )
            names.append(f"{PREFIX}{at}.{index}")
            self.results[names[-1]] = Signal(result, "")
        self.checks.append(Check(requirement, names[0], names[1:], describe))

    def fail_in_results(
        self,
        violated: Expr,
        requirement: str,
        describe: Callable[..., str],
        time: Expr,
        evidence: Sequence[Expr],
    ) -> None:
        """A requirement that is judged only when the results are read, at no cost to a step."""
        names = [f"{PREFIX}{self.name}.{len(self.checks)}.{i}" for i in range(1 + len(evidence))]
        for name, value in zip(names, [time, *evidence], strict=True):
            self.results[name] = Signal(ca.if_else(violated, value, math.nan), "")
        self.checks.append(Check(requirement, names[0], names[1:], describe))


def checks_of(tick: Tick) -> Iterator[Check]:
    for block in tick.blocks.values():
        if isinstance(block, Judge):
            yield from block.checks


def failures_of(tick: Tick, results: Mapping[str, float]) -> list[Failure]:
    """The failures of one flight, in order of time."""
    found = [
        Failure(c.requirement, results[c.time], c.describe(*(results[n] for n in c.evidence)))
        for c in checks_of(tick)
        if not math.isnan(results[c.time])
    ]
    return sorted(found, key=lambda failure: failure.time)


def failure_names(tick: Tick) -> list[str]:
    """The names to which `first_failures` points. That of a success is empty."""
    return ["", *(check.requirement for check in checks_of(tick)), COMPLETION]


def first_failures(times: Array) -> tuple[Array, Array]:
    """For each run, the index of its first failure and the time of it, which is NaN for a success.

    `times` has a row for each check, and then one of when the runs were cut short. NaN is never.
    """
    time = np.fmin.reduce(times)
    return ((times == time).argmax(axis=0) + 1) * ~np.isnan(time), time
