"""Fit propeller tables, thrust-stand logs and polars, as a scenario would."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.parts.polar import fit_polar
from twinlift.parts.propeller import Blades
from twinlift.parts.propeller_fit import fit_propeller, read, stated_diameter
from twinlift.readers.propeller import Chart
from twinlift.readers.text import read_text
from twinlift.schema import DataFile, Quantity

_POLAR = re.compile(r"^[^\w\n]*(alpha|aoa)\b|\bC_?L\b.*\bC_?D\b", re.I | re.M)


@dataclass(frozen=True)
class Fits:
    """`summary["fits"]` has an entry for each polar, each stand log, and each propeller."""

    summary: dict[str, Any]


def fit(*files: str | Path, diameter: float | str | None = None) -> Fits:
    """The tables of one propeller are fitted together. A stand log's C_T needs the `diameter`."""
    if not files:
        raise InputError("name a propeller table, a thrust-stand log or a polar")
    size = Quantity("m", above=0).argument(diameter, "diameter")
    fits, charts = [], defaultdict(list)
    for path in map(Path, files):
        is_polar, file = _POLAR.search(read_text(path)), DataFile.read(path)
        if is_polar:
            fits.append(_polar(file))
        elif isinstance(data := read(file), Chart):
            charts[data.name].append(file)
        else:
            fits.append(_propeller("thrust-stand", (file,), size))
    fits += [_propeller("propeller", tuple(group), size) for group in charts.values()]
    return Fits({"fits": fits})


def _polar(file: DataFile) -> dict[str, Any]:
    found = fit_polar(file)
    angles = np.linspace(*found.angles, 1000)
    lift, drag, _ = found.aerofoil.coefficients(np.sin(angles), np.cos(angles))
    return {
        "kind": "polar",
        "files": [str(file.path)],
        "rows": found.rows,
        "angles": list(found.angles),
        "lift": found.aerofoil.lift[0],
        "lift_slope": found.aerofoil.lift[1],
        "moment": found.aerofoil.moment[0],
        "max_lift": float(lift.max()),
        "min_drag": float(drag.min()),
        **dict(zip(("lift_error", "drag_error", "moment_error"), found.errors, strict=True)),
    }


def _propeller(kind: str, files: tuple[DataFile, ...], size: float | None) -> dict[str, Any]:
    diameter = size or stated_diameter(files)
    # The constants of a stand log are the same whatever diameter they are worked through.
    found = fit_propeller(files, diameter or 1.0)
    logged, torqued = kind == "thrust-stand", found.power_error is not None
    k_T, k_Q = Blades(diameter or 1.0, 0.0, found.thrust, found.power).constants
    has_coefficients, has_constants = diameter or not logged, diameter or logged
    return {
        "kind": kind,
        "files": [str(file.path) for file in files],
        "rows": found.rows,
        "diameter": diameter,
        "advance": list(found.advance),
        "speeds": found.speeds and [math.tau * speed for speed in found.speeds],
        "thrust": list(found.thrust) if has_coefficients else None,
        "power": list(found.power) if has_coefficients and torqued else None,
        "thrust_constant": k_T if has_constants else None,
        "torque_constant": k_Q if has_constants and torqued else None,
        "torque_ratio": k_Q / k_T if has_constants and torqued else None,
        "thrust_error": found.thrust_error,
        "power_error": found.power_error,
    }
