"""The map from one wingbeat to the next, compiled, for many starts at once."""

import math
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, Program, Stage, Struct, column, subroutine
from twinlift.mechanics.integration import rk4
from twinlift.plant.stepping import step_bounds
from twinlift.plant.vehicle import Vehicle

_LANES = 2
_FINER = 2
"""Steps here to each of a flight's: derivatives need more than the motion itself."""


class BeatMap:
    """Integrates over phase, not time, so that every run ends exactly one beat after it began."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle, program, settings = vehicle, Program(), Struct()
        turn = settings.add("turn")
        program.constants(settings)
        program.constants(vehicle.u, "command.")
        program.memory.include(vehicle.x)
        state = column([vehicle.x.symbols, program.memory.add("elapsed")])
        x_dot = vehicle.ideal(vehicle.x_dot)
        self._phase_rate = vehicle.function(x_dot[vehicle.x.index(vehicle.phase.name())])
        slope = ca.vertcat(x_dot, 1) * (1 / x_dot[vehicle.x.index(vehicle.phase.name())])
        for name in vehicle.named(Role.SLOW):
            slope[vehicle.x.index(name)] = 0
        derivative = subroutine("slope", [state], slope)
        after = rk4(lambda _, x: derivative(x), 0, state, turn)
        program.stages.append(Stage("advance", [(state, after)]))
        self._machine = program.compile(_LANES)
        self._first = program.memory.index(next(iter(vehicle.x)))

        top = vehicle.u.unpack(vehicle.limits[1])
        point = (vehicle.at_rest(top), top)
        beat = self.period(vehicle.x.pack(point[0]), vehicle.limits[1])
        self.steps = _FINER * math.ceil(beat / step_bounds(vehicle, [point])[1].seconds)

    def period(self, x: Array, u: Array) -> float:
        """The length of a beat at this state's frequency."""
        return math.tau / float(self._phase_rate(x, u))

    def __call__(self, x: Array, u: Array, share: float = 1.0) -> tuple[Array, Array]:
        """The states a `share` of a beat later, and the time taken. Each run is a column.

        The commands are held. Phase is not wrapped, and integral states keep counting.
        """
        runs, steps = x.shape[1], math.ceil(self.steps * share)
        memory = np.vstack(
            [np.zeros(runs), np.full(runs, math.tau * share / steps), u, x, [0] * runs]
        )
        padded = np.pad(memory, ((0, 0), (0, -runs % _LANES)), mode="edge")
        groups = padded.reshape(len(memory), -1, _LANES).transpose(1, 0, 2).copy()
        self._machine.bind(groups, {"advance": 1})(0, steps)
        after = groups.transpose(1, 0, 2).reshape(len(memory), -1)[self._first :, :runs]
        return after[:-1], after[-1]


beat_map = lru_cache(maxsize=16)(BeatMap)
