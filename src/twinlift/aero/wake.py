"""A rotor's wake: a tube of moving air, which contracts and is blown aside by the free stream."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca

from twinlift.aero.inflow import STILL
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import Z, cross, vector

_HOVER_CONTRACTION = 0.3
"""In radii: the length over which a hovering rotor's wake speeds up. In a fast flow it is 1."""
_JET_GROWTH = 0.75
"""Over its first radius, a hovering rotor's wake is this much faster than at the disc."""
_OPEN_JET = 0.25
"""The share of its drag that a plate loses when it blocks a whole jet, which gives way to it."""
_EDGE = 0.4
"""The velocity fades between 1 − this and 1 + this times the square of the tube's radius."""
_FLATTEST = 0.4
"""The depth of an edgewise wake over its width, once it has rolled up."""
_SHEET_THICKNESS = 0.1
"""In radii: about the core of the two vortices into which an edgewise wake rolls up."""
_LEAST_FLOW = 0.04
"""Times the square of the induced velocity. It bounds the tube's width where the flow stops."""
_REVERSAL = 0.3
"""In induced velocities. In a steep descent, the tube turns from down to up within this flow."""
_WIDTH, _DEPTH = 1.25, 1.25 * math.pi / 4
"""A patch meets the tube as a profile 1 − x⁴ along its span, times another across it. They end at
these many radii, so that a plank is covered for one diameter, and a large plate for a circle."""
_THINNEST = 0.1
"""In radii: half the depth of a patch that is edge on to the tube."""


