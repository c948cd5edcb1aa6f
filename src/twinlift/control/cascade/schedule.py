"""The trim schedule: the path through the conversion corridor that the cascade flies.

While the rotors carry weight, the pitch rises with speed and the trim solves for the rotors' tilt.
From the wing-borne speed on, the tilt is fixed and the trim solves for the pitch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from twinlift.assembly import CommandRole
from twinlift.control.cascade.airframe import Airframe
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.kernel.arrays import first_peak
from twinlift.kernel.curves import piecewise_linear
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.keeping import kept
from twinlift.plant.trim import trim_problem

_WING_BORNE_LIFT, _MAX_LIFT = 0.7, 0.95
"""Fractions of the lift at stall: at the end of a conversion, and the most ever demanded."""
_CRUISE_TILT, _TILT_MARGIN = math.radians(90), math.radians(5)
"""The margin keeps a servo away from the end of its range, so that it can act both ways."""
_SLOWER, _FASTER = (0.97, 0.93, 0.87, 0.78, 0.65, 0.5, 0.3), (1.1, 1.25, 1.45, 1.7, 2.0, 2.4, 3.0)
"""The breakpoints of the schedule, as multiples of the wing-borne speed."""
_HOVER_LIFT = 0.3
"""The share of the weight that the wing may carry while the vehicle hovers in a wind."""
_NO_EFFECT = 0.01
"""As a share of a command's greatest effect."""


@dataclass(frozen=True)
class LiftCurve:
    """The lift of the whole airframe. It is wing-borne from `speed` on."""

    speed: float
    max_alpha: float
    alpha_per_g_at_unit_speed: float
    stall_speed: float

    def alpha_per_g(self, speed: Expr) -> Expr:
        """The angle of attack that adds a lift equal to the weight."""
        return self.alpha_per_g_at_unit_speed / speed**2

    def unloading(self, speed: Expr) -> Expr:
        """How far a hover in a wind lowers the nose, so that the rotors keep most of the weight.

        Every control of a hover comes from their thrust, and a gust can double the wing's lift.
        """
        speed = ca.fmax(speed, self.speed * _HOVER_LIFT**0.5)
        return self.alpha_per_g(speed) * (ca.fmin((speed / self.speed) ** 2, 1) - _HOVER_LIFT)


def lift_curve(airframe: Airframe) -> LiftCurve | None:
    """The lift depends on the speed, through flaps and viscosity, so it is found twice."""
    first = _lift_curve_at(airframe, 10.0)
    return first and _lift_curve_at(airframe, first.speed)


@partial(kept, most=64)
def _lift_curve_at(airframe: Airframe, speed: float) -> LiftCurve | None:
    angles, alpha = np.radians(np.arange(-10, 30, 0.25)), ca.SX.sym("alpha")
    cos, sin = ca.cos(alpha), ca.sin(alpha)
    force = airframe.gliding_force(speed * column([cos, 0, sin]))
    polar = column([force[0] * sin - force[2] * cos, -force[0] * cos - force[2] * sin])
    lift, drag = evaluate(polar, alpha, angles[None]) / (airframe.weight * speed**2)
    stall = first_peak(lift)
    if not lift[stall] > drag[stall] > 0:
        return None
    half, limit = np.interp([0.5, _MAX_LIFT], lift[: stall + 1] / lift[stall], angles[: stall + 1])
    slope = np.interp(half, angles, np.gradient(lift, angles))
    stall_speed = float(lift[stall] ** -0.5)
    return LiftCurve(
        stall_speed / _WING_BORNE_LIFT**0.5, float(limit), float(1 / slope), stall_speed
    )


