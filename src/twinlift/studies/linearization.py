"""A scenario's vehicle and closed loop as linear models, about a trim."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import casadi as ca
import numpy as np

from twinlift.control import Law
from twinlift.control.analysis.headings import trim_in_wind
from twinlift.control.analysis.search import within
from twinlift.control.analysis.steady_flight import SteadyFlight, steady_flight
from twinlift.control.designs import law_of
from twinlift.control.scheduled.trims import without_hover
from twinlift.errors import InputError, TwinliftError, blaming, suggestion
from twinlift.kernel import column
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.linear import LinearLoop, LinearModel, linear_model
from twinlift.plant.trim import equilibrium, require_trim, trim_problem
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import flown_law, flown_trim, hover_of, start_of
from twinlift.schema import Quantity
from twinlift.studies.closed_loop import linear_loop
from twinlift.studies.margins import Margins, margins_of
from twinlift.studies.modes import Mode, modes_of
from twinlift.units import display


def straight_flight(scenario: Scenario, speed: Any = 0.0, climb: Any = 0.0) -> Flying:
    """Along the starting heading at a ground speed, and upward at a rate of climb."""
    forward, up = Quantity("m/s").argument(speed, "speed"), Quantity("m/s").argument(climb, "climb")
    hover = hover_of(scenario)
    north, east = forward * math.cos(hover.heading), forward * math.sin(hover.heading)
    return replace(hover, velocity=(north + 0.0, east + 0.0, 0.0 - up))


def forward_flight(scenario: Scenario) -> Flying | None:
    """For a flapper that cannot hover: its start if that is a trim, and else an easy cruise."""
    start, vehicle = hover_of(scenario), scenario.vehicle
    if not (schedule := without_hover(vehicle, start.position[2])):
        return None
    if any(start.velocity):
        return start
    north, east, _ = straight_flight(scenario, schedule.usual.airspeed).velocity + start.wind(
        vehicle
    )
    return replace(start, velocity=(float(north), float(east), 0.0))


def flight_at(scenario: Scenario, speed: Any, climb: Any) -> Flying:
    """With no `speed`, this is a hover, or the forward flight of a flapper that has none."""
    straight = straight_flight(scenario, speed or 0.0, climb)
    if speed is None and (forward := forward_flight(scenario)):
        return replace(forward, velocity=(*forward.velocity[:2], straight.velocity[2]))
    return straight


def holding(scenario: Scenario, flying: Flying, hold: Mapping[str, Any]) -> Flying:
    """The same flight, in which the trim may not choose these commands, `roll` or `pitch`."""
    commands, fixed = scenario.vehicle.commands, {}
    units = {"roll": "rad", "pitch": "rad"} | scenario.vehicle.command_units
    for pattern, given in hold.items():
        if not (names := [name for name in units if fnmatchcase(name, pattern)]):
            cause = f"'{pattern}' is no command, and not roll or pitch"
            raise InputError(f"{cause}. {suggestion(pattern, units)}", "--hold")
        for name in names:
            low, high = (-math.pi, math.pi)
            if name in commands:
                low, high = float(commands[name].low), float(commands[name].high)
            with blaming(f"--hold {name}"):
                fixed[name] = Quantity(units[name], at_least=low, at_most=high).read(given)
    return replace(flying, fixed=tuple(fixed.items()))


def trim_of(scenario: Scenario, flying: Flying) -> Equilibrium:
    """The trim that the scenario's controller would hold. `NoTrim` says why there is none."""
    with scenario.naming_files():
        vehicle = scenario.vehicle
        problem, trim = trim_problem(vehicle), flown_trim(scenario, flying)
        if flying.fixed and not trim.found:
            free = require_trim(vehicle, equilibrium(vehicle, replace(trim.flying, fixed=())))
            if not (trim := problem.solve(trim.flying, free)).found:
                raise TwinliftError(_cannot_hold(scenario, trim, free))
        return require_trim(vehicle, trim)


def _cannot_hold(scenario: Scenario, miss: Equilibrium, free: Equilibrium) -> str:
    units = scenario.vehicle.command_units
    values = {**free.attitude, **free.commands}
    shown = (
        f"{n} = {display(round(values[n], 6) + 0.0, units.get(n, 'rad'), 3)}"
        for n, _ in miss.flying.fixed
    )
    return f"There is no trim with the values that are held. There is one with {', '.join(shown)}."


