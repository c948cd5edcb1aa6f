"""The flight condition that a trim is asked for, and the trim that is found."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from twinlift.kernel import Array, Expr
from twinlift.kernel.struct import simplest
from twinlift.mechanics.rotation import to_euler, vector
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, NED, XYZ, Triple

AXES = ("forward force", "side force", "vertical force", *(f"{axis} moment" for axis in EULER))
POSITION, VELOCITY = ([f"{name}.{c}" for c in NED] for name in ("position", "velocity"))
QUATERNION, RATE = [f"attitude.{c}" for c in "wxyz"], [f"rate.{c}" for c in XYZ]
Condition = tuple[float, ...]
"""The numbers that the trim equations take: position, velocity, heading and acceleration."""
_CLEAR_HEIGHT = 15.0
"""In radii of gyration. A rotor's radius is about one."""


def gravity_scale(vehicle: Vehicle) -> float:
    """A typical acceleration: gravity or, in a world that has none, 1 m/s²."""
    return float(vehicle.gravity) or 1.0


def wrench_scale(vehicle: Vehicle) -> Array:
    """Typical sizes on `AXES`: the weight, and the weight times the radius of gyration."""
    return vehicle.mass * gravity_scale(vehicle) * np.repeat([1, vehicle.gyration], 3)


def speed_scale(vehicle: Vehicle) -> float:
    """A typical speed: the square root of gravity times the radius of gyration."""
    return float((gravity_scale(vehicle) * vehicle.gyration) ** 0.5)


def euler_of(state: Mapping[str, Expr]) -> list[Expr]:
    """Roll, pitch and yaw. They are numbers unless the state has symbols."""
    return simplest(to_euler(vector([state[name] for name in QUATERNION])))


def above_ground_effect(vehicle: Vehicle, position: Triple) -> Triple:
    """This position or, if the ground would matter there, the lowest one above it that is clear."""
    north, east, down = position
    return north, east, min(down, -_CLEAR_HEIGHT * vehicle.gyration)


@dataclass(frozen=True)
class Flying:
    """Straight flight at a constant velocity over the ground."""

    velocity: Triple = (0.0, 0.0, 0.0)
    position: Triple = (0.0, 0.0, 0.0)
    heading: float = 0.0
    fixed: tuple[tuple[str, float], ...] = ()
    """Commands, or `roll` or `pitch`, that the trim may not choose."""
    acceleration: Triple = (0.0, 0.0, 0.0)
    """For an instant of a manoeuvre. The body's rotation is left out."""

    @property
    def base(self) -> dict[str, float]:
        """The root's position and velocity as states."""
        return dict(zip(POSITION + VELOCITY, (*self.position, *self.velocity), strict=True))

    def forward_airspeed(self, wind: Array) -> float:
        """The level speed through this wind, along the heading."""
        north, east = np.subtract(self.velocity[:2], wind[:2])
        return float(north * math.cos(self.heading) + east * math.sin(self.heading))

    @property
    def condition(self) -> Condition:
        return (*self.position, *self.velocity, self.heading, *self.acceleration)

    def wind(self, vehicle: Vehicle) -> Array:
        """The mean wind at this position, in world axes."""
        return vehicle.value(vehicle.wind_W, self.base, {}).ravel()


def northward(airspeed: float, wind: Array, position: Triple) -> Flying:
    """Level flight to the north, at a speed through this wind."""
    north, east, down = wind.tolist()
    return Flying((north + float(airspeed), east, down), position)


@dataclass(frozen=True)
class Equilibrium:
    """A trim or, if none exists, the nearest point to one. An orbit's state is at phase zero."""

    flying: Flying
    state: Mapping[str, float]
    commands: Mapping[str, float]
    residual: float
    """The largest imbalance: a force over weight, or a moment over weight times gyration radius."""
    found: bool
    unbalanced: Mapping[str, float] = field(default_factory=dict)
    """The force in N or moment in N·m left on each of `AXES`. Forces are along the heading."""
    period: float | None = None
    held: tuple[str, ...] = ()
    """What the search was not free to choose: `flying.fixed`, and what a controller schedules."""

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "commands": dict(self.commands),
            "residual": self.residual,
            "attitude": self.attitude,
            "velocity": list(self.flying.velocity),
            "period": self.period,
            "state": dict(self.state),
        }

    def mean_command(self, names: Iterable[str]) -> float:
        return float(np.mean([self.commands[name] for name in names]))

    @cached_property
    def attitude(self) -> dict[str, float]:
        return dict(zip(EULER, euler_of(self.state), strict=True))
