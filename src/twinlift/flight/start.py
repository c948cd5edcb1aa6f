"""The state and commands at which a flight begins."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import EULER, NED, XYZ
from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError, TwinliftError
from twinlift.flight.scenario import Scenario
from twinlift.flight.settings import Initial
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import from_euler
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle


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


def base_states(initial: Initial, vehicle: Vehicle) -> dict[str, Expr]:
    """`stated`, in the states of this vehicle. On a pivot, `rate` gives the angles' rates."""
    base = stated(initial)
    if "level.north" in vehicle.states:
        names = {f"position.{c}": f"level.{c}" for c in NED}
        names |= {f"rate.{c}": f"euler.{a}_rate" for c, a in zip(XYZ, EULER, strict=True)}
        base = {names.get(n, n): v for n, v in base.items() if not n.startswith("attitude")}
        base |= {f"euler.{a}": v for a, v in zip(EULER, initial.attitude or (), strict=False)}
    for name in base.keys() - vehicle.states:
        if base.pop(name):
            key = "initial.velocity" if name.startswith("velocity") else "initial.rate"
            raise InputError("the vehicle is held, and cannot move this way", key)
    return base


def start_of(scenario: Scenario, controlled: bool) -> Start:
    vehicle, initial = scenario.vehicle, scenario.initial
    base = {name: float(value) for name, value in base_states(initial, vehicle).items()}
    given = read_commands(getattr(scenario.control, "commands", {}), vehicle, "control.commands")
    state, commands = None, dict.fromkeys(vehicle.commands, 0.0)
    if controlled if initial.trim is None else initial.trim:
        trim = equilibrium(vehicle.freed, hover_of(scenario))
        if not trim.found:
            raise TwinliftError("This vehicle has no trim.")
        state, commands = {**trim.state, **base} if vehicle.floating else None, {**trim.commands}
    commands |= given
    return Start(state or vehicle.at_rest(vehicle.within_limits(commands), base), commands)
