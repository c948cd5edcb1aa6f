"""Fit a surface's smooth model to an aerofoil's polars."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

import casadi as ca
import numpy as np

from twinlift import aero
from twinlift.aero.aerofoil import Aerofoil, attached_share, polynomial, separated
from twinlift.aero.airfoil_shape import AirfoilShape
from twinlift.aero.atmosphere import SEA_LEVEL_VISCOSITY
from twinlift.aero.blade_section import Sections
from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, cache
from twinlift.kernel.curves import linear_weights
from twinlift.readers.polar import Polar, read_polars
from twinlift.schema import DataFile, Pair

_LIFT_TERMS, _DRAG_TERMS, _MOMENT_TERMS = 4, 5, 3
_TRIALS = 16
"""The number of values that are tried for each angle of stall."""
_EARLIEST, _LATEST, _BEYOND = np.radians([6, 30, 4])
"""Stall is sought between these angles, and no further than this beyond the data."""
_USUAL_STALL = 2 * _EARLIEST
"""Assumed on a side where the data end before any stall could show."""
_STALLED_WEIGHT = 0.05
_LEAST_DRAG, _CHECKED = 0.7, np.radians(np.arange(-45, 46))
"""A fit's drag should stay above this share of the data's least, at all these angles."""
_GUIDE_WEIGHT, _DRAG_RISE = 0.03, 0.01
"""The weight of a guessed row in the fit, and its profile drag per unit of lift squared."""
_SPEEDS, _ESTIMATED_ANGLES = np.array([6.0, 15, 38, 95]), np.radians(np.arange(-14, 21.0))
"""The airspeeds and angles at which an aerofoil's polars are estimated from its shape."""


@dataclass(frozen=True)
class PolarFit:
    aerofoil: Aerofoil
    angles: Pair
    """The range of the data."""
    rows: int
    errors: tuple[float, ...]
    """Root mean square, in the coefficients of lift, drag and moment."""
    reynolds: float | None = None
    conditions: str = ""


def _blend(weights: Sequence[Expr], aerofoils: Sequence[Aerofoil]) -> Aerofoil:
    """A weighted mean of their coefficients."""

    def mean(name: str) -> list[Expr]:
        values = ca.DM([np.atleast_1d(getattr(each, name)).tolist() for each in aerofoils])
        return ca.vertsplit(values.T @ ca.vertcat(*weights))

    lift, drag, moment, stall, friction = map(mean, ("lift", "drag", "moment", "stall", "friction"))
    return Aerofoil(lift, drag, moment, stall, friction[0], aerofoils[0].induced)


@dataclass(frozen=True)
class Estimated:
    """An aerofoil of which only the shape is known, on a wing of this chord."""

    shape: AirfoilShape
    chord: float

    def polars(self) -> Iterator[Polar]:
        """From the section model that rotor blades use."""
        sections = Sections(
            np.clip(self.shape.thickness, 0.02, 0.4), np.array(self.shape.camber_lift)
        )
        for reynolds in self.chord * _SPEEDS / SEA_LEVEL_VISCOSITY:
            section = sections.polar(reynolds, np.array(0.0))
            lift, drag = section.coefficients(_ESTIMATED_ANGLES, np.array(0.0))
            moment = np.full_like(lift, self.shape.moment)
            yield Polar(_ESTIMATED_ANGLES, lift, drag, moment, float(reynolds))


Source = DataFile | Estimated


@lru_cache(maxsize=32)
def fit_polars(source: Source, induced: float = 0.0) -> tuple[PolarFit, ...]:
    """For a wing whose downwash angle is `induced` times its lift coefficient (lifting line)."""
    polars = source.polars() if isinstance(source, Estimated) else read_polars(source.path)
    return tuple(_stored_fit(polar, 0.0 if polar.whole_wing else induced) for polar in polars)


def fit_polar(source: Source, induced: float = 0.0, reynolds: Expr | None = None) -> PolarFit:
    """The polar at this Reynolds number.

    It is linear in the logarithm between the two nearest polars, and the nearest beyond them.
    """
    fits = fit_polars(source, induced)
    file = source.path if isinstance(source, DataFile) else ""
    if len(fits) == 1:
        return fits[0]
    if labels := list(dict.fromkeys(fit.conditions for fit in fits if fit.conditions)):
        cause = f"its polars differ in more than Reynolds number ({'; '.join(labels)})"
        raise InputError(f"{cause}. Keep those of one kind", file=file)
    logs = [math.log(fit.reynolds) for fit in fits if fit.reynolds]
    if len(logs) < len(fits) or reynolds is None:
        cause = f"it holds {len(fits)} polars, and there is no Reynolds number to choose by"
        raise InputError(cause, file=file)

    weights = linear_weights(ca.log(ca.fmax(reynolds, 1)), logs)
    blend = _blend(weights, [fit.aerofoil for fit in fits])
    common = (max(fit.angles[0] for fit in fits), min(fit.angles[1] for fit in fits))
    worst = np.max([fit.errors for fit in fits], axis=0)
    return PolarFit(blend, common, sum(fit.rows for fit in fits), tuple(worst.tolist()))


