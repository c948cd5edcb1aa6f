"""Summarise a comparison, with notes on anything that could make its figures misleading."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from twinlift.studies.compare.fitting import Fit
from twinlift.studies.compare.overlay import Overlay, Pair
from twinlift.studies.compare.trace import PHASE

_MIN_OVERLAP, _REVERSED, _FREQUENCY_TOLERANCE, _MAX_LISTED = 0.8, -0.7, 0.005, 3
_LACKS = "a wind, a delay or a sensor's bias"
_LACKS_ON_BENCH = "battery.load, a motor's pulse_range or a rotor's lag"


def summary_of(
    name: str,
    overlays: Sequence[Overlay],
    endings: Sequence[Mapping[str, Any]],
    units: Mapping[str, str],
    fit: Fit | None,
    before: Sequence[Mapping[str, float]],
) -> dict[str, Any]:
    """`endings` are the summaries of the flights, and `before` each log's errors before a fit."""
    notes = [
        f"{overlay.case.origin.path.name}: {note}"
        for overlay, ending in zip(overlays, endings, strict=True)
        for note in _notes(overlay, ending)
    ]
    outcomes = [ending["outcome"] for ending in endings if ending["outcome"] != "completed"]
    return {
        "scenario": name,
        "outcome": outcomes[0] if outcomes else "completed",
        "logs": [_log(o, units, before[i] if fit else None) for i, o in enumerate(overlays)],
        "fit": fit and _fit(fit),
        "notes": [*(_fit_notes(fit) if fit else ()), *notes],
    }


def _log(
    overlay: Overlay, units: Mapping[str, str], before: Mapping[str, float] | None
) -> dict[str, Any]:
    case, origin = overlay.case, overlay.case.origin
    fitted = [] if before is None else overlay.evidence
    return {
        "file": str(origin.path),
        "format": origin.kind,
        "rows": origin.rows,
        "compared": int(overlay.inside.sum()),
        "offset": float(overlay.offset),
        "frequency": case.frequency,
        "replayed": list(origin.replayed),
        "unused": list(origin.unused),
        "signals": {
            name: {"column": origin.headings[name], "unit": units[name], **pair.summary}
            | {"fitted": name in fitted, "rms_error_before": (before or {}).get(name)}
            for name, pair in overlay.pairs.items()
        },
    }


def _notes(overlay: Overlay, ending: Mapping[str, Any]) -> Iterator[str]:
    yield from overlay.case.origin.notes
    if ending["outcome"] != "completed":
        yield f"The flight {ending['outcome']}. {ending['cause']}"
    for notice in ending["notices"]:
        yield f"{notice['key']}: {notice['message']}."
    if overlay.warning:
        yield f"{overlay.warning}, so the clocks may not be aligned. Set them with --offset."
    if (share := overlay.inside.mean()) < _MIN_OVERLAP:
        yield f"Only {share:.0%} of it is within the run. Check run.duration, and its unit of time."
    for name, pair in overlay.pairs.items():
        if _reversed(pair):
            column = "COLUMN" if overlay.case.origin.kind == "table" else name
            yield f"{name} is opposite to its column. To reverse that, --map {name}=-{column}."
    if measured := overlay.case.frequency:
        flown = np.ptp(overlay.run.values[PHASE]) / (math.tau * np.ptp(overlay.run.time))
        if abs(flown / measured - 1) > _FREQUENCY_TOLERANCE:
            yield f"Its wings beat at {measured:.4g} Hz, and those of the run at {flown:.4g} Hz."


def _reversed(pair: Pair) -> bool:
    """Judged about zero, since alignment may have matched a step up with a step down."""
    measured, simulated = pair.values()
    sizes = np.linalg.norm(measured) * np.linalg.norm(simulated)
    opposed = pair.summary["peak"] > 1e-10 and measured @ simulated < _REVERSED * sizes
    return bool(opposed or (pair.summary["correlation"] or 0) < _REVERSED)


def _fit(fit: Fit) -> dict[str, Any]:
    found, errors = fit.uncertainty, fit.errors
    return {
        "converged": fit.converged,
        "fitted": fit.informative,
        "explains": fit.explains,
        "patterns": [
            {"file": r.file, "signal": r.signal, "systematic_error": r.systematic, "share": r.share}
            for r in fit.patterned
        ],
        "parameters": {
            p.name: {"value": value, "error": errors[p.name], "start": p.value, "unit": p.unit}
            for p, value in zip(fit.parameters, fit.values.tolist(), strict=True)
        },
        "unseen": [p.name for p in fit.parameters if p.name in found.unidentifiable],
        "confused": [{"keys": pair, "correlation": r} for *pair, r in found.correlated],
    }


def _fit_notes(fit: Fit) -> Iterator[str]:
    if not fit.informative:
        yield (
            "Nothing was fitted: the model does not explain the log any better than a constant "
            "does. Check that the log holds more than noise, and that the scenario repeats it."
        )
    elif not fit.explains:
        worst = fit.patterned[:_MAX_LISTED]
        where = ", ".join(
            f"{r.share:.1%} of the variation of {r.signal} in {r.file}" for r in worst
        )
        on_bench = all(r.signal.startswith(("rotors.", "battery.")) for r in worst)
        yield (
            f"The model does not explain the log. Its residuals are not noise: they hold a pattern "
            f"as large as {where}. The values may be far off, and get no standard error. Add or "
            f"fit what the scenario lacks, such as {_LACKS_ON_BENCH if on_bench else _LACKS}."
        )
    if not fit.converged:
        yield "The fit did not converge. Start from other values, or fit fewer keys."
    found = fit.uncertainty
    paired = {name for *pair, _ in found.correlated for name in pair}
    for first, second, correlation in found.correlated:
        yield (
            f"The data cannot tell {first} from {second} (correlation {correlation:+.3f}). "
            "Fix one, or add a log in which they act differently."
        )
    if keys := ", ".join(found.at_limit):
        yield f"The fit ended at the edge of what can be flown, in {keys}. Fix such a key by hand."
    for p in fit.parameters:
        if p.name in found.unidentifiable:
            yield f"The data cannot see {p.name}: it hardly changes any signal that was measured."
        elif found.errors[p.name] is None and p.name not in paired:
            yield f"The data cannot tell {p.name} from the other unknowns together. Fit fewer keys."
