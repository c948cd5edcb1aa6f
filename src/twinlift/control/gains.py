"""Gains whose defaults follow from the vehicle, and the filters that control laws share."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

import casadi as ca

from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.kernel.block import Block
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm
from twinlift.schema import Quantity, Table
from twinlift.schema.table import field_unit

HALF_TURN_BIAS = 1e-4
"""In radians. A turn this close to 180° goes left, so that rounding does not choose the side."""

T = TypeVar("T", bound=Table)
Gain = Annotated[Expr, Quantity("1/s", above=0)]
GainOrZero = Annotated[Expr, Quantity("1/s", at_least=0)]
IntegralGain = Annotated[Expr, Quantity("1/s^2", at_least=0)]
Time = Annotated[Expr, Quantity("s", above=0)]
Distance = Annotated[Expr, Quantity("m", above=0)]
Speed = Annotated[Expr, Quantity("m/s", above=0)]
Acceleration = Annotated[Expr, Quantity("m/s^2", above=0)]
AngleLimit = Annotated[Expr, Quantity("rad", above=0)]
AngularRate = Annotated[Expr, Quantity("rad/s", above=0)]


def as_gains(law: Law, at: str, table: T, **defaults: Expr) -> T:
    """Copy the table at `control.AT`, and make each key in `defaults` a tunable gain of the law."""
    gains = {}
    for name, default in defaults.items():
        given, unit = getattr(table, name), field_unit(type(table).model_fields[name])
        gains[name] = law.gain(f"{at}.{name}", default if given is None else given, unit)
    return table.model_copy(update=gains)


def limit_norm(v: Expr, limit: Expr) -> Expr:
    """Shorten a vector to the length `limit` if it is longer, and keep its direction."""
    if v.numel() == 1:
        return clamp(v, -limit, limit)
    return v * (limit / ca.fmax(norm(v, 1e-12), limit))


def clip_along(step: Expr, direction: Expr) -> Expr:
    """Remove the component of a step along `direction`, if that component is positive."""
    along = ca.dot(step, direction)
    if step.numel() == 1:
        return ca.if_else(along > 0, 0, step)
    return step - ca.if_else(along > 0, along / ca.fmax(ca.sumsqr(direction), 1e-18), 0) * direction


def cross_2d(a: Expr, b: Expr) -> Expr:
    """The cross product of horizontal vectors. It is positive if `b` points to the right of `a`."""
    return a[0] * b[1] - a[1] * b[0]


def has_landed(law: Law, name: str, grounded: Expr) -> Expr:
    """1 from a landing's first touch of the ground, through any bounce, until that leg ends."""
    landed = law.state(name, 0)
    return law.update(landed, law.wanted("landing") * ca.logic_or(landed, grounded))


def on_ground(block: Block) -> Expr:
    """It is 0 for a vehicle with no landing gear."""
    return block.measure("on_ground") if block.offers("on_ground") else 0


def is_valid(block: Block, estimate: str) -> Expr:
    """Whether the estimator, if there is one, trusts its `position`, `airspeed` or `heading`."""
    signal = f"estimator.{estimate}_valid"
    return block.measure(signal) if block.offers(signal) else 1


def countdown(block: Block, name: str, every: int) -> tuple[Expr, Expr]:
    """The ticks to wait for the first of `every` ticks, and whether this is that one."""
    wait = block.state(name)
    block.update(wait, ca.if_else(due := wait < 0.5, every - 1, wait - 1))
    return wait, due


def lag_step(block: Block, state: Expr, value: Expr, lag: Expr) -> Expr:
    """The next state of a first-order lag, by the backward Euler rule."""
    return state + block.period / (lag + block.period) * (value - state)


def low_pass_share(law: Law, lag: Expr) -> Expr:
    """The share of its error that `low_pass` removes in one tick."""
    return ca.fmin(law.period / (lag + law.period / 2), 1)


def low_pass(
    law: Law, name: str, value: Expr, lag: Expr, components: Iterable[str] = (), unit: str = ""
) -> Expr:
    """Filter a value with a first-order low-pass whose time constant is `lag`."""
    state = law.state(name, value, components, unit)
    return law.update(state, state + low_pass_share(law, lag) * (value - state))
