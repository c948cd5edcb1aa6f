"""The state and commands at which a flight begins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import casadi as ca

from twinlift.control.analysis.headings import trim_in_wind
from twinlift.control.analysis.steady_flight import held_trim, law_chooses_trim
from twinlift.control.designs import law_of
from twinlift.control.law import Law
from twinlift.control.open_loop import read_commands
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import ORIGIN, Z, about, from_euler, vector
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.trim import require_trim
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.settings import Initial
from twinlift.schema import EULER, NED, XYZ, Triple


@dataclass(frozen=True)
class Start:
    state: dict[str, float]
    commands: dict[str, float]
    """As asked for, which may be out of range."""
    trim: Equilibrium | None = None
    """The nominal vehicle's, if the flight starts in trim."""


def hover_of(scenario: Scenario) -> Flying:
    """Hovering at the scenario's starting place and heading, in the mean wind.

    With `initial.trim = true`, it moves at the starting velocity.
    """
    hover = hover_for(scenario.initial, scenario.vehicle)
    north, east, down = hover.position
    return replace(hover, position=(north, east, float(down)))


def hover_for(initial: Initial, vehicle: Vehicle) -> Flying:
    """The same, where the keys may be symbols."""
    (north, east, down), attitude = initial.position, _filled(initial.attitude)
    position = (north, east, ca.fmin(down, _down_on_gear(vehicle, attitude)))
    return Flying(_filled(initial.velocity) if initial.trim else ORIGIN, position, attitude[2])


def starts_parked(initial: Initial, vehicle: Vehicle) -> Expr:
    standing = _down_on_gear(vehicle, _filled(initial.attitude))
    return 0 if initial.trim else initial.position[2] >= standing


def _filled(given: Sequence[Expr] | None, defaults: Sequence[Expr] = ORIGIN) -> Triple:
    """A vector of `[initial]`, with a default for each component that it leaves out."""
    pairs = zip(given or [None] * 3, defaults, strict=True)
    x, y, z = (default if value is None else value for value, default in pairs)
    return x, y, z


def standing_down(scenario: Scenario) -> float:
    """The `position.down` at which it stands on its gear; infinite with no gear."""
    return float(_down_on_gear(scenario.vehicle, _filled(scenario.initial.attitude)))


def _down_on_gear(vehicle: Vehicle, attitude: Triple) -> Expr:
    """The `position.down` at which the lowest foot stands on the ground; infinite with no gear."""
    if vehicle.clearance is None:
        return ca.inf
    pose = column([vehicle.position_W, vehicle.q_WB])
    # The heading changes nothing but the rounding, which must not lift it off the ground.
    at_ground = column([*ORIGIN, from_euler(*attitude[:2], 0)])
    return ca.substitute(vehicle.clearance, pose, at_ground)


def base_states(
    initial: Initial, vehicle: Vehicle, trim: Equilibrium | None = None
) -> dict[str, Expr]:
    """The position, attitude, velocity and rate at the start, as states of this vehicle.

    What `[initial]` leaves out is as in the `trim`, or else zero. A start below the stance of the
    landing gear is raised to it. On a pivot, `rate` gives the rates of the angles.
    """
    north, east, down = initial.position
    attitude, velocity, rate = map(_filled, (initial.attitude, initial.velocity, initial.rate))
    if trim and vehicle.floating:
        trimmed = 1 if initial.trim else down < _down_on_gear(vehicle, attitude)
        lean = [trimmed * trim.attitude[angle] for angle in ("roll", "pitch")]
        # A flapper's velocity swings about its mean, in a direction that turns with its heading.
        swing = _vector(trim.state, "velocity", NED) - vector(trim.flying.velocity)
        attitude = _filled(initial.attitude, [*lean, vehicle.periodic * trim.flying.heading])
        swing = about(Z, attitude[2] - trim.flying.heading) @ swing
        velocity = _filled(initial.velocity, ca.vertsplit(trimmed * swing))
        rate = _filled(initial.rate, ca.vertsplit(trimmed * _vector(trim.state, "rate", XYZ)))
    position = (north, east, ca.fmin(down, _down_on_gear(vehicle, attitude)))

    base = _named("velocity.{}", NED, velocity)
    if vehicle.pivoted:
        base |= _named("level.{}", NED, position) | _named("euler.{}", EULER, attitude)
        base |= _named("euler.{}_rate", EULER, rate)
    else:
        base |= _named("position.{}", NED, position) | _named("rate.{}", XYZ, rate)
        base |= _named("attitude.{}", "wxyz", ca.vertsplit(from_euler(*attitude)))
    for name in base.keys() - vehicle.states:
        if base.pop(name):
            key = "initial.velocity" if name.startswith("velocity") else "initial.rate"
            raise InputError("the vehicle is held, and cannot move this way", key)
    return base


def _vector(state: Mapping[str, float], name: str, components: Sequence[str]) -> Expr:
    return column(state[f"{name}.{c}"] for c in components)


def _named(pattern: str, components: Sequence[str], values: Sequence[Expr]) -> dict[str, Expr]:
    return {pattern.format(c): value for c, value in zip(components, values, strict=True)}


def flown_law(scenario: Scenario) -> Law:
    """The law of this scenario's flight. It is designed for the nominal vehicle, at the start."""
    return law_of(scenario.nominal.vehicle, scenario.control, hover_of(scenario.nominal))


def flown_trim(scenario: Scenario, flying: Flying) -> Equilibrium:
    """Of the trims of this flight, the one that the scenario's controller holds."""
    vehicle, control = scenario.vehicle, scenario.control
    if flying.fixed or not law_chooses_trim(vehicle, control):
        return control.trim(vehicle.freed, flying)
    return held_trim(vehicle, control, flown_law(scenario), flying)


def start_of(scenario: Scenario, controlled: bool) -> Start:
    vehicle, initial = scenario.vehicle, scenario.initial
    given = read_commands(getattr(scenario.control, "commands", {}), vehicle, "control.commands")
    trim = None
    if initial.trim or (controlled and initial.trim is None):
        hover, freed = hover_of(scenario), vehicle.freed
        trim = flown_trim(scenario, hover) if initial.trim else scenario.control.trim(freed, hover)
        parked = bool(starts_parked(initial, vehicle))
        # Once it has taken off, it may drift with the wind while it turns to face it.
        drifting = replace(hover, velocity=tuple(hover.wind(freed).tolist()))
        if not (trim.found or initial.trim) and (
            parked or trim_in_wind(freed, hover, scenario.control.trim).found
        ):
            trim = adrift if (adrift := scenario.control.trim(freed, drifting)).found else trim
        require_trim(freed, trim)
        trim = None if parked else trim
    base = {name: float(value) for name, value in base_states(initial, vehicle, trim).items()}
    commands = {**(trim.commands if trim else dict.fromkeys(vehicle.commands, 0.0)), **given}
    if trim and vehicle.floating:
        return Start({**trim.state, **base}, commands, trim)
    return Start(vehicle.at_rest(vehicle.within_limits(commands), base), commands)
