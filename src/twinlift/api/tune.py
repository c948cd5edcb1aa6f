"""Optimise a controller's gains."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twinlift.api.scenarios import Source, load
from twinlift.errors import by_text, texts
from twinlift.sim.flying import Progress
from twinlift.studies.tuning import Tuning, tune_gains


def tune(
    scenario: Source,
    *,
    gains: Sequence[str] = (),
    vary: Mapping[str, Any] | None = None,
    runs: int = 16,
    gain_margin: float = 6.0,
    phase_margin: str | float = "40 deg",
    evaluations: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Tuning:
    """Minimise the tracking error over `runs` perturbed flights, subject to stability margins.

    `gains` are keys or patterns, such as `"control.horizontal.*_p"`; `vary` is as for `sweep`;
    `gain_margin` is in dB. The summary tests the result on the same number of new flights.
    """
    return tune_gains(
        load(scenario),
        texts(gains, "--gain"),
        by_text(vary, "--vary"),
        runs,
        gain_margin,
        phase_margin,
        evaluations,
        out,
        force,
        progress,
    )
