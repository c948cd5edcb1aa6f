"""Linear models of a vehicle about an equilibrium."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.assembly.assembly import NED
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.rotation import ORIGIN
from twinlift.plant.beat import beat_map
from twinlift.plant.coordinates import Departures
from twinlift.plant.vehicle import Vehicle

departures = lru_cache(maxsize=16)(Departures)

_NUDGE, _ROOT_NUDGE = 0.01, 0.08
"""Of a typical size, for the beat map's central differences.

The root's is wide, to span the roughness that stops cause. An actuator's must meet no rate limit.
"""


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

    A, B, *_ = beat_slopes(vehicle, x, u)
    return LinearModel(names, list(vehicle.u), A, B, beat_map(vehicle).period(x, u))


def beat_slopes(
    vehicle: Vehicle, x: Array, u: Array, velocity: Sequence[float] = ORIGIN
) -> tuple[Array, Array, Array, Array, Array, float]:
    """A and B from beat to beat; C and D of the root's means over a beat; those means; the period.

    Position is taken from a point that moves at `velocity`, so a longer beat is no departure.
    """
    coordinates, root = departures(vehicle), vehicle.named(Role.BASE)
    count, basis = len(coordinates.names), _nudges(vehicle, x, u)
    nudges = np.hstack([basis, -basis, np.zeros((len(basis), 1))])
    starts = coordinates.apply(x, nudges[:count]).full()
    ends, times, means = beat_map(vehicle).with_means(starts, u[:, None] + nudges[count:])
    for axis, speed in zip(NED, velocity, strict=True):
        if speed:
            ends[vehicle.x.index(f"position.{axis}")] -= speed * times
            means[root.index(f"position.{axis}")] -= speed * times / 2

    def slopes(changes: Array) -> list[Array]:
        up, down = np.hsplit(changes, 2)
        return np.hsplit((up - down) @ np.linalg.inv(2 * basis), [count])

    A, B = slopes(coordinates.measure(ends[:, -1], ends[:, :-1]).full())
    C, D = slopes(means[:, :-1])
    return A, B, C, D, means[:, -1], float(times[-1])


def _nudges(vehicle: Vehicle, x: Array, u: Array) -> Array:
    """A column for each departure and then each command, from the vehicle's size and gravity."""
    length = vehicle.gyration
    speed = (length * (float(vehicle.gravity) or 1.0)) ** 0.5
    root = {"velocity": _ROOT_NUDGE * speed, "rate": _ROOT_NUDGE * speed / length}
    root |= {"position": _NUDGE * length}
    coordinates, (low, high) = departures(vehicle), vehicle.limits
    pairs = zip(coordinates.names, _NUDGE * coordinates.scales, strict=True)
    sizes = [root.get(name.partition(".")[0], own) for name, own in pairs]
    basis = np.diag([*sizes, *_NUDGE * (high - low)])
    if vehicle.floating:
        # Turning the whole flight through the air changes nothing, so this way has no roughness.
        air = vehicle.velocity_W - vehicle.wind_W
        turn = vehicle.function(column([vehicle.R_WB[2, :].T, -air[1], air[0]]))(x, u).full()[:, 0]
        first = coordinates.names.index("attitude.roll")
        basis[first : first + 5, first + np.abs(turn[:3]).argmax()] = _NUDGE * turn
    return basis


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
