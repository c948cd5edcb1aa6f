"""The folder of a run or a sweep: its lock, and how one record takes the place of another.

Each kind of record has a head, the one file that it needs in order to open. An old head goes only
once a new one is in place, so the folder opens at whatever moment its process is killed.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from twinlift import files
from twinlift.errors import InputError
from twinlift.scenario.document import FLOWN
from twinlift.sim.records import copies
from twinlift.sim.records.record import REPORT

LOG, JOURNAL, STUDY = "flight.parquet", "flight.journal", "sweep.json"
SUMMARY, RUNS, JOINED = "summary.json", "runs.parquet", ".joined.parquet"
METADATA_KEY = b"twinlift"
BATCH = re.compile(r"(\d+)-(\d+)\.parquet")

_HEADS = (LOG, JOURNAL, STUDY)
# The summary is first, since a sweep that has one counts as finished.
_NAMES = (SUMMARY, REPORT, FLOWN, JOINED, RUNS, *_HEADS)
_REPLACED = ".twinlift-replaced"
_PAGE_START = b'<!doctype html><html lang="en"><head><meta charset="utf-8">'


@contextmanager
def locked(path: str | Path) -> Iterator["Folder"]:
    """Make the folder and keep other writers out. The lock cannot outlive its process."""
    lock = FileLock(files.claim(Path(path, files.LOCK), force=True), timeout=0)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Timeout:
            cause = "another run or sweep is writing here. Wait for it, or choose another folder"
            raise InputError(cause, file=path) from None
        yield Folder(Path(path))


class Folder:
    """A folder whose lock is held."""

    def __init__(self, path: Path) -> None:
        self.path, self._aside = path, path / _REPLACED

    def claim(self, names: Iterable[str], force: bool) -> None:
        """Refuse unless files of these names may be written, and any record here be replaced."""
        ours = _record_in(self.path)
        for name in names:
            if not (force and name in ours):
                files.claim(self.path / name, force)
        if ours and not force:
            kind = "sweep" if STUDY in ours else "run"
            cause = f"it holds a {kind} already. Choose another folder, or pass --force"
            raise InputError(cause, file=self.path)

    def hold(self, data: copies.Copies) -> None:
        """Copy a new record's data files here. None may be a file that the record replaces."""
        for name in _NAMES:
            files.refuse_input(self.path / name, (copy.source for copy in data.held.values()))
        data.write(self.path)

    @contextmanager
    def new_head(self, head: str, beside: Iterable[str] = ()) -> Iterator[Path]:
        """Yield a draft of a new head. Then the old record, and the files `beside`, move aside."""
        with ExitStack() as rows:
            with files.replacing(self.path / head) as draft:
                yield draft
                old = {*_record_in(self.path), *beside}
                alone = [rows.enter_context(locked(p)) for p in self._rows(old)]
                _empty(self._aside)
                self._set_aside(name for name in _NAMES if name in old and name not in _HEADS)
            self._set_aside(name for name in _HEADS if name in old and name != head)
            for row in alone:
                row._set_aside(_record_in(row.path))
                row.tidy({})
        for row in alone:
            (row.path / files.LOCK).unlink(missing_ok=True)
            with suppress(OSError):
                row.path.rmdir()
        files.sync(self.path)

    def _rows(self, old: set[str]) -> list[Path]:
        """The rows of an old sweep that were flown alone, which would pass for the new one's."""
        found = self.path.glob("row-*") if STUDY in old else ()
        return [p for p in found if p.name[4:].isdecimal() and not p.is_symlink() and _run_in(p)]

    def _set_aside(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.path / name).exists():
                self._aside.mkdir(exist_ok=True)
                if name == RUNS:
                    _rescue_strangers(self.path / name)
                (self.path / name).replace(self._aside / name)

    def restore(self, written: Iterable[str]) -> bool:
        """Bring back the record that was moved aside, if it is whole, in place of these files."""
        if not any((self._aside / head).exists() for head in _HEADS):
            return False
        back = [name for name in _NAMES if (self._aside / name).exists()]
        for name in reversed(back):
            (self._aside / name).replace(self.path / name)
        for name in set(written) - set(back):
            (self.path / name).unlink(missing_ok=True)
        self._aside.rmdir()
        return True

    def tidy(self, manifest: Mapping[str, Any]) -> None:
        """Delete what was replaced, and the drafts of a process that was killed."""
        _empty(self._aside)
        for name in _NAMES:
            for draft in filter(files.is_draft, self.path.glob(f".*-{name}")):
                draft.unlink()
        copies.remove_unused(self.path, manifest)

    def remove_report(self) -> None:
        """One that was made while the run was under way would pass for that of all of it."""
        if _is_our_page(self.path / REPORT):
            (self.path / REPORT).unlink()


def remove_table(path: Path) -> None:
    """A sweep's table, which is a file or a folder of batches."""
    if path.is_dir() and not path.is_symlink():
        _rescue_strangers(path)
        for batch in list(path.iterdir()):
            batch.unlink()
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


def _rescue_strangers(table: Path) -> None:
    """Move whatever someone has put among a sweep's batches to the folder above."""
    for path in list(table.iterdir()) if table.is_dir() and not table.is_symlink() else ():
        if not BATCH.fullmatch(path.name) and not files.is_draft(path):
            path.rename(files.unused(table.parent / path.name))


def _empty(aside: Path) -> None:
    if aside.is_dir():
        for name in _NAMES:
            remove_table(aside / name)
        with suppress(OSError):
            aside.rmdir()


def _record_in(folder: Path) -> list[str]:
    """The names of the files that belong to a record here. A name alone does not make one ours."""
    found = {*_run_in(folder), *_sweep_in(folder)}
    if REPORT in found and not _is_our_page(folder / REPORT):
        found.remove(REPORT)
    return [name for name in _NAMES if name in found and (folder / name).exists()]


def _is_our_page(path: Path) -> bool:
    """A run with no report may have been given a folder in which someone keeps their own."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_PAGE_START)) == _PAGE_START
    return False


def _run_in(folder: Path) -> list[str]:
    heads = [JOURNAL] if (folder / JOURNAL).is_file() else []
    with suppress(pa.ArrowException, OSError):
        if METADATA_KEY in (pq.read_metadata(folder / LOG).metadata or {}):
            heads.append(LOG)
    return [SUMMARY, REPORT, FLOWN, *heads] if heads else []


def _sweep_in(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, TypeError):
        if {"about", "design"} <= set(json.loads((folder / STUDY).read_bytes())):
            return [SUMMARY, REPORT, JOINED, RUNS, STUDY]
    return []
