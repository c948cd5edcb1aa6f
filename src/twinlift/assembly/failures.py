"""The link between faults and the parts that they affect."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import casadi as ca

from twinlift.errors import InputError, blaming, suggestion
from twinlift.kernel import Expr, column
from twinlift.schema import Quantity, Vector


@dataclass(frozen=True)
class Failure:
    key: str
    active: Expr
    setting: Expr
    """The fault's angle, remaining fraction or offset; it may be None."""


def remaining_share(faults: Iterable[Failure]) -> Expr:
    """What is left while these act. A fault with no setting leaves nothing."""
    shares = (ca.if_else(f.active, 0 if f.setting is None else f.setting, 1) for f in faults)
    return math.prod(shares, start=1.0)


def total_offset(faults: Iterable[Failure], unit: str, size: int) -> Expr:
    """What these add to a reading of so many components, while they act."""
    total, reader = 0, Vector(unit, size=size) if size > 1 else Quantity(unit)
    for fault in faults:
        with blaming(f"{fault.key}.offset"):
            value = reader.read(fault.setting)
        total += fault.active * column(value if size > 1 else [value])
    return total


class Failures:
    """A vehicle's faults, by kind and target. Each part asks for its own as it is built."""

    def __init__(self) -> None:
        self.planned: dict[tuple[str, str], list[Failure]] = {}
        self._targets: dict[str, list[str]] = defaultdict(list)

    def of(self, kind: str, target: str) -> list[Failure]:
        self._targets[kind].append(target)
        return self.planned.get((kind, target), [])

    def check_targets(self) -> None:
        """Refuse a fault that no part of the finished vehicle has asked for."""
        for (kind, target), (failure, *_) in self.planned.items():
            if target not in (known := self._targets[kind]):
                cause = f"nothing named '{target}' can fail in this way."
                raise InputError(f"{cause} {suggestion(target, known)}", f"{failure.key}.target")