def _stored_fit(polar: Polar, induced: float) -> PolarFit:
    """The fit is made once for each polar, and then read from the disk cache."""
    identity = json.dumps([asdict(polar), induced], default=np.ndarray.tolist).encode()
    identity += aero.source() + Path(__file__).read_bytes()
    aerofoil, angles, rows, errors, *rest = cache.remembered(
        identity, lambda: astuple(_fit(polar, induced))
    )
    return PolarFit(Aerofoil(*aerofoil), tuple(angles), rows, tuple(errors), *rest)


def _fit(polar: Polar, induced: float) -> PolarFit:
    """Tries pairs of stall angles, with the rows past the stall counted fully and then less.

    The separated model is generic. Where the data past the stall are unlike it, counting them
    fully would bend the attached flow, in which an aircraft flies.
    """
    angle = polar.angle + induced * polar.lift
    data = np.array([polar.lift, polar.drag + induced * polar.lift**2, polar.moment])
    sin, cos, friction = np.sin(angle), np.cos(angle), float(polar.drag.min())
    guide_angle, guide_lift, guide_drag, guide_moment = _guides(polar)
    sines = np.r_[sin, np.sin(guide_angle + induced * guide_lift)]
    powers = np.vander(sines, _DRAG_TERMS, increasing=True)
    attached = _before_stall(polar)
    checked = np.sin(_CHECKED), np.cos(_CHECKED)

    def fitted(stall: Pair, stalled_weight: float) -> tuple[float, Array, Aerofoil]:
        share = attached_share(stall, sin, cos)
        rest = data - separated(1 - share, sin, cos)
        shares = np.r_[share, np.ones_like(guide_angle)]
        even = np.r_[np.where(attached, 1, stalled_weight), 0 * guide_angle + _GUIDE_WEIGHT]

        def solve(values: Array, terms: int, weight: Array) -> list[float]:
            basis = powers[:, :terms] * (shares * weight)[:, None]
            return list(np.linalg.lstsq(basis, values * weight, rcond=None)[0].tolist())

        lift = solve(np.r_[rest[0], guide_lift], _LIFT_TERMS, even)
        moment = solve(np.r_[rest[2], guide_moment], _MOMENT_TERMS, even)
        profile = np.r_[rest[1] - share * induced * polynomial(lift, sin) ** 2, guide_drag]
        # Drag spans a decade, and matters most where it is least.
        drag = solve(profile - friction, _DRAG_TERMS, even / np.r_[polar.drag, guide_drag])
        aerofoil = Aerofoil(lift, drag, moment, stall, friction, induced)
        misses = data - aerofoil.coefficients(sin, cos)
        errors = np.sqrt(np.mean(misses**2, axis=1))
        flown = np.sqrt(np.mean((misses[0] ** 2 + (0.1 * misses[1] / data[1]) ** 2)[attached]))
        too_little_drag = max(0, _LEAST_DRAG - aerofoil.coefficients(*checked)[1].min() / friction)
        return math.hypot(*errors, flown) + too_little_drag, errors, aerofoil

    def trials(side: int) -> list[float]:
        reach, peak = (side * angle).max(), (side * angle[attached]).max()
        if reach < _EARLIEST:
            return [float(_USUAL_STALL)]
        earliest = np.clip(peak, _EARLIEST / 2, _EARLIEST)
        latest = np.clip(reach + _BEYOND, _USUAL_STALL, _LATEST)
        return list(np.linspace(earliest, latest, _TRIALS).tolist())

    weights = [1.0] if attached.all() else [1.0, _STALLED_WEIGHT]
    fits = (fitted((-low, high), w) for low, high, w in product(trials(-1), trials(1), weights))
    _, errors, aerofoil = min(fits, key=lambda fit: fit[0])
    reach = (float(angle.min()), float(angle.max()))
    rms = tuple(errors.tolist())
    return PolarFit(aerofoil, reach, len(angle), rms, polar.reynolds, polar.conditions)


def _before_stall(polar: Polar) -> Array:
    """Which rows lie between the least and the greatest lift, of those at usual angles."""
    usual = np.flatnonzero(np.abs(polar.angle) <= _LATEST - 2 * _BEYOND)
    if not usual.size:
        return np.ones(len(polar.angle), bool)
    low, high = sorted(polar.angle[usual[[polar.lift[usual].argmin(), polar.lift[usual].argmax()]]])
    return (low <= polar.angle) & (polar.angle <= high)


def _guides(polar: Polar) -> Array:
    """Guessed angles, lift, drag and moment between the ends of a narrow polar and the stall.

    Lift goes on in a straight line, drag rises with its square, and moment stays. Without
    them, a polynomial through a few degrees of data could give any lift, and negative drag.
    """
    rows = []
    for end, side in ((0, -1), (-1, 1)):
        nearest = np.argsort(np.abs(polar.angle - polar.angle[end]), kind="stable")
        near = nearest[: max(3, (np.abs(polar.angle - polar.angle[end]) < _BEYOND).sum())]
        basis = np.vander(polar.angle[near], 2)
        slope = np.clip(np.linalg.lstsq(basis, polar.lift[near], rcond=None)[0][0], 2, 8)
        first = max(side * polar.angle[end], -_LATEST) + _BEYOND
        for angle in side * np.arange(first, _USUAL_STALL + _BEYOND / 4, _BEYOND / 2):
            gained = slope * (angle - polar.angle[end])
            drag = polar.drag[end] + _DRAG_RISE * gained**2
            rows.append([angle, polar.lift[end] + gained, drag, polar.moment[end]])
    return np.reshape(rows, (-1, 4)).T
