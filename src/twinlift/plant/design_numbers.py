"""The numbers of a design that no graph can give, such as a trim, for many values of some keys.

Each stands in the graph as a further parameter. Before a run, plain Python fills them in, in order.
"""

from collections.abc import Callable, Mapping, Sequence

import casadi as ca
import numpy as np

from twinlift.assembly import Part
from twinlift.kernel import Array, Expr, Struct, column
from twinlift.kernel.struct import Evaluator
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.keyed import KeyedVehicle
from twinlift.plant.least_squares import minimise
from twinlift.plant.trim import trim_problem
from twinlift.plant.vehicle import Vehicle

_EXACT, _INSIDE, _ITERATIONS = 1e-13, 1e-6, 30


class Irregular(Exception):
    """These values need a design of their own, as when there is no trim."""


class DesignNumbers:
    def __init__(self, parameters: Struct) -> None:
        """The `parameters` hold the keys so far. The numbers are added to them."""
        self.parameters, self.keys = parameters, list(parameters)
        self._steps: list[tuple[int, Evaluator, Callable[[Array], Array]]] = []

    def computed(self, function: Callable[..., Array], inputs: Sequence[Expr], size: int) -> Expr:
        """Symbols for what a function returns. It is given each of the `inputs` as a 2-D array."""
        inputs, first = [ca.SX(each) for each in inputs], len(self.parameters)
        evaluator = Evaluator([self.parameters.symbols], column(map(ca.vec, inputs)))
        ends, shapes = np.cumsum([each.numel() for each in inputs]), [e.shape for e in inputs]

        def step(values: Array) -> Array:
            pieces = zip(np.split(values.ravel(), ends[:-1]), shapes, strict=True)
            return np.ravel(function(*(piece.reshape(shape, order="F") for piece, shape in pieces)))

        self._steps.append((first, evaluator, step))
        return self.parameters.vector("design", map(str, range(first, first + size)))

    def completed(self, values: Array) -> Array:
        """Each row of the keys' values, with its numbers after it. They are NaN if `Irregular`."""
        rows = np.full((len(values), len(self.parameters)), np.nan)
        rows[:, : len(self.keys)] = values
        for row in rows:
            try:
                for first, evaluator, step in self._steps:
                    with np.errstate(all="ignore"):
                        found = step(evaluator(row[:first]))
                    row[first : first + len(found)] = found
            except (Irregular, np.linalg.LinAlgError):
                row[len(self.keys) :] = np.nan
        return rows


class SymbolicTrims:
    """The steady trims of a vehicle whose keys are symbols. It must have no redundant actuator."""

    def __init__(self, numbers: DesignNumbers, parts: Mapping[str, Part], nominal: Vehicle) -> None:
        self._numbers, self._nominal, keys = numbers, nominal, Struct()
        for key in numbers.keys:
            keys.add(key, 0, numbers.parameters[key])
        self._keyed, self._keys = KeyedVehicle(parts, keys, nominal), keys.symbols
        self._problem = trim_problem(self._keyed)

    def trim(self, flying: Flying, near: Equilibrium) -> Equilibrium:
        """Its state and commands are symbols. Each search starts at `near`, the nominal trim."""
        problem, nominal, own = self._problem, self._nominal, trim_problem(self._nominal)
        start = own.unknowns(near)
        jacobian = own.equations(near.flying.condition).jacobian(start)
        if not near.found or np.linalg.matrix_rank(jacobian, _INSIDE) < len(start):
            raise Irregular
        commands = slice(2, 2 + len(nominal.u))
        keys = slice(commands.stop, 2 + len(self._keyed.u))
        point = Evaluator([problem.z, problem.condition], column([problem.x, problem.u]))

        def solve(given: Array, values: Array, limits: Array) -> Array:
            low, high = problem.low.copy(), problem.high.copy()
            condition = tuple(given.ravel())
            low[commands], high[commands] = limits.T / problem.scale[commands]
            low[keys] = high[keys] = values.ravel() / problem.scale[keys]
            z = np.insert(start, commands.stop, low[keys])
            equations = problem.equations(condition)
            z = minimise(equations, z, low, high, _ITERATIONS, _EXACT)
            room = np.minimum(z - low, high - z)[commands]
            if not (np.abs(equations.value(z)).max() < 10 * _EXACT and room.min() > _INSIDE):
                raise Irregular
            return point(z, condition)[: len(nominal.x) + len(nominal.u)]

        condition = column(flying.condition)
        inputs, size = [condition, self._keys, self._keyed.ranges], len(nominal.x) + len(nominal.u)
        found = ca.vertsplit(self._numbers.computed(solve, inputs, size))
        state = dict(zip(nominal.x, found, strict=False))
        return Equilibrium(
            flying, state, dict(zip(nominal.u, found[len(state) :], strict=True)), 0, True
        )
