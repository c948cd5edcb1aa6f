"""The longest step that a vehicle's equations allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np

from twinlift.assembly.declarations import TimeScale
from twinlift.kernel import column
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Values, Vehicle


@dataclass(frozen=True)
class StepBound:
    seconds: float
    scale: TimeScale | None


@kept
def _times(vehicle: Vehicle) -> ca.Function:
    return vehicle.function(column(t for s in vehicle.time_scales for t in (s.longest, s.accurate)))


def step_bounds(
    vehicle: Vehicle, points: Sequence[tuple[Values, Values]]
) -> tuple[StepBound, StepBound]:
    """The longest step allowed and the longest accurate one, over some states and commands."""
    scales = vehicle.time_scales
    if not scales:
        return StepBound(np.inf, None), StepBound(np.inf, None)
    times = _times(vehicle)
    values = [times(vehicle.x.pack(x), vehicle.u.pack(u)).full().reshape(-1, 2) for x, u in points]
    longest, accurate = (
        StepBound(float(seconds.min()), scales[int(seconds.argmin())])
        for seconds in np.nan_to_num(np.min(values, axis=0), nan=np.inf, posinf=np.inf).T
    )
    return longest, accurate
