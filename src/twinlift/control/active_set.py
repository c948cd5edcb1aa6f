"""Bounded least squares as an expression graph, by a limited number of active-set iterations.

The method is from Härkegård, "Efficient active set algorithms for solving constrained least squares
problems in aircraft control allocation" (2002). Every iterate is within the bounds and costs no
more than the one before, so it is safe to stop early.

The `active` set holds -1 for an unknown at its lower bound, +1 at its upper bound and 0 if it is
free. Each solver takes a first guess of that set, and returns the solution with its final set.
"""

from collections.abc import Callable, Sequence

import casadi as ca

from twinlift.kernel import Expr, column, subroutine
from twinlift.kernel.curves import clamp
from twinlift.kernel.subroutine import GATED
from twinlift.mechanics.tree import solve_symmetric

_TIE_TOLERANCE = 1e-5
"""Bounds that a step reaches within this relative distance become active together."""
_MAX_CALLS = 6
"""Each call copies the whole problem, so a larger number of iterations is nested."""


def bounded_minimum(
    H: Expr, c: Expr, low: Expr, high: Expr, active: Expr, iterations: int
) -> list[Expr]:
    """Minimise ½ xᵀHx − cᵀx. An iteration's cost grows as the cube of the number of unknowns."""
    upper = ca.triu(ca.densify(H))

    def newton(entries: Expr, c: Expr, x: Expr, free: Expr) -> tuple[Expr, Expr]:
        H = ca.triu2symm(ca.SX(upper.sparsity(), entries))
        descent, reduced = c - H @ x, H * (free @ free.T)
        for i in range(x.numel()):
            reduced[i, i] = H[i, i]
        step = solve_symmetric(reduced, free * descent)
        return step, descent - H @ step

    return _solve(newton, [column(upper.nonzeros()), c, low, high], active, iterations)


def bounded_least_squares(
    A: Expr, b: Expr, effort: Expr, x0: Expr, low: Expr, high: Expr, active: Expr, iterations: int
) -> list[Expr]:
    """Minimise |Ax − b|² + effort |x − x0|². An iteration's cost is linear in the unknowns."""

    def newton(
        entries: Expr, b: Expr, effort: Expr, x0: Expr, x: Expr, free: Expr
    ) -> tuple[Expr, Expr]:
        rows = ca.SX(A.sparsity(), entries)
        start = ca.if_else(free, x0, x)
        # For an unknown at a bound, this is the negative gradient of the cost over `effort`.
        change = x0 - x + damped_inverse(rows, free, effort, b - rows @ start)
        return free * change, change

    problem = [column(A.nonzeros()), b, ca.SX(effort), x0, low, high]
    return _solve(newton, problem, active, iterations)


def damped_inverse(A: Expr, weights: Expr, damping: Expr, b: Expr) -> Expr:
    """Aᵀ (A diag(weights) Aᵀ + damping I)⁻¹ b, which needs one equation for each row of A."""
    gram = A @ ca.diag(weights) @ A.T + damping * ca.SX.eye(b.numel())
    return A.T @ solve_symmetric(gram, b)


def _solve(newton: Callable, problem: Sequence[Expr], active: Expr, iterations: int) -> list[Expr]:
    """Iterate on a `problem`, whose last two entries are the lower and the upper bounds.

    `newton` returns the step to the minimum over the free unknowns, and the descent direction
    there. It takes the other entries of the problem, the iterate, and which unknowns are free.
    """
    low, high = problem[-2:]
    size = low.numel()
    changed, *arguments = (ca.SX.sym("argument", v.numel()) for v in (low[0], *problem, low, low))
    symbols = [changed, *arguments]

    def repeat(iteration: Expr, count: int, values: list[Expr]) -> Expr:
        """Once an iteration leaves the active set as it was, the others are skipped."""
        function = subroutine(GATED, symbols, iteration)

        def again(count: int, values: list[Expr]) -> list[Expr]:
            for _ in range(count):
                after = ca.if_else(values[0], function(*values), column([0, *values[-2:]]))
                flag, *iterate = ca.vertsplit(after, [0, 1, 1 + size, 1 + 2 * size])
                values = [flag, *values[1:-2], *iterate]
            return values

        few = count % 3 if count > _MAX_CALLS else count
        values = again(few, values)
        if few == count:
            return column([values[0], *values[-2:]])
        three = again(3, symbols)
        return repeat(column([three[0], *three[-2:]]), count // 3, values)

    step, descent = newton(*arguments[:-4], arguments[-2], arguments[-1] == 0)
    after = _iteration(step, descent, *arguments[-4:])
    iteration = column([ca.sumsqr(after[size:] - arguments[-1]) > 0, after])
    x = ca.if_else(active < 0, low, ca.if_else(active > 0, high, clamp(0, low, high)))
    return ca.vertsplit(repeat(iteration, iterations, [ca.SX(1), *problem, x, active])[1:], size)


def _iteration(step: Expr, descent: Expr, low: Expr, high: Expr, x: Expr, active: Expr) -> Expr:
    """Step up to the first bound and make it active. After a full step, free what wants to move."""
    # The least ratio of gap to length is kept as a fraction, so that it costs one division.
    gaps, lengths = ca.if_else(step > 0, high - x, x - low), ca.fabs(step)
    gap, length = ca.SX(1), ca.SX(1)
    for i in range(x.numel()):
        nearer = gaps[i] * length < gap * lengths[i]
        gap, length = ca.if_else(nearer, gaps[i], gap), ca.if_else(nearer, lengths[i], length)
    alpha = gap / length

    blocked = ca.logic_and(gaps <= (alpha * (1 + _TIE_TOLERANCE)) * lengths, lengths > 0)
    freed = ca.logic_and(alpha >= 1, active * descent < 0)
    x = ca.if_else(blocked, ca.if_else(step > 0, high, low), clamp(x + alpha * step, low, high))
    return ca.vertcat(x, ca.if_else(blocked, ca.copysign(1, step), ca.if_else(freed, 0, active)))
