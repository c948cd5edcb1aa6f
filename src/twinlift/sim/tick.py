"""Blocks, composed in order into one step of a loop that the kernel compiles."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr, Program, Stage, Struct, column
from twinlift.kernel.block import Block, Ending, Rate, Signal
from twinlift.kernel.program import Updates
from twinlift.plant.vehicle import Vehicle
from twinlift.sim.offsets import as_rounded
from twinlift.sim.origin import RECENTRE, FloatingOrigin
from twinlift.sim.timing import Timing

COMPLETED = Ending("completed", "")
FINISH = "finish"
"""The stage that keeps each run's results, in the step in which it ends or else on request."""
SLICES = 200
"""The most times that a block of `Rate.SLICE` runs."""
_LEAST_SLICE = 40
"""In steps, so that such a block adds little to a short flight."""
_MONITOR_PERIOD = 0.02


class Tick:
    """One step, as a pure function of the memory and of a row from each port.

    Each block becomes a stage. It reads its noise from the port `NAME.noise` and its setpoints
    from `NAME.setpoints`. The memory has the vehicle's states under their own names, and the
    prefixes `command.`, `parameter.`, `signal.`, `result.` and the name of each block.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        parameters: Struct | None = None,
        precision: str = "float64",
        lockstep: bool = True,
    ) -> None:
        """`parameters` are the symbols in the vehicle or in a block that differ from run to run.

        Without `lockstep`, each run has its own time and may be restarted alone. None then halts.
        """
        self.vehicle, self.precision, self.lockstep = vehicle, precision, lockstep
        self.parameters = parameters or Struct()
        self._program = program = Program()
        self.memory = memory = program.memory
        settings = Struct()
        self.step = settings.add("step")
        program.constants(settings)
        program.constants(self.parameters, "parameter.")
        memory.add("count", symbol=vehicle.steps)
        self.ending = program.halt if lockstep else memory.add("ending")
        """The place in `endings` of the way in which a run has ended. It is 0 while it flies."""
        memory.add("time", symbol=vehicle.time)
        memory.include(vehicle.x)
        memory.include(vehicle.u, "command.")

        self.blocks: dict[str, Block] = {}
        self.endings = [COMPLETED]
        self.events = list(vehicle.events)
        """Each block keeps its own events raised in the memory, until they are read."""
        self.results: dict[str, Signal] = {}
        self.signals = {"time": Signal(vehicle.time, "s"), **vehicle.signals}
        for name, command in vehicle.commands.items():
            self.signals[f"command.{name}"] = Signal(command.symbol, command.unit)
        self.guided: dict[str, Expr] = {}
        """The signals of guidance on board. Later blocks take their setpoints from them."""
        self._followed: dict[str, tuple[Expr, Expr]] = {}
        self.hoist = program.hoist
        self._origin: FloatingOrigin | None = None

    def add(self, block: Block) -> None:
        """Run a block after those that were added before it."""
        self.blocks[block.name] = block
        if self.guided and block.setpoints:
            given = column(self.guided[name] for name in block.setpoints)
            self._followed[block.name], block.setpoints = (block.setpoints.symbols, given), Struct()
        self._program.constants(block.gains, f"{block.name}.gain.")
        self._program.constants(block.timing, f"{block.name}.")
        self.memory.include(block.memory, f"{block.name}.")
        updates = self._updates(block)
        values = column(value for _, value in updates)
        results = column(result.value for result in block.results.values())
        values, results, *rows = self.wired(block, [values, results, *block.writes.values()])
        for (name, result), value in zip(block.results.items(), ca.vertsplit(results), strict=True):
            self.results[name] = Signal(value, result.unit)
        if block.rate not in (Rate.START, Rate.STEP, Rate.REQUEST):
            values, *rows = (self.hoist(expression) for expression in (values, *rows))

        streams = {"noise": block.draws, "setpoints": block.setpoints}
        reads = {f"{block.name}.{kind}": row.symbols for kind, row in streams.items() if row}
        changes = [(column(target for target, _ in updates), values)]
        writes = dict(zip(block.writes, rows, strict=True))
        stage = Stage(
            block.name, changes, reads | block.reads, writes, block.call, indices=block.indices
        )
        self._program.stages.append(stage)

    def wired(self, block: Block, expressions: Sequence[Expr]) -> Sequence[Expr]:
        """A block's expressions, with the vehicle's signals in place of what it measures."""
        wanted, guided = self._followed.get(block.name, (column([]), column([])))
        inputs = column([block.measured.symbols, wanted, block.injections.symbols])
        if not inputs.numel():
            return expressions
        readings = self.vehicle.readings(block.measured)
        given = column([readings, guided, *[0] * len(block.injections)])
        return ca.substitute([ca.SX(expression) for expression in expressions], [inputs], [given])

    def _updates(self, block: Block) -> Updates:
        """All that a block changes: its memory, commands, logged signals and the run's ending."""
        updates = dict(block.updates)
        if self.precision == "float32":
            for key, term in block.terms.items():
                total = updates[key][0]
                carry = self.memory.add(f"carry.{block.name}.{total.name()}")
                updates[key], updates[carry.element_hash()] = _kahan_sum(total, carry, term)
        changes = list(updates.values())
        for name, value in block.commands.items():
            changes.append((self.vehicle.u[name], self.vehicle.commands[name].limited(value)))
        for name, signal in block.signals.items():
            self.signals[name] = Signal(self.memory.add(f"signal.{name}"), signal.unit)
            changes.append((self.signals[name].value, signal.value))
        for event in block.events:
            self.events.append(replace(event, active=self.memory.add(f"event.{len(self.events)}")))
            raised = self.events[-1].active
            changes.append((raised, ca.logic_or(raised, event.active)))
        if block.endings:
            code = ca.SX(0)
            for ending, condition in block.endings.items():
                code = ca.if_else(condition, len(self.endings), code)
                self.endings.append(ending)
            changes.append((self.ending, ca.if_else(self.ending, self.ending, code)))
        return changes

    @property
    def starting(self) -> list[str]:
        """The blocks that run once, before the first step."""
        return [name for name, block in self.blocks.items() if block.rate is Rate.START]

    def periods(self, timing: Timing) -> dict[str, int]:
        """The steps between the runs of each stage that recurs."""
        control = timing.periods["control"]
        periods = {RECENTRE: control} if self.precision == "float32" else {}
        by_rate = {Rate.STEP: 1, Rate.CONTROL: control, Rate.LOG: timing.periods["log"]}
        by_rate[Rate.MONITOR] = max(control, int(_MONITOR_PERIOD / timing.step + 1e-6))
        by_rate[Rate.SLICE] = control * math.ceil(
            max(timing.steps / SLICES, _LEAST_SLICE) / control
        )
        for name, block in self.blocks.items():
            if not isinstance(block.rate, Rate):
                # A run that restarts alone is at another point of each clock's period.
                periods[name] = math.gcd(timing.periods[name], 0 if self.lockstep else control)
            elif block.rate in by_rate:
                periods[name] = by_rate[block.rate]
        return periods

    def first_memory(
        self, timing: Timing, start: Mapping[str, float], values: Array | None = None
    ) -> Array:
        """The memory before the first step, with a row for each row of the parameters' `values`.

        Names in `start` that this memory lacks are passed over.
        """
        given, memory = {**start, "step": timing.step}, self.program.memory
        for name, steps in {**self.periods(timing), **timing.periods, **timing.uneven}.items():
            given |= {f"{name}.period_steps": steps, f"{name}.period": steps * timing.step}
        row = memory.pack({name: value for name, value in given.items() if name in memory})
        if values is None:
            return row[None]
        rows = np.tile(row, (len(values), 1))
        rows[:, [memory.index(f"parameter.{key}") for key in self.parameters]] = values
        return rows

    def port_rows(self, block: str, setpoints: Array) -> Array:
        """Rows of a block's setpoints, as the program reads them."""
        return self.origin.split(f"{block}.setpoints", setpoints) if self.origin else setpoints

    @cached_property
    def origin(self) -> FloatingOrigin | None:
        """The floating origin of the finished program, if it is in float32."""
        return self._origin if self.program else None

    @cached_property
    def program(self) -> Program:
        """The finished program. No block may be added afterwards."""
        program, figures = self._program, {"ending": self.ending, "steps": self.vehicle.steps}
        figures |= {name: result.value for name, result in self.results.items()}
        kept, values = self.memory.vector("result", figures), column(figures.values())
        closed = self.memory.add("closed")
        latch = [(kept, ca.if_else(closed, kept, values)), (closed, self.ending != 0)]
        program.stages.append(Stage(FINISH, latch, on_halt=True))
        if self.precision == "float32":
            blocks = self.blocks.values()
            steady = [(b.memory.symbols, *self.wired(b, [b.starts])) for b in blocks]
            self._origin = FloatingOrigin(program, self.vehicle, [(kept, values), *steady])
        return program


def _kahan_sum(total: Expr, carry: Expr, term: Expr) -> Updates:
    """Add a term to a total, and carry forward what rounding drops."""
    term = term + carry
    kept = as_rounded(total + term) - total
    return [(total, total + term), (carry, term - kept)]
