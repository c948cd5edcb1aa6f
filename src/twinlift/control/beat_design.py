"""The numbers of `wingbeat-lqr`: its weights, feed-forward gains and limits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from twinlift.control.beat_regulator import (
    HEADING,
    PLACE,
    TILT,
    VELOCITY,
    Regulator,
    measured_model,
)
from twinlift.kernel import Array
from twinlift.plant.beat_model import BeatModel
from twinlift.schema import Quantity, Table, key

_TILT = 0.1
"""In rad: the size of the manoeuvre that the default tolerances describe."""
_STEADY_SHARE = 0.75
"""Of each command's room, for steady flight. The rest is kept to stay upright with."""
_MOST_TILT = 0.5
"""In rad. Beyond it the linear model does not hold."""
_LEAST_TURN = 0.2
"""In rad/s. A vehicle that cannot turn this fast is left to face where it will."""


class Tolerances(Table):
    """Departures that cost the same. A smaller one is corrected harder."""

    position: Annotated[float | None, Quantity("m", above=0)] = key("Of position", None)
    velocity: Annotated[float | None, Quantity("m/s", above=0)] = key("Of velocity", None)
    tilt: Annotated[float | None, Quantity("rad", above=0)] = key("Of roll and pitch", None)
    heading: Annotated[float | None, Quantity("rad", above=0)] = key("Of heading", None)
    rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Of the body's rates", None)
    command: Annotated[float, Quantity(above=0)] = key(
        "Of each command, as a share of the way from its trim to its nearer limit", 1.0
    )


@dataclass(frozen=True, eq=False)
class Design:
    """Vectors are forward, right and down along the heading. `pace` is in rad/s."""

    model: BeatModel
    tolerance: Tolerances
    pace: float

    @property
    def gravity(self) -> float:
        return float(self.model.vehicle.gravity)

    @cached_property
    def regulator(self) -> Regulator:
        """The default tolerances describe one manoeuvre: a small tilt, made at the `pace`."""
        model, given, pace, push = self.model, self.tolerance, self.pace, self.gravity * _TILT
        sizes = [given.position or 0.8 * push / pace**2] * 3
        sizes += [given.tilt or _TILT] * 2 + [given.heading or 2 * _TILT]
        # Velocity is held tightly and rates loosely: a servo's recoil is mostly rate.
        sizes += [given.velocity or 0.4 * push / pace] * 3 + [given.rate or 5 * _TILT * pace] * 3
        # A demand costs by what it does, and by the room that it takes of each command.
        demands = np.array([push, *[_TILT * pace**2] * (len(model.axes) - 1)])
        shares = model.allocation[1] / (given.command * model.room[:, None])
        effort = np.diag(demands**-2) + shares.T @ shares
        steering = Regulator(*measured_model(model), model.period, np.array(sizes), effort, True)
        if "yaw" in model.axes and self._most(*steering.steady([HEADING])) > _LEAST_TURN:
            return steering
        return replace(steering, steers=False)

    def _most(self, z: Array, u: Array) -> float:
        """The most of a motion that the commands and the linear model allow, in any direction."""
        commands = np.linalg.norm(self.model.allocation[1] @ u, axis=1)
        commands /= _STEADY_SHARE * self.model.room
        return float(1 / max(commands.max(), np.linalg.norm(z[TILT], 2) / _MOST_TILT, 1e-9))

    @cached_property
    def cruise(self) -> tuple[Array, Array]:
        """The readings and the demands of the trim at each unit velocity."""
        return self.regulator.steady(PLACE)

    @cached_property
    def by_velocity(self) -> Array:
        return self.regulator.feed_forward(*self.cruise)

    @cached_property
    def by_acceleration(self) -> Array:
        return self.regulator.feed_forward(*self.regulator.accelerating())

    @cached_property
    def by_turn(self) -> Array:
        return self.regulator.feed_forward(*self.regulator.steady([HEADING]))

    @cached_property
    def top_speeds(self) -> Array:
        """Through the air, forward and sideways."""
        z, u = self.cruise
        return np.array([self._most(z[:, [axis]], u[:, [axis]]) for axis in range(2)])

    @property
    def max_speed(self) -> float:
        return min(float(self.top_speeds.min()), 2 * self.gravity / self.pace)

    @property
    def max_acceleration(self) -> float:
        return min(0.15 * self.gravity, 0.3 * self._most(*self.regulator.accelerating()))

    @property
    def max_turn(self) -> float:
        return min(self._most(*self.regulator.steady([HEADING])), self.pace) / 2

    @property
    def reach(self) -> Array:
        """The error in each reading that alone would drive some command across its whole range."""
        shares = np.abs(self.model.allocation[1] @ self.regulator.K) / (
            2 * self.model.room[:, None]
        )
        return np.asarray(1 / shares.max(axis=0, initial=1e-9))

    @cached_property
    def wind_by_drift(self) -> Array:
        """The level wind that holds the vehicle each unit of distance from its target."""
        z, u = (np.array(matrix[:, :2]) for matrix in self.cruise)
        z[VELOCITY] = 0
        needed, given = self.regulator.feed_forward(z, u), self.regulator.K[:, :2]
        sizes = self.regulator.sizes[1][:, None]
        return np.linalg.lstsq(needed / sizes, given / sizes, rcond=1e-3)[0]

    @property
    def airspeed_by_lean(self) -> Array:
        """The level airspeed whose trim has each unit of roll and pitch."""
        return np.linalg.pinv(self.cruise[0][TILT, :2], rcond=1e-3)

    @property
    def idle(self) -> Array:
        """The commands that make the least lift."""
        vehicle, lifting = self.model.vehicle, self.model.allocation[1][:, 0]
        hover = vehicle.u.pack(self.model.trim.commands)
        return np.clip(hover - 2 * self.gravity * lifting, *vehicle.limits)
