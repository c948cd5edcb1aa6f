"""`twinlift identify`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twinlift.api.identify import identify
from twinlift.cli.options import (
    AsJson,
    Force,
    PlotFile,
    ScenarioName,
    Settings,
    plotted,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.errors import command_line


def command(
    scenario: ScenarioName,
    /,
    *,
    out: Path,
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the cycle-averaged twin of a flapper.

    Args:
        out: The scenario file to write.
    """
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Identifying"):
        summary = plotted(lambda: identify(loaded, out, force=force), loaded, plot, force).summary
    show(summary, lambda: _describe(summary), as_json)


def _describe(summary: Mapping[str, Any]) -> str:
    modes = [
        ", ".join(f"{real:.3g} ± {turn:.3g}i" if turn else f"{real:.3g}" for real, turn in found)
        for found in summary["unstable_modes"].values()
    ]
    sides = [
        ("", "resolved", "twin"),
        ("Hover frequency", *(f"{f:.3f} Hz" for f in summary["hover_frequency"].values())),
        ("Unstable modes, 1/s", *(text or "none" for text in modes)),
    ]
    errors = [(axis, f"{error:.1%}") for axis, error in summary["load_errors"].items()]
    return "\n".join(
        [
            f"Lift is {summary['lift_per_hz2']:.4g} N/Hz² times the frequency squared, "
            f"to within {summary['lift_error']:.1%}.",
            *aligned(sides),
            "The twin's RMS error on beats that it was not fitted to, over each load's RMS change:",
            *aligned(errors),
            f"Wrote {summary['file']}. Fly it with: {command_line('run', summary['file'])}",
        ]
    )
