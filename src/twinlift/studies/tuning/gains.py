"""The keys that are tuned."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from twinlift.errors import InputError, suggestion
from twinlift.scenario.scenario import Scenario
from twinlift.schema.table import leaves
from twinlift.sim.plan import plan_of

_FEEDBACK = ("*_p", "*_i", "*_d", "tolerance.*", "bandwidth")


def gains_of(scenario: Scenario, patterns: Sequence[str]) -> dict[str, float]:
    """The present values of the keys that these names or patterns stand for."""
    designed = plan_of(scenario).law.designed
    known = {
        key: designed.get(key.removeprefix("control."), value)
        for key, _, value in leaves(scenario.control, "control")
        if value is None or isinstance(value, float)
    }
    found: dict[str, float] = {}
    for pattern in (f"control.{p.removeprefix('control.')}" for p in patterns or _FEEDBACK):
        keys = [key for key in known if fnmatchcase(key, pattern)]
        usable = {key: value for key in keys if (value := known[key]) and value > 0}
        if patterns and not keys:
            raise InputError(f"no such gain. {suggestion(pattern, known)}", pattern)
        if patterns and not usable:
            cause = "a gain is tuned by scaling, so give it a start above zero with --set"
            raise InputError(cause, pattern)
        found |= usable
    if not found:
        raise InputError(f"name the gains to tune. {suggestion('', known)}", "--gain")
    return {key: found[key] for key in known if key in found}
