"""`twinlift gradient`."""

import warnings
from collections.abc import Mapping
from typing import Any

from twinlift.api.gradient import gradient
from twinlift.cli.options import AsJson, ScenarioName, Settings, defaults_of, scenario_from
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.cli.trim import Climb, Speed
from twinlift.units import display

_DEFAULTS = defaults_of(gradient)


def command(
    scenario: ScenarioName,
    /,
    *,
    metric: str,
    key: tuple[str, ...] = (),
    speed: Speed = None,
    climb: Climb = _DEFAULTS["climb"],
    settings: Settings = (),
    as_json: AsJson = False,
) -> None:
    """Differentiate a metric of the flight with respect to some keys.

    Args:
        metric: A figure of a run's summary or of a sweep's rows, final.SIGNAL, or one of a
            trim, such as trim.power.
        key: A key that holds one number. Repeatable. A * stands for each part of a kind.
    """
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Differentiating"), warnings.catch_warnings(action="ignore"):
        summary = gradient(loaded, metric, key, speed=speed, climb=climb).summary
    show(summary, lambda: _describe(summary), as_json)


def _describe(summary: Mapping[str, Any]) -> str:
    value, unit = summary["value"], summary["unit"]
    rows = [["Key", "Value", "Derivative", "Change for +1%", "Method"]]
    for name, key in summary["keys"].items():
        slope = summary["gradient"][name]
        per = f"{unit} per {key['unit']}".strip() if key["unit"] else unit
        share = slope * key["value"] / abs(value) if value and key["value"] else None
        change = "" if share is None else f"{share:+.3g}%"
        rows.append(
            [name, display(key["value"], key["unit"]), f"{slope:.6g} {per}", change, key["method"]]
        )
    notes = [f"Notice: {notice}." for notice in summary["notices"]]
    return "\n".join([f"{summary['metric']} is {display(value, unit)}.", *aligned(rows), *notes])
