"""A CasADi function as a list of instructions, and a long list as short pieces."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise, repeat
from typing import Any, NamedTuple

import casadi as ca

from twinlift.kernel.arithmetic import unwrapped
from twinlift.kernel.struct import Expr, column

PIECE = 4000
"""The time that LLVM takes to optimise straight code grows with the square of its length."""
SCRATCH = -1
"""The input and output through which a piece passes values to later ones."""
_COMMUTING = (ca.OP_ADD, ca.OP_MUL)
_LEAVES = (ca.OP_CONST, ca.OP_INPUT)
_SPECIAL = {*_LEAVES, ca.OP_OUTPUT, ca.OP_CALL}


class Instruction(NamedTuple):
    op: int
    sources: Sequence[int]
    """The values that it uses, each by the place of the instruction that makes it."""
    detail: Any


_instruction = partial(tuple.__new__, Instruction)
"""Makes one from a tuple, three times as quickly as the class does."""

RESULT = -1
"""The operation that takes one result of a call."""


def instructions_of(function: ca.Function) -> list[Instruction]:
    """CasADi's instructions, which reuse registers, with each value computed and assigned once."""
    places: dict[tuple[Any, ...], int] = {}
    made: list[Instruction] = []

    def place(op: int, sources: tuple[int, ...], detail: Any = None) -> int:
        key = parts = op, sources, detail
        if op in _COMMUTING and sources[0] > sources[1]:
            key = op, sources[::-1], detail
        if (known := places.setdefault(key, len(made))) == len(made):
            made.append(_instruction(parts))
        return known

    work: dict[int, int] = {}
    callees = {hash(callee): callee for callee in function.find_functions(0)}
    nodes = function.instructions_sx() if callees else ()
    held = work.__getitem__
    for k, op, inputs, targets in _rows(function):
        if op not in _SPECIAL:
            work[targets[0]] = place(op, tuple(map(held, inputs)))
        elif op == ca.OP_CONST:
            work[targets[0]] = place(op, (), function.instruction_constant(k))
        elif op == ca.OP_INPUT:
            work[targets[0]] = place(op, (), tuple(inputs))
        elif op == ca.OP_OUTPUT:
            place(op, tuple(map(held, inputs)), tuple(targets))
        else:
            call = place(op, tuple(map(held, inputs)), callees[hash(nodes[k].which_function())])
            results = [place(RESULT, (call,), row) for row in range(len(targets))]
            work |= zip(targets, results, strict=True)
    return made


def _rows(function: ca.Function) -> Iterator[tuple[int, int, list[int], list[int]]]:
    """Each instruction's number, operation, inputs and outputs. For `this`, see `unwrapped`."""
    numbers, kind = range(function.n_instructions()), ca.Function
    readers = kind.instruction_id, kind.instruction_input, kind.instruction_output
    ops, inputs, outputs = (map(read, repeat(function.this), numbers) for read in readers)
    return zip(numbers, ops, inputs, outputs, strict=True)


def applied(op: int, operands: Sequence[Expr]) -> Expr:
    """The expression for one of CasADi's operations, on one operand or two."""
    if len(operands) == 2:
        return ca.SX.binary(op, unwrapped(operands[0]), unwrapped(operands[1]))
    return ca.SX.unary(op, unwrapped(operands[0]))


def called(function: ca.Function, operands: Sequence[Expr]) -> list[Expr]:
    """The nonzeros of a function's outputs, from those of its inputs."""
    spans = enumerate(pairwise([0, *accumulate(map(function.nnz_in, range(function.n_in())))]))
    arguments = [ca.SX(function.sparsity_in(i), column(operands[a:b])) for i, (a, b) in spans]
    return [value for output in function.call(arguments) for value in output.nonzeros()]


def pieces_of(whole: list[Instruction]) -> tuple[list[list[Instruction]], int]:
    """Lists that do the same work in turn, and the rows of `SCRATCH` that they need.

    Only the last writes the function's outputs, so every input is read before that.
    """
    count = len(whole) // PIECE
    cuts = [len(whole) * n // count for n in range(count)]
    cuts = [next(k for k in range(cut, len(whole)) if whole[k].op != RESULT) for cut in cuts]
    groups = [
        [k for k in range(first, end) if whole[k].op != ca.OP_OUTPUT and whole[k].op not in _LEAVES]
        for first, end in pairwise([*cuts, len(whole)])
    ]
    groups[-1] += [k for k, instruction in enumerate(whole) if instruction.op == ca.OP_OUTPUT]
    rows: dict[int, int] = {}
    pieces = [_piece(whole, group, rows) for group in reversed(groups)]
    return pieces[::-1], len(rows)


def _piece(whole: list[Instruction], group: list[int], rows: dict[int, int]) -> list[Instruction]:
    """`rows` has the place in `SCRATCH` of each value that a later piece needs. It is added to."""
    piece: list[Instruction] = []
    places: dict[int, int] = {}
    for k in group:
        op, sources, detail = whole[k]
        for source in sources:
            if source not in places:
                places[source] = len(piece)
                if whole[source].op in _LEAVES:
                    piece.append(whole[source])
                else:
                    row = rows.setdefault(source, len(rows))
                    piece.append(Instruction(ca.OP_INPUT, (), (SCRATCH, row)))
        places[k] = len(piece)
        piece.append(_instruction((op, tuple(map(places.__getitem__, sources)), detail)))
        if k in rows:
            piece.append(Instruction(ca.OP_OUTPUT, [places[k]], (SCRATCH, rows[k])))
    return piece
