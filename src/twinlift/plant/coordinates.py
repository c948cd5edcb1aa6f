"""Small departures from a state, in which attitude is three angles and not four numbers."""

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.assembly.assembly import EULER
from twinlift.kernel import column
from twinlift.mechanics.rotation import error_angles, perturbed
from twinlift.plant.vehicle import Vehicle


class Departures:
    """The states of a linear model. `attitude.roll|pitch|yaw` are turns about the body's axes.

    Phases, running totals, slow states and the pose of a held root are left out.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        kept = vehicle.named(Role.ACTUATOR, Role.FREE, *[Role.BASE] * vehicle.floating)
        turned = dict(zip((f"attitude.{c}" for c in "xyz"), EULER, strict=True))
        kept = [name for name in kept if name != "attitude.w"]
        self.names = [f"attitude.{turned[name]}" if name in turned else name for name in kept]
        self.units = ["rad" if name in turned else vehicle.states[name].unit for name in kept]
        self.scales = np.array([float(vehicle.states[name].scale) for name in kept])

        origin, state = (ca.SX.sym(name, len(vehicle.x)) for name in ("origin", "state"))
        step, rows = ca.SX.sym("step", len(kept)), [vehicle.x.index(name) for name in kept]
        moved, departure = ca.SX(origin), column(state[row] - origin[row] for row in rows)
        for i, row in enumerate(rows):
            moved[row] += step[i]
        if vehicle.floating:
            q = [vehicle.x.index(f"attitude.{c}") for c in "wxyz"]
            angles = [kept.index(name) for name in turned]
            moved[q] = perturbed(origin[q], step[angles])
            departure[angles] = error_angles(origin[q], state[q])
        self.apply = ca.Function("apply", [origin, step], [moved])
        """The state at a departure from an origin."""
        self.measure = ca.Function("measure", [origin, state], [departure])
        """The departure of a state from an origin."""
