"""The inputs and outputs of a controller. The C source and the link use the same order."""

from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

from twinlift.control import Law
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.scenario.mission import SETPOINTS
from twinlift.schema.axes import COMPONENTS
from twinlift.sim.plan import Plan


@dataclass(frozen=True)
class Interface:
    """Names and their units. Inputs are `measured`, then `setpoints`; outputs are the rest."""

    measured: dict[str, str]
    setpoints: dict[str, str]
    commands: dict[str, str]
    signals: dict[str, str]
    period: float
    complete: bool
    """Whether the board runs all that is on board, and not only the controller."""

    @staticmethod
    def of(plan: Plan, controller_only: bool = False) -> "Interface":
        scenario, law = plan.scenario, _law(plan, not controller_only)
        if not scenario.control.closed_loop:
            cause = "this flight is open loop, and a board runs a controller. Add a [control] table"
            raise InputError(cause, "control", scenario.document.origin("control"))
        commands = scenario.vehicle.command_units
        wanted = SETPOINTS | {f"command.{name}": unit for name, unit in commands.items()}
        return Interface(
            {name: law.units[name] for name in _in_order(law.measured)},
            {name: wanted[name] for name in _in_order(law.setpoints)},
            commands,
            {name: law.signals[name].unit for name in _in_order(law.signals)},
            law.period,
            not controller_only,
        )

    def law(self, plan: Plan) -> Law:
        return _law(plan, self.complete)

    def input_symbols(self, law: Law) -> Expr:
        measured = [law.measured[name] for name in self.measured]
        return column([*measured, *(law.setpoints[name] for name in self.setpoints)])

    @property
    def inputs(self) -> int:
        return len(self.measured) + len(self.setpoints)

    @property
    def outputs(self) -> int:
        return len(self.commands) + len(self.signals)

    @property
    def signature(self) -> int:
        """Changes with any name, unit or order, and with the rate."""
        groups = (self.measured, self.setpoints, self.commands, self.signals)
        return crc32(ascii([*groups, f"{self.period:.9g}"]).encode())


def _law(plan: Plan, complete: bool) -> Law:
    return plan.loop.law if complete else plan.law


def _in_order(names: Iterable[str]) -> list[str]:
    """Alphabetical, with the components of a vector in their own order."""

    def rank(name: str) -> tuple[str, int, str]:
        vector, _, component = name.rpartition(".")
        return vector or name, COMPONENTS.get(component, -1), name

    return sorted(names, key=rank)
