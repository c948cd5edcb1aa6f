"""The initial state of a flight whose vehicle or start differs from the nominal one."""

import casadi as ca

from twinlift.kernel import Expr, Struct, column
from twinlift.kernel.curves import clamp
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.vehicle import Vehicle, command_limits
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import Start, base_states, start_of


def displaced(
    scenario: Scenario, vehicle: Vehicle, nominal: Vehicle, trim: Equilibrium | None
) -> tuple[Expr, Expr]:
    """The initial state and commands of a vehicle whose symbols hold those of the nominal one.

    Each state differs from its value at rest as much as the nominal state does, so a trim is kept.
    """
    base = base_states(scenario.initial, vehicle, trim)
    placed = column(base.get(name, vehicle.x[name]) for name in vehicle.x)
    commands = clamp(vehicle.u.symbols, *command_limits(vehicle))
    own = column([vehicle.x.symbols, vehicle.u.symbols])
    rest = ca.substitute(vehicle.ideal(vehicle.starts), own, column([placed, commands]))

    point = column([_matching(nominal.x, vehicle.x), _matching(nominal.u, vehicle.u)])
    symbols = column([nominal.x.symbols, nominal.u.symbols])
    at_rest = ca.vertsplit(ca.substitute(nominal.ideal(nominal.starts), symbols, point))
    offsets = {n: vehicle.x[n] - at_rest[i] for i, n in enumerate(nominal.x) if n in vehicle.x}
    state = (base.get(name, rest[i] + offsets.get(name, 0)) for i, name in enumerate(vehicle.x))
    return column(state), commands


def _matching(names: Struct, symbols: Struct) -> Expr:
    known = {name: symbols[name] for name in symbols}
    return column(known.get(name, 0) for name in names)


def perturbed_start(scenario: Scenario, controlled: bool) -> Start:
    nominal, vehicle = scenario.nominal, scenario.vehicle
    start = start_of(nominal, controlled)
    if nominal is scenario:
        return start
    state = {name: value for name, value in start.state.items() if name in vehicle.x}
    limited = nominal.vehicle.within_limits(start.commands)
    commands = {name: limited.get(name, 0.0) for name in vehicle.commands}
    first = vehicle.value(
        displaced(scenario, vehicle, nominal.vehicle, start.trim)[0], state, commands
    )
    asked = {name: start.commands.get(name, 0.0) for name in commands}
    return Start(vehicle.x.unpack(first), asked, start.trim)
