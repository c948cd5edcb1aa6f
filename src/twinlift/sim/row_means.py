"""Log loads and powers as their means over each row's interval, so that a wingbeat cannot alias.

The interval is centred on the row's time, so a mean does not lag the other signals.
"""

from collections.abc import Mapping

import casadi as ca
import numpy as np

from twinlift.assembly.declarations import Cushioned
from twinlift.kernel import Array, Expr, column
from twinlift.kernel.block import Block, Rate, Signal
from twinlift.kernel.curves import clamp
from twinlift.scenario.scenario import Scenario
from twinlift.sim.log import Log
from twinlift.sim.timing import Timing

SUMS = "row_sums"
"""The block that is due with the log, and its port."""
_UNITS = ("N", "N*m", "W", "A")


def would_alias(scenario: Scenario, timing: Timing) -> bool:
    """Whether loads that are sampled at the rows could have the wrong mean."""
    vehicle = scenario.vehicle
    flaps = vehicle.periodic or vehicle.flapping_wings
    if not flaps or timing.periods["log"] == 1:
        return False
    # The default rate resolves the smooth loads of a commanded beat, and means would slow that
    # flight down. A load cell or added mass also feels a wing's blow on a hard stop, which is too
    # brief for any rate short of every step.
    carriers = {link for _, link, _ in vehicle.added_masses}
    blows = not vehicle.floating or bool(carriers - vehicle.shared(Cushioned))
    return blows or scenario.run.log_rate is not None or not vehicle.frequency_command


class RowMeans(Block):
    """Integrates over the two halves of the time between rows, inside the loop.

    The first half belongs to the row before it and the second to the row after it.
    """

    def __init__(self, signals: Mapping[str, Signal]) -> None:
        """With each row it writes both halves, and starts again."""
        super().__init__(SUMS, Rate.LOG)
        self.names = [name for name, signal in signals.items() if signal.unit in _UNITS]
        self.integrands = ca.densify(column([1, *(signals[name].value for name in self.names)]))
        self._steps, totals = self.state("steps"), ["time", *self.names]
        self._halves = [self.state(half, components=totals) for half in ("first", "second")]
        # Both halves share the middle step of an odd number.
        self._share = clamp(self.period_steps / 2 - self._steps, 0, 1)
        self.writes[SUMS] = column(self._halves)
        self.update(self.memory.symbols, ca.SX.zeros(len(self.memory)))

    def integrate(self, motion: Block, integrals: Expr) -> None:
        """Have the block that moves the vehicle add the integrals over each step."""
        for half, share in zip(self._halves, (self._share, 1 - self._share), strict=True):
            motion.update(half, half + share * integrals)
        motion.update(self._steps, self._steps + 1)


class RowAverager:
    """Puts the means into the rows. The newest row waits here until its interval has ended."""

    def __init__(self, means: RowMeans, signals: list[str]) -> None:
        self._columns = [signals.index(name) for name in means.names]
        self._row = np.empty((0, len(signals)))
        self._before = np.empty((0, 1 + len(self._columns)))

    def write(self, rows: Array, sums: Array, log: Log) -> None:
        """Take rows, each with what the block `SUMS` wrote at its time."""
        first, second = np.hsplit(sums, 2)
        rows, before = np.vstack([self._row, rows]), np.vstack([self._before, second])
        after = first[1 - len(self._row) :]
        self._row, self._before = rows[-1:], before[-1:]
        self._commit(rows[:-1], before[:-1], after, log)

    def close(self, log: Log) -> None:
        """End the interval of the newest row at that row."""
        self._commit(self._row, self._before, np.zeros_like(self._before), log)

    def _commit(self, rows: Array, before: Array, after: Array, log: Log) -> None:
        """A row whose interval is empty, or reaches into a divergence, keeps its sampled values."""
        with np.errstate(all="ignore"):
            integrals = before + after
            means = integrals[:, 1:] / integrals[:, :1]
        rows[:, self._columns] = np.where(np.isfinite(means), means, rows[:, self._columns])
        log.reserve(len(rows))[:] = rows
        log.commit(len(rows))
