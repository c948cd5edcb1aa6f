"""A controller as C: the law's own graph, behind a header of named structs."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import casadi as ca
import numpy as np
import pyarrow as pa
import pyarrow.csv

from twinlift import files
from twinlift.errors import InputError
from twinlift.interop.board import frames
from twinlift.interop.board.interface import Interface
from twinlift.interop.board.mission import mission_tables
from twinlift.interop.board.recording import recorded
from twinlift.interop.cgen import PRECISIONS, Member, Precision, c_functions, identifiers, render
from twinlift.kernel import Array, column
from twinlift.parts.pwm import Pwm
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import claim_beside
from twinlift.schema import NED, XYZ
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.variants import written

_TEMPLATES = Path(__file__).with_name("templates")
_REPLAYED = 0.1
"""Seconds for which the self-test runs on its own state, before it takes the recorded one."""
_MEANINGS = {
    "wanted.holds_position": "1 to go to the position, 0 to fly at the velocity",
    "wanted.holds_height": "1 to hold position.down even so",
    "wanted.holds_airspeed": "1 if the velocity's size is through the air",
    "wanted.holds_attitude": "1 if roll and pitch replace the horizontal loop",
    "wanted.landing": "1 to idle once on the ground",
}
_SAMPLE = {
    "time": "s, when the present sample was taken",
    "valid": "1, or 0 while the sensor has no sample",
}
_USUAL_PULSES = (1e-3, 2e-3)


def write_controller(
    scenario: Scenario,
    folder: Path,
    force: bool,
    precision: str = "float32",
    controller_only: bool = False,
) -> Path:
    """Write what runs on board, the board's side of the link, and a self-test into a folder."""
    if precision not in PRECISIONS:
        raise InputError(f"choose {' or '.join(PRECISIONS)}, not '{precision}'", "precision")
    texts = controller_files(scenario, PRECISIONS[precision], controller_only)
    targets = {claim_beside(scenario, folder / name, force): text for name, text in texts.items()}
    with ExitStack() as together:  # An old header must never lie beside a new source.
        for path, text in targets.items():
            together.enter_context(files.replacing(path)).write_text(text, encoding="utf-8")
    return folder


def controller_files(
    scenario: Scenario, precision: Precision, controller_only: bool = False
) -> dict[str, str]:
    """The text of each file, by name."""
    plan = plan_of(scenario)
    interface, vehicle = Interface.of(plan, controller_only), scenario.vehicle
    law, estimates = interface.law(plan), interface.complete and plan.law.estimator is not None
    channels = {name: part for name, part in scenario.parts.items() if isinstance(part, Pwm)}
    if estimates:
        channels |= _usual_channels(scenario, channels)
    functions = {"law": _tick(plan, interface)}
    if channels:
        functions["calibration"] = _calibration(scenario, channels)

    setpoints = {f"wanted.{name}": unit for name, unit in interface.setpoints.items()}
    setpoints |= {name: _MEANINGS[name] for name in setpoints.keys() & _MEANINGS}
    measured = {
        name: _SAMPLE.get(name.rpartition(".")[2], unit)
        for name, unit in interface.measured.items()
    }
    inputs = _members([*measured.items(), *setpoints.items()])
    ranges = [
        f"{command.unit}, from {float(command.low):.6g} to {float(command.high):.6g}"
        for command in vehicle.commands.values()
    ]
    outputs = _members([*zip(interface.commands, ranges, strict=True), *interface.signals.items()])
    commands = outputs[: len(ranges)]
    state = _members([(name, law.units.get(name, "")) for name in law.memory])
    stretch = max(1, round(_REPLAYED / law.period))
    tables = mission_tables(plan, law)
    files = render(
        _TEMPLATES,
        scenario=scenario,
        interface=interface,
        frames=frames,
        precision=precision,
        graphs=c_functions(functions, precision),
        inputs=inputs,
        reads_truth=firmware_estimates(plan, controller_only),
        estimates=estimates,
        outputs=outputs,
        commands=commands,
        spans=[float(c.high - c.low) for c in vehicle.commands.values()],
        state=state,
        tables=tables,
        stretch=stretch,
        stack=_stack_bytes(functions["law"], precision),
        gains=_members([(name, law.units[name]) for name in law.gains]),
        defaults=list(law.gains.defaults.values()),
        channels=_members(
            [(n.removeprefix("pwm."), f"for {c.command}") for n, c in channels.items()]
        ),
    )
    exchanges, memory = recorded(plan, interface)
    return files | {
        **{
            f"mission_{table.name}.csv": _table(table.columns, np.array(table.rows))
            for table in tables
        },
        "recorded.csv": _table([*inputs, *commands], exchanges),
        "recorded_state.csv": _table(state, memory[stretch::stretch]),
    }


