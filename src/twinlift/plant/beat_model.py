"""A flapper's linear model from beat to beat, whose outputs are the means over each beat."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, evaluate
from twinlift.kernel.delay import delayed, line_length
from twinlift.mechanics.rotation import Z, about, rotation_matrix, vector
from twinlift.plant.equilibrium import QUATERNION, Equilibrium, Flying, gravity_scale
from twinlift.plant.keeping import kept
from twinlift.plant.linear import LinearModel, beat_jacobians, error_state
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER

RIGID = 12
"""The first error states are the root's position, attitude, velocity and rate."""
DEMANDS = ("lift", *EULER)
_MIN_AUTHORITY = 1e-3
"""Relative to `wrench_scale`. A smaller authority is lost in rounding."""
_FAST_RESPONSE = 0.6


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
    """The means of the root's states in trim. These are the rows of C and D."""

    @property
    def linear(self) -> LinearModel:
        return LinearModel(self.states, list(self.vehicle.u), self.A, self.B, self.period)

    @cached_property
    def attitude(self) -> Array:
        """The mean attitude in trim."""
        q_WB = np.array([self.means[name] for name in QUATERNION])
        return np.asarray(q_WB / np.linalg.norm(q_WB))

    @cached_property
    def steady_state(self) -> tuple[Array, Array]:
        """The steady response of the other states to the root's errors, and to the commands."""
        causes = np.hstack([self.A[RIGID:, :RIGID], self.B[RIGID:]])
        by_root, by_command = np.hsplit(self._settled(causes), [RIGID])
        return by_root, by_command

    def _settled(self, inputs: Array) -> Array:
        """Where the states beyond the root's come to rest, if these are added at every beat."""
        decay = np.eye(len(self.A) - RIGID) - self.A[RIGID:, RIGID:]
        return np.asarray(np.linalg.lstsq(decay, inputs, rcond=None)[0])

    @cached_property
    def authority(self) -> Array:
        """The upward, roll, pitch and yaw acceleration for each command, once it has settled."""
        change = (self.B[:RIGID] + self.A[:RIGID, RIGID:] @ self.steady_state[1]) / self.period
        return np.vstack([-change[8], self._R_HB @ change[9:]])

    @cached_property
    def _R_HB(self) -> Array:
        """The rotation from body axes to heading axes."""
        R_WB = rotation_matrix(vector(self.attitude))
        return evaluate(about(Z, self.trim.flying.heading).T @ R_WB)

    @cached_property
    def headroom(self) -> Array:
        """How far each command can move from its trim, both ways."""
        (low, high), u = self.vehicle.limits, self.vehicle.u.pack(self.trim.commands)
        return np.asarray(np.maximum(np.minimum(u - low, high - u), 1e-3 * (high - low)))

    @cached_property
    def axes(self) -> list[str]:
        """The rows of `authority` that the commands can set independently of earlier rows."""
        arms = np.array([1, *[self.vehicle.gyration] * 3])
        rows = self.authority * self.headroom * arms[:, None] / gravity_scale(self.vehicle)
        kept: list[int] = []
        for i in range(len(DEMANDS)):
            if np.linalg.matrix_rank(rows[[*kept, i]], _MIN_AUTHORITY) > len(kept):
                kept.append(i)
        return [DEMANDS[i] for i in kept]

    @cached_property
    def response_time(self) -> float:
        """The time from a tilt to the correcting moment: one beat, plus delays and lag.

        The lag is the angular impulse lost while the actuators settle, over the steady moment.
        """
        transient = self._settled(self.steady_state[1])
        lost = (self._R_HB @ self.A[9:RIGID, RIGID:] @ transient)[:2] * self.headroom
        steady = self.authority[1:3] * self.headroom
        lag = max(0.0, float(np.sum(lost * steady) / np.sum(steady**2)))
        sensor_delay = max(self.vehicle.sensor_delays.get(name, 0.0) for name in self.means)
        return self.period + sensor_delay + lag

    @cached_property
    def fast_actuators(self) -> dict[str, str]:
        """The state of each actuator that makes most of a step within one beat, by command."""
        states = {name: str(command.actual) for name, command in self.vehicle.commands.items()}
        return {
            name: state
            for i, (name, state) in enumerate(states.items())
            if state in self.states and self.B[self.states.index(state), i] > _FAST_RESPONSE
        }

    def pulse_response(self, command: str, beats: int) -> list[float]:
        """A fast actuator's response to the command of each past beat, newest first."""
        row = self.states.index(self.fast_actuators[command])
        pulse = self.B[:, self.vehicle.u.index(command)]
        powers = (np.linalg.matrix_power(self.A, k) for k in range(beats - 1))
        response = [float((power @ pulse)[row]) for power in powers]
        return [*response, 1 - sum(response)]

    @cached_property
    def allocation(self) -> tuple[Array, Array]:
        """The effectiveness of the commands on `axes`, and its weighted inverse, the mixer."""
        demands = self.authority[[DEMANDS.index(axis) for axis in self.axes]]
        return demands, self.headroom[:, None] * np.linalg.pinv(demands * self.headroom)

    @cached_property
    def with_sensors(self) -> tuple[Array, Array, Array]:
        """A, B and C, with the means of past beats as further states.

        `C x[k]` is the mean of the sensors' readings over the beat before k.
        """
        delays = [self.vehicle.sensor_delays.get(name, 0.0) for name in self.means]
        weights = _delay_weights(np.array(delays) / self.period)
        (width, n), past = self.C.shape, weights.shape[1]
        A = np.zeros((n + past, n + past))
        A[: n + width, :n], A[n:, n:] = np.vstack([self.A, self.C]), np.eye(past, k=-width)
        B = np.vstack([self.B, self.D, np.zeros((past - width, self.B.shape[1]))])
        return A, B, np.hstack([np.zeros((width, n)), weights])


