"""Find a model's mesh files, and do without those that only its picture needs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mujoco
import numpy as np

from twinlift.errors import InputError, optional
from twinlift.readers.model.inertias import stated_tensor, states_inertia

_MILLIMETRES_ABOVE = 100
"""A mesh's size over its body's radius of gyration. It is near 3 when the two share a unit."""


def one_line(error: Exception) -> str:
    return " ".join(str(error).removeprefix("XML ").removeprefix("Error: ").split())


def settle(spec: Any, folder: Path, scale: float | None, contacts: bool) -> Iterator[str]:
    """Make every mesh one that compiles, in metres, and yield warnings."""
    ratios = []
    for mesh in list(spec.meshes):
        if not mesh.file:
            continue
        mesh.name = mesh.name or Path(mesh.file).stem
        users = [geom for geom in spec.geoms if geom.meshname == mesh.name]
        weighed = [geom.parent for geom in users if _gives_mass(geom, spec)]
        if not weighed:
            # A membrane has no volume, and MuJoCo refuses a solid without one.
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        written = mesh.file
        try:
            mesh.file = _located(written, [folder / spec.meshdir, folder, *folder.parents[:2]])
            size = _size(mesh)
        except ValueError as error:
            fault = f"the mesh '{written}' {error}"
            if weighed:
                raise InputError(
                    f"{fault}, and the mass of '{weighed[0].name}' comes from it. "
                    "Restore the file, or give that body an <inertial>"
                ) from None
            if contacts and any(geom.contype or geom.conaffinity for geom in users):
                raise InputError(f"{fault}, and contacts need it. Restore the file") from None
            yield f"{fault}. It is left out of the picture"
            for element in (*users, mesh):
                spec.delete(element)
            continue
        for body in (geom.parent for geom in users if states_inertia(geom.parent, spec)):
            if body.mass > 0 and (trace := np.trace(stated_tensor(body))) > 0:
                ratios.append(size / np.sqrt(trace / (2 * body.mass)))
    if scale is None and ratios and np.median(ratios) > _MILLIMETRES_ABOVE:
        scale = 1e-3
        yield "the meshes are far larger than the inertias allow, and are read as millimetres"
    for mesh in spec.meshes:
        mesh.scale = mesh.scale * (scale or 1.0)


def _gives_mass(geom: Any, spec: Any) -> bool:
    solid = geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0
    return solid and geom.parent.name != "world" and not states_inertia(geom.parent, spec)


def _located(written: str, folders: list[Path]) -> str:
    """A `package://` path names a folder that has often been renamed, or made on Windows."""
    path = Path(unquote(re.sub(r"^\w+://", "", written)).replace("\\", "/"))
    for start in range(len(path.parts)):
        for wanted in (folder.joinpath(*path.parts[start:]) for folder in folders):
            beside = sorted(wanted.parent.iterdir()) if wanted.parent.is_dir() else []
            for file in (wanted, *beside):
                if file.name.lower() == wanted.name.lower() and file.is_file():
                    return file.absolute().as_posix()
    raise ValueError("is missing")


def _size(mesh: Any) -> float:
    """The longest side of a mesh, compiled alone. One that MuJoCo cannot read is converted."""
    trial = mujoco.MjSpec()
    given = ("file", "uservert", "userface", "scale", "inertia")
    trial.add_mesh(name="mesh", **{name: getattr(mesh, name) for name in given})
    try:
        return float(np.ptp(trial.compile().mesh_vert, axis=0).max())
    except ValueError as error:
        if mesh.file and _converted(mesh):
            return _size(mesh)
        raise ValueError(f"cannot be read ({one_line(error)})") from None


def _converted(mesh: Any) -> bool:
    """With the `cad` extra, read an ASCII STL or one of many faces into the model itself."""
    try:
        solid = optional("trimesh", "cad").load_mesh(mesh.file)
    except Exception:  # each of its formats fails in its own way
        return False
    if len(solid.faces):
        mesh.file, mesh.uservert, mesh.userface = "", solid.vertices.ravel(), solid.faces.ravel()
    return not mesh.file
