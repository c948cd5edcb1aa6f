"""Bounded least squares as a graph: a fixed number of active-set iterations.

After Härkegård, "Efficient active set algorithms for solving constrained least squares problems in
aircraft control allocation" (2002). Every iterate is within bounds and no worse than the last, so
stopping early is safe.
"""

import casadi as ca

from twinlift.kernel import Expr, column, subroutine
from twinlift.mechanics.rotation import clamp
from twinlift.mechanics.tree import solve_symmetric

_TIE = 1e-5
"""Bounds that a step meets within this share of each other are met together."""


def bounded_minimum(
    H: Expr, c: Expr, low: Expr, high: Expr, sides: Expr, iterations: int
) -> tuple[Expr, Expr]:
    """The x within bounds that minimises ½ xᵀHx − cᵀx, and the sides that hold it.

    A side is -1 at the lower bound, +1 at the upper and 0 between; `sides` is the first guess.
    """
    n = c.numel()
    upper = ca.triu(ca.densify(H))
    arguments = [ca.SX.sym("H", upper.nnz()), *(ca.SX.sym(name, n) for name in "clhxs")]
    whole = ca.triu2symm(ca.SX(upper.sparsity(), arguments[0]))
    iterate = subroutine("active_set", arguments, _iteration(whole, *arguments[1:]))
    x = ca.if_else(sides < 0, low, ca.if_else(sides > 0, high, clamp(0, low, high)))
    for _ in range(iterations):
        x, sides = ca.vertsplit(iterate(column(upper.nonzeros()), c, low, high, x, sides), n)
    return x, sides


def _iteration(H: Expr, c: Expr, low: Expr, high: Expr, x: Expr, sides: Expr) -> Expr:
    """Step the free unknowns toward their minimum. Hold those that meet a bound or, if none does,
    release those that the cost pulls away from theirs."""
    free, descent = sides == 0, c - H @ x
    reduced = H * (free @ free.T)
    for i in range(x.numel()):
        reduced[i, i] = H[i, i]
    step = solve_symmetric(reduced, free * descent)

    # The least of room / length, kept as a fraction so that it costs one division.
    rooms, lengths = ca.if_else(step > 0, high - x, x - low), ca.fabs(step)
    room, length = ca.SX(1), ca.SX(1)
    for pair in zip(ca.vertsplit(rooms), ca.vertsplit(lengths), strict=True):
        nearer = pair[0] * length < room * pair[1]
        room, length = ca.if_else(nearer, pair[0], room), ca.if_else(nearer, pair[1], length)
    share = room / length

    meets = ca.logic_and(rooms <= (share * (1 + _TIE)) * lengths, lengths > 0)
    leaves = ca.logic_and(share >= 1, sides * (descent - H @ step) < 0)
    x = ca.if_else(meets, ca.if_else(step > 0, high, low), clamp(x + share * step, low, high))
    return ca.vertcat(x, ca.if_else(meets, ca.copysign(1, step), ca.if_else(leaves, 0, sides)))
