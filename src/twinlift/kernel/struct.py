"""Vectors of symbols whose entries have names, so that nobody does index arithmetic."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from twinlift.kernel.arithmetic import unwrapped

Expr: TypeAlias = Any
"""A CasADi `SX` scalar, vector or matrix, or plain numbers in its place."""

Array: TypeAlias = NDArray[Any]

_EMPTY = ca.SX(0, 1)


def column(values: Iterable[Expr]) -> Expr:
    """Stack numbers and expressions into one symbolic column, which may be empty."""
    # The two special cases are common, and `vertcat` takes several times as long over them.
    values = list(values)
    if values and all(isinstance(value, float | int) for value in values):
        return +_numbers(*map(float, values))
    if len(values) == 1 and isinstance(values[0], ca.SX) and values[0].is_column():
        return +values[0]
    return ca.vertcat(_EMPTY, *map(unwrapped, values))


@lru_cache(maxsize=256)
def _numbers(*values: float) -> Expr:
    return ca.SX(list(values))


def symbolic(value: Expr) -> Expr:
    """The same as `ca.SX(value)`, which is several times slower at copying symbols."""
    return +value if isinstance(value, ca.SX) else ca.SX(value)


def scalars(value: Expr) -> list[Expr]:
    """The rows of a column or of one number, with a zero for each that it lacks."""
    value = value if isinstance(value, ca.SX) else ca.SX(value)
    return list((value if value.is_dense() else ca.densify(value)).nonzeros())


def is_symbolic(value: object) -> bool:
    """Whether a value depends on symbols, so that Python cannot branch on it."""
    return isinstance(value, ca.SX) and not value.is_constant()


def simplest(value: Expr) -> list[Expr]:
    """The entries of a vector, each as a number unless it depends on symbols."""
    return [entry if is_symbolic(entry) else float(entry) for entry in scalars(value)]


def evaluate(expression: Expr, symbols: Expr = (), values: Any = ()) -> Array:
    """The value of an expression as a 2-D array, given the values of its symbols."""
    inputs = symbols if isinstance(symbols, ca.SX) else column(symbols)
    return np.asarray(ca.Function("evaluate", [inputs], [ca.SX(expression)])(values).full())


class Evaluator:
    """An expression that is evaluated many times, without converting arrays at each call."""

    def __init__(self, symbols: Sequence[Expr], expression: Expr) -> None:
        self._function = ca.Function("evaluate", symbols, [ca.densify(expression)])
        self._inputs = [np.zeros(vector.numel()) for vector in symbols]
        self._output, self._shape = np.zeros(expression.numel()), expression.shape
        self._buffer, self._evaluate = self._function.buffer()
        for i, array in enumerate(self._inputs):
            self._buffer.set_arg(i, array.data)
        self._buffer.set_res(0, self._output.data)

    def __call__(self, *values: Array | Sequence[float]) -> Array:
        for array, value in zip(self._inputs, values, strict=True):
            array[:] = value
        self._evaluate()
        return self._output.reshape(self._shape, order="F").copy()


class Struct:
    """An ordered set of named scalar symbols, each with a default value."""

    def __init__(self) -> None:
        self._symbols: dict[str, Expr] = {}
        self._rows: dict[str, int] = {}
        self.defaults: dict[str, float] = {}
        self._stacked, self._count_stacked = _EMPTY, 0

    def add(self, name: str, default: float = 0.0, symbol: Expr = None) -> Expr:
        """Append an entry, making its symbol unless one is given."""
        if name in self._symbols:
            raise ValueError(f"the name '{name}' is used twice")
        self._rows[name] = len(self._rows)
        self._symbols[name] = ca.SX.sym(name) if symbol is None else symbol
        self.defaults[name] = float(default)
        return self._symbols[name]

    def vector(self, name: str, components: Iterable[str]) -> Expr:
        """Append `name.component` for each component, and return them as a column."""
        return column(self.add(f"{name}.{component}") for component in components)

    def include(self, other: "Struct", prefix: str = "") -> None:
        """Append the very symbols of another struct."""
        for name in other:
            self.add(prefix + name, other.defaults[name], other[name])

    def index(self, name: str) -> int:
        return self._rows[name]

    def indices(self, names: Iterable[str]) -> list[int]:
        return [self._rows[name] for name in names]

    @property
    def symbols(self) -> Expr:
        if self._count_stacked < len(self):
            added = islice(self._symbols.values(), self._count_stacked, None)
            self._stacked, self._count_stacked = column([self._stacked, *added]), len(self)
        return +self._stacked  # A copy, since the caller may assign to its rows.

    def pack(self, values: Mapping[str, float] | None = None) -> Array:
        """The defaults as an array, with the named entries replaced."""
        array = np.array(list(self.defaults.values()), dtype=float)
        for name, value in (values or {}).items():
            array[self._rows[name]] = value
        return array

    def unpack(self, array: Array) -> dict[str, float]:
        return dict(zip(self, np.ravel(array).tolist(), strict=True))

    def __getitem__(self, name: str) -> Expr:
        return self._symbols[name]

    def __contains__(self, name: str) -> bool:
        return name in self._symbols

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __len__(self) -> int:
        return len(self._symbols)
