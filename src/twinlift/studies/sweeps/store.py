"""A sweep's folder, which stays valid even if its process is killed.

While the sweep runs, `runs.parquet` is a folder with a file for each batch, which Parquet readers
take as one table. At the end these become one file of that name.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from twinlift import files
from twinlift.errors import InputError
from twinlift.sim.records.copies import Copies
from twinlift.sim.records.folder import BATCH, JOINED, RUNS, STUDY, SUMMARY, Folder, remove_table
from twinlift.sim.records.record import REPORT
from twinlift.studies.sweeps.stored import Stored
from twinlift.studies.sweeps.study import Study

_EARLIER = "runs-before-upgrade.parquet"
_GROUP_ROWS = 65_536
_TEXT_COLUMNS = ["failure", "outcome", "cause"]


def is_sweep(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source, STUDY).is_file()


def is_finished(folder: Path) -> bool:
    """The summary is the last thing written."""
    return (folder / SUMMARY).exists() and (folder / RUNS).is_file()


class Store:
    """A sweep in a folder whose lock is held."""

    stored: Stored

    def __init__(self, folder: Folder) -> None:
        self._locked, self.folder, self.path = folder, folder.path, folder.path / RUNS

    def claim(self, study: Study, force: bool) -> None:
        """Resume the folder's unfinished sweep if it is this study; otherwise start a new one."""
        new = Stored.of(study, self.folder, copies := Copies())
        if is_sweep(self.folder) and not force and not is_finished(self.folder):
            old = Stored.read(self.folder)
            if old.outdated:
                old = Stored.of(old.study, self.folder, Copies())
            if old.identity == new.identity:
                self.resume()
                return
            cause = "another sweep is unfinished here. Choose another folder, or pass --force"
            raise InputError(cause, file=self.folder)
        self._locked.claim((STUDY, SUMMARY, REPORT, RUNS), force)
        self._locked.hold(copies)
        with self._locked.new_head(STUDY, beside=(SUMMARY, JOINED, RUNS)) as draft:
            draft.write_text(new.text, encoding="utf-8")
        self.stored = new
        self._locked.tidy(copies.manifest)

    def resume(self) -> None:
        self.stored = Stored.read(self.folder)
        unjudged = any("success" not in schema.names for *_, schema in self._batches())
        if (self.stored.outdated or unjudged) and self.gaps():
            self._restart()
        self._locked.tidy(self.stored.written.about.get("files", {}))

    def _restart(self) -> None:
        """Start again, because one table must not mix rows from two versions of the code."""
        self.stored = Stored.of(self.stored.study, self.folder, copies := Copies())
        self._locked.hold(copies)
        with files.replacing(self.folder / STUDY) as draft:
            draft.write_text(self.stored.text, encoding="utf-8")
            if self.path.is_dir():
                earlier = self.path.rename(files.unused(self.folder / _EARLIER))
                logging.getLogger("twinlift").warning(
                    "note: another version of Twinlift or of a library began this sweep, so every "
                    "row is flown again. The earlier rows are kept in %s.",
                    earlier,
                )
        files.sync(self.folder)

    def add(self, rows: range, table: pa.Table) -> None:
        self.path.mkdir(exist_ok=True)
        with files.replacing(self.path / f"{rows.start:09}-{rows.stop:09}.parquet") as draft:
            pq.write_table(table, draft, use_dictionary=_TEXT_COLUMNS)

    def _batches(self) -> Iterator[tuple[range, Path, pa.Schema]]:
        """Yield the batches in order. Delete any that is damaged or that repeats a row."""
        reached = 0
        for path in sorted(self.path.glob("*.parquet")):
            if match := BATCH.fullmatch(path.name):
                rows = range(int(match[1]), int(match[2]))
                if rows.start >= reached and (schema := _schema(path)):
                    reached = rows.stop
                    yield rows, path, schema
                else:
                    path.unlink()

    def gaps(self) -> list[range]:
        """The rows that have not been flown yet."""
        if self.path.is_file() or (self.folder / JOINED).exists():
            return []
        ends = [0, *(end for rows, *_ in self._batches() for end in (rows.start, rows.stop))]
        gaps = map(range, ends[::2], [*ends[1::2], self.stored.written.design.runs])
        return [gap for gap in gaps if gap]

    def join(self) -> None:
        """Turn the batches into one file, in the order of the rows."""
        joined = self.folder / JOINED
        if self.path.is_file():
            return
        if not joined.exists():
            paths, schemas = [], {}
            for _, path, schema in self._batches():
                paths.append(path)
                schemas[tuple(schema.names)] = schema
            with files.replacing(joined) as draft:
                _concatenate(paths, pa.unify_schemas(list(schemas.values())), draft)
        files.sync(self.folder)
        remove_table(self.path)
        joined.replace(self.path)


def _schema(path: Path) -> pa.Schema | None:
    try:
        return pq.read_schema(path)
    except (pa.ArrowInvalid, OSError):
        return None


def _concatenate(paths: list[Path], schema: pa.Schema, target: Path) -> None:
    with pq.ParquetWriter(target, schema, use_dictionary=_TEXT_COLUMNS) as writer:
        group, rows = [schema.empty_table()], 0
        for path in paths:
            with pq.ParquetFile(path) as file:
                group.append(file.read(use_threads=False))
            rows += len(group[-1])
            if rows >= _GROUP_ROWS or path is paths[-1]:
                writer.write_table(pa.concat_tables(group, promote_options="default"))
                group, rows = group[:1], 0
