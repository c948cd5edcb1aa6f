"""`twinlift conversion`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from twinlift.api.conversion import conversion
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
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.studies.conversion.collocation import Goal
from twinlift.studies.conversion.study import FLOWN_LIMITS
from twinlift.units import display

_DEFAULTS = defaults_of(conversion)
_FIGURES = {"time": "s", "distance": "m", "energy": "J"}
_FIGURES |= {figure: unit for figure, (_, unit) in FLOWN_LIMITS.items()}


def command(
    scenario: ScenarioName,
    /,
    *,
    minimize: Goal = _DEFAULTS["minimize"],
    speed: str | None = None,
    max_height_loss: str | None = None,
    max_height_gain: str | None = None,
    stall_margin: str = _DEFAULTS["stall_margin"],
    max_power: str | None = None,
    max_pitch: str | None = None,
    max_acceleration: str | None = None,
    out: Path | None = None,
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Find the conversion from hover to cruise that takes the least energy or time, and fly it.

    Args:
        speed: The airspeed at its end. By default, that of the mission's first cruise.
        max_height_loss: How far it may sink. By default, 4% of the speed squared over 2 g.
        max_height_gain: How far it may rise, with the same default.
        stall_margin: How far the angle of attack stays below the greatest that the controller uses.
        max_power: A limit on the power of all the drives.
        max_pitch: A limit on the pitch angle, either way. By default, 20 deg.
        max_acceleration: A limit on the forward acceleration, beside that from control.max_lean.
        out: The scenario file to write, with the path as the controller's schedule.
    """
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Planning the conversion") as progress:
        summary = plotted(
            lambda: conversion(
                loaded,
                minimize,
                speed=speed,
                max_height_loss=max_height_loss,
                max_height_gain=max_height_gain,
                stall_margin=stall_margin,
                max_power=max_power,
                max_pitch=max_pitch,
                max_acceleration=max_acceleration,
                out=out,
                force=force,
                progress=progress,
            ),
            loaded,
            plot,
            force,
        ).summary
    show(summary, lambda: "\n".join(_lines(summary)), as_json)
    return 0 if summary["success"] else 1


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    def row(label: str, name: str, unit: str) -> list[str]:
        values = (summary[side].get(name) for side in ("predicted", "optimal", "default"))
        return [label, *("-" if v is None else display(round(v, 3), unit) for v in values)]

    speed, distance = display(summary["speed"], "m/s"), display(summary["common_distance"], "m", 3)
    yield f"The conversion of least {summary['minimize']}, from hover to {speed} in calm air:"
    rows = [row(name.replace("_", " "), name, unit) for name, unit in _FIGURES.items()]
    rows.append(row(f"energy over {distance}", "energy_over_common_distance", "J"))
    yield from aligned([["", "Predicted", "Flown", "Default"], *rows])
    if summary["binding"]:
        yield f"It reaches the limits on: {', '.join(summary['binding'])}."
    for name in () if summary["failures"] else summary["exceeded"]:
        yield f"As flown, the {name.replace('_', ' ')} is past the limit that the plan keeps."
    yield from (f"The flown conversion fails: {message}." for message in summary["failures"])
    yield from (f"As flown: {message}" for message in summary["optimal"]["events"])
    if (mission := summary["mission"])["success"]:
        yield "The scenario's own mission succeeds with it."
    else:
        yield f"The scenario's own mission fails with it. {mission['failures'][0]['message']}"
    if summary["file"]:
        yield f"Wrote {summary['file']}"
    elif summary["failures"]:
        yield "Try wider limits, or a lower --max-acceleration."
    elif not summary["success"]:
        yield "Try a lower --max-acceleration or --max-pitch, which leaves more to the feedback."
