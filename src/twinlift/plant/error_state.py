"""Small errors from a state, in which the attitude is three angles and not a quaternion."""

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import column
from twinlift.mechanics.rotation import error_angles, perturbed
from twinlift.plant.equilibrium import QUATERNION
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER


class ErrorState:
    """The states of a linear model. `attitude.roll|pitch|yaw` rotate about the body's axes.

    Phases, running totals, slow states and the pose of a held root are left out.
    `plus(origin, error)` gives a state, and `minus(origin, state)` gives its error.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        kept = vehicle.named(Role.ACTUATOR, Role.FREE, Role.INFLOW, *[Role.BASE] * vehicle.floating)
        angle_names = dict(zip(QUATERNION[1:], EULER, strict=True))
        kept = [name for name in kept if name != "attitude.w"]
        self.names = [f"attitude.{angle_names[n]}" if n in angle_names else n for n in kept]
        self.scales = np.array([float(vehicle.states[name].scale) for name in kept])

        origin, state = (ca.SX.sym(name, len(vehicle.x)) for name in ("origin", "state"))
        step, rows = ca.SX.sym("step", len(kept)), vehicle.x.indices(kept)
        perturbed_state, error = ca.SX(origin), column(state[row] - origin[row] for row in rows)
        for i, row in enumerate(rows):
            perturbed_state[row] += step[i]
        if vehicle.floating:
            q = vehicle.x.indices(QUATERNION)
            angles = [kept.index(name) for name in angle_names]
            perturbed_state[q] = perturbed(origin[q], step[angles])
            error[angles] = error_angles(origin[q], state[q])
        self.plus = ca.Function("plus", [origin, step], [perturbed_state])
        self.minus = ca.Function("minus", [origin, state], [error])
