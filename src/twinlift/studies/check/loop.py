"""The step, and the stability and margins of the closed loop."""

import math
from dataclasses import replace

from twinlift.control import Controller
from twinlift.errors import InputError
from twinlift.plant.no_trim import NoTrim
from twinlift.plant.stepping import step_bounds
from twinlift.scenario.scenario import Scenario
from twinlift.sim.engine import Engine
from twinlift.sim.plan import Plan, plan_of
from twinlift.studies.check.verdict import Verdict
from twinlift.studies.legs import conditions
from twinlift.studies.linearization import LoopAnalysis, analyse_loop, forward_flight
from twinlift.studies.margins import Margins, stable_with_gain
from twinlift.units import display

LEAST_GAIN_MARGIN, LEAST_PHASE_MARGIN = 10 ** (6 / 20), math.radians(30)
_COARSE = 3
"""A step longer than this many times the accurate one causes a warning."""
_NO_EQUILIBRIUM = "Look at the law's feed-forward, its integrators and its limits."


def check(scenario: Scenario, engine: Engine, verdict: Verdict) -> Plan | None:
    """Returns the flight's plan, if there is one."""
    try:
        plan = plan_of(scenario, engine)
    except NoTrim as failure:
        verdict.error(failure.key, failure.message)
        return None
    except InputError as error:
        if error.key != "run.step":
            raise
        verdict.error(error.key, f"{error.cause}.")
        return None
    vehicle, verdict.step = scenario.vehicle, plan.timing.step
    start = (plan.start.state, vehicle.within_limits(plan.start.commands))
    _, accurate = step_bounds(vehicle, [start])
    if accurate.scale and verdict.step > _COARSE * accurate.seconds:
        verdict.warn(
            "run.step",
            f"This is coarse for {accurate.scale.what} ({accurate.scale.key}), which needs "
            f"{accurate.seconds:.3g} s. Leave the step out to get an accurate one.",
        )
    check_stability(plan, verdict)
    return plan


def check_stability(plan: Plan, verdict: Verdict) -> None:
    """Judge the closed loop of a free vehicle, in hover and on its fastest leg."""
    scenario = plan.scenario
    if not (scenario.control.closed_loop and scenario.vehicle.floating):
        return
    for key, message in plan.law.envelope.obstacles.items():
        verdict.error(key, message)
    forward = forward_flight(scenario)
    flights = {"in forward flight": forward} if forward else conditions(scenario)
    for where, flying in flights.items():
        analysis = analyse_loop(scenario, flying)
        if not plan.law.envelope.holds_heading:
            analysis = _with_free_heading(analysis, where, verdict)
        verdict.margins = verdict.margins or dict(analysis.margins)
        _stability(analysis, where, scenario.control, verdict)


def _with_free_heading(analysis: LoopAnalysis, where: str, verdict: Verdict) -> LoopAnalysis:
    """If the air turns a heading that no loop holds, the vehicle turns round and flies on."""
    modes = analysis.closed_modes
    kept = [m for m in modes if not (m.unstable and m.dominant[0] == "attitude.yaw")]
    if len(kept) == len(modes):
        return analysis
    verdict.notes.append(f"The air turns it to another heading {where}, so it has no margins.")
    return replace(analysis, closed_modes=kept, margins={})


def _stability(analysis: LoopAnalysis, where: str, control: Controller, verdict: Verdict) -> None:
    if analysis.problem:
        cause = f"The closed loop does not hold the flight {where}. {analysis.problem}"
        return verdict.error("control", f"{cause} {_NO_EQUILIBRIUM}")
    if analysis.stable is None:
        verdict.notes.append(f"This controller has no linear model {where}, and so no margins.")
    elif not analysis.stable:
        mode = analysis.closed_modes[0]
        doubling, remedy = display(mode.time_to_double or 0, "s", 3), _remedy(analysis, control)
        return verdict.error(
            "control",
            f"The closed loop is unstable {where}: a mode of {', '.join(mode.dominant)} at "
            f"{display(mode.frequency, 'Hz', 3)} doubles every {doubling}. {remedy}",
        )
    for axis, margins in analysis.margins.items():
        _margins(axis, margins, where, control, verdict)


def _remedy(unstable: LoopAnalysis, control: Controller) -> str:
    for axis, margins in unstable.margins.items():
        factor = 1.2 * (margins.gain or 0)
        if unstable.loop and factor and stable_with_gain(unstable.loop, axis, factor):
            return f"The {axis} loop has too little gain. {control.more_gain}"
    return control.less_gain


def _margins(
    axis: str, margins: Margins, where: str, control: Controller, verdict: Verdict
) -> None:
    up, down = margins.gain or math.inf, 1 / (margins.gain_reduction or 1e-300)
    phase = math.pi if margins.phase is None else abs(margins.phase)
    if min(up, down) >= LEAST_GAIN_MARGIN and phase >= LEAST_PHASE_MARGIN:
        return
    # If the downward gain margin is the smaller one, the loop needs more gain.
    side, remedy = (" downward", control.more_gain) if down < up else ("", control.less_gain)
    verdict.warn(
        "control",
        f"The {axis} loop has margins of only {20 * math.log10(min(up, down)):.1f} dB{side} and "
        f"{math.degrees(phase):.0f}° {where}; it needs at least 6 dB and 30°. {remedy}",
    )
