"""The airspeeds at which a vehicle that cannot hover does fly."""

from dataclasses import dataclass

from twinlift.plant.equilibrium import Equilibrium
from twinlift.studies.check.performance import Bound, Performance
from twinlift.studies.envelope import USUAL_SPEEDS
from twinlift.units import display

_STEP, _MOST_STEPS = 1.5, 8


@dataclass(frozen=True)
class SpeedRange:
    """Of level flight. `trim` is at the airspeed `usual`."""

    least: float
    greatest: float
    slow_bound: Bound
    fast_bound: Bound
    usual: float
    trim: Equilibrium

    def __str__(self) -> str:
        least, greatest = (display(speed, "m/s", 3) for speed in (self.least, self.greatest))
        return f"It trims in level flight at airspeeds from {least} to {greatest}"


def speed_range(performance: Performance, stated: float) -> SpeedRange | None:
    """The range around the `stated` airspeed or, if that has no trim, around any that has."""
    if not (performance.vehicle.fixed_wings or stated):
        return None
    scale, level = performance.speed_scale, performance.level
    tried = [stated] * (stated > 0) + [ratio * scale for ratio in USUAL_SPEEDS]
    if performance.stall_speed:
        tried.insert(stated > 0, 1.3 * performance.stall_speed)
    if not (usual := next((v for v in tried if not performance.bound(level(v))), None)):
        return None
    least, slow_bound = _last_speed(performance, usual, 1 / _STEP)
    greatest, fast_bound = _last_speed(performance, usual, _STEP)
    trim = performance.trim(level(usual))
    return SpeedRange(least, greatest, slow_bound, fast_bound, usual, trim)


def _last_speed(performance: Performance, speed: float, factor: float) -> tuple[float, Bound]:
    *stages, end = (speed * factor ** (1 + step) for step in range(_MOST_STEPS))
    return performance.boundary(performance.level, speed, end, stages)
