"""Repeated work as a function that is compiled once and called many times."""

from collections.abc import Callable, Sequence

import casadi as ca

from twinlift.kernel.struct import Expr, column, symbolic

GATED = "gated"
"""The name of a subroutine whose result is used only if its first argument is not zero."""
_WORTH_SKIPPING = 60
"""Fewer operations cost less than a call."""
_WORTH_MERGING = 2000
"""CasADi is slow to merge the equal terms of a larger graph, and a compiler does that anyway."""


def subroutine(
    name: str, arguments: Sequence[Expr], result: Expr, inline_below: int = 0
) -> Callable[..., Expr]:
    """Make `result` a function of the symbols in `arguments`.

    Any other symbol in it is passed along unchanged, as a closure would see it. A call keeps its
    derivatives. A graph of fewer than `inline_below` operations is copied into the caller.
    """
    own = {symbol.element_hash() for symbol in column(arguments).nonzeros()}
    captured = column(s for s in ca.symvar(result) if s.element_hash() not in own)
    small = ca.n_nodes(result) < inline_below + _WORTH_MERGING
    inputs, outputs = [*arguments, captured], [ca.cse(result) if small else result]
    inlined = small and ca.Function(name, inputs, outputs).n_instructions() < inline_below
    function = ca.Function(name, inputs, outputs, {"never_inline": not inlined})
    return lambda *values: function(*map(symbolic, values), captured)


def gated(due: Expr, symbols: Expr, values: Expr, result: Expr, otherwise: Expr) -> Expr:
    """`result`, with `values` for its `symbols`, if `due` is not zero, and else `otherwise`.

    Native code and C skip the work when it is not due, in any lane.
    """
    result = ca.densify(result)
    work = subroutine(GATED, [ca.SX.sym("due"), symbols], result, _WORTH_SKIPPING)
    return ca.if_else(due, work(due, values), otherwise)
