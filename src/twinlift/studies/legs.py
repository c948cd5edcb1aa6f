"""The straight flights that a mission asks for, besides the hover."""

import math
from dataclasses import replace

import numpy as np

from twinlift.flight.scenario import Scenario
from twinlift.flight.start import hover_of
from twinlift.plant.equilibrium import Flying
from twinlift.plant.trim import equilibrium

_MOST_LEGS = 3
_NEAR_HOVER = 2
"""In √(g · radius of gyration). A loop that is slower than this acts much as it does in hover."""


def fastest_legs(scenario: Scenario) -> dict[str, Flying]:
    """By key, fastest first. Each faces its course or, if only that trims, as at the start."""
    vehicle, hover = scenario.vehicle.freed, hover_of(scenario)
    wind = vehicle.value(vehicle.wind_W, hover.base, {}).ravel()
    choices: dict[tuple[Flying, ...], str] = {}
    for i, leg in enumerate(scenario.mission):
        if leg.cruise:
            course = hover.heading if leg.cruise.course is None else leg.cruise.course
            north, east = wind[:2] + leg.cruise.airspeed * np.array(
                [np.cos(course), np.sin(course)]
            )
            flying = replace(hover, velocity=(float(north), float(east), 0.0), heading=course)
            choices[flying,] = f"mission.{i}.cruise.airspeed"
        elif leg.velocity and any(leg.velocity):
            north, east = (leg.velocity - wind)[:2]
            headings = [math.atan2(east, north)] * any(leg.velocity[:2]) + [hover.heading]
            facing = tuple(replace(hover, velocity=leg.velocity, heading=h) for h in headings)
            choices[facing] = f"mission.{i}.velocity"
    fastest = sorted(choices, key=lambda facing: -math.hypot(*facing[0].velocity))[:_MOST_LEGS]
    return {
        choices[facing]: next((f for f in facing if equilibrium(vehicle, f).found), facing[0])
        for facing in fastest
    }


def conditions(scenario: Scenario) -> dict[str, Flying]:
    """Where to judge a closed loop: in hover, and on the fastest leg if that is far from hover."""
    vehicle, found = scenario.vehicle, {"in hover": hover_of(scenario)}
    slow = _NEAR_HOVER * math.sqrt(vehicle.gravity * vehicle.gyration)
    for key, flying in fastest_legs(scenario).items():
        if math.hypot(*flying.velocity) > slow and scenario.control.trim(vehicle, flying).found:
            return found | {f"at {key}": flying}
    return found
