"""Parse objectives and constraints. Their text is only ever matched, and never run as code.

    constraint = sum, comparison, sum [, comparison, sum]
    sum        = product {" + " or " - ", product}
    product    = factor {" * " or " / ", factor}
    factor     = a number with its unit | NAME | mean(NAME) | min(NAME) | max(NAME)

An operator has a space on each side, since a unit may hold `/` and a part's name may hold `-`.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.schema import Quantity
from twinlift.units import in_base_units, to_si
from twinlift.units.parsing import dimensions, factor

MOST_CHARACTERS = 1000
_COMPARISON = re.compile(r"(<=|>=|==|≤|≥|<|>|=)")
_SIGNS = {"≤": "<=", "<": "<=", "≥": ">=", ">": ">=", "==": "="}
_NUMBER = re.compile(r"([-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*)")
_NAME = re.compile(r"(?:trim\([^()]+\)\.)?[^\W\d][\w-]*(?:\.[\w-]+)*")
_OVER_RUNS = re.compile(r"(mean|min|max)\( ?(.+?) ?\)")


@dataclass(frozen=True)
class Factor:
    text: str
    power: int
    """1, or -1 for a divisor."""
    name: str = ""
    """Of a metric or a key. It is empty for a number."""
    over_runs: str = ""

    def of(self, values: Array, jacobian: Array) -> tuple[Array, Array]:
        """From the name's values and derivatives, which have a row for each run."""
        if self.over_runs == "mean":
            return values.mean(keepdims=True), jacobian.mean(axis=0, keepdims=True)
        if self.over_runs:
            run = [values.argmax() if self.over_runs == "max" else values.argmin()]
            return values[run], jacobian[run]
        return values, jacobian


@dataclass(frozen=True)
class Product:
    coefficient: float
    factors: Sequence[Factor]

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.factors if part.name]

    def unit(self, units: Mapping[str, str]) -> str:
        """The unit in which it is written."""
        own = [(units[f.name] if f.name else _split(f.text)[1], f.power) for f in self.factors]
        if len(own := [pair for pair in own if pair[0]]) == 1 and own[0][1] > 0:
            return own[0][0]
        text = "".join(f"{'*' if power > 0 else '/'}({unit})" for unit, power in own)
        return text.removeprefix("*")

    def converted(self, units: Mapping[str, str], unit: str) -> "Product":
        """With every number gathered in the coefficient, so that its value is in this unit."""
        if len(self.factors) == 1 and not self.names:
            return Product(self.coefficient * Quantity(unit).read(self.factors[0].text), ())
        numbers = [(_split(f.text)[0], f.power) for f in self.factors if not f.name]
        if (0, -1) in numbers:
            raise ValueError("this divides by zero")
        size = math.prod(number if power > 0 else 1 / number for number, power in numbers)
        size *= self.coefficient * factor(self.unit(units), unit)
        return Product(to_si(size, ""), [part for part in self.factors if part.name])


@dataclass(frozen=True)
class Sum:
    text: str
    terms: Sequence[Product]
    unit: str = ""

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    def converted(self, units: Mapping[str, str], unit: str) -> "Sum":
        return Sum(self.text, [term.converted(units, unit) for term in self.terms], unit)

    def value(self, values: Mapping[str, Array]) -> Array:
        """A value for each run, or a single one if no run matters."""
        return self.with_jacobian(values, {n: np.zeros((len(v), 0)) for n, v in values.items()})[0]

    def with_jacobian(
        self, values: Mapping[str, Array], jacobians: Mapping[str, Array]
    ) -> tuple[Array, Array]:
        total, total_jacobian = np.zeros(1), np.zeros((1, 1))
        for term in self.terms:
            product, jacobian = np.full(1, term.coefficient), np.zeros((1, 1))
            for part in term.factors:
                value, own = part.of(values[part.name], jacobians[part.name])
                with np.errstate(all="ignore"):
                    if part.power < 0:
                        value, own = 1 / value, -own / value[:, None] ** 2
                    jacobian = jacobian * value[:, None] + product[:, None] * own
                    product = product * value
            total, total_jacobian = total + product, total_jacobian + jacobian
        return total, total_jacobian