@dataclass(frozen=True)
class BeatMeans:
    """Over beat k, the mean of each output departs from its trim value by `C x[k] + D u[k]`."""

    outputs: list[str]
    C: Array
    D: Array
    trim: dict[str, float]
    """The means of the root's states on the orbit. The attitude is a quaternion here."""

    @property
    def summary(self) -> dict[str, Any]:
        matrices = {"C": self.C.tolist(), "D": self.D.tolist()}
        return {"outputs": self.outputs, **matrices, "trim": self.trim}


def beat_means(vehicle: Vehicle, trim: Equilibrium) -> BeatMeans | None:
    """The root's twelve error states, each averaged over a beat. A held vehicle has none."""
    if not vehicle.floating:
        return None
    x, u = vehicle.x.pack(trim.state), vehicle.u.pack(trim.commands)
    _, _, C, D, means, _ = beat_jacobians(vehicle, x, u)
    coordinates, rows = error_state(vehicle), vehicle.x.indices(root := vehicle.named(Role.BASE))
    x[rows], symbols = means, vehicle.x.symbols
    errors = coordinates.minus(x, symbols)[:RIGID]
    tangent = evaluate(ca.jacobian(errors, symbols), symbols, x)[:, rows]
    at_trim = dict(zip(root, means.tolist(), strict=True))
    return BeatMeans(coordinates.names[:RIGID], tangent @ C, tangent @ D, at_trim)


def without_wind(vehicle: Vehicle) -> Vehicle:
    """The same vehicle with no wind."""
    return vehicle.with_parts(lambda part: part.without_wind())


def beat_model(vehicle: Vehicle, trim: Equilibrium) -> BeatModel:
    return _beat_model(vehicle, trim.flying, (*trim.state.items(),), (*trim.commands.items(),))


@kept
def _beat_model(vehicle: Vehicle, flying: Flying, state: tuple, commands: tuple) -> BeatModel:
    trim = Equilibrium(flying, dict(state), dict(commands), 0.0, True)
    x, u = vehicle.x.pack(trim.state), vehicle.u.pack(trim.commands)
    A, B, C, D, means, period = beat_jacobians(vehicle, x, u, flying.velocity)
    count = len(A)
    at_trim = dict(zip(vehicle.named(Role.BASE), means.tolist(), strict=True))

    # A delayed command takes over from the one before it within a beat. A blend of the two would
    # cancel commands that alternate, and hide an instability at half the wingbeat frequency.
    delays = np.array([float(c.delay) for c in vehicle.commands.values()]) / period
    B_late, D_late = B, D
    if (arrivals := delays % 1).any():
        _, B_late, _, D_late, *_ = beat_jacobians(vehicle, x, u, flying.velocity, arrivals)
    newer, older = _delay_weights(np.floor(delays)), _delay_weights(np.ceil(delays))
    newer = np.pad(newer, ((0, 0), (0, older.shape[1] - newer.shape[1])))
    B, B_waiting = np.hsplit(B_late @ newer + (B - B_late) @ older, [len(u)])
    D, D_waiting = np.hsplit(D_late @ newer + (D - D_late) @ older, [len(u)])

    # Commands that have not yet arrived become extra states.
    queue = np.eye(B_waiting.shape[1], older.shape[1])
    A = np.block([[A, B_waiting], [np.zeros((len(queue), count)), queue[:, len(u) :]]])
    B, C = np.vstack([B, queue[:, : len(u)]]), np.hstack([C, D_waiting])
    names = [f"delayed.{age}.{name}" for age in range(len(queue) // len(u)) for name in vehicle.u]
    return BeatModel(vehicle, trim, period, error_state(vehicle).names + names, A, B, C, D, at_trim)


def _delay_weights(delays: Array) -> Array:
    """Interpolate signals, delayed by so many beats, from this beat and the earlier ones."""
    taps = np.vsplit(np.eye(len(delays) * (ages := line_length(max(delays)) + 1)), ages)
    return np.array([delayed(taps, beats)[row] for row, beats in enumerate(delays)])
