"""The chain rule for one operation, at kinks and singular points too.

CasADi's own rule multiplies a zero by an infinite slope wherever a square root is at zero, or a
branch that is not taken divides by zero. One such NaN would spoil the gradient of a whole flight.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import casadi as ca

from twinlift.kernel.instructions import applied
from twinlift.kernel.struct import Expr

_STEPS = (ca.OP_LT, ca.OP_LE, ca.OP_EQ, ca.OP_NE, ca.OP_AND, ca.OP_OR, ca.OP_NOT)
SMOOTH_OPERANDS = {
    **dict.fromkeys((*_STEPS, ca.OP_FLOOR, ca.OP_CEIL, ca.OP_SIGN), ()),
    ca.OP_IF_ELSE_ZERO: (1,),
    ca.OP_COPYSIGN: (0,),
    ca.OP_CONSTPOW: (0,),
}
"""The operands that have a slope, for the operations in which some have none."""
FINITE_OPERANDS = {
    **dict.fromkeys((ca.OP_ADD, ca.OP_SUB, ca.OP_MUL), (0, 1)),
    **dict.fromkeys((ca.OP_NEG, ca.OP_SQ, ca.OP_TWICE, ca.OP_FABS, ca.OP_DIV), (0,)),
    **dict.fromkeys((ca.OP_SQRT, ca.OP_SIN, ca.OP_COS, ca.OP_OUTPUT), (0,)),
}
"""The operands that must be finite if the result is."""

_SLOPES: dict[int, Callable[[Expr, Expr], Expr]] = {
    ca.OP_SQ: lambda a, _: a + a,
    ca.OP_FABS: lambda a, _: ca.sign(a),
    ca.OP_SIN: lambda a, _: ca.cos(a),
    ca.OP_COS: lambda a, _: -ca.sin(a),
    ca.OP_INV: lambda _, result: -(result * result),
    ca.OP_EXP: lambda _, result: result,
    ca.OP_TANH: lambda _, result: 1 - result * result,
}
"""These are finite wherever the result is."""
_INFINITY = ca.SX(math.inf)
_TIE = 1e-12
"""Operands this close are equal but for rounding, as when a law asks for a servo's full rate."""
_binary = ca.SX.binary


def rounded(value: Expr) -> Expr:
    """The nearest whole number. A gradient holds the rounding error fixed, as it does noise.

    Otherwise it would see no feedback through a sensor that has a resolution. The ceiling of a
    floor changes no value, and is the mark of this.
    """
    return ca.ceil(ca.floor(value + 0.5))


def masked(condition: Expr, value: Expr) -> Expr:
    """The value if the condition holds, and else zero, even if the value is NaN."""
    return _binary(ca.OP_IF_ELSE_ZERO, condition, value)


def _size(value: Expr) -> Expr:
    return ca.SX.unary(ca.OP_FABS, value)


def _finite(slope: Expr) -> Expr:
    return masked(_binary(ca.OP_LT, _size(slope), _INFINITY), slope)


def chained(
    op: int, which: int, operands: Sequence[Expr], result: Expr, change: Expr, finite: bool
) -> Expr:
    """A `change` times the slope of an operation's result with respect to one of its operands.

    A slope that is not finite counts as zero, and that of a kink is the mean of its two sides, as
    in a central difference. If the result is known to be `finite`, fewer slopes need that test.
    """
    a, b = operands[0], operands[-1]
    if op in (ca.OP_ADD, ca.OP_ASSIGN) or (op == ca.OP_SUB and not which):
        return change
    if op in (ca.OP_SUB, ca.OP_NEG):
        return ca.SX.unary(ca.OP_NEG, change)
    if op == ca.OP_TWICE:
        return change + change
    if op == ca.OP_IF_ELSE_ZERO:
        return masked(a, change)
    if op in (ca.OP_FMIN, ca.OP_FMAX):
        tied = _binary(ca.OP_LE, _size(a - b), _TIE * _size(result))
        chosen = _binary(ca.OP_EQ, result, operands[which])
        return masked(_binary(ca.OP_OR, tied, chosen), change * (1 - masked(tied, ca.SX(0.5))))
    if op == ca.OP_MUL:
        slope = operands[1 - which]
    elif op == ca.OP_DIV:
        slope = -(result * (1 / b)) if which else 1 / b
    elif op in _SLOPES:
        slope = _SLOPES[op](a, result)
    elif op == ca.OP_SQRT:
        slope, finite = 0.5 / result, False
    else:
        slope, finite = _slope(op, which, len(operands))(*operands), False
    return change * (slope if finite else _finite(slope))


@cache
def _slope(op: int, which: int, count: int) -> ca.Function:
    operands = [ca.SX.sym("operand") for _ in range(count)]
    result = applied(op, operands)
    return ca.Function("slope", operands, [ca.densify(ca.jacobian(result, operands[which]))])
