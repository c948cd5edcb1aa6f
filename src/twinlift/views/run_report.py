"""Choose the report for some runs: a full page, an overlay, or only some plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinlift.errors import InputError
from twinlift.sim.records.record import Record
from twinlift.views import output
from twinlift.views.labels import labelled
from twinlift.views.page import Page
from twinlift.views.report import chosen, overlay, page
from twinlift.views.signals import Signals

_MOST_RUNS = 32


@dataclass(frozen=True)
class Report:
    """A notebook displays it as a page."""

    runs: Sequence[str]
    file: Path | None
    page: Page
    comparison: dict[str, Any] | None = None
    """Of sweeps: the figures of each group of runs, and their differences."""

    @property
    def summary(self) -> dict[str, object]:
        compared = {"comparison": self.comparison} if self.comparison else {}
        return {"file": self.file and str(self.file), "runs": list(self.runs), **compared}

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


def make_report(
    runs: Sequence[Record],
    out: str | Path | None,
    plots: Sequence[str],
    between: tuple[float, float] | None,
    labels: Sequence[str],
    force: bool,
) -> Report:
    if not 0 < len(runs) <= _MOST_RUNS:
        raise InputError(f"name from 1 to {_MOST_RUNS} runs, not {len(runs)}")
    flights = labelled(runs, labels)
    target = None if out is None else output.claim_picture(out, force)
    if plots or between or (target and target.suffix.lower() != ".html"):
        signals = {label: Signals(flight, between) for label, flight in flights.items()}
        charts = chosen(signals, plots)
        made = Page(", ".join(flights)).plots([charts])
        if target:
            output.save(charts, target, force)
    else:
        made = overlay(flights) if len(runs) > 1 else page(*runs)
        if target:
            made.save(target, force)
    return Report(list(flights), target, made)
