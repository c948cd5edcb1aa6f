"""Compute the conversion corridor: the tilts at which a vehicle trims, against airspeed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, load
from twinlift.scenario.writing import files_read
from twinlift.schema import read_options
from twinlift.sim.flying import Progress
from twinlift.studies.corridor import Grid, Slice, slices

if TYPE_CHECKING:
    from twinlift.views.chart import Plot


@dataclass(frozen=True)
class Corridor(Plottable):
    slices: Sequence[Slice]

    @property
    def succeeded(self) -> bool:
        """Whether the vehicle trims at any airspeed."""
        return any(piece.points for piece in self.slices)

    @property
    def summary(self) -> dict[str, Any]:
        """One entry per speed, which is None where no trim exists. `pairs` lists every trim."""
        return {
            "speeds": [s.speed for s in self.slices],
            "least_tilt": [s.points[0].tilt if s.points else None for s in self.slices],
            "greatest_tilt": [s.points[-1].tilt if s.points else None for s in self.slices],
            "least_tilt_bound": [s.bounds[0] for s in self.slices],
            "greatest_tilt_bound": [s.bounds[1] for s in self.slices],
            "flown": [s.flown and asdict(s.flown) for s in self.slices],
            "pairs": [asdict(point) for s in self.slices for point in s.points],
        }

    def charts(self) -> "Plot":
        from twinlift.views import analysis
        from twinlift.views.chart import Chart, Series

        summary = self.summary
        speeds, least, greatest = (
            np.array(summary[name], float) for name in ("speeds", "least_tilt", "greatest_tilt")
        )
        tilt, power = (
            np.array([point and point[name] for point in summary["flown"]], float)
            for name in ("tilt", "power")
        )
        bounds = summary["least_tilt_bound"] + summary["greatest_tilt_bound"]
        charts = [analysis.corridor(speeds, least, greatest, tilt, "as flown", bounds)]
        if np.isfinite(power).any():
            charts.append(Chart("Power", "Airspeed (m/s)", "W", [Series("", speeds, power)]))
        return charts


def corridor(
    scenario: Source,
    max_speed: float | str | None = None,
    speed_step: float | str | None = None,
    tilt_step: str = "5 deg",
    max_pitch: str = "20 deg",
    *,
    progress: Progress | None = None,
) -> Corridor:
    """Trim in level flight on a grid of airspeed and tilt, within `max_pitch` of level."""
    scenario = load(scenario)
    given = zip(Grid.model_fields, (max_speed, speed_step, tilt_step, max_pitch), strict=True)
    grid = read_options(Grid, dict(given))
    with scenario.naming_files():
        return Corridor(
            slices(scenario, grid, progress or (lambda _: None)), made_from=files_read(scenario)
        )
