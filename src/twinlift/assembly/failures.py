"""Where faults meet the parts that they strike."""

from collections import defaultdict
from dataclasses import dataclass

from twinlift.kernel import Expr


@dataclass(frozen=True)
class Failure:
    active: Expr
    setting: Expr
    """The angle to which a servo runs, or the share of thrust that remains; it may be None."""


class Failures:
    """A vehicle's faults, by kind and target. Each part asks for its own as it is built."""

    def __init__(self) -> None:
        self.planned: dict[tuple[str, str], list[Failure]] = defaultdict(list)
        self.targets: dict[str, list[str]] = defaultdict(list)
        """For each kind, all that can fail in that way."""

    def of(self, kind: str, target: str) -> list[Failure]:
        self.targets[kind].append(target)
        return self.planned[kind, target]
