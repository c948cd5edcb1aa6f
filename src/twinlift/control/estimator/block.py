"""The whole estimator as one block, designed from the nominal vehicle."""

import math
from collections.abc import Sequence

from twinlift.control.estimator.actuators import modelled_actuators
from twinlift.control.estimator.force_model import ForceModel
from twinlift.control.estimator.fusion import Fusion
from twinlift.control.estimator.ground import on_ground
from twinlift.control.estimator.measurements import Measurements
from twinlift.control.estimator.navigation import Navigation
from twinlift.control.estimator.strapdown import Strapdown
from twinlift.control.estimator.wind import Wind
from twinlift.kernel import column
from twinlift.kernel.block import Block, Rate
from twinlift.mechanics.rotation import ORIGIN, norm, to_euler, vector
from twinlift.parts.estimator import Estimator
from twinlift.parts.sensors import Sensors
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, NED, XYZ

_OUTDOOR_RATE, _INDOOR_RATE = 10.0, 50.0
_WORST_HEADING = math.radians(15)
"""The standard deviation beyond which the heading is not valid."""


def estimator_block(vehicle: Vehicle, start: Flying, first: Sequence[float], tick: float) -> Block:
    """It runs at each `tick` of the controller. The vehicle starts with the `first` commands."""
    table, sensors = vehicle.parts["estimator"], vehicle.parts["sensors"]
    assert isinstance(table, Estimator) and isinstance(sensors, Sensors)
    block, gravity = Block("estimator", Rate.CONTROL, vehicle.measurable), float(vehicle.gravity)
    rate = table.rate or (_INDOOR_RATE if sensors.motion_capture else _OUTDOOR_RATE)
    fusion = Fusion(block, tick, max(1, round(1 / (rate * tick))))
    commands = dict(zip(vehicle.commands, first, strict=True))
    gate = block.gain("gate", table.gate)

    imu = Strapdown(fusion, sensors, gravity, start)
    navigation = Navigation(fusion, imu, sensors, gravity)
    actuators = modelled_actuators(block, vehicle, commands, tick)
    model = ForceModel.of(vehicle, start.position)
    thrust = model.thrust(actuators) if model else None
    drag = model if model and model.feels_wind else None
    wind = None
    if drag or sensors.pitot or sensors.airspeed:
        density = vehicle.value(vehicle.density, vehicle.at_rest(commands, start.base), commands)
        wind = Wind(navigation, max(density.item(), 1e-9))
    lost = Measurements(navigation, gate, wind.drift if wind and drag else None).lost
    navigation.finish()
    deviations = {name: signal.value for name, signal in block.signals.items()}
    height = deviations["estimator.deviation.position.down"]
    parked = on_ground(block, vehicle, imu, height, thrust, tick)
    if wind:
        wind.fuse(gate, lost, drag, thrust, parked)
    fusion.finish()

    _publish(block, imu, wind)
    heading = deviations["estimator.deviation.attitude.down"]
    block.signal("estimator.position_valid", "", 1 - lost)
    block.signal("estimator.airspeed_valid", "", 1 - wind.sensor_failed if wind else 0)
    block.signal("estimator.heading_valid", "", heading < _WORST_HEADING)
    return block


def _publish(block: Block, imu: Strapdown, wind: Wind | None) -> None:
    block.estimate("position", imu.position, NED)
    block.estimate("velocity", imu.velocity, NED)
    block.estimate("attitude", imu.q_WB, "wxyz")
    block.estimate("euler", to_euler(imu.q_WB), EULER)
    block.estimate("rate", imu.rate, XYZ)
    air_B = wind.air_B if wind else imu.R_WB.T @ imu.velocity
    block.estimate("wind", column([wind.mean, 0]) if wind else vector(ORIGIN), NED)
    block.estimate("airspeed", norm(air_B, 1e-15))
    if block.offers("air_velocity.x"):
        block.estimate("air_velocity", air_B, XYZ)
