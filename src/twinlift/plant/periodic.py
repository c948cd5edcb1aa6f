"""Periodic trim: find the wingbeat that ends as it began, by single shooting."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.differences import central_difference
from twinlift.mechanics.rotation import cross, error_angles
from twinlift.plant.beat import beat_map
from twinlift.plant.equilibrium import (
    POSITION,
    QUATERNION,
    RATE,
    VELOCITY,
    Condition,
    Equilibrium,
    Flying,
    speed_scale,
)
from twinlift.plant.least_squares import Residuals, broyden
from twinlift.plant.trim_problem import TrimProblem, free_scales
from twinlift.plant.vehicle import Vehicle

_PERTURBATION = 2e-3
"""The step of the central differences. Joint stops make the map rough on a much finer scale."""
_SETTLING_BEATS = 12
_SECANT_STEPS = 15


class PeriodicTrim(TrimProblem):
    tolerance, perturbation, max_iterations = 1e-3, _PERTURBATION, (4, 12, 12)

    def __init__(self, vehicle: Vehicle) -> None:
        self.beat = beat_map(vehicle)
        free = free_scales(vehicle)
        speed, rows = speed_scale(vehicle), vehicle.x.indices
        root = dict.fromkeys(VELOCITY, speed) | dict.fromkeys(RATE, speed / vehicle.gyration)
        super().__init__(vehicle, root | free)
        self._free = free
        self._continued: dict[tuple, Equilibrium] = {}
        # One search often begins where another has ended, and a Jacobian is most of their work.
        self._jacobian = lru_cache(maxsize=16)(self._linearised)

        # Each change over a beat is written as the constant force or moment that would cause it.
        end, T = ca.SX.sym("end", len(vehicle.x)), ca.SX.sym("period")
        change = end - self.x
        tensor = vehicle.function(vehicle.inertia().central_tensor)(self.x, self.u)
        q = rows(QUATERNION)
        drift = change[rows(POSITION)] - T * (self.condition[3:6] + T / 2 * self.condition[7:])
        R_WB, center = vehicle.function(vehicle.R_WB, vehicle.inertia().center)(self.x, self.u)
        velocity_change = change[rows(VELOCITY)] + R_WB @ cross(change[rows(RATE)], center)
        velocity_change -= T * self.condition[7:]
        residuals = ca.vertcat(
            self.along_heading(vehicle.mass * velocity_change / T) / self.wrench_scale[0],
            tensor @ change[rows(RATE)] / T / self.wrench_scale[3],
            drift / (T * speed),
            error_angles(self.x[q], end[q]) * vehicle.gyration / (T * speed),
            *(change[vehicle.x.index(name)] / scale for name, scale in free.items()),
        )
        self._residuals = ca.Function("residuals", [self.z, self.condition, end, T], [residuals])

    def _shoot(self, z: Array, condition: Condition) -> Array:
        """The residuals for each column of unknowns."""
        x, u, _ = (value.full() for value in self.point(z, condition))
        end, periods, _ = self.beat(x, u)
        return np.asarray(self._residuals(z, condition, end, periods[None]).full())

    def _linearised(self, z: tuple[float, ...], at: Condition, central: bool) -> Array:
        def shoot(changes: Array) -> Array:
            return self._shoot(np.array(z)[:, None] + changes, at)

        if central:
            return central_difference(shoot, np.full(len(z), _PERTURBATION))
        residuals = shoot(_PERTURBATION * np.eye(len(z), len(z) + 1))
        return (residuals[:, :-1] - residuals[:, -1:]) / _PERTURBATION

    def equations(self, condition: Condition, central: bool = True) -> Residuals:
        return Residuals(
            lambda z: self._shoot(z[:, None], condition)[:, 0],
            lambda z: self._jacobian(tuple(z), condition, central).copy(),
        )

    def rough_equations(self, condition: Condition) -> Residuals:
        """Forward differences take half as many beats, and are enough to approach a trim."""
        return self.equations(condition, central=False)

    def family(
        self, start: Equilibrium, flights: Iterable[Flying], central: bool = True
    ) -> Iterator[Equilibrium]:
        """Follow a trim through evenly spaced flights that lead away from it, until one has none.

        A Jacobian costs two beats for each unknown, so one is carried along by secant updates.
        """
        z, change, J = self.unknowns(start), np.zeros(len(self.names)), None
        for flying in flights:
            equations = self.equations(flying.condition, central)
            low, high = self._bounds(flying)
            after = np.clip(z + change, low, high)
            for carried in (None,) if J is None else (J, None):
                J = equations.jacobian(after) if carried is None else carried
                after, J, residual = broyden(
                    equations.value, J, after, low, high, _SECANT_STEPS, self.tolerance / 2
                )
                if residual < self.tolerance:
                    break
            else:
                return
            z, change = after, after - z
            yield self.equilibrium(flying, z)

    def continue_from(self, flying: Flying, near: Equilibrium) -> Equilibrium:
        """One Jacobian and secant updates are tried first, which is enough where a trim exists."""
        key = flying, *self.unknowns(near).tolist()
        if key not in self._continued:
            quick = next(self.family(near, [flying], central=False), None)
            self._continued[key] = quick or super().continue_from(flying, near)
        return self._continued[key]

    def pushes_forward(self) -> bool:
        """Whether its wings, level and at rest in calm air, push more forward than upward."""
        condition = Flying().condition
        z = self._guess(self.guessed_commands()[0], condition)
        forward, _, down = self.equations(condition).value(z)[:3]
        return bool(forward > 1 - down)

    def guessed_commands(self) -> list[Array]:
        return super().guessed_commands()[:1]

    def settled(self, z: Array, condition: Condition) -> Array:
        """Let the free joints settle into their cycle, with the body put back after each beat."""
        z, columns = z.copy(), [self.names.index(name) for name in self._free]
        for _ in range(_SETTLING_BEATS):
            x, u, _starts = (value.full() for value in self.point(z, condition))
            end = self.beat(x, u)[0][:, 0]
            z[columns] = end[self.vehicle.x.indices(self._free)] / self.scale[columns]
        return z

    def period(self, x: Array, u: Array) -> float:
        return self.beat.period(x, u)