class TrimSchedule:
    """Roll, pitch and commands as functions of the airspeed along the heading."""

    def __init__(self, airframe: Airframe, wing: LiftCurve, wing_borne: Equilibrium) -> None:
        self.airframe, self.wing = airframe, wing
        self.cruise_tilts = {
            n: wing_borne.commands[n] for n in airframe.vehicle.commands_with(CommandRole.TILT)
        }
        # A hover may be so far nose-up that the wing would stall as it gains speed.
        first, last = airframe.hover.attitude["pitch"], wing_borne.attitude["pitch"]
        self._pitches = first, min(first, max(last, 0) / 2), last
        self.trims = {0.0: airframe.hover, wing.speed: wing_borne}
        for speed in (ratio * wing.speed for ratio in _SLOWER):
            if (trim := self.trim(airframe.at_airspeed(speed))).found:
                self.trims[speed] = trim
        for speed in takewhile(self._has_thrust_for, (ratio * wing.speed for ratio in _FASTER)):
            if not (trim := self.trim(airframe.at_airspeed(speed))).found:
                break
            self.trims[speed] = trim

    def _has_thrust_for(self, speed: float) -> bool:
        """Extrapolate from the fastest trim so far, because a search that fails is slow."""
        vehicle, fastest = self.airframe.vehicle, max(self.trims)
        commands, ratio = self.trims[fastest].commands, (speed / fastest) ** 2
        thrusts = vehicle.commands_with(CommandRole.THRUST)
        return all(commands[name] * ratio < vehicle.commands[name].high for name in thrusts)

    @cached_property
    def stiffness(self) -> list[float]:
        """The restoring moment about each axis, for each radian and square of the airspeed."""
        speed, step = self.wing.speed, 0.03
        trim, air = self.trims[speed], ca.SX.sym("air", 3)
        moment = self.airframe.wrench(column(trim.commands.values()), speed * air)[4:]
        alpha = trim.attitude["pitch"] / 2
        flows = [[1, 0, alpha - step], [1, 0, alpha + step], [1, step, alpha], [1, -step, alpha]]
        pitch, yaw = evaluate(moment, air, np.array(flows).T) / (2 * step * speed**2)
        return [0.0, max(float(pitch[0] - pitch[1]), 0), max(float(yaw[2] - yaw[3]), 0)]

    @property
    def tilt_time(self) -> float:
        """The least time in which the rotors can tilt from cruise to hover."""
        commands = self.airframe.vehicle.commands
        tilts = self.cruise_tilts.items()
        return max(tilt / float(commands[name].max_rate or math.inf) for name, tilt in tilts)

    @cached_property
    def used_effects(self) -> Array:
        """For each row of the wrench and each command, whether the allocator may use the effect.

        A surface that has no effect in the wing-borne trim, such as an aileron on the drag, has one
        of either sign once it deflects. To chase that would swing it from stop to stop.
        """
        airframe, trim = self.airframe, self.trims[self.wing.speed]
        vehicle, pitch = airframe.vehicle, trim.attitude["pitch"]
        commands = ca.SX.sym("commands", len(vehicle.u))
        air = self.wing.speed * vector([math.cos(pitch), 0, math.sin(pitch)])
        jacobian = airframe.linearised(commands, air, ORIGIN)[1]
        effects = evaluate(ca.vec(jacobian), commands, vehicle.u.pack(trim.commands)[:, None])
        effects = np.abs(effects.reshape(-1, 6).T) / airframe.wrench_scale[:, None]
        used = effects > _NO_EFFECT * effects.max(axis=0)
        surfaces = vehicle.commands_with(CommandRole.SURFACE)
        return np.asarray(used | [name not in surfaces for name in vehicle.commands], float)

    def airspeed(self, flying: Flying) -> float:
        return flying.forward_airspeed(self.airframe.wind)

    def nearest_trim(self, speed: float) -> Equilibrium:
        return self.trims[min(self.trims, key=lambda known: abs(known - speed))]

    def trim(self, flying: Flying, hovers: bool = False) -> Equilibrium:
        """Find the scheduled trim, or that of a hover in a wind, or else any other."""
        speed, problem = self.airspeed(flying), trim_problem(self.airframe.vehicle)
        near = self.nearest_trim(speed)
        if flying.fixed or speed < 0.01 * self.wing.speed:
            return problem.solve(flying, near)
        pitch = np.interp(speed / self.wing.speed, (0, 0.5, 1), self._pitches)
        fixed = self.cruise_tilts if speed >= self.wing.speed else {"pitch": float(pitch)}
        if hovers and speed > self.wing.speed / 2:
            pitch = evaluate(self.attitude(ca.SX(speed))[1] - self.wing.unloading(speed)).item()
            fixed, near = {"pitch": pitch}, self.airframe.hover
        trim = problem.solve(replace(flying, fixed=tuple(fixed.items())), near)
        return replace(trim, flying=flying) if trim.found else problem.solve(flying, near)

    def attitude(self, speed: Expr) -> Expr:
        """The scheduled roll and pitch."""
        return self.interpolate(speed, [[*t.attitude.values()][:2] for t in self.trims.values()])

    def max_alpha(self, speed: Expr) -> Expr:
        """The greatest angle of attack to ask for. It rises if flaps retract with speed."""
        curves = (_lift_curve_at(self.airframe, max(v, self.wing.speed)) for v in self.trims)
        return self.interpolate(speed, [[round((c or self.wing).max_alpha, 2)] for c in curves])

    def commands(self, speed: Expr) -> Expr:
        return self.interpolate(speed, [[*t.commands.values()] for t in self.trims.values()])

    def interpolate(self, speed: Expr, rows: Sequence[Sequence[float]]) -> Expr:
        """Interpolate linearly between the trims, and hold the end values beyond them."""
        return tabulated(speed, list(self.trims), rows)


def tabulated(x: Expr, places: ArrayLike, rows: ArrayLike) -> Expr:
    """Interpolate between rows, each of which holds at its place, and hold the ends beyond them."""
    order, table = np.argsort(places, kind="stable"), np.asarray(rows).round(9)
    columns = [ca.DM(table[i]) for i in order]
    return vector(ca.SX(piecewise_linear(x, np.asarray(places)[order].tolist(), columns)))


@kept
def schedule_of(airframe: Airframe) -> TrimSchedule | None:
    """Return None unless the vehicle has tilting rotors, and a wing on which it trims."""
    vehicle, tilts = airframe.vehicle, airframe.vehicle.commands_with(CommandRole.TILT)
    if not (tilts and vehicle.fixed_wings and (wing := lift_curve(airframe))):
        return None
    ends = [min(_CRUISE_TILT, float(vehicle.commands[t].high) - _TILT_MARGIN) for t in tilts]
    # A tail too weak to hold this angle of attack may still hold a smaller one, at more speed.
    for speed in wing.speed * np.array([1, 1.2]):
        flying = replace(airframe.at_airspeed(speed), fixed=tuple(zip(tilts, ends, strict=True)))
        if (trim := trim_problem(vehicle).solve(flying)).found:
            return TrimSchedule(airframe, replace(wing, speed=float(speed)), trim)
    return None
