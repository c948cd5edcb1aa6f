"""How a trimmed vehicle answers its commands, from its own linear model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from twinlift.kernel import Array, Expr
from twinlift.plant.equilibrium import (
    RATE,
    VELOCITY,
    Equilibrium,
    Flying,
    above_ground_effect,
    northward,
)
from twinlift.plant.linear import linear_model
from twinlift.plant.vehicle import Vehicle

FREQUENCIES = np.geomspace(0.1, 600, 260)
"""In rad/s."""
S = 1j * FREQUENCIES
ROLL, PITCH, YAW = range(3)


def through_air(
    vehicle: Vehicle, speed: float, fixed: Mapping[str, float], climb: float = 0.0
) -> Flying:
    """Flight to the north, clear of the ground. The velocity is that through the air."""
    position = above_ground_effect(vehicle, (0.0, 0.0, 0.0))
    rising = Flying(position=position).wind(vehicle) - (0, 0, climb)
    return replace(northward(speed, rising, position), fixed=tuple(fixed.items()))


def total_thrust(vehicle: Vehicle) -> Expr:
    return sum(vehicle.signals[shape.thrust].value for shape in vehicle.shapes if shape.thrust)


class Response:
    def __init__(self, vehicle: Vehicle, trim: Equilibrium) -> None:
        self.vehicle, self.trim = vehicle, trim
        self._model = model = linear_model(vehicle, trim.state, trim.commands)
        self._motion = [model.states.index(name) for name in (*VELOCITY, *RATE)]
        of_root = ("position.", "attitude.", "velocity.", "rate.")
        self._inner = [i for i, name in enumerate(model.states) if not name.startswith(of_root)]
        self.density = self.at_trim(vehicle.density).item()

    def at_trim(self, expression: object) -> Array:
        return self.vehicle.value(expression, self.trim.state, self.trim.commands)

    @cached_property
    def centre(self) -> Array:
        """Of mass, in body axes."""
        return self.at_trim(self.vehicle.inertia().center).ravel()

    @cached_property
    def _steady(self) -> Array:
        """The accelerations for a unit of each command, once the actuators have settled."""
        return self._model.reduced([*VELOCITY, *RATE]).B

    def angular_acceleration(self, command: str) -> Array:
        return self._steady[3:, self._model.inputs.index(command)]

    def moment(self, command: str) -> Array:
        inertia = self.at_trim(self.vehicle.inertia().central_tensor)
        return np.asarray(inertia @ self.angular_acceleration(command))

    def acceleration(self, command: str) -> Array:
        """Of the centre of mass, in world axes."""
        turning = np.cross(self.angular_acceleration(command), self.centre)
        at_origin = self._steady[:3, self._model.inputs.index(command)]
        return np.asarray(at_origin + self.at_trim(self.vehicle.R_WB) @ turning)

    def lag(self, command: str) -> float:
        """The time by which an actuator follows its command. For a throttle, the rotor's own."""
        actuator = self.vehicle.commands[command]
        if lag := float(actuator.lag):
            return lag + float(actuator.delay)
        driven = np.abs(self._model.B[self._inner, self._model.inputs.index(command)]).argmax()
        return float(-1 / self._model.A[self._inner[driven], self._inner[driven]])

    def rate(self, axis: int, mix: Mapping[str, float], on_wing: bool = False) -> Array:
        """The frequency response of a body rate, to an input that moves the commands by `mix`.

        The airspeed is held. On the wing, the angles of attack and of sideslip may change.
        """
        model = self._model
        kept = [*self._motion[3:], *self._inner]
        if on_wing:
            attitude = (i for i, name in enumerate(model.states) if name.startswith("attitude."))
            kept += [*self._motion[1:3], *attitude]
        inputs = sum(
            size
            * np.exp(-S * float(self.vehicle.commands[name].delay))[:, None]
            * model.B[kept, model.inputs.index(name)]
            for name, size in mix.items()
        )
        system = S[:, None, None] * np.eye(len(kept)) - model.A[np.ix_(kept, kept)]
        return np.linalg.solve(system, np.asarray(inputs)[..., None])[:, axis, 0]