@dataclass(frozen=True)
class Wake:
    """Vectors are in the shaft's axes, in which the thrust is along −z."""

    radius: Expr
    induced: Expr
    hub_velocity: Expr
    """Through the free stream."""

    @cached_property
    def _carried(self) -> Expr:
        """From 0 in hover to 1 where the free stream is much faster than what the rotor adds."""
        airspeed = ca.sumsqr(self.hub_velocity)
        return airspeed / (airspeed + 4 * self.induced**2 + STILL)

    @cached_property
    def direction(self) -> Expr:
        """Along the tube. It has the skew angle of momentum theory, or near hover a smaller one."""
        aside = self.hub_velocity[:2] * (1 / (1 + _JET_GROWTH * (1 - self._carried) ** 4))
        flow = ca.vertcat(-aside, self.induced - self.hub_velocity[2])
        square, least = ca.sumsqr(flow) + STILL, (_REVERSAL * self.induced) ** 2 + STILL
        both = square + least  # It keeps the fourth powers within the range of float32.
        norm = ca.sqrt(ca.sqrt((square / both) ** 4 + (least / both) ** 4))
        return flow * (1 / ca.sqrt(both * norm))

    def velocity(self, from_hub: Expr, patch: Sequence[Expr] = ()) -> Expr:
        """What the rotor adds to the air's velocity: none far ahead, and twice its own behind.

        For a patch, with this span and chord, it is the uniform velocity that gives the same load.
        A second column is then that velocity times the chords by which it acts ahead of the middle.
        """
        along = ca.dot(from_hub, self.direction)
        airspeed, least = ca.sumsqr(self.hub_velocity), _LEAST_FLOW * self.induced**2 + STILL
        length = _HOVER_CONTRACTION**2 + (1 - _HOVER_CONTRACTION**2) * self._carried
        growth = 1 + along / ca.sqrt(along**2 + length * self.radius**2)
        added = growth * self.induced
        # The same mass flows through each section, so its area falls as the speed rises.
        at_disc, here = (
            airspeed + least + v * (v - 2 * self.hub_velocity[2]) for v in (self.induced, added)
        )
        narrowness = here * (1 / (at_disc * self.radius**4))  # Its radius to the power −4.
        outward, flat = ca.sumsqr(from_hub) - along**2, ca.sumsqr(self.direction[:2]) ** 2
        sheet = self._sheet(from_hub, outward, flat)
        if not patch:
            tube = _step((1 - outward * ca.sqrt(narrowness)) * (1 / _EDGE))
            return (added * ((1 - flat) * tube + sheet)) * vector(Z)
        covered, ahead = self._covered(from_hub, outward, narrowness, *patch)
        # The patch's dynamic pressure is the mean of those inside and outside the tube.
        free = ca.sqrt(airspeed + 0.02 * least)
        gain = covered * (2 * free + (size := growth * ca.sqrt(self.induced**2 + STILL)))
        tube = (1 - flat) * gain / (free + ca.sqrt(free**2 + gain * size))
        return vector(Z) @ (added * ca.horzcat(tube + sheet, tube * ahead))

    def _sheet(self, from_hub: Expr, outward: Expr, share: Expr) -> Expr:
        """In edgewise flow the tube is flat, like the wake of a wing, with an upwash beside it.

        This is a `share` of the downwash around a sheet with elliptic loading, divided by that on
        the sheet. `outward` is the square of the distance from the wake's axis.
        """
        x, y = ca.vertsplit(self.direction[:2])
        beside = (from_hub[1] * x - from_hub[0] * y) ** 2 * (2 / (x**2 + y**2 + 1e-3))
        outward, span = outward + (_SHEET_THICKNESS * self.radius) ** 2, self.radius**2
        # The real part of 1 − ζ / √(ζ² − R²), where ζ is the position across the wake.
        skewed = span * (beside - outward)
        size = (leaning := outward**2 - skewed) - skewed + span**2
        downwash = 1 - ca.sqrt((outward * ca.sqrt(size) + leaning) / (2 * size))
        return downwash * (share * (1 / (1 - _SHEET_THICKNESS / math.hypot(1, _SHEET_THICKNESS))))

    @cached_property
    def _shear(self) -> tuple[Expr, Expr, Expr]:
        """The thrust's part across the tube, and how lengths and their squares stretch along it."""
        cos = self.direction[2]
        flattening = ca.sqrt(_FLATTEST**2 + (1 - _FLATTEST**2) * cos**2)
        stretch = (1 - _FLATTEST**2) / (flattening * (1 + flattening))
        across = vector(Z) - cos * self.direction
        return across, stretch, stretch * (2 + stretch * ca.sumsqr(across))

    def _unsheared(self, offset: Expr) -> Expr:
        """A skewed tube is a stack of discs, and so is flattened. This makes it round again."""
        across, stretch, _ = self._shear
        return offset + (stretch * ca.dot(across, offset)) * across

    def _covered(
        self, middle: Expr, outward: Expr, narrowness: Expr, span: Expr, chord: Expr
    ) -> tuple[Expr, Expr]:
        """The share of a patch in the tube, and the chords by which it lies ahead of the middle."""
        span, chord = self._unsheared(span), self._unsheared(chord)
        span_along = ca.dot(span, self.direction)
        # A span that points along the tube has no direction across it, and counts as a point.
        seen = ca.sqrt(1.01 * ca.sumsqr(span) - span_along**2)
        spanwise = (span - span_along * self.direction) * (1 / seen)
        crosswise = cross(self.direction, spanwise)
        depth = ca.dot(chord, crosswise)
        half_depth = ca.sqrt(0.25 * depth**2 + (_THINNEST * self.radius) ** 2)

        across, _, stretch = self._shear
        x, y = (ca.dot(middle, self._unsheared(axis)) for axis in (spanwise, crosswise))
        rest = outward + stretch * ca.dot(across, middle) ** 2 - x**2
        distance = ca.sqrt(ca.fmax(rest, 0) + (0.01 * self.radius) ** 2)
        wide, _ = _overlap(x, 0.5 * seen, _WIDTH, narrowness)
        deep, moment = _overlap(distance, half_depth, _DEPTH, narrowness)
        ahead = (moment - distance * deep) * y / (distance * (deep + 0.02 * half_depth))
        per_depth = 0.25 * depth / half_depth**2
        blocked = deep * ca.sqrt(ca.sqrt(narrowness)) * (depth * per_depth * (2 / math.pi))
        covered = wide * deep * (0.5 / (seen * half_depth))
        return covered * (1 - _OPEN_JET * blocked), ahead * per_depth


def _overlap(middle: Expr, half: Expr, radii: float, narrowness: Expr) -> tuple[Expr, Expr]:
    """The integral over an interval of a profile that ends at so many radii, and its moment."""
    reach, fourth = radii * (1 / ca.sqrt(ca.sqrt(narrowness))), narrowness * (1 / radii**4)

    def integrals(x: Expr) -> Expr:
        x = clamp(x, -reach, reach)
        power = fourth * (x**2) ** 2
        return ca.vertcat(x * (1 - 0.2 * power), x**2 * (0.5 - power * (1 / 6)))

    integral, moment = ca.vertsplit(integrals(middle + half) - integrals(middle - half))
    return integral, moment


def _step(x: Expr) -> Expr:
    """From 0 below −1 to 1 above +1, with a continuous slope."""
    x = clamp(x, -1, 1)
    return 0.5 + x * (0.75 - 0.25 * x**2)
