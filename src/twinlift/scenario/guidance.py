"""Decide what of a scenario is flown by guidance on board, and prepare its block and its data."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from twinlift.control import Law
from twinlift.control.guidance.block import Design, Guidance, guidance_of
from twinlift.control.guidance.failsafe import CAUSES, Action, Energy, Failsafe, Watch
from twinlift.control.guidance.limits import Limits, limits_of
from twinlift.control.guidance.tables import Kind, LegRow, Segment
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.parts.battery import Battery
from twinlift.parts.world import World
from twinlift.plant.equilibrium import northward
from twinlift.scenario.mission import Mission
from twinlift.scenario.mission.legs import is_timetable
from twinlift.scenario.mission.onboard import MissionTables
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import hover_of, standing_down

_NEAR_HOVER = 2
"""In √(g · radius of gyration). From a lower speed, a timed landing stops on its way down."""
_LONGEST_BRAKING = 60.0
_FASTEST_DESCENT = 2.5
"""In √(g · radius of gyration). In a faster flat descent, a tail can overpower the rotors."""
_WINGED = {Kind.WING_LINE, Kind.WING_ORBIT}


@dataclass(frozen=True, eq=False)
class OnBoard:
    block: Guidance
    design: Design
    tables: dict[str, Array]
    """By the name of the port that each is bound to."""
    scheduled: int
    """The number of legs that come from the timetable, before any that the board flies."""
    notices: list[tuple[str, str]] = field(default_factory=list)


def guidance_for(
    scenario: Scenario, timetable: Mission, law: Law | None, period: float, foreign: bool = False
) -> OnBoard | None:
    """None if the timetable alone will do. `law` is the scenario's own, if it is closed loop.

    A `foreign` controller flies in its place, so that only the law's limits count.
    """
    nominal, legs = scenario.nominal, scenario.mission
    vehicle, cruising = nominal.vehicle, law and law.envelope.cruising
    # A timetable would ask a vehicle that cannot hover to stand still.
    timed = is_timetable(legs) and not (cruising and cruising.glide_sink is not None)
    watches = nominal.failsafe is not None or "estimator" in nominal.parts
    if timed and not (vehicle.floating and (watches or any(leg.land for leg in legs))):
        return None
    limits = limits_of(vehicle, law, nominal.guidance)
    scheduled = _scheduled(scenario, timetable, limits) if timed else None
    whole = scheduled is None or scheduled < len(legs)
    watch = _watch(nominal, None if foreign else law, limits, whole)
    if not whole and not watch.actions:
        return None

    world = nominal.parts["world"]
    assert isinstance(world, World)
    standing, home = min(standing_down(nominal), 0.0), world.home.geodetic if world.home else None
    mission = MissionTables(legs, scheduled, hover_of(nominal), standing, limits, home, period)
    kinds = set(Kind) - {Kind.TIMETABLE}
    if scheduled is not None:
        # Beside a timetable, the graph holds only what this mission and its failsafes use.
        returns = any(action is Action.RETURN for _, action in watch.actions)
        if len(legs) > scheduled + 1:
            kinds.add(Kind.TIMETABLE)
        else:
            kinds = {Kind.TIMETABLE, Kind.LAND, *[Kind.LINE, Kind.WING_LINE] * returns}
    design = Design(limits, watch, frozenset(kinds if limits.wing else kinds - _WINGED))
    tables = {
        LegRow.TABLE: LegRow.table(mission.legs),
        Segment.TABLE: Segment.table(mission.segments),
    }
    return OnBoard(guidance_of(vehicle, design), design, tables, scheduled or 0, mission.notices)


def _scheduled(scenario: Scenario, timetable: Mission, limits: Limits) -> int:
    """The number of legs before the first landing that may begin at speed.

    A timetable cannot know when the vehicle has slowed, so that landing is flown on board.
    """
    for index, leg in enumerate(scenario.mission):
        if leg.land and leg.at:
            ago = np.arange(min(leg.at, _LONGEST_BRAKING), 0, -0.25) - 0.125 * min(leg.at, 0.25)
            names = ["velocity.north", "velocity.east"]
            speeds = np.hypot(*timetable.sample(leg.at - np.maximum(ago, 1e-9), names).T)
            if (speeds - limits.acceleration * ago > _NEAR_HOVER * limits.natural_speed).any():
                return index
    return len(scenario.mission)


def _watch(scenario: Scenario, law: Law | None, limits: Limits, on_board: bool) -> Watch:
    """The failsafes that this vehicle can have. One that is stated and cannot work is an error."""
    stated, battery = scenario.failsafe is not None, scenario.parts.get("battery")
    table, estimator = scenario.failsafe or Failsafe(), "estimator" in scenario.parts
    drains = isinstance(battery, Battery) and battery.capacity is not None
    needs = {
        "low_battery": (drains and stated, "a battery with a capacity"),
        "airspeed_loss": (estimator and bool(limits.wing), "an estimator, and a wing"),
        "position_loss": (estimator, "an estimator"),
        "heading_loss": (estimator, "an estimator"),
        "failed_conversion": (
            bool(law and "aborted" in law.signals and (stated or on_board)),
            "a controller that converts to cruise",
        ),
    }
    actions = {}
    for cause in CAUSES:
        (possible, what), choice = needs[cause], getattr(table, cause)
        if choice != "off" and possible:
            actions[cause] = Action[choice.upper()]
        elif choice != "off" and cause in table.model_fields_set:
            raise InputError(f"this would have no effect: it needs {what}", f"failsafe.{cause}")
    energy = None
    if "low_battery" in actions:
        assert isinstance(battery, Battery) and battery.capacity
        reserve = table.reserve_or(battery.reserve)
        speeds = 0.0, limits.wing.airspeed if limits.wing else 0.0
        hover, cruise = (_current(scenario, speed) / battery.capacity for speed in speeds)
        energy = Energy(battery.capacity, reserve, hover, cruise)
    fastest = table.max_descent_rate or _FASTEST_DESCENT * limits.natural_speed
    return Watch(tuple(actions.items()), table.delay, table.margin, fastest, energy)


@lru_cache(maxsize=16)
def _current(scenario: Scenario, airspeed: float) -> float:
    """What the battery gives in level flight, or zero if only a flight can tell."""
    vehicle, start = scenario.vehicle, hover_of(scenario)
    if vehicle.periodic:
        return 0.0
    place = (*start.position[:2], min(start.position[2], -50 * vehicle.gyration))
    trim = scenario.control.trim(vehicle, northward(airspeed, start.wind(vehicle), place))
    current = vehicle.signals["battery.current"].value
    return float(vehicle.value(current, trim.state, trim.commands).item()) if trim.found else 0.0
