"""A compiled program, and the arrays that it runs on."""

import math
from collections.abc import Mapping
from functools import partial
from weakref import WeakKeyDictionary

import casadi as ca
import numpy as np

from twinlift.kernel import loop
from twinlift.kernel.lowering import Layout, Lowering
from twinlift.kernel.native import NativeLoop, best_lanes
from twinlift.kernel.program import SETUP, Program, ticks
from twinlift.kernel.routine import Routine
from twinlift.kernel.struct import Array

_STEPS_PER_COUNT = 2000
"""Counting each short call would cost more than the call."""


class Machine:
    """Native code for a program. It holds no state, so threads may share it.

    With one lane, memory has the shape `(slots,)` and a port `(rows, width)`. With more, each
    gains a last axis of lanes. A first axis of groups runs many memories in one call; a port
    without it is shared by all groups. A port with no axis of rows uses one row again and again.
    """

    def __init__(self, program: Program, layout: Layout) -> None:
        self.layout, self.slots = layout, program.memory
        self.stages = program.all_stages
        self.widths = {
            name: row.numel()
            for stage in self.stages
            for name, row in {**stage.reads, **stage.writes}.items()
        }
        self.tables = {name for stage in self.stages for name in stage.indices}
        sources = []
        for stage in self.stages:
            function, tables = program.narrow_function(stage), loop.tables_of(program, stage)
            identity = f"{layout} {tables} {function.serialize()}"
            sources.append((identity, partial(_lowered, function, tables, layout)))
        self.native = NativeLoop(partial(loop.assembly, self.stages, layout), sources)

    def prepare(self, periods: Mapping[str, int], steps: float) -> None:
        """Optimise now all that would be optimised in so many steps, which then never wait."""
        self.native.prepare(self.shares(periods), steps)

    def shares(self, periods: Mapping[str, int]) -> list[float]:
        """For each stage, the share of the steps in which it runs."""
        return [1 / (periods.get(stage.name) or math.inf) for stage in self.stages]

    def spread(self, runs: Array) -> Array:
        """Share out a first axis of runs among groups and lanes. The last run fills spare lanes."""
        lanes = self.layout.lanes
        if lanes > 1:
            if spare := -len(runs) % lanes:
                runs = np.concatenate([runs, *[runs[-1:]] * spare])
            runs = np.moveaxis(runs.reshape(len(runs) // lanes, lanes, *runs.shape[1:]), 1, -1)
        return np.array(runs, self.layout.precision, order="C")

    def gather(self, groups: Array, runs: int, dtype: type | None = None) -> Array:
        """The inverse of `spread`. With a `dtype`, it is a copy of that type."""
        if self.layout.lanes == 1:
            return groups.astype(dtype) if dtype else groups
        by_lane = groups.transpose(0, -1, *range(1, groups.ndim - 1))
        copy = by_lane.astype(dtype or groups.dtype, order="C")
        return copy.reshape(-1, *by_lane.shape[2:])[:runs]

    def shared(self, rows: Array) -> Array:
        """The rows of a port that every run reads alike."""
        return self.spread(rows[None])[0]

    def table(self, port: str, rows: Array) -> Array:
        """What a port that is read by index must be bound to. All runs share it."""
        if rows.ndim != 2 or not len(rows) or rows.shape[1] != self.widths[port]:
            raise ValueError(f"expected rows of {self.widths[port]}, not {rows.shape}")
        return np.append(len(rows) - 1, rows).astype(self.layout.precision)

    def blank(self, port: str, groups: int, *rows: int) -> Array:
        """Zeros for a port, with a row or some `rows` for each group."""
        lanes = [self.layout.lanes] if self.layout.lanes > 1 else []
        return np.zeros((groups, *rows, self.widths[port], *lanes), self.layout.precision)

    def set_up(self, memory: Array) -> None:
        """Derive again what follows from the constants, after a change to them."""
        self.bind(memory, {SETUP: 1})(0, 1)

    def bind(
        self,
        memory: Array,
        periods: Mapping[str, int],
        ports: Mapping[str, Array | int] | None = None,
    ) -> "Runner":
        """Prepare to run the stages in `periods`, each at every multiple of its period in steps.

        A port takes an array, or the address of memory or code that the caller keeps alive.
        """
        return Runner(self, memory, periods, ports or {})


def _lowered(
    function: ca.Function, tables: Mapping[int, int], layout: Layout, fuses: bool
) -> Routine:
    return Lowering(layout, fuses).routine(function, scatter=True, tables=tables)


class Runner:
    """A machine bound to its arrays. Every call starts at the first row of each port."""

    def __init__(
        self,
        machine: Machine,
        memory: Array,
        periods: Mapping[str, int],
        ports: Mapping[str, Array | int],
    ) -> None:
        if unknown := set(periods) - {stage.name for stage in machine.stages}:
            raise ValueError(f"no stage is named {sorted(unknown)}")
        self._machine, self._arrays = machine, (memory, dict(ports))
        (groups,), (stride,) = self._outer_axes(memory, len(machine.slots), axes=1)
        block = [0, 0, groups, memory.ctypes.data, stride, machine.native.pool_address]
        block += [periods.get(stage.name, 0) for stage in machine.stages]
        users = {
            name: periods[stage.name]
            for stage in machine.stages
            if periods.get(stage.name)
            for name in loop.ports_of([stage])
        }
        self._capacities: list[tuple[int, int]] = []
        for name in loop.ports_of(machine.stages):
            port = ports[name] if name in users else 0
            if name in machine.tables and not isinstance(port, int):
                if port.dtype != machine.layout.precision or port.ndim != 1:
                    raise ValueError(f"port '{name}' takes the result of `Machine.table`")
                port = port.ctypes.data
            if isinstance(port, int):
                block += [port, 0, 0]
                continue
            (count, rows), (group_stride, row_stride) = self._outer_axes(
                port, machine.widths[name], axes=2
            )
            if group_stride and count < groups:
                raise ValueError(f"port '{name}' has too few groups")
            if row_stride:
                self._capacities.append((rows, users[name]))
            block += [port.ctypes.data, row_stride, group_stride]
        self._block = np.array(block, dtype=np.int64)
        self._words, self._address = self._block.data, self._block.ctypes.data
        self._call, self._groups = machine.native.call, groups
        self._shares = machine.shares(periods)
        self._uncounted, self._most_uncounted = 0, _STEPS_PER_COUNT / max(groups, 1)

    def _outer_axes(self, array: Array, width: int, axes: int) -> tuple[list[int], list[int]]:
        """Sizes and strides of the axes around a packed row; one that is absent has no stride."""
        layout = self._machine.layout
        row = (width, layout.lanes) if layout.lanes > 1 else (width,)
        outer = array.ndim - len(row)
        if not 0 <= outer <= axes or array.shape[outer:] != row or array.dtype != layout.precision:
            raise ValueError(f"expected {layout.precision} rows of {row}, not {array.shape}")
        if array.size and not array[(0,) * outer].flags.c_contiguous:
            raise ValueError("a row must be contiguous")
        absent = axes - outer
        return [*[1] * absent, *array.shape[:outer]], [*[0] * absent, *array.strides[:outer]]

    def __call__(self, first: int, steps: int) -> int:
        """Run from step number `first`; return how many steps ran before a halt."""
        for rows, period in self._capacities:
            if len(ticks(first, steps, period)) > rows:
                raise ValueError("a port has too few rows for these steps")
        self._words[0], self._words[1] = first, steps
        self._uncounted += steps
        if self._uncounted < self._most_uncounted:
            return self._call(self._address)
        native, work = self._machine.native, self._uncounted * self._groups
        if native.prepare(self._shares, work):
            self._most_uncounted = math.inf
        done = self._call(self._address)
        native.count(self._shares, work - (steps - done) * self._groups)
        self._uncounted = 0
        return done


_machines: WeakKeyDictionary[Program, dict[Layout, Machine]] = WeakKeyDictionary()


def compiled(program: Program, lanes: int | None = 1, precision: str = "float64") -> Machine:
    """Native code for this CPU. The program must not change afterwards.

    With `lanes=None` it takes as many runs at once as suit this CPU.
    """
    layout = Layout(lanes or best_lanes(precision), precision)
    known = _machines.setdefault(program, {})
    if layout not in known:
        known[layout] = Machine(program, layout)
    return known[layout]
