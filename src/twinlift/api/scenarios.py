"""Load a scenario, pick its engine, or write a new one."""

import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from twinlift import files
from twinlift.control import CONTROLLERS
from twinlift.errors import by_text
from twinlift.readers.model.library import require_mujoco
from twinlift.scenario.scenario import Scenario
from twinlift.sim.engine import NATIVE, Engine
from twinlift.sim.records.choices import with_stated_design
from twinlift.sim.records.loading import read_scenario

Source: TypeAlias = Scenario | str | Path | Mapping[str, Any]
"""A scenario, a built-in's name, the path of a scenario file or a saved run, or a file's keys."""


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Read and check a scenario, and apply `overrides`, which maps dotted keys to values."""
    return with_stated_design(read_scenario(source, by_text(overrides, "--set")), engine_of)


def new(file: str | Path, source: Source = "bicopter", *, force: bool = False) -> Path:
    """Write a copy of a scenario, with comments, for you to edit.

    A `file` that ends in `.py` gets a plug-in instead: a control law that is named after the file.
    """
    from twinlift.scenario.writing import claim_beside, to_toml

    if Path(file).suffix.lower() == ".py":
        return files.write_text(file, _starter_law(Path(file)), force)
    scenario = load(source)
    heading = (
        f"A Twinlift scenario, started from {scenario.name}.\n"
        "World axes are north, east, down. Body axes are forward, right, down.\n"
        'Write a quantity with its unit, as in "8.5 kg", or as a bare SI number.'
    )
    return files.write_text(claim_beside(scenario, file, force), to_toml(scenario, heading), force)


def starter_kind(file: Path) -> str:
    """The `control.kind` of a starter plug-in. It does not take the place of a built-in."""
    kind = "-".join(re.findall("[a-z0-9]+", file.stem.lower())) or "law"
    own = CONTROLLERS.get(kind)
    return f"my-{kind}" if own and own.__module__.startswith("twinlift.") else kind


def _starter_law(file: Path) -> str:
    text = (resources.files("twinlift") / "builtin" / "starter_law.py.txt").read_text("utf-8")
    name = file.name if re.fullmatch(r"[\w.-]+", file.name) else "FILE"
    return text.replace("KIND", starter_kind(file)).replace("--plugin FILE", f"--plugin {name}")


def engine_of(scenario: Scenario) -> Engine:
    with scenario.naming_files():
        if scenario.run.engine == "native":
            return NATIVE
        require_mujoco()
        from twinlift.interop.mujoco.engine import MujocoEngine

        return MujocoEngine(scenario.vehicle)
