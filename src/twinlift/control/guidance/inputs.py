"""The shapes of the test inputs, and how one is added to a setpoint on board.

A shape takes symbols or, with NumPy as its `library`, arrays.
"""

import math
from types import ModuleType

import casadi as ca

from twinlift.control.guidance.tables import TESTED, LegRow, Shape
from twinlift.kernel import Expr
from twinlift.kernel.block import Block


def ramp(time: Expr, duration: Expr, library: ModuleType = ca) -> Expr:
    """It is also the `share` of its duration that another input has lasted."""
    return library.fmin(time / library.fmax(duration, 1e-9), 1)


def doublet(share: Expr) -> Expr:
    return (share < 1) * (1 - 2 * (share >= 0.5))


def chirp(share: Expr, duration: Expr, start: Expr, growth: Expr, library: ModuleType = ca) -> Expr:
    """The logarithm of the frequency rises from that of `start` at the rate `growth`."""
    time, steady = share * duration, growth == 0
    cycles = start * (library.expm1(growth * time) / (growth + steady) + steady * time)
    return (share < 1) * library.sin(math.tau * cycles)


def add_test_input(
    block: Block, leg: LegRow, time: Expr, fresh: Expr, setpoints: dict[str, Expr]
) -> None:
    """`time` is that since the leg began. What a ramp has added stays until the next motion."""
    share = ramp(time, leg.test_duration)
    sweep = chirp(share, leg.test_duration, leg.test_frequency, leg.test_growth)
    passing = ca.if_else(leg.test_shape == Shape.CHIRP.value, sweep, doublet(share))
    ramps = leg.test_shape == Shape.RAMP.value
    before = block.state("test.share")
    step = ramps * (block.update(before, share) - (1 - fresh) * before)
    keeps = 1 - fresh * (leg.segment >= 0)
    block.update(mode := block.state("test.mode"), now := _mode(leg, keeps * mode))
    by_velocity, by_attitude = ca.logic_or(now == 1, now == 2), now == 3
    setpoints["holds_position"] *= 1 - by_velocity
    setpoints["holds_height"] *= now != 2
    setpoints["holds_attitude"] = ca.logic_or(setpoints["holds_attitude"], by_attitude)
    for index, name in enumerate(TESTED):
        size, ramped = (leg.test_signal == index) * leg.test_size, block.state(f"test.{name}")
        kept = keeps * (1 - fresh * (leg.heading_mode != 0)) if name == "heading" else keeps
        ramped = block.update(ramped, kept * ramped + size * step)
        setpoints[name] += ramped + size * (1 - ramps) * passing


def _mode(leg: LegRow, before: Expr) -> Expr:
    """The loop that an input has opened: 1 the position's, 2 the height's too, 3 the velocity's."""
    modes = {"velocity.north": 1, "velocity.east": 1, "velocity.down": 2}
    modes |= {"attitude.roll": 3, "attitude.pitch": 3}
    mode = sum((leg.test_signal == TESTED.index(name)) * number for name, number in modes.items())
    return ca.if_else(leg.test_shape * mode, mode, before)
