"""The coefficients of a surface's strips, from its keys and the wing that it is part of.

Each strip has the lift slope of the whole wing. The lifting line adds only
how its angle of attack differs from the wing's mean. So the keys hold for the whole wing.
"""

import math
from dataclasses import dataclass, replace

import casadi as ca

from twinlift.aero.aerofoil import Aerofoil, polynomial
from twinlift.aero.lifting_line import Wing
from twinlift.assembly.structure import structural
from twinlift.kernel import Expr
from twinlift.parts.blade import shape_or_polar
from twinlift.parts.polar import Estimated, PolarFit, Source, fit_polar, fit_polars
from twinlift.parts.surface.keys import SurfaceKeys
from twinlift.schema import DataFile

SPAN_EFFICIENCY = 0.85
"""Where an aspect ratio is all that is known of a wing."""
_PROFILE_DRAG_RISE = 0.007
"""For each unit of lift squared. It gives a plain wing of aspect ratio 8 an efficiency of 0.83."""
_PAST_FIRST_STALL = 0.7
"""A wing's lift peaks soon after its first strip stalls: when a strip with this share of that one's
excess loading does. So `stall` holds for the whole wing."""
_STRAIGHT = 0.1
"""The sine of the angle of attack, to either side, over which a lift curve is taken as straight."""


@dataclass(frozen=True)
class Section:
    aerofoil: Aerofoil
    lift_slope: Expr
    zero_lift: Expr
    """The angle of attack of no lift, on the straight line that the downwash follows."""
    fit: PolarFit | None = None
    """The fit to the user's polar, if there is one."""


def section_of(keys: SurfaceKeys, wing: Wing | None, shift: float, reynolds: Expr) -> Section:
    """`shift` is how far the lift acts ahead of the quarter chord, in chords."""
    slope, induced, downwash = _finite_span(keys, wing)
    if not (source := _polars_of(keys)):
        slope = slope if keys.lift_slope is None else keys.lift_slope
        moment, induced = (keys.moment, shift * slope), _by_strip(induced, slope, wing)
        zero_lift, peak = -keys.lift / slope, wing.peak if wing else 1
        stall = [
            angle + _PAST_FIRST_STALL * (peak - 1) * (angle - zero_lift) for angle in keys.stall
        ]
        aerofoil = Aerofoil((keys.lift, slope), (), moment, stall, keys.drag, induced)
        return Section(aerofoil, slope, zero_lift)

    fit, fits = (
        fit_polar(source, structural(downwash), reynolds),
        fit_polars(source, downwash),
    )
    typical = fits[len(fits) // 2].aerofoil
    low, high = (polynomial(typical.lift, sin) for sin in (-_STRAIGHT, _STRAIGHT))
    slope = max((high - low) / (2 * _STRAIGHT), 0.1)
    if not typical.induced:  # The polar is of a whole wing.
        induced, shift = 0.0, 0.0
    constant, linear, *higher = fit.aerofoil.moment
    moment = (constant, linear + shift * slope, *higher)
    aerofoil = replace(fit.aerofoil, moment=moment, induced=_by_strip(induced, slope, wing))
    return Section(
        aerofoil, slope, -(high + low) / (2 * slope), fit if isinstance(source, DataFile) else None
    )


def _polars_of(keys: SurfaceKeys) -> Source | None:
    if not keys.airfoil:
        return keys.file
    given = shape_or_polar(keys.airfoil)
    return given if isinstance(given, DataFile) else Estimated(given, structural(keys.chord))


def _finite_span(keys: SurfaceKeys, wing: Wing | None) -> tuple[Expr, Expr, Expr]:
    """The lift slope with thin sections, the induced drag for each unit of lift squared, and the
    angle that each unit of lift needs beyond what it needs on an endless wing."""
    efficiency = keys.span_efficiency
    if wing and keys.aspect_ratio is None:
        if efficiency is None:
            induced = wing.induced + (0 if keys.file or keys.airfoil else _PROFILE_DRAG_RISE)
        else:
            induced = 1 / (math.pi * efficiency * wing.aspect_ratio)
        return wing.lift_slope, induced, 1 / wing.lift_slope - 1 / math.tau
    ratio = keys.span / keys.chord if keys.aspect_ratio is None else keys.aspect_ratio
    helmbold = math.tau * ratio / (2 + ca.sqrt(4 + ratio**2))
    induced = 1 / (math.pi * (SPAN_EFFICIENCY if efficiency is None else efficiency) * ratio)
    return helmbold, induced, induced


def _by_strip(induced: Expr, slope: Expr, wing: Wing | None) -> Expr:
    """The strips' factor of induced drag that gives the whole wing the factor `induced`.

    A strip that lifts more than the mean also leans forward more, which hides some drag.
    """
    return (induced + (wing.unevenness - 1) / slope) / wing.unevenness if wing else induced
