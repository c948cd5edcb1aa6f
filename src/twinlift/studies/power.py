"""The power that a trim takes, and how long the battery gives it."""

import math
from functools import cached_property
from typing import Literal

import casadi as ca
import numpy as np

from twinlift.assembly import CommandRole
from twinlift.assembly.electric import Supply
from twinlift.kernel import Array, Expr
from twinlift.plant.beat import BeatMap
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.vehicle import Vehicle

PowerKind = Literal["electrical", "shaft"]
DRIVES = CommandRole.THRUST, CommandRole.THROTTLE, CommandRole.FREQUENCY
"""The roles of the commands that set the power."""


class TrimMeans:
    """Some expressions in a steady trim or, for a flapper, their means over a beat."""

    def __init__(self, vehicle: Vehicle, expressions: Expr) -> None:
        self._vehicle = vehicle
        self.beat = BeatMap(vehicle, expressions) if vehicle.periodic else None
        self._steady = vehicle.function(expressions)

    def __call__(self, x: Array, u: Array) -> Array:
        """For columns of states and of commands."""
        return self.beat(x, u)[2] if self.beat else self._steady(x, u).full()

    def at(self, trim: Equilibrium) -> Array:
        return self(*columns_of(self._vehicle, trim)).ravel()


def columns_of(vehicle: Vehicle, trim: Equilibrium) -> tuple[Array, Array]:
    """A trim's state and commands, each as a matrix of one column."""
    return vehicle.x.pack(trim.state)[:, None], vehicle.u.pack(trim.commands)[:, None]


class PowerMeter:
    """Reads the same signals as a flight's summary. For a flapper, it averages over a beat."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle, supply = vehicle, vehicle.shared(Supply)
        self.missing_keys = [key for key, work in supply.unknown.items() if work is None]
        """Without these keys, the power of some drive is not known at all."""
        self.kind: PowerKind | None = None
        self.expression = ca.SX(0)
        """The power, in the vehicle's symbols."""
        if self.missing_keys:
            return
        if "power" in vehicle.signals:
            self.kind, self.expression = "electrical", vehicle.signals["power"].value
        elif supply.unknown:
            self.kind, self.expression = "shaft", ca.SX(sum(supply.unknown.values()))

    @cached_property
    def watts(self) -> TrimMeans:
        return TrimMeans(self._vehicle, self.expression)

    def power(self, trim: Equilibrium) -> float | None:
        return float(self.watts.at(trim).item()) if self.kind else None

    def endurance(self, trim: Equilibrium) -> float | None:
        """The time from the battery's starting charge to its reserve."""
        vehicle, state = self._vehicle, trim.state
        if self.kind != "electrical" or "endurance" not in vehicle.figures:
            return None
        if beat := self.watts.beat:  # The figure uses the mean power so far.
            state = vehicle.x.unpack(np.ravel(beat(*columns_of(vehicle, trim))[0]))
        seconds = vehicle.value(vehicle.figures["endurance"].value, state, trim.commands).item()
        return float(seconds) if math.isfinite(seconds) else None
