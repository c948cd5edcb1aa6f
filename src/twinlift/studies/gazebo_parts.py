"""Convert a model's Gazebo plug-ins to rotors, surfaces and servos."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.kernel import Array
from twinlift.parts.surface.section import SPAN_EFFICIENCY
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.readers.model.gazebo import Motor, Panel, Plugins
from twinlift.readers.model.inertias import nearest_possible
from twinlift.readers.model.robot import AxisName, Limb, Robot
from twinlift.schema import Inertia
from twinlift.studies.proposal import (
    ALIGNED,
    LOCKED,
    listed,
    orientation,
    part_names,
    proposed_tables,
    servo_on,
)

Keys = dict[str, Any]

_ASPECT_RATIO = 4.0
"""A plug-in gives only an area. A panel of this shape is drawn, and its shape changes no load."""
_FITTED_SHARE, _MAX_STALL = 0.8, 0.99
"""Drag is fitted up to this share of the angle of stall, which a surface takes up to 1 rad."""
_BLADE_CENTER = 0.7
"""Where a blade's centre of pressure is taken to lie, as a share of its radius."""
_LOCKING_TIME = 1e-4
"""In seconds. A joint whose damper stops it this fast is locked, or it would limit the step."""


def forward_axis(plugins: Plugins, axes: Array) -> AxisName:
    """The forward axis of the largest fixed surface, if it is level, or else Gazebo's usual x."""
    fixed = [panel for panel, shaft in _shafts(plugins.panels).items() if not shaft]
    if fixed:
        panel = max(fixed, key=lambda each: each.area)
        ahead = axes @ (panel.forward @ panel.limb.R_KL)
        if abs(ahead[index := int(abs(ahead[:2]).argmax())]) > ALIGNED:
            return cast(AxisName, "-" * int(ahead[index] < 0) + "xy"[index])
    return "x"


def possible_inertias(robot: Robot) -> tuple[Keys, list[str]]:
    """Keys that replace each inertia that no body could have, and a warning for each.

    Gazebo Classic flies such links, and well-known models have them.
    """
    keys: Keys = {}
    warnings = []
    for name, limb in robot.bodies.items():
        try:
            Inertia(may_vanish=True).read(limb.tensor.tolist())
        except ValueError:
            tensor = [[float(f"{v:.6g}") for v in row] for row in nearest_possible(limb.tensor)]
            key = f"model.bodies.{name}.inertia" if limb.parent else "body.inertia"
            keys[key] = tensor
            warnings.append(
                f"no body can have the inertia of '{name}', since one moment exceeds the sum of "
                f"the others. {key} raises the smaller ones. Enter the true values"
            )
    return keys, warnings


def proposal(plugins: Plugins, robot: Robot) -> tuple[Keys, list[str]]:
    """Keys for a scenario, by dotted key, and what had to be left out.

    The plug-ins say what makes thrust and lift. Where they say nothing, the geometry does.
    """
    guessed, left_out = proposed_tables(robot), []
    if plugins.motors or any(_shafts(plugins.panels).values()):
        guessed = {}
    wings = [table for key, table in guessed.items() if key.startswith("model.wings.")]
    flapping = {limb for wing in wings for limb in robot.beyond(robot.joints[wing["stroke_joint"]])}
    panels = [panel for panel in plugins.panels if panel.limb not in flapping]
    if len(panels) < len(plugins.panels):
        left_out.append("the lift-drag plug-ins of the flapping wings, which have their own model")
    taken = flapping | {robot.joints[name] for name in guessed.get("model.joints", ())}
    keys, held = _tables(replace(plugins, panels=panels), robot, taken)
    if joints := keys.pop("model.joints", {}) | guessed.get("model.joints", {}):
        keys["model.joints"] = joints
    return guessed | keys, plugins.left_out + left_out + held


