"""The equilibrium of the closed loop: the steady flight that a law really holds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinlift.control.analysis.equations import Jacobians, LoopEquations, Point, loop_equations
from twinlift.control.analysis.headings import hover_headings
from twinlift.control.analysis.search import Attempt, Search, within
from twinlift.control.designs import law_of
from twinlift.control.law import Controller, Law
from twinlift.control.setpoints import steady_setpoints
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.plant.equilibrium import POSITION, VELOCITY, Equilibrium, Flying, speed_scale
from twinlift.plant.trim import equilibrium, trim_problem
from twinlift.plant.vehicle import Vehicle
from twinlift.units import display

_FLIGHTS = (4.0, 16.0)
"""In seconds: how long the loop is flown before each of the last searches."""
_NEAR = 0.2
"""A flight within this share of the speed that was asked for counts as that flight."""


@dataclass(frozen=True)
class SteadyFlight:
    """An equilibrium of the vehicle and its law or, if `trim.found` is false, the nearest miss."""

    asked: Flying
    trim: Equilibrium
    memory: Mapping[str, float]
    """The law's own states."""
    saturated: tuple[str, ...]
    """The commands that the law asks to go beyond their ranges."""
    problem: str
    """Why the law does not hold the flight that was asked for. It is empty if it does."""
    jacobians: Jacobians
    point: Point

    @property
    def summary(self) -> dict[str, Any]:
        offset = np.subtract(self.trim.flying.position, self.asked.position)
        known = self.trim.summary | {"position_error": offset.tolist(), "memory": dict(self.memory)}
        known["saturated"] = list(self.saturated)
        return {"found": self.trim.found} | (known if self.trim.found else {})


def steady_flight(
    vehicle: Vehicle,
    control: Controller,
    law: Law,
    asked: Flying,
    gains: Mapping[str, float] | None = None,
    near: SteadyFlight | None = None,
) -> SteadyFlight:
    """Of several equilibria, this is the first that is found near the flight that was asked for.

    The vehicle must not flap. `gains` replace the law's own. The search starts from `near`, which
    is the same flight under other gains, if that is given.
    """
    equations, misses = loop_equations(vehicle, law), []
    values = equations.law.gains.pack(gains)
    for attempt in _attempts(equations, control, law, asked, values, near):
        if not (flight := _described(equations, asked, attempt)).problem:
            return flight
        misses.append(flight)
    return min(misses, key=lambda miss: (not miss.trim.found, miss.trim.residual))


def held_trim(vehicle: Vehicle, control: Controller, law: Law, flying: Flying) -> Equilibrium:
    """Of the trims of exactly this flight, the one that is nearest to the law's equilibrium."""
    flight = steady_flight(vehicle, control, law, flying)
    near = None if flight.problem else trim_problem(vehicle).continue_from(flying, flight.trim)
    return near if near and near.found else control.trim(vehicle, flying)


def law_chooses_trim(vehicle: Vehicle, control: Controller) -> bool:
    """Whether there are many trims, and only the closed loop tells which of them is flown."""
    states_its_trim = type(control).trim is not Controller.trim
    redundant = len(vehicle.commands) > 4 and vehicle.floating and vehicle.phase is None
    return redundant and control.closed_loop and not states_its_trim


def _attempts(
    equations: LoopEquations,
    control: Controller,
    law: Law,
    asked: Flying,
    gains: Array,
    near: SteadyFlight | None,
) -> Iterator[Attempt]:
    """The quick and likely searches come first."""
    vehicle, velocity, guesses = equations.vehicle, asked.velocity, []
    keeping_up, lagging = Search(equations, velocity, True), Search(equations, velocity, False)
    if near and not near.problem:
        yield keeping_up.newton(replace(near.point, gains=gains))
    for trim in _guesses(vehicle, control, law, asked):
        start = _start(equations, asked, trim, gains)
        guesses.append((start, late := replace(start, memory=equations.late_memory(start))))
        yield (attempt := keeping_up.newton(late))
        if not attempt.converged and trim.found:
            yield keeping_up.newton(_as_if_started_in(trim, equations, control, asked, late))
    unlimited = Search(equations, velocity, False, limited=False)
    for _, late in guesses:
        yield lagging.newton(late)
        if (attempt := unlimited.newton(late)).converged:
            yield lagging.newton(attempt.point)
    start, point = guesses[0]
    if (point.memory != start.memory).any():
        yield lagging.newton(start)
    for seconds in _FLIGHTS:
        yield lagging.newton(point := lagging.flown(point, seconds))


