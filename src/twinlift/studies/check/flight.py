"""Lift, trim and authority: whether the vehicle could fly under any controller."""

import numpy as np

from twinlift.assembly.assembly import EULER
from twinlift.flight.scenario import Scenario
from twinlift.kernel import Array
from twinlift.plant.balance import Balance
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.linear import linear_model
from twinlift.plant.shortfall import LEVERS, explain, lift_gains, lifting_parts
from twinlift.plant.trim import balance_of, equilibrium
from twinlift.studies.check.verdict import Verdict
from twinlift.studies.legs import fastest_legs
from twinlift.studies.linearization import straight_flight
from twinlift.units import display

_THIN_LIFT, _ABSURD_LIFT = 1.15, 30
_NO_AUTHORITY = 2e-3
"""In weight times the radius of gyration."""
_SELF_DAMPED = 1.0
"""In 1/s. Yaw that dies away this fast by itself needs no actuator."""


def check(scenario: Scenario, verdict: Verdict) -> Equilibrium:
    """Returns the trim or, without one, the vehicle held level with neutral commands."""
    vehicle, hover = scenario.vehicle.freed, straight_flight(scenario)
    balance, trim = balance_of(vehicle), equilibrium(vehicle, hover)
    point = trim if trim.found else balance.level(hover, vehicle.neutral)
    effects = balance.effects(point)
    effects[np.abs(effects) < 1e-9 * np.abs(effects).max()] = 0
    for name, effect in zip(vehicle.commands, effects.T.tolist(), strict=True):
        unit = vehicle.commands[name].unit
        verdict.effects[name] = {"unit": unit, "force": effect[:3], "moment": effect[3:]}

    # What would only matter off the stand does not stop a flight on it.
    free = Verdict(verdict.mass)
    verdict.lift_over_weight = _lift(balance, point, effects, free)
    if trim.found:
        verdict.trim, verdict.authority = trim, _authority(balance, trim, effects, free)
        _mission_speeds(scenario, balance, free)
    else:
        shortfall = explain(balance, trim)
        free.error(shortfall.key, shortfall.message)
    verdict.notes += free.notes
    if scenario.vehicle.floating:
        verdict.findings += free.findings
    else:
        verdict.notes += [f"In free flight: {f.key}: {f.message}" for f in free.findings]
    return point


def _lift(balance: Balance, point: Equilibrium, effects: Array, verdict: Verdict) -> float | None:
    """Level, with each command that clearly adds lift at its limit."""
    vehicle, (low, high) = balance.vehicle, balance.vehicle.limits
    if not vehicle.gravity:
        return None
    gains = lift_gains(vehicle, effects)
    commands = np.where(gains, np.where(gains > 0, high, low), vehicle.u.pack(point.commands))
    down = balance.level(point.flying, vehicle.u.unpack(commands)).unbalanced["vertical force"]
    ratio = 1 - down / balance.weight
    limit = list(vehicle.commands.values())[int(np.abs(gains).argmax())].range_key
    lifts = f"It can lift {ratio:.3g} times its weight of {display(balance.weight, 'N')}"
    if not 1 / _ABSURD_LIFT < ratio < _ABSURD_LIFT:
        verdict.warn("body.mass", f"{lifts}, which suggests a wrong unit here or in {limit}.")
    elif 1 <= ratio < _THIN_LIFT:
        verdict.warn(
            limit, f"{lifts}, which leaves little to steer with. Raise this, or lower body.mass."
        )
    return ratio


def _authority(
    balance: Balance, trim: Equilibrium, effects: Array, verdict: Verdict
) -> dict[str, tuple[float, float]]:
    from scipy.optimize import linprog

    vehicle, (low, high) = balance.vehicle, balance.vehicle.limits
    span, u = high - low, vehicle.u.pack(trim.commands)
    scaled = (effects * span / balance.units[:, None])[2:]
    room = np.column_stack([low - u, high - u]) / span[:, None]
    authority, held = {}, {0, 1, 2, 3}
    # Yaw goes first: where it cannot be held, roll and pitch are not asked to hold it.
    for row, axis in reversed(list(enumerate(EULER, start=1))):
        others = scaled[sorted(held - {row})]
        limits = np.vstack([others, -others]), np.full(2 * len(others), balance.tolerance)
        least, most = (
            sign * linprog(sign * scaled[row], *limits, bounds=room).fun for sign in (1, -1)
        )
        authority[axis] = (least * balance.units[3], most * balance.units[3])
        if min(-least, most) < _NO_AUTHORITY:
            if axis == "yaw":
                held.remove(row)
            _report_lack(
                balance, trim, axis, one_way=max(-least, most) >= _NO_AUTHORITY, verdict=verdict
            )
    return {axis: authority[axis] for axis in EULER}


def _report_lack(
    balance: Balance, trim: Equilibrium, axis: str, one_way: bool, verdict: Verdict
) -> None:
    vehicle, report = balance.vehicle, verdict.warn if axis == "yaw" else verdict.error
    if one_way:
        room = {
            n: min(trim.commands[n] - c.low, c.high - trim.commands[n]) / (c.high - c.low)
            for n, c in vehicle.commands.items()
        }
        name = min(room, key=room.__getitem__)
        message = f"It has {axis} authority one way only, as {name} trims at its limit. Widen this."
        report(vehicle.commands[name].range_key, message)
        return
    part = next(iter(lifting_parts(balance, trim)), None)
    lack = f"It has no {axis} authority: no command turns it about that axis alone"
    if axis != "yaw":
        report(f"{part}.position" if part else "body", f"{lack}. {LEVERS}")
    elif _yaw_damping(balance, trim) > _SELF_DAMPED:
        verdict.notes.append(
            f"{lack}. The air damps its yaw, so only its heading is free to drift."
        )
    else:
        report(
            part or "body", f"{lack}, and nothing damps it. Let left and right tilt or beat apart."
        )


def _yaw_damping(balance: Balance, trim: Equilibrium) -> float:
    model = linear_model(balance.vehicle, trim.state, trim.commands)
    entry = model.A[(model.states.index("rate.z"),) * 2]
    return float((1 - entry) / model.period if model.period else -entry)


def _mission_speeds(scenario: Scenario, balance: Balance, verdict: Verdict) -> None:
    for key, flying in fastest_legs(scenario).items():
        if not (trim := equilibrium(balance.vehicle, flying)).found:
            verdict.warn(key, explain(balance, trim).message)
