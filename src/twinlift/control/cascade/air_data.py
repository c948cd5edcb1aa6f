"""Airspeed and wind, as the controller of a winged vehicle estimates them."""

import casadi as ca

from twinlift.control.cascade.position import HORIZONTAL
from twinlift.control.cascade.transition import TransitionGains
from twinlift.control.gains import is_valid, low_pass
from twinlift.control.law import Law
from twinlift.kernel.curves import ramp
from twinlift.mechanics.rotation import norm, rotation_matrix
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED, XYZ

SPEED_FLOOR = 1e-3
"""A negligible speed, in m/s, which keeps directions and derivatives finite at rest."""


class AirData:
    """The airflow comes from the estimator. Without one, ideal vanes give its direction."""

    def __init__(self, law: Law, gains: TransitionGains, vehicle: Vehicle) -> None:
        estimated = law.offers("estimator.airspeed_valid")
        self.valid = is_valid(law, "airspeed")
        R_WB = rotation_matrix(law.measure("attitude", "wxyz"))
        if not vehicle.fixed_wings:
            # With no vanes, the air is taken to come along the path.
            path = law.measure("velocity", NED)
            self.velocity_B = R_WB.T @ path * (law.measure("airspeed") / norm(path, 0.5))
        elif estimated or "airspeed" not in vehicle.sensor_delays:
            self.velocity_B = law.measure("air_velocity", XYZ)
        else:
            # Vanes do not settle in slow air, where a sensor's offset is most of its reading.
            vanes = law.measure("air_velocity", XYZ)
            settled = ca.fmax(norm(vanes, SPEED_FLOOR), 0.7 * gains.hover_below)
            self.velocity_B = vanes * (ca.fmax(law.measure("airspeed"), 0) / settled)
        velocity_W = R_WB @ self.velocity_B
        self.climb_rate, self.nose = -velocity_W[2], R_WB[:2, 0] / norm(R_WB[:2, 0], SPEED_FLOOR)

        wind = law.measure("velocity", HORIZONTAL) - velocity_W[:2]
        self.wind = low_pass(law, "wind", wind, gains.wind_filter, HORIZONTAL, "m/s")
        self.mean_wind = self.wind
        """For the weathervane, which cannot wait for the filter just after a take-off."""
        if estimated and vehicle.fixed_wings:
            mean, lag = law.measure("wind", HORIZONTAL), gains.airspeed_filter
            self.mean_wind = low_pass(law, "mean_wind", mean, lag, HORIZONTAL, "m/s")
        forward_speed = ca.dot(velocity_W[:2], self.nose)
        if not vehicle.fixed_wings:
            forward_speed = norm(velocity_W[:2], SPEED_FLOOR)
        self.speed = low_pass(law, "airspeed", forward_speed, gains.airspeed_filter, unit="m/s")
        self.blend = ramp(self.speed, gains.hover_below, gains.cruise_above)
        law.signal("blend", "", self.blend)
