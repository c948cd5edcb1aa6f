"""Infer from a model's geometry which of its bodies are wings and rotors."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, cast

import numpy as np

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.kernel import Array
from twinlift.parts.model.wings import Layout, turn_between
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.readers.model.robot import AxisName, Axle, Limb, Robot, second_moments, spread_of

ALIGNED = math.cos(math.radians(20))
_THIN = 0.1
"""A plate's variance through its thickness, over that across its chord, is less than this."""
_LIFT_COEFFICIENT = 1.5
_AMPLITUDE = math.radians(60)
LOCKED = {"kind": "locked"}
_UP_ELSE_FORWARD = (1e-3, 1e-6, -1.0)


@dataclass(frozen=True)
class TipBody:
    """The outermost body of a chain of hinges, with its spread about its centre."""

    limb: Limb
    inner: Limb | None
    """The limb of the next hinge toward the root."""
    center: Array
    variances: Array
    from_shape: bool
    """Whether the variances come from the body's shape. Otherwise they come from its mass."""
    directions: Array
    """Rows: the thinnest, the middle and the longest."""

    @property
    def axis(self) -> Array:
        assert self.limb.axle
        return self.limb.axle.axis

    @property
    def off_axis(self) -> Array:
        return self.center - (self.center @ self.axis) * self.axis

    @property
    def is_wing(self) -> bool:
        """A plate that feathers about its length, on a hinge that sweeps it."""
        return bool(
            self.inner
            and self.inner.axle
            and self.variances[0] < _THIN * self.variances[1]
            and abs(self.directions[2] @ self.axis) > ALIGNED
            and abs(self.inner.axle.axis @ self.axis) < 0.5
            and np.linalg.norm(self.off_axis) > 0.1 * self.variances[1] ** 0.5
        )

    @property
    def is_rotor(self) -> bool:
        """A flat or slender body that turns without end, in balance, about an axis across it."""
        along = self.variances @ (self.directions @ self.axis) ** 2
        return bool(
            self.limb.axle
            and self.limb.axle.is_endless
            and along < _THIN * self.variances[2]
            and np.linalg.norm(self.off_axis) < 0.05 * self.variances[2] ** 0.5
        )

    @property
    def span(self) -> Array:
        assert self.inner
        return self.axis * np.sign((self.limb.origin + self.center - self.inner.origin) @ self.axis)

    @property
    def chord(self) -> Array:
        across = np.cross(self.directions[0], self.axis)
        return across * np.sign(across @ self.center) / np.linalg.norm(across)


def _tip_bodies(robot: Robot) -> Iterator[TipBody]:
    for limb in robot.joints.values():
        rigid = robot.welded(limb)
        if not limb.axle or limb.axle.sliding or len(rigid) < len(robot.beyond(limb)):
            continue
        hinges = limb.hinges()
        mesh, of_mass = robot.surface(limb), _mass_covariance(rigid)
        spreads = {True: mesh and spread_of(mesh), False: of_mass}
        found = []
        for from_shape, known in spreads.items():
            if known:
                center, covariance = known
                variances, directions = np.linalg.eigh(covariance)
                inner = next(iter(hinges[1:]), None)
                found.append(TipBody(limb, inner, center, abs(variances), from_shape, directions.T))
        # A collision shape may be a ball or a block that says nothing of the part inside it.
        trusted = found[:1] if any(each.has_visual for each in rigid) else found
        yield from [each for each in trusted if each.is_wing or each.is_rotor][:1]


def _mass_covariance(rigid: list[Limb]) -> tuple[Array, Array] | None:
    """The centre of mass of welded limbs, from the first's origin, and the covariance about it."""
    masses = np.array([limb.mass for limb in rigid])
    if not masses.any():
        return None
    points = np.array([limb.origin + limb.center - rigid[0].origin for limb in rigid])
    center = masses @ points / masses.sum()
    own = sum(second_moments(limb.tensor) for limb in rigid)
    return center, (own + (points - center).T * masses @ (points - center)) / masses.sum()


