"""Shortcomings of the vehicle as it is stated: thrust, balance, stall, travel and loose parts."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from twinlift.parts.model.drives import Lock
from twinlift.parts.model.joints import JointKeys
from twinlift.parts.payload import Payload
from twinlift.parts.rotor import Rotor
from twinlift.studies.diagnosis.edits import RESIDUE, Edit, edited, times, to
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.studies.diagnosis.suspect import UNUSUAL, Suspect, among_twins, graded, listed
from twinlift.studies.power import DRIVES
from twinlift.units import display

_OF_LIFT = ("height", "climb", "touchdown", "completion")
"""The requirements that too little thrust fails first."""


def suspects(evidence: Evidence) -> Iterator[Suspect]:
    if evidence.vehicle.floating:
        for sort in (_thrust, _balance, _stall, _travel, _loose_parts):
            yield from sort(evidence)


def lacked_lift(evidence: Evidence) -> bool:
    """Whether it failed in a way that a lack of lift explains."""
    return evidence.failure.requirement in _OF_LIFT or _at_full_lift(evidence)[0] > 0.2


def _at_full_lift(evidence: Evidence) -> tuple[float, float]:
    """For the last moments before the failure: the share of time at full lift, and its start."""
    time = evidence.before("time")
    recent = time >= evidence.failure.time - 2 * evidence.response_time
    levels = [
        (evidence.before(f"command.{name}") - command.low) / (command.high - command.low)
        for name, command in evidence.vehicle.commands.items()
        if command.role in DRIVES
    ]
    if not levels or not (full := (np.mean(levels, axis=0) > 0.97) & recent).any():
        return 0.0, 0.0
    return float(full[recent].mean()), float(time[full][0])


def _thrust(evidence: Evidence) -> Iterator[Suspect]:
    vehicle, start = evidence.scenario.nominal.vehicle, evidence.plan.start
    share, time = _at_full_lift(evidence)
    hover = [
        start.commands[name] / command.high
        for name, command in vehicle.commands.items()
        if command.role in DRIVES and start.trim
    ]
    spare = 1 - min(hover, default=0.0)
    if not share and spare > 0.15:
        return
    rotors = {n: part for n, part in evidence.scenario.parts.items() if isinstance(part, Rotor)}
    if rotors and not any(rotor.propeller for rotor in rotors.values()):
        keys = [f"{name}.max_thrust" for name in rotors]
        edits, trial = dict.fromkeys(keys, times(2.01)), "with twice the thrust"
    else:
        keys = [f"{name}.max_thrust" for name in rotors] or ["wingbeat.range"]
        edits, trial = {"body.mass": times(0.601)}, "with 60% of body.mass"
    keys = [key for key in keys if evidence.values.get(key) is not None]
    typed = evidence.as_typed([*keys, "body.mass"])
    weight = display(evidence.vehicle.mass * evidence.vehicle.gravity, "N", 3)
    sank = share > 0.8 and evidence.failure.requirement in _OF_LIFT
    yield Suspect(
        "thrust",
        "too little thrust",
        max(graded(1 / max(spare, 1e-3), 3, 12, 0.8), UNUSUAL if sank else 0.35),
        typed,
        f"There is too little thrust to carry the weight of {weight} and to fly this mission.",
        f"Lower {typed[-1]}{f', or raise {listed(typed[:-1])}' if keys else ''}.",
        trial,
        partial(edited, edits=edits),
        time if share else None,
        f"Full thrust was commanded from {time:.3g} s." if sank and _was_level(evidence) else "",
    )


def _was_level(evidence: Evidence) -> bool:
    tilts = (np.abs(evidence.before(f"euler.{axis}")).max() for axis in ("roll", "pitch"))
    return bool(max(tilts) < math.radians(20))


def _balance(evidence: Evidence) -> Iterator[Suspect]:
    """A centre of mass that is not below the middle of the rotors or the wings."""
    parts, vehicle = evidence.scenario.nominal.parts, evidence.scenario.nominal.vehicle
    values = evidence.assumed

    def place(name: str) -> np.ndarray:
        if (own := values.get(f"{name}.position")) is None:
            return np.full(3, 0.0 if name == "body" else math.nan)
        return np.asarray(own + place(values.get(f"{name}.parent", "body")))

    lifting = [name for name in parts if name.startswith(("rotors.", "wings."))]
    if not lifting or "model" in parts:
        return
    weights = [values.get(f"{name}.max_thrust") or 1.0 for name in lifting]
    lift = np.average([place(name) for name in lifting], axis=0, weights=weights)
    center = vehicle.idle_value(vehicle.inertia().center).ravel()
    offset = (center - lift) * (1, 1, 0)
    if not (size := float(np.linalg.norm(offset))) > 0.01 * evidence.length:
        return
    move = offset * vehicle.mass / values["body.mass"] * (1 - RESIDUE)
    axis = int(np.abs(offset).argmax())
    side = (("behind", "ahead of"), ("left of", "right of"))[axis][int(offset[axis] > 0)]
    key = "body.center_of_mass"
    balanced = tuple(np.round(values[key] - move / (1 - RESIDUE), 9).tolist())
    yield Suspect(
        "center-of-mass",
        "offset centre of mass",
        graded(size / evidence.length, 0.02, 0.3, 0.85),
        (key,),
        f"The centre of mass is {display(size, 'm', 3)} {side} the centre of lift in hover, and "
        "balancing that leaves too little authority.",
        f"Move {key} toward {values.shown(key, balanced)}.",
        "with the centre of mass moved there",
        partial(edited, edits={key: lambda value: tuple((value - move).tolist())}),
    )


def _stall(evidence: Evidence) -> Iterator[Suspect]:
    if not (stalls := evidence.events("stall")):
        return
    values, time = evidence.values, stalls[0]["time"]
    stalled = list(dict.fromkeys(event["key"].removesuffix(".stall") for event in stalls))
    edits: dict[str, Edit] = {}
    for name in evidence.vehicle.fixed_wings:
        if values[f"{name}.file"]:  # A polar fixes the angle, so the wing is made larger.
            edits[f"{name}.chord"] = times(1.51)
        else:
            edits[f"{name}.stall"] = lambda stall: (min(stall[0], -0.451), max(stall[1], 0.452))
    own = [key for key in edits if key.rpartition(".")[0] in stalled] or list(edits)
    angle = min(values[f"{name}.stall"][1] for name in stalled)
    typed = evidence.as_typed(own)
    yield Suspect(
        "stall",
        "stall",
        max(graded(1 / max(angle, 1e-3), 1 / 0.25, 1 / 0.1), UNUSUAL),
        typed,
        f"At {time:.3g} s, {listed(stalled)} stalled, at too high an angle of attack.",
        f"Fly faster or turn more gently in the mission, or enlarge {listed(typed)}.",
        "with a later stall",
        partial(edited, edits=edits),
        time,
    )


def _travel(evidence: Evidence) -> Iterator[Suspect]:
    """Servos that were commanded to the end of their range."""
    stopped = {}
    for name, command in evidence.vehicle.commands.items():
        asked = evidence.before(f"command.{name}")
        is_stated = isinstance(evidence.values.get(command.range_key), tuple)
        at_end = (asked <= command.low) | (asked >= command.high)
        if command.unit == "rad" and is_stated and at_end.any():
            stopped[command.range_key] = min(-command.low, command.high)
    for keys in among_twins(stopped):
        if 0 < (travel := min(stopped[key] for key in keys)) < 0.2:
            typed = evidence.as_typed(keys)
            twins = next(g for g in among_twins(evidence.values) if keys[0] in g)
            yield Suspect(
                "servo",
                "servo at its limit",
                graded(1 / travel, 1 / 0.25, 1 / 0.04, 0.8),
                typed,
                f"A servo ran out of travel: {typed[0]} is {evidence.values.shown(keys[0])}.",
                f"Widen {listed(typed)}.",
                "with more travel",
                partial(edited, edits=dict.fromkeys(twins, _widened)),
            )


def _widened(ends: tuple[float, float]) -> tuple[float, float]:
    return min(ends[0], -0.501), max(ends[1], 0.502)


def _fixed(payload: Payload) -> Payload:
    kept = ("mass", "position", "drag_area", "friction", "release_at", "releasable")
    return Payload.model_construct(**{name: getattr(payload, name) for name in kept})


def _loose_parts(evidence: Evidence) -> Iterator[Suspect]:
    """Parts that swing or bend, more than the controller can damp."""
    vehicle = evidence.vehicle
    free = [j.name for j in vehicle.dynamics.joint_accelerations if j.free]
    joints = [name.removeprefix("joints.") for name in free if name.startswith("joints.")]
    joints = [name for name in joints if not evidence.values.get(f"model.joints.{name}.drive")]
    if joints and not vehicle.periodic:
        locked = dict.fromkeys(joints, JointKeys.model_construct(drive=Lock.model_construct()))
        keys = tuple(f"model.joints.{name}" for name in joints)
        yield Suspect(
            "load",
            "swinging load",
            0.6,
            keys,
            f"A slung load swings freely on {listed(joints)}, more than the controller can damp.",
            f"Ask for gentler manoeuvres, or give {listed(keys)} damping or a locked drive.",
            "with those joints locked",
            partial(edited, edits={"model.joints": lambda stated: stated | locked}),
        )
    for name, part in evidence.scenario.parts.items():
        if isinstance(part, Payload) and part.line:
            yield Suspect(
                "load",
                "swinging load",
                0.6,
                evidence.as_typed([f"{name}.line", f"{name}.position", f"{name}.mass"]),
                f"The slung load {name} swings more than the controller can damp.",
                f"Ask for gentler manoeuvres, move {name}.position nearer to the centre of mass, "
                f"or lower {name}.mass.",
                "with the payload fixed at its hook",
                partial(edited, edits={name: _fixed}),
            )
    if arms := [key for key, arm in evidence.values.items() if key.endswith(".arm") and arm]:
        keys = evidence.as_typed(f"{key}.stiffness" for key in arms)
        yield Suspect(
            "load",
            "bending arms",
            0.45,
            keys,
            "The arms bend, and the controller counts them as rigid.",
            f"Raise {listed(keys)}, or lower control.gyro_filter.",
            "with rigid arms",
            partial(edited, edits=dict.fromkeys(arms, to(None))),
        )
