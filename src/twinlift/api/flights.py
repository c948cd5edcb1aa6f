"""Fly a scenario, and save or open its record."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from twinlift.api.scenarios import Source, engine_of, load
from twinlift.errors import texts
from twinlift.scenario.document import built_ins
from twinlift.scenario.scenario import Scenario
from twinlift.sim.external import External, Function
from twinlift.sim.flying import Progress
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.records import exports
from twinlift.sim.records.copies import with_present_files
from twinlift.sim.records.record import REPORT, Record
from twinlift.studies.flight import claim_run_folder, record_flight

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Flight(Record):
    """A flown scenario. `flight["position.down"]` is a NumPy array, in SI."""

    def save(self, folder: str | Path, *, report: bool = True, force: bool = False) -> Path:
        from twinlift.sim.records import storage

        with claim_run_folder(folder, force) as held:
            assert held
            storage.save(self, held)
            self.folder = held.path
            if not self.copies and held.path.resolve() == self.home.resolve():
                vars(self).update(vars(storage.read(folder)))
            if report:
                _write_report(self, held.path)
        return held.path

    def plot(
        self,
        *names: str,
        between: tuple[float, float] | None = None,
        out: str | Path | None = None,
        force: bool = False,
    ) -> "Figure":
        """Return a Plotly figure. With `out`, also save it as .svg, .pdf, .png or .html.

        Each name selects a plot of the report (`height`, `track`, `wingbeat`) or some signals
        (`rate.y`, `rate`, `wings.*.stroke`). The default is all of the report's plots against time.
        """
        from twinlift.views.output import figure
        from twinlift.views.report import chosen
        from twinlift.views.signals import Signals

        charts = chosen({self.name: Signals(self, between)}, texts(names, "names"))
        return figure(charts, out, force, self.made_from)

    def _repr_html_(self) -> str:
        from twinlift.views.report import page

        return page(self)._repr_html_()

    def to_csv(self, path: str | Path, *, force: bool = False) -> Path:
        return exports.to_csv(self, path, force)

    def to_mat(self, path: str | Path, *, force: bool = False) -> Path:
        return exports.to_mat(self, path, force)


def _write_report(flight: Flight, folder: Path) -> None:
    from twinlift.views.report import page

    page(flight).save(folder / REPORT, force=True)


def read(path: str | Path) -> Flight:
    """Open a saved run."""
    from twinlift.sim.records import storage

    return Flight(**vars(storage.read(path)))


def flight_of(run: Flight | str | Path) -> Flight:
    return run if isinstance(run, Flight) else read(run)


def is_saved_run(source: object) -> TypeGuard[str | Path]:
    from twinlift.sim.records.storage import is_record

    return isinstance(source, str | Path) and source not in built_ins() and is_record(source)


def simulate(
    scenario: Source,
    *,
    controller: Function | External | None = None,
    out: str | Path | None = None,
    report: bool = True,
    force: bool = False,
    diagnose: bool = True,
    progress: Progress | None = None,
) -> Flight:
    """Fly a scenario. With `out`, the log and the `report` are written to that folder.

    A function `controller(measured, wanted)` that returns commands replaces the scenario's own.
    A crash, divergence or Ctrl-C ends the flight and keeps its log; see `summary["outcome"]`.
    Without `diagnose`, no cause of a failure is looked for, which saves some more flights.
    """
    external = External(controller) if callable(controller) else controller
    plan = recorded_plan(load(scenario), external)
    with claim_run_folder(out, force) as folder:
        return as_flight(record_flight(plan, folder, progress, diagnosed=diagnose), report)


def recorded_plan(scenario: Scenario, external: External | None) -> Plan:
    scenario = with_present_files(scenario)
    return plan_of(scenario, engine_of(scenario), external=external, recorded=True)


def as_flight(record: Record, report: bool) -> Flight:
    """Wrap a record that was just flown. If it has a folder, the report is written there."""
    flight = Flight(**vars(record))
    if flight.folder and report:
        _write_report(flight, flight.folder)
    if flight.folder and flight.about["files"]:
        flight.known_vehicle = flight.vehicle
        flight.known_scenario = None  # From now on its scenario reads the record's own copies.
    return flight
