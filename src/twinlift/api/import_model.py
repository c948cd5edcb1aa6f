"""Make a scenario from a URDF or MJCF model."""

import os
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinlift import files
from twinlift.errors import InputError
from twinlift.flight.document import Document
from twinlift.flight.scenario import Scenario
from twinlift.flight.writing import to_toml
from twinlift.parts.model import Model
from twinlift.readers.model.robot import Robot, body_axes
from twinlift.studies.proposal import proposed_axes, proposed_tables

_READING = ("up", "forward", "root", "mesh_unit", "contacts")
_HEADING = """A Twinlift scenario for the model {name}, which it reads afresh at each run.
Keys here override the model's own values, so they outlast a new export.
Directions and points are forward, right, down, with every joint at zero.
Wings and rotors were proposed from the geometry. Their drives are guesses: put in your own.
It starts on a stand. Set body.fixed = false to let it fly."""


@dataclass(frozen=True)
class Imported:
    file: Path
    scenario: Scenario
    summary: dict[str, Any]


def import_model(
    model: str | Path,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    force: bool = False,
) -> Imported:
    """Write a scenario that refers to a model. `overrides` are set over what is proposed."""
    path, overrides = Path(model), dict(overrides or {})
    if Path(out).exists() and path.exists() and path.samefile(out):
        raise InputError("this is the model itself. Name a new .toml file", file=out)
    target = files.claim(out, force)
    document = Document(str(path)).under({"model": {"file": str(path)}}, str(path), Path())
    reading = {key: v for key, v in overrides.items() if key.removeprefix("model.") in _READING}

    def read(keys: Mapping[str, Any]) -> tuple[Model, Robot]:
        scenario = Scenario(document.overridden(keys))
        part = scenario.parts["model"]
        assert isinstance(part, Model)
        with scenario.naming_files():
            return part, part.source().robot

    unturned = {key: v for key, v in reading.items() if key not in ("model.up", "model.forward")}
    up, forward = proposed_axes(read(unturned)[1], body_axes("z", "x"))
    axes = {"model.up": up, "model.forward": forward}
    part, robot = read(axes | reading)
    proposed = axes | {"body.fixed": True} | proposed_tables(robot)
    proposed |= {"initial.position": [0, 0, -1], "run.duration": "1 s"}
    document = Document(str(path), document.overridden(proposed).data).overridden(overrides)
    scenario = Scenario(document)
    summary = {"file": str(target), "mass": scenario.vehicle.mass, "up": part.up}
    summary |= {"forward": part.forward, **_listing(scenario, robot)}
    summary |= {"warnings": [*part.source().warnings], "left_out": [*part.source().left_out]}

    heading = _HEADING.format(name=ascii(path.name))
    files.write_text(target, _portable(scenario, path, target, heading), force)
    return Imported(target, scenario, summary)


def _portable(scenario: Scenario, model: Path, target: Path, heading: str) -> str:
    """The scenario as text that names its model by a relative path, so the two can move."""
    name = model.resolve()
    with suppress(ValueError):  # on Windows, they may be on different drives
        name = Path(os.path.relpath(name, target.resolve().parent))
    data = scenario.document.data
    relative = copy(scenario)
    relative.document = Document("", {**data, "model": data["model"] | {"file": name.as_posix()}})
    return to_toml(relative, heading)


def _listing(scenario: Scenario, robot: Robot) -> dict[str, Any]:
    vehicle, data = scenario.vehicle, scenario.document.data
    roles = {w["body"]: f"wings.{name}" for name, w in data["model"].get("wings", {}).items()}
    for name, rotor in data.get("rotors", {}).items():
        roles[rotor.get("parent", "").removeprefix("model.")] = f"rotors.{name}"
    bodies, joints = [], []
    for limb in robot.limbs:
        link = vehicle.links[limb.link]
        if limb.is_body:
            role = roles.get(limb.name, "" if limb.parent else "body")
            bodies.append({"name": limb.name, "mass": float(link.inertia.mass), "role": role})
        if axle := limb.axle:
            state = "locked" if not link.joint else "free" if link.joint.free else "driven"
            joints.append(
                {
                    "name": axle.name,
                    "type": "slider" if axle.sliding else "hinge",
                    "axis": axle.axis.tolist(),
                    "limits": axle.limits,
                    "state": state,
                    "signal": link.joint.name if link.joint else "",
                }
            )
    return {"bodies": bodies, "joints": joints, "couplings": list(robot.couplings)}
