"""Flappers in free flight, under their controller."""

from collections.abc import Iterator

import twinlift
from benchmarks.harness import Row, flight, seconds, within

_DURATION = 70


def measure() -> Iterator[Row]:
    long = {"run.duration": _DURATION}
    yield flight("Flapper in free flight, closed loop", "flapper", long, "flapper", 4)
    scenario = twinlift.load("flapper", long)
    taken = seconds(lambda: twinlift.simulate(scenario))
    yield within(f"The same {_DURATION} s, at 30 times real time", taken, _DURATION / 30)
    yield flight("Its averaged twin", "flapper-averaged", {"run.duration": 1000}, "flapper", None)
