"""A sweep's folder, which stays whole at whatever moment its process is killed.

While the sweep runs, `runs.parquet` is a folder with a file for each batch, which Parquet readers
take as one table. At the end these become one file of that name.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from twinlift import files
from twinlift.errors import InputError
from twinlift.studies.sweeps.study import Study

RUNS, STUDY, SUMMARY, REPORT = "runs.parquet", "sweep.json", "summary.json", "report.html"
_JOINED, _BATCH = ".joined.parquet", re.compile(r"(\d+)-(\d+)\.parquet")
_GROUP_ROWS = 65_536
_TEXT_COLUMNS = ["outcome", "cause"]


def is_sweep(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source, STUDY).is_file()


def stored_study(folder: Path) -> Study:
    try:
        return Study.parse((folder / STUDY).read_text(encoding="utf-8"))
    except (ValueError, KeyError, TypeError):
        raise InputError("this is not a sweep, or it is damaged", file=folder / STUDY) from None


class Store:
    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self.path, self._study = folder, folder / RUNS, study

    @property
    def finished(self) -> bool:
        """The summary is the last thing written."""
        return (self.folder / SUMMARY).exists()

    def claim(self, force: bool) -> None:
        """Go on with this very sweep if it is unfinished here; otherwise begin it."""
        folder = self.folder
        if is_sweep(folder) and not force and not self.finished:
            if stored_study(folder).text == self._study.text:
                return
            cause = "another sweep is unfinished here. Choose another folder, or pass --force"
            raise InputError(cause, file=folder)
        for name in (STUDY, SUMMARY, REPORT):
            files.claim(folder / name, force)
        if not (self.path.is_dir() and is_sweep(folder)):
            files.claim(self.path, force)
        with files.replacing(folder / STUDY) as draft:
            draft.write_text(self._study.text, encoding="utf-8")
            for name in (SUMMARY, REPORT, _JOINED, RUNS):
                _remove(folder / name)

    def add(self, rows: range, table: pa.Table) -> None:
        self.path.mkdir(exist_ok=True)
        with files.replacing(self.path / f"{rows.start:09}-{rows.stop:09}.parquet") as draft:
            pq.write_table(table, draft, use_dictionary=_TEXT_COLUMNS)

    def _batches(self) -> Iterator[tuple[range, Path, pa.Schema]]:
        """In order, and without any that is damaged or that repeats a row."""
        reached = 0
        for path in sorted(self.path.glob("*.parquet")):
            if match := _BATCH.fullmatch(path.name):
                rows = range(int(match[1]), int(match[2]))
                if rows.start >= reached and (schema := _schema(path)):
                    reached = rows.stop
                    yield rows, path, schema
                else:
                    path.unlink()

    def gaps(self) -> list[range]:
        """The rows that are still to fly."""
        if self.path.is_file() or (self.folder / _JOINED).exists():
            return []
        ends = [0, *(end for rows, *_ in self._batches() for end in (rows.start, rows.stop))]
        gaps = map(range, ends[::2], [*ends[1::2], self._study.design.runs])
        return [gap for gap in gaps if gap]

    def join(self) -> None:
        """Turn the batches into one file, in the order of the rows."""
        joined = self.folder / _JOINED
        if self.path.is_file():
            return
        if not joined.exists():
            paths, schemas = [], {}
            for _, path, schema in self._batches():
                paths.append(path)
                schemas[tuple(schema.names)] = schema
            with files.replacing(joined) as draft:
                _concatenate(paths, pa.unify_schemas(list(schemas.values())), draft)
        _remove(self.path)
        joined.replace(self.path)


def _schema(path: Path) -> pa.Schema | None:
    try:
        return pq.read_schema(path)
    except pa.ArrowInvalid:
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


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
