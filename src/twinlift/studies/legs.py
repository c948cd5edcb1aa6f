"""The straight flights that a mission asks for, besides the hover."""

import math
from dataclasses import replace

import numpy as np

from twinlift.control.cascade.angles import wind_triangle
from twinlift.control.guidance.limits import limits_of
from twinlift.control.setpoints import OnLeg
from twinlift.kernel import Array
from twinlift.plant.equilibrium import VELOCITY, Flying, speed_scale
from twinlift.plant.trim import equilibrium
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import flown_law, hover_of

_MAX_LEGS = 3
_NEAR_HOVER = 2
"""In √(g · radius of gyration). Below this speed, a loop acts much as it does in hover."""


def _cruising(hover: Flying, wind: Array, course: float, airspeed: float) -> OnLeg:
    """By the wind triangle: it keeps its course, and points its nose into the air."""
    along = np.array([math.cos(course), math.sin(course)])
    triangle = wind_triangle(along, airspeed, wind)
    north, east = (float(triangle.ground_speed) * along).tolist()
    heading = math.remainder(course + float(triangle.crab), math.tau)
    modes = {"holds_position": 0.0, "holds_height": 1.0, "holds_airspeed": 1.0, "heading": course}
    setpoints = modes | dict(zip(VELOCITY[:2], (airspeed * along).tolist(), strict=True))
    return OnLeg((north, east, 0.0), hover.position, heading, setpoints=(*setpoints.items(),))


def _default_airspeed(scenario: Scenario) -> float | None:
    """That of a leg which gives none, under a law that flies on a fixed wing."""
    if not (scenario.vehicle.fixed_wings and scenario.control.closed_loop):
        return None
    wing = limits_of(scenario.nominal.vehicle, flown_law(scenario), scenario.guidance).wing
    return wing.airspeed if wing else None


def _fastest_legs(scenario: Scenario) -> dict[str, Flying]:
    """The fastest legs by key. Each faces its course if that trims, or else as at the start."""
    vehicle, hover = scenario.vehicle.freed, hover_of(scenario)
    wind = hover.wind(vehicle)
    choices: dict[tuple[Flying, ...], str] = {}
    for i, leg in enumerate(scenario.mission):
        if leg.cruise:
            course = hover.heading if leg.cruise.course is None else leg.cruise.course
            choices[_cruising(hover, wind, course, leg.cruise.airspeed),] = (
                f"mission.{i}.cruise.airspeed"
            )
        elif path := leg.route or leg.loiter or leg.plan or leg.return_home:
            given = getattr(path, "airspeed", None)
            if airspeed := given or _default_airspeed(scenario):
                direction = np.array([np.cos(hover.heading), np.sin(hover.heading)])
                north, east = wind[:2] * bool(vehicle.fixed_wings) + airspeed * direction
                flying = replace(hover, velocity=(float(north), float(east), 0.0))
                choices[flying,] = f"mission.{i}.{leg.motion}" + ".airspeed" * bool(given)
        elif leg.velocity and any(leg.velocity):
            north, east = (leg.velocity - wind)[:2]
            headings = [math.atan2(east, north)] * any(leg.velocity[:2]) + [hover.heading]
            free = (("holds_position", 0.0),)
            options = tuple(
                OnLeg(leg.velocity, hover.position, h, setpoints=free) for h in headings
            )
            choices[options] = f"mission.{i}.velocity"
    fastest = sorted(choices, key=lambda options: -math.hypot(*options[0].velocity))[:_MAX_LEGS]
    return {
        choices[options]: next((f for f in options if equilibrium(vehicle, f).found), options[0])
        for options in fastest
    }


def conditions(scenario: Scenario) -> dict[str, Flying]:
    """Where to judge a closed loop: in hover, and on the fastest leg if that is far from hover."""
    vehicle, start = scenario.vehicle, hover_of(scenario)
    found = {"at initial.velocity" if any(start.velocity) else "in hover": start}
    slow = _NEAR_HOVER * speed_scale(vehicle)
    for key, flying in _fastest_legs(scenario).items():
        if math.hypot(*flying.velocity) > slow and scenario.control.trim(vehicle, flying).found:
            return found | {f"at {key}": flying}
    return found
