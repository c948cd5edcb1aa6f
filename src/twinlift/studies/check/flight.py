"""Lift, trim and authority: whether the vehicle could fly under any controller."""

from dataclasses import replace

import numpy as np

from twinlift.control.analysis.headings import trim_in_wind
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.linear import linear_model
from twinlift.plant.no_trim import LEVER_ARM_ADVICE, download, explain, lift_gains, lifting_parts
from twinlift.plant.trim import equilibrium, trim_problem
from twinlift.plant.trim_problem import TrimProblem
from twinlift.scenario.scenario import Scenario
from twinlift.schema import EULER
from twinlift.studies.check.forward import speed_range
from twinlift.studies.check.performance import Performance
from twinlift.studies.check.shortfall import too_windy
from twinlift.studies.check.verdict import Verdict
from twinlift.studies.linearization import straight_flight
from twinlift.units import display

_LOW_LIFT, _UNLIKELY_LIFT = 1.15, 30
_NO_AUTHORITY = 2e-3
"""A smaller moment, relative to the weight times the radius of gyration, counts as none."""
_SELF_DAMPED = 1.0
"""In 1/s. Yaw that dies away this fast by itself needs no actuator."""
_LAUNCH = "To start there, set initial.velocity and initial.trim = true."


def check(scenario: Scenario, verdict: Verdict) -> Equilibrium:
    """Returns the trim or, without one, the vehicle held level with neutral commands."""
    vehicle, hover = scenario.vehicle.freed, straight_flight(scenario)
    problem, performance = trim_problem(vehicle), Performance(scenario)
    if performance.forward_only:
        trim = performance.hover
    elif scenario.control.closed_loop:
        hover = (trim := trim_in_wind(vehicle, hover, equilibrium)).flying
    else:
        trim = equilibrium(vehicle, hover)
    # A finding that matters only in free flight does not prevent a run on a stand.
    free = Verdict(verdict.mass)
    flown = trim if trim.found else _without_hover(scenario, performance, free)
    if flown and (free.airspeed or not free.speed_range):
        trim = flown
    verdict.speed_range, verdict.airspeed = free.speed_range, free.airspeed
    point = trim if trim.found else problem.held_level(hover, vehicle.neutral)
    effects = problem.effectiveness(point)
    effects[np.abs(effects) < 1e-9 * np.abs(effects).max()] = 0
    for name, effect in zip(vehicle.commands, effects.T.tolist(), strict=True):
        unit = vehicle.commands[name].unit
        verdict.effects[name] = {"unit": unit, "force": effect[:3], "moment": effect[3:]}

    if not verdict.airspeed:
        verdict.lift_over_weight = _lift(problem, performance.hover, free)
    if trim.found:
        verdict.trim, verdict.authority = trim, _authority(problem, trim, effects, free)
    if any(f.level == "error" and f.key != "air.wind" for f in free.findings):
        # A vehicle that lacks authority in calm air fails in wind for that same reason.
        free.findings = [f for f in free.findings if f.key != "air.wind"]
    verdict.notes += free.notes
    if scenario.vehicle.floating:
        verdict.findings += free.findings
    else:
        verdict.notes += [f"In free flight: {f.key}: {f.message}" for f in free.findings]
    return flown or point


def _without_hover(
    scenario: Scenario, performance: Performance, verdict: Verdict
) -> Equilibrium | None:
    """Say why it has no hover in the stated wind. Returns another trim, if it has one."""
    initial, wind = scenario.initial, performance.start.wind(performance.vehicle)
    if performance.hover.found:
        still = replace(performance.level(0), mean_wind=wind)
        starts_still = not any(performance.start.velocity)
        if starts_still and performance.bound(still):
            verdict.error(*too_windy(performance, still, "at the start")[:2])
        return performance.hover

    velocity = [speed or 0.0 for speed in initial.velocity or (0, 0, 0)]
    launched = any(velocity) and (initial.trim is not None or not scenario.control.closed_loop)
    airspeed = float(np.linalg.norm(velocity - wind)) * any(velocity)
    speeds = speed_range(performance, airspeed)
    if speeds:
        verdict.speed_range = speeds.least, speeds.greatest
    if speeds and not launched and performance.forward_only:
        verdict.error("initial.velocity", f"It cannot hover. {speeds}. {_LAUNCH}")
        return speeds.trim
    if not (speeds and launched):
        failure = explain(trim_problem(performance.vehicle), performance.hover)
        verdict.error(failure.key, failure.message + (f" {speeds}. {_LAUNCH}" if speeds else ""))
        return speeds.trim if speeds else None

    verdict.airspeed = speeds.usual
    verdict.notes.append(
        f"It cannot hover. {speeds}, and is judged at {display(speeds.usual, 'm/s', 3)}."
    )
    if airspeed != speeds.usual:
        slow = airspeed < speeds.least
        bound = speeds.slow_bound if slow else speeds.fast_bound
        (verdict.error if initial.trim else verdict.warn)(
            "initial.velocity",
            f"There is no trim at an airspeed of {display(airspeed, 'm/s', 3)}, because of "
            f"{bound.cause}. {speeds}. Start {'faster' if slow else 'slower'}.",
        )
    return speeds.trim


