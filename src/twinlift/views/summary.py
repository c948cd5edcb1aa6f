"""The text and key figures that summarise a flight."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from twinlift.errors import capital
from twinlift.scenario.metrics import Metric
from twinlift.schema import EULER, NED, XYZ
from twinlift.sim.records.record import Record
from twinlift.sim.verdict.judge import COMPLETION
from twinlift.units import display

_MOST_EVENTS = 12
_ALARMS = ("failure", "failsafe", "fault", "abort", "stall", "crashed", "diverged", "empty-battery")


def length(record: Record) -> str:
    summary = record.summary
    steps = f"{summary['steps']:,} steps of {display(1e3 * summary['step'], 'ms', 3)}"
    return f"{summary['duration']:.6g} s ({steps})"


def headline(record: Record) -> str:
    return f"{record.name}: {record.verdict} after {length(record)}."


def findings(record: Record) -> list[tuple[str, ...]]:
    """The failures and then the diagnosis: a title for each, and then sentences."""
    summary, found = record.summary, list[tuple[str, ...]]()
    for failure in summary.get("failures", ()):
        if failure["requirement"] != COMPLETION:
            title = f"Failed {failure['requirement']} at {seconds(failure['time'])}"
            found.append((title, failure["message"]))
    if summary["cause"]:
        found.append((summary["outcome"].capitalize(), summary["cause"]))
    return found + [diagnosis(entry) for entry in summary.get("diagnosis", ())]


def diagnosis(entry: Mapping[str, Any]) -> tuple[str, ...]:
    """A title, and then sentences. Where the evidence is weak, there is no cause or remedy."""
    when = "" if entry.get("time") is None else f", from {seconds(entry['time'])}"
    advice = (f"{part.capitalize()}: {entry[part]}" for part in ("cause", "remedy") if entry[part])
    return (capital(entry["pattern"]) + when, entry["seen"], *advice)


def seconds(time: float) -> str:
    return f"{round(time, 3):g} s"


def is_alarm(event: Mapping[str, Any]) -> bool:
    return event["kind"] in _ALARMS


def brief_events(record: Record) -> list[tuple[str, str]]:
    """The time and the text of the first events, each only once, without those in `findings`."""
    told = ("failure", record.summary["outcome"])
    times: dict[str, list[float]] = {}
    for event in record.summary.get("events", ()):
        if event["kind"] not in told:
            times.setdefault(event["message"], []).append(event["time"])
    rows = [
        (seconds(first), f"{text} ({len(later) + 1} times)" if later else text)
        for text, (first, *later) in times.items()
    ]
    if len(rows) > _MOST_EVENTS:
        rows[_MOST_EVENTS:] = [("", f"and {len(rows) - _MOST_EVENTS} more, which --json lists")]
    return rows


def collapsed(names: Sequence[str]) -> str:
    """A list of signals, in which a vector's name stands for all of its components."""

    def whole(name: str) -> str:
        vector, _, component = name.rpartition(".")
        kinds = [kind for kind in (NED, XYZ, ("w", *XYZ)) if component in kind]
        complete = any(all(f"{vector}.{c}" in names for c in kind) for kind in kinds)
        return vector if complete else name

    return ", ".join(dict.fromkeys(map(whole, names)))


def truth_read(record: Record) -> list[str]:
    """A sentence on what the controller took from the true state, if it took anything."""
    names = record.summary.get("reads_truth")
    return [f"Read from the true state, with no sensor: {collapsed(names)}."] if names else []


def notes(record: Record) -> list[str]:
    return [f"{notice['key']}: {notice['message']}." for notice in record.summary["notices"]]


def customary(name: str, unit: str, peak: float) -> tuple[float, str] | None:
    """The factor and unit of a signal or figure that engineers do not give in SI."""
    if not unit and name.endswith((".charge", ".fit_error")):
        return 100, "%"
    if unit == "rad/s" and name.endswith(".speed"):
        return 60 / math.tau, "rpm"
    if unit == "J" and peak >= 360:
        return 1 / 3600, "Wh"
    if unit == "s" and name == "endurance" and peak >= 120:
        return 1 / 60, "min"
    return None


