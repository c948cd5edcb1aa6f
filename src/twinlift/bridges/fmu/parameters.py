"""The scenario's keys that stay open in the FMU: the wind, and the parameters."""

from collections.abc import Sequence
from typing import Any

from twinlift.assembly.assembly import NED, XYZ
from twinlift.errors import InputError
from twinlift.flight.scenario import Scenario
from twinlift.flight.variants import unit_of
from twinlift.schema.merging import COMPONENTS

WIND = [f"air.wind.{c}" for c in NED]
_USUAL = [
    "body.mass",
    *(f"body.{vector}.{c}" for vector in ("inertia", "center_of_mass") for c in XYZ),
    "air.density",
    "world.gravity",
    *(f"initial.position.{c}" for c in NED),
]


def open_keys(scenario: Scenario, asked: Sequence[str]) -> dict[str, tuple[float, str]]:
    """The value and unit of the wind, of those usual keys that have a value, and of the `asked`."""
    usual = [key for key in _USUAL if _value(scenario, key) is not None]
    more = [key for pattern in asked for key in scenario.document.expand(pattern)]
    found = {}
    for key in (*WIND, *usual, *more):
        unit = unit_of(scenario, key)
        if (value := _value(scenario, key)) is None:
            cause = "a parameter must be one quantity of a part or of [initial], and have a value"
            raise InputError(cause, key, scenario.document.source)
        found[key] = (value, unit)
    return found


def _value(scenario: Scenario, key: str) -> float | None:
    tables = {**scenario.parts, "initial": scenario.initial}
    table = next((name for name in tables if key.startswith(f"{name}.")), "")
    value: Any = tables.get(table)
    for step in key.removeprefix(f"{table}.").split("."):
        if isinstance(value, tuple):
            index = int(step) if step.isdecimal() else COMPONENTS[step]
            # On a matrix, x, y and z name the diagonal.
            diagonal = step in COMPONENTS and isinstance(value[index], tuple)
            value = value[index][index] if diagonal else value[index]
        elif isinstance(value, dict):
            value = value.get(step)
        else:
            value = None if _overruled(scenario, value, step) else getattr(value, step, None)
    return value if isinstance(value, float) else None


def _overruled(scenario: Scenario, table: Any, name: str) -> bool:
    """Whether a key's default is not what flies, since a model or the atmosphere supplies it."""
    if name == "center_of_mass" and "model" in scenario.parts:
        return name not in getattr(table, "model_fields_set", ())
    return name in ("density", "viscosity") and bool(getattr(table, "atmosphere", None))
