"""The integrator."""

from collections.abc import Callable

from twinlift.kernel import Expr


def rk4(derivative: Callable[[Expr, Expr], Expr], t: Expr, x: Expr, h: Expr) -> Expr:
    """One classical Runge-Kutta step. Every stage evaluates the whole `derivative(t, x)`."""
    half = h / 2
    k1 = derivative(t, x)
    k2 = derivative(t + half, x + half * k1)
    k3 = derivative(t + half, x + half * k2)
    k4 = derivative(t + h, x + h * k3)
    return x + (h / 6) * (k1 + 2 * k2 + 2 * k3 + k4)