def _readable(name: str, value: float, unit: str) -> str:
    factor, unit = customary(name, unit, abs(value)) or (1, unit)
    return f"{value:.1%}" if unit == "%" else display(factor * value, unit)


def key_figures(record: Record) -> dict[str, str]:
    return {label: value for label, (value, _) in covered_figures(record).items()}


def covered_figures(record: Record) -> dict[str, tuple[str, str]]:
    """For each label, a value and what it covers. The errors of fitted models come last."""
    summary, vehicle, figures = record.summary, record.vehicle, dict[str, tuple[str, str]]()
    final = {name: math.nan if value is None else value for name, value in summary["final"].items()}
    if vehicle.floating:
        north, east, down = (round(final[f"position.{c}"], 3) + 0.0 for c in NED)
        speed = math.hypot(*(final[f"velocity.{c}"] for c in NED))
        angles = {a: round(math.degrees(final[f"euler.{a}"]), 1) for a in EULER}
        at_end = {
            "Final position": f"{north:.3f} m north, {east:.3f} m east, {0 - down:.3f} m up",
            "Final speed": f"{speed:.3f} m/s",
            "Final attitude": ", ".join(f"{name} {x + 0.0:.1f}°" for name, x in angles.items()),
        }
        figures |= {
            label: (text, f"at {seconds(summary['duration'])}") for label, text in at_end.items()
        }
    if (error := summary.get("cross_track_error")) is not None:
        figures["Cross-track error"] = (f"{error:.3g} m RMS", "along the lines and circles")
    for name, metric in record.scenario.metrics.items():
        if name in summary:
            figures[name] = _metric(metric, summary[name], record.units[metric.signal])
    means = {f"mean_{name}": name for name in vehicle.averages}
    signals = means | {name: name for name in vehicle.figures}
    for name in sorted(signals, key=lambda name: name.endswith(".fit_error")):
        signal, value = signals[name], summary.get(name)
        idle_axis = signal.startswith(("stand.", "airstream")) and abs(value or 0) < 1e-12
        if value is not None and not idle_axis:
            text = _readable(name, value, record.units[signal])
            if name == "mean_lift" and vehicle.gravity:
                text += f", {value / (vehicle.mass * vehicle.gravity):.0%} of the weight"
            label = name.replace("_", " ").replace(".", " ").capitalize()
            figures[label] = (text, _mean_window(record) if name in means else _coverage(name))
    return figures


def _metric(metric: Metric, value: float | None, signal_unit: str) -> tuple[str, str]:
    covers = f"{metric.take.replace('_', ' ')} of {metric.signal}"
    covers += f" against {metric.target}" * (metric.target is not None)
    if metric.between:
        covers += f", from {seconds(metric.between[0])} to {seconds(metric.between[1])}"
    if value is None:
        return "not settled" if metric.take == "settling_time" else "not reached", covers
    return _readable(metric.signal, value, metric.unit(signal_unit)), covers


def _coverage(figure: str) -> str:
    if figure.endswith(".fit_error"):
        return "of the model against its data"
    known = {
        "energy": "over the whole flight",
        "endurance": "to the reserve, at the mean power in the air",
    }
    return known.get(figure, "at the end")


def _mean_window(record: Record) -> str:
    """The window that `sim/means.py` takes."""
    events = record.summary.get("events", ())
    on_gear = [event["kind"] for event in events if event["kind"] in ("lift-off", "touchdown")]
    if on_gear and record.summary["final"].get("on_ground"):
        return "over the time in the air"
    half = "the second half" + " of the time in the air" * bool(on_gear)
    return f"over whole wingbeats in {half}" if record.vehicle.periodic else f"over {half}"
