"""The state and commands at which a flight begins."""

import math
from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.assembly import EULER, NED, XYZ
from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError
from twinlift.flight.scenario import Scenario
from twinlift.flight.settings import Initial
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import ORIGIN, from_euler
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import confirmed
from twinlift.plant.vehicle import Vehicle


@dataclass(frozen=True)
class Start:
    state: dict[str, float]
    commands: dict[str, float]
    """As asked for, which may be out of range."""


def hover_of(scenario: Scenario) -> Flying:
    """Hovering at the scenario's starting place and heading, in the mean wind.

    With `initial.trim = true`, it moves at the starting velocity.
    """
    initial = scenario.initial
    north, east, down = initial.position
    position = (north, east, down + min(0.0, _clearance(scenario)))
    velocity = initial.velocity if initial.trim and initial.velocity else ORIGIN
    return Flying(velocity, position, heading=(initial.attitude or ORIGIN)[2])


def _clearance(scenario: Scenario) -> float:
    """How high the landing gear is above its stance. A start below that is raised to it."""
    vehicle = scenario.vehicle
    if "gear.clearance" not in vehicle.signals or not vehicle.floating:
        return math.inf
    commands = vehicle.within_limits({})
    state = vehicle.at_rest(commands, {n: float(v) for n, v in stated(scenario.initial).items()})
    return float(vehicle.value(vehicle.signals["gear.clearance"].value, state, commands)[0, 0])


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
    hover, clearance = hover_of(scenario), _clearance(scenario)
    if clearance < 0:
        base["position.down"] = hover.position[2]
    if initial.trim or (controlled and initial.trim is None):
        trim = confirmed(vehicle.freed, scenario.control.trim(vehicle.freed, hover))
    if (controlled and clearance > 0) if initial.trim is None else initial.trim:
        state, commands = {**trim.state, **base} if vehicle.floating else None, {**trim.commands}
    commands |= given
    return Start(state or vehicle.at_rest(vehicle.within_limits(commands), base), commands)
