"""The stand that holds a fixed vehicle."""

import casadi as ca

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.assembly import XYZ
from twinlift.kernel import column
from twinlift.mechanics.rotation import Z, cross, vector
from twinlift.mechanics.tree import Dynamics


class Stand(Part):
    """What a fixed vehicle exerts on its stand, in body axes at the body's origin."""

    table, implied, order = "stand", True, Order.INSTRUMENTS

    def build(self, name: str, vehicle: Assembly) -> None:
        if vehicle.floating:
            return
        whole = vehicle.inertia()
        moving = column(s.symbol for s in vehicle.states.values())
        moment = ca.substitute(whole.moment, moving, ca.SX.zeros(moving.shape))
        gravity_B = vehicle.R_WB.T @ (vehicle.gravity * vector(Z))

        def read(dynamics: Dynamics) -> None:
            torque, force = dynamics.wrenches[vehicle.root]
            vehicle.signal(f"{name}.force", "N", -force - whole.mass * gravity_B, XYZ)
            vehicle.signal(f"{name}.moment", "N*m", -torque - cross(moment, gravity_B), XYZ)

        vehicle.when_solved.append(read)
