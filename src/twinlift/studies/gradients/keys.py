"""The keys with respect to which derivatives are taken."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from twinlift.errors import InputError, blaming
from twinlift.plant.equilibrium import speed_scale
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.perturbations import PREFIX, path_of
from twinlift.scenario.scenario import Scenario
from twinlift.sim.values import value_of
from twinlift.sim.variants import unit_of, written
from twinlift.units.parsing import dimensions

_SIZE_AT_ZERO = 0.1
_SIZED_BY_VEHICLE = ("m", "m^2", "kg", "kg*m^2", "N", "N*m", "N*m/rad")


@dataclass(frozen=True)
class Key:
    name: str
    unit: str
    value: float
    """The scenario's own, in SI, brought within the bounds."""
    low: float = -math.inf
    high: float = math.inf
    size_at_zero: float = _SIZE_AT_ZERO

    def size(self, value: float) -> float:
        """What counts as a large change from this value."""
        if math.isfinite(span := self.high - self.low):
            return min(max(abs(value), 0.1 * span), span)
        return abs(value) or self.size_at_zero

    def written(self, value: float) -> str | float:
        return written(value, self.unit)


def keys_of(
    scenario: Scenario, names: Iterable[str], bounds: Mapping[str, tuple[float, float]] = {}
) -> list[Key]:
    """A name with a `*` stands for a key of each part. `bounds` are in SI, by any of the names."""
    keys: dict[tuple[str, ...], Key] = {}
    for pattern in names:
        for name in scenario.document.expand(pattern):
            key = _key(scenario, name, bounds.get(name, bounds.get(pattern)))
            if keys.setdefault(path_of(name.removeprefix(PREFIX)), key) is not key:
                raise InputError("this key is given twice", name)
    return list(keys.values())


def _key(scenario: Scenario, name: str, bounds: tuple[float, float] | None) -> Key:
    value, unit = value_and_unit(scenario, name)
    if bounds:
        low, high = bounds
        return Key(
            name, unit, (low + high) / 2 if value is None else min(max(value, low), high), low, high
        )
    if value is None:
        raise InputError(f"it has no value in this scenario. Give it one: --set {name}=VALUE", name)
    if value or unit not in _SIZED_BY_VEHICLE:
        return Key(name, unit, value)
    return Key(name, unit, value, size_at_zero=_SIZE_AT_ZERO * natural_size(scenario.vehicle, unit))


def value_and_unit(scenario: Scenario, name: str) -> tuple[float | None, str]:
    """The value that flies, if there is one, of a key that a study may change by small steps."""
    if name.startswith("run."):
        raise InputError("this says how a flight is computed, so it has no derivative or fit", name)
    unit = unit_of(scenario, name)
    with blaming(name):
        return value_of(scenario, name.removeprefix(PREFIX), unit), unit


def natural_size(vehicle: Vehicle, unit: str) -> float:
    """In this unit, from the vehicle's mass, its radius of gyration and gravity."""
    length, powers = vehicle.gyration, dimensions(unit)
    own = {"[mass]": vehicle.mass, "[length]": length, "[time]": length / speed_scale(vehicle)}
    return float(math.prod(own.get(name, 1) ** power for name, power in powers.items()))


def stated(keys: Iterable[Key], values: Iterable[float]) -> dict[str, str | float]:
    """SI values as the changes of a scenario."""
    return {key.name: key.written(value) for key, value in zip(keys, values, strict=True)}
