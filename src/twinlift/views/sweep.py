"""The text summary of a sweep, in the same words on screen and on its page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from twinlift.kernel import Array
from twinlift.views.scales import Scale
from twinlift.views.sweep_sample import metric_scale, noise_floors, varying

_SPREAD = {"min": "Least", "p05": "5%", "median": "Median", "p95": "95%", "max": "Greatest"}
_MOST_METRICS = 4


def success(summary: Mapping[str, Any]) -> str:
    if summary["success_rate"] is None:
        return "no sample was valid"
    digits = max(1, len(str(summary["runs"])) - 2)
    rate, low, high = (
        f"{x:.{digits}%}" for x in (summary["success_rate"], *summary["success_interval"])
    )
    did = "succeeded" if summary["judged"] else "completed"
    if invalid := summary["outcomes"].get("invalid"):
        successes, valid = summary["successes"], summary["runs"] - invalid
        return (
            f"{invalid:,} invalid and not flown; {successes:,} of the other {valid:,} {did} "
            f"(95% confidence: {low} to {high})"
        )
    return f"{rate} {did} (95% confidence: {low} to {high})"


def notices(summary: Mapping[str, Any]) -> dict[str, int]:
    """The number of runs that had each notice, or an aborted conversion."""
    aborted = summary["aborted_conversions"]
    first = {"aborted conversion: it gave up, and went back to hover": aborted} if aborted else {}
    return first | (summary["notices"] or {})


def spreads(summary: Mapping[str, Any], units: Mapping[str, str]) -> list[list[str]]:
    """A heading row, and a row for each metric that tells of the flights."""
    floors = noise_floors(summary, units)

    def cell(name: str, value: float) -> str:
        low, high = (summary["metrics"][name][end] for end in ("min", "max"))
        # Enough digits to tell the least from the greatest.
        alike = math.log10(max(-low, high) / (high - low)) if high - low > floors[name] else 0
        scale = metric_scale(summary, units, name)
        return scale.text(value * (abs(value) > floors[name]), max(3, int(alike) + 2))

    rows = [
        [name, *(cell(name, figures[part]) for part in _SPREAD)]
        for name, figures in summary["metrics"].items()
        if not name.endswith(".fit_error") and (figures["max"] or not name.startswith("notice."))
    ]
    return [["Of completed runs", *_SPREAD.values()], *rows]


def listed(
    summary: Mapping[str, Any],
    columns: Mapping[str, Array],
    units: Mapping[str, str],
    varied: Sequence[str],
) -> list[list[str]]:
    """A heading row and a row for each run, with the first metrics in which they differ."""
    differing = [name for name in varying(summary, units) if not name.startswith("final.")]
    counted = [name for name in ("notices", "aborted_conversions") if summary[name]]
    failed = ["failure"] if summary["failures"] else []
    names = ["run", *varied, "outcome", *failed, *counted, *differing[:_MOST_METRICS]]
    scales = {name: metric_scale(summary, units, name) for name in differing}
    scales = {name: Scale.of(name, units[name], 0) for name in names} | scales
    cells = [list(map(scales[name].text, columns[name])) for name in names]
    return [names, *map(list, zip(*cells, strict=True))]
