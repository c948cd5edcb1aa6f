"""`twinlift tune`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twinlift.api.tune import tune
from twinlift.cli.options import AsJson, Force, ScenarioName, Settings, defaults_of, scenario_from
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.cli.sweep import Vary, specs
from twinlift.units import display

_DEFAULTS = defaults_of(tune)
_MARGINS = {
    "gain_db": ("gain margin, up", "dB"),
    "gain_reduction_db": ("gain margin, down", "dB"),
    "phase": ("phase margin", "rad"),
}


def command(
    scenario: ScenarioName,
    /,
    *,
    out: Path,
    gain: tuple[str, ...] = (),
    vary: Vary = (),
    runs: int = _DEFAULTS["runs"],
    gain_margin: float = _DEFAULTS["gain_margin"],
    phase_margin: str = _DEFAULTS["phase_margin"],
    evaluations: int | None = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Optimise the controller's gains, subject to stability margins.

    Args:
        out: The scenario file to write.
        gain: A key to tune, or a pattern with a *. Repeatable. The default is every feedback gain.
        runs: The number of perturbed flights in the search. The same number of others test the
            result.
        gain_margin: The minimum gain margin in dB, for both an increase and a decrease of gain.
        phase_margin: The minimum phase margin, with its unit.
        evaluations: The maximum number of sets of gains to try. The default is about 12 for each
            gain.
    """
    with ProgressBar("Tuning") as progress:
        summary = tune(
            scenario_from(scenario, settings),
            gains=gain,
            vary=specs(vary),
            runs=runs,
            gain_margin=gain_margin,
            phase_margin=phase_margin,
            evaluations=evaluations,
            out=out,
            force=force,
            progress=progress,
        ).summary
    show(summary, lambda: describe(summary), as_json)


def describe(summary: Mapping[str, Any]) -> str:
    def shown(value: float | None, unit: str) -> str:
        return "none" if value is None else display(value, unit)

    sides = [summary["before"], summary["after"]]
    rows = [["", "Before", "After"]]
    for key, gain in summary["gains"].items():
        rows.append([key, *(shown(gain[side], gain["unit"]) for side in ("before", "after"))])
    for axis in sides[0]["margins"]:
        for name, (margin, unit) in _MARGINS.items():
            label = f"{axis.capitalize()} {margin}"
            rows.append([label, *(shown(side["margins"][axis][name], unit) for side in sides)])
    for count, word in {"successes": "succeeded", "completed": "completed"}.items():
        rows.append([f"Unseen flights that {word}", *(f"{s[count]} of {s['runs']}" for s in sides)])
    for error in ("tracking", "reference"):
        rows.append([f"Their {error} error", *(shown(s[f"{error}_error"], "m") for s in sides)])
    return "\n".join([*aligned(rows, indent=""), f"Wrote {summary['file']}"])
