"""The figures that matter for one vehicle in flight, as a ground station would show them."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from twinlift.assembly import CommandRole
from twinlift.assembly.payloads import Payloads
from twinlift.kernel import Array
from twinlift.plant.vehicle import Vehicle
from twinlift.units import display_large
from twinlift.views.live_run import LiveRun

Figure = tuple[str, str, str]
"""A label, a value, and a tone: "bad", or none."""
Values = Mapping[str, float]

_LEAST_ROWS = 24
"""A mean takes as many whole beats as it needs to have this many rows."""
_SATURATION_WINDOW, _LOW_CHARGE = 0.5, 0.2
_BEAT_MEAN = ", beat mean"


def bearing(angle: float) -> str:
    return f"{round(math.degrees(angle)) % 360}°"


def ground_speed(values: Values) -> float:
    return math.hypot(values["velocity.north"], values["velocity.east"])


def beat_frequency(run: LiveRun, now: Values) -> float:
    """In Hz; zero if the vehicle has no beat that its equations resolve."""
    vehicle = run.plan.loop.vehicle
    if not vehicle.periodic or len(run.recent) < 2:
        return 0.0
    if command := vehicle.frequency_command:
        return now[command.name]
    time, phase = (
        run.recent[-_LEAST_ROWS:, run.columns[n]] for n in ("time", vehicle.phase.name())
    )
    return float(np.nan_to_num((np.diff(phase) % math.tau).sum() / math.tau / (time[-1] - time[0])))


def beat_means(run: LiveRun, now: Values) -> dict[str, float] | None:
    """Each signal's mean over the last whole beat, or None if there has been none."""
    if (hertz := beat_frequency(run, now)) <= 0:
        return None
    time = run.recent[:, run.columns["time"]]
    start = time[-1] - math.ceil(_LEAST_ROWS * (time[1] - time[0]) * hertz) / hertz
    if start < time[0]:
        return None
    first = int(np.searchsorted(time, start, "right")) - 1
    time, rows = time[first:].copy(), run.recent[first:].copy()
    angles = [run.columns[f"euler.{name}"] for name in ("roll", "yaw")]
    rows[:, angles] = np.unwrap(rows[:, angles], axis=0)
    with np.errstate(all="ignore"):
        rows[0] += (rows[1] - rows[0]) * (start - time[0]) / (time[1] - time[0])
        time[0] = start
        return run.named(np.trapezoid(rows, time, axis=0) / (time[-1] - start))


def figures(run: LiveRun, now: Values, means: Values | None, decimals: int) -> list[Figure]:
    """`decimals` is for lengths and speeds."""
    vehicle, suffix = run.plan.scenario.vehicle, _BEAT_MEAN if means else ""
    mean = means or now
    shown = list(_rotorcraft(vehicle, now))
    if "lift" in now:
        shown.append(("Lift" + suffix, _three(mean["lift"], "N")))
        if weight := vehicle.mass * vehicle.gravity:
            shown.append(("Lift over weight", f"{mean['lift'] / weight:z.2f}"))
    if command := vehicle.frequency_command:
        shown.append(("Wingbeat", f"{now[command.name]:.1f} Hz"))
    if vehicle.floating:
        shown += [
            ("Airspeed", f"{mean['airspeed']:.{decimals}f} m/s"),
            ("Ground speed", f"{ground_speed(mean):.{decimals}f} m/s"),
            ("Climb", f"{-mean['velocity.down']:z.{decimals}f} m/s"),
            ("Height", f"{-now['position.down']:z.{decimals}f} m"),
            ("North", f"{now['position.north']:z.{decimals}f} m"),
            ("East", f"{now['position.east']:z.{decimals}f} m"),
        ]
    if vehicle.floating or vehicle.pivoted:
        shown.append(("Heading" + suffix, bearing(mean["euler.yaw"])))
        for name in ("roll", "pitch"):
            angle = math.remainder(mean[f"euler.{name}"], math.tau)
            shown.append((name.capitalize() + suffix, f"{math.degrees(angle):z.1f}°"))
    shown += _payloads(vehicle, now)
    others = {f"stand.force.{c}": f"Stand force {c}" for c in "xyz"}
    others |= {"power": "Power", "mechanical_power": "Drive power"}
    for name in filter(now.__contains__, others):
        shown.append((others[name] + suffix, _three(mean[name], run.plan.loop.signals[name].unit)))
    return [*((label, value, "") for label, value in shown), *_margins(run, now)]


def _three(value: float, unit: str) -> str:
    """To three digits. Less than a millionth is what is left of a cancellation."""
    return display_large(round(value, 6), unit, 3)


def _payloads(vehicle: Vehicle, now: Values) -> Iterator[tuple[str, str]]:
    for name, payload in vehicle.shared(Payloads).items():
        if not now.get(f"{name}.attached", 1):
            state = "Released"
        elif not payload.slung:
            state = "Attached"
        elif now[f"{name}.tension"]:
            state = f"Swings {math.degrees(now[f'{name}.swing']):.0f}°"
        else:
            state = "Line slack"
        yield f"Payload {name.partition('.')[2]}", state


def _rotorcraft(vehicle: Vehicle, now: Values) -> Iterator[tuple[str, str]]:
    if now.get("on_ground"):
        yield "Mode", "On the ground"
    elif "mode" in now:
        yield "Mode", "Cruise" if now["mode"] else "Hover"
    elif vehicle.parked is not None:
        yield "Mode", "In the air"
    if tilts := [now[name] for name in vehicle.commands_with(CommandRole.TILT) if name in now]:
        yield "Rotor tilt", f"{math.degrees(np.mean(tilts)):z.0f}°"


def _margins(run: LiveRun, now: Values) -> Iterator[Figure]:
    if "battery.charge" in now:
        charge = now["battery.charge"]
        yield "Battery", f"{100 * charge:.0f}%", "bad" * (charge < _LOW_CHARGE)
    if "battery.voltage" in now:
        yield "Voltage", f"{now['battery.voltage']:.1f} V", ""
    if run.plan.scenario.control.closed_loop:
        lately = run.recent[run.recent[:, run.columns["time"]] > now["time"] - _SATURATION_WINDOW]
        short = [] if now.get("on_ground") else _saturated(run, lately)
        yield "Saturation", ", ".join(short) or "none", "bad" * bool(short)


def _saturated(run: LiveRun, rows: Array) -> list[str]:
    """What the controller says that it cannot get or, if it says nothing, commands at a limit."""
    if axes := [name for name in run.columns if name.startswith("saturation.")]:
        return [name.partition(".")[2] for name in axes if rows[:, run.columns[name]].any()]
    vehicle = run.plan.scenario.vehicle
    values = rows[:, [run.columns[f"command.{name}"] for name in vehicle.commands]]
    low, high = vehicle.limits
    limited = ((values <= low) | (values >= high)).sum(axis=0)
    return [name for name, at_limit in zip(vehicle.commands, limited, strict=True) if at_limit]
