"""Fit a propeller's coefficients, as quadratics in the advance ratio, to tables and stand logs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from twinlift.aero.atmosphere import SPEED_OF_SOUND
from twinlift.aero.equivalent_blade import ideal_power, typical_curves
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.propeller import Chart, read_propeller
from twinlift.readers.stand import StandLog
from twinlift.schema import DataFile, Pair, Triple

FIGURE_OF_MERIT = 0.6
"""Assumed where no torque was measured."""
_USUAL_TIP_MACH = (0.15, 0.55)
"""Below this the blades' Reynolds number changes the coefficients, and above it compressibility."""
_MOST_MERIT = 1.2
"""Momentum theory allows 1. A duct or the ground adds a little."""
_WINDMILLING = 3.0
_FEWEST_ROWS, _LEAST_SWEEP = 3, 0.1
_TRUSTED = 0.1
"""The weight of a stand's row at a third of its top speed. Slower rows show no trend."""
_GUIDE_WEIGHT = 0.05
"""That of each guessed row, relative to all the data together."""


@lru_cache(maxsize=32)
def read(file: DataFile) -> Chart | StandLog:
    return read_propeller(file.path)


@dataclass(frozen=True)
class PropellerFit:
    thrust: Triple
    """C_T = T / (ρ n² D⁴) is thrust[0] + thrust[1] J + thrust[2] J²."""
    power: Triple
    """Likewise for C_P = P / (ρ n³ D⁵)."""
    thrust_error: float
    """Root mean square, over the value at rest. For a stand log, over that at its top speed."""
    power_error: float | None
    """None where no torque was measured."""
    advance: Pair
    speeds: Pair | None
    """In turns a second."""
    rows: int


def stated_diameter(files: Sequence[DataFile]) -> float | None:
    """The diameter that the files give, if any does."""
    charts = [data for data in map(read, files) if isinstance(data, Chart)]
    sizes = {chart.diameter: chart.name for chart in charts if chart.diameter}
    if len(sizes) > 1:
        cause = f"these are tables of different propellers: {', '.join(sizes.values())}"
        raise InputError(cause, file=files[0].path)
    return next(iter(sizes), None)


@lru_cache(maxsize=32)
def fit_propeller(
    files: tuple[DataFile, ...], diameter: float | None, speeds: Pair | None = None
) -> PropellerFit:
    """Only rows within `speeds` count. A table needs no `diameter`.

    Without one, a stand log's coefficients are those of a propeller one metre across.
    """
    logs = {file: data for file in files if isinstance(data := read(file), StandLog)}
    for file in (file for file, log in logs.items() if log.airspeed.any() and not diameter):
        raise InputError("it has an airspeed, so the fit needs the diameter", file=file.path)
    rows = np.hstack([_rows(read(file), diameter or 1.0, speeds) for file in files])
    advance, speed, thrust, power, weight = rows
    if len(advance) < _FEWEST_ROWS:
        within = " within the speeds asked for" if speeds else ""
        cause = f"a fit needs {_FEWEST_ROWS} rows or more, and there are {len(advance)}{within}"
        raise InputError(cause, file=files[0].path)
    if np.ptp(advance) < _LEAST_SWEEP < advance.min():
        narrow = f"the advance ratio is only {advance.min():.2g} to {advance.max():.2g}"
        cause = f"{narrow}, which does not show the thrust at rest. Add rows in still air"
        raise InputError(cause, file=files[0].path)

    known = np.isfinite(power)
    mean = abs(float(np.average(thrust, weights=weight**2))) or 1.0
    # Where the thrust has hardly begun to fall, the data cannot tell where it ends.
    short = advance[weight >= _TRUSTED * weight.max()].max() < math.sqrt(mean)
    guides = np.sqrt(mean) * np.arange(1, 1 + 2 * short)
    usual_thrust, usual_power = typical_curves(mean, 1.0)
    thrusts, thrust_error = _quadratic(advance, thrust, weight, guides, usual_thrust)
    ideal = ideal_power(abs(thrusts[0]))
    powers, power_error = (ideal / FIGURE_OF_MERIT, 0.0, 0.0), None
    if known.any():
        measured = advance[known], power[known], weight[known]
        powers, power_error = _quadratic(*measured, guides, usual_power)
    elif short and thrusts[0] > 0:
        powers = typical_curves(thrusts[0], powers[0])[1]
    if not (thrusts[0] > 0 and powers[0] > 0):
        cause = "the fit gives no thrust or no power at rest. Add rows at a lower advance ratio"
        raise InputError(cause, file=files[0].path)
    if logs and diameter and ideal > _MOST_MERIT * powers[0] and advance.min() < _LEAST_SWEEP:
        cause = (
            f"its figure of merit would be {ideal / powers[0]:.3g}, and no propeller's is above 1. "
            "Check the diameter and the units. If the torque sensor is dead, delete its column"
        )
        raise InputError(cause, file=next(iter(logs)).path)
    speed = speed[np.isfinite(speed)]
    covered = _span(speed) if speed.size else None
    return PropellerFit(
        thrusts, powers, thrust_error, power_error, _span(advance), covered, len(advance)
    )


def _rows(data: Chart | StandLog, diameter: float, speeds: Pair | None) -> Array:
    """Advance ratio, speed, C_T, C_P and weight, for the samples that count."""
    n = data.speed
    if isinstance(data, StandLog):
        scale = data.density * n**2 * diameter**4
        torque = np.nan if data.torque is None else data.torque
        # A load cell's error is a force, so the coefficients at low speed are the least certain.
        power, weight = math.tau * torque / (scale * diameter), (n / n.max()) ** 2
        advance = data.advance + data.airspeed / (n * diameter)
        rows = np.array([advance, n, data.thrust / scale, power, weight])
        # A rotor that idles in the tunnel's wind is far outside the range of a quadratic.
        rows = rows[:, np.abs(advance) <= _WINDMILLING]
        n = rows[1]
    else:
        rows = np.array([data.advance, n, data.thrust, data.power, np.ones_like(n)])
        if data.diameter and not speeds:
            low, high = (m * SPEED_OF_SOUND / (math.pi * data.diameter) for m in _USUAL_TIP_MACH)
            usual = (low <= n) & (n <= high)
            return rows[:, usual] if usual.sum() >= _FEWEST_ROWS else rows
    return rows[:, ~((n < speeds[0]) | (n > speeds[1]))] if speeds else rows


def _quadratic(
    advance: Array, values: Array, weight: Array, guides: Array, usual: Triple
) -> tuple[Triple, float]:
    """A constant, where the data hold no sweep of the advance ratio.

    At the advance ratios of the `guides`, it is drawn toward the shape of the `usual` curve.
    """
    terms = min(3, len(set(advance)) + len(guides)) if np.ptp(advance) >= _LEAST_SWEEP else 1
    basis = np.column_stack([advance**0, advance, advance * np.abs(advance)])[:, :terms]
    guessed = np.vander(guides, 3, increasing=True)
    guessed[:, 0] -= guessed @ usual / usual[0]
    guessed *= (terms > 1) * _GUIDE_WEIGHT * np.linalg.norm(weight)
    rows = np.vstack([basis * weight[:, None], guessed[:, :terms]])
    found = np.linalg.lstsq(rows, np.r_[values * weight, 0 * guides], rcond=None)[0]
    error = math.sqrt(np.mean((weight * (basis @ found - values)) ** 2))
    constant, linear, square = [*found.tolist(), 0.0, 0.0][:3]
    return (constant, linear, square), error / (abs(constant) or 1.0)


def _span(values: Array) -> Pair:
    return float(values.min()), float(values.max())
