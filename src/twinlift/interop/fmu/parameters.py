"""The keys that the user of an FMU can set: the wind and the parameters."""

from collections.abc import Mapping, Sequence

from twinlift.errors import InputError
from twinlift.parts.air import WIND
from twinlift.scenario.scenario import Scenario
from twinlift.schema import NED, XYZ
from twinlift.sim.plan import plan_of
from twinlift.sim.values import value_of
from twinlift.sim.variants import perturbed, unit_of, written

_USUAL = [
    "body.mass",
    *(f"body.{vector}.{c}" for vector in ("inertia", "center_of_mass") for c in XYZ),
    "air.density",
    "world.gravity",
    *(f"initial.position.{c}" for c in NED),
]


def open_keys(scenario: Scenario, asked: Sequence[str]) -> dict[str, tuple[float, str]]:
    """The value and unit of the wind, of those usual keys that have a value, and of the `asked`."""
    usual = [key for key in _USUAL if value_of(scenario, key) is not None]
    more = [key for pattern in asked for key in scenario.document.expand(pattern)]
    found = {}
    for key in (*WIND, *usual, *more):
        unit = unit_of(scenario, key)
        value = value_of(scenario, key, unit)
        if key.startswith(("control.", "mission.", "run.")):
            cause = "a parameter must be one quantity of a part or of [initial]"
            raise InputError(cause, key, scenario.document.source)
        if value is None:
            cause = "a parameter must be one quantity, and have a value. Give it one with --set"
            raise InputError(cause, key, scenario.document.source)
        if key in more and key.startswith("initial.") and not scenario.vehicle.floating:
            plan_of(scenario.changed({key: written(value + 1, unit)}))  # A stand may forbid it.
        found[key] = (value, unit)
    return found


def with_values(scenario: Scenario, keys: Mapping[str, tuple[float, str]]) -> Scenario:
    """The same flight, with the parts' asked keys set: an unset one leaves its equations out."""
    asked = [key for key in keys if key not in (*WIND, *_USUAL) and not key.startswith("initial.")]
    return perturbed(scenario, {key: written(*keys[key]) for key in asked})
