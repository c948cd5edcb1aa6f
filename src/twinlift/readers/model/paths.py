"""Find the files that a model names, wherever its folder has been moved."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from twinlift.readers.model.markup import read_xml, text_of


def around(folder: Path) -> list[Path]:
    """A folder and the two above it, which hold a package's meshes and a model's neighbours."""
    return [folder, *folder.parents[:2]]


def located(written: str, folders: Iterable[Path]) -> Path | None:
    """The file whose path ends most like the written one, in any letter case.

    A `package://` or `model://` path names a folder that has often been renamed. A full path is
    tried only after the endings that include its folder, so that a copy of a model uses its own.
    """
    path = _path_in(written)
    folders, parts = list(folders), path.parts[path.is_absolute() :]
    wanted = [f.joinpath(*parts[start:]) for start in range(len(parts)) for f in folders]
    if path.is_absolute():
        wanted.insert(len(wanted) - len(folders), path)
    return next(filter(None, map(_in_any_case, wanted)), None)


def _path_in(uri: str) -> Path:
    return Path(unquote(re.sub(r"^\w+://", "", uri.strip())).replace("\\", "/"))


def _in_any_case(wanted: Path) -> Path | None:
    try:
        if wanted.is_file():
            return wanted.absolute()
        alike = (f for f in wanted.parent.iterdir() if f.name.lower() == wanted.name.lower())
        return next((file.absolute() for file in sorted(alike) if file.is_file()), None)
    except OSError:
        return None


def included_model(uri: str, folders: Iterable[Path], elsewhere: Iterable[Path] = ()) -> list[Path]:
    """The files that lead to a Gazebo model: its `model.config` if it has one, then its SDF.

    The list is empty if it is not on this computer. An address on the web is never fetched.
    """
    written = _path_in(uri)
    if written.suffix == ".sdf":
        return [found] if (found := located(uri, folders)) else []
    if not written.name:
        return []
    for file in elsewhere:
        if file.parent.name == written.name:
            return [file]
    for folder in folders:
        for home in (folder / written, folder / written.name, folder / "models" / written.name):
            if files := model_in(home):
                return files
    return []


def model_in(folder: Path) -> list[Path]:
    """The same for the model that a folder holds."""
    config = _in_any_case(folder / "model.config")
    entries = read_xml(config).findall("sdf") if config else []
    entries.sort(key=lambda entry: [n.zfill(4) for n in entry.get("version", "").split(".")])
    names = [text_of(entry, ".") for entry in reversed(entries)]
    for name in (*names, "model.sdf", f"{folder.name}.sdf"):
        if file := _in_any_case(folder / name) or _in_any_case(folder / f"{name}.jinja"):
            return [config, file] if config else [file]
    return []