def _tables(plugins: Plugins, robot: Robot, taken: set[Limb]) -> tuple[Keys, list[str]]:
    """The joints of the limbs in `taken` have their drives already."""
    rotors = [(motor.limb, _rotor(motor)) for motor in plugins.motors if motor.thrust_constant]
    shafts, left_out = _shafts(plugins.panels), []
    propellers = [shaft for shaft in dict.fromkeys(shafts.values()) if shaft]
    share = 2 * EARTH_GRAVITY * sum(limb.mass for limb in robot.limbs) / max(len(propellers), 1)
    for shaft in propellers:
        blades = [panel for panel in shafts if shafts[panel] is shaft]
        rotors.append((shaft, _propeller(shaft, blades, plugins.top_speeds.get(shaft), share)))
        if not all(_moves_edge_first(blade, shaft) for blade in blades):
            left_out.append(
                f"the imbalance of the propeller on '{shaft.name}', which has a blade that does "
                "not move edge first; check each blade's <cp> and <forward>"
            )

    keys: Keys = {}
    drives: dict[Limb, Keys] = {}
    names = part_names(limb.name for limb, _ in rotors)
    for name, (limb, table) in zip(names, rotors, strict=True):
        keys[f"rotors.{name}"] = table
        hinges = limb.hinges()
        if hinges and hinges[0] not in plugins.servos and _spins(hinges[0], table):
            drives[hinges.pop(0)] = LOCKED
        if hinges and (axle := hinges[0].axle) and abs(axle.axis[1]) > ALIGNED:
            drives.setdefault(hinges[0], servo_on(axle, name, plugins.servos.get(hinges[0])))

    fixed = [panel for panel in shafts if not shafts[panel]]
    leaders: dict[Limb, tuple[str, Keys, float]] = {}
    for name, panel in zip(part_names(map(_label, fixed)), fixed, strict=True):
        table = keys[f"surfaces.{name}"] = _surface(panel)
        if panel.control and panel.control not in drives.keys() - leaders.keys():
            drives[panel.control] = LOCKED
            if flap := _flap(name, panel, plugins.servos.get(panel.control), leaders):
                table["control"] = flap

    for limb in robot.joints.values():
        assert limb.axle
        if limb in drives or limb in taken:
            continue
        if limb in plugins.pinned:
            drives[limb] = LOCKED
        elif limb in plugins.servos and not limb.axle.sliding:
            drives[limb] = servo_on(limb.axle, None, plugins.servos[limb])
        elif _is_locked_by_damper(limb, robot):
            drives[limb] = LOCKED
            left_out.append(f"the motion of '{limb.axle.name}', which its damper almost prevents")
    if drives:
        keys["model.joints"] = {
            limb.axle.name: {"drive": drive} for limb, drive in drives.items() if limb.axle
        }
    return keys, left_out


def _label(panel: Panel) -> str:
    if panel.control and panel.control.axle:
        return panel.control.axle.name.removesuffix("_joint")
    return "fin" if abs((panel.upward @ panel.limb.R_KL)[1]) > ALIGNED else "wing"


def _spins(hinge: Limb, rotor: Keys) -> bool:
    """Whether a hinge is the rotor's own shaft, and not a servo that carries it."""
    assert hinge.axle
    return hinge.axle.is_endless or rotor["parent"] == hinge.link


def _point(limb: Limb, point_K: Array) -> Array:
    return (point_K - limb.p_KL) @ limb.R_KL


def _rotor(motor: Motor) -> Keys:
    sense = math.copysign(1, motor.thrust_constant)
    return {
        "parent": motor.limb.link,
        "position": listed(motor.limb.center, 6),
        **orientation(sense * motor.limb.R_KL[2]),
        "spin": "cw" if motor.clockwise == (motor.torque_ratio > 0) else "ccw",
        "max_thrust": f"{abs(motor.thrust_constant) * motor.top_speed**2:.6g} N",
        "torque_ratio": f"{abs(motor.torque_ratio):g} m",
        "time_constant": f"{1e3 * max(motor.time_constant, 1e-3):g} ms",
    }


