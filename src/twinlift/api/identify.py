"""Make the cycle-averaged twin of a flapper."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, load
from twinlift.scenario.writing import files_read
from twinlift.studies.twin import TwinFit, fit_twin

if TYPE_CHECKING:
    from twinlift.views.chart import Plot


@dataclass(frozen=True)
class Identified(TwinFit, Plottable):
    def charts(self) -> "Plot":
        from twinlift.views import analysis

        weight = self.twin.vehicle.mass * float(self.twin.vehicle.gravity)
        per_hz2 = self.summary["lift_per_hz2"]
        return analysis.lift_against_frequency(self.hertz, self.lift, per_hz2, weight)


def identify(scenario: Source, out: str | Path | None = None, *, force: bool = False) -> Identified:
    """Fit a twin to the mean loads of the flapping wings near hover, and write it to `out`."""
    scenario = load(scenario)
    return Identified(**vars(fit_twin(scenario, out, force)), made_from=files_read(scenario))
