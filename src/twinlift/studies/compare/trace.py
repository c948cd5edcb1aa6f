"""Some signals against one clock, measured or simulated."""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.arrays import at_most
from twinlift.readers.logs import ColumnStore
from twinlift.studies.compare.attitudes import make_continuous

PHASE = "wingbeat.phase"


@dataclass(frozen=True)
class Trace:
    time: Array
    values: Mapping[str, Array]
    """In SI. A measurement has NaN where it has a gap."""

    @staticmethod
    def of(time: Array, values: MutableMapping[str, Array]) -> "Trace":
        """Make a trace with unwrapped attitudes, so that they can be interpolated."""
        make_continuous(values)
        return Trace(time, values)

    def rows(self, chosen: Array | slice) -> "Trace":
        return Trace(self.time[chosen], ColumnStore((n, v[chosen]) for n, v in self.values.items()))

    def thinned(self, most: int) -> "Trace":
        """A random sample of the rows, because an even stride could alias a wingbeat."""
        if len(self.time) <= most:
            return self
        return self.rows(at_most(np.arange(len(self.time)), most))

    def at(self, name: str, times: Array) -> Array:
        return np.interp(times, self.time, self.values[name])