def _shafts(panels: Sequence[Panel]) -> dict[Panel, Limb | None]:
    """The hinge of each panel that is a propeller's blade, and None for the others.

    A propeller's hinge turns without end, and moves at least one of its panels edge first.
    """
    nearest = {panel: next(iter(panel.limb.hinges()), None) for panel in panels}
    shafts = {
        hinge
        for panel, hinge in nearest.items()
        if hinge and hinge.axle and hinge.axle.is_endless and _moves_edge_first(panel, hinge)
    }
    return {panel: hinge if hinge in shafts else None for panel, hinge in nearest.items()}


def _moves_edge_first(panel: Panel, shaft: Limb) -> bool:
    assert shaft.axle
    motion = np.cross(shaft.axle.axis, _arm(panel, shaft))
    return bool(abs(motion @ (panel.forward @ panel.limb.R_KL)) > ALIGNED * np.linalg.norm(motion))


def _arm(panel: Panel, shaft: Limb) -> Array:
    return panel.limb.origin + _point(panel.limb, panel.center) - shaft.origin


def _propeller(shaft: Limb, blades: Sequence[Panel], top_speed: float | None, guess: float) -> Keys:
    """Quadratics in the advance ratio, fitted to the blades' loads from rest to zero thrust."""
    assert shaft.axle
    blades = sorted(blades, key=lambda blade: not _moves_edge_first(blade, shaft))
    axis, arms = shaft.axle.axis, np.array([_arm(blade, shaft) for blade in blades])
    ahead, above = (v @ blades[0].limb.R_KL for v in (blades[0].forward, blades[0].upward))
    spin = axis * np.sign(np.cross(axis, arms[0]) @ ahead)
    up = axis * np.sign(above @ axis)
    up *= np.sign(blades[0].incidence + math.asin(np.clip(ahead @ up, -1, 1))) or 1
    radii = np.linalg.norm(np.cross(axis, arms), axis=1)
    diameter = 2 * radii.max() / _BLADE_CENTER

    # At one turn a second, in air of unit density.
    sides = [np.sign((blade.upward @ blade.limb.R_KL) @ up) for blade in blades]
    pitches = [
        side * blade.incidence + math.asin(np.clip((blade.forward @ blade.limb.R_KL) @ up, -1, 1))
        for side, blade in zip(sides, blades, strict=True)
    ]
    advance = np.linspace(0, math.tau * radii[0] * math.tan(min(pitches[0], 1)) / diameter, 20)
    inflow, thrust, torque = advance * diameter, np.zeros(20), np.zeros(20)
    for blade, arm, radius, pitch in zip(blades, arms, radii, pitches, strict=True):
        # The plug-in drops the flow along the span, and also scales its loads by cos²(sweep).
        span = np.cross(blade.forward, blade.upward) @ blade.limb.R_KL
        spanwise = math.tau * np.cross(axis, arm) @ span
        edgewise = math.sqrt(max((math.tau * radius) ** 2 - spanwise**2, 0))
        speed = np.hypot(inflow, edgewise)
        attack = np.clip(pitch - np.arctan2(inflow, edgewise), -blade.stall, blade.stall)
        scale = 0.5 * blade.area * speed * np.cos(np.arctan2(spanwise, speed)) ** 2
        lift, drag = scale * blade.lift_slope * attack, scale * blade.drag_slope * abs(attack)
        thrust += lift * edgewise - drag * inflow
        torque += edgewise / math.tau * (lift * inflow + drag * edgewise)

    def fitted(values: Array) -> list[float]:
        """Exact at rest."""
        slopes = np.linalg.lstsq(np.c_[advance, advance**2], values - values[0])[0]
        return [float(f"{value:.5g}") for value in (max(values[0], 1e-6), *slopes)]

    max_thrust = SEA_LEVEL_DENSITY * thrust[0] * (top_speed / math.tau) ** 2 if top_speed else guess
    return {
        "parent": shaft.link,
        "position": listed(arms.mean(axis=0) @ axis * axis, 6),
        **orientation(up),
        "spin": "ccw" if spin @ up > 0 else "cw",
        "max_thrust": f"{max_thrust or guess:.5g} N",
        "time_constant": "50 ms",
        "propeller": {
            "diameter": f"{diameter:.6g} m",
            "thrust": fitted(thrust / diameter**4),
            "power": fitted(math.tau * torque / diameter**5),
        },
    }


