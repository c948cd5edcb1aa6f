"""The controller's own settings, and a controller that pushes the wrong way."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.plant.trim import trim_problem
from twinlift.scenario.start import flown_law
from twinlift.schema.table import leaves
from twinlift.studies.diagnosis.edits import edited, times, to
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.studies.diagnosis.suspect import EXTREME, UNUSUAL, Suspect, graded

_LIMITS = ("max_", "_limit", "_range", "timeout", "transition.", "allocat", "hover_frequency")
"""A key that holds one of these is a setting, and no gain."""
_LAGS = ("control.rate", "control.gyro_filter")
_DEPARTED, _UPSET = math.radians(3), math.radians(45)


def suspects(evidence: Evidence) -> Iterator[Suspect]:
    control = evidence.scenario.control
    yield from _wrong_way(evidence)
    if evidence.plan.external:
        return
    defaults = {
        key: ... if field.is_required() else field.get_default(call_default_factory=True)
        for key, field, _ in leaves(control, "control")
        if not key.endswith(".kind")
    }
    changed = {key: d for key, d in defaults.items() if d is not ... and d != evidence.values[key]}
    derived = _derived(evidence, changed)
    for key, default in changed.items():
        usual = derived.get(key.removeprefix("control.")) if default is None else default
        yield _setting(evidence, key, default, usual)
    if not type(control).__module__.startswith("twinlift."):
        # The defaults of a plug-in are its author's guesses, and are suspects too.
        for key in sorted(defaults.keys() - changed.keys() - {*_LAGS}):
            if isinstance(evidence.values[key], float):
                yield _own_gain(evidence, key)


def _derived(evidence: Evidence, changed: dict[str, Any]) -> dict[str, float]:
    """The gains that the controller would choose for itself."""
    if unset := {key: to(None) for key, default in changed.items() if default is None}:
        with suppress(TwinliftError, ValueError):
            plain = edited(evidence.scenario.nominal, unset)
            return dict(flown_law(plain).gains.defaults)
    return {}


def _setting(evidence: Evidence, key: str, default: Any, usual: Any) -> Suspect:
    value, shown = evidence.values[key], evidence.values.shown
    kind = "setting" if any(word in key for word in _LIMITS) else "gain"
    suspicion, verdict, remedy = UNUSUAL, "does not suit this flight", "Leave out"
    if isinstance(value, float) and isinstance(usual, float):
        ratio = abs(value / usual) if value and usual else math.inf
        suspicion = graded(abs(math.log(ratio)), math.log(1.25), math.log(6))
        high = abs(value) > abs(usual)
        verdict, remedy = ("is too high", "Lower") if high else ("is too low", "Raise")
        if value * usual < 0:
            kind, suspicion, verdict, remedy = "sign", EXTREME, "has a reversed sign", "Negate"
        elif key in _LAGS:
            kind, verdict = ("setting", verdict) if high else ("delay", "adds too much delay")
    stalls = evidence.events("stall") if ".transition." in key else []
    noun = "gain" if kind == "gain" else "setting"
    cause = f"The {noun} {key}, at {shown(key)}, {verdict}."
    if stalls:
        kind, cause = "stall", f"The wing stalled at {stalls[0]['time']:.3g} s. {cause}"
    if usual is not None:
        remedy = f"{remedy} {key}. If it is left out, it is {shown(key, usual)}."
    else:
        remedy = f"Change {key}, or leave it out to get the default."
    return Suspect(
        kind,
        {"gain": "unsuitable gain", "sign": "reversed sign", "setting": "unsuitable setting"}.get(
            kind, kind
        ),
        suspicion,
        (key,),
        cause,
        remedy,
        f"with the default {key}",
        partial(edited, edits={key: to(default)}),
        stalls[0]["time"] if stalls else None,
    )


def _own_gain(evidence: Evidence, key: str) -> Suspect:
    return Suspect(
        "gain",
        "unsuitable gain",
        0.4,
        (key,),
        f"The gain {key}, at {evidence.values.shown(key)}, is too high.",
        f"Lower {key}.",
        f"with a fifth of {key}",
        partial(edited, edits={key: times(0.2)}),
    )


def _wrong_way(evidence: Evidence) -> Iterator[Suspect]:
    """From its first departure until it was upset, the commands turned the vehicle further away."""
    trim, vehicle = evidence.plan.start.trim, evidence.vehicle
    if not trim or not vehicle.floating or not vehicle.commands:
        return
    errors = np.array([evidence[f"euler.{a}"] - trim.attitude[a] for a in ("roll", "pitch")])
    if not len(upset := np.flatnonzero(np.abs(errors).max(axis=0, initial=0) > _UPSET)):
        return
    axis = int(np.abs(errors[:, upset[0]]).argmax())
    error, name = errors[axis, : upset[0]], ("roll", "pitch")[axis]
    rows = np.flatnonzero(np.abs(error) > _DEPARTED)
    if len(rows) < 5 or np.ptp(np.sign(error[rows])):
        return
    try:
        moments = trim_problem(evidence.scenario.nominal.vehicle).effectiveness(trim)[3 + axis]
    except TwinliftError:
        return
    commands = [evidence[f"command.{n}"][rows] - trim.commands[n] for n in trim.commands]
    if (moments @ np.array(commands) * error[rows] > 0).mean() > 0.95:
        time = float(evidence["time"][rows[0]])
        yield Suspect(
            "sign",
            "reversed sign",
            EXTREME,
            ("control",),
            f"A sign is reversed in the controller's {name} loop, or in a signal that it reads.",
            f"Check each sign from euler.{name} to the commands against the effects that "
            "`twinlift check` prints.",
            "",
            None,
            time,
            f"From {time:.3g} s, the commands kept turning it further away in {name}.",
        )
