"""The filter of the wind, from the airspeed sensor and from the drag that the IMU feels.

It is apart from the navigation filter, so that an error of its models cannot tilt the attitude.
"""

import math

import casadi as ca

from twinlift.control.estimator.aiding import Gate, Samples
from twinlift.control.estimator.force_model import ForceModel
from twinlift.control.estimator.kalman import ErrorFilter, squared
from twinlift.control.estimator.navigation import Navigation
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import X, norm, vector
from twinlift.schema import NED

_LEVEL = NED[:2]
_FIRST_WIND, _UNPROVEN_WIND = 5.0, 3.0
"""In m/s: the wind's standard deviation at the start, and what a pitot that never worked adds."""
_HOVERING, _LULL = 1.5, 3.0
"""In m/s: the greatest ground speed of a hover, and the gust that may explain a silent pitot."""
_CHANGE, _UNAIDED_CHANGE = 0.15, 0.4
"""In m/s after one second: how the mean wind wanders, and how it seems to without a position."""
_GUST, _GUST_TIME, _MOST_GUST = 1.2, 3.0, 5.0
"""The gust along the nose: its standard deviation, its correlation time and its plausible limit."""
_PITOT_OFFSET, _AIRSPEED_OFFSET = 1.0, 1.5
"""In m/s: the standard deviation of the constant error of each kind of sensor."""
_RETURN_ERROR = 0.6
"""In m/s: the standard deviation by which a dropped airspeed sensor is judged."""
_NEAR_HOVER = 0.25
"""The model of thrust is linear, and holds while that changes by less than this share."""
_UNKNOWN_WIND = 2.0
"""In m/s: the standard deviation above which the wind counts as not yet found."""
_FORCE_ERROR_TIME = 1.0
"""In seconds: for how long an error of the force model stays the same."""