def _surface(panel: Panel) -> Keys:
    limb, stated = panel.limb, panel.stated
    forward, upward = panel.forward @ limb.R_KL, panel.upward @ limb.R_KL
    # A moment in proportion to the lift is the same lift, further forward.
    lever = panel.moment_slope / panel.lift_slope
    lift, stall = panel.lift_slope * panel.incidence, min(abs(panel.stall), _MAX_STALL)
    table: Keys = {
        "parent": limb.link,
        "position": listed(_point(limb, panel.center) + lever * forward, 6),
        **orientation(upward, forward),
        "lumped": True,
    }
    if stated:
        chord, shift = stated["mac"], 0.0
        table |= {"aspect_ratio": stated["AR"], "span_efficiency": stated["eff"] or 1.0}
        moment = stated["Cem0"] - lift * lever / chord
        table |= {"drag": stated["CD0"], "moment": round(moment, 6)}
    else:
        # The plug-in's drag is k |C_L|. This is the least-squares parabola, for |C_L| up to `top`.
        chord, shift = math.sqrt(panel.area / _ASPECT_RATIO), panel.incidence
        k = max(panel.drag_slope / panel.lift_slope, 1e-6)
        top = _FITTED_SHARE * panel.lift_slope * max(stall, 0.05)
        ratio = 16 * top / (15 * k * math.pi * SPAN_EFFICIENCY)
        table |= {"aspect_ratio": float(f"{ratio:.4g}"), "drag": float(f"{3 * k * top / 16:.4g}")}
    ends = np.clip(np.array([-stall, stall]) - shift, [-_MAX_STALL, -0.9], [0.9, _MAX_STALL])
    return table | {
        "span": f"{panel.area / chord:.6g} m",
        "chord": f"{chord:.6g} m",
        "lift_slope": f"{panel.lift_slope:.6g} /rad",
        "lift": round(lift, 6),
        "stall": [f"{math.degrees(end):.4g} deg" for end in ends],
    }


def _flap(
    name: str,
    panel: Panel,
    commanded: tuple[float, float] | None,
    leaders: dict[Limb, tuple[str, Keys, float]],
) -> Keys | None:
    """An all-moving surface, which adds lift and no moment, as the plug-in's control joint does.

    Its deflection is the joint's angle, with the sign that adds lift. Where a radian of the joint
    adds more lift than a radian of attack, the deflection is larger in that ratio.
    """
    assert panel.control and panel.control.axle
    axle = panel.control.axle
    effect = panel.control_slope / panel.lift_slope
    if panel.control in panel.limb.chain():
        effect += axle.axis @ (np.cross(panel.forward, panel.upward) @ panel.limb.R_KL)
    if abs(effect) < 1e-6:
        return None
    gearing = math.copysign(max(abs(effect), 1), effect)
    flap = {"chord_share": 1.0, "efficiency": round(min(abs(effect), 1.0), 6)}
    if panel.control in leaders:
        leader, servo, its_gearing = leaders[panel.control]
        return flap | servo | {"follows": leader, "ratio": round(gearing / its_gearing, 6)}
    servo = servo_on(axle, None, commanded, gearing)
    del servo["kind"]
    leaders[panel.control] = (name, servo, gearing)
    return flap | servo


def _is_locked_by_damper(limb: Limb, robot: Robot) -> bool:
    axle = limb.axle
    assert axle
    if axle.sliding or axle.stiffness:
        return False
    inertia = 0.0
    for each in robot.beyond(limb):
        arm = np.cross(axle.axis, each.origin + each.center - limb.origin)
        inertia += axle.axis @ each.tensor @ axle.axis + each.mass * arm @ arm
    return bool(inertia < _LOCKING_TIME * axle.damping)
