"""Rewrite expressions so that a large origin cancels before anything is rounded.

A value is followed through the graph as `near + weights · origin`. Sums, differences, constant
factors and choices keep that form, so the gap between two positions never meets the origin. Any
other operation gets the whole value. So equations that depend on the place itself, such as those
of the ground or of a tether, stay right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr, column
from twinlift.kernel.instructions import RESULT, applied, called, instructions_of

_NONE, _FLOOR = np.zeros(3), -1e300


def as_rounded(value: Expr) -> Expr:
    """The same value, in a form that CasADi does not cancel against its own terms."""
    return ca.fmax(value, _FLOOR)


@dataclass(frozen=True)
class Offset:
    near: Expr
    weights: Array | None = None
    """Of the origin's three axes; None if they are all zero."""
    branch: "tuple[Expr, Offset] | None" = None
    """The condition and the value, if this is one half of an `if_else`."""

    @staticmethod
    def along(axis: int, near: Expr) -> "Offset":
        return Offset(near, np.eye(3)[axis])

    @staticmethod
    def of(near: Expr, weights: Array) -> "Offset":
        """Weights that should cancel, such as those of an interpolation, may miss by a rounding."""
        whole = np.round(weights)
        weights = np.where(np.abs(weights - whole) < 1e-12, whole, weights)
        return Offset(near, weights if weights.any() else None)

    @property
    def shares(self) -> Array:
        return _NONE if self.weights is None else self.weights


class Offsets:
    def __init__(self, origin: Expr) -> None:
        self.origin = origin
        self._declared: dict[int, Offset] = {}

    def declare(self, symbol: Expr, meaning: Offset) -> None:
        self._declared[symbol.element_hash()] = meaning

    def rewritten(self, outputs: Sequence[Expr], targets: Expr) -> list[Expr]:
        """The first output is to be stored in `targets`. The others give whole values."""
        symbols = ca.symvar(column(outputs))
        stored = [self._meaning(target) for target in targets.nonzeros()]
        inputs = [self._meaning(symbol) for symbol in symbols]
        if all(value.weights is None for value in (*stored, *inputs)):
            return list(outputs)
        function = ca.Function("stage", [column(symbols)], list(outputs))
        results = [ca.SX.zeros(output.sparsity()) for output in outputs]
        for (output, row), value in self._walk(function, inputs).items():
            results[output].nz[row] = self._less(value, _NONE if output else stored[row].shares)
        return results

    def _meaning(self, symbol: Expr) -> Offset:
        return self._declared.get(symbol.element_hash(), Offset(symbol))

    def _less(self, value: Offset, weights: Array = _NONE) -> Expr:
        """The value less `weights · origin`."""
        if value.weights is None and weights is _NONE:
            return value.near
        rest = value.shares - weights
        return value.near + sum(rest[i].item() * self.origin[i] for i in rest.nonzero()[0].tolist())

    def _walk(
        self, function: ca.Function, inputs: Sequence[Offset]
    ) -> dict[tuple[int, int], Offset]:
        values: list[Any] = []
        results = {}
        for op, sources, detail in instructions_of(function):
            operands = [values[source] for source in sources]
            value: Offset | list[Expr]
            if op == ca.OP_CONST:
                value = Offset(ca.SX(detail))
            elif op == ca.OP_INPUT:
                value = inputs[detail[1]]
            elif op == ca.OP_OUTPUT:
                value = results[detail] = operands[0]
            elif op == ca.OP_CALL:
                value = called(detail, [*map(self._less, operands)])
            elif op == RESULT:
                value = Offset(operands[0][detail])
            else:
                value = self._operation(op, operands)
            values.append(value)
        return results

    def _operation(self, op: int, values: list[Offset]) -> Offset:
        a, b = values[0], values[-1]
        if op == ca.OP_ADD and a.branch and b.branch and _opposite(a.branch[0], b.branch[0]):
            one, other = a.branch[1], b.branch[1]
            shared = other.shares if one.weights is None else one.weights
            if shared is not _NONE:
                halves = (ca.if_else(c, self._less(v, shared), 0) for c, v in (a.branch, b.branch))
                return Offset(sum(halves), shared)
        if op == ca.OP_IF_ELSE_ZERO:
            condition = self._less(a)
            return Offset(ca.SX.binary(op, condition, self._less(b)), branch=(condition, b))
        if a.weights is not None or b.weights is not None:
            weights = _linear_weights(op, a, b)
            if weights is not None:
                return Offset.of(applied(op, [value.near for value in values]), weights)
        return Offset(applied(op, [self._less(value) for value in values]))


def _linear_weights(op: int, a: Offset, b: Offset) -> Array | None:
    """The weights of the result, if the operation may be done on the near parts alone."""
    alike = np.array_equal(a.shares, b.shares)
    match op:
        case ca.OP_ADD:
            return a.shares + b.shares
        case ca.OP_SUB:
            return a.shares - b.shares
        case ca.OP_NEG:
            return -a.shares
        case ca.OP_MUL if a.weights is None and a.near.is_constant():
            return float(a.near) * b.shares
        case ca.OP_MUL if b.weights is None and b.near.is_constant():
            return a.shares * float(b.near)
        case ca.OP_FMAX if any(v.near.is_constant() and float(v.near) == _FLOOR for v in (a, b)):
            return a.shares + b.shares
        case ca.OP_FMIN | ca.OP_FMAX if alike:
            return a.shares
        case ca.OP_LT | ca.OP_LE if alike:
            return _NONE
    return None


def _opposite(a: Expr, b: Expr) -> bool:
    return any(x.is_op(ca.OP_NOT) and ca.is_equal(x.dep(0), y) for x, y in ((a, b), (b, a)))
