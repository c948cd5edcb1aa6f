"""The unknowns and the search that steady and periodic trim share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.kernel import Array, Expr, column
from twinlift.kernel.differences import central_difference
from twinlift.mechanics.rotation import Z, about, from_euler
from twinlift.plant.equilibrium import (
    AXES,
    QUATERNION,
    VELOCITY,
    Condition,
    Equilibrium,
    Flying,
    wrench_scale,
)
from twinlift.plant.least_squares import Residuals, minimise, minimise_subject_to
from twinlift.plant.vehicle import Vehicle

_FORCE_WEIGHT = 100.0
"""If there is no trim, forces are balanced first, so that the remaining moment is well defined."""
_REGULARISATION = 1e-2
"""Among many trims, this weight picks the one with the smallest tilt and commands."""
_SAME_POINT = 1e-2
"""Most guesses lead to one point. Within this of it, a search would only fail in the same way."""
_SAME_MISS = 0.05
"""Two searches that leave the same imbalance, within this share, have failed in the same way."""


class TrimProblem:
    """The trim equations of one vehicle, for any straight flight.

    The unknowns `z` are roll, pitch, the commands and some states, each divided by its scale. The
    first six residuals are the unbalanced force and moment, divided by `wrench_scale`.
    """

    tolerance: float
    perturbation: float
    """The step in `z` of a central difference."""
    max_iterations: tuple[int, int, int]
    """For the regularised solve, the exact solve, and the search for the nearest miss."""

    def __init__(self, vehicle: Vehicle, states: Mapping[str, float]) -> None:
        """`states` are those to solve for, with their scales."""
        self.vehicle, self.names = vehicle, ["roll", "pitch", *vehicle.u, *states]
        low, high = vehicle.limits
        self.scale = np.array([1, 1, *(high - low), *states.values()])
        least = [float(vehicle.states[name].least) for name in states]
        self.low = np.array([-np.pi, -np.pi, *low, *least]) / self.scale
        self.high = np.array([np.pi, np.pi, *high, *[np.inf] * len(states)]) / self.scale
        self.wrench_scale, self._state_start = wrench_scale(vehicle), 2 + len(vehicle.u)
        self.weight = float(self.wrench_scale[0])
        # A command whose whole range is positive is drawn to the middle of it, and not to zero.
        ranged = (self.low > 0) & np.isfinite(self.high)
        middle = np.nan_to_num(self.low / 2) + np.nan_to_num(self.high / 2)
        self._preferred = np.where(ranged, middle, 0)

        self.z, self.condition = ca.SX.sym("z", len(self.names)), ca.SX.sym("given", 10)
        unknown = dict(zip(self.names, ca.vertsplit(self.z * self.scale), strict=True))
        self.u = column(unknown[name] for name in vehicle.u)
        self.x = ca.SX.zeros(len(vehicle.x))
        self.x[vehicle.x.indices(Flying().base)] = self.condition[:6]
        q_WB = from_euler(unknown["roll"], unknown["pitch"], self.condition[6])
        self.x[vehicle.x.indices(QUATERNION)] = q_WB
        starts = vehicle.function(vehicle.starts)(self.x, self.u)
        for name in vehicle.named(Role.ACTUATOR, Role.SLOW):
            self.x[vehicle.x.index(name)] = starts[vehicle.x.index(name)]
        for name in states:
            # The root's own motion is solved for as an offset from the flight condition.
            self.x[vehicle.x.index(name)] += unknown[name]
        self.point = ca.Function("point", [self.z, self.condition], [self.x, self.u, starts])
        self._solved = lru_cache(maxsize=128)(self._solve)

    def along_heading(self, force_W: Expr) -> Expr:
        return about(Z, self.condition[6]).T @ force_W

    def equations(self, condition: Condition) -> Residuals:
        """The residuals as functions of `z`, at a position, velocity, heading and acceleration."""
        raise NotImplementedError

    def rough_equations(self, condition: Condition) -> Residuals:
        """The same, for a search that need only come close, so that its Jacobian may be rough."""
        return self.equations(condition)

    def settled(self, z: Array, condition: Condition) -> Array:
        """Improve a guess in which every free state has its starting value."""
        return z

    def from_preferred(self, z: Array) -> Array:
        """Among many trims, `solve` returns the one for which this vector is shortest."""
        return np.where(np.arange(len(z)) < self._state_start, z - self._preferred, 0)

    def period(self, x: Array, u: Array) -> float | None:
        return None

    def solve(
        self, flying: Flying, near: Equilibrium | None = None, relaxed: Sequence[str] = ()
    ) -> Equilibrium:
        """Search for the trim, from `near` first. `relaxed` commands may leave their range."""
        return self._solved(flying, tuple(self.unknowns(near)) if near else (), tuple(relaxed))

    def _solve(self, flying: Flying, near: Sequence[float], relaxed: Sequence[str]) -> Equilibrium:
        condition, (low, high) = flying.condition, self._bounds(flying, relaxed)
        equations, rough = self.equations(condition), self.rough_equations(condition)
        penalty = _REGULARISATION * np.eye(len(self.names))[: self._state_start]
        preferred = rough.extended(penalty, self._preferred)

        dead_ends, misses = list[Array](), list[tuple[Array, Array]]()
        for guess in self._guesses(condition, near):
            z = minimise(preferred, guess, low, high, self.max_iterations[0])
            if any(np.abs(z - other).max() < _SAME_POINT for other in dead_ends):
                continue
            dead_ends.append(z)
            z = minimise(equations, z, low, high, self.max_iterations[1], self.tolerance / 1e4)
            if (size := np.abs(left := equations.value(z)).max()) < self.tolerance:
                return self.equilibrium(flying, z)
            if not any(np.abs(left - other).max() < _SAME_MISS * size for _, other in misses):
                misses.append((z, left))

        best, least, weights = low, np.inf, np.full_like(left, _FORCE_WEIGHT)
        weights[3:6], weights[6:] = 1, 10 * _FORCE_WEIGHT
        for z, _ in misses:
            z = minimise(rough.weighted(weights), z, low, high, self.max_iterations[2])
            if not (cost := float(np.linalg.norm(weights * equations.value(z)))) >= least:
                best, least = z, cost
        return self.equilibrium(flying, best)

    def continue_from(self, flying: Flying, near: Equilibrium) -> Equilibrium:
        """Search only next to `near`. This is quick, even where there is no trim."""
        problem, z = self.rough_equations(flying.condition), self.unknowns(near)
        low, high = self._bounds(flying)
        z = minimise(problem, z, low, high, self.max_iterations[0], self.tolerance / 10)
        return self.equilibrium(flying, z)

    def cheapest_near(
        self, trim: Equilibrium, cost: Callable[[Array, Array], Array]
    ) -> Equilibrium:
        """Follow the trims that adjoin this one, in the same flight, to the least cost.

        `cost` takes columns of states and of commands, and gives a row of values near one.
        """
        condition, (low, high) = trim.flying.condition, self._bounds(trim.flying)
        equations, start = self.equations(condition), self.unknowns(trim)

        def costs(z: Array) -> Array:
            return cost(*(value.full() for value in self.point(z, condition)[:2]))

        steps = np.full(len(start), self.perturbation)
        objective = Residuals(
            lambda z: costs(z[:, None])[0],
            lambda z: central_difference(lambda dz: costs(z[:, None] + dz), steps),
        )
        limit = self.max_iterations[1]
        z = minimise_subject_to(objective, equations, start, low, high, limit, self.tolerance)
        z = minimise(equations, z, low, high, self.max_iterations[0], self.tolerance / 10)
        best = self.equilibrium(trim.flying, z)
        return best if best.found and objective.value(z) < objective.value(start) else trim

    def _bounds(self, flying: Flying, relaxed: Sequence[str] = ()) -> tuple[Array, Array]:
        low, high = self.low.copy(), self.high.copy()
        for index in map(self.names.index, relaxed):
            angle = self.vehicle.commands[self.names[index]].unit == "rad"
            high[index] = np.pi / self.scale[index] if angle else np.inf
            low[index] = -high[index] if angle or low[index] < 0 else 0
        for name, value in flying.fixed:
            index = self.names.index(name)
            low[index] = high[index] = value / self.scale[index]
        return low, high

    def held_level(self, flying: Flying, commands: Mapping[str, float]) -> Equilibrium:
        """The imbalance when held level under these commands, with the free states settled."""
        condition, count = flying.condition, self._state_start
        z = self._guess(self.vehicle.u.pack(commands), condition)
        low, high = self.low.copy(), self.high.copy()
        low[:count] = high[:count] = z[:count]
        equations = self.equations(condition)
        inner = equations.weighted(np.arange(len(equations.value(z))) >= 6)
        z = minimise(inner, z, low, high, self.max_iterations[1], self.tolerance)
        return self.equilibrium(flying, z)

    def effectiveness(self, at: Equilibrium) -> Array:
        """The change of force and moment per unit of each command, after free states settle."""
        J = self.equations(at.flying.condition).jacobian(self.unknowns(at))
        count = self._state_start
        settling = np.linalg.lstsq(J[6:, count:], J[6:, 2:count], rcond=None)[0]
        change = J[:6, 2:count] - J[:6, count:] @ settling
        return np.asarray(self.wrench_scale[:, None] * change / self.scale[2:count])

    def equilibrium(self, flying: Flying, z: Array) -> Equilibrium:
        x, u, _ = (value.full().ravel() for value in self.point(z, flying.condition))
        residuals = self.equations(flying.condition).value(z)
        return Equilibrium(
            flying,
            self.vehicle.x.unpack(x),
            self.vehicle.u.unpack(u),
            residual=float(np.abs(residuals).max()),
            found=bool(np.abs(residuals).max() < self.tolerance),
            unbalanced=dict(zip(AXES, (residuals[:6] * self.wrench_scale).tolist(), strict=True)),
            period=self.period(x, u),
            held=tuple(name for name, _ in flying.fixed),
        )

    def guessed_commands(self) -> list[Array]:
        """The commands to start from: neutral first, and then values across their ranges."""
        (low, high), neutral = self.vehicle.limits, self.vehicle.u.pack(self.vehicle.neutral)
        return [neutral, *(low + share * (high - low) for share in (0.5, 0.9, 0.1))]

    def _guesses(self, condition: Condition, near: Sequence[float]) -> Iterator[Array]:
        if near:
            yield np.array(near)
        for commands in self.guessed_commands():
            yield self._guess(commands, condition)

    def unknowns(self, at: Equilibrium) -> Array:
        known = {**at.state, **at.commands, **at.attitude}
        known |= {name: known[name] - at.flying.base[name] for name in VELOCITY}
        return np.array([known[name] for name in self.names]) / self.scale

    def _guess(self, commands: Array, condition: Condition) -> Array:
        z, count = np.zeros(len(self.names)), 2 + len(commands)
        z[2:count] = commands
        starts = self.vehicle.x.unpack(self.point(z / self.scale, condition)[2].full())
        z[count:] = [starts[name] for name in self.names[count:]]
        return self.settled(z / self.scale, condition)


def free_scales(vehicle: Vehicle) -> dict[str, float]:
    """The scale of each state that a trim solves for, apart from those of the body."""
    return {n: float(vehicle.states[n].scale) for n in vehicle.named(Role.FREE, Role.INFLOW)}
