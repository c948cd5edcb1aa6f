"""`twinlift performance`."""

from twinlift.api.performance import Performance, performance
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
from twinlift.cli.output import ProgressBar, aligned, degrees, show
from twinlift.studies.envelope import MAX_ALTITUDE, MAX_SPEED
from twinlift.studies.performance import Cruise
from twinlift.units import display, display_large

_DEFAULTS = defaults_of(performance)


def command(
    scenario: ScenarioName,
    /,
    *,
    max_speed: str | None = None,
    speed_step: str | None = None,
    max_pitch: str = _DEFAULTS["max_pitch"],
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Compute power, endurance and range against airspeed, climb rate and ceiling.

    Args:
        max_speed: The highest airspeed to list; a bare number is in m/s. By default, the top speed.
        speed_step: The step between airspeeds. By default, a round one that suits the vehicle.
        max_pitch: The vehicle does not pitch beyond this only to save power.
    """
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Trimming") as progress:
        grid = (max_speed, speed_step, max_pitch)
        result = plotted(lambda: performance(loaded, *grid, progress=progress), loaded, plot, force)
    show(result.summary, lambda: _describe(result), as_json)


def _cells(flight: Cruise) -> dict[str, str]:
    """The figures that are known, by their headings."""
    cells = {"airspeed": display(flight.speed, "m/s", 4)}
    if flight.power is not None:
        cells["power"] = display_large(flight.power, "W")
    if flight.endurance is not None and flight.range is not None:
        cells["endurance"] = display(flight.endurance / 60, "min", 3)
        cells["range"] = display(flight.range / 1e3, "km", 3)
    for name, angle in (("pitch", flight.pitch), ("tilt", flight.tilt)):
        if angle is not None:
            cells[name] = degrees(angle)
    return cells


def _limit(value: float | None, unit: str, most: float) -> str:
    return f"over {most:,g} {unit}" if value is None else display(value, unit, 3)


def _describe(result: Performance) -> str:
    rows = [_cells(point) for point in result.points]
    lines = (
        [*aligned([list(rows[0]), *(list(row.values()) for row in rows)], ""), ""] if rows else []
    )
    best = {"Best endurance": result.best_endurance, "Best range": result.best_range}
    limits = {
        name: ", ".join(text for key, text in _cells(at).items() if key not in ("pitch", "tilt"))
        for name, at in best.items()
        if at
    }
    if result.min_speed:
        limits["Least speed"] = f"{display(result.min_speed, 'm/s', 3)}; it cannot hover"
    limits["Top speed"] = _limit(result.top_speed, "m/s", MAX_SPEED)
    limits["Climb rate"] = _limit(result.climb_rate, "m/s", MAX_SPEED)
    if result.climb_speed:
        limits["Climb rate"] += f", at {display(result.climb_speed, 'm/s', 3)} forward"
    limits["Ceiling"] = _limit(result.ceiling, "m", MAX_ALTITUDE)
    if not result.min_speed:
        limits["Vertical climb"] = _limit(result.vertical_climb_rate, "m/s", MAX_SPEED)
        limits["Hover ceiling"] = _limit(result.hover_ceiling, "m", MAX_ALTITUDE)
    if result.missing_keys and result.ceiling is None:  # Such a thrust ignores the air's density.
        limits |= {name: "not known" for name in limits if "ceiling" in name.lower()}
    lines += aligned(limits.items(), "")
    if result.missing_keys:
        lines.append(f"The power is not known without {', '.join(result.missing_keys)}.")
    elif result.power_kind == "shaft":
        lines.append("The power is that at the shafts. Endurance needs motors and a battery.")
    return "\n".join(lines)
