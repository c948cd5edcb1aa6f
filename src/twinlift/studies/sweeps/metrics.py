"""Figures that sum a flight up, reduced inside the loop so that no log is needed."""

import casadi as ca

from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block, Rate, Signal
from twinlift.schema import NED
from twinlift.sim.loop import Loop
from twinlift.sim.verdict.metrics import root
from twinlift.studies.sweeps.tracking import tracking_error


class Metrics(Block):
    """It runs after each tick of the controller, and reads the true state."""

    def __init__(self, loop: Loop, closed_loop: bool) -> None:
        super().__init__("metrics", Rate.CONTROL)
        self._loop, self._ticks = loop, self._sum("ticks", 1)
        self.results["aborted_conversions"] = Signal(self._aborts(), "")
        if closed_loop:
            square = ca.sumsqr(tracking_error(self, loop.vehicle, loop.guided))
            self.results["tracking_error"] = self._rms("error", square)
            self.results["max_tracking_error"] = Signal(root(self._max("max_error", square)), "m")
        if loop.vehicle.floating:
            self._add_motion()
        self._add_saturation()
        if all(f"wanted.position.{c}" in loop.signals for c in NED):
            # How closely the controller follows the path that it shapes for itself.
            wanted = column(loop.signals[f"wanted.position.{c}"].value for c in NED)
            square = ca.sumsqr(loop.vehicle.position_W - wanted)
            self.results["reference_error"] = self._rms("reference_error", square)

    def _sum(self, name: str, term: Expr) -> Expr:
        return self.accumulate(self.state(name), term)

    def _rms(self, name: str, square: Expr) -> Signal:
        return Signal(root(self._sum(name, square) / self._ticks), "m")

    def _max(self, name: str, value: Expr) -> Expr:
        """The greatest value at the ticks so far, and no less than zero."""
        self.update(most := self.state(name), ca.fmax(most, value))
        return most

    def _aborts(self) -> Expr:
        if not (aborted := self._loop.signals.get("aborted")):
            return 0
        self.update(before := self.state("aborted"), aborted.value)
        return self._sum("aborts", aborted.value > before)

    def _add_motion(self) -> None:
        vehicle = self._loop.vehicle
        lost = vehicle.position_W[2] - self.state("start", vehicle.position_W[2])
        self.results["height_lost"] = Signal(ca.fmax(self._max("lost", lost), lost), "m")
        lean = ca.sumsqr(vehicle.q_WB[1:3])  # The squared sine of half the tilt.
        most = ca.fmin(ca.fmax(self._max("lean", lean), lean), 1)
        self.results["max_tilt"] = Signal(2 * ca.asin(root(most)), "rad")
        for name in (f"{vector}.{c}" for vector in ("position", "velocity") for c in NED):
            self.results[f"final.{name}"] = vehicle.signals[name]

    def _add_saturation(self) -> None:
        loop = self._loop
        flags = [s.value != 0 for n, s in loop.signals.items() if n.startswith("saturation.")]
        for command in loop.vehicle.commands.values():
            flags += [command.symbol <= command.low, command.symbol >= command.high]
        if flags:
            share = self._sum("saturated", ca.sum1(column(flags)) > 0) / self._ticks
            self.results["time_saturated"] = Signal(share * loop.vehicle.time, "s")
