"""The record of a flight: its signals, its summary, and what is needed to fly it again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from twinlift.errors import suggestion
from twinlift.flight.document import FORMAT as SCENARIO_FORMAT
from twinlift.flight.document import Document, current
from twinlift.flight.scenario import Scenario
from twinlift.kernel import Array

FORMAT = 1

Columns = Callable[[str, Array | None], Array]
"""Gives a signal at some rows or, for None, at all."""


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("twinlift", "casadi", "llvmlite", "numpy")}


def provenance(scenario: Scenario) -> dict[str, Any]:
    """What a stored result says about where it came from."""
    return {
        "format": FORMAT,
        "name": scenario.name,
        "scenario": {"format": SCENARIO_FORMAT, **scenario.document.data},
        "seed": scenario.run.seed,
        "versions": versions(),
    }


def stored_scenario(about: Mapping[str, Any], source: str) -> Scenario:
    data = {"name": about["name"], **current(dict(about["scenario"]), source)}
    return Scenario(Document(source, data))


@dataclass(eq=False)
class Record(Mapping[str, Array]):
    """Maps each signal's name to its samples, in SI."""

    units: Mapping[str, str]
    summary: dict[str, Any]
    about: Mapping[str, Any]
    """The format, name, resolved scenario, seed and library versions."""
    column: Columns
    known_scenario: Scenario | None = None

    @property
    def name(self) -> str:
        return str(self.about["name"])

    @property
    def scenario(self) -> Scenario:
        """The scenario as it was flown."""
        self.known_scenario = self.known_scenario or stored_scenario(self.about, self.name)
        return self.known_scenario

    def __getitem__(self, name: str) -> Array:
        return self.at(name, None)

    def at(self, name: str, rows: Array | None) -> Array:
        """A signal at these rows. A record on disk reads no more than it must."""
        if name not in self.units:
            raise KeyError(f"no signal is named '{name}'. {suggestion(name, self.units)}")
        return self.column(name, rows)

    def __contains__(self, name: object) -> bool:
        return name in self.units

    def __iter__(self) -> Iterator[str]:
        return iter(self.units)

    def __len__(self) -> int:
        return len(self.units)

    def __repr__(self) -> str:
        return f"<Flight {self.name}: {self.summary['outcome']}, {self.summary['duration']:g} s>"


def columns_of(log: Array, names: Mapping[str, str]) -> Columns:
    """Serve the columns of a log held in memory, each as an array of the caller's own."""
    index = {name: i for i, name in enumerate(names)}
    return lambda name, rows: np.array(log[slice(None) if rows is None else rows, index[name]])
