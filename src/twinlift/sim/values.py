"""The number that a key holds, whether it was written, mirrored or left to its default."""

from fnmatch import fnmatchcase
from typing import Any

from twinlift.parts.wing.drawn import Drawn
from twinlift.plant.equilibrium import RATE, VELOCITY, euler_of
from twinlift.scenario.perturbed import perturbed_start
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import flown_law
from twinlift.schema.axes import COMPONENTS
from twinlift.schema.table import split_key
from twinlift.units import to_si

_ZERO_WHEN_UNSET = (
    "*.aero.ground_effect",
    "drag.*",
    "faults.*.remaining",
    "sensors.*noise",
    *(
        f"{servo}.{name}"
        for servo in ("gimbal", "servos.*", "rotors.*tilt", "model.joints.*.drive")
        for name in ("delay", "deadband", "backlash")
    ),
    "wings.*.deviation",
    "wings.*.deviation.offset",
)
"""Keys whose equations are left out until they are set, which is the same as a value of zero."""
_ROUNDING = 1e-12


def value_of(scenario: Scenario, key: str, unit: str = "") -> float | None:
    """The value of a key that `unit_of` accepts, in that unit.

    None if no number stands for what the scenario does without it, as for a limit that is unset.
    """
    value = _stated(scenario, key)
    if isinstance(value, str | int):  # Left as written, since its unit depends on the vehicle.
        return to_si(value, unit)
    if value is None:
        return _implied(scenario, key)
    return value if isinstance(value, float) else None


def _stated(scenario: Scenario, key: str) -> Any:
    """What the scenario's tables hold at a key, be it a number or a table."""
    tables = {name: getattr(scenario, name) for name in ("initial", "control", "mission")}
    tables |= scenario.parts
    table, steps = split_key(key, tables)
    value: Any = tables.get(table)
    for place, step in enumerate(steps):
        if isinstance(value, tuple):
            index = int(step) if step.isdecimal() else COMPONENTS[step]
            # On a matrix, x, y and z name the diagonal.
            diagonal = step in COMPONENTS and isinstance(value[index], tuple)
            value = value[index][index] if diagonal else value[index]
        elif isinstance(value, dict):
            if (command := ".".join(steps[place:])) in value:
                return value[command]
            value = value.get(step)
        else:
            value = None if _overruled(scenario, value, step) else getattr(value, step, None)
    return value


def _overruled(scenario: Scenario, table: Any, name: str) -> bool:
    """Whether a key's default is not what flies, since a model or the atmosphere supplies it."""
    if name == "center_of_mass" and "model" in scenario.parts:
        return name not in getattr(table, "model_fields_set", ())
    return name in ("density", "viscosity") and bool(getattr(table, "atmosphere", None))


def _implied(scenario: Scenario, key: str) -> float | None:
    """The value that an unset key stands for."""
    table, _, name = key.rpartition(".")
    if table in ("initial.velocity", "initial.rate", "initial.attitude"):
        value = _at_start(scenario, table, int(name) if name.isdecimal() else COMPONENTS[name])
        return value if abs(value) > _ROUNDING else 0.0
    if key.startswith("control.commands."):
        start = perturbed_start(scenario, scenario.control.closed_loop)
        return start.commands.get(key.removeprefix("control.commands."))
    if key.startswith("control."):
        return flown_law(scenario).designed.get(key.removeprefix("control."))
    if name in ("root_offset", "feather_axis"):
        return None if isinstance(_stated(scenario, f"{table}.outline"), Drawn) else 0.0
    return 0.0 if any(fnmatchcase(key, pattern) for pattern in _ZERO_WHEN_UNSET) else None


def _at_start(scenario: Scenario, table: str, index: int) -> float:
    """A component of the first velocity, rate or attitude: zero, unless the trim gives another."""
    if not scenario.vehicle.floating:
        return 0.0
    state = perturbed_start(scenario, scenario.control.closed_loop).state
    if table == "initial.attitude":
        return euler_of(state)[index]
    return state[(VELOCITY if table == "initial.velocity" else RATE)[index]]
