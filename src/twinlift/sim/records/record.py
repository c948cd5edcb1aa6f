"""The record of a flight: its signals, its summary, and what is needed to fly it again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.document import FORMAT, Document, absolute, with_files
from twinlift.scenario.scenario import Scenario
from twinlift.sim.plan import Plan
from twinlift.sim.records.choices import (
    all_tables,
    stated_step,
    stating,
    tell_notices,
    with_stated_defaults,
)
from twinlift.sim.records.copies import Copies, listed_files

REPORT = "report.html"
Columns = Callable[[str, Array | None], Array]
"""Gives a signal at some rows or, for None, at all."""

SUFFIXES = (".parquet", ".journal")
"""Of a finished record's log, and of one under way."""
OTHER_CONTROLLER = "--controller"
"""The key of the notice that a saved run was flown by a function or a board."""


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("twinlift", "casadi", "llvmlite", "numpy")}


def provenance(
    scenario: Scenario, plan: Plan | None = None, copies: Copies | None = None
) -> dict[str, Any]:
    """What a stored result says about where it came from. The files to hold go into `copies`."""
    document, held = stating(scenario, plan), dict[str, Any]()
    data = document.data
    if copies is not None:
        copies.add_data(scenario)
        data = with_files(data, copies.name_of)
        modules = sorted({type(table).__module__ for _, table in all_tables(scenario)})
        held["plugins"] = list(filter(None, map(copies.add_module, modules)))
        if plan and plan.external:
            held["controller"] = _controller(plan.external.function, copies)
        held["files"] = copies.manifest
    return {
        "format": FORMAT,
        "name": scenario.name,
        "scenario": {"format": FORMAT, **data},
        "defaults": dict(document.defaults),
        "derived": dict(document.derived),
        "seed": scenario.run.seed,
        "versions": versions(),
        **held,
    }


def _controller(function: Callable[..., Any], copies: Copies) -> dict[str, str | None]:
    module, name = getattr(function, "__module__", ""), getattr(function, "__name__", None)
    return {"name": name or type(function).__name__, "file": copies.add_module(module or "")}


def stored_document(about: Mapping[str, Any], folder: Path, step: float | None = None) -> Document:
    """The scenario of a record in this folder, which is not checked yet."""
    Copies.stored(about.get("files", {}), folder).check()
    name = about["name"]
    choices = {table: about[table] for table in ("defaults", "derived") if table in about}
    data = {"name": name, "format": about["format"], **about["scenario"], **choices}
    document = Document(name).with_file(data, name, folder, flown=True)
    if step and about["format"] == 1:
        document = stated_step(document, step)
    varied = {typed: absolute(copy, folder) for typed, copy in about.get("varied", {}).items()}
    return replace(document, copies=varied)


@contextmanager
def naming_plugins(about: Mapping[str, Any], folder: Path) -> Iterator[None]:
    """Code in a record never runs by itself, since the record may have come from anyone."""
    try:
        yield
    except InputError as error:
        unknown_table = error.cause.startswith("unknown key") and "." not in error.key
        if not about.get("plugins") and (unknown_table or error.cause.startswith("unknown kind")):
            cause = "If it was flown with a plug-in, import that first, or add --plugin FILE"
            raise InputError(f"{error.cause} {cause}", error.key, folder) from None
        if "unknown" not in error.cause or not about.get("plugins"):
            raise
        flags = " ".join(f"--plugin {folder / name}" for name in about["plugins"])
        cause = f"it was flown with a plug-in. If you trust the record's copy, add {flags}"
        raise InputError(cause, error.key, folder) from None


def stored_scenario(about: Mapping[str, Any], folder: Path, step: float | None = None) -> Scenario:
    with naming_plugins(about, folder):
        return with_stated_defaults(stored_document(about, folder, step))


@dataclass(eq=False)
class Record(Mapping[str, Array]):
    """Maps each signal's name to its samples, in SI."""

    units: Mapping[str, str]
    summary: dict[str, Any]
    about: Mapping[str, Any]
    """The format, name, resolved scenario with its choices and files, seed and versions."""
    column: Columns
    known_scenario: Scenario | None = None
    home: Path = Path()
    """The folder from which the paths of its data files lead."""
    copies: Copies | None = None
    """The data files of a flight that is in memory."""
    folder: Path | None = None
    """Where it was last saved or read."""
    known_vehicle: Vehicle | None = None
    files: tuple[Path, ...] = ()
    """Those that it is read from."""

    @property
    def made_from(self) -> Iterator[Path]:
        """Nothing that it saves may replace one of these files."""
        yield from (*self.files, *listed_files(self.about, self.home))
        yield from self.known_scenario.document.files if self.known_scenario else ()

    @property
    def succeeded(self) -> bool:
        """The verdict. A record of format 1 has none, and tells only whether it completed."""
        return bool(self.summary.get("success", self.summary["outcome"] == "completed"))

    @property
    def verdict(self) -> str:
        """The verdict and the outcome, in words."""
        outcome = str(self.summary["outcome"])
        if "success" not in self.summary:
            return outcome
        return f"{'success' if self.succeeded else 'failure'}; {outcome}"

    @property
    def name(self) -> str:
        return str(self.about["name"])

    @property
    def scenario(self) -> Scenario:
        """The scenario as it was flown."""
        if not self.known_scenario:
            self.known_scenario = stored_scenario(self.about, self.home, self.summary["step"])
            tell_notices(self.known_scenario.document)
        return self.known_scenario

    @property
    def vehicle(self) -> Vehicle:
        """The vehicle that was flown."""
        return self.known_vehicle or self.scenario.vehicle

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
        return f"<Flight {self.name}: {self.verdict}, {self.summary['duration']:g} s>"


def columns_of(log: Array, names: Mapping[str, str]) -> Columns:
    """Serve the columns of a log held in memory, each as an array of the caller's own."""
    index = {name: i for i, name in enumerate(names)}
    return lambda name, rows: np.array(log[slice(None) if rows is None else rows, index[name]])
