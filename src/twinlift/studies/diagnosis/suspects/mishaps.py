"""Faults, and a battery that gives out."""

from collections.abc import Iterator
from functools import partial

from twinlift.parts.battery import Battery
from twinlift.parts.fault import Fault
from twinlift.studies.diagnosis.edits import edited, nearly_nothing, times, to
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.studies.diagnosis.suspect import EXTREME, Suspect, graded
from twinlift.units import display

_NEVER = 1.01e9
_FAULTS = {
    "stuck": ("jammed servo", "jammed {}, which was then stuck"),
    "lost-thrust": ("lost thrust", "made {} lose thrust"),
    "frozen": ("frozen sensor", "froze the sensor {}"),
    "outage": ("sensor outage", "stopped the samples of {}"),
    "blocked": ("blocked airspeed sensor", "blocked {}"),
    "offset": ("sensor offset", "added an error to {}"),
    "misaligned": ("misaligned compass", "turned {} out of line"),
}
_PROMPTLY = 6
"""In response times. By the log alone, a fault is blamed only for a failure this soon after it."""


def suspects(evidence: Evidence) -> Iterator[Suspect]:
    for name, part in evidence.scenario.parts.items():
        if isinstance(part, Fault) and part.at <= evidence.failure.time:
            yield _fault(evidence, name, part)
        elif isinstance(part, Battery) and "battery.voltage" in evidence:
            yield from _battery(evidence, part)


def _fault(evidence: Evidence, name: str, fault: Fault) -> Suspect:
    sticks = fault.kind == "stuck" and fault.target.startswith("sensors.")
    title, did = _FAULTS["frozen" if sticks else fault.kind]
    since = evidence.failure.time - fault.at
    severity = 1 - (fault.remaining or 0)
    if fault.duration is not None and fault.duration < since:
        severity *= min(fault.duration / evidence.response_time, 1)
    proof = ""
    if since < _PROMPTLY * evidence.response_time and _is_used(evidence, fault):
        proof = f"The fault began {since:.2g} s before that."
    (key,) = evidence.as_typed([name])
    return Suspect(
        fault.kind,
        title,
        max(graded(severity, 0.02, 0.4), 0.3),
        (key,),
        f"At {fault.at:.3g} s the fault {key} {did.format(fault.target)}.",
        f"The vehicle and its controller cannot make up for this fault. Give it another way to do "
        f"the work of {fault.target}, or remove {key}, or shorten it with {key}.duration.",
        "without the fault",
        # No design knows of a fault, so the same trim and law serve again.
        partial(edited, edits={f"{name}.at": to(_NEVER)}, hidden=True),
        fault.at,
        proof,
    )


def _is_used(evidence: Evidence, fault: Fault) -> bool:
    """Whether the log shows that the flight needed the target while it had failed."""
    if fault.target.startswith("sensors."):
        return fault.target != "sensors.accelerometer" or "estimator" in evidence.scenario.parts
    asked, actual = f"command.{fault.target}", fault.target
    if fault.kind != "stuck" or asked not in evidence or actual not in evidence:
        return True
    if fault.target.startswith("surfaces.") and "mode" in evidence:
        return bool(evidence.before("mode")[-1])
    during = evidence.before(f"command.{actual}") - evidence.before(actual)
    command = evidence.vehicle.commands[actual]
    return bool(abs(during).max(initial=0) > 0.02 * (command.high - command.low))


def _battery(evidence: Evidence, battery: Battery) -> Iterator[Suspect]:
    failure, least = evidence.failure, evidence.before("battery.voltage").min(initial=1e9)
    gave_up = any(e["key"] == "failsafe.low_battery" for e in evidence.events("failsafe"))
    gave_up &= failure.requirement == "failsafe"
    of_energy = (
        gave_up or failure.requirement == "energy" or failure.requirement.startswith("battery.")
    )
    drained = "battery.charge" in evidence and (
        evidence.before("battery.charge").min(initial=1) < 0.1
        or failure.requirement == "battery.charge"
        or gave_up
    )
    suspicion = 1.0 if of_energy else graded(1 - least / battery.voltage, 0.05, 0.25)
    if suspicion <= 0:
        return
    empty = evidence.events("empty-battery")
    if drained:
        keys = evidence.as_typed(["battery.capacity", "battery.charge"])
        began = f"{battery.charge:.0%} of {(battery.capacity or 0) / 3.6:.4g} mAh"
        fate = "was empty" if empty else "had run too low"
        title, cause = "empty battery" if empty else "low battery", f"{fate}. It began with {began}"
        remedy = f"Raise {keys[0]} or {keys[1]}, or shorten the mission."
    else:
        keys = evidence.as_typed(["battery.resistance", "battery.voltage"])
        sag = f"{display(least, 'V', 3)} of its nominal {display(battery.voltage, 'V', 3)}"
        title, cause = "weak battery", f"sagged under the load, to {sag}"
        remedy = f"Lower {keys[0]}, or raise {keys[1]}."
    ample = {
        "battery.capacity": times(101),
        "battery.charge": lambda charge: max(charge, 0.901),
        "battery.resistance": nearly_nothing,
    }
    yield Suspect(
        "battery",
        title,
        suspicion,
        keys,
        f"The battery {cause}.",
        remedy,
        "with an ample battery",
        partial(edited, edits=ample),
        empty[0]["time"] if empty else failure.time,
        "Nothing had failed before the battery." if suspicion >= EXTREME else "",
    )
