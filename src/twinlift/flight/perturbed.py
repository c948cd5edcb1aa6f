"""The start of a flight whose vehicle or start is not the nominal one."""

import casadi as ca

from twinlift.assembly import Role
from twinlift.flight.scenario import Scenario
from twinlift.flight.start import Start, base_states, start_of
from twinlift.kernel import Expr, column
from twinlift.plant.vehicle import Vehicle


def displaced(scenario: Scenario, vehicle: Vehicle, controlled: bool) -> Expr:
    """The perturbed vehicle's first state, where its own symbols hold the nominal start.

    It keeps the nominal trim, if there is one. All else is at rest at the commands.
    """
    initial, base = scenario.initial, base_states(scenario.initial, vehicle)
    kept = set(base)
    if (controlled if initial.trim is None else initial.trim) and vehicle.floating:
        kept |= set(scenario.nominal.vehicle.states) - set(vehicle.named(Role.SLOW))
    placed = column(base.get(name, vehicle.x[name]) for name in vehicle.x)
    rest = ca.substitute(vehicle.ideal(vehicle.starts), vehicle.x.symbols, placed)
    return column((placed if name in kept else rest)[i] for i, name in enumerate(vehicle.x))


def perturbed_start(scenario: Scenario, controlled: bool) -> Start:
    start = start_of(scenario.nominal, controlled)
    if scenario.nominal is scenario:
        return start
    vehicle = scenario.vehicle
    known = {name: value for name, value in start.state.items() if name in vehicle.x}
    commands = {name: start.commands.get(name, 0.0) for name in vehicle.commands}
    first = displaced(scenario, vehicle, controlled)
    state = vehicle.value(first, known, vehicle.within_limits(commands))
    return Start(vehicle.x.unpack(state), commands)
