"""Compute power, endurance and range against airspeed, and the limits of flight."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, load
from twinlift.scenario.writing import files_read
from twinlift.schema import read_options
from twinlift.sim.flying import Progress
from twinlift.studies.performance import Figures, Settings, figures

if TYPE_CHECKING:
    from twinlift.views.chart import Plot

_CURVES = ("power", "endurance", "range", "pitch", "tilt", "commands")


@dataclass(frozen=True)
class Performance(Figures, Plottable):
    @property
    def speeds(self) -> list[float]:
        return [point.speed for point in self.points]

    @property
    def power(self) -> list[float | None]:
        return [point.power for point in self.points]

    @property
    def summary(self) -> dict[str, Any]:
        """The lists have one entry for each of `speeds`. A figure that is not known is None."""
        whole = asdict(self)
        points, _ = whole.pop("points"), whole.pop("made_from")
        curves = {name: [point[name] for point in points] for name in _CURVES}
        return {"speeds": self.speeds, **curves, **whole}

    def charts(self) -> "Plot":
        from twinlift.views.chart import Chart, Rule, Series

        summary, airspeed = self.summary, "Airspeed (m/s)"

        def curve(name: str, scale: float) -> list[Series]:
            values = np.array(summary[name], float) * scale
            return [Series(name, self.speeds, values)] if np.isfinite(values).any() else []

        best = {"endurance": self.best_endurance, "range": self.best_range}
        rules = {n: [Rule("x", at.speed, f"best {n}")] if at else [] for n, at in best.items()}
        power = f"{self.power_kind} power".capitalize()
        angles = [*curve("pitch", np.degrees(1)), *curve("tilt", np.degrees(1))]
        charts = [
            Chart(power, airspeed, "W", curve("power", 1), rules["endurance"]),
            Chart("Endurance", airspeed, "min", curve("endurance", 1 / 60), rules["endurance"]),
            Chart("Range", airspeed, "km", curve("range", 1e-3), rules["range"]),
        ]
        return [*(c for c in charts if c.series), Chart("Trim", airspeed, "deg", angles)]


def performance(
    scenario: Source,
    max_speed: float | str | None = None,
    speed_step: float | str | None = None,
    max_pitch: str = "20 deg",
    *,
    progress: Progress | None = None,
) -> Performance:
    """Find the cheapest level flight in calm air at each airspeed, by default up to the top speed.

    If the vehicle trims at no speed, a `TwinliftError` says what cannot be balanced.
    """
    scenario = load(scenario)
    given = {"max_speed": max_speed, "speed_step": speed_step, "max_pitch": max_pitch}
    settings = read_options(Settings, given)
    with scenario.naming_files():
        found = figures(scenario, settings, progress or (lambda _: None))
    return Performance(**vars(found), made_from=files_read(scenario))
