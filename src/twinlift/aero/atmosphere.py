"""The International Standard Atmosphere, in its two layers below 20 km."""

import casadi as ca

from twinlift.kernel import Expr

SEA_LEVEL_DENSITY, SEA_LEVEL_VISCOSITY, SPEED_OF_SOUND = 1.225, 1.46e-5, 340.3
_TEMPERATURE, _PRESSURE = 288.15, 101_325.0
_LAPSE, _TROPOPAUSE = 0.0065, 11_000.0
GAS_CONSTANT, STANDARD_GRAVITY = 287.05287, 9.80665


def temperature(altitude: Expr, warming: Expr = 0.0) -> Expr:
    return _TEMPERATURE - _LAPSE * ca.fmin(altitude, _TROPOPAUSE) + warming


def density(altitude: Expr, warming: Expr = 0.0) -> Expr:
    """At the standard pressure, on a day that is warmer than standard by `warming`."""
    standard = temperature(altitude)
    below = ca.log(standard / _TEMPERATURE) / _LAPSE
    above = ca.fmax(altitude - _TROPOPAUSE, 0) / standard
    pressure = _PRESSURE * ca.exp(STANDARD_GRAVITY / GAS_CONSTANT * (below - above))
    return pressure / (GAS_CONSTANT * (standard + warming))


def viscosity(altitude: Expr, warming: Expr = 0.0) -> Expr:
    """Kinematic, by Sutherland's law."""
    kelvin = temperature(altitude, warming)
    return 1.458e-6 * kelvin * ca.sqrt(kelvin) / (kelvin + 110.4) / density(altitude, warming)