def proposed_axes(robot: Robot, axes: Array) -> tuple[AxisName, AxisName]:
    """Up and forward, for a robot that was read with `axes`. CAD tools put z or y up.

    They follow from the hinges, which stay where they are however the wings are posed.
    """
    tips = list(_tip_bodies(robot))
    wings, rotors = [t for t in tips if t.is_wing], [t for t in tips if t.is_rotor]
    upright = [w.inner.axle.axis for w in wings if w.inner and w.inner.axle]
    along_y = [abs(axes[1] @ axis) for axis in upright or [r.axis for r in rotors]]
    up = "y" if along_y and min(along_y) > math.sqrt(0.5) else "z"
    across = [wing.span for wing in wings]
    if len(pair := wings or rotors) == 2:
        apart = pair[0].limb.origin - pair[1].limb.origin
        if np.linalg.norm(apart) > 0.01 * pair[0].variances[2] ** 0.5:
            across.insert(0, apart)
        elif wings:
            across.insert(0, wings[0].span - wings[1].span)
    sideways = "xyz"[int(abs(axes @ across[0]).argmax())] if across else ""
    return cast(AxisName, up), cast(AxisName, next(a for a in "xyz" if a not in (up, sideways)))


def part_names(labels: Iterable[str]) -> list[str]:
    """Unique part names from these labels, without their scopes and namespaces."""
    names: list[str] = []
    for label in labels:
        stem = re.sub(r"[^\w-]", "_", re.split(r"::|/", label)[-1], flags=re.ASCII) or "part"
        numbered = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
        names.append(next(name for name in numbered if name not in names))
    return names


def _named(found: list[TipBody]) -> dict[str, TipBody]:
    """Left and right for a pair; otherwise after their bodies."""
    if len(found) == 2:
        pair = sorted(found, key=lambda each: (each.limb.origin + each.center)[1])
        return dict(zip(("left", "right"), pair, strict=True))
    return dict(zip(part_names(each.limb.name for each in found), found, strict=True))


def listed(vector: Array, decimals: int = 4) -> list[float]:
    return (vector.round(decimals) + 0.0).tolist()


def orientation(up: Array, forward: Array | None = None) -> dict[str, list[str]]:
    """The key that turns a part's upward axis, and its forward one if that matters, to these."""
    if forward is None:
        level = math.hypot(up[0], up[2])
        pitch = math.atan2(-up[0], -up[2]) if level > 1e-9 else 0.0
        roll, yaw = math.atan2(up[1], level), 0.0
    else:
        level = math.hypot(forward[0], forward[1])
        pitch = math.atan2(-forward[2], level)
        yaw = math.atan2(forward[1], forward[0]) if level > 1e-9 else 0.0
        right = np.array([-math.sin(yaw), math.cos(yaw), 0])
        roll = math.atan2(up @ right, up @ np.cross(right, forward))
    angles = np.degrees([roll, pitch, yaw]).round(2) + 0.0
    return {"orientation": [f"{angle:g} deg" for angle in angles]} if angles.any() else {}


def servo_on(
    axle: Axle, tilts: str | None, commanded: tuple[float, float] | None = None, gearing: float = 1
) -> dict[str, Any]:
    """A drive with a guessed lag. Its range is what both the command and the limits allow."""
    stops = None if axle.is_endless else axle.limits
    ends = np.array(commanded or stops or np.radians([-30, 30]))
    ends = np.clip(ends, *(axle.limits or (-math.inf, math.inf)))
    ends = np.degrees(ends) * (-np.sign(axle.axis[1]) if tilts else gearing) + 0.0
    span = [f"{end:.4g} deg" for end in sorted(ends)]
    role = {"tilts": tilts} if tilts else {}
    return {"kind": "servo", **role, "range": span, "time_constant": "30 ms"}


