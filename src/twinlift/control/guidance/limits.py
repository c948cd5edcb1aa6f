"""The speeds and accelerations that guidance plans with, from the vehicle and its control law."""

import math
from dataclasses import dataclass
from typing import Annotated

from twinlift.control.envelope import CRUISE_RATIO
from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Length, Quantity, Speed, Table, key

_SHARE = 0.8
"""Of a law's limit on a speed. The law needs the rest for its corrections."""
_ORBIT_SHARE = 0.95
"""Of the limit on a turn. A circle in a wind needs this much only while it runs downwind."""
_LOAD_AT_WING_BORNE = 1.2
"""The load factor of the tightest turn at the wing-borne speed, at 84% of the greatest lift."""


class GuidanceSettings(Table):
    """How legs are flown on board. Defaults follow from the vehicle and its controller."""

    speed: Speed | None = key("Speed toward a point in hover, where the leg gives none", None)
    airspeed: Speed | None = key("Airspeed on the wing, where the leg gives none", None)
    climb_rate: Speed | None = key("Greatest rate of climb or descent along a line", None)
    acceleration: Annotated[float | None, Quantity("m/s^2", above=0)] = key(
        "Acceleration and deceleration that is planned, also for a corner in hover", None
    )
    acceptance_radius: Length | None = key(
        "Distance within which a point is reached. By default, twice the radius of gyration", None
    )


@dataclass(frozen=True)
class WingLimits:
    above: float
    """A leg that is faster than this is flown on the wing."""
    wing_borne: float
    airspeed: float
    turn_acceleration: float
    lift_off: float
    """The acceleration of a take-off."""
    glide_sink: float | None = None


@dataclass(frozen=True)
class Limits:
    length: float
    gravity: float
    speed: float
    climb_rate: float
    acceleration: float
    acceptance_radius: float
    wing: WingLimits | None = None

    @property
    def natural_speed(self) -> float:
        return math.sqrt(self.gravity * self.length)

    @property
    def hovers(self) -> bool:
        return self.wing is None or self.wing.glide_sink is None

    @property
    def usual_speed(self) -> float:
        return self.wing.airspeed if self.wing else self.speed

    def on_wing(self, speed: float) -> bool:
        return self.wing is not None and speed > self.wing.above

    def turn_acceleration(self, airspeed: float, orbit: bool = False) -> float:
        """The lateral acceleration of a turn that keeps a margin to the stall."""
        assert self.wing
        most = self.wing.turn_acceleration * (_ORBIT_SHARE / _SHARE if orbit else 1)
        load = _LOAD_AT_WING_BORNE * max(airspeed / self.wing.wing_borne, 1) ** 2
        return min(most, self.gravity * math.sqrt(load**2 - 1))


def limits_of(vehicle: Vehicle, law: Law | None, given: GuidanceSettings) -> Limits:
    """A law that states no limits gets gentle ones, which follow from the vehicle's size."""
    length, gravity = vehicle.freed.gyration, float(vehicle.gravity) or EARTH_GRAVITY
    speed = climb_rate = 0.5 * math.sqrt(gravity * length)
    acceleration, wing = 0.05 * gravity, None

    def own(limit: Expr) -> float:
        assert law
        return law.at_own_gains(limit)

    if law and law.envelope.approach_speeds:
        speed, climb_rate = (_SHARE * own(limit) for limit in law.envelope.approach_speeds)
    if law and law.envelope.acceleration is not None:
        acceleration = 0.6 * own(law.envelope.acceleration)
    if law and (cruising := law.envelope.cruising):
        acceleration = min(acceleration, 0.75 * own(cruising.acceleration))
        airspeed = given.airspeed or CRUISE_RATIO * cruising.wing_borne
        turn = _SHARE * own(cruising.turn_acceleration.value)
        above, lift_off = 1.1 * own(cruising.above), _SHARE * own(law.envelope.lift_off)
        wing = WingLimits(above, cruising.wing_borne, airspeed, turn, lift_off, cruising.glide_sink)
    return Limits(
        length,
        gravity,
        given.speed or speed,
        given.climb_rate or climb_rate,
        given.acceleration or acceleration,
        given.acceptance_radius or 2 * length,
        wing,
    )
