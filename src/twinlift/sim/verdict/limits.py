"""The bounds of the implied requirements, from the vehicle's own scale and the stated wind."""

import math
from dataclasses import dataclass, replace

import casadi as ca

from twinlift.kernel import Expr
from twinlift.kernel.struct import simplest
from twinlift.mechanics.rotation import rotation_matrix, vector
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.plant.equilibrium import QUATERNION, RATE, Equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.requirements import Bounds
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import Start


@dataclass(frozen=True)
class Scale:
    """The nominal vehicle's size, and the attitude in which it is upright."""

    length: float
    """The radius of gyration."""
    gravity: float
    down_B: tuple[float, ...] = (0.0, 0.0, 1.0)
    omega_B: tuple[float, ...] = (0.0, 0.0, 0.0)
    """A flapper's trim starts with the rates of its ripple."""
    wander: tuple[float, ...] = (0.0, 0.0)
    """The standard deviations of the GNSS error, level and vertical. No controller can see it."""

    @staticmethod
    def of(scenario: Scenario, start: Start) -> "Scale":
        vehicle = scenario.nominal.vehicle
        return Scale.of_vehicle(vehicle, vehicle.gyration, start.trim)

    @staticmethod
    def of_vehicle(vehicle: Vehicle, gyration: Expr, trim: Equilibrium | None) -> "Scale":
        in_trim = []
        if trim:
            R_WB = rotation_matrix(vector([trim.state[name] for name in QUATERNION]))
            in_trim = [tuple(simplest(R_WB[2, :])), tuple(trim.state[name] for name in RATE)]
        scale = Scale(gyration, vehicle.gravity or EARTH_GRAVITY, *in_trim)
        gnss = getattr(vehicle.parts.get("sensors"), "position", None)
        north, east, down = gnss.wander if gnss and gnss.wander else (0.0, 0.0, 0.0)
        return replace(scale, wander=(ca.hypot(north, east), down))


class Limits:
    """`wind` is the air's mean speed, and `gusts` the most added to it. They may be symbols."""

    def __init__(self, bounds: Bounds, scale: Scale, wind: Expr, gusts: Expr) -> None:
        self.length, self.gravity = scale.length, scale.gravity
        self.speed = speed = ca.sqrt(scale.gravity * scale.length)
        self.response_time = bounds.response_time or 0.5 + 5 * scale.length / speed
        self.min_speed = bounds.min_speed or 0.25 * speed
        self.min_acceleration = bounds.min_acceleration or 0.03 * scale.gravity
        self.max_tilt = bounds.max_tilt or math.radians(80)

        disturbance = gusts + 0.25 * wind
        distance = 6 * scale.length + self.response_time * disturbance
        self.position = bounds.position_tolerance or distance + 3 * scale.wander[0]
        self.height = bounds.height_tolerance or distance + 4 * scale.wander[1]
        self.velocity = bounds.speed_tolerance or 0.25 * speed + 0.5 * disturbance
        self.touchdown_sink = bounds.max_touchdown_sink or 0.5 * speed + 0.25 * disturbance
        self.touchdown_speed = bounds.max_touchdown_speed or 0.5 * speed + 0.5 * disturbance

        self.buffeting = 0.7 * disturbance / speed

        # A tolerance that the user gives is exact. A default one grows with the wanted speed.
        lag = 0.25 * self.response_time
        self.position_lag = 0 if bounds.position_tolerance else lag
        self.height_lag = 0 if bounds.height_tolerance else lag
        self.velocity_share = 0 if bounds.speed_tolerance else 0.15
