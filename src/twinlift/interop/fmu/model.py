"""The plant's variables, and the simulator's own stages as C."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import casadi as ca

from twinlift.assembly.declarations import Command
from twinlift.errors import InputError
from twinlift.interop.cgen import PRECISIONS, c_functions, render
from twinlift.interop.fmu.parameters import open_keys, with_values
from twinlift.kernel import column
from twinlift.kernel.program import SETUP
from twinlift.parts.air import WIND
from twinlift.scenario.scenario import Scenario
from twinlift.sim.noise import stream_of
from twinlift.sim.plan import plan_of
from twinlift.sim.variants import Variants

_TEMPLATES = Path(__file__).with_name("templates")
_DOUBLE = PRECISIONS["float64"]


@dataclass(frozen=True)
class Variable:
    """A real variable. Its place in `Model.variables` is its value reference."""

    name: str
    causality: str
    unit: str
    start: float | None = None
    description: str = ""


class Model:
    def __init__(self, scenario: Scenario, parameters: Sequence[str]) -> None:
        if scenario.run.seed >= 2**31:
            cause = "an FMU's integers cannot exceed 2^31 - 1. Choose a smaller seed"
            raise InputError(cause, "run.seed", scenario.document.origin("run.seed"))
        keys = open_keys(scenario, parameters)
        scenario = with_values(scenario, keys)
        self.plan = plan_of(scenario, by_hand=True)
        law = copy(self.plan.law)
        law.complete = True  # An FMU is the plant and its sensors, with nothing that runs on board.
        self._loop = Variants(replace(self.plan, law=law), list(keys))

        vehicle, start = self._loop.vehicle, self.plan.memory
        self.variables = [
            *(
                Variable(f"command.{n}", "input", c.unit, start[f"command.{n}"], _range(c))
                for n, c in scenario.vehicle.commands.items()
            ),
            *(
                Variable(
                    f"parameter.{key}" if key in vehicle.signals else key,
                    "input" if key in WIND else "parameter",
                    unit,
                    value,
                )
                for key, (value, unit) in keys.items()
            ),
            *(Variable(name, "output", signal.unit) for name, signal in vehicle.signals.items()),
        ]

    def sources(self, guid: str) -> dict[str, str]:
        """The text of each file, by name."""
        loop, timing, memory = self._loop, self.plan.timing, self._loop.memory
        clocks = [clock for clock in loop.vehicle.clocks if clock.updates]
        functions = {stage.name: function for stage, function in loop.program.functions}
        stages = {name: functions[name] for name in (SETUP, "start", "check", "control", "motion")}
        stages |= {f"clock{i}": functions[clock.name] for i, clock in enumerate(clocks)}
        graphs = {f"graph_{name}": _with_row(function) for name, function in stages.items()}
        readers = {
            "observe": column(signal.value for signal in loop.vehicle.signals.values()),
            "clocks_due": column([*(clock.due for clock in clocks), 0]),
        }
        for name, values in readers.items():
            graphs[name] = ca.Function(name, [memory.symbols], [ca.densify(values)], {"cse": True})
        return render(
            _TEMPLATES,
            guid=guid,
            scenario=self.plan.scenario,
            literal=_DOUBLE.literal,
            graphs=c_functions(graphs, _DOUBLE),
            stages={name: function.sparsity_out(0).row() for name, function in stages.items()},
            clocks=[(timing.periods[c.name], stream_of(c.name), len(c.draws)) for c in clocks],
            slot=memory.index,
            memory=loop.first_memory(timing, self.plan.memory)[0],
            commands=len(loop.vehicle.commands),
            parameters=list(loop.parameters),
            variables=self.variables,
            endings=loop.endings,
        )


def _with_row(stage: ca.Function) -> ca.Function:
    """A stage that takes the memory and one row of a port, which may be empty."""
    inputs = stage.sx_in()
    return ca.Function("stage", [*inputs, column([])][:2], stage.call(inputs), {"cse": True})


def _range(command: Command) -> str:
    return f"Held between {float(command.low):.6g} and {float(command.high):.6g}"
