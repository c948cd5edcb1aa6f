"""Will it fly?"""

from twinlift.api.scenarios import Source, load
from twinlift.studies.check import Verdict, examine


def check(scenario: Source) -> Verdict:
    """Find what would stop a scenario flying, without flying it."""
    return examine(load(scenario))
