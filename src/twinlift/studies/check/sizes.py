"""Sizes that suggest a wrong unit."""

import math

import casadi as ca
import numpy as np

from twinlift.plant.vehicle import Vehicle
from twinlift.studies.check.verdict import Verdict
from twinlift.units import display

_DENSITIES = (0.05, 30_000)
"""The plausible density, in kg/m³, of a solid ball with the body's mass and inertia."""
_EXTENTS = (0.25, 100)
"""The plausible distance of the farthest part, in the body's radii of gyration."""


def check(vehicle: Vehicle, verdict: Verdict) -> None:
    body = vehicle.root.inertia
    mass, gyration = float(body.mass), float(body.gyration)
    density = mass / (4 / 3 * math.pi * (gyration * math.sqrt(5 / 3)) ** 3)
    implied = (
        f"With a mass of {display(mass, 'kg')}, this inertia implies a radius of gyration of "
        f"{display(gyration, 'm', 3)}"
    )
    remedy = "A bare number is in SI: check the units of body.mass and body.inertia"
    if not _DENSITIES[0] < density < _DENSITIES[1]:
        verdict.warn("body.inertia", f"{implied} and a density of {density:.2g} kg/m³. {remedy}.")
    elif extents := _extents(vehicle):
        name, extent = max(extents.items(), key=lambda item: item[1])
        if extent and not _EXTENTS[0] < extent / gyration < _EXTENTS[1]:
            verdict.warn(
                name if extent > gyration else "body.inertia",
                f"{implied}, but the farthest part, {name}, reaches {display(extent, 'm', 3)}. "
                f"{remedy}, and of that part's position and size.",
            )


def _extents(vehicle: Vehicle) -> dict[str, float]:
    """How far each part's shape extends from the body's origin."""
    commands, extents = vehicle.neutral, {}
    state = vehicle.at_rest(commands)
    for shape in vehicle.shapes:
        points = shape.points[:: max(1, len(shape.points) // 16)]
        placed = ca.horzcat(*(shape.link.point_in_root(point) for point in points))
        extent = np.linalg.norm(vehicle.value(placed, state, commands), axis=0).max()
        extents[shape.name] = float(extent) + float(shape.radius or 0)
    return extents
