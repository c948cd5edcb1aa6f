"""The blocks that tell how an episode ended."""

import math

import casadi as ca

from twinlift.kernel import column
from twinlift.kernel.block import Block, Rate
from twinlift.sim.loop import Loop
from twinlift.sim.tick import COMPLETED
from twinlift.sim.verdict.judge import checks_of

OUTCOME = "outcome"
"""The block, and its port."""


class FlightTime(Block):
    """The time for which a run has flown. It moves on after a crash, until its action is over."""

    def __init__(self, loop: Loop) -> None:
        super().__init__("flight", Rate.STEP)
        self.time = self.state("time")
        self.update(self.time, ca.if_else(loop.ending, self.time, loop.vehicle.time + loop.step))


class Outcome(Block):
    """Writes the time of each check's first failure, and then that of a crash, or NaN."""

    def __init__(self, loop: Loop, flight: FlightTime) -> None:
        super().__init__(OUTCOME, Rate.REQUEST)
        codes = [i for i, ending in enumerate(loop.endings) if ending.outcome != COMPLETED.outcome]
        cut_short = sum(loop.ending == code for code in codes)
        # What is first seen in the last state, or in a wreck, comes after the crash.
        end = ca.if_else(cut_short, flight.time - loop.step / 2, math.nan)
        times = (loop.results[check.time].value for check in checks_of(loop))
        self.writes[OUTCOME] = ca.densify(column([*times, end]))