@dataclass(frozen=True)
class LoopAnalysis:
    trim: Equilibrium
    loop: LinearLoop | None
    closed_modes: list[Mode]
    margins: Mapping[str, Margins]
    equilibrium: SteadyFlight | None
    """That of the closed loop. A flapper's loop is linearised about its trim, and has none here."""
    problem: str
    """Why the closed loop does not hold this flight. It is empty if it does."""

    @property
    def stable(self) -> bool | None:
        """Whether the closed loop holds this flight, or None if there is no closed loop."""
        if self.problem:
            return False
        return not any(mode.unstable for mode in self.closed_modes) if self.loop else None


@dataclass(frozen=True)
class Analysis(LoopAnalysis):
    model: LinearModel
    """Of the vehicle alone, like the `modes`."""
    modes: list[Mode]


def linearised_loop(
    scenario: Scenario,
    flying: Flying,
    gains: Mapping[str, float] | None = None,
    near: SteadyFlight | None = None,
) -> tuple[Equilibrium, LinearLoop | None, SteadyFlight | None, str]:
    """A vehicle on a stand or pivot is linearised about its start. `gains` replace the law's.

    A trim with values that are held is not one that the law flies, so it has no closed loop.
    """
    vehicle, control, loop, flight = scenario.vehicle, scenario.control, None, None
    problem = ""
    with scenario.naming_files():
        if not vehicle.floating:
            trim = _on_stand(scenario, flying)
        elif flying.fixed or not control.closed_loop:
            trim = trim_of(scenario, flying)
        elif vehicle.periodic or (law := flown_law(scenario)).linearised:
            trim = trim_of(scenario, flying)
            # These laws are linearised at their starting memory, so they must start in this trim.
            law = law_of(scenario.nominal.vehicle, control, flying)
            problem = _beyond_ranges(vehicle, law, trim)
            loop = law.linearised(trim) if law.linearised and not problem else None
        else:
            flight = steady_flight(vehicle, control, law, flying, gains, near)
            trim = flight.trim
            if problem := flight.problem:
                trim = require_trim(vehicle, trim_in_wind(vehicle, flying, control.trim))
            loop = linear_loop(vehicle, law, flight) if flight.trim.found else None
    return trim, loop, flight, problem


def analyse_loop(
    scenario: Scenario,
    flying: Flying,
    gains: Mapping[str, float] | None = None,
    near: SteadyFlight | None = None,
) -> LoopAnalysis:
    """The `linearised_loop` with its modes and margins."""
    trim, loop, flight, problem = linearised_loop(scenario, flying, gains, near)
    closed_modes = modes_of(loop.A, loop.states, loop.period) if loop else []
    margins = margins_of(loop) if loop else {}
    return LoopAnalysis(trim, loop, closed_modes, margins, flight, problem)


def analyse(
    scenario: Scenario,
    flying: Flying,
    gains: Mapping[str, float] | None = None,
    near: SteadyFlight | None = None,
) -> Analysis:
    """`analyse_loop`, and the vehicle's own model. A flapper's takes hundreds of beats."""
    found = analyse_loop(scenario, flying, gains, near)
    with scenario.naming_files():
        model = linear_model(scenario.vehicle, found.trim.state, found.trim.commands)
    return Analysis(**vars(found), model=model, modes=modes_of(model.A, model.states, model.period))


def _beyond_ranges(vehicle: Vehicle, law: Law, trim: Equilibrium) -> str:
    """A once-a-beat law has no equilibrium if its own limits keep a command from the trim."""
    for name, ends in law.ranges.items():
        if not all(symbol.name() in law.gains for symbol in ca.symvar(column(ends))):
            continue
        (low, high), needed = map(law.at_own_gains, ends), trim.commands[name]
        if not within(np.array(needed), low, high):
            at, least, most = (
                display(x, vehicle.commands[name].unit, 3) for x in (needed, low, high)
            )
            return f"It needs {name} = {at}, and the law keeps that between {least} and {most}."
    return ""


def _on_stand(scenario: Scenario, flying: Flying) -> Equilibrium:
    if any(flying.velocity):
        raise InputError("a held vehicle has no speed; give it air.wind", "body.fixed")
    if flying.fixed:
        raise InputError("a vehicle on a stand has no trim; set control.commands", "--hold")
    start = start_of(scenario, scenario.control.closed_loop)
    return Equilibrium(
        flying, start.state, scenario.vehicle.within_limits(start.commands), 0, False
    )
