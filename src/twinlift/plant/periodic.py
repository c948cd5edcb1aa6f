"""Periodic trim: shoot for the wingbeat that ends as it began."""

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.assembly.assembly import NED, XYZ
from twinlift.kernel import Array
from twinlift.mechanics.rotation import cross, error_angles
from twinlift.plant.balance import Balance
from twinlift.plant.beat import beat_map
from twinlift.plant.least_squares import Model
from twinlift.plant.vehicle import Vehicle

_NUDGE = 2e-3
"""Of central differences. Stops and reversals make the map rough on a much finer scale."""
_SETTLING_BEATS = 12


class PeriodicTrim(Balance):
    tolerance, patience = 1e-3, (4, 12, 12)

    def __init__(self, vehicle: Vehicle) -> None:
        self.beat = beat_map(vehicle)
        free = {name: float(vehicle.states[name].scale) for name in vehicle.named(Role.FREE)}
        gravity = float(vehicle.gravity) or 1.0
        speed = (gravity * vehicle.gyration) ** 0.5
        velocity, rate = [f"velocity.{c}" for c in NED], [f"rate.{c}" for c in XYZ]
        root = dict.fromkeys(velocity, speed) | dict.fromkeys(rate, speed / vehicle.gyration)
        super().__init__(vehicle, root | free)
        self._free = free

        # Each change over a beat, as the steady force or moment that would cause it.
        end, T = ca.SX.sym("end", len(vehicle.x)), ca.SX.sym("period")
        change = end - self.x
        tensor = vehicle.function(vehicle.inertia().central_tensor)(self.x, self.u)
        q = self.rows([f"attitude.{c}" for c in "wxyz"])
        drift = change[self.rows([f"position.{c}" for c in NED])] - T * self.given[3:6]
        R_WB, center = vehicle.function(vehicle.R_WB, vehicle.inertia().center)(self.x, self.u)
        gained = change[self.rows(velocity)] + R_WB @ cross(change[self.rows(rate)], center)
        residuals = ca.vertcat(
            self.along_heading(vehicle.mass * gained / T) / self.units[0],
            tensor @ change[self.rows(rate)] / T / self.units[3],
            drift / (T * speed),
            error_angles(self.x[q], end[q]) * vehicle.gyration / (T * speed),
            *(change[vehicle.x.index(name)] / scale for name, scale in free.items()),
        )
        self._residuals = ca.Function("residuals", [self.z, self.given, end, T], [residuals])

    def _shoot(self, z: Array, given: Array) -> Array:
        """The residuals for each column of unknowns."""
        x, u, _ = (value.full() for value in self.point(z, given))
        end, periods = self.beat(x, u)
        return np.asarray(self._residuals(z, given, end, periods[None]).full())

    def model(self, given: Array) -> Model:
        def jacobian(z: Array) -> Array:
            nudges = _NUDGE * np.eye(len(z))
            up, down = np.hsplit(self._shoot(z[:, None] + np.hstack([nudges, -nudges]), given), 2)
            return (up - down) / (2 * _NUDGE)

        return Model(lambda z: self._shoot(z[:, None], given)[:, 0], jacobian)

    def guessed_commands(self) -> list[Array]:
        return super().guessed_commands()[:1]

    def settled(self, z: Array, given: Array) -> Array:
        """Let the free joints find their rhythm, putting the body back after each beat."""
        z, columns = z.copy(), [self.names.index(name) for name in self._free]
        for _ in range(_SETTLING_BEATS):
            x, u, _starts = (value.full() for value in self.point(z, given))
            z[columns] = self.beat(x, u)[0][self.rows(self._free), 0] / self.scale[columns]
        return z

    def period(self, x: Array, u: Array) -> float:
        return self.beat.period(x, u)