class Wind:
    """The level mean wind, the gust along the nose, and the offset of the airspeed sensor."""

    def __init__(self, navigation: Navigation, density: float) -> None:
        self._navigation, self._density = navigation, density
        self._fusion = fusion = navigation.fusion
        self.mean, self.gust = fusion.state("wind", _LEVEL, "m/s"), fusion.state("gust", unit="m/s")
        self._offset = fusion.state("airspeed_offset", unit="m/s")
        self._aided = fusion.state("aided_wind", _LEVEL, "m/s")
        self.drift = self._aided - self.mean
        """Without a position, the wind seems to change by the drift of the velocity."""
        self._error = ErrorFilter(fusion, "wind", {"mean": _LEVEL, "gust": (), "offset": ()})
        imu = navigation.imu
        self.air_B = imu.R_WB.T @ (imu.velocity - column([self.mean, 0])) + self.gust * vector(X)
        self.sensor_failed: Expr = 1
        self._doubtful: Expr = 0
        self._pitot_informs = fusion.state("pitot_informs")
        """The drag along x is then not used, since its error would pass for the pitot's offset."""

    def fuse(
        self, gate: Expr, lost: Expr, model: ForceModel | None, thrust: Expr, parked: Expr
    ) -> None:
        """`thrust` is the specific force that the `model` gives in still air."""
        fusion, error, sensors = self._fusion, self._error, self._navigation.sensors
        kept = math.exp(-fusion.period / _GUST_TIME)
        error.propagate({"gust": kept * error["gust"]})
        change = ca.if_else(lost, _UNAIDED_CHANGE**2, _CHANGE**2)
        error.widen("mean", fusion.first * _FIRST_WIND**2 + fusion.elapsed * change)
        error.widen("gust", _GUST**2 * ca.if_else(fusion.first, 1, 1 - kept**2))
        offset = _PITOT_OFFSET if sensors.pitot else _AIRSPEED_OFFSET
        error.widen("offset", offset**2 * (fusion.first + fusion.elapsed / 3600))

        self._now = fusion.given(self.air_B) - (1 - kept) * self.gust * vector(X)
        air_error = error["gust"] * vector(X) - self._navigation.R_WB[:2, :].T @ error["mean"]
        self._air = self._now + air_error
        if model:
            self._fuse_drag(model, thrust, 1 - parked)
        failing = self._fuse_airspeed(gate) if sensors.pitot or sensors.airspeed else 0

        # A sensor that fails slowly misleads the filter first, so go back to before it did.
        trusted = fusion.state("trusted_wind", _LEVEL, "m/s")
        mean = ca.if_else(failing, trusted, self.mean + error.correction("mean"))
        gust = (1 - failing) * (kept * self.gust + error.correction("gust"))
        fusion.update(
            trusted, ca.if_else(self._doubtful + (ca.fabs(gust) > 2 * _GUST), trusted, mean)
        )
        mean += lost * self._navigation.error.correction("velocity")[:2]
        fusion.update(column([self.mean, self.gust]), column([mean, gust]))
        fusion.update(self._aided, ca.if_else(lost, self._aided, mean))
        fusion.update(self._offset, self._offset + error.correction("offset"))
        fusion.signal("deviation.wind", "m/s", error.deviation("mean"), _LEVEL)
        error.finish()

    def _fuse_drag(self, model: ForceModel, thrust: Expr, flying: Expr) -> None:
        """The side force gives the sideslip at any speed. The drag along x serves near hover."""
        fusion, error, imu = self._fusion, self._error, self._navigation.imu
        share = fusion.tick / fusion.period
        felt = fusion.total("drag", share * (imu.force_B - thrust)[:2], "xy")
        # In calm air, what is left of the accelerometer's bias would pass for a wind of 2 m/s.
        doubt = 2 * self._navigation.error.deviation("accelerometer_bias")[:2]
        felt *= 1 - doubt**2 / ca.fmax(felt**2, doubt**2)
        own, square = fusion.given(thrust[:2]), ca.sumsqr(self._now)
        # Quadratic drag has no slope at rest, so the slope is that over the likely winds.
        likely = ca.sqrt(self._air[:2] ** 2 + ca.sum1(error.variance("mean")) / 2)
        slope = ca.DM(model.linear_drag) + ca.DM(model.quadratic_drag) * likely
        slope[1] += model.sideslip_drag * ca.fabs(self._now[0])
        drag = -slope * self._air[:2]
        variance = 0.08**2 + (0.12 * own) ** 2 + (ca.DM([0.004, 0.0015]) * square) ** 2
        # The model knows nothing of air from above or below. If it also comes from ahead, the
        # suction at a wing's leading edge pushes along x.
        suction = clamp(0.03 * self._now[0], 0.01, 0.1)
        variance += (column([suction, 0.02]) * self._now[2] ** 2) ** 2
        variance *= max(_FORCE_ERROR_TIME / fusion.period, 1)
        residual, use = felt - error.at_zero(drag), flying * (1 - fusion.first)
        # A gust from the side also turns the nose, which a full gain would take for a tailwind.
        side = self._navigation.R_WB[:2, 1]
        sideways = column([side / norm(side, 0.1), 0, 0])
        error.fuse_along(sideways, drag[1], residual[1], variance[1], use)
        change = ca.norm_2(fusion.given(thrust) - ca.DM(model.hover))
        near_hover = change < _NEAR_HOVER * math.hypot(*model.hover)
        # A take-off is far from hover, but a rough tailwind is then better than none.
        unknown = ca.sum1(error.variance("mean")) > _UNKNOWN_WIND**2
        use *= ca.logic_or(near_hover, unknown) * (square < 10**2) * (1 - self._pitot_informs)
        error.fuse(drag[0], residual[0], variance[0], use)

    def _fuse_airspeed(self, size: Expr) -> Expr:
        """Returns whether the sensor is being dropped in this very fusion."""
        fusion, error, sensors = self._fusion, self._error, self._navigation.sensors
        name, sensor = ("pitot", sensors.pitot) if sensors.pitot else ("airspeed", sensors.airspeed)
        assert sensor
        reading = fusion.block.measure("airspeed")
        samples = Samples(fusion, name, sensor, reading, bool(sensor.noise))
        speed = samples.mean("speed", reading)
        if pitot := sensors.pitot:
            pressure = squared(pitot.noise, pitot.random_bias, least=0.5)
            least = 2 * math.sqrt(2 * math.sqrt(pressure) / self._density)
            model = ca.dot(pitot.direction, self._air) + self._offset + error["offset"]
            variance = pressure / (self._density * ca.fmax(speed, least / 2)) ** 2 + 0.1**2
            predicted = error.at_zero(model)
            # A low reading says only that the airspeed is no higher than the least it can sense.
            informs = speed > least
            tested = samples.arrived * ca.logic_or(informs, predicted > least)
            speed = ca.fmax(speed, least)
        else:
            # A speed with no direction says nothing of the wind unless the air comes from ahead.
            model = norm(self._air, 0.1) + self._offset + error["offset"]
            variance = samples.share * squared(sensor.noise, least=0.1)
            predicted, informs, least = error.at_zero(model), ca.SX(1), 0.0
            ahead = self._now[0] > ca.fmax(ca.norm_2(self._now[1:]), 2.0)
            tested = samples.arrived * ahead

        gate, measurement = Gate(fusion, name, size, 2.0), (model, speed - predicted, variance)
        tested *= ca.logic_or(informs, 1 - gate.dropped)
        nose, proven = self._navigation.R_WB[:2, 0], fusion.state(f"{name}.proven")
        doubt = _LULL + 2 * ca.sqrt(ca.dot(nose**2, error.variance("mean")))
        silence = (1 - informs) * size / doubt
        # The filter's own doubt grows without the sensor, and must not make its return easy.
        strict = ca.fmax(silence, gate.dropped * proven / _RETURN_ERROR) * (speed - predicted)
        ratio = ca.fmax(error.squared_ratios(*measurement), strict**2)
        passed = gate.passes(ratio, tested, condemned=ca.fabs(self.gust) > _MOST_GUST)
        # If the vehicle speeds up and a pitot stays silent, no tailwind may be invented for that.
        hovering = ca.dot(nose, fusion.given(self._navigation.imu.velocity[:2])) < _HOVERING
        error.fuse(*measurement, passed * ca.logic_or(informs, hovering), informs)
        fusion.update(proven, ca.logic_or(proven, passed * (speed > 2 * least)))
        self._doubtful = tested * (1 - informs)
        fusion.update(self._pitot_informs, bool(sensors.pitot) * informs * (1 - gate.dropped))
        self.sensor_failed = samples.report(gate.dropped)
        failing = gate.now_dropped * (1 - gate.dropped)
        error.widen("mean", failing * (1 - proven) * _UNPROVEN_WIND**2 * nose**2)
        return failing
