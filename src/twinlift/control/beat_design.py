"""The design of `wingbeat-lqr`: its weights, feed-forward gains and limits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from twinlift.control.beat_regulator import HEADING, POSITION, TILT, Regulator, measured_model
from twinlift.control.gains import AngleLimit, AngularRate, Distance, Speed
from twinlift.kernel import Array
from twinlift.plant.beat_model import BeatModel
from twinlift.schema import Quantity, Table, key

TYPICAL_TILT = 0.1
_STEADY_HEADROOM = 0.75
"""The part of each command's headroom that steady flight may use. The rest stabilises it."""
_MAX_TILT = 0.5
"""In rad. The linear model does not hold beyond it."""
_MIN_YAW_RATE = 0.2
"""In rad/s. The heading of a vehicle that cannot turn this fast is not controlled."""
_Fraction = Annotated[float, Quantity(above=0)]


class Tolerances(Table):
    """Errors that the regulator treats as equally costly. A smaller one is corrected harder."""

    position: Distance = key("Tolerated position error", None)
    velocity: Speed = key("Tolerated velocity error", None)
    tilt: AngleLimit = key("Tolerated roll and pitch error", None)
    heading: AngleLimit = key("Tolerated heading error", None)
    rate: AngularRate = key("Tolerated error in the body's rates", None)
    command: _Fraction = key("Tolerated command, as a fraction of the way from trim to limit", 1.0)


@dataclass(frozen=True, eq=False)
class LqrDesign:
    """Vectors are forward, right and down along the heading. `bandwidth` is in rad/s."""

    model: BeatModel
    tolerance: Tolerances
    bandwidth: float
    gravity: float

    @cached_property
    def regulator(self) -> Regulator:
        """The default tolerances are the sizes in a small tilt, made at the bandwidth."""
        model, given, omega, tilt = self.model, self.tolerance, self.bandwidth, TYPICAL_TILT
        acceleration = self.gravity * tilt
        sizes = [given.position or 0.8 * acceleration / omega**2] * 3
        sizes += [given.tilt or tilt] * 2 + [given.heading or 2 * tilt]
        # Velocity is held tightly and rates loosely, because a servo's reaction is mostly rate.
        sizes += [given.velocity or 0.4 * acceleration / omega] * 3
        sizes += [given.rate or 5 * tilt * omega] * 3
        # A demand costs by its own size, and by the headroom that it takes from each command.
        demands = np.array([acceleration, *[tilt * omega**2] * (len(model.axes) - 1)])
        usage = model.allocation[1] / (given.command * model.headroom[:, None])
        R = np.diag(demands**-2) + usage.T @ usage
        lqr = Regulator(*measured_model(model), model.period, np.array(sizes), R, True)
        if "yaw" in model.axes and self._max_motion(*lqr.steady([HEADING])) > _MIN_YAW_RATE:
            return lqr
        return replace(lqr, holds_heading=False)

    def _max_motion(self, z: Array, u: Array) -> float:
        """The largest multiple of a unit motion that the commands and the linear model allow."""
        commands = np.linalg.norm(self.model.allocation[1] @ u, axis=1)
        commands /= _STEADY_HEADROOM * self.model.headroom
        return float(1 / max(commands.max(), np.linalg.norm(z[TILT], 2) / _MAX_TILT, 1e-9))

    @cached_property
    def unit_velocity_trim(self) -> tuple[Array, Array]:
        """The readings and the demands of the trim at each unit velocity."""
        return self.regulator.steady(POSITION)

    @cached_property
    def max_airspeeds(self) -> Array:
        """The greatest steady airspeed, forward and sideways."""
        z, u = self.unit_velocity_trim
        return np.array([self._max_motion(z[:, [axis]], u[:, [axis]]) for axis in range(2)])

    @property
    def max_speed(self) -> float:
        return min(float(self.max_airspeeds.min()), 2 * self.gravity / self.bandwidth)

    @property
    def max_acceleration(self) -> float:
        return min(0.15 * self.gravity, 0.3 * self._max_motion(*self.regulator.accelerating()))

    @property
    def max_yaw_rate(self) -> float:
        return min(self._max_motion(*self.regulator.steady([HEADING])), self.bandwidth) / 2

    @property
    def max_error(self) -> Array:
        """The error in each reading that alone would drive some command across its whole range."""
        span = 2 * self.model.headroom[:, None]
        usage = np.abs(self.model.allocation[1] @ self.regulator.K) / span
        return np.asarray(1 / usage.max(axis=0, initial=1e-9))

    @cached_property
    def wind_per_offset(self) -> Array:
        """The horizontal wind that holds the vehicle at a unit offset from its target."""
        z, u = (np.array(matrix[:, :2]) for matrix in self.unit_velocity_trim)
        z[6:9] = 0  # The velocity over the ground.
        needed, given = self.regulator.feed_forward(z, u), self.regulator.K[:, :2]
        sizes = self.regulator.sizes[1][:, None]
        return np.linalg.lstsq(needed / sizes, given / sizes, rcond=1e-3)[0]

    @property
    def airspeed_per_tilt(self) -> Array:
        """The horizontal airspeed in trim per radian of roll, and per radian of pitch."""
        return np.linalg.pinv(self.unit_velocity_trim[0][TILT, :2], rcond=1e-3)

    @property
    def idle_commands(self) -> Array:
        """The commands that make the least lift."""
        vehicle, lifting = self.model.vehicle, self.model.allocation[1][:, 0]
        hover = vehicle.u.pack(self.model.trim.commands)
        return np.clip(hover - 2 * self.gravity * lifting, *vehicle.limits)
