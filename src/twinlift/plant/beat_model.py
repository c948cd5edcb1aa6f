"""A flapper as a controller sees it: from beat to beat, through means over each beat."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, evaluate
from twinlift.mechanics.rotation import ORIGIN, Z, about, rotation_matrix, vector
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.linear import beat_slopes, departures
from twinlift.plant.vehicle import Vehicle, assemble

RIGID = 12
"""The first departures are the root's position, attitude, velocity and rate."""
DEMANDS = ("lift", "roll", "pitch", "yaw")
_LEAST_AUTHORITY = 1e-3
"""Of the weight, or the weight times the radius of gyration. Less is lost in rounding."""
_QUICK = 0.6


@dataclass(frozen=True, eq=False)
class BeatModel:
    """`x[k+1] = A x[k] + B u[k]` about a trim. Over beat k the root's mean is `C x[k] + D u[k]`."""

    vehicle: Vehicle
    trim: Equilibrium
    period: float
    states: list[str]
    A: Array
    B: Array
    C: Array
    D: Array
    means: dict[str, float]
    """Of the root's states in trim, which are the rows of C and D."""

    @cached_property
    def attitude(self) -> Array:
        """The mean attitude in trim."""
        q_WB = np.array([self.means[f"attitude.{c}"] for c in "wxyz"])
        return np.asarray(q_WB / np.linalg.norm(q_WB))

    @cached_property
    def settled(self) -> tuple[Array, Array]:
        """Where the other states settle, for each of the root's departures and each command."""
        decay = np.eye(len(self.A) - RIGID) - self.A[RIGID:, RIGID:]
        causes = np.hstack([self.A[RIGID:, :RIGID], self.B[RIGID:]])
        by_root, by_command = np.hsplit(np.linalg.lstsq(decay, causes, rcond=None)[0], [RIGID])
        return by_root, by_command

    @cached_property
    def authority(self) -> Array:
        """The upward, roll, pitch and yaw acceleration for each command, once it has settled."""
        change = (self.B[:RIGID] + self.A[:RIGID, RIGID:] @ self.settled[1]) / self.period
        return np.vstack([-change[8], self._level @ change[9:]])

    @cached_property
    def _level(self) -> Array:
        """The matrix from the body's axes to level ones along the heading."""
        R_WB = rotation_matrix(vector(self.attitude))
        return evaluate(about(Z, self.trim.flying.heading).T @ R_WB)

    @cached_property
    def room(self) -> Array:
        """How far each command can move from its trim, both ways."""
        (low, high), u = self.vehicle.limits, self.vehicle.u.pack(self.trim.commands)
        return np.asarray(np.maximum(np.minimum(u - low, high - u), 1e-3 * (high - low)))

    @cached_property
    def axes(self) -> list[str]:
        """The rows of `authority` that the commands can set apart from those above them."""
        gravity = float(self.vehicle.gravity) or 1.0
        arms = np.array([1, *[self.vehicle.gyration] * 3])
        rows = self.authority * self.room * arms[:, None] / gravity
        kept: list[int] = []
        for i in range(len(DEMANDS)):
            if np.linalg.matrix_rank(rows[[*kept, i]], _LEAST_AUTHORITY) > len(kept):
                kept.append(i)
        return [DEMANDS[i] for i in kept]

    @cached_property
    def response_time(self) -> float:
        """From a tilt to the moment that answers it: a beat, the delays, and the actuators' lag.

        That lag is the impulse lost while the other states settle, over the steady moment.
        """
        decay = np.eye(len(self.A) - RIGID) - self.A[RIGID:, RIGID:]
        owed = np.linalg.lstsq(decay, self.settled[1], rcond=None)[0]
        lost = (self._level @ self.A[9:RIGID, RIGID:] @ owed)[:2] * self.room
        steady = self.authority[1:3] * self.room
        lag = max(0.0, float(np.sum(lost * steady) / np.sum(steady**2)))
        sensing = max(self.vehicle.sensor_delays.get(name, 0.0) for name in self.means)
        return self.period + sensing + lag

    @cached_property
    def quick(self) -> dict[str, str]:
        """The commands that a state follows most of the way within a beat, and those states."""
        names, commands = self.states, self.vehicle.commands
        actual = {n: str(command.actual) for n, command in commands.items()}
        return {
            name: state
            for i, (name, state) in enumerate(actual.items())
            if state in names and self.B[names.index(state), i] > _QUICK
        }

    def followed(self, command: str, beats: int) -> list[float]:
        """The share that the command of each past beat has in its `quick` state, newest first."""
        row = self.states.index(self.quick[command])
        pulse = self.B[:, self.vehicle.u.index(command)]
        shares = [float((np.linalg.matrix_power(self.A, k) @ pulse)[row]) for k in range(beats - 1)]
        return [*shares, 1 - sum(shares)]

    @cached_property
    def allocation(self) -> tuple[Array, Array]:
        """The demand of each of `axes` for each command, and the least commands that meet each."""
        demands = self.authority[[DEMANDS.index(axis) for axis in self.axes]]
        return demands, self.room[:, None] * np.linalg.pinv(demands * self.room)

    @cached_property
    def sensed(self) -> tuple[Array, Array, Array]:
        """A, B and C, with the means of past beats as further states.

        `C x[k]` is the mean of the sensors' readings over the beat before k.
        """
        blend = _blend([self.vehicle.sensor_delays.get(n, 0.0) / self.period for n in self.means])
        (width, n), past = self.C.shape, blend.shape[1]
        A = np.zeros((n + past, n + past))
        A[: n + width, :n], A[n:, n:] = np.vstack([self.A, self.C]), np.eye(past, k=-width)
        B = np.vstack([self.B, self.D, np.zeros((past - width, self.B.shape[1]))])
        return A, B, np.hstack([np.zeros((width, n)), blend])


