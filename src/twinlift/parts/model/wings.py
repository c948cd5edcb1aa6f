"""A body of a model, marked as a wing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from twinlift.aero.planform import Planform
from twinlift.assembly import Assembly
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.parts.wing.outline import Outlined
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wing.unsteady import AnyAero, Unsteady
from twinlift.readers.model.robot import Limb, Robot
from twinlift.schema import key, require

ALIGNED = math.sin(math.radians(1))
"""Directions this close to parallel or perpendicular are taken to be so."""
_FOLDED = math.sin(math.radians(15))
_ROUNDING = 1e-3
"""In rad: the error of a direction that is written to four decimals."""
_STATIONS = 100
_Component = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Direction = tuple[_Component, _Component, _Component]


def unit(direction: Array | _Direction) -> Array:
    return np.divide(direction, np.linalg.norm(direction))


def turn_between(start: Array, end: Array, axis: Array) -> float:
    """The angle from one direction to another, seen along a unit axis."""
    return math.atan2(np.cross(start, end) @ axis, start @ end - (start @ axis) * (end @ axis))


@dataclass(frozen=True)
class Layout:
    """Where a wing lies, and the limbs whose hinges feather and sweep it."""

    limb: Limb
    feathered: Limb | None
    swept: Limb | None
    span: Array
    leading: Array

    @property
    def is_left(self) -> bool:
        """By its span or, if it is drawn folded along the body, by where it is hinged."""
        hinge = self.swept or self.limb
        if abs(self.span[1]) < _FOLDED and abs(hinge.origin[1]) > 0:
            return bool(hinge.origin[1] < 0)
        return bool(self.span[1] < 0)

    @property
    def feather_axis(self) -> Array:
        """It points left, as on our own wings."""
        return self.span if self.is_left else -self.span

    @property
    def hanging(self) -> Array:
        """The direction of the leading edge when the wing is at right angles to its stroke plane.

        That is up. A wing that beats up and down has it forward, unless it is drawn facing back.
        """
        if not (self.feathered and self.swept and self.swept.axle):
            return self.leading
        axis = self.swept.axle.axis - (self.swept.axle.axis @ self.span) * self.span
        if np.linalg.norm(axis) < ALIGNED:
            return self.leading
        axis = unit(axis)
        if abs(self.swept.axle.axis[2]) > 0.5:
            return -axis * np.sign(axis[2])
        facing = axis @ self.leading
        return axis * np.copysign(1, facing if abs(facing) > 0.9 else axis[0] or axis[1])

    @property
    def feather_zero(self) -> float:
        """The turn about `feather_axis` from the pose that it is drawn in to hanging."""
        angle = turn_between(self.leading, self.hanging, self.feather_axis)
        return angle if abs(angle) > _ROUNDING else 0.0

    @property
    def stroke_axis(self) -> Array:
        """A positive stroke moves the wing along its normal: forward, when it hangs down."""
        assert self.swept and self.swept.axle
        axis, normal = self.swept.axle.axis, np.cross(self.feather_axis, self.hanging)
        return axis if np.cross(axis, self.span) @ normal > -ALIGNED else -axis

    @property
    def pivot(self) -> Array:
        """The point of the feathering axis nearest the stroke axis, from the limb's origin."""
        anchor = (self.feathered or self.swept or self.limb).origin
        if self.swept and self.swept.axle:
            lines = np.column_stack([self.span, self.swept.axle.axis])
            anchor = anchor + np.linalg.lstsq(lines, self.swept.origin - anchor)[0][0] * self.span
        return np.round(anchor - self.limb.origin, 13)

    def hinges(self) -> Iterator[tuple[str, Limb, Array]]:
        """The role, the limb and the axis of each hinge that it has."""
        if self.swept:
            yield "stroke", self.swept, self.stroke_axis
        if self.feathered:
            yield "feather", self.feathered, self.feather_axis


