"""Short cuts for the arithmetic of CasADi's symbols. They build the very same graph.

For each `a + b`, CasADi's bindings try every kind of matrix in turn before they come to symbols.
That takes five times as long as the operation, and a vehicle's equations have tens of thousands.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import casadi as ca

_OPERATIONS = {"add": ca.OP_ADD, "sub": ca.OP_SUB, "mul": ca.OP_MUL, "truediv": ca.OP_DIV}
_METHODS = {f"__{name}__": (op, False) for name, op in _OPERATIONS.items()}
_METHODS |= {f"__r{name}__": (op, True) for name, op in _OPERATIONS.items()}
_METHODS |= {"__lt__": (ca.OP_LT, False), "__gt__": (ca.OP_LT, True), "__pow__": (ca.OP_POW, False)}
_constant = lru_cache(maxsize=256)(ca.SX)


def unwrapped(value: Any) -> Any:
    """The C++ object of a symbol or a number, to pass to CasADi. Anything else stays as it is.

    The bindings take longer to find `this` in its Python wrapper than to do most operations.
    """
    if type(value) is ca.SX:
        return value.this
    return _constant(float(value)).this if isinstance(value, (float, int)) else value


def _direct(op: int, general: Callable[[Any, Any], Any], swapped: bool) -> Callable[..., Any]:
    binary = ca.SX.binary

    def operator(own: ca.SX, other: Any) -> Any:
        if (operand := unwrapped(other)) is other:
            return general(own, other)
        return binary(op, operand, own.this) if swapped else binary(op, own.this, operand)

    return operator


for _method, (_op, _swapped) in _METHODS.items():
    setattr(ca.SX, _method, _direct(_op, getattr(ca.SX, _method), _swapped))

# The bindings ask this hook for a matrix of numbers. Its None ends their search for one, which
# otherwise takes half the time of every other function of symbols.
ca.SX.__DM__ = type(None)
