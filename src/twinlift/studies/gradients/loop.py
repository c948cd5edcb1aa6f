"""The loop whose results are the metrics."""

from collections.abc import Sequence
from functools import partial

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Stage
from twinlift.kernel.block import Block, Rate, Signal
from twinlift.kernel.derivatives import with_stages
from twinlift.plant.keeping import kept
from twinlift.sim.adjoint import AdjointLoop
from twinlift.sim.loop import Loop
from twinlift.sim.plan import Plan
from twinlift.sim.verdict.judge import PREFIX
from twinlift.studies.sweeps.runner import JudgedVariants, observers_of

_FINAL = "final."


class MetricLoop(JudgedVariants):
    """A metric is a result of any block, the `duration`, or `final.` and a signal's name."""

    def __init__(self, plan: Plan, keys: Sequence[str], metrics: Sequence[str]) -> None:
        observers = [*observers_of(plan), partial(_at_the_end, metrics=metrics)]
        super().__init__(plan, keys, observers=observers)
        self.program = with_stages(self.program, [Stage("log")])
        self.metrics = metrics
        known = [name for name in self.results if not name.startswith((PREFIX, "notice."))]
        for name in metrics:
            if name not in self.results:
                finals = [_FINAL + signal for signal in self.signals] * name.startswith(_FINAL)
                raise InputError(f"no such metric. {suggestion(name, finals or known)}", name)

    @kept
    def adjoint(self, causes: tuple[str, ...]) -> AdjointLoop:
        return AdjointLoop(self, self.metrics, causes)


def _at_the_end(loop: Loop, metrics: Sequence[str]) -> Block:
    block = Block("final", Rate.REQUEST)
    block.results["duration"] = Signal(loop.vehicle.time, "s")
    for name in metrics:
        if name.startswith(_FINAL) and (signal := loop.signals.get(name.removeprefix(_FINAL))):
            block.results[name] = signal
    return block