def _as_if_started_in(
    trim: Equilibrium, equations: LoopEquations, control: Controller, asked: Flying, point: Point
) -> Point:
    """A law that is designed for a start in this trim knows what its integrators hold there."""
    other = loop_equations(equations.vehicle, law_of(equations.vehicle, control, trim.flying))
    starts = other.law.memory.unpack(_start(other, asked, trim, other.law.gains.pack()).memory)
    known = [starts.get(name, np.nan) for name in equations.law.memory]
    return replace(point, memory=np.where(equations.clocks | np.isnan(known), point.memory, known))


def _guesses(
    vehicle: Vehicle, control: Controller, law: Law, asked: Flying
) -> Iterator[Equilibrium]:
    """The controller's own trim, and then others along the conversion corridor."""
    headings = [replace(asked, heading=h) for h in hover_headings(vehicle, asked, law)]
    found = None
    for flying in headings:
        if (trim := control.trim(vehicle, flying)).found:
            yield trim
            found = found or trim
    if not found:
        yield control.trim(vehicle, asked)
    elif law_chooses_trim(vehicle, control) and vehicle.fixed_wings:
        from twinlift.control.cascade import Cascade

        try:
            scheduled = Cascade().trim(vehicle, found.flying)
        except InputError:  # The cascade cannot use every kind of actuator.
            scheduled = equilibrium(vehicle, found.flying)
        if scheduled.found and scheduled.commands != found.commands:
            yield scheduled


def _start(equations: LoopEquations, asked: Flying, trim: Equilibrium, gains: Array) -> Point:
    vehicle, law = equations.vehicle, equations.law
    wanted = steady_setpoints(asked) | {f"command.{n}": v for n, v in trim.commands.items()}
    setpoints = np.array([wanted[name] for name in law.setpoints])
    x, u = vehicle.x.pack(trim.state), vehicle.u.pack(trim.commands)
    point = Point(x, u, np.zeros(len(law.memory)), setpoints, gains)
    return replace(point, memory=equations.starts(point))


def _described(equations: LoopEquations, asked: Flying, attempt: Attempt) -> SteadyFlight:
    vehicle, law, point = equations.vehicle, equations.law, attempt.point
    state, commands = vehicle.x.unpack(point.x), vehicle.u.unpack(point.u)
    (north, east, down), (u, v, w) = ([state[n] for n in names] for names in (POSITION, VELOCITY))
    trim = Equilibrium(asked, state, commands, attempt.error, attempt.converged)
    flown = Flying((u, v, w), (north, east, down), trim.attitude["yaw"])
    limits = (limit[equations.driven] for limit in vehicle.limits)
    free = within(equations.tick(point)[1], *limits)
    saturated = tuple(name for name, inside in zip(law.commands, free, strict=True) if not inside)

    problem, speed = "", math.hypot(*asked.velocity)
    if not attempt.converged:
        names = [*equations.errors.names, *(f"control.{n}" for n in law.memory), *law.commands]
        worst = names[int(np.argmax(np.nan_to_num(np.abs(attempt.residuals), nan=np.inf)))]
        problem = f"No equilibrium was found: at the nearest point, {worst} keeps changing"
    elif math.dist(flown.velocity, asked.velocity) > _NEAR * max(speed, speed_scale(vehicle)):
        problem = (
            f"Its equilibrium is at a velocity of {_velocity(flown)} to the north, east and "
            f"down, and not at {_velocity(asked)}"
        )
    if problem and saturated:
        problem += f", with {', '.join(saturated)} saturated"
    memory, trim = law.memory.unpack(point.memory), replace(trim, flying=flown)
    return SteadyFlight(
        asked, trim, memory, saturated, problem and f"{problem}.", attempt.jacobians, point
    )


def _velocity(flying: Flying) -> str:
    return ", ".join(display(round(speed, 2) + 0.0, "m/s", 3) for speed in flying.velocity)
