"""Make a scenario from a URDF, xacro, MJCF or Gazebo SDF model. This needs MuJoCo."""

import logging
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinlift import files
from twinlift.errors import InputError
from twinlift.parts.model import Model
from twinlift.readers.model.gazebo import Plugins, read_plugins
from twinlift.readers.model.markup import read_xml
from twinlift.readers.model.opening import installed_models
from twinlift.readers.model.paths import model_in
from twinlift.readers.model.robot import Robot, body_axes
from twinlift.readers.model.xacro import expand, is_template
from twinlift.scenario.document import Document
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import claim_beside, files_read, to_toml
from twinlift.studies.gazebo_parts import forward_axis, possible_inertias, proposal
from twinlift.studies.proposal import proposed_axes

Keys = Mapping[str, Any]

_READING = ("up", "forward", "root", "mesh_unit", "contacts", "files")
_HEADING = """A Twinlift scenario for the model {name}, which is read again at each run.
Keys here override the model's own values, so they still apply after a new CAD export.
Directions and points are forward, right, down, with every joint at zero.
Wings, rotors and surfaces come from its Gazebo plug-ins, or else were proposed from its geometry.
Drives that the model does not state are guesses: put in your own.
It starts on a stand. Set body.fixed = false to let it fly."""


@dataclass(frozen=True)
class Imported:
    file: Path
    scenario: Scenario
    summary: dict[str, Any]


def import_scenario(
    path: Path, out: Path, overrides: Keys, arguments: Mapping[str, str], force: bool
) -> Imported:
    path = (model_in(path) or [path])[-1] if path.is_dir() else path
    files.refuse_input(out, [path])
    target = files.claim(out, force)
    if not is_template(read_xml(path), path):
        if arguments:
            raise InputError("only a xacro template takes arguments", "--arg", path)
        return _write(*_propose(path, path, overrides), path, target, force)

    suffix, text, templates = expand(path, arguments, target.absolute().parent)
    alone = target.suffix.lower() == suffix
    expanded = target if alone else target.with_name(f"{target.stem}.expanded{suffix}")
    with files.replacing(files.claim(expanded, force)) as draft:
        draft.write_text(text, encoding="utf-8")
        try:
            scenario, summary = _propose(draft, path, overrides)
        except InputError as error:
            raise InputError(error.cause, error.key, path) from None
        for result in (target, expanded):
            files.refuse_input(result, [*templates, *files_read(scenario)])
    scenario = Scenario(scenario.document.overridden({"model.file": str(expanded)}))
    summary["expanded"] = str(expanded)
    if alone:
        return Imported(target, scenario, {"file": str(target)} | summary)
    return _write(scenario, summary, expanded, target, force)


def _propose(path: Path, label: Path, overrides: Keys) -> tuple[Scenario, dict[str, Any]]:
    table: dict[str, Any] = {"file": str(path)}
    if elsewhere := installed_models(path):
        table["files"] = [str(file) for file in elsewhere]
    document = Document(str(label)).merged_with({"model": table}, str(label), Path())
    reading = {key: v for key, v in overrides.items() if key.removeprefix("model.") in _READING}

    def read(keys: Keys) -> tuple[Model, Robot, Plugins]:
        scenario = Scenario(document.overridden(keys))
        part = scenario.parts["model"]
        assert isinstance(part, Model)
        with scenario.naming_files():
            source = part.source()
            return part, source.robot, read_plugins(source)

    unturned = {key: v for key, v in reading.items() if key not in ("model.up", "model.forward")}
    _, robot, plugins = read(unturned)
    up, forward = proposed_axes(robot, body_axes("z", "x"))
    if plugins.motors or plugins.panels:
        up, forward = "z", forward_axis(plugins, body_axes("z", "x"))
    axes = {"model.up": up, "model.forward": forward}
    part, robot, plugins = read(axes | reading)
    tables, left_out = proposal(plugins, robot)
    repaired, warnings = possible_inertias(robot) if part.source().plugins else ({}, [])
    proposed = axes | {"body.fixed": True} | repaired | tables
    proposed |= {"run.engine": "mujoco"} if robot.couplings else {}
    proposed |= {"initial.position": [0, 0, -1], "run.duration": "1 s"}
    document = Document(str(label), document.overridden(proposed).data).overridden(overrides)
    scenario = Scenario(document)
    for warning in warnings:
        logging.getLogger("twinlift").warning("warning: %s", warning)
    summary: dict[str, Any] = {"mass": scenario.vehicle.mass, "up": part.up}
    summary |= {"forward": part.forward, **_listing(scenario, robot)}
    summary |= {"warnings": [*part.source().warnings, *warnings]}
    return scenario, summary | {"left_out": [*part.source().left_out, *left_out]}


def _write(
    scenario: Scenario, summary: dict[str, Any], model: Path, target: Path, force: bool
) -> Imported:
    """The scenario names its model by a relative path, so that the two can move together."""

    def relative(file: str | Path) -> str:
        return files.relative(Path(file).resolve(), target.resolve().parent)

    data, portable = scenario.document.data, copy(scenario)
    table = data["model"] | {"file": relative(model)}
    if "files" in table:
        table["files"] = [relative(file) for file in table["files"]]
    portable.document = Document("", {**data, "model": table})
    heading = [_HEADING.format(name=ascii(model.name))]
    heading += [f"Left out: {ascii(what)[1:-1]}." for what in summary["left_out"]]
    claim_beside(scenario, target, force)
    files.write_text(target, to_toml(portable, "\n".join(heading)), force)
    return Imported(target, scenario, {"file": str(target)} | summary)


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
    parts = [f"wings.{name}" for name in data["model"].get("wings", {})]
    parts += [f"{table}.{name}" for table in ("rotors", "surfaces") for name in data.get(table, {})]
    return {"bodies": bodies, "joints": joints, "parts": parts, "couplings": list(robot.couplings)}
