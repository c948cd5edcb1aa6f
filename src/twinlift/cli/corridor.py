"""`twinlift corridor`."""

from twinlift.api.corridor import Corridor, corridor
from twinlift.cli.options import (
    AsJson,
    Force,
    PlotFile,
    ScenarioName,
    Settings,
    defaults_of,
    plotted,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, cell, degrees, show
from twinlift.studies.corridor import Slice

_DEFAULTS = defaults_of(corridor)


def command(
    scenario: ScenarioName,
    /,
    *,
    max_speed: str | None = None,
    speed_step: str | None = None,
    tilt_step: str = _DEFAULTS["tilt_step"],
    max_pitch: str = _DEFAULTS["max_pitch"],
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Find the rotor tilts at which the vehicle can trim, at each airspeed.

    Args:
        max_speed: The highest airspeed; a bare number is in m/s. By default 25, or more
            for a fast aircraft.
        speed_step: The step between airspeeds. By default 1, or more for a fast aircraft.
        tilt_step: The step between tilt angles.
        max_pitch: Leave out any trim whose pitch angle is larger than this.
    """
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Trimming") as progress:
        grid = (max_speed, speed_step, tilt_step, max_pitch)
        result = plotted(lambda: corridor(loaded, *grid, progress=progress), loaded, plot, force)
    show(result.summary, lambda: _describe(result), as_json)
    return 0 if result.succeeded else 1


def _describe(result: Corridor) -> str:
    heads = ("airspeed", "tilts that trim", "bounded by", "tilt flown", "pitch", "power")
    return "\n".join(aligned([heads, *map(_row, result.slices)], indent=""))


def _row(piece: Slice) -> tuple[str, ...]:
    speed, points, flown = f"{piece.speed:g} m/s", piece.points, piece.flown
    tilts = f"{degrees(points[0].tilt)} to {degrees(points[-1].tilt)}" if points else "none"
    bounds = ", ".join(filter(None, piece.bounds if points else piece.bounds[:1]))
    if not flown:
        return speed, tilts, bounds, "-", "-", "-"
    power = cell(flown.power, "{:,.0f} W")
    return speed, tilts, bounds, degrees(flown.tilt), degrees(flown.pitch), power
