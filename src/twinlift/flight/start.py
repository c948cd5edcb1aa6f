"""The state and commands at which a flight begins."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import NED, XYZ
from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError, TwinliftError
from twinlift.flight.scenario import Scenario
from twinlift.flight.settings import Initial
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import from_euler
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium


@dataclass(frozen=True)
class Start:
    state: dict[str, float]
    commands: dict[str, float]
    """As asked for, which may be out of range."""


def hover_of(scenario: Scenario) -> Flying:
    """Hovering at the scenario's starting place and heading."""
    initial = scenario.initial
    return Flying(position=initial.position, heading=(initial.attitude or (0, 0, 0.0))[2])


def stated(initial: Initial) -> dict[str, Expr]:
    """The states that `[initial]` sets outright."""
    attitude = initial.attitude and ca.vertsplit(from_euler(*initial.attitude))
    vectors = {
        "position": (NED, initial.position),
        "velocity": (NED, initial.velocity),
        "rate": (XYZ, initial.rate),
        "attitude": ("wxyz", attitude),
    }
    return {
        f"{name}.{component}": value
        for name, (components, values) in vectors.items()
        if values
        for component, value in zip(components, values, strict=True)
    }


def start_of(scenario: Scenario) -> Start:
    vehicle, initial, control = scenario.vehicle, scenario.initial, scenario.control
    base = {name: float(value) for name, value in stated(initial).items()}
    for name in base.keys() - vehicle.states:
        if base.pop(name):
            raise InputError("a fixed vehicle cannot move", f"initial.{name.partition('.')[0]}")
    given = read_commands(getattr(control, "commands", {}), vehicle, "control.commands")

    in_trim = control.closed_loop and vehicle.floating if initial.trim is None else initial.trim
    if not in_trim:
        commands = dict.fromkeys(vehicle.commands, 0.0) | given
        return Start(vehicle.at_rest(vehicle.within_limits(commands), base), commands)
    trim = equilibrium(vehicle, hover_of(scenario))
    if not trim.found:
        raise TwinliftError("This vehicle has no trim.")
    return Start({**trim.state, **base}, {**trim.commands, **given})
