"""Steady trim: the attitude, commands and free states at which nothing accelerates."""

from functools import cache

import casadi as ca

from twinlift.assembly.payloads import Payloads
from twinlift.kernel import column
from twinlift.kernel.struct import Evaluator
from twinlift.mechanics.rotation import cross
from twinlift.plant.equilibrium import Condition
from twinlift.plant.least_squares import Residuals
from twinlift.plant.trim_problem import TrimProblem, free_scales
from twinlift.plant.vehicle import Vehicle


class SteadyTrim(TrimProblem):
    tolerance, perturbation, max_iterations = 1e-8, 1e-6, (25, 80, 300)

    def __init__(self, vehicle: Vehicle) -> None:
        free = free_scales(vehicle)
        super().__init__(vehicle, free)
        # The wrench that would give the vehicle its present acceleration if its joints were locked.
        inertia = vehicle.inertia()
        torque, force = inertia.times(*ca.vertsplit(vehicle.acceleration(vehicle.root), 3))
        # A slung payload must have the wanted acceleration, and not follow that of its hook.
        payloads, wanted = vehicle.shared(Payloads), self.condition[7:]
        own = {name: vehicle.states[name].derivative for name in free} | payloads.accelerations
        force_W, moment, rates = vehicle.function(
            vehicle.R_WB @ force,
            torque - cross(inertia.center, force),
            column(own[name] / scale for name, scale in free.items()),
        )(self.x, self.u)
        for index, name in enumerate(payloads.accelerations):
            rates[list(free).index(name)] -= wanted[index % 3] / free[name]
        force_W -= (vehicle.mass - payloads.slung_mass) * wanted
        wrench = ca.vertcat(self.along_heading(force_W), moment) / self.wrench_scale
        inputs, residuals = [self.z, self.condition], ca.vertcat(wrench, rates)
        self.residuals = residuals
        """As expressions in `z` and the `condition`."""
        self._residuals = Evaluator(inputs, residuals)
        # The neighbour of a trim is asked only for its residuals.
        self._jacobian = cache(lambda: Evaluator(inputs, ca.jacobian(residuals, self.z)))

    def equations(self, condition: Condition) -> Residuals:
        return Residuals(
            lambda z: self._residuals(z, condition)[:, 0], lambda z: self._jacobian()(z, condition)
        )
