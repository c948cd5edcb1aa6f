"""Position and velocity loops around an attitude loop, for a vehicle that hovers on thrust."""

import math
from typing import Literal

import casadi as ca
import numpy as np

from twinlift.assembly.assembly import NED, XYZ
from twinlift.control.law import Controller, Law
from twinlift.control.reference import shaped, shortened
from twinlift.kernel import column
from twinlift.mechanics import rotation
from twinlift.mechanics.rotation import Z, clamp, vector
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Frequency, key


class Cascade(Controller):
    """Position and velocity loops around a quaternion attitude loop, with control allocation."""

    kind: Literal["cascade"] = "cascade"
    gyro_filter: Frequency = key("Corner of the low-pass on the gyro", 5.0)

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        trim = equilibrium(vehicle, hover)
        inertia = vehicle.value(vehicle.inertia().central_tensor, trim.state, trim.commands)
        slowest = max(float(command.lag) for command in vehicle.commands.values())
        delay = slowest + 1 / (math.tau * self.gyro_filter) + law.period
        rate_p = law.gain("rate.p", 0.5 / delay, "1/s")
        attitude_p = law.gain("attitude.p", 0.2 / delay, "1/s")
        velocity_p = law.gain("velocity.p", 0.1 / delay, "1/s")

        reference = shaped(law, velocity_p, 5.0, 0.1 * vehicle.gravity)
        position_error = reference.position - law.measure("position", NED)
        velocity_error = reference.velocity - law.measure("velocity", NED)
        feedback = velocity_p * (velocity_error + velocity_p / 3 * position_error)
        acceleration = reference.acceleration + shortened(feedback, 0.4 * vehicle.gravity)

        q_WB = law.measure("attitude", "wxyz")
        R_WB = rotation.rotation_matrix(q_WB)
        down_B = R_WB.T @ (vehicle.gravity * vector(Z) - acceleration)
        error = rotation.cross(Z, down_B / ca.norm_2(down_B))
        heading = law.wanted("heading")
        error[2] = ca.sin(heading) * R_WB[0, 0] - ca.cos(heading) * R_WB[1, 0]

        gyro = law.measure("rate", XYZ)
        rate = law.state("gyro", gyro, XYZ, "rad/s")
        blend = 1 - ca.exp(-math.tau * self.gyro_filter * law.period)
        rate = law.update(rate, rate + blend * (gyro - rate))
        moment = inertia @ (rate_p * (attitude_p * error - rate))
        axes = ("roll", "pitch", "yaw")
        demand = column([-vehicle.mass * down_B[2], *map(law.probe, axes, ca.vertsplit(moment))])

        actual = column(command.actual for command in vehicle.commands.values())
        wrench = vehicle.wrench(vehicle.loads)[2:]
        B = vehicle.value(ca.jacobian(wrench, actual), trim.state, trim.commands)
        at_trim = vehicle.value(wrench, trim.state, trim.commands)
        commands = vehicle.u.pack(trim.commands) + np.linalg.pinv(B) @ (demand - at_trim)
        limited = clamp(commands, *vehicle.limits)
        law.commands = dict(zip(vehicle.u, ca.vertsplit(limited), strict=True))
