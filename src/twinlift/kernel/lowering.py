"""Lower a CasADi function to LLVM assembly, one instruction for each of CasADi's.

Every rounding is settled here, fused multiply-adds and reciprocals too. LLVM is allowed no change
of its own, so a routine gives the same results whether or not it is optimised.
"""

import math
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from operator import itemgetter
from typing import Any

import casadi as ca
import numpy as np

from twinlift.kernel.instructions import (
    PIECE,
    RESULT,
    SCRATCH,
    Instruction,
    instructions_of,
    pieces_of,
)
from twinlift.kernel.routine import Routine, call
from twinlift.kernel.subroutine import GATED
from twinlift.kernel.trigonometry import sine_and_cosine

_PLAIN = (0, 1)
"""These stay in the code, where LLVM can make use of them."""
_GATED_SHARE = 0.1
"""How often gated work is taken to be due."""
_WORTH_A_RECIPROCAL = 3
"""So many divisions by one value become multiplications."""
_SUMS, _PRODUCTS = {ca.OP_ADD, ca.OP_SUB}, {ca.OP_MUL, ca.OP_SQ}
_ARITHMETIC = {ca.OP_ADD: "fadd", ca.OP_SUB: "fsub", ca.OP_MUL: "fmul", ca.OP_DIV: "fdiv"}
_COMPARISONS = {ca.OP_LT: "olt", ca.OP_LE: "ole", ca.OP_EQ: "oeq", ca.OP_NE: "une"}
_LOGIC = {ca.OP_AND: "and", ca.OP_OR: "or"}
_INTRINSICS = {ca.OP_FMIN: "minnum", ca.OP_FMAX: "maxnum"} | {
    getattr(ca, f"OP_{name.upper()}"): name
    for name in ("sqrt", "fabs", "floor", "ceil", "copysign")
}
_LIBM = {ca.OP_CONSTPOW: "pow"} | {
    getattr(ca, f"OP_{name.upper()}"): name
    for name in (
        *("exp", "expm1", "log", "log1p", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh"),
        *("tanh", "asinh", "acosh", "atanh", "erf", "fmod", "remainder", "hypot", "pow"),
    )
}


@dataclass(frozen=True)
class Layout:
    """How one scalar of a graph is held: as `lanes` numbers, one for each independent run."""

    lanes: int = 1
    precision: str = "float64"

    @property
    def scalar(self) -> str:
        return {"float64": "double", "float32": "float"}[self.precision]

    @property
    def itemsize(self) -> int:
        return np.dtype(self.precision).itemsize

    def vector(self, element: str) -> str:
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def constant(self, value: float) -> str:
        """The value must be exact in this precision."""
        text = "0x" + struct.pack(">d", value).hex()
        return text if self.lanes == 1 else f"splat ({self.scalar} {text})"


class Lowering:
    """Makes the routines of one stage."""

    def __init__(self, layout: Layout, fuses: bool) -> None:
        """`fuses` says whether the processor has a fused multiply-add."""
        self.layout, self.fuses = layout, fuses
        self._callees: dict[int, Routine] = {}

    def routine(
        self, function: ca.Function, scatter: bool = False, tables: Mapping[int, int] = {}
    ) -> Routine:
        """`void run(pool, inputs..., outputs...)`, over pointers.

        All inputs are read before any output is written, so the two may share memory. With
        `scatter`, a sparse output leaves untouched the rows that it lacks, and the first output is
        the memory of the first input, which may be sparse too. `tables` gives the inputs that are
        rows of a table, each with the row of the first input that holds its index.
        """
        rows = [function.sparsity_out(i).row() for i in range(function.n_out())]
        slots = function.sparsity_in(0).row() if scatter else []
        pointers = [f"ptr %in{i}" for i in range(function.n_in())]
        pointers += [f"ptr %out{i}" for i in range(function.n_out())]

        def lowered(instructions: list[Instruction], pointers: list[str]) -> Routine:
            body = _Body(self)

            def read(i: int, k: int) -> str:
                if i in tables:
                    index = body.load("%in0", tables[i])
                    return body.look_up(f"%in{i}", index, function.nnz_in(i), k)
                if scatter and i == 0:
                    return body.load("%in0", slots[k])
                return body.load("%scratch" if i == SCRATCH else f"%in{i}", k)

            results = body.walk(instructions, read)
            if scatter and results:
                changes = {row: results.pop((0, k)) for k, row in enumerate(rows[0])}
                for row, value in body.store_when_due(changes).items():
                    body.store(value, "%out0", row)
            for (i, k), value in results.items():
                body.store(value, f"%out{i}", rows[i][k] if scatter else k)
            return body.routine(pointers)

        instructions = instructions_of(function)
        # Between pieces, the arguments and results of gated work would be copied in every run.
        gates = any(op == ca.OP_CALL and detail.name() == GATED for op, _, detail in instructions)
        if gates or len(instructions) < 2 * PIECE:
            return lowered(instructions, pointers)
        pieces, scratch = pieces_of(instructions)
        whole = _Body(self)
        whole.allocate("%scratch", scratch)
        for piece in pieces:
            callee = lowered(piece, [*pointers, "ptr noalias %scratch"])
            whole.call(callee, [*pointers, "ptr %scratch"])
        return whole.routine(pointers)

    def callee(self, function: ca.Function) -> Routine:
        if hash(function) not in self._callees:
            known = _lowered(sha256(function.serialize().encode()).digest())
            if (form := (self.layout, self.fuses)) not in known:
                known[form] = self.routine(function)
            self._callees[hash(function)] = known[form]
        return self._callees[hash(function)]


@lru_cache(maxsize=128)
def _lowered(digest: bytes) -> dict[tuple[Layout, bool], Routine]:
    """Most edits of a scenario leave its long subroutines as they were."""
    return {}


@lru_cache
def _sine_and_cosine(precision: str) -> list[list[Instruction]]:
    return [instructions_of(function) for function in sine_and_cosine(precision)]


@lru_cache
def _declaration(name: str, kind: str, operands: int) -> str:
    # LLVM must not put another function in the place of one, such as a square root for pow.
    traits = "" if name.startswith("llvm.") else "nobuiltin nounwind willreturn memory(none)"
    return f"declare {kind} @{name}({', '.join([kind] * operands)}) {traits}"


_Product = tuple[str, str]
"""Two factors that wait for their only use. If that is a sum, it fuses them."""


class _Body:
    """The straight-line code of one function."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.layout = lowering, lowering.layout
        self.real = self.layout.vector(self.layout.scalar)
        self.bit = self.layout.vector("i1")
        self.zero, self.one, self.two = map(self.layout.constant, (0, 1, 2))
        self._size, self._row = self.layout.itemsize, self.layout.lanes * self.layout.itemsize
        self.stack: list[str] = []
        self.lines: list[str] = []
        self.declarations = {_declaration("llvm.fma", self.real, 3)}
        self.pooled: dict[float, int] = {}
        """Each number's row in the pool. So graphs that differ only in numbers share their code."""
        self.callees: list[tuple[Routine, float]] = []
        self._emitted: dict[str, str] = {}
        self._truths: dict[str, str] = {}
        self._loads: dict[str, tuple[str, int]] = {}
        self._choices: dict[str, tuple[str, str, str]] = {}
        self._masks: dict[str, tuple[str, str]] = {}
        self._negations: dict[str, str] = {}
        self._values: dict[str, float] = {}

    def routine(self, pointers: Sequence[str]) -> Routine:
        header = f"define void @run(ptr noalias %pool, {', '.join(pointers)}) nounwind {{"
        lines = [*sorted(self.declarations), header, *self.stack, *self.lines, "ret void", "}"]
        with np.errstate(over="ignore"):
            numbers = np.array(list(self.pooled), self.layout.precision).repeat(self.layout.lanes)
        return Routine("\n".join(lines), numbers.tobytes(), self.callees)

    def allocate(self, name: str, rows: int) -> None:
        self.stack.append(f"{name} = alloca [{rows * self._row} x i8], align 16")

    def call(self, callee: Routine, arguments: Sequence[str], share: float = 1.0) -> None:
        self.lines += call(len(self.callees), arguments)
        self.callees.append((callee, share))

    def emit(self, instruction: str) -> str:
        if not (name := self._emitted.get(instruction)):
            # LLVM reads numbers more quickly than names. The first block has the number 0.
            self._emitted[instruction] = name = f"%{len(self._emitted) + 1}"
            self.lines.append(f"{name} = {instruction}")
        return name

    def _address(self, base: str, row: int) -> str:
        address = self.emit(f"getelementptr i8, ptr {base}, i64 {row * self._row}")
        return f"ptr {address}, align {self._size}"

    def load(self, base: str, row: int) -> str:
        name = self.emit(f"load {self.real}, {self._address(base, row)}")
        self._loads[name] = base, row
        return name

    def _reloaded(self, value: str) -> str:
        """A loaded value, read again here. It then needs no register on the way to a branch."""
        if value not in self._loads:
            return value
        name = f"%again{len(self.lines)}"
        self.lines.append(f"{name} = load {self.real}, {self._address(*self._loads[value])}")
        return name

    def store_when_due(self, changes: Mapping[int, str]) -> dict[int, str]:
        """Update the rows of the memory that only gated work changes. Returns the other changes."""
        gated, others = defaultdict(list), {}
        for row, value in changes.items():
            truth, new, old = self._choices.get(value, ("", "", ""))
            from_call = self._loads.get(new, ("",))[0].startswith("%call")
            if from_call and self._loads.get(old) == ("%in0", row):
                gated[truth].append((row, new, old))
            else:
                others[row] = value
        for index, (truth, rows) in enumerate(gated.items()):
            self._skip_unless(truth, label := f"keep{index}")
            for row, *both in rows:
                self.store(self._select(truth, *map(self._reloaded, both)), "%out0", row)
            self.lines += [f"br label %{label}.end", f"{label}.end:"]
        return others

    def look_up(self, table: str, index: str, width: int, place: int) -> str:
        """For each lane, a cell of the row at its index. The last row's index precedes the rows."""
        scalar, real, lanes = self.layout.scalar, self.real, self.layout.lanes
        last, result = self.emit(f"load {scalar}, ptr {table}"), "poison"
        for lane in range(lanes):
            row = self.emit(f"extractelement {real} {index}, i32 {lane}") if lanes > 1 else index
            for test, bound in (("ogt", "0.0"), ("olt", last)):  # NaN fails the first test.
                inside = self.emit(f"fcmp {test} {scalar} {row}, {bound}")
                row = self.emit(f"select i1 {inside}, {scalar} {row}, {scalar} {bound}")
            row = self.emit(f"fptosi {scalar} {row} to i64")
            cell = f"[{width} x {scalar}], ptr {table}, i64 {row}, i64 {place + 1}"
            value = self.emit(f"load {scalar}, ptr {self.emit(f'getelementptr {cell}')}")
            if lanes == 1:
                return value
            result = self.emit(f"insertelement {real} {result}, {scalar} {value}, i32 {lane}")
        return result

    def _constant(self, value: float) -> str:
        if value in _PLAIN or math.isnan(value):
            return self.layout.constant(value if value in _PLAIN else math.nan)
        address = self._address("%pool", self.pooled.setdefault(value, len(self.pooled)))
        name = self.emit(f"load {self.real}, {address}, !invariant.load !{{}}")
        self._values[name] = value
        return name

    def store(self, value: str, base: str, row: int) -> None:
        self.lines.append(f"store {self.real} {value}, {self._address(base, row)}")

    def walk(
        self, instructions: list[Instruction], read: Callable[..., str]
    ) -> dict[tuple[int, int], str]:
        """Emit a function's instructions; return its values by output and nonzero."""
        uses = Counter(chain.from_iterable(map(itemgetter(1), instructions)))
        divisors = Counter(sources[1] for op, sources, _ in instructions if op == ca.OP_DIV)
        values: list[Any] = []
        results = {}
        value: str | _Product
        held, rounded, fuses = values.__getitem__, self._rounded, self.lowering.fuses
        for op, sources, detail in instructions:
            if op in _SUMS:
                value = self._sum(op, values[sources[0]], values[sources[1]])
            elif op in _PRODUCTS:
                value = rounded(values[sources[0]]), rounded(values[sources[-1]])
            elif op == ca.OP_CONST:
                value = self._constant(detail)
            elif op == ca.OP_INPUT:
                value = read(*detail)
            else:
                operands = [*map(rounded, map(held, sources))]
                if op == ca.OP_TWICE:
                    value = operands[0], self.two
                elif op == ca.OP_DIV:
                    value = self._quotient(operands[0], operands[1], divisors[sources[1]])
                elif op == ca.OP_OUTPUT and detail[0] == SCRATCH:
                    self.store(value := operands[0], "%scratch", detail[1])
                elif op == ca.OP_OUTPUT:
                    value = results[detail[0], detail[1]] = operands[0]
                elif op == ca.OP_CALL:
                    value = self._call(detail, operands)
                elif op == RESULT:
                    value = self.load(operands[0], detail) if uses[len(values)] else ""
                else:
                    value = self._operation(op, *operands)
            if isinstance(value, tuple) and (uses[len(values)] > 1 or not fuses):
                value = rounded(value)
            values.append(value)
        return results

    def _rounded(self, value: str | _Product) -> str:
        if isinstance(value, str):
            return value
        return self.emit(f"fmul {self.real} {value[0]}, {value[1]}")

    def _quotient(self, a: str, b: str, divisions: int) -> str | _Product:
        if self._values.get(b):
            return a, self._constant(1 / self._values[b])
        if divisions >= _WORTH_A_RECIPROCAL:
            return a, self._operation(ca.OP_INV, b)
        return self._operation(ca.OP_DIV, a, b)

    def _sum(self, op: int, a: str | _Product, b: str | _Product) -> str:
        # Arm's vectors can subtract a product, but need one more instruction to subtract from one.
        if not isinstance(b, str):
            return self._fused(self._signed(op, b[0]), b[1], self._rounded(a))
        if not isinstance(a, str):
            return self._fused(a[0], a[1], self._signed(op, b))
        return (op == ca.OP_ADD and self._either(a, b)) or self._operation(op, a, b)

    def _signed(self, op: int, value: str) -> str:
        return value if op == ca.OP_ADD else self._operation(ca.OP_NEG, value)

    def _fused(self, a: str, b: str, term: str) -> str:
        real = self.real
        return self.emit(f"call {real} @llvm.fma({real} {a}, {real} {b}, {real} {term})")

    def _call(self, function: ca.Function, values: list[str]) -> str:
        """Call with arguments and results on the stack; return the address of the results."""
        pointers, bases = [], []
        for label, sizes in (
            ("in", [function.nnz_in(i) for i in range(function.n_in())]),
            ("out", [function.nnz_out(i) for i in range(function.n_out())]),
        ):
            base = f"%call{len(self.stack)}{label}"
            self.allocate(base, sum(sizes))
            pointers += [self._address(base, sum(sizes[:i])) for i in range(len(sizes))]
            bases.append(base)
        if skips := function.name() == GATED:
            self._skip_unless(self._truth(values[0]), base[1:])
        for row, value in enumerate(values):
            self.store(self._reloaded(value) if skips else value, bases[0], row)
        arguments = [pointer.partition(",")[0] for pointer in pointers]
        self.call(self.lowering.callee(function), arguments, _GATED_SHARE if skips else 1.0)
        if skips:
            self.lines += [f"br label {base}.end", f"{base[1:]}.end:"]
        return base

    def _skip_unless(self, truth: str, label: str) -> None:
        """Jump to `LABEL.end` if the condition is false in every lane."""
        mask = f"i{self.layout.lanes}"
        bits = self.emit(f"bitcast {self.bit} {truth} to {mask}")
        due = self.emit(f"icmp ne {mask} {bits}, 0")
        self.lines += [f"br i1 {due}, label %{label}.due, label %{label}.end", f"{label}.due:"]

    def _truth(self, value: str) -> str:
        return self._truths.get(value) or self.emit(f"fcmp une {self.real} {value}, {self.zero}")

    def _select(self, truth: str, yes: str, no: str) -> str:
        name = self.emit(f"select {self.bit} {truth}, {self.real} {yes}, {self.real} {no}")
        self._choices[name] = truth, yes, no
        return name

    def _number(self, truth: str) -> str:
        value = self._select(truth, self.one, self.zero)
        self._truths[value] = truth
        return value

    def _either(self, a: str, b: str) -> str | None:
        """CasADi writes `if_else` as a sum of two masked values; that is one select."""
        if a in self._masks and b in self._masks:
            for (truth, yes), (other, no) in (
                (self._masks[a], self._masks[b]),
                (self._masks[b], self._masks[a]),
            ):
                if self._negations.get(other) == truth:
                    return self._select(truth, yes, no)
        return None

    def _operation(self, op: int, *operands: str) -> str:
        a, b, real = operands[0], operands[-1], self.real
        if op in _ARITHMETIC:
            return self.emit(f"{_ARITHMETIC[op]} {real} {a}, {b}")
        if op in _COMPARISONS:
            return self._number(self.emit(f"fcmp {_COMPARISONS[op]} {real} {a}, {b}"))
        if op in _LOGIC:
            both = f"{self._truth(a)}, {self._truth(b)}"
            return self._number(self.emit(f"{_LOGIC[op]} {self.bit} {both}"))
        if op in _INTRINSICS:
            return self._external(f"llvm.{_INTRINSICS[op]}", real, operands)
        if op in _LIBM:
            return self._lane_by_lane(_LIBM[op], operands)
        match op:
            case ca.OP_ASSIGN:
                return a
            case ca.OP_NEG:
                return self.emit(f"fneg {real} {a}")
            case ca.OP_INV:
                return self._operation(ca.OP_DIV, self.one, a)
            case ca.OP_SIN | ca.OP_COS:
                series = _sine_and_cosine(self.layout.precision)[op == ca.OP_COS]
                return self.walk(series, lambda *_: a)[0, 0]
            case ca.OP_SIGN:
                unit = self._operation(ca.OP_COPYSIGN, self.one, a)
                return self._select(self.emit(f"fcmp one {real} {a}, {self.zero}"), unit, a)
            case ca.OP_NOT:
                true = "true" if self.layout.lanes == 1 else "splat (i1 true)"
                negation = self.emit(f"xor {self.bit} {self._truth(a)}, {true}")
                self._negations[negation] = self._truth(a)
                return self._number(negation)
            case ca.OP_IF_ELSE_ZERO:
                value = self._select(self._truth(a), b, self.zero)
                self._masks[value] = (self._truth(a), b)
                return value
        name = next(n for n in dir(ca) if n.startswith("OP_") and getattr(ca, n) == op)
        raise NotImplementedError(f"CasADi's {name} cannot be compiled")

    def _external(self, name: str, kind: str, operands: tuple[str, ...]) -> str:
        self.declarations.add(_declaration(name, kind, len(operands)))
        return self.emit(f"call {kind} @{name}({kind} {f', {kind} '.join(operands)})")

    def _lane_by_lane(self, name: str, operands: tuple[str, ...]) -> str:
        scalar, real = self.layout.scalar, self.real
        name += "f" if scalar == "float" else ""
        if self.layout.lanes == 1:
            return self._external(name, scalar, operands)
        result = "poison"
        for lane in range(self.layout.lanes):
            parts = tuple(self.emit(f"extractelement {real} {x}, i32 {lane}") for x in operands)
            value = self._external(name, scalar, parts)
            result = self.emit(f"insertelement {real} {result}, {scalar} {value}, i32 {lane}")
        return result
