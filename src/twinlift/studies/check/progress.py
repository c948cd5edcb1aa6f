"""A mission that is flown on board: whether it gets done, and what of it cannot be flown."""

import math

from twinlift.errors import capital
from twinlift.scenario.mission.legs import key_of_time
from twinlift.scenario.start import hover_of
from twinlift.sim.plan import Plan
from twinlift.sim.rehearsal import Rehearsal
from twinlift.studies.check.verdict import Verdict
from twinlift.units import display

_TIGHT = 0.97
"""A real flight is a little slower, so a mission that takes more of the run causes a warning."""


def check(plan: Plan, rehearsal: Rehearsal, verdict: Verdict) -> None:
    assert plan.on_board
    for key, message in plan.on_board.notices:
        verdict.warn(key, f"{capital(message)}.")
    _loiters(plan, verdict)
    if "mission" in plan.scenario.bounds.ignore:
        return
    duration, pending = plan.scenario.run.duration, rehearsal["pending"] > 0
    if cut_short := float(rehearsal["cut_short"][-1]):
        key = key_of_time(plan.scenario.mission, cut_short)
        verdict.error(key, "It begins before the legs above it are done.")
    elif pending[-1] and not rehearsal.complete:
        key, time = f"mission.{rehearsal['leg'][-1]:.0f}", display(rehearsal.times[-1], "s", 3)
        verdict.error(key, f"This leg is still not done after {time}.")
    elif pending.any() and (needed := rehearsal.times[pending][-1]) > _TIGHT * duration:
        (verdict.error if needed > duration else verdict.warn)(
            "run.duration",
            f"The mission takes about {display(needed, 's', 3)}, and the run ends after "
            f"{display(duration, 's')}. Raise this to {math.ceil(1.1 * needed)} s or more.",
        )


def _loiters(plan: Plan, verdict: Verdict) -> None:
    """Downwind, a circle over the ground takes the square of the airspeed plus the wind."""
    assert plan.on_board
    scenario, limits = plan.scenario, plan.on_board.design.limits
    wind = math.hypot(*hover_of(scenario).wind(scenario.vehicle)[:2])
    for index, loiter in enumerate(leg.loiter for leg in scenario.mission):
        if (
            loiter
            and limits.wing
            and limits.on_wing(speed := loiter.airspeed or limits.wing.airspeed)
        ):
            least = (speed + wind) ** 2 / limits.turn_acceleration(speed, orbit=True)
            if loiter.radius < least:
                verdict.warn(
                    f"mission.{index}.loiter.radius",
                    f"At this airspeed, in a wind of {display(wind, 'm/s', 2)}, it swings wide of "
                    f"any circle with a radius under {display(least, 'm', 3)}.",
                )
