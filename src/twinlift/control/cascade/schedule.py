"""The path through the conversion corridor that the cascade flies: one trim for each airspeed.

While the rotors carry weight, the nose rises with speed to the wing's working angle and the tilt
is what trims. From the speed at which the wing carries it all, the tilt is fixed and the pitch is
what trims.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, takewhile

import casadi as ca
import numpy as np

from twinlift.control.cascade.airframe import Airframe
from twinlift.kernel import Expr, column, evaluate
from twinlift.mechanics.rotation import clamp, vector
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.trim import steady_trim
from twinlift.plant.vehicle import Vehicle

_WORKING_LIFT, _SAFE_LIFT = 0.7, 0.95
"""Shares of the greatest lift: at the end of the conversion, and the most that is asked for."""
_CRUISE_TILT, _TILT_MARGIN = math.radians(90), math.radians(5)
"""The margin is kept from the end of a servo's range, so that it can act both ways."""
_SLOWER, _FASTER = (0.97, 0.93, 0.87, 0.78, 0.65, 0.5, 0.3), (1.1, 1.25, 1.45, 1.7, 2.0, 2.4, 3.0)
"""Where it is trimmed, over the wing-borne speed."""
_NOSE_RISES_FROM = 0.5


def commands_named(vehicle: Vehicle, ending: str) -> list[str]:
    return [name for name in vehicle.commands if name.endswith(f".{ending}")]


@dataclass(frozen=True)
class Wing:
    """The lift of the whole airframe against the body's angle of attack."""

    speed: float
    """At which it carries the weight, at its working angle."""
    safe_angle: float
    per_g: float
    """The angle that adds one weight of lift, times the square of the airspeed."""


def _wing_of(airframe: Airframe) -> Wing | None:
    vehicle, speed, angles = airframe.vehicle, 10.0, np.radians(np.arange(-10, 30, 0.25))
    alpha = ca.SX.sym("alpha")
    cos, sin = ca.cos(alpha), ca.sin(alpha)
    idle = vector(list(vehicle.within_limits({}).values()))
    force = airframe.wrench(idle, speed * column([cos, 0, sin]))
    polar = column([force[0] * sin - force[2] * cos, -force[0] * cos - force[2] * sin])
    lift, drag = evaluate(polar, alpha, angles[None]) / (airframe.weight * speed**2)
    stall = int(np.argmax(np.append(np.diff(lift) < 0, True) & (lift > 0)))
    if not lift[stall] > drag[stall] > 0:
        return None
    half, safe = np.interp([0.5, _SAFE_LIFT], lift[: stall + 1] / lift[stall], angles[: stall + 1])
    slope = np.interp(half, angles, np.gradient(lift, angles))
    return Wing((_WORKING_LIFT * lift[stall]) ** -0.5, float(safe), float(1 / slope))


class Schedule:
    """Roll, pitch and commands against the airspeed along the heading."""

    def __init__(self, airframe: Airframe, wing: Wing, borne: Equilibrium) -> None:
        """`borne` is the trim at the wing's speed."""
        self.airframe, self.wing = airframe, wing
        self._tilts = {
            name: borne.commands[name] for name in commands_named(airframe.vehicle, "tilt")
        }
        self._pitches = airframe.hover.attitude["pitch"], borne.attitude["pitch"]
        self.trims = {0.0: airframe.hover, wing.speed: borne}
        for speed in (share * wing.speed for share in _SLOWER):
            if (trim := self.trim(airframe.at_airspeed(speed))).found:
                self.trims[speed] = trim
        for speed in takewhile(self._has_thrust_for, (share * wing.speed for share in _FASTER)):
            if not (trim := self.trim(airframe.at_airspeed(speed))).found:
                break
            self.trims[speed] = trim

    def _has_thrust_for(self, speed: float) -> bool:
        """A guess from the fastest trim so far, since a search that fails is slow."""
        vehicle, fastest = self.airframe.vehicle, max(self.trims)
        return all(
            self.trims[fastest].commands[name] * (speed / fastest) ** 2
            < vehicle.commands[name].high
            for name in commands_named(vehicle, "thrust")
        )

    def airspeed(self, flying: Flying) -> float:
        north, east, _ = np.array(flying.velocity) - self.airframe.wind
        return float(north * math.cos(flying.heading) + east * math.sin(flying.heading))

    def trim(self, flying: Flying) -> Equilibrium:
        """The scheduled trim or, failing that, any other."""
        speed, solver = self.airspeed(flying), steady_trim(self.airframe.vehicle)
        near = self.trims[min(self.trims, key=lambda known: abs(known - speed))]
        if flying.fixed or speed < 0.01 * self.wing.speed:
            return solver.solve(flying, near)
        pitch = np.interp(speed / self.wing.speed, (_NOSE_RISES_FROM, 1), self._pitches)
        fixed = self._tilts if speed >= self.wing.speed else {"pitch": float(pitch)}
        trim = solver.solve(replace(flying, fixed=tuple(fixed.items())), near)
        return replace(trim, flying=flying) if trim.found else solver.solve(flying, near)

    def attitude(self, speed: Expr) -> Expr:
        """Roll and pitch."""
        return self._between(speed, [[*t.attitude.values()][:2] for t in self.trims.values()])

    def commands(self, speed: Expr) -> Expr:
        return self._between(speed, [[*t.commands.values()] for t in self.trims.values()])

    def _between(self, speed: Expr, rows: Sequence[Sequence[float]]) -> Expr:
        """Straight lines between the trims, and level beyond them."""
        knots = sorted(zip(self.trims, np.round(rows, 9), strict=True), key=lambda knot: knot[0])
        value = vector(knots[0][1].tolist())
        for (slow, before), (fast, after) in pairwise(knots):
            value += (clamp(speed, slow, fast) - slow) * ca.DM((after - before) / (fast - slow))
        return value


@lru_cache(maxsize=16)
def schedule_of(airframe: Airframe) -> Schedule | None:
    """None unless the vehicle has tilting rotors, and a wing on which it trims."""
    vehicle = airframe.vehicle
    if "air_velocity.x" not in vehicle.signals or not (tilts := commands_named(vehicle, "tilt")):
        return None
    if not (wing := _wing_of(airframe)):
        return None
    ends = [min(_CRUISE_TILT, float(vehicle.commands[t].high) - _TILT_MARGIN) for t in tilts]
    # A tail too weak to hold the working angle may still hold a smaller one, at more speed.
    for speed in wing.speed * np.array([1, 1.2]):
        flying = replace(airframe.at_airspeed(speed), fixed=tuple(zip(tilts, ends, strict=True)))
        if (trim := steady_trim(vehicle).solve(flying)).found:
            return Schedule(airframe, replace(wing, speed=float(speed)), trim)
    return None