def firmware_estimates(plan: Plan, controller_only: bool) -> list[str]:
    """The inputs of the C that no sensor gives as they are."""
    left_out = plan.loop.law.estimates if controller_only else []
    law, truth = Interface.of(plan, controller_only).law(plan), plan.loop.reads_truth
    return [name for name in law.measured if name in left_out or name in truth]


def _usual_channels(scenario: Scenario, given: Mapping[str, Pwm]) -> dict[str, Pwm]:
    """For each command that has no channel, one that spreads its range over the usual pulses."""
    calibrated = {channel.command for channel in given.values()}
    return {
        f"pwm.{name}": Pwm(
            command=name,
            values=tuple(written(end, command.unit) for end in (command.low, command.high)),
            pulses=_USUAL_PULSES,
        )
        for name, command in scenario.vehicle.commands.items()
        if name not in calibrated
    }


def _tick(plan: Plan, interface: Interface) -> ca.Function:
    """The function from the memory, gains and inputs to the next memory and the outputs."""
    law, vehicle = interface.law(plan), plan.loop.vehicle
    memory, given, signals = law.flown(vehicle)
    commands = vehicle.within_limits(plan.start.commands)
    commands |= zip(law.commands, ca.vertsplit(given), strict=True)
    logged = dict(zip(law.signals, ca.vertsplit(signals), strict=True))
    outputs = column([*commands.values(), *(logged[name] for name in interface.signals)])
    inputs = [law.memory.symbols, law.gains.symbols, interface.input_symbols(law)]
    inputs += [law.reads[table] for table in law.indices]
    return ca.Function("law", inputs, [ca.densify(memory), ca.densify(outputs)], {"cse": True})


def _stack_bytes(tick: ca.Function, precision: Precision) -> int:
    """Its arguments, results and working values, and half as much again for the compiler."""
    numbers = tick.nnz_in() + tick.nnz_out() + tick.sz_w()
    return 512 * math.ceil(1 + 1.5 * numbers * np.dtype(precision.dtype).itemsize / 512)


def _calibration(scenario: Scenario, channels: Mapping[str, Pwm]) -> ca.Function:
    """The function from the commands to pulse widths in microseconds."""
    vehicle = scenario.vehicle
    with scenario.naming_files():
        pulses = column(
            c.pulse(name, vehicle, vehicle.u[c.command]) for name, c in channels.items()
        )
    return ca.Function("calibration", [vehicle.u.symbols], [ca.densify(1e6 * pulses)])


def _members(units: list[tuple[str, str]]) -> list[Member]:
    names = [name for name, _ in units]
    return [
        Member(identifier, name, ", ".join(filter(None, [unit, _frame(name)])))
        for identifier, (name, unit) in zip(identifiers(names), units, strict=True)
    ]


def _frame(name: str) -> str:
    vector, _, component = name.rpartition(".")
    if vector == "attitude":
        return "quaternion, body to world"
    return "world axes" if component in NED else "body axes" if component in XYZ else ""


def _table(members: list[Member], rows: Array) -> str:
    """CSV, in which each number has the digits that give it back exactly."""
    text = BytesIO()
    columns = pa.table([*rows.T], [member.identifier for member in members])
    pyarrow.csv.write_csv(columns, text, pyarrow.csv.WriteOptions(include_header=False))
    return f"{','.join(columns.column_names)}\n{text.getvalue().decode()}"
