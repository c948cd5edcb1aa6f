"""From a propeller's keys and files to the fitted blade that flies."""

import json
from dataclasses import asdict
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from twinlift import aero
from twinlift.aero.airfoil_shape import (
    KNOWN,
    LIFT_PER_DESIGN_LIFT,
    AirfoilShape,
    drawn_shape,
    named_shape,
)
from twinlift.aero.atmosphere import SEA_LEVEL_VISCOSITY, SPEED_OF_SOUND
from twinlift.aero.blade_elements import Blade, stations
from twinlift.aero.blade_section import Sections
from twinlift.aero.fitted_blade import FittedBlade, fit_blade
from twinlift.errors import InputError
from twinlift.kernel import Array, cache
from twinlift.readers.airfoil import read_outline
from twinlift.readers.blade import BladeShape, read_blade
from twinlift.readers.polar import read_polars
from twinlift.schema import DataFile, require
from twinlift.schema.fields import names_a_file

DEFAULT_AIRFOIL = "naca4412"
_MOST_SOLIDITY = 1.0
_POLAR_REACH, _FEWEST_ANGLES = np.radians(20), 3


def _name_or_file(value: Any) -> str | DataFile:
    if not isinstance(value, str) or names_a_file(value):
        return DataFile.read(value)
    cause = f"'{value}' is not a known aerofoil. Give a name such as {KNOWN}"
    require(named_shape(value) is not None, f"{cause}, or a file of coordinates or a polar")
    return str(value)


Airfoil = Annotated[str | DataFile, PlainValidator(_name_or_file)]


def shape_or_polar(airfoil: str | DataFile) -> AirfoilShape | DataFile:
    """The shape that an `Airfoil` names or draws, or else its file, which holds polars."""
    if isinstance(airfoil, DataFile):
        return drawn_shape(*outline) if (outline := read_outline(airfoil.path)) else airfoil
    shape = named_shape(airfoil)
    assert shape
    return shape


@lru_cache(maxsize=32)
def shape_in(file: DataFile) -> BladeShape:
    return read_blade(file.path)


def blade_of(file: DataFile, diameter: float, count: int, airfoil: str | DataFile | None) -> Blade:
    """A blade whose file gives its lengths is scaled as a whole to `diameter`."""
    shape = shape_in(file)
    station, width = stations(float(shape.station[0]))

    def along(values: Array) -> Array:
        return np.interp(station, shape.station, values)

    drawn = shape.diameter if shape.chord_in_metres and shape.radius_in_metres else diameter
    chord = along(shape.chord) * (2 / (drawn or diameter) if shape.chord_in_metres else 1)
    if (solidity := count * chord @ width / np.pi) > _MOST_SOLIDITY:
        cause = f"the blades would cover the disc {solidity:.3g} times. Check the chord's unit"
        raise InputError(f"{cause}, the diameter and the number of blades", file=file.path)
    # A propeller's polar is taken at a typical tip Mach number, if its file holds several.
    reynolds = 0.3 * SPEED_OF_SOUND * np.interp(0.7, station, chord) * diameter / 2
    sections = _sections(shape, station, airfoil, float(reynolds) / SEA_LEVEL_VISCOSITY, file)
    return Blade(diameter / 2, count, station, width, chord, along(shape.twist), sections)


@lru_cache(maxsize=32)
def fitted_blade(
    file: DataFile, diameter: float, count: int, airfoil: str | DataFile | None, pitching: bool
) -> FittedBlade:
    """The fit is made once for each blade, and then read from the disk cache."""
    blade = blade_of(file, diameter, count, airfoil)
    identity = json.dumps([asdict(blade), pitching], default=np.ndarray.tolist).encode()
    fields = cache.remembered(aero.source() + identity, lambda: asdict(fit_blade(blade, pitching)))
    terms, inboard = [*map(tuple, fields["terms"])], tuple(fields["inboard"])
    return FittedBlade(**fields | {"terms": terms, "inboard": inboard})


def _sections(
    shape: BladeShape, station: Array, airfoil: str | DataFile | None, reynolds: float, at: DataFile
) -> Sections:
    """The key `airfoil` sets the camber, in place of the geometry's. Its thickness comes second."""
    if airfoil:
        if isinstance(given := shape_or_polar(airfoil), DataFile):
            return _like_polar(given, reynolds, np.ones_like(station))
        placed = [(0.0, given)]
    else:
        names = shape.airfoils or [(0.0, DEFAULT_AIRFOIL)]
        placed = [(place, _known(name, at)) for place, name in names]
    places = [place for place, _ in placed]
    thickness = np.interp(station, places, [each.thickness for _, each in placed])
    camber = np.interp(station, places, [each.camber_lift for _, each in placed])
    if shape.thickness is not None:
        thickness = np.interp(station, shape.station, shape.thickness)
    if shape.design_lift is not None and not airfoil:
        camber = LIFT_PER_DESIGN_LIFT * np.interp(station, shape.station, shape.design_lift)
    return Sections(np.clip(thickness, 0.025, 0.35), np.clip(camber, -1, 1))


def _known(name: str, at: DataFile) -> AirfoilShape:
    if not (shape := named_shape(name)):
        raise InputError(f"its aerofoil '{name}' is not known. Set `airfoil`", file=at.path)
    return shape


def _like_polar(file: DataFile, reynolds: float, ones: Array) -> Sections:
    """The usual section, fitted to a polar. It still changes with Reynolds and Mach number."""
    from scipy.optimize import least_squares

    polars = read_polars(file.path)
    polar = min(polars, key=lambda each: abs(np.log((each.reynolds or reynolds) / reynolds)))
    usual = np.abs(polar.angle) < _POLAR_REACH
    if usual.sum() < _FEWEST_ANGLES or polar.whole_wing:
        cause = (
            f"a blade needs a section's polar, with {_FEWEST_ANGLES} angles or more below 20 deg"
        )
        raise InputError(cause, file=file.path)
    angle, tested = polar.angle[usual], np.array([polar.reynolds or reynolds])
    start = np.array([0.12, 0.4, 1, 1, 1])

    def residuals(values: Array) -> Array:
        sections = Sections(values[:1], values[1:2], *values[2:])
        lift, drag = sections.polar(tested, 0 * tested).coefficients(angle, 0 * angle)
        drags = np.log(drag / polar.drag[usual])
        return np.r_[5 * (lift - polar.lift[usual]), drags, 0.3 * (values - start)]

    bounds = [0.03, -0.9, 0.5, 0.3, 0.1], [0.3, 0.9, 1.5, 2, 10]
    thickness, camber, *factors = least_squares(residuals, start, bounds=bounds, loss="soft_l1").x
    return Sections(thickness * ones, camber * ones, *factors)