@dataclass(frozen=True)
class Constraint:
    left: Sum
    comparison: str
    """`<=`, `>=` or `=`."""
    right: Sum

    @property
    def text(self) -> str:
        return f"{self.left.text} {self.comparison} {self.right.text}"

    @property
    def names(self) -> list[str]:
        return self.left.names + self.right.names

    def in_si(self, units: Mapping[str, str]) -> "Constraint":
        """Check its units, given those of its names."""
        with _blamed(self.text, "--subject-to"):
            unit = _common_unit([*self.left.terms, *self.right.terms], units)
            left, right = (side.converted(units, unit) for side in (self.left, self.right))
        return replace(self, left=left, right=right)


def parse_objective(text: str, flag: str) -> Sum:
    with _blamed(text, flag):
        if _COMPARISON.search(text := _tidied(text)):
            raise ValueError("this takes no comparison. Give a limit with --subject-to")
        if not (objective := _sum(text)).names:
            raise ValueError("this names no metric")
        return objective


def objective_in_si(
    objective: Sum, units: Mapping[str, str], flag: str, unit: str | None = None
) -> Sum:
    """In this `unit`, or else in its own."""
    with _blamed(objective.text, flag):
        own = _common_unit(objective.terms, units) if unit is None else unit
        return objective.converted(units, own)


def parse_constraints(text: str) -> list[Constraint]:
    """`A <= NAME <= B` gives two. A side that is only a number is put on the right."""
    with _blamed(text, "--subject-to"):
        if odd := re.search("=>|=<|!=|<>", tidy := _tidied(text)):
            raise ValueError(f"'{odd[0]}' is not a comparison. Use >=, <= or =")
        pieces = _COMPARISON.split(tidy)
        if len(pieces) not in (3, 5):
            raise ValueError('expected one comparison, such as "energy <= 20 kJ"')
        signs = [_SIGNS.get(sign, sign) for sign in pieces[1::2]]
        if signs not in ([signs[0]], ["<=", "<="], [">=", ">="]):
            raise ValueError('a range has two comparisons that point one way, as in "1 <= x <= 2"')
        found = []
        for sign, (left, right) in zip(signs, pairwise(map(_sum, pieces[::2])), strict=True):
            if not (left.names or right.names):
                raise ValueError("this names no metric")
            turned = Constraint(right, sign.translate(str.maketrans("<>", "><")), left)
            found.append(Constraint(left, sign, right) if left.names else turned)
        return found


@contextmanager
def _blamed(text: object, flag: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error), repr(text)[:80], flag) from None


def _tidied(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError("expected a text")
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"this is past the limit of {MOST_CHARACTERS:,} characters")
    return " ".join(text.split())


def _sum(text: str) -> Sum:
    text, terms = text.strip(), []
    pieces = ["+", *re.split(r" ([-+−]) ", text)]
    for sign, term in zip(pieces[::2], pieces[1::2], strict=True):
        negated = term.startswith("-") and not _NUMBER.fullmatch(term)
        parts = ["*", *re.split(r" ([*/]) ", term[negated:].strip())]
        factors = list(map(_factor, parts[1::2], parts[::2]))
        terms.append(Product(1.0 if (sign == "+") != negated else -1.0, factors))
    return Sum(text, terms)


def _factor(text: str, operator: str) -> Factor:
    power = 1 if operator == "*" else -1
    if _NUMBER.fullmatch(text):
        to_si(text, _split(text)[1])
        return Factor(text, power)
    over = _OVER_RUNS.fullmatch(text)
    if _NAME.fullmatch(name := over[2] if over else text):
        return Factor(text, power, name, over[1] if over else "")
    if not text:
        raise ValueError("a metric or a number is missing")
    hint = " Put a space on each side of +, -, * and /." * bool(re.search(r"[+*/]", text))
    raise ValueError(f"'{text[:40]}' is neither a metric's name nor a number with its unit.{hint}")


def _split(text: str) -> tuple[float, str]:
    """A number and its unit, which must be a known one."""
    match = _NUMBER.fullmatch(text)
    assert match
    if re.match(r",\d", match[2]):
        to_si(text, "")  # This explains the comma.
    if re.match(r"[-+*]", match[2]):
        raise ValueError(f"in '{text[:40]}', put a space on each side of +, -, * and /")
    dimensions(match[2])
    return to_si(match[1], ""), match[2]


def _common_unit(terms: Sequence[Product], units: Mapping[str, str]) -> str:
    """The SI unit of a sum: that of its simplest term with a name."""
    term = min((term for term in terms if term.names), key=lambda term: len(term.factors))
    if not any(_split(part.text)[1] for part in term.factors if not part.name):
        return term.unit(units)
    return in_base_units(term.unit(units))
