"""A floating origin, which keeps positions precise in float32 however far a vehicle is or goes.

Each run has an origin at whole metres, which follows its vehicle. Every position in the loop's
memory is kept as an offset from it.
"""

from collections.abc import Iterator
from dataclasses import replace

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr, Program, Stage, column
from twinlift.kernel.machine import Machine
from twinlift.kernel.program import Updates
from twinlift.plant.equilibrium import POSITION
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED
from twinlift.sim.offsets import Offset, Offsets

RECENTRE = "recentre"
"""The stage that moves the origin. It changes no position, so it may run at any period."""


class FloatingOrigin:
    """Rewrites a finished program. Its results change only in their rounding."""

    def __init__(self, program: Program, vehicle: Vehicle, steady: Updates) -> None:
        """`steady` gives symbols of the memory with their values in a steady flight."""
        self._place = column(vehicle.x[name] for name in vehicle.place)
        found = list(_positions(program, vehicle, [(self._place, self._place), *steady]))
        origin = program.memory.vector("origin", NED)
        self._origin_slots = [program.slot_of(symbol) for symbol in origin.nonzeros()]
        self.slots = {program.slot_of(symbol): self._origin_slots[axis] for symbol, axis in found}
        """For each slot that holds a position, the slot of its origin."""
        self._columns: dict[str, list[int]] = {}

        offsets = Offsets(origin)
        for symbol, axis in found:
            offsets.declare(symbol, Offset.along(axis, symbol))
        program.stages = [self._rewritten(stage, offsets) for stage in program.stages]
        # A run that has halted keeps its origin, and with it the figures of its last step.
        shift = ca.if_else(program.halt, ca.SX.zeros(3), ca.floor(self._place + 0.5))
        moves = [(symbol, symbol - shift[axis]) for symbol, axis in found]
        program.stages.append(Stage(RECENTRE, [(origin, origin + shift), *moves]))

    def _rewritten(self, stage: Stage, offsets: Offsets) -> Stage:
        """A position in a port comes as its fraction, and its whole metres in a further column."""
        reads = dict(stage.reads)
        for port, row in stage.reads.items():
            self._columns[port] = []
            for index, symbol in enumerate(row.nonzeros()):
                if symbol.name() in POSITION:
                    axis, whole = POSITION.index(symbol.name()), ca.SX.sym("whole")
                    near = symbol + (whole - offsets.origin[axis])
                    offsets.declare(symbol, Offset.along(axis, near))
                    reads[port] = column([reads[port], whole])
                    self._columns[port].append(index)
        targets, values = (column(half) for half in zip(*stage.updates, strict=True))
        values, *rows = offsets.rewritten([ca.densify(values), *stage.writes.values()], targets)
        writes = dict(zip(stage.writes, rows, strict=True))
        return replace(stage, updates=[(targets, values)], reads=reads, writes=writes)

    def split(self, port: str, rows: Array) -> Array:
        """The rows of a port of setpoints, as the program reads them."""
        columns = self._columns[port]
        whole = np.round(rows[..., columns])
        rows = np.concatenate([rows, whole], axis=-1)
        rows[..., columns] -= whole
        return rows

    def begin(self, machine: Machine, memory: Array, places: Array) -> None:
        """Put each run at its place, given in float64, while the origin is still zero."""
        whole = np.round(places)
        memory[:, self._origin_slots] = machine.spread(whole)
        memory[:, list(self.slots)] -= memory[:, list(self.slots.values())]
        slots = [machine.slots.index(symbol.name()) for symbol in self._place.nonzeros()]
        memory[:, slots] = machine.spread(places - whole)


def _positions(program: Program, vehicle: Vehicle, steady: Updates) -> Iterator[tuple[Expr, int]]:
    """The memory that follows the vehicle's position or a wanted one, metre for metre.

    Each symbol comes with its axis. A miss would only cost precision.
    """
    symbols, values = (column(half) for half in zip(*steady, strict=True))
    axes = {vehicle.x[name].element_hash(): axis for axis, name in enumerate(vehicle.place)}
    inputs = ca.symvar(values := vehicle.ideal(values))
    axes |= {s.element_hash(): POSITION.index(s.name()) for s in inputs if s.name() in POSITION}
    inputs = [symbol for symbol in inputs if symbol.element_hash() in axes]
    jacobian = ca.jacobian(values, column(inputs))
    for row, index in zip(*jacobian.sparsity().get_triplet(), strict=True):
        if jacobian[row, index].is_one() and jacobian[row, :].nnz() == 1:
            yield symbols[row], axes[inputs[index].element_hash()]
    for axis, name in enumerate(POSITION):
        slots = (f"signal.{kind}.{name}" for kind in ("wanted", "estimated"))
        yield from ((program.memory[slot], axis) for slot in slots if slot in program.memory)
