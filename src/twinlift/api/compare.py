"""Compare a run with measured logs, and fit parameters to them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinlift.api.flights import Flight, is_saved_run, read
from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, engine_of, load
from twinlift.errors import by_text, texts
from twinlift.schema import Quantity, Range
from twinlift.studies.compare.case import LogOptions
from twinlift.studies.compare.pipeline import (
    PAGE,
    ComparisonResult,
    LogComparison,
    claim_comparison_folder,
)
from twinlift.studies.compare.replay import ReplayRunner

if TYPE_CHECKING:
    from twinlift.views.chart import Plot
    from twinlift.views.comparison import SignalOverlay


class Comparison(ComparisonResult, Plottable):
    @cached_property
    def _signals(self) -> list["SignalOverlay"]:
        from twinlift.views.comparison import SignalOverlay

        return [
            SignalOverlay(about, name, pair.arrays, pair.averaged)
            for about, overlay in zip(self.summary["logs"], self.overlays, strict=True)
            for name, pair in overlay.pairs.items()
        ]

    def charts(self) -> "Plot":
        from twinlift.views.comparison import charts

        return charts(self._signals)

    def save(self, folder: str | Path, *, force: bool = False) -> Path:
        """Write the page, the summary and, after a fit, the fitted scenario."""
        with claim_comparison_folder(folder, bool(self.summary["fit"]), self.made_from, force):
            self._write(Path(folder), force)
        return Path(folder)

    def _write(self, folder: Path, force: bool) -> None:
        from twinlift.views.comparison import page

        self._write_data(folder, force)
        page(self.summary, self._signals).save(folder / PAGE, force)


def compare(
    run: Flight | Source,
    *logs: str | Path,
    columns: Mapping[str, str] | None = None,
    only: Iterable[str] = (),
    select: str | int | None = None,
    axes: str | None = None,
    fit: Iterable[str] | Mapping[str, Any] = (),
    offset: float | str | None = None,
    between: tuple[float | str, float | str] | None = None,
    replay: bool = True,
    redesign: bool = False,
    out: str | Path | None = None,
    force: bool = False,
) -> Comparison:
    """Compare a flight as it was flown, or a scenario flown with each log's own commands.

    `columns` maps signals to columns, as in `{"stand.force.z": "-Thrust, unit=gf"}`. `fit` lists
    keys, or maps them to starting values. `offset` is the log's time at the start of the run,
    and `between` picks rows by that clock. With `redesign`, derived gains follow the fitted keys.
    `only` limits the signals, as in `["rate.*"]`. `select` picks a motion capture's rigid body or a
    blackbox log's flight, and `axes` are a motion capture's north, east and down, as in `"x,z,-y"`.
    """
    run = read(run) if is_saved_run(run) else run
    times = Range("s").argument(between, "--between"), Quantity("s").argument(offset, "--offset")
    patterns, columns = texts(only, "--only"), by_text(columns, "--map")
    selected = None if select is None else str(select)
    options = LogOptions(columns, *times, replay, patterns, selected, axes)
    runner = ReplayRunner(engine_of, redesign, fitting=bool(fit))
    study = LogComparison(run if isinstance(run, Flight) else load(run), logs, options, fit, runner)
    with claim_comparison_folder(out, bool(study.parameters), study.inputs, force) as folder:
        result = Comparison(**vars(study.solve()))
        if folder:
            result._write(folder, force)
    return result
