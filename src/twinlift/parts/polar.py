"""Fit a surface's smooth model to an aerofoil's polar."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from twinlift.air.aerofoil import Aerofoil, attached_share, polynomial, separated
from twinlift.kernel import Array
from twinlift.readers.polar import read_polar
from twinlift.schema import DataFile, Pair

_LIFT_TERMS, _DRAG_TERMS, _MOMENT_TERMS = 4, 5, 3
_TRIALS = 16
"""Of each angle of stall."""
_EARLIEST, _LATEST, _BEYOND = np.radians([6, 30, 4])
"""Stall is sought between these angles, and no further than this beyond the data."""


@dataclass(frozen=True)
class PolarFit:
    aerofoil: Aerofoil
    angles: Pair
    """The range of the data."""
    rows: int
    errors: tuple[float, ...]
    """Root mean square, in the coefficients of lift, drag and moment."""


@lru_cache(maxsize=32)
def fit_polar(file: DataFile, induced: float = 0.0) -> PolarFit:
    """For a wing whose downwash angle is `induced` times its lift coefficient (lifting line)."""
    polar = read_polar(file.path)
    angle = polar.angle + induced * polar.lift
    data = np.array([polar.lift, polar.drag + induced * polar.lift**2, polar.moment])
    sin, cos, friction = np.sin(angle), np.cos(angle), float(polar.drag.min())

    def fitted(stall: Pair) -> tuple[Array, Aerofoil]:
        share = attached_share(stall, sin, cos)
        rest = data - separated(1 - share, sin, cos)

        def solve(values: Array, terms: int, weight: Array | float = 1.0) -> list[float]:
            basis = np.vander(sin, terms, increasing=True).T * share * weight
            return list(np.linalg.lstsq(basis.T, values * weight, rcond=None)[0].tolist())

        lift, moment = solve(rest[0], _LIFT_TERMS), solve(rest[2], _MOMENT_TERMS)
        profile = rest[1] - friction - share * induced * polynomial(lift, sin) ** 2
        # Drag spans a decade, and matters most where it is least.
        drag = solve(profile, _DRAG_TERMS, 1 / polar.drag)
        aerofoil = Aerofoil(lift, drag, moment, stall, friction, induced)
        errors = np.sqrt(np.mean((data - aerofoil.coefficients(sin, cos)) ** 2, axis=1))
        return errors, aerofoil

    def trials(reach: float) -> list[float]:
        latest = np.clip(reach + _BEYOND, 2 * _EARLIEST, _LATEST)
        return list(np.linspace(_EARLIEST, latest, _TRIALS).tolist())

    stalls = product(trials(-angle.min()), trials(angle.max()))
    fits = (fitted((-low, high)) for low, high in stalls)
    errors, aerofoil = min(fits, key=lambda fit: math.hypot(*fit[0]))
    reach = (float(angle.min()), float(angle.max()))
    return PolarFit(aerofoil, reach, len(angle), tuple(errors.tolist()))