class MarkedWing(Outlined):
    """Directions are forward, right and down, with every joint at zero.

    With none of the keys that give a wing its shape, it takes the outline of the body's mesh.
    """

    body: str = key("The model's body that is the wing")
    span_direction: _Direction = key("Direction from root to tip, along the feathering axis")
    chord_direction: _Direction = key("Direction from the leading edge to the trailing edge")
    stroke_joint: str | None = key("The model's hinge that sweeps it", None)
    aero: AnyAero = key("The model of the air loads, and its options", Unsteady.model_construct())

    def model_post_init(self, context: object) -> None:
        if not self._from_mesh:
            super().model_post_init(context)
        require(
            any(self.span_direction) and any(self.chord_direction), "a direction cannot be zero"
        )
        cosine = unit(self.span_direction) @ unit(self.chord_direction)
        require(
            abs(cosine) < ALIGNED,
            "span_direction and chord_direction must be perpendicular, and are "
            f"{math.degrees(math.acos(np.clip(cosine, -1, 1))):.3g} deg apart. For a swept wing, "
            "give the span along its feathering axis",
        )

    @property
    def _from_mesh(self) -> bool:
        return not self.model_fields_set & Outlined.model_fields.keys()

    def layout(self, robot: Robot, at: str) -> Layout:
        limb, span = robot.find("body", self.body, f"{at}.body"), unit(self.span_direction)
        hinges = limb.hinges()
        swept = feathered = None
        if self.stroke_joint is not None:
            swept = robot.find("joint", self.stroke_joint, f"{at}.stroke_joint")
            if swept not in hinges:
                cause = f"'{self.stroke_joint}' is not a hinge that moves '{self.body}'"
                raise InputError(cause, f"{at}.stroke_joint")
        if hinges and hinges[0] is not swept and (axle := hinges[0].axle):
            along = axle.axis * np.sign(axle.axis @ span) + 0.0
            if np.linalg.norm(np.cross(axle.axis, span)) < ALIGNED:
                feathered, span = hinges[0], along
            elif along @ span > 0.5:
                cause = f"it must lie along the hinge '{axle.name}': {along.round(4).tolist()}"
                raise InputError(cause, f"{at}.span_direction")
        chord = unit(self.chord_direction - (span @ self.chord_direction) * span)
        layout = Layout(limb, feathered, swept, span, -chord)
        if limb.mass and (feathered or swept) and (limb.center - layout.pivot) @ span < 0:
            cause = f"it points away from '{self.body}'. Reverse it, to run from root to tip"
            raise InputError(cause, f"{at}.span_direction")
        return layout

    def _planform(self, layout: Layout, robot: Robot, at: str) -> Planform:
        if not self._from_mesh:
            return self.planform()
        if not (mesh := robot.surface(layout.limb)):
            cause = f"'{self.body}' has no mesh to take an outline from"
            raise InputError(f"{cause}. Restore it, or give the wing's length and chord", at)
        flat = (mesh.vertices - layout.pivot) @ np.column_stack([layout.span, layout.leading])
        try:
            return Planform.of_polygon(_silhouette(flat[mesh.faces]))
        except ValueError as error:
            cause = f"the mesh of '{self.body}': {error}. Check the span and chord directions"
            raise InputError(cause, at) from None

    def surface(self, at: str, layout: Layout, robot: Robot, vehicle: Assembly) -> Surface:
        """Where the wing lies on its link. `at` is the key of this table."""
        hinges = (hinge for hinge in layout.limb.hinges() if hinge is not layout.feathered)
        swept = layout.swept or next(hinges, None)
        return Surface(
            vehicle.links[layout.limb.link],
            self._planform(layout, robot, at),
            layout.span.tolist(),
            layout.leading.tolist(),
            vehicle.links[layout.feathered.link].joint if layout.feathered else None,
            layout.pivot.tolist(),
            stroke=vehicle.links[swept.link] if swept else None,
        )


def _silhouette(triangles: Array) -> Array:
    """The foremost and hindmost points of a flattened mesh, in order around it.

    A mesh of only the spars and veins so gives the membrane that spans them.
    """
    (r0, x0), (r1, x1) = (np.roll(triangles, end, axis=1).reshape(-1, 2).T for end in (0, 1))
    low, high = np.minimum(r0, r1), np.maximum(r0, r1)
    # Crowded toward the ends, and just inside them: a mesh's corners are rounded to 7 digits.
    shares = 0.5 - 0.49999 * np.cos(np.linspace(0, np.pi, _STATIONS))
    front, back = [], []
    for r in low.min() + shares * (high.max() - low.min()):
        if len(cut := np.flatnonzero((low <= r) & (r < high))):
            x = x0[cut] + (r - r0[cut]) / (r1[cut] - r0[cut]) * (x1[cut] - x0[cut])
            front.append((r, x.max()))
            back.append((r, x.min()))
    if not front:
        raise ValueError("it has no length along the span")
    return np.array(front + back[::-1])