def calm(vehicle: Vehicle) -> Vehicle:
    """The same vehicle with no wind."""
    air = vehicle.parts["air"]
    if not any(air.wind):
        return vehicle
    return assemble({**vehicle.parts, "air": air.model_copy(update={"wind": ORIGIN})})


def beat_model(vehicle: Vehicle, trim: Equilibrium) -> BeatModel:
    return _beat_model(vehicle, trim.flying, (*trim.state.items(),), (*trim.commands.items(),))


@lru_cache(maxsize=16)
def _beat_model(vehicle: Vehicle, flying: Flying, state: tuple, commands: tuple) -> BeatModel:
    trim = Equilibrium(flying, dict(state), dict(commands), 0.0, True)
    x, u = vehicle.x.pack(trim.state), vehicle.u.pack(trim.commands)
    A, B, C, D, means, period = beat_slopes(vehicle, x, u, flying.velocity)
    coordinates, count = departures(vehicle), len(A)
    at_trim = dict(zip(vehicle.named(Role.BASE), means.tolist(), strict=True))

    # Commands that are still on their way are further states.
    blend = _blend([float(command.delay) / period for command in vehicle.commands.values()])
    now, waiting = np.hsplit(blend, [len(u)])
    queue = np.eye(waiting.shape[1], blend.shape[1])
    A = np.block([[A, B @ waiting], [np.zeros((len(queue), count)), queue[:, len(u) :]]])
    B, C, D = np.vstack([B @ now, queue[:, : len(u)]]), np.hstack([C, D @ waiting]), D @ now
    names = [f"delayed.{age}.{name}" for age in range(len(queue) // len(u)) for name in vehicle.u]
    return BeatModel(vehicle, trim, period, [*coordinates.names, *names], A, B, C, D, at_trim)


def _blend(delays: list[float]) -> Array:
    """Signals delayed by so many beats, from their values in this beat and each before it.

    A delay is taken as a blend of the two beats that it overlaps.
    """
    ages = range(math.ceil(max(delays)) + 1)
    return np.hstack([np.diag(np.maximum(0, 1 - np.abs(np.array(delays) - age))) for age in ages])
