"""The user's own metrics, reduced inside the loop so that no log is needed.

Every result has finite derivatives, so a gradient of the flight can pass through it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import casadi as ca

from twinlift.errors import InputError, blaming, suggestion
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block, Rate, Signal
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import nearest_turn
from twinlift.scenario.metrics import Metric, name_taken
from twinlift.schema import Quantity
from twinlift.sim.tick import SLICES, Tick

NAME = "user_metrics"
_BAND = "2 %"
_LEAST_RATE = 100.0
_LOADS = ("N", "N*m", "m/s^2", "rad/s^2")
_ROUNDING = 1e-12
"""A signal that stays this near its target has not moved."""


def root(square: Expr) -> Expr:
    """The square root, with a derivative of zero in place of an infinite one."""
    return ca.if_else(square == 0, 0, ca.sqrt(ca.if_else(square == 0, 1, square)))


def signal_named(name: str, signals: Mapping[str, Signal], key: str) -> Signal:
    if name not in signals:
        raise InputError(f"there is no signal '{name}'. {suggestion(name, signals)}", key)
    return signals[name]


def settles_to_last_value(metric: Metric) -> bool:
    return metric.take == "settling_time" and metric.target is None


@dataclass(frozen=True)
class UserMetrics:
    """An observer. If a metric `settles_to_last_value`, the observer `slices` must follow it."""

    metrics: dict[str, Metric] = field(hash=False)
    control_rate: float
    """Zero in an open loop."""

    def __call__(self, tick: Tick) -> Block:
        """The controller's ticks resolve all but a wingbeat and the blow of a touchdown."""
        vehicle = tick.vehicle
        signals = {n: _sampled(m, tick, f"metrics.{n}") for n, m in self.metrics.items()}
        blows = vehicle.parked is not None and any(s.unit in _LOADS for s in signals.values())
        fast = vehicle.periodic or vehicle.flapping_wings or blows
        rate = Rate.STEP if fast or self.control_rate < _LEAST_RATE else Rate.CONTROL
        return _Reducer(tick, self.metrics, signals, rate)


def slices(tick: Tick) -> Block:
    reducer = tick.blocks[NAME]
    assert isinstance(reducer, _Reducer)
    return reducer.slices


class _Window:
    """The times between which a metric is taken. A sample stands for the half period each side.

    That is the trapezoidal rule. The results take the flight's last state as one more sample.
    """

    def __init__(self, block: Block, time: Expr, between: tuple[float, float] | None) -> None:
        self.start, end = between or (0.0, math.inf)
        half = block.period / 2
        self.first = time < self.start + half
        """Whether no earlier sample lies inside."""
        self.closed = time >= end + half if between else ca.SX(0)
        covered = block.state(f"covered.{len(block.memory)}")
        reach = time + half - self.start
        now = block.update(covered, clamp(reach, 0, end - self.start) if between else reach)
        self.length = clamp(time - self.start, 0, end - self.start)
        """How much of it has been flown."""
        self.weight, self.last_weight = now - covered, self.length - covered


