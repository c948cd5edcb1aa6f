"""Trim and linearisation of vehicles that the process has not met before."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import twinlift
from benchmarks.harness import Row, seconds, within


def _trim_and_linearise(name: str, overrides: dict[str, Any]) -> float:
    """Each call changes gravity a little, so that no trim, design or graph is reused."""
    attempts = count()

    def work() -> None:
        scenario = twinlift.load(name, overrides | {"world.gravity": 9.8 + 1e-3 * next(attempts)})
        twinlift.trim(scenario)
        twinlift.linearize(scenario)

    return seconds(work)


def measure() -> Iterator[Row]:
    yield within("Bicopter: trim, modes and margins", _trim_and_linearise("bicopter", {}), 0.1)
    free = _trim_and_linearise("flapper-stand", {"body.fixed": False})
    yield within("Flapper: periodic trim and Floquet exponents", free, 3)
