"""How a trim moves when its vehicle or its flight changes, by the implicit function theorem.

The residuals r(z, p) stay zero, so J dz = -(∂r/∂p) dp. With a redundant actuator that leaves some
directions open. The trim is then the one nearest to the preferred attitude and commands, and the
gradient of its Lagrangian stays zero along those directions too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from twinlift.kernel import Array
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.trim_problem import TrimProblem

_NEAR_BOUND = 1e-3
"""As a share of its range. The last stage of a trim may move a command this far off its limit."""
_STATIONARY = 5e-3
"""The search stopped short of the preferred trim if the preference still slopes by this much."""
_LEFT_OVER = 1e-2
"""If the unknowns leave this share of an imbalance, no trim lies that way."""


@dataclass(frozen=True)
class Neighbour:
    """The trim equations after a small change. `given` holds any unknowns that only they have."""

    problem: TrimProblem
    flying: Flying
    given: Mapping[str, float] = field(default_factory=dict)


class TrimSensitivity:
    """Moves one trim to its neighbours, to first order. Nothing is solved again.

    Inside, `y` is the vector of the unknowns in SI, since a neighbour's scales may differ.
    """

    def __init__(self, problem: TrimProblem, trim: Equilibrium) -> None:
        self._problem, self._here = problem, Neighbour(problem, trim.flying)
        z = problem.unknowns(trim)
        self._y, self._step = z * problem.scale, max(problem.perturbation, 1e-4)
        self._jacobian = problem.equations(trim.flying.condition).jacobian(z)
        chosen = ~np.isin(problem.names, trim.held)
        self._low, self._high = z < problem.low + _NEAR_BOUND, z > problem.high - _NEAR_BOUND
        self.regular = self._factorise(chosen) or self._factorise(chosen & ~self._low & ~self._high)
        """Whether the theorem applies."""
        self._low, self._high = (at & chosen & ~self._free for at in (self._low, self._high))

    def _factorise(self, free: Array) -> bool:
        """Let these unknowns move. Return whether the trim is the preferred one among them."""
        problem, J = self._problem, self._jacobian * free
        if not np.isfinite(J).all():
            self._free = free
            return False
        left, sizes, right = np.linalg.svd(J[:, free])
        rank = int(np.sum(sizes > problem.tolerance / 10))
        directions = np.eye(len(free))[:, free] @ right.T
        self._free, self._open = free, directions[:, rank:]
        self._inverse = directions[:, :rank] / sizes[:rank] @ left[:, :rank].T
        slope = problem.from_preferred(self._y / problem.scale)
        self._multipliers = -self._inverse.T @ slope
        if np.abs(self._open.T @ slope).max(initial=0) > _STATIONARY:
            return False
        moves = self._step * self._open.T * problem.scale
        change = [self._slope_change(self._here, self._here, move) for move in moves]
        self._curvature = np.reshape(change, (len(moves), len(moves))).T / self._step
        return bool(np.all(np.linalg.eigvalsh(self._curvature) > _STATIONARY))

    def _z(self, at: Neighbour, y: Array) -> Array:
        known = dict(zip(self._problem.names, y, strict=True)) | dict(at.given)
        return np.array([known[name] for name in at.problem.names]) / at.problem.scale

    def _residuals(self, at: Neighbour, y: Array) -> Array:
        return at.problem.equations(at.flying.condition).value(self._z(at, y))

    def _lagrangian(self, at: Neighbour, y: Array) -> float:
        own = [name not in at.given for name in at.problem.names]
        distance = at.problem.from_preferred(self._z(at, y))[own]
        return float(distance @ distance / 2 + self._multipliers @ self._residuals(at, y))

    def _slope_change(self, below: Neighbour, above: Neighbour, move: Array) -> Array:
        """Half the change of the Lagrangian's slopes along the open directions."""

        def slopes(at: Neighbour, y: Array) -> Array:
            steps = self._step * self._open.T * self._problem.scale
            change = [self._lagrangian(at, y + s) - self._lagrangian(at, y - s) for s in steps]
            return np.array(change) / (2 * self._step)

        return (slopes(above, self._y + move) - slopes(below, self._y - move)) / 2

    def _limits(self, at: Neighbour) -> Array:
        """The limits at which unknowns are held, in SI, and zero for the others."""
        problem = at.problem
        own = [problem.names.index(name) for name in self._problem.names]
        low, high = ((limit * problem.scale)[own] for limit in (problem.low, problem.high))
        return np.where(self._low, low, np.where(self._high, high, 0))

    def trims(self, below: Neighbour, above: Neighbour) -> tuple[Equilibrium, Equilibrium] | None:
        """The trims of two neighbours that lie on opposite sides. None if the theorem fails."""
        problem, y = self._problem, self._y
        for side in (below, above):
            if [name for name in side.problem.names if name not in side.given] != problem.names:
                return None
        if not self.regular:
            return None
        move = (self._limits(above) - self._limits(below)) / 2
        imbalance = (self._residuals(above, y + move) - self._residuals(below, y - move)) / 2
        dz = -self._inverse @ imbalance
        left_over = np.linalg.norm(imbalance + self._jacobian @ dz)
        if not left_over <= _LEFT_OVER * np.linalg.norm(imbalance) + problem.tolerance * self._step:
            return None
        move += dz * problem.scale
        slide = np.linalg.solve(self._curvature, self._slope_change(below, above, move))
        move -= self._open @ slide * problem.scale
        return (
            below.problem.equilibrium(below.flying, self._z(below, y - move)),
            above.problem.equilibrium(above.flying, self._z(above, y + move)),
        )
