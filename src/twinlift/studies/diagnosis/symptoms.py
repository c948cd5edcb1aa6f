"""Patterns in the log of a failed flight. They say what happened, and not why."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twinlift.kernel import Array
from twinlift.schema import EULER, NED
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.units import display

_LEAST_SWING = math.radians(0.5)
_HALF_CYCLES = 8
_SLOWEST_PERIOD = 26
"""In √(radius of gyration / g). A slower swing is the mission's or the weather's."""
_LIMIT_CYCLE = "limit cycle with saturation"


@dataclass(frozen=True)
class Symptom:
    pattern: str
    time: float
    seen: str
    repeats: bool = True
    """Whether it is a cycle, which tells more than the failure itself does."""


def symptom_of(evidence: Evidence) -> Symptom | None:
    if not evidence.controlled or not evidence.vehicle.commands or len(evidence["time"]) < 20:
        return None
    time = evidence["time"]
    return (
        _mode_flipping(evidence)
        or next(_oscillations(evidence, time), None)
        or _thrashing(evidence, time)
        or _abort(evidence)
        or _drift(evidence, time)
    )


def _oscillations(evidence: Evidence, time: Array) -> Iterator[Symptom]:
    if any(leg.chirp or leg.doublet for leg in evidence.scenario.mission):
        return
    slowest = _SLOWEST_PERIOD * evidence.time_scale
    lag = max(float(command.lag) for command in evidence.vehicle.commands.values())
    swings = []
    for axis in EULER:
        error = evidence[f"euler.{axis}"]
        if f"wanted.{axis}" in evidence:
            error -= evidence[f"wanted.{axis}"]
        if np.ptp(error) > _LEAST_SWING:
            at, error = _beat_by_beat(evidence, time, np.unwrap(error))
            if (swing := _sustained(at, error)) and swing[2] < slowest:
                swings.append((swing, axis))
    for (start, end, period, size), axis in sorted(swings, key=lambda found: -found[0][3]):
        seen = (
            f"From {start:.3g} s to {end:.3g} s, {axis} swings by ±{display(size / 2, 'rad', 2)} "
            f"at {1 / period:.2g} Hz"
        )
        during = (time >= start) & (time <= end)
        shares = {name: np.abs(at[during]).mean() for name, at in at_limits(evidence).items()}
        limited = max(shares, key=shares.__getitem__)
        if math.tau / period * lag >= 0.8:
            yield Symptom("fast oscillation", start, f"{seen}.")
        elif shares[limited] > 0.2:
            yield Symptom(_LIMIT_CYCLE, start, f"{seen}, with {limited} at a limit.")
        else:
            yield Symptom("slow oscillation", start, f"{seen}.")


def _thrashing(evidence: Evidence, time: Array) -> Symptom | None:
    """A cycle that has grown into a tumble keeps no period, but its servo runs to and fro."""
    for name, ends in at_limits(evidence).items():
        late = ends[len(time) // 2 :]
        limited = late[late != 0]
        if len(limited) > 0.6 * len(late) and np.count_nonzero(np.diff(limited)) >= 3:
            start = float(time[np.flatnonzero(ends)[0]])
            seen = f"From {start:.3g} s, {name} runs to and fro at its limits."
            return Symptom(_LIMIT_CYCLE, start, seen)
    return None


def _beat_by_beat(evidence: Evidence, time: Array, signal: Array) -> tuple[Array, Array]:
    """A flapper's signal averaged over each beat, whose own swing is no fault."""
    vehicle = evidence.vehicle
    if not vehicle.periodic:
        return time, signal
    beats = np.flatnonzero(np.diff(evidence[vehicle.phase.name()]) < 0) + 1
    if len(beats) < 2 or np.diff(beats).mean() < 8:
        return time[:0], signal[:0]
    return time[beats[:-1]], np.add.reduceat(signal, beats)[:-1] / np.diff(beats)


def _sustained(time: Array, signal: Array) -> tuple[float, float, float, float] | None:
    """Start, end, period and size of the longest run of regular swings that does not die away."""
    turns = np.flatnonzero(np.diff(np.sign(np.diff(signal)))) + 1
    sizes, halves = np.abs(np.diff(signal[turns])), np.diff(time[turns])
    if len(sizes) < _HALF_CYCLES:
        return None
    size, half = (
        np.lib.stride_tricks.sliding_window_view(x, _HALF_CYCLES) for x in (sizes, halves)
    )
    regular = (size.min(axis=1) > _LEAST_SWING) & (half.max(axis=1) < 1.4 * half.min(axis=1))
    regular &= size[:, -2:].sum(axis=1) > 0.8 * size[:, :2].sum(axis=1)
    # Gusts swing it too, but never by the same ratio time after time.
    ratios = size[:, 2:] / np.maximum(size[:, :-2], 1e-300)
    regular &= ratios.max(axis=1) < 1.5 * ratios.min(axis=1)
    if not regular.any():
        return None
    first, last = np.flatnonzero(regular)[[0, -1]]
    end = time[turns[last + _HALF_CYCLES]]
    return (
        float(time[turns[first]]),
        float(end),
        2 * float(half[last].mean()),
        float(size[last].max()),
    )


def at_limits(evidence: Evidence) -> dict[str, Array]:
    """For each actuator: 1 or -1 while it is at an upper or lower limit of range or rate."""
    limits = {}
    for name, command in evidence.vehicle.commands.items():
        asked, margin = evidence[f"command.{name}"], 1e-3 * (command.high - command.low)
        ends = (asked > command.high - margin).astype(np.int8) - (asked < command.low + margin)
        if command.max_rate is not None and name in evidence and len(asked) > 1:
            rate = np.gradient(evidence[name], evidence["time"])
            ends = np.where(np.abs(rate) > 0.9 * command.max_rate, np.sign(rate), ends)
        limits[name] = ends
    return limits


def _drift(evidence: Evidence, time: Array) -> Symptom | None:
    """An error of position that is large, and grows all through the last third of the log."""
    if "wanted.position.north" not in evidence or not evidence.vehicle.floating:
        return None
    gaps = {c: np.abs(evidence[f"position.{c}"] - evidence[f"wanted.position.{c}"]) for c in NED}
    axis = max(gaps, key=lambda c: gaps[c][-1])
    samples = np.linspace(2 * (len(time) - 1) // 3, len(time) - 1, 10).astype(int)
    error, start = gaps[axis][samples], float(time[samples[0]])
    if error[-1] < max(10 * evidence.length, 1.2 * error[0]) or (np.diff(error) <= 0).any():
        return None
    speed = display((error[-1] - error[0]) / (time[-1] - start), "m/s", 2)
    seen = f"From {start:.3g} s it drifts from the wanted place at {speed}, along {axis}."
    return Symptom("steady drift", start, seen, repeats=False)


def _mode_flipping(evidence: Evidence) -> Symptom | None:
    changes = np.array([event["time"] for event in evidence.events("mode")])
    if not len(quick := np.flatnonzero(changes[3:] - changes[:-3] < 10)):
        return None
    start = float(changes[quick[0]])
    seen = f"The mode changes {len(changes)} times, back and forth from {start:.3g} s on."
    return Symptom("mode flipping", start, seen)


def _abort(evidence: Evidence) -> Symptom | None:
    if not (aborts := evidence.events("abort")):
        return None
    seen = f"At {aborts[0]['time']:.3g} s the controller gave up, and went back to hover."
    return Symptom("aborted conversion", aborts[0]["time"], seen)
