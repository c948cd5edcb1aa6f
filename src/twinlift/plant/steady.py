"""Steady trim: the attitude, commands and free states at which nothing accelerates."""

from collections.abc import Iterator

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, column
from twinlift.mechanics.rotation import Z, about, cross, from_euler, vector
from twinlift.plant.equilibrium import AXES, Equilibrium, Flying
from twinlift.plant.least_squares import Model, minimise
from twinlift.plant.vehicle import Vehicle

TOLERANCE = 1e-8
_FORCES_FIRST = 100.0
"""Where no trim exists, forces are balanced first, so that a moment's shortfall is well defined."""
_PREFERENCE = 1e-2
"""Among many trims, the weight that picks the one nearest level with its commands nearest zero."""


class SteadyTrim:
    """The trim equations of one vehicle, for any straight flight."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle, free = vehicle, vehicle.named(Role.FREE)
        self.names = ["roll", "pitch", *vehicle.u, *free]
        low, high = vehicle.limits
        scales = np.array([float(vehicle.states[name].scale) for name in free])
        self.scale = np.array([1, 1, *(high - low), *scales])
        self.low = np.array([-np.pi, -np.pi, *low, *(-np.inf * scales)]) / self.scale
        self.high = np.array([np.pi, np.pi, *high, *(np.inf * scales)]) / self.scale

        z, flying = ca.SX.sym("z", len(self.names)), ca.SX.sym("flying", 7)
        unknown = dict(zip(self.names, ca.vertsplit(z * self.scale), strict=True))
        u = column(unknown[name] for name in vehicle.u)
        x = ca.SX.zeros(len(vehicle.x))
        q_WB = from_euler(unknown["roll"], unknown["pitch"], flying[6])
        x[[vehicle.x.index(n) for n in Flying().base]] = flying[:6]
        x[[vehicle.x.index(f"attitude.{c}") for c in "wxyz"]] = q_WB
        starts = vehicle.function(vehicle.starts)(x, u)
        for name in vehicle.named(Role.ACTUATOR, Role.SLOW, Role.FREE):
            x[vehicle.x.index(name)] = unknown.get(name, starts[vehicle.x.index(name)])

        # The wrench that would accelerate the vehicle, frozen as it stands, as it does accelerate.
        whole = vehicle.inertia()
        gravity_B = vehicle.R_WB.T @ (vehicle.gravity * vector(Z))
        alpha, proper = vehicle.dynamics.accelerations[vehicle.root]
        torque, force = whole.times(alpha, proper + gravity_B)
        force_W, moment, rates, gyration = vehicle.function(
            vehicle.R_WB @ force,
            torque - cross(whole.center, force),
            column(vehicle.states[name].derivative for name in free),
            ca.sqrt(ca.trace(whole.central_tensor) / (2 * whole.mass)),
        )(x, u)
        wrench = ca.vertcat(about(Z, flying[6]).T @ force_W, moment)
        weight = vehicle.mass * (float(vehicle.gravity) or 1.0)
        residual = ca.vertcat(wrench[:3] / weight, moment / (weight * gyration), rates / scales)
        self._equations = ca.Function("trim", [z, flying], [residual, ca.jacobian(residual, z)])
        self._result = ca.Function("result", [z, flying], [x, u, wrench, starts])
        self._weights = np.full(residual.numel(), _FORCES_FIRST)
        self._weights[3:6] = 1

    def solve(self, flying: Flying, near: Equilibrium | None = None) -> Equilibrium:
        """The trim, searched for from `near` first if that is given."""
        given = np.array([*flying.position, *flying.velocity, flying.heading])
        low, high = self.low.copy(), self.high.copy()
        for name, value in flying.fixed:
            index = self.names.index(name)
            low[index] = high[index] = value / self.scale[index]

        def equations(z: Array) -> tuple[Array, Array]:
            r, J = self._equations(z, given)
            return r.full().ravel(), J.full()

        best, least = low, np.inf
        for guess in self._guesses(given, near):
            z = minimise(self._preferring(equations), guess, low, high, iterations=25)
            z = minimise(equations, z, low, high)
            if np.abs(equations(z)[0]).max() < TOLERANCE:
                best = z
                break
            z = minimise(self._weighted(equations), z, low, high, iterations=300)
            if not (cost := float(np.linalg.norm(self._weights * equations(z)[0]))) >= least:
                best, least = z, cost
        x, u, wrench, _ = (value.full().ravel() for value in self._result(best, given))
        residual = float(np.abs(equations(best)[0]).max())
        return Equilibrium(
            flying,
            self.vehicle.x.unpack(x),
            self.vehicle.u.unpack(u),
            residual,
            found=residual < TOLERANCE,
            unbalanced=dict(zip(AXES, wrench.tolist(), strict=True)),
        )

    def _preferring(self, equations: Model) -> Model:
        count = 2 + len(self.vehicle.u)
        pull = _PREFERENCE * np.eye(len(self.names))[:count]

        def model(z: Array) -> tuple[Array, Array]:
            r, J = equations(z)
            return np.concatenate([r, pull @ z]), np.vstack([J, pull])

        return model

    def _weighted(self, equations: Model) -> Model:
        def model(z: Array) -> tuple[Array, Array]:
            r, J = equations(z)
            return self._weights * r, self._weights[:, None] * J

        return model

    def _guesses(self, given: Array, near: Equilibrium | None) -> Iterator[Array]:
        """Level with every two-sided command at zero, then across the commands' ranges."""
        vehicle = self.vehicle
        if near:
            roll, pitch = vehicle.value(
                column(vehicle.signals[f"euler.{a}"].value for a in ("roll", "pitch")),
                near.state,
                near.commands,
            ).ravel()
            known = {**near.state, **near.commands, "roll": roll, "pitch": pitch}
            yield np.array([known[name] for name in self.names]) / self.scale
        low, high = vehicle.limits
        neutral = np.where((low < 0) & (high > 0), 0, (low + high) / 2)
        for commands in (neutral, *(low + share * (high - low) for share in (0.5, 0.9, 0.1))):
            z = np.zeros(len(self.names))
            z[2 : 2 + len(commands)] = commands
            starts = vehicle.x.unpack(self._result(z / self.scale, given)[3].full())
            z[2 + len(commands) :] = [starts[name] for name in vehicle.named(Role.FREE)]
            yield z / self.scale