def _lift(problem: TrimProblem, calm: Equilibrium, verdict: Verdict) -> float | None:
    """The lift over the weight, level in calm air, with each lifting command at its limit."""
    vehicle, (low, high) = problem.vehicle, problem.vehicle.limits
    if not vehicle.gravity:
        return None
    point = calm if calm.found else problem.held_level(calm.flying, vehicle.neutral)
    gains = lift_gains(vehicle, problem.effectiveness(point))
    commands = np.where(gains, np.where(gains > 0, high, low), vehicle.u.pack(point.commands))
    level = problem.held_level(point.flying, vehicle.u.unpack(commands))
    ratio = 1 - level.unbalanced["vertical force"] / problem.weight
    verdict.notes += download(vehicle, calm) if calm.found else []
    limit = list(vehicle.commands.values())[int(np.abs(gains).argmax())].range_key
    lifts = f"It can lift {ratio:.3g} times its weight of {display(problem.weight, 'N')}"
    if verdict.speed_range or (vehicle.flapping_wings and ratio <= 0):
        return ratio
    if not 1 / _UNLIKELY_LIFT < ratio < _UNLIKELY_LIFT:
        verdict.warn("body.mass", f"{lifts}, which suggests a wrong unit here or in {limit}.")
    elif 1 <= ratio < _LOW_LIFT:
        advice = "Raise this, or lower body.mass."
        verdict.warn(limit, f"{lifts}, which leaves little for control. {advice}")
    return ratio


def _authority(
    problem: TrimProblem, trim: Equilibrium, effects: Array, verdict: Verdict
) -> dict[str, tuple[float, float]]:
    from scipy.optimize import linprog

    vehicle, (low, high) = problem.vehicle, problem.vehicle.limits
    span, u = high - low, vehicle.u.pack(trim.commands)
    scaled = (effects * span / problem.wrench_scale[:, None])[2:]
    headroom = np.column_stack([low - u, high - u]) / span[:, None]
    # In forward flight the angle of attack holds the lift, and sideslip the yaw.
    authority, held = {}, {1, 2} if verdict.airspeed else {0, 1, 2, 3}
    # Yaw goes first: where it cannot be held, roll and pitch are not asked to hold it.
    for row, axis in reversed(list(enumerate(EULER, start=1))):
        others = scaled[sorted(held - {row})]
        limits = np.vstack([others, -others]), np.full(2 * len(others), problem.tolerance)
        least, most = (
            sign * linprog(sign * scaled[row], *limits, bounds=headroom).fun for sign in (1, -1)
        )
        authority[axis] = (least * problem.wrench_scale[3], most * problem.wrench_scale[3])
        if min(-least, most) < _NO_AUTHORITY:
            if axis == "yaw":
                held.discard(row)
            one_way = max(-least, most) >= _NO_AUTHORITY
            if axis != "yaw" or not verdict.airspeed:
                _report_no_authority(problem, trim, axis, one_way, verdict)
    return {axis: authority[axis] for axis in EULER}


def _report_no_authority(
    problem: TrimProblem, trim: Equilibrium, axis: str, one_way: bool, verdict: Verdict
) -> None:
    vehicle, report = problem.vehicle, verdict.warn if axis == "yaw" else verdict.error
    if one_way:
        shares = vehicle.shares(trim.commands)
        name = max(shares, key=lambda name: abs(shares[name] - 0.5))
        message = f"It has {axis} authority one way only, as {name} trims at its limit. Widen this."
        report(vehicle.commands[name].range_key, message)
        return
    part = next(iter(lifting_parts(problem, trim)), None)
    lack = f"It has no {axis} authority: no command turns it about that axis alone"
    if axis != "yaw":
        report(f"{part}.position" if part else "body", f"{lack}. {LEVER_ARM_ADVICE}")
    elif _yaw_damping(problem, trim) > _SELF_DAMPED:
        verdict.notes.append(f"{lack}. The air damps its yaw, so only its heading may drift.")
    else:
        advice = "Let the left and right sides tilt or flap differently."
        report(part or "body", f"{lack}, and nothing damps it. {advice}")


def _yaw_damping(problem: TrimProblem, trim: Equilibrium) -> float:
    model = linear_model(problem.vehicle, trim.state, trim.commands)
    entry = model.A[(model.states.index("rate.z"),) * 2]
    return float((1 - entry) / model.period if model.period else -entry)
