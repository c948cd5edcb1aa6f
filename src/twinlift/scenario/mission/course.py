"""A heading that follows the direction of travel, and is held while the vehicle is stationary."""

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.arrays import filled_forward
from twinlift.scenario.mission.paths import Curve

_STILL = 1e-6
"""In m/s: a slower velocity has no direction."""
_SPACING, _BLOCK = 0.01, 4096
"""The interval and the number of times per block in the search for the last direction of travel."""


class Course:
    """A curve of the heading. Like any curve, it may be sampled at any times, in any order."""

    def __init__(self, velocity: Curve, first: float) -> None:
        """`velocity` gives north and east. `first` is the heading until it first moves."""
        self._velocity = velocity
        self._before_block = {0: first}
        """The heading at the start of each block of time that has been searched so far."""

    def __call__(self, t: Array) -> Array:
        headings = self._directions(t)
        still = np.flatnonzero(np.isnan(headings))
        blocks, rows = np.divmod((t[still] / _SPACING).astype(int), _BLOCK)
        for block in np.unique(blocks).tolist():
            for earlier in range(len(self._before_block) - 1, block):
                self._before_block[earlier + 1] = self._held(earlier, _BLOCK)[-1]
            inside = blocks == block
            headings[still[inside]] = self._held(block, rows[inside].max() + 1)[rows[inside]]
        return headings[:, None]

    def _directions(self, t: Array) -> Array:
        """The direction of travel at each time, or NaN where the setpoint is stationary."""
        north, east = self._velocity(t).T
        return np.where(np.hypot(north, east) > _STILL, np.arctan2(east, north), np.nan)

    def _held(self, block: int, count: int) -> Array:
        """The latest direction at each of the first `count` times of a block."""
        times = (block * _BLOCK + np.arange(count)) * _SPACING
        return filled_forward(np.append(self._before_block[block], self._directions(times)))[1:]
