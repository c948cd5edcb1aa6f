"""Find the conversion from hover to cruise that takes the least energy or time."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from twinlift import files
from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, load
from twinlift.assembly import CommandRole
from twinlift.scenario.writing import claim_beside, files_read, to_toml
from twinlift.schema import read_options
from twinlift.sim.flying import Progress
from twinlift.studies.conversion.study import BEGINS, Planned, Settings, plan_conversion

if TYPE_CHECKING:
    from twinlift.views.chart import Plot


@dataclass(frozen=True)
class Conversion(Planned, Plottable):
    """`scenario` is the given one, with the path as its controller's schedule."""

    def charts(self) -> "Plot":
        from twinlift.views.chart import Chart, Series
        from twinlift.views.scales import in_shown_units

        path, vehicle = self.path, self.scenario.vehicle
        tilt = vehicle.commands_with(CommandRole.TILT)[0]
        shown = {
            "Airspeed": ("m/s", path.airspeed, "velocity.north"),
            "Tilt": ("rad", path.commands[tilt], tilt),
            "Pitch": ("rad", path.pitch, "euler.pitch"),
            "Rate of descent": ("m/s", -path.climb, "velocity.down"),
            "Power": ("W", path.power, "power"),
        }
        charts = []
        for title, (unit, planned, signal) in shown.items():
            series = [Series("predicted", path.time, planned, "points")]
            for name, flight in self.trials.items():
                if signal in flight:
                    series.append(Series(name, flight["time"] - BEGINS, flight[signal]))
            if planned.any():
                charts.append(in_shown_units(Chart(title, "Time (s)", unit, series)))
        return charts


def conversion(
    scenario: Source,
    minimize: str = "energy",
    *,
    speed: float | str | None = None,
    max_height_loss: float | str | None = None,
    max_height_gain: float | str | None = None,
    stall_margin: str = "2 deg",
    max_power: float | str | None = None,
    max_pitch: str | None = None,
    max_acceleration: float | str | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Conversion:
    """Plan the path of tilt, pitch and thrust by collocation, and fly it closed loop.

    `minimize` is `energy` or `time`. The scenario is written to `out` only if its flights succeed,
    and the flown conversion keeps each `max_` limit that is given.
    """
    scenario = load(scenario)
    limits = max_height_loss, max_height_gain, stall_margin, max_power, max_pitch, max_acceleration
    given = zip(Settings.model_fields, (minimize, speed, *limits), strict=True)
    settings = read_options(Settings, dict(given))
    if out is not None:
        claim_beside(scenario, out, force)
    with scenario.naming_files():
        found = plan_conversion(scenario, settings, progress or (lambda _: None))
    found.summary["file"] = None
    if out is not None and found.summary["success"]:
        heading = f"{scenario.name}, with the conversion of least {settings.minimize}."
        found.summary["file"] = str(files.write_text(out, to_toml(found.scenario, heading), force))
    return Conversion(**vars(found), made_from=files_read(scenario))
