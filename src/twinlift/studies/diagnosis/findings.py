"""Diagnose a flight, and put the result into words."""

import math
from dataclasses import dataclass, replace
from threading import Event

from twinlift.control.setpoints import GUIDED
from twinlift.scenario.mission.legs import key_of_time
from twinlift.sim.flying import Progress
from twinlift.sim.plan import Plan
from twinlift.sim.records.record import Record
from twinlift.sim.verdict.events import rounded
from twinlift.sim.verdict.judge import COMPLETION
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.studies.diagnosis.search import Proven, search
from twinlift.studies.diagnosis.suspect import UNUSUAL, Suspect, listed
from twinlift.studies.diagnosis.suspects import suspects_of
from twinlift.studies.diagnosis.symptoms import Symptom, symptom_of
from twinlift.studies.diagnosis.trials import Trials

UNKNOWN = "unknown"
_NO_PATTERN, _FIRMWARE = "no cause found", "the firmware or its parameters"
_OF_THE_LOOP = ("gain", "setting", "delay", "servo", "load", "noise", "model-error")
"""The kinds of cause that show as a symptom of the control loop, which then gives the pattern."""


@dataclass(frozen=True)
class Diagnosis:
    pattern: str
    seen: str
    cause: str
    remedy: str
    time: float
    kind: str
    keys: list[str]


def diagnose(record: Record, plan: Plan, progress: Progress | None, stop: Event) -> list[Diagnosis]:
    """The causes of the first failure, first cause first. Setting `stop` ends the search."""
    failures = record.summary["failures"]
    if record.summary["outcome"] == "interrupted" and failures[0]["requirement"] == COMPLETION:
        return []
    if "autopilot" in record.summary and failures[0]["requirement"] == "failsafe":
        return []  # The failure quotes the firmware's own reason.
    evidence = Evidence(record, plan)
    if evidence.failure.requirement == "mission":
        return [_out_of_time(evidence)]
    suspects, symptom = suspects_of(evidence), symptom_of(evidence)
    if plan.external or record.summary["outcome"] == "interrupted":
        # A function or a board has a memory of its own, so its flight cannot be repeated.
        logged = _shown_by_log(suspects, evidence, symptom)
    else:
        trials = Trials(evidence, progress, stop)
        if proven := search(suspects, trials):
            proof = _proof(proven, trials)
            return [_finding(cause, proof, evidence, symptom) for cause in proven.causes]
        logged = _shown_by_log([s for s in suspects if not s.remove], evidence, symptom)
    if logged:
        return [_finding(logged, f"{logged.proof} This is from the log alone.", evidence, symptom)]
    return [_no_cause(evidence, symptom)]


def under_own_controller(unknown: Diagnosis, own: Record) -> Diagnosis:
    """Explain a failure under a firmware by the same scenario's flight under its `own` law."""
    again = f"{unknown.seen} Flown under the scenario's own controller,"
    if own.summary["success"]:
        return replace(
            unknown,
            pattern=_FIRMWARE if unknown.pattern == _NO_PATTERN else unknown.pattern,
            seen=f"{again} it succeeds.",
            cause="The vehicle can fly this mission, but not with the firmware as it is set up.",
            remedy="Read the firmware's messages and its log. Change its parameters with --params.",
            kind="autopilot",
        )
    for found in (Diagnosis(**entry) for entry in own.summary["diagnosis"]):
        if found.kind != UNKNOWN:
            return replace(found, seen=f"{again} it fails too. {found.seen}", time=unknown.time)
    return replace(unknown, seen=f"{again} it fails too.")


def _shown_by_log(
    suspects: list[Suspect], evidence: Evidence, symptom: Symptom | None
) -> Suspect | None:
    """The earliest suspect that the log proves, unless things were going wrong before it began."""
    proved = [s for s in suspects if s.proof and s.suspicion >= UNUSUAL]
    first = min(proved, key=lambda suspect: suspect.time or 0.0, default=None)
    late = first and symptom and first.time and symptom.time < first.time - evidence.response_time
    return None if late and evidence.failure.requirement != "energy" else first


def _proof(proven: Proven, trials: Trials) -> str:
    trial = listed(cause.trial for cause in proven.causes)
    if proven.fails_at < math.inf:
        return f"Flown again {trial}, it does not fail then, but only at {proven.fails_at:.3g} s."
    until = trials.horizon + sum(cause.extra_time for cause in proven.causes)
    proof = f"Flown again {trial}, it has not failed by {until:.3g} s."
    if len(proven.causes) > 1:
        return f"{proof} No one of these changes is enough alone."
    if proven.has_rival:
        return f"{proof} Another change cures it too, but this cause is the more unusual."
    return proof


def _what_happened(evidence: Evidence, symptom: Symptom | None) -> str:
    failure = evidence.failure
    seen = failure.message
    if failure.requirement != COMPLETION:
        seen = f"It first failed at {failure.time:.3g} s. {seen}"
    return f"{symptom.seen} {seen}" if symptom else seen


def _finding(cause: Suspect, proof: str, evidence: Evidence, symptom: Symptom | None) -> Diagnosis:
    if cause.kind not in _OF_THE_LOOP or (symptom and not symptom.repeats):
        symptom = None
    time = cause.time
    if time is None:
        time = min(symptom.time if symptom else math.inf, evidence.failure.time)
    return Diagnosis(
        symptom.pattern if symptom else cause.title,
        f"{_what_happened(evidence, symptom)} {proof}",
        cause.cause,
        cause.remedy,
        rounded(time),
        cause.kind,
        list(cause.keys),
    )


def _out_of_time(evidence: Evidence) -> Diagnosis:
    """Nothing failed before it, so the vehicle was doing what was asked of it."""
    failure, key = evidence.failure, "run.duration"
    if cut_short := evidence.summary["final"].get(f"{GUIDED}cut_short"):
        key = key_of_time(evidence.scenario.mission, cut_short)
    return Diagnosis(
        "mission not finished",
        _what_happened(evidence, None),
        f"The mission takes longer than {key} allows.",
        f"Raise {key}. `twinlift check` says how long each leg takes.",
        rounded(failure.time),
        "mission",
        [key],
    )


def _no_cause(evidence: Evidence, symptom: Symptom | None) -> Diagnosis:
    remedy = "Read the events and the plots up to that time, and run `twinlift check`."
    if not evidence.controlled:
        remedy = "Nothing steers this flight. To have it steered, set control.kind."
    return Diagnosis(
        symptom.pattern if symptom else _NO_PATTERN,
        _what_happened(evidence, symptom),
        "The evidence does not show one.",
        remedy,
        rounded(min(symptom.time if symptom else math.inf, evidence.failure.time)),
        UNKNOWN,
        [],
    )
