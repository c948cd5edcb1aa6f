"""The part of the estimator that runs at the slow rate at which measurements are fused."""

from collections.abc import Iterable

import casadi as ca

from twinlift.control.gains import countdown
from twinlift.kernel import Expr, column, gated
from twinlift.kernel.block import Block, entries


class Fusion:
    """A step that runs in the first of every few ticks of a block, and is skipped in the others.

    It computes only from its own `state` and from what it is `given`. Its results are found in the
    memory from the next tick on.
    """

    def __init__(self, block: Block, tick: float, every: int) -> None:
        self.block, self.tick, self.period = block, tick, every * tick
        wait, self.due = countdown(block, "ticks_to_fusion", every)
        self.just_ran, self.time_left = wait > every - 1.5, wait * tick
        self._given: list[tuple[Expr, Expr]] = []
        self._kept: dict[int, tuple[Expr, Expr]] = {}
        self._next: dict[int, Expr] = {}
        self.first = 1 - block.started
        self.elapsed = self.period * block.started

    def given(self, value: Expr) -> Expr:
        """Symbols that stand for a value of this tick."""
        self._given.append((symbols := ca.SX.sym("given", *value.shape), value))
        return symbols

    def state(self, name: str, components: Iterable[str] = (), unit: str = "") -> Expr:
        """Memory that starts at zero, and that only this step changes."""
        state = self.block.state(name, None, components, unit)
        self._kept |= {symbol.element_hash(): (symbol, symbol) for symbol in state.nonzeros()}
        return state

    def take_over(self, state: Expr, value: Expr) -> Expr:
        """Set the next `value` of a state of the block, which this step may `update` again."""
        symbols = self.given(value)
        for inner, *outer in zip(*(e.nonzeros() for e in (symbols, state, value)), strict=True):
            self._kept[inner.element_hash()] = (outer[0], outer[1])
        return symbols

    def total(self, name: str, term: Expr, components: Iterable[str] = ()) -> Expr:
        """The sum of a term over the ticks since the last fusion."""
        total = self.block.state(f"sum.{name}", None, components)
        self.block.update(total, ca.if_else(self.due, 0, total + term))
        return self.given(total + term)

    def update(self, state: Expr, value: Expr) -> Expr:
        values = ca.densify(value + ca.SX.zeros(state.shape))
        for symbol, new in zip(state.nonzeros(), values.nonzeros(), strict=True):
            self._next[symbol.element_hash()] = new
        return value

    def signal(self, name: str, unit: str, value: Expr, components: Iterable[str] = ()) -> Expr:
        """Log a result of this step, and return it as the later ticks find it."""
        held = self.state(name, components, unit)
        self.update(held, value)
        self.block.signal(f"estimator.{name}", unit, held, components)
        return held

    def exceeds(self, elapsed: Expr, limit: Expr) -> Expr:
        """Compare a sum of periods with a time, so that rounding never decides a tie."""
        return elapsed > limit + 0.01 * self.period

    def finish(self) -> None:
        symbols, values = (column(map(ca.vec, half)) for half in zip(*self._given, strict=True))
        states, otherwise = map(column, zip(*self._kept.values(), strict=True))
        after = column(self._next.get(key, state) for key, (state, _) in self._kept.items())
        self.block.update(states, gated(self.due, symbols, ca.densify(values), after, otherwise))


def numbered(count: int) -> list[str]:
    """Names for the components of a vector that has none."""
    return entries("n", map(str, range(count)))
