"""The scenario's keys that stay open in the FMU: the wind, and the parameters."""

from collections.abc import Sequence

from twinlift.assembly.assembly import NED, XYZ
from twinlift.errors import InputError
from twinlift.flight.scenario import Scenario
from twinlift.flight.values import value_of
from twinlift.flight.variants import unit_of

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
    usual = [key for key in _USUAL if value_of(scenario, key) is not None]
    more = [key for pattern in asked for key in scenario.document.expand(pattern)]
    found = {}
    for key in (*WIND, *usual, *more):
        unit = unit_of(scenario, key)
        value = value_of(scenario, key, unit)
        if value is None or key.startswith(("control.", "mission.")):
            cause = "a parameter must be one quantity of a part or of [initial], and have a value"
            raise InputError(cause, key, scenario.document.source)
        found[key] = (value, unit)
    return found
