"""The `[estimator]` table, and the sensors that it implies. The filter is in `control`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from twinlift.assembly import Assembly, Order, Part, Steps
from twinlift.errors import InputError
from twinlift.kernel.block import Signal, entries, named
from twinlift.parts.sensors import Sensors
from twinlift.schema import EULER, NED, XYZ, Frequency, Quantity, key, validate
from twinlift.schema.merging import merged

HEALTH = ("position_valid", "airspeed_valid", "heading_valid")
TYPICAL: dict[str, dict[str, Any]] = {
    "gyro": {
        "averaged": True,
        "noise": "0.1 deg/s",
        "random_bias": "0.2 deg/s",
        "drift": "0.01 deg/s",
        "vibration": "1 deg/s",
        "range": "2000 deg/s",
        "resolution": "0.061 deg/s",
    },
    "accelerometer": {
        "averaged": True,
        "noise": 0.05,
        "random_bias": 0.05,
        "drift": 0.005,
        "vibration": 2.0,
        "range": 157.0,
        "resolution": 0.0048,
    },
    "magnetometer": {"rate": 20, "noise": "0.3 uT", "random_bias": "0.7 uT"},
    "position": {
        "rate": 10,
        "delay": 0.1,
        "noise": 0.1,
        "velocity_noise": 0.07,
        "wander": [0.4, 0.4, 0.8],
    },
    "barometer": {"rate": 20, "noise": 0.2, "drift": 0.3},
    "rangefinder": {"rate": 20, "noise": 0.02},
    "pitot": {"rate": 20, "noise": 1.0, "random_bias": 1.5},
    "motion_capture": {"rate": 200, "delay": 0.01, "noise": 3e-4, "attitude_noise": "0.3 deg"},
    "battery": {"rate": 10, "noise": 0.02, "random_scale_error": 0.02},
}
"""Sensors of the class that small autopilots and motion-capture rooms have."""


class Estimator(Part):
    """With this, all that runs on board sees only sensors, and estimates that come from them."""

    table, order, is_software = "estimator", Order.INSTRUMENTS + 1, True

    kind: Literal["ekf", "none"] = key("An error-state Kalman filter, or no estimator", "ekf")
    rate: Frequency | None = key(
        "How often measurements are fused; by default 10 Hz, or 50 Hz with motion capture", None
    )
    gate: Annotated[float, Quantity(at_least=3)] = key(
        "A measurement is rejected if it is off by more than so many standard deviations", 5.0
    )

    @classmethod
    def completed(cls, data: Mapping[str, Any]) -> Mapping[str, Any]:
        """Add the typical sensors, and the typical values of the keys that are left out."""
        own, given = data["estimator"], data.get("sensors", {})
        if not isinstance(own, dict) or not isinstance(given, dict):
            return data
        if str(own.get("kind")).lower() == "none":
            validate(cls, own, "estimator")
            return {name: table for name, table in data.items() if name != "estimator"}
        flaps = "wingbeat" in data or "averaged" in data
        indoors = given.get("motion_capture", flaps and not given.get("position")) is not False
        outdoors = ["position", "magnetometer", "barometer"]
        outdoors += ["rangefinder"] * ("gear" in data)
        names = ["gyro", "accelerometer", *(["motion_capture"] if indoors else outdoors)]
        names += ["pitot"] * (bool(data.get("surfaces")) and not given.get("airspeed"))
        names += ["battery"] * ("battery" in data)
        typical = {name: TYPICAL[name] for name in TYPICAL if name in (*names, *given)}
        rate = _imu_rate(data, flaps)
        for name in ("gyro", "accelerometer"):
            # The estimator reads once a tick, and must lose none of a faster IMU's samples.
            typical[name] = typical[name] | {"rate": rate, "window": 1 / rate}
        return {**data, "sensors": merged(typical, given, "sensors")}

    def check_among(self, parts: Mapping[str, Part], engine: str) -> None:
        for name in ("gyro", "accelerometer"):
            if not getattr(parts["sensors"], name):
                raise InputError("the estimator needs this sensor", f"sensors.{name}")

    def build(self, name: str, vehicle: Assembly) -> Steps:
        """Declare the ideal estimator that analysis sees: exact, but as late as the IMU."""
        yield "measured.specific_force.x"
        sensors: Sensors = vehicle.parts["sensors"]
        assert sensors.gyro and sensors.accelerometer
        lag = max(imu.delay + 0.5 / imu.rate for imu in (sensors.gyro, sensors.accelerometer))
        vectors = {"position": NED, "velocity": NED, "attitude": "wxyz", "euler": EULER}
        for signal, components in vectors.items():
            vehicle.sensor_delays |= dict.fromkeys(entries(signal, components), lag)
        for signal in ("airspeed", *entries("air_velocity", XYZ)):
            vehicle.sensor_delays[signal] = lag
        known = vehicle.from_estimator
        known |= {entry: Signal(1.0, "") for entry in entries(name, HEALTH)}
        known |= {entry: Signal(v, "m/s") for entry, v in named("wind", NED, vehicle.wind_W)}


def _imu_rate(data: Mapping[str, Any], flaps: bool) -> Any:
    """One sample for each tick of the controller."""
    control = data.get("control")
    usual = 1000.0 if flaps else 100.0
    given = control.get("rate", usual) if isinstance(control, dict) else usual
    return Quantity("Hz", above=0).argument(given, "control.rate")
