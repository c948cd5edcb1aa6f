"""The keys that tuning and reinforcement learning vary by default."""

import math

from twinlift.scenario.scenario import Scenario
from twinlift.schema import NED
from twinlift.sim.plan import plan_of

_SPEED, _ANGLE = 0.5, math.radians(10)
_LEAST_CLEARANCE = 0.1


def default_disturbances(scenario: Scenario) -> dict[str, str]:
    """Random errors in the initial velocity and attitude, unless the start is on the ground."""
    vehicle, start = scenario.vehicle, plan_of(scenario, by_hand=True).start

    def initial(signal: str) -> float:
        return vehicle.value(vehicle.signals[signal].value, start.state, start.commands).item()

    def around(signal: str, half_width: float, unit: str) -> str:
        value = initial(signal)
        return f"uniform({value - half_width} {unit}, {value + half_width} {unit})"

    if vehicle.value(vehicle.height, start.state, start.commands).item() < _LEAST_CLEARANCE:
        return {}
    ranges = {f"initial.velocity.{c}": around(f"velocity.{c}", _SPEED, "m/s") for c in NED}
    return ranges | {
        f"initial.attitude.{a}": around(f"euler.{a}", _ANGLE, "rad") for a in ("roll", "pitch")
    }
