"""The integrator."""

from collections.abc import Callable

import casadi as ca

from twinlift.kernel import Expr, column
from twinlift.kernel.instructions import applied


def rk4_change(derivative: Callable[[Expr, Expr], Expr], t: Expr, x: Expr, h: Expr) -> Expr:
    """What one classical Runge-Kutta step adds to `x`. Every stage evaluates all the loads."""
    half = h / 2
    k1 = derivative(t, x)
    k2 = derivative(t + half, x + half * k1)
    k3 = derivative(t + half, x + half * k2)
    k4 = derivative(t + h, x + h * k3)
    return (h / 6) * (k1 + k4 + 2 * (k2 + k3))


def without_sines(expression: Expr, angles: Expr) -> tuple[Expr, Expr]:
    """The expression with symbols for the sines and then the cosines of some angles, and those."""
    symbols = ca.SX.sym("sine", 2 * angles.numel())
    kinds = [(op, a.element_hash()) for op in (ca.OP_SIN, ca.OP_COS) for a in angles.nonzeros()]
    known = dict(zip(kinds, ca.vertsplit(symbols), strict=True))
    done: dict[int, Expr] = {}

    def rewritten(node: Expr) -> Expr:
        if node.is_leaf() or node.is_output():
            return node
        if (key := node.element_hash()) not in done:
            operands = [node.dep(i) for i in range(node.n_dep())]
            whole = applied(node.op(), [*map(rewritten, operands)])
            done[key] = known.get((node.op(), operands[0].element_hash()), whole)
        return done[key]

    if not known:
        return expression, symbols
    expression, places, parts = ca.extract_parametric(expression, angles)
    return ca.substitute(expression, column(places), column(map(rewritten, parts))), symbols


def turned(sines: Expr, cosines: Expr, turn: Expr) -> Expr:
    """The sines and cosines after a turn that is made within one step, for half the work.

    The series are right to the fourth order in the step, and RK4 needs only the third.
    """
    square = turn * turn
    sin = turn - turn * square / 6
    cos = 1 + square * (square / 24 - 0.5)
    return column([sines * cos + cosines * sin, cosines * cos - sines * sin])
