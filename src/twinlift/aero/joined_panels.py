"""Find the wings that some flat panels make up, and close the gaps within each.

Two tips get a weight from 0, apart, to 1, joined. The weight is continuous, so lift does not jump
as the geometry changes. Its limits are judgement, and not a fit to data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.curves import ramp, smoothstep

# Each pair holds the value up to which panels are joined, and that from which they are apart.
_GAP = (0.5, 1.0)
"""Between the facing tips, in mean spans. A fuselage carries lift across such a gap."""
_OVERLAP = (0.15, 0.3)
"""In spans of the shorter panel."""
_STAGGER, _STEP = (1.0, 1.5), (0.25, 0.5)
"""Between the facing tips, along the chord and normal to it, in mean chords."""
_BEND, _VEE = (30.0, 60.0), (120.0, 150.0)
"""Degrees between the spans of any two panels, and of two that are mirror images."""
_ASYMMETRY = (10.0, 25.0)
"""Degrees between the span of one panel and the mirror image of the other's."""
_TOUCHING = 0.05
"""In chords: tips this close meet, at whatever angle, as a winglet meets its wing."""
_MIRROR = np.array([1, -1, 1])


@dataclass(frozen=True)
class Panel:
    """A flat trapezoid, in axes whose x points into the flow."""

    ends: tuple[tuple[float, ...], ...]
    """The two ends of its quarter-chord line."""
    chords: tuple[float, ...]
    """The chord along x at each end."""

    @property
    def across(self) -> Array:
        """From its first end to its second, as seen from ahead."""
        return np.subtract(self.ends[1], self.ends[0]) * [0, 1, 1]

    @property
    def span(self) -> float:
        return float(np.linalg.norm(self.across))

    def outward(self, end: int) -> Array:
        return self.across * (2 * end - 1) / self.span


@dataclass
class Joined:
    """Each array has a row for each panel."""

    wing: Array
    """A number that the panels of one wing share."""
    sense: Array
    """1 or -1, so that the panels of one wing lift to the same side."""
    ends: Array
    """The ends, moved to close the gaps."""
    sealed: Array
    """For each pair: whether they are of one wing, or of wings that meet at a tip."""


def join(panels: Sequence[Panel]) -> Joined:
    """Join each tip to at most one other, the nearest pairs first."""
    count, spans = len(panels), np.array([panel.span for panel in panels])
    wing, sense = np.arange(count), np.ones(count)
    ends = np.array([panel.ends for panel in panels])
    tips = [(index, end) for index in range(count) for end in (0, 1)]
    free, touching = set(tips), []
    pairs = sorted(combinations(tips, 2), key=lambda pair: math.dist(*(ends[t] for t in pair)))
    for a, b in pairs:
        (p, end_p), (q, end_q) = a, b
        if wing[p] == wing[q] or not {a, b} <= free:
            continue
        outward = panels[p].outward(end_p), panels[q].outward(end_q)
        between, chord = ends[b] - ends[a], sum(panels[p].chords + panels[q].chords) / 4
        so_far = spans[wing == wing[p]].sum(), spans[wing == wing[q]].sum()
        if weight := _weight(between, outward, chord, so_far, min(spans[p], spans[q])):
            shift = weight / 2 * between * [0, 1, 1]
            ends[a] += shift
            ends[b] -= shift
            sense[wing == wing[q]] *= sense[p] * sense[q] * (1 if end_p != end_q else -1)
            wing[wing == wing[q]] = wing[p]
            free -= {a, b}
        elif math.hypot(*between[1:]) < _TOUCHING * chord > _TOUCHING * abs(between[0]):
            touching += [(p, q)] if outward[0] @ outward[1] < 0.9 else []
    sealed = wing[:, None] == wing
    for p, q in touching:
        sealed[np.ix_(wing == wing[p], wing == wing[q])] = True
    return Joined(wing, sense, ends, sealed | sealed.T)


def _weight(
    between: Array, outward: Sequence[Array], chord: float, spans: Sequence[float], shorter: float
) -> float:
    straight, symmetric = (float(outward[0] @ (flip * outward[1])) for flip in (-1, _MIRROR))
    vee = _fade_angle(straight, _VEE) * _fade_angle(symmetric, _ASYMMETRY)
    if not (bend := max(_fade_angle(straight, _BEND), vee)):
        return 0.0
    across = (outward[0] - outward[1]) / np.linalg.norm(outward[0] - outward[1])
    gap = between @ across
    return (
        bend
        * _fade(2 * gap / sum(spans), _GAP)
        * _fade(-gap / shorter, _OVERLAP)
        * _fade(abs(between[0]) / chord, _STAGGER)
        * _fade(math.hypot(*(between - gap * across)[1:]) / chord, _STEP)
    )


def _fade(value: float, limits: Sequence[float]) -> float:
    """1 up to the first limit, 0 from the second, and a smooth step between."""
    joined, apart = limits
    return float(smoothstep(ramp(value, apart, joined)))


def _fade_angle(cosine: float, degrees: Sequence[float]) -> float:
    return _fade(cosine, [math.cos(math.radians(limit)) for limit in degrees])