def proposed_tables(robot: Robot) -> dict[str, Any]:
    """Keys for a scenario, by dotted key. Drives are sized so that it would roughly hover."""
    tips, weight = list(_tip_bodies(robot)), EARTH_GRAVITY * sum(limb.mass for limb in robot.limbs)
    keys = _wings(_named([tip for tip in tips if tip.is_wing]), weight, bool(robot.couplings))
    # A flapper's gears look like rotors, so it is given none.
    return keys or _rotors(_named([tip for tip in tips if tip.is_rotor]), weight)


def _wings(wings: dict[str, TipBody], weight: float, linked: bool) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    lift = 0.0
    for name, wing in wings.items():
        assert wing.inner and wing.inner.axle and wing.limb.axle
        low, high = wing.inner.axle.limits or (-math.pi, math.pi)
        amplitude = min(_AMPLITUDE, 0.45 * (high - low))
        chord, length = np.sqrt(12 * wing.variances[1:])
        layout = Layout(wing.limb, wing.limb, wing.inner, wing.span, -wing.chord)
        reach = (wing.center - layout.pivot) @ wing.span
        table = keys[f"model.wings.{name}"] = {
            "body": wing.limb.name,
            "span_direction": listed(wing.span),
            "chord_direction": listed(wing.chord),
            "stroke_joint": wing.inner.axle.name,
        }
        if not wing.from_shape:
            sizes = {"length": length, "chord": chord, "root_offset": max(reach - length / 2, 0)}
            table |= {key: f"{1e3 * size:.4g} mm" for key, size in sizes.items() if size > 1e-5}
            if behind := round(float(max(0.5 - wing.center @ wing.chord / chord, 0)), 3):
                table["feather_axis"] = behind
        if not linked:
            stroke = table["stroke"] = {"amplitude": f"{math.degrees(amplitude):.0f} deg"}
            if bias := round(math.degrees(_mid_stroke(layout, len(wings))), 1):
                stroke["bias"] = f"{bias:g} deg"
        if not wing.limb.axle.limits:
            table["feather"] = {"stop": "45 deg"}
        moment = length * chord * (reach**2 + wing.variances[2])
        lift += SEA_LEVEL_DENSITY * _LIFT_COEFFICIENT * moment * (math.tau * amplitude) ** 2 / 4
    if wings:
        hover = math.sqrt(weight / lift)
        keys["wingbeat.range"] = [f"{share * hover:.3g} Hz" for share in (0.3, 1.5)]
        keys["control.commands.wingbeat.frequency"] = f"{hover:.3g} Hz"
    return keys


def _mid_stroke(layout: Layout, wings: int) -> float:
    """The angle from the drawn pose to the middle of the CAD's limits, or else to sideways."""
    assert layout.swept and layout.swept.axle
    axle, axis = layout.swept.axle, layout.stroke_axis
    if axle.limits and axle.limits[1] - axle.limits[0] < math.tau:
        return float(np.clip(np.mean(axle.limits) * (axle.axis @ axis), -3.14, 3.14))
    if wings > 2 or abs(axis[1]) > ALIGNED:
        return 0.0
    return turn_between(layout.span, np.array([0, -1.0 if layout.is_left else 1.0, 0]), axis)


def _rotors(rotors: dict[str, TipBody], weight: float) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for index, (name, rotor) in enumerate(rotors.items()):
        assert rotor.limb.axle
        thrust = rotor.axis * np.sign(rotor.axis @ _UP_ELSE_FORWARD)
        keys[f"rotors.{name}"] = {
            "parent": rotor.limb.link,
            "position": listed(rotor.center),
            **orientation(thrust),
            "spin": ("cw", "ccw")[index % 2],
            "max_thrust": f"{2 * weight / len(rotors):.3g} N",
            "time_constant": "50 ms",
        }
        joints = keys.setdefault("model.joints", {})
        joints[rotor.limb.axle.name] = {"drive": LOCKED}
        tilt = rotor.inner and rotor.inner.axle
        if tilt and abs(tilt.axis[1]) > ALIGNED and tilt.name not in joints:
            joints[tilt.name] = {"drive": servo_on(tilt, name)}
    return keys
