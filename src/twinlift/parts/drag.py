"""Drag on the airframe."""

from typing import Annotated

import casadi as ca

from twinlift.aero.bluff_body import quadratic_drag
from twinlift.assembly import Assembly, Order, Part
from twinlift.mechanics.rotation import ORIGIN, vector
from twinlift.schema import Triple, Vector, key


class Drag(Part):
    """Quadratic drag at the centre of mass, and linear damping of rotation, in body axes."""

    table, order = "drag", Order.LOADS

    area: Annotated[Triple, Vector("m^2", at_least=0)] = key(
        "Drag coefficient times area, along each body axis", ORIGIN
    )
    angular_damping: Annotated[Triple, Vector("N*m*s/rad", at_least=0)] = key(
        "Moment per rad/s, about each body axis", ORIGIN
    )

    def build(self, name: str, vehicle: Assembly) -> None:
        body, whole = vehicle.root, vehicle.inertia()
        v = vehicle.air_velocity(body, whole.center)
        force = quadratic_drag(vehicle.density, vector(self.area), v)
        damping = vector(self.angular_damping)
        vehicle.load(name, body, force, -damping * vehicle.omega_B, at=whole.center)
        decay = ca.mmax(damping / ca.diag(whole.central_tensor))
        vehicle.time_scale(f"{name}.angular_damping", "the damping of rotation", 1 / decay)
