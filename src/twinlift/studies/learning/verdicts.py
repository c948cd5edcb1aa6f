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
_FLIGHT = "flight"


class FlightTime(Block):
    """The end of the last step that a run began. The vehicle's own time goes on after a crash.

    It need only be as fine as the checks, so it is kept at their rate.
    """

    def __init__(self, loop: Loop, rate: Rate) -> None:
        super().__init__(_FLIGHT, rate)
        time = self.state("time")
        self.update(time, ca.if_else(loop.ending, time, loop.vehicle.time + loop.step))


class Outcome(Block):
    """Writes the time of each check's first failure, and then that of a crash, or NaN."""

    def __init__(self, loop: Loop) -> None:
        super().__init__(OUTCOME, Rate.REQUEST)
        codes = [i for i, ending in enumerate(loop.endings) if ending.outcome != COMPLETED.outcome]
        cut_short = sum(loop.ending == code for code in codes)
        # What is first seen in the last state, or in a wreck, comes after the crash.
        end = ca.if_else(cut_short, loop.blocks[_FLIGHT].memory["time"] - loop.step / 2, math.nan)
        times = (loop.results[check.time].value for check in checks_of(loop))
        self.writes[OUTCOME] = ca.densify(column([*times, end]))
