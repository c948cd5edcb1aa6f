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

P = {"w": 0.3, "tilt": 0.1, "pos": 0.8, "vel": 0.4, "rate": 5.0, "eff": 1.0, "outer": 0.25}
P |= {"head": 2}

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
        model, given, pace, push = self.model, self.tolerance, self.pace, self.gravity * P["tilt"]
        sizes = [given.position or P["pos"] * push / pace**2] * 3
        sizes += [given.tilt or P["tilt"]] * 2 + [given.heading or P["head"] * P["tilt"]]
        sizes += [given.velocity or P["vel"] * push / pace] * 3
        sizes += [given.rate or P["rate"] * P["tilt"] * pace] * 3
        # A command costs by what it does, so that a strong one does not make the loop too fast.
        effects = model.authority / (P["eff"] * np.array([[push], *[[P["tilt"] * pace**2]] * 3]))
        effort = effects.T @ effects + np.diag((given.command * model.room) ** -2.0)
        steering = Regulator(*measured_model(model), model.period, np.array(sizes), effort, True)
        if "yaw" in model.axes and self._most(*steering.steady([HEADING])) > _LEAST_TURN:
            return steering
        return replace(steering, steers=False)

    def _most(self, z: Array, u: Array) -> float:
        """The most of a motion that the commands and the linear model allow, in any direction."""
        commands = np.linalg.norm(u, axis=1) / (_STEADY_SHARE * self.model.room)
        return float(1 / max(commands.max(), np.linalg.norm(z[TILT], 2) / _MOST_TILT, 1e-9))

    @cached_property
    def cruise(self) -> tuple[Array, Array]:
        """The readings and the commands of the trim at each unit velocity."""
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

    @property
    def max_speed(self) -> float:
        z, u = self.cruise
        return min(self._most(z[:, :2], u[:, :2]), 2 * self.gravity / self.pace)

    @property
    def max_acceleration(self) -> float:
        """Its feed-forward is a step in the commands, so it is given little of their room."""
        upright = np.zeros_like(self.cruise[0])
        return min(0.15 * self.gravity, 0.6 * self._most(upright, self.by_acceleration))

    @property
    def max_turn(self) -> float:
        return min(self._most(*self.regulator.steady([HEADING])), self.pace) / 2

    @property
    def reach(self) -> Array:
        """The error in each reading that alone would drive some command across its whole range."""
        shares = np.abs(self.regulator.K) / (2 * self.model.room[:, None])
        return np.asarray(1 / shares.max(axis=0, initial=1e-9))

    @cached_property
    def wind_by_drift(self) -> Array:
        """The level wind that holds the vehicle each unit of distance from its target."""
        z, u = (np.array(matrix[:, :2]) for matrix in self.cruise)
        z[VELOCITY] = 0
        needed, given = self.regulator.feed_forward(z, u), self.regulator.K[:, :2]
        room = self.model.room[:, None]
        return np.linalg.lstsq(needed / room, given / room, rcond=1e-3)[0]

    @property
    def airspeed_by_lean(self) -> Array:
        """The level airspeed whose trim has each unit of roll and pitch."""
        return np.linalg.pinv(self.cruise[0][TILT, :2], rcond=1e-3)

    @property
    def idle(self) -> Array:
        """The commands that make the least lift."""
        vehicle, lifting = self.model.vehicle, self.model.allocation()[1][:, 0]
        hover = vehicle.u.pack(self.model.trim.commands)
        return np.clip(hover - 2 * self.gravity * lifting, *vehicle.limits)
