"""Turn a model's file into a MuJoCo spec, and list every file that it needs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

import mujoco

from twinlift.errors import InputError
from twinlift.readers.model import urdf
from twinlift.readers.model.markup import read_xml
from twinlift.readers.model.meshes import one_line
from twinlift.readers.model.paths import around, included_model, located
from twinlift.readers.model.xacro import is_template

_MOST_INCLUDES = 1000
_SEARCH_PATHS = ("GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH")


@dataclass
class OpenedModel:
    spec: Any
    """Each mesh that was found is named by its full path."""
    files: list[Path]
    left_out: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    plugins: list[tuple[Element, str]] = field(default_factory=list)
    """Gazebo's, each with the prefix of the names in its model."""
    pinned: list[str] = field(default_factory=list)
    """The joints that Gazebo would hold at zero, of a URDF that was written for Gazebo."""


def model_files(path: Path, elsewhere: Sequence[Path] = ()) -> list[Path]:
    """The model's own file, then the included files, meshes and height fields that were found.

    Copies that keep their places relative to each other read as the same model. Textures are
    never read, and are not listed. `elsewhere` holds the scenario's `model.files`.
    """
    return open_model(path, elsewhere).files


def open_model(path: Path, elsewhere: Sequence[Path] = ()) -> OpenedModel:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the folder that it lies in)
    root = read_xml(path)
    try:
        if is_template(root, path):
            raise InputError(
                "this is a xacro template, which a scenario never evaluates. "
                "`twinlift import` expands it into a file that a scenario can name"
            )
        if root.tag == "robot":
            opened = OpenedModel(urdf.spec_of(root), [path], list(urdf.left_out(root)))
            opened.plugins = [(plugin, "") for plugin in root.findall("gazebo/plugin")]
            opened.pinned = list(urdf.pinned_joints(root)) if opened.plugins else []
            opened.left_out += _sensors(s.get("type", "") for s in root.findall("gazebo/sensor"))
        elif root.tag == "mujoco":
            opened = _mjcf(root, path)
        elif root.tag == "sdf":
            opened = _sdf(root, path, elsewhere)
        else:
            raise InputError(
                "expected a URDF or xacro, which opens with <robot>, an MJCF, with <mujoco>, "
                "or a Gazebo SDF, with <sdf>"
            )
    except ValueError as error:
        raise refusal(error, path) from None
    spec = opened.spec
    spec.modelfiledir, spec.strippath = f"{path.parent.as_posix()}/", False
    folders = [path.parent / spec.meshdir, *around(path.parent)]
    folders += [file.parent for file in opened.files[1:]]
    for asset in (*spec.meshes, *spec.hfields):
        if asset.file:
            asset.name = asset.name or Path(asset.file).stem
            if found := located(asset.file, folders):
                asset.file = found.as_posix()
                opened.files.append(found)
    opened.files = list(dict.fromkeys(Path(os.path.normpath(file)) for file in opened.files))
    return opened


def installed_models(path: Path) -> list[Path]:
    """The models that an SDF includes and that only Gazebo's search paths lead to."""
    if read_xml(path).tag != "sdf":
        return []
    from twinlift.readers.model.sdf_scene import Scene

    paths = os.pathsep.join(os.environ.get(name, "") for name in _SEARCH_PATHS)
    folders = [Path(folder) for folder in paths.split(os.pathsep) if folder]
    found: list[Path] = []
    while folders:
        scene = Scene(found)
        with suppress(InputError):  # it is reported when the model is opened
            scene.read(read_xml(path), path.absolute())
        more = [file for uri in scene.missing for file in included_model(uri, folders)[-1:]]
        if not (more := [file for file in dict.fromkeys(more) if file not in found]):
            break
        found += more
    return found


def refusal(error: ValueError, path: str | Path = "") -> InputError:
    if isinstance(error, InputError):
        return InputError(error.cause, error.key, error.file or ("" if error.key else path))
    return InputError(f"MuJoCo refuses it: {one_line(error)}", file=path)


def _sensors(kinds: Iterable[str]) -> list[str]:
    names = ", ".join(dict.fromkeys(kinds))
    return [f"its sensors ({names}); add those that you need in [sensors]"] if names else []


def _sdf(root: Element, path: Path, elsewhere: Sequence[Path]) -> OpenedModel:
    from twinlift.readers.model.sdf import SdfConverter  # SciPy's rotations are slow to import
    from twinlift.readers.model.sdf_scene import Scene

    scene = Scene(elsewhere)
    scene.read(root, path)
    converted = SdfConverter(scene)
    return OpenedModel(
        converted.spec(),
        scene.files,
        converted.left_out + _sensors(scene.sensors()),
        converted.warnings,
        [(plugin, scope.prefix) for plugin, scope in scene.plugins],
    )


def _mjcf(root: Element, path: Path) -> OpenedModel:
    files, waiting = [path], [(root, path)]
    while waiting:
        element, owner = waiting.pop()
        for named in (*element.iter("include"), *element.iterfind(".//asset/model")):
            places = (file.parent / named.get("file", "") for file in (path, owner))
            found = next((place for place in places if place.is_file()), None)
            if found and found not in files and len(files) < _MOST_INCLUDES:
                files.append(found)
                waiting.append((read_xml(found), found))
    if len(files) == 1 and root.find(".//include") is None:
        return OpenedModel(mujoco.MjSpec.from_string(tostring(root, "unicode")), files)
    if path.suffix != ".xml":
        raise InputError("MuJoCo follows an <include> only from a .xml file. Rename it")
    return OpenedModel(mujoco.MjSpec.from_file(str(path)), files)
