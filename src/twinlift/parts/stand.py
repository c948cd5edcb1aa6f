"""The load cell under a vehicle that is fixed or on a pivot."""

import math

import casadi as ca

from twinlift.assembly import Assembly, Order, Part
from twinlift.assembly.mounting import Orientation, mounting
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import ORIGIN, cross
from twinlift.schema import XYZ, Frequency, Point, key


class Stand(Part):
    """A six-axis load cell. It reads what a held vehicle exerts on it, inertia included."""

    table, implied, order = "stand", True, Order.INSTRUMENTS
    told_apart = frozenset({"position", "orientation", "tare"})

    position: Point = key("Position of the load cell, from the body's origin", ORIGIN)
    orientation: Orientation = key("Roll, pitch and yaw of the load cell on the body", ORIGIN)
    tare: bool = key("Whether the weight of the vehicle at rest is subtracted", True)
    filter: Frequency | None = key("Cut-off of a second-order Butterworth low-pass filter", None)

    def off_stand(self) -> None:
        return None

    def build(self, name: str, vehicle: Assembly) -> None:
        if vehicle.floating:
            if self.model_fields_set:
                raise InputError("a load cell needs body.fixed = true, or body.free", name)
            return
        whole, tared = vehicle.inertia(), self.tare * vehicle.gravity_B
        torque, force = vehicle.dynamics.wrenches[vehicle.root]
        force = -force - whole.mass * tared
        torque = -torque - cross(vehicle.with_zero_states(whole.moment), tared)
        torque -= cross(self.position, force)
        R_CB = mounting(self.orientation).T
        for signal, unit, raw in (("force", "N", force), ("moment", "N*m", torque)):
            for axis, value in zip(XYZ, ca.vertsplit(R_CB @ raw), strict=True):
                self._log(f"{name}.{signal}.{axis}", unit, value, vehicle)
        if self.filter is not None:
            corner = 1 / (math.tau * self.filter)
            vehicle.time_scale(f"{name}.filter", "the load cell's filter", corner, corner / 4)

    def _log(self, name: str, unit: str, raw: Expr, vehicle: Assembly) -> None:
        if self.filter is None:
            averaged = vehicle.phase is not None and unit == "N"
            (vehicle.average if averaged else vehicle.signal)(name, unit, raw)
            return
        omega = math.tau * self.filter
        value = vehicle.state(name, unit)
        rate = vehicle.state(f"{name}_rate", f"{unit}/s", scale=omega)
        vehicle.derivative(value, rate)
        vehicle.derivative(rate, omega * (omega * (raw - value) - math.sqrt(2) * rate))
