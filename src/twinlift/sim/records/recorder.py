"""Write a flight to its folder as it flies: first to a journal, and at the end to Parquet."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from twinlift import files
from twinlift.kernel.block import Ending
from twinlift.scenario.document import FLOWN
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import flown_toml
from twinlift.sim.flying import Flyer
from twinlift.sim.log import Log
from twinlift.sim.records import storage
from twinlift.sim.records.copies import Copies
from twinlift.sim.records.folder import JOURNAL, LOG, SUMMARY, Folder
from twinlift.sim.records.journal import JournalWriter
from twinlift.sim.verdict.events import rounded


class Recorder:
    """If the disk fails or fills up, a record that was being replaced is brought back."""

    def __init__(
        self,
        folder: Folder,
        scenario: Scenario,
        units: Mapping[str, str],
        rows: int,
        about: Mapping[str, Any],
        copies: Copies,
    ) -> None:
        self._folder, self._units, self._about = folder, units, about
        self._journal = JournalWriter(folder.path / JOURNAL, {"about": about, "units": dict(units)})
        self.log = Log(len(units), rows, self._journal.add)
        self._flown = flown_toml(scenario, about)
        self._replacing = False
        folder.hold(copies)

    def checkpoint(self, flyer: Flyer) -> None:
        if not self._journal.due:
            return
        summary = self._if_cut_off(flyer)
        if self._journal.begun:
            self._journal.append(summary)
        else:
            self._journal.begin(self._placing(), summary)
            if not flyer.plan.external:  # A board cannot wait for the disk.
                self._journal.wait()

    def _if_cut_off(self, flyer: Flyer) -> dict[str, Any]:
        """The summary of a record that ends with the last row that was logged."""
        time = float(self.log.last_row[list(self._units).index("time")])
        cause = (
            f"The record is cut off at {time:.6g} s. "
            "Its process was killed or lost its power or disk, or is still flying."
        )
        summary = flyer.summary(Ending("interrupted", cause), self.log.last_row)
        length = {"duration": rounded(time), "steps": round(time / summary["step"])}
        return summary | length | {"cut_off": True}

    @contextmanager
    def _placing(self) -> Iterator[Path]:
        with self._folder.new_head(JOURNAL, beside=(LOG, SUMMARY, FLOWN)) as draft:
            yield draft
        self._replacing = True
        files.write_text(self._folder.path / FLOWN, self._flown, force=True)

    def finish(self, summary: dict[str, Any]) -> None:
        if not self._journal.begun:
            self._journal.begin(self._placing(), summary)
        journal, folder = self._journal.finish(summary), self._folder
        with files.replacing(folder.path / LOG) as draft:
            storage.write_log(draft, self._units, journal.groups(), self._about, summary)
        self._replacing = False
        files.sync(folder.path)
        journal.path.unlink()
        folder.remove_report()
        folder.tidy(self._about["files"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        self._journal.close()
        del self.log  # Its buffer is large, and the report is still to be made.
        if isinstance(error, OSError) and self._replacing:
            self._folder.restore([JOURNAL, FLOWN])
