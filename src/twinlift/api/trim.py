"""Find a scenario's equilibrium."""

from dataclasses import dataclass, fields
from typing import Any

from twinlift.api.scenarios import Source, load
from twinlift.plant.equilibrium import Equilibrium
from twinlift.studies.linearization import straight_flight, trim_of


@dataclass(frozen=True)
class Trim(Equilibrium):
    """`commands` and `state` by name, in SI. A flapper's state is that at phase zero."""

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "commands": dict(self.commands),
            "residual": self.residual,
            "attitude": self.attitude,
            "velocity": list(self.flying.velocity),
            "period": self.period,
            "state": dict(self.state),
        }


def trim(scenario: Source, speed: float | str = 0.0, climb: float | str = 0.0) -> Trim:
    """Hover, or straight flight along the starting heading, in the mean wind.

    Where there is none, a `TwinliftError` says what cannot be balanced and what would mend it.
    """
    scenario = load(scenario)
    found = trim_of(scenario, straight_flight(scenario, speed, climb))
    return Trim(*(getattr(found, field.name) for field in fields(found)))
