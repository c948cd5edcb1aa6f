"""Linear models of a vehicle about an equilibrium."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr
from twinlift.plant.beat import beat_map
from twinlift.plant.coordinates import Departures
from twinlift.plant.vehicle import Vehicle

departures = lru_cache(maxsize=16)(Departures)

_NUDGE = 1e-2
"""Of a typical size, for the beat map's central differences; see `typical_sizes`."""


@dataclass(frozen=True)
class LinearModel:
    """`x' = A x + B u` or, with a `period`, `x[k+1] = A x[k] + B u[k]` from beat to beat."""

    states: list[str]
    inputs: list[str]
    A: Array
    B: Array
    period: float | None = None


@dataclass(frozen=True)
class LinearLoop:
    """A closed loop in discrete time, with a signal `d` added to the demand of each axis.

    `x[k+1] = A x[k] + B d[k]`, and `C x[k] + D d[k]` are the demands before `d` is added.
    """

    states: list[str]
    axes: list[str]
    A: Array
    B: Array
    C: Array
    D: Array
    period: float


def linear_model(
    vehicle: Vehicle, state: Mapping[str, float], commands: Mapping[str, float]
) -> LinearModel:
    """Exact for a steady vehicle. A flapper's stops and reversals call for finite differences."""
    vehicle.require_tree()
    x, u, names = vehicle.x.pack(state), vehicle.u.pack(commands), departures(vehicle).names
    if not vehicle.periodic:
        A, B = (matrix.full() for matrix in _steady_jacobians(vehicle)(x, u))
        return LinearModel(names, list(vehicle.u), A, B)

    coordinates, beat, count = departures(vehicle), beat_map(vehicle), len(names)
    sizes = _NUDGE * typical_sizes(vehicle)
    nudges = np.hstack([np.diag(sizes), -np.diag(sizes), np.zeros((len(sizes), 1))])
    ends, _ = beat(coordinates.apply(x, nudges[:count]).full(), u[:, None] + nudges[count:])
    up, down = np.hsplit(coordinates.measure(ends[:, -1], ends[:, :-1]).full(), 2)
    A, B = np.hsplit((up - down) / (2 * sizes), [count])
    return LinearModel(names, list(vehicle.u), A, B, beat.period(x, u))


def typical_sizes(vehicle: Vehicle) -> Array:
    """Of each departure and then each command, from the vehicle's own size and gravity."""
    length = vehicle.gyration
    speed = (length * (float(vehicle.gravity) or 1.0)) ** 0.5
    root = {"position": length, "velocity": speed, "rate": speed / length}
    coordinates, (low, high) = departures(vehicle), vehicle.limits
    pairs = zip(coordinates.names, coordinates.scales, strict=True)
    return np.array([*(root.get(n.partition(".")[0], scale) for n, scale in pairs), *(high - low)])


def sensitivity(vehicle: Vehicle, expression: Expr) -> ca.Function:
    """A function of state and commands: how `expression` changes with departures and commands."""
    coordinates, x, u = departures(vehicle), vehicle.x.symbols, vehicle.u.symbols
    step = ca.SX.sym("step", len(coordinates.names))
    tangent = ca.substitute(ca.jacobian(coordinates.apply(x, step), step), step, 0 * step)
    ideal = vehicle.ideal(expression)
    return ca.Function(
        "sensitivity", [x, u], [ca.jacobian(ideal, x) @ tangent, ca.jacobian(ideal, u)]
    )


@lru_cache(maxsize=16)
def _steady_jacobians(vehicle: Vehicle) -> ca.Function:
    x, other = vehicle.x.symbols, ca.SX.sym("other", len(vehicle.x))
    projection = ca.substitute(ca.jacobian(departures(vehicle).measure(x, other), other), other, x)
    return sensitivity(vehicle, projection @ vehicle.x_dot)
