"""Steady trim: the attitude, commands and free states at which nothing accelerates."""

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, column
from twinlift.mechanics.rotation import Z, cross, vector
from twinlift.plant.balance import Balance
from twinlift.plant.least_squares import Model
from twinlift.plant.vehicle import Vehicle


class SteadyTrim(Balance):
    tolerance, patience = 1e-8, (25, 80, 300)

    def __init__(self, vehicle: Vehicle) -> None:
        free = {name: float(vehicle.states[name].scale) for name in vehicle.named(Role.FREE)}
        super().__init__(vehicle, free)
        # The wrench that would accelerate the vehicle, frozen as it stands, as it does accelerate.
        whole = vehicle.inertia()
        gravity_B = vehicle.R_WB.T @ (vehicle.gravity * vector(Z))
        alpha, proper = vehicle.dynamics.accelerations[vehicle.root]
        torque, force = whole.times(alpha, proper + gravity_B)
        force_W, moment, rates = vehicle.function(
            vehicle.R_WB @ force,
            torque - cross(whole.center, force),
            column(vehicle.states[name].derivative / scale for name, scale in free.items()),
        )(self.x, self.u)
        residuals = ca.vertcat(ca.vertcat(self.along_heading(force_W), moment) / self.units, rates)
        inputs = [self.z, self.given]
        self._residuals = ca.Function("residuals", inputs, [residuals])
        self._jacobian = ca.Function("jacobian", inputs, [ca.jacobian(residuals, self.z)])

    def model(self, given: Array) -> Model:
        return Model(
            lambda z: np.array(self._residuals(z, given).elements()),
            lambda z: self._jacobian(z, given).full(),
        )