class _Reducer(Block):
    def __init__(
        self, tick: Tick, metrics: Mapping[str, Metric], signals: Mapping[str, Signal], rate: Rate
    ) -> None:
        super().__init__(NAME, rate)
        self.slices = Block(f"{NAME}.slices", Rate.SLICE)
        self._time = tick.vehicle.time
        self._sliced_at = self.slices.state("time")
        self.slices.update(self._sliced_at, self._time)
        betweens = dict.fromkeys(metric.between for metric in metrics.values())
        windows = {between: _Window(self, self._time, between) for between in betweens}
        taken = [*tick.vehicle.figures, *(f"mean_{name}" for name in tick.vehicle.averages)]
        for name, metric in metrics.items():
            if name in taken:
                raise name_taken(name)
            signal, window = signals[name], windows[metric.between]
            value = self._reduced(name, metric, signal, window)
            reached = ca.if_else(window.length > 0, value, math.nan)
            self.results[name] = Signal(reached, metric.unit(signal.unit))

    def _reduced(self, name: str, metric: Metric, signal: Signal, window: _Window) -> Expr:
        value, length = signal.value, ca.if_else(window.length > 0, window.length, 1)
        match metric.take:
            case "integral":
                return self._integral(name, value, window)
            case "mean":
                return self._integral(name, value, window) / length
            case "rms":
                return root(ca.fmax(self._integral(name, value**2, window), 0) / length)
            case "max":
                return self._greatest(name, value, window)[1]
            case "min":
                return -self._greatest(name, -value, window)[1]
            case "final":
                return self._latest(name, value, window) if metric.between else value
        with blaming(f"metrics.{name}.band"):
            band = _band(_BAND if metric.band is None else metric.band, signal.unit)
        if not settles_to_last_value(metric):
            return self._to_target(name, value, window, *band)
        if signal.unit == "rad":  # A heading that passes 180° jumps by a turn, but has not moved.
            before = self.state(f"{name}.unwrapped")
            value = self.update(before, nearest_turn(value, before))
        return self._to_last_value(name, value, window, *band)

    def _integral(self, name: str, value: Expr, window: _Window) -> Expr:
        total = self.accumulate(self.state(f"{name}.sum"), window.weight * value)
        return total + ca.if_else(window.last_weight, window.last_weight * value, 0)

    def _greatest(self, name: str, value: Expr, window: _Window) -> tuple[Expr, Expr]:
        """The memory, and the greatest value up to now."""
        most = self.state(f"{name}.most")
        grown = ca.if_else(window.first, value, ca.fmax(most, value))
        return most, self.update(most, ca.if_else(window.closed, most, grown))

    def _latest(self, name: str, value: Expr, window: _Window) -> Expr:
        last = self.state(f"{name}.last")
        return self.update(last, ca.if_else(window.closed, last, value))

    def _to_target(
        self, name: str, error: Expr, window: _Window, width: float, share: float
    ) -> Expr:
        """Interpolate between the last sample outside the band and the one after it."""
        distance = self._latest(name, ca.fabs(error), window)
        band = width + share * self._greatest(name, distance, window)[1] if share else width
        was_outside, *kept = ca.vertsplit(self.state(name, components=("out", "t", "a", "b")))
        outside = distance > band
        new = (
            ca.if_else(outside, self._time, kept[0]),
            ca.if_else(outside, distance, kept[1]),
            ca.if_else(was_outside, distance, kept[2]),
        )
        self.update(column([was_outside, *kept]), column([outside, *new]))
        time, before, after = new
        settled = time + self.period * _crossing(before, after, band) - window.start
        return ca.if_else(outside, math.nan, clamp(settled, 0, window.length))

    def _to_last_value(
        self, name: str, value: Expr, window: _Window, width: float, share: float
    ) -> Expr:
        """The last value is not known ahead, so the extremes of each slice of time are kept."""
        last, extremes = self._latest(name, value, window), []
        for side, sign in (("high", 1), ("low", -1)):
            running, newest = self._greatest(f"{name}.{side}", sign * value, window)
            kept = self.slices.state(f"{name}.{side}", components=map(str, range(SLICES)))
            self.slices.update(column([running, kept]), column([sign * last, running, kept[:-1]]))
            extremes.append(column([newest, kept]) - sign * last)
        period, end = self.slices.period, window.start + window.length
        starts = self._sliced_at - period * column(range(SLICES + 1))
        inside = starts + period > window.start + self.period / 2
        distances = inside * ca.fmax(*extremes)
        band = width + share * ca.mmax(distances)
        edges = ca.vertsplit(clamp(column([end, starts]), window.start, end) - window.start)
        pairs = zip(pairwise(edges), pairwise([0, *distances.nonzeros()]), strict=True)
        settled = ca.SX(0)
        for (stop, start), (later, distance) in reversed(list(pairs)):
            crossing = start + (stop - start) * _crossing(distance, later, band)
            settled = ca.if_else(distance > band, crossing, settled)
        return settled


def _crossing(before: Expr, after: Expr, level: Expr) -> Expr:
    """How far from one sample to the next a falling line passes a level."""
    falls = before > after
    return ca.if_else(falls, (before - level) / ca.if_else(falls, before - after, 1), 0)


def _band(written: object, unit: str) -> tuple[float, float]:
    """A distance, and a share of the greatest distance."""
    if isinstance(written, str) and written.rstrip().endswith("%"):
        return _ROUNDING, Quantity(above=0, at_most=1).read(written)
    return Quantity(unit, above=0).read(written), 0.0


def _sampled(metric: Metric, tick: Tick, at: str) -> Signal:
    """The metric's signal, less its target."""
    signal = signal_named(metric.signal, tick.signals, f"{at}.signal")
    value, target = ca.SX(signal.value), metric.target
    if isinstance(target, str) and target[:1].isalpha():
        other = signal_named(target, tick.signals, f"{at}.target")
        if other.unit != signal.unit:
            units = f"'{other.unit}', but {metric.signal} is in '{signal.unit}'"
            raise InputError(f"{target} is in {units}", f"{at}.target")
        value -= other.value
    elif target is not None:
        with blaming(f"{at}.target"):
            value -= Quantity(signal.unit).read(target)
    if target is not None and signal.unit == "rad":
        value = nearest_turn(value)
    return Signal(ca.fabs(value) if metric.absolute else value, signal.unit)
