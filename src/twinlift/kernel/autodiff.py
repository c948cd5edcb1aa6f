"""Forward and reverse differentiation of one function, instruction by instruction.

Unlike CasADi's own, it makes no NaN of a zero (see `partials`), and the derivative of gated work
is gated too. Inputs and outputs are numbered by their nonzeros, one argument after another.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from operator import or_

import casadi as ca

from twinlift.kernel.instructions import RESULT, applied, called, instructions_of
from twinlift.kernel.partials import FINITE_OPERANDS, SMOOTH_OPERANDS, chained, masked
from twinlift.kernel.struct import Expr, column
from twinlift.kernel.subroutine import GATED, subroutine

Changes = dict[int, Expr]
"""Tangents or adjoints, by the number of an input, an output or an instruction."""
_Derived = Callable[[Sequence[Expr], Changes], Changes]
"""The derivative of a subroutine, as a function of its arguments and of some changes."""


def bits(mask: int) -> Iterator[int]:
    """The members of a set that is held as the bits of an integer."""
    while mask:
        yield (lowest := mask & -mask).bit_length() - 1
        mask ^= lowest


def mask_of(members: Collection[int]) -> int:
    return sum(1 << member for member in set(members))


class Graph:
    def __init__(self, function: ca.Function, callees: dict[int, "Graph"] | None = None) -> None:
        self.function, self.instructions = function, instructions_of(function)
        self._callees = {} if callees is None else callees
        self.input_starts = [0, *accumulate(map(function.nnz_in, range(function.n_in())))]
        starts = [0, *accumulate(map(function.nnz_out, range(function.n_out())))]
        self.inputs: dict[int, int] = {}
        """The number of the input that each reading instruction reads."""
        self.outputs = [0] * starts[-1]
        """The instruction that gives each output."""
        self._calls: dict[int, Graph] = {}
        self._rules = [instruction.op for instruction in self.instructions]
        """The operation whose slope each instruction has."""
        for k, (op, sources, detail) in enumerate(self.instructions):
            if op == ca.OP_CEIL and self._rules[sources[0]] == ca.OP_FLOOR:  # From `rounded`.
                self._rules[k] = self._rules[sources[0]] = ca.OP_ASSIGN
            elif op == ca.OP_INPUT:
                self.inputs[k] = self.input_starts[detail[0]] + detail[1]
            elif op == ca.OP_OUTPUT:
                self.outputs[starts[detail[0]] + detail[1]] = sources[0]
            elif op == ca.OP_CALL:
                if hash(detail) not in self._callees:
                    self._callees[hash(detail)] = Graph(detail, self._callees)
                self._calls[k] = self._callees[hash(detail)]

    @cached_property
    def _smooth(self) -> list[Sequence[int]]:
        """For each instruction, the places among its operands, or its call's, that have a slope."""
        found: list[Sequence[int]] = []
        for op, (_, sources, detail) in zip(self._rules, self.instructions, strict=True):
            if op == RESULT:
                found.append(self._calls[sources[0]].dependencies[detail])
            else:
                found.append(
                    () if op == ca.OP_CALL else SMOOTH_OPERANDS.get(op, range(len(sources)))
                )
        return found

    def _causes(self, k: int) -> list[int]:
        op, sources, _ = self.instructions[k]
        operands = self.instructions[sources[0]].sources if op == RESULT else sources
        return [operands[place] for place in self._smooth[k]]

    @cached_property
    def _masks(self) -> list[int]:
        masks: list[int] = []
        for k in range(len(self.instructions)):
            own = 1 << self.inputs[k] if k in self.inputs else 0
            masks.append(reduce(or_, map(masks.__getitem__, self._causes(k)), own))
        return masks

    @cached_property
    def dependencies(self) -> list[list[int]]:
        """For each output, the inputs with respect to which it has a slope."""
        return [list(bits(self._masks[k])) for k in self.outputs]

    def _active(self, inputs: Collection[int], outputs: Collection[int]) -> set[int]:
        """The instructions that lie on a path from these inputs to these outputs."""
        varying, active = mask_of(inputs), set[int]()
        waiting = [self.outputs[output] for output in outputs]
        while waiting:
            if (k := waiting.pop()) not in active and self._masks[k] & varying:
                active.add(k)
                waiting += self._causes(k)
        return active

    def values(self, inputs: Sequence[Expr], given: Mapping[int, Expr] = {}) -> list[Expr]:
        """An expression for each instruction. Those that are `given` are not computed."""
        values: list[Expr] = []
        for k, (op, sources, detail) in enumerate(self.instructions):
            operands = [values[source] for source in sources]
            if k in given:
                value = given[k]
            elif op == ca.OP_CONST:
                value = ca.SX(detail)
            elif op == ca.OP_INPUT:
                value = inputs[self.inputs[k]]
            elif op == ca.OP_CALL:
                value = called(detail, operands)
            elif op in (RESULT, ca.OP_OUTPUT):
                value = operands[0][detail] if op == RESULT else None
            else:
                value = applied(op, operands)
            values.append(value)
        return values

    def _known_finite(self, outputs: Collection[int]) -> set[int]:
        """The instructions whose values are finite if these outputs are."""
        finite = {self.outputs[output] for output in outputs}
        for k in reversed(range(len(self.instructions))):
            if k in finite:
                op, sources, _ = self.instructions[k]
                finite.update(sources[place] for place in FINITE_OPERANDS.get(op, ()))
        return finite

    def _chain(self, values: Sequence[Expr], finite: set[int]) -> Callable[[int, int, Expr], Expr]:
        def chain(k: int, which: int, change: Expr) -> Expr:
            op, sources, known = self._rules[k], self.instructions[k].sources, k in finite
            if op == ca.OP_MUL and not known:
                other = sources[1 - which]
                known = other in finite or self.instructions[other].op == ca.OP_CONST
            return chained(op, which, [values[s] for s in sources], values[k], change, known)

        return chain

    def reverse(
        self, values: Sequence[Expr], seeds: Changes, inputs: Collection[int], finite: bool = True
    ) -> Changes:
        """The adjoints of some inputs from those of outputs, which may be known to be `finite`."""
        active = self._active(inputs, seeds)
        chain = self._chain(values, self._known_finite(seeds if finite else ()))
        derived = self._subroutines(active, reverse=True)
        adjoints: Changes = {}
        results: dict[int, Changes] = defaultdict(dict)

        def add(k: int, change: Expr) -> None:
            adjoints[k] = adjoints[k] + change if k in adjoints else change

        for output, seed in seeds.items():
            if self.outputs[output] in active:
                add(self.outputs[output], seed)
        for k in reversed(range(len(values))):
            op, sources, detail = self.instructions[k]
            if k in results:
                found = derived[self._calls[k]]([values[s] for s in sources], results[k])
                for place in found.keys() & self._places(k, results[k], active):
                    add(sources[place], found[place])
            elif k in adjoints and op == RESULT:
                results[sources[0]][detail] = adjoints[k]
            elif k in adjoints:
                for which in self._smooth[k]:
                    if sources[which] in active:
                        add(sources[which], chain(k, which, adjoints[k]))
        return {number: adjoints[k] for k, number in self.inputs.items() if k in adjoints}

    def forward(self, values: Sequence[Expr], seeds: Changes, outputs: Collection[int]) -> Changes:
        """The tangents of some outputs from those of inputs."""
        active = self._active(seeds, outputs)
        # A branch that is not taken is masked along with its tangent, so it may hold NaN.
        chain, derived = self._chain(values, active), self._subroutines(active, reverse=False)
        tangents = {k: seeds[number] for k, number in self.inputs.items() if k in active}
        results: dict[int, Changes] = {}
        for k in sorted(active - tangents.keys()):
            op, sources, detail = self.instructions[k]
            if op == RESULT:
                if (call := sources[0]) not in results:
                    operands = self.instructions[call].sources
                    given = {i: tangents[s] for i, s in enumerate(operands) if s in tangents}
                    results[call] = derived[self._calls[call]]([values[s] for s in operands], given)
                tangents[k] = results[call][detail]
            else:
                places = [which for which in self._smooth[k] if sources[which] in active]
                terms = [chain(k, which, tangents[sources[which]]) for which in places]
                tangents[k] = sum(terms[1:], terms[0])
        return {n: tangents[self.outputs[n]] for n in outputs if self.outputs[n] in active}

    def _places(self, call: int, rows: Collection[int], active: set[int]) -> set[int]:
        """The active arguments of a call on which some of its results depend."""
        operands, callee = self.instructions[call].sources, self._calls[call]
        used = reduce(or_, (callee._masks[callee.outputs[row]] for row in rows), 0)
        return {place for place in bits(used) if operands[place] in active}

    def _subroutines(self, active: set[int], reverse: bool) -> dict["Graph", _Derived]:
        """One derivative for each callee, which serves all its calls and so is compiled once."""
        rows: dict[int, list[int]] = defaultdict(list)
        for op, sources, detail in map(self.instructions.__getitem__, sorted(active)):
            if op == RESULT:
                rows[sources[0]].append(detail)
        needs: dict[Graph, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
        for call, results in rows.items():
            inputs, outputs = needs[self._calls[call]]
            inputs.update(self._places(call, results, active))
            outputs.update(results)
        return {g: g._derived(sorted(i), sorted(o), reverse) for g, (i, o) in needs.items()}

    def _derived(self, inputs: list[int], outputs: list[int], reverse: bool) -> _Derived:
        arguments = ca.vertsplit(ca.SX.sym("argument", self.input_starts[-1]))
        seeds = {number: ca.SX.sym("seed") for number in (outputs if reverse else inputs)}
        values = self.values(arguments)
        found = (
            self.reverse(values, seeds, inputs) if reverse else self.forward(values, seeds, outputs)
        )
        gated, result = self.function.name() == GATED, ca.densify(column(found.values()))
        used = {symbol.element_hash() for symbol in ca.symvar(result)}
        kept = [i for i, a in enumerate(arguments) if a.element_hash() in used or (gated and not i)]
        own = [column(arguments[i] for i in kept), column(seeds.values())]
        call = subroutine(GATED if gated else "derived", own, result)

        def derived(operands: Sequence[Expr], changes: Changes) -> Changes:
            given = column(operands[i] for i in kept), column(changes.get(n, 0) for n in seeds)
            results = ca.vertsplit(call(*given))
            # Gated work that is skipped leaves anything in its results.
            results = [masked(operands[0], result) for result in results] if gated else results
            return dict(zip(found, results, strict=True))

        return derived
