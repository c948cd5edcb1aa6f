"""The number that a key holds, whether it was written, mirrored or left to its default."""

from typing import Any

from twinlift.flight.scenario import Scenario
from twinlift.schema.merging import COMPONENTS
from twinlift.units import to_si


def value_of(scenario: Scenario, key: str, unit: str = "") -> float | None:
    """The value of a key that `unit_of` accepts, in that unit. None if it is derived or unset."""
    tables = {name: getattr(scenario, name) for name in ("initial", "control", "mission")}
    tables |= scenario.parts
    table = next((name for name in tables if key.startswith(f"{name}.")), "")
    value: Any = tables.get(table)
    steps = key.removeprefix(f"{table}.").split(".")
    for place, step in enumerate(steps):
        if isinstance(value, tuple):
            index = int(step) if step.isdecimal() else COMPONENTS[step]
            # On a matrix, x, y and z name the diagonal.
            diagonal = step in COMPONENTS and isinstance(value[index], tuple)
            value = value[index][index] if diagonal else value[index]
        elif isinstance(value, dict):
            if (command := ".".join(steps[place:])) in value:
                return to_si(value[command], unit)
            value = value.get(step)
        else:
            value = None if _overruled(scenario, value, step) else getattr(value, step, None)
    if isinstance(value, str | int):  # Left as written, since its unit depends on the vehicle.
        return to_si(value, unit)
    return value if isinstance(value, float) else None


def _overruled(scenario: Scenario, table: Any, name: str) -> bool:
    """Whether a key's default is not what flies, since a model or the atmosphere supplies it."""
    if name == "center_of_mass" and "model" in scenario.parts:
        return name not in getattr(table, "model_fields_set", ())
    return name in ("density", "viscosity") and bool(getattr(table, "atmosphere", None))
