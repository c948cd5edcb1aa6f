"""Tools for the design of a law: linear models along the conversion corridor, and the LQR."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from twinlift.control.beat_regulator import optimal_gain
from twinlift.control.cascade.airframe import airframe_of
from twinlift.control.cascade.schedule import schedule_of
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Equilibrium, Flying, northward
from twinlift.plant.linear import LinearModel, linear_model, zero_order_hold
from twinlift.plant.trim import equilibrium, require_trim
from twinlift.plant.vehicle import Vehicle

_CORRIDOR = (0.0, 0.5, 0.78, 1.0, 1.25, 1.7, 2.4)
"""Multiples of the wing-borne speed."""


@dataclass(frozen=True)
class OperatingPoint:
    """Level flight to the north, so that north is forward and east is to the right."""

    airspeed: float
    trim: Equilibrium
    model: LinearModel


def operating_points(
    vehicle: Vehicle, hover: Flying, airspeeds: Sequence[float] | None = None
) -> list[OperatingPoint]:
    """Trims and linear models along the cascade's path through the corridor.

    By default a winged vehicle has seven, and any other has only the hover. A default airspeed
    that has no trim takes that of the nearest one, so the number of points is always the same.
    """
    schedule = schedule_of(airframe_of(vehicle, hover.position)) if vehicle.fixed_wings else None
    if schedule and airspeeds is None:
        speeds = (ratio * schedule.wing.speed for ratio in _CORRIDOR)
        trims = {v: schedule.nearest_trim(v) for v in speeds}
    else:
        wind = Flying(position=hover.position).wind(vehicle)
        trim = schedule.trim if schedule else partial(equilibrium, vehicle)
        speeds = (float(speed) for speed in ([0] if airspeeds is None else airspeeds))
        trims = {v: trim(northward(v, wind, hover.position)) for v in speeds}
    return [
        OperatingPoint(v, require_trim(vehicle, t), linear_model(vehicle, t.state, t.commands))
        for v, t in trims.items()
    ]


def lqr(A: Array, B: Array, Q: Array, R: Array, period: float | None = None) -> Array:
    """The gain K of u = −K x that minimises the sum of xᵀQx + uᵀRu over the ticks.

    With a `period`, A and B are continuous, and the input is held for that time. Without one they
    are discrete already. A weight that is a vector is the diagonal of its matrix.
    """
    from scipy.linalg import solve_discrete_are

    A, B = np.asarray(A, float), np.asarray(B, float)
    Q, R = (np.diag(w) if np.ndim(w) == 1 else np.asarray(w, float) for w in (Q, R))
    if period:
        A, B = zero_order_hold(period, A, B)
    try:
        P = solve_discrete_are(A, B, Q, R)
    except np.linalg.LinAlgError:
        cause = "no LQR gain exists: a mode that does not decay is uncontrollable, or has no weight"
        raise InputError(cause, "control") from None
    return optimal_gain(A, B, R, P)
