"""Sizes that suggest a wrong unit."""

import math

import casadi as ca
import numpy as np

from twinlift.plant.vehicle import Vehicle
from twinlift.studies.check.verdict import Verdict
from twinlift.units import display

_DENSITIES = (0.05, 30_000)
"""In kg/m³, for a solid ball of the body's mass and inertia: from an airship's to past gold's."""
_REACHES = (0.25, 100)
"""Of the farthest part, in the body's radii of gyration."""


def check(vehicle: Vehicle, verdict: Verdict) -> None:
    body = vehicle.root.inertia
    mass = float(body.mass)
    gyration = math.sqrt(float(ca.trace(body.central_tensor)) / (2 * mass))
    density = mass / (4 / 3 * math.pi * (gyration * math.sqrt(5 / 3)) ** 3)
    implied = (
        f"With a mass of {display(mass, 'kg')}, this inertia implies a radius of gyration of "
        f"{display(gyration, 'm', 3)}"
    )
    remedy = "A bare number is in SI: check the units of body.mass and body.inertia"
    if not _DENSITIES[0] < density < _DENSITIES[1]:
        verdict.warn("body.inertia", f"{implied} and a density of {density:.2g} kg/m³. {remedy}.")
    elif reaches := _reaches(vehicle):
        name, reach = max(reaches.items(), key=lambda item: item[1])
        if reach and not _REACHES[0] < reach / gyration < _REACHES[1]:
            verdict.warn(
                name if reach > gyration else "body.inertia",
                f"{implied}, but the farthest part, {name}, reaches {display(reach, 'm', 3)}. "
                f"{remedy}, and of that part's position and size.",
            )


def _reaches(vehicle: Vehicle) -> dict[str, float]:
    """How far each part's shape extends from the body's origin."""
    commands, reaches = vehicle.neutral, {}
    state = vehicle.at_rest(commands)
    for shape in vehicle.shapes:
        points = shape.points[:: max(1, len(shape.points) // 16)]
        placed = ca.horzcat(*(shape.link.point_in_root(point) for point in points))
        reach = np.linalg.norm(vehicle.value(placed, state, commands), axis=0).max()
        reaches[shape.name] = float(reach) + float(shape.radius or 0)
    return reaches
