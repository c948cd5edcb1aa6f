"""A stepping loop, described as stages that update one named memory at their own rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import casadi as ca

from twinlift.kernel.struct import Array, Expr, Struct, column

SETUP = "setup"

Updates = Sequence[tuple[Expr, Expr]]


@dataclass(frozen=True)
class Stage:
    """One piece of the loop's body. All its values are computed before any is stored.

    A port is an array that the caller binds. Each time the stage runs, it reads or writes one row
    of each of its ports and moves on to the next row.
    """

    name: str
    updates: Updates = ()
    """Symbols of the memory, and their new values."""
    reads: Mapping[str, Expr] = field(default_factory=dict)
    """For each port, the symbols that stand for its row."""
    writes: Mapping[str, Expr] = field(default_factory=dict)
    """For each port, the values of its row. Structural zeros leave their place untouched."""
    call: Sequence[str] = ()
    """Ports bound to the address of a C function and to its pointer arguments. It runs last."""
    on_halt: bool = False
    """Whether it is also due in a step in which an earlier stage has halted a lane."""
    indices: Mapping[str, Expr] = field(default_factory=dict)
    """The ports of `reads` that are tables, each with the symbol of the memory that picks its row.

    Each lane reads its own row. An index outside the table gives the nearest row.
    """

    def __post_init__(self) -> None:
        if self.on_halt and (self.reads or self.writes or self.call):
            raise ValueError("a stage that runs on a halt can have no ports")


class Program:
    """Stages over a memory. The loop ends early once `halt` is non-zero in every lane."""

    def __init__(self) -> None:
        self.memory = Struct()
        self.halt = self.memory.add("halt")
        self.stages: list[Stage] = []
        self._constants: list[Expr] = []
        self.derived: list[tuple[Expr, Expr]] = []
        """The updates of the set-up stage."""

    def constants(self, struct: Struct, prefix: str = "") -> None:
        """Add memory that differs from run to run, and that no stage changes."""
        self.memory.include(struct, prefix)
        self._constants.append(struct.symbols)

    def hoist(self, expression: Expr) -> Expr:
        """Move whatever depends on constants alone to the set-up stage, which runs once."""
        constants = column(self._constants)
        if constants.is_empty() or expression.is_empty():
            return expression
        expression, symbols, values = ca.extract_parametric(expression, constants)
        for symbol, value in zip(symbols, values, strict=True):
            self.memory.add(f"derived.{len(self.derived)}", symbol=symbol)
            self.derived.append((symbol, value))
        return expression

    @property
    def all_stages(self) -> list[Stage]:
        return [Stage(SETUP, self.derived), *self.stages]

    @cached_property
    def functions(self) -> list[tuple[Stage, ca.Function]]:
        """Each stage as `(memory, reads...) -> (changes to memory, writes...)`, set-up first."""
        memory = self.memory.symbols
        return [
            (stage, _function(stage, memory, *self._changes(stage))) for stage in self.all_stages
        ]

    def narrow_function(self, stage: Stage) -> ca.Function:
        """The same, with a sparse memory that ends at the last slot which the stage uses.

        So it is the same function in all programs that differ only in later stages.
        """
        slots, values = self._changes(stage)
        symbols = ca.symvar(ca.veccat(values, *stage.writes.values()))
        read = {self._slots.get(symbol.element_hash(), -1): symbol for symbol in symbols}
        rows = sorted(read.keys() - {-1})
        pattern = ca.Sparsity(max([0, *rows, *slots]) + 1, 1, [0, len(rows)], rows)
        return _function(stage, ca.SX(pattern, column(map(read.get, rows))), slots, values)

    def _changes(self, stage: Stage) -> tuple[list[int], Expr]:
        """The slots that a stage changes, and their new values."""
        targets = column(target for target, _ in stage.updates).nonzeros()
        values = ca.densify(column(value for _, value in stage.updates))
        return [*map(self.slot_of, targets)], values

    def slot_of(self, symbol: Expr) -> int:
        """No memory may be added afterwards."""
        return self._slots[symbol.element_hash()]

    @cached_property
    def _slots(self) -> dict[int, int]:
        return {s.element_hash(): row for row, s in enumerate(self.memory.symbols.nonzeros())}

    def interpret(self, memory: Array, names: Sequence[str], ports: dict[str, Array]) -> None:
        """Run some stages in turn without compiling. A row that is not in `ports` holds ones."""
        functions = {stage.name: (stage, function) for stage, function in self.functions}
        for stage, function in map(functions.__getitem__, names):
            rows = {p: ports.get(p, ca.DM.ones(row.numel())) for p, row in stage.reads.items()}
            for port in stage.indices.keys() & ports.keys():
                index = memory[self.slot_of(stage.indices[port])]
                rows[port] = ports[port].take(int(index), axis=0, mode="clip")
            changes, *written = function.call([ca.DM(row) for row in (memory, *rows.values())])
            memory[changes.sparsity().row()] = changes.nonzeros()
            ports |= {n: row.full().ravel() for n, row in zip(stage.writes, written, strict=True)}


def _function(stage: Stage, memory: Expr, slots: list[int], values: Expr) -> ca.Function:
    changes = ca.SX(memory.size1(), 1)
    if slots:
        changes[slots] = values
    inputs, outputs = [memory, *stage.reads.values()], [changes, *stage.writes.values()]
    return ca.Function("stage", inputs, outputs)


def ticks(first: int, steps: int, period: int) -> range:
    """The step numbers at which a stage of this period runs, in one call."""
    return range(-(-first // period) * period, first + steps, period)
