"""A flight record on disk: a Parquet file, its data files, and notes for people."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from twinlift import files
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.scenario.document import FLOWN, FORMAT, Document, version_of
from twinlift.scenario.writing import flown_toml
from twinlift.sim.records.choices import stated_step
from twinlift.sim.records.copies import Copies
from twinlift.sim.records.folder import JOURNAL, LOG, METADATA_KEY, SUMMARY, Folder
from twinlift.sim.records.journal import DAMAGED, Journal
from twinlift.sim.records.record import REPORT, SUFFIXES, Record, provenance

NAMES = (LOG, SUMMARY, FLOWN, REPORT)
"""What a run leaves in its folder."""


def write_log(
    path: Path,
    units: Mapping[str, str],
    groups: Iterable[Iterable[Array]],
    about: Mapping[str, Any],
    summary: Mapping[str, Any],
) -> None:
    """Write groups of rows, each as its columns. A column's unit goes in its metadata."""
    fields = [pa.field(name, pa.float64(), False, {"unit": unit}) for name, unit in units.items()]
    schema = pa.schema(fields)
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=["time"]) as writer:
        for columns in groups:
            # From buffers, since `pa.array` would import pandas wherever that is installed.
            arrays = [
                pa.Array.from_buffers(pa.float64(), len(c), [None, pa.py_buffer(c)])
                for c in columns
            ]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
        writer.add_key_value_metadata({METADATA_KEY: json.dumps({**about, "summary": summary})})


def units_of(schema: pa.Schema) -> dict[str, str]:
    return {field.name: field.metadata[b"unit"].decode() for field in schema}


def write_summary(record: Record, folder: Path) -> None:
    files.write_text(folder / SUMMARY, json.dumps(record.summary, indent=2) + "\n", force=True)


def save(record: Record, folder: Folder) -> None:
    """Write a record, in today's format, to a folder that has been claimed."""
    about, scenario = record.about, record.scenario
    copies = record.copies or Copies.stored(about.get("files", {}), record.home)
    if about["format"] != FORMAT:
        about = provenance(scenario, None, copies) | {"versions": about["versions"]}
        stated = Document("", {k: v for k, v in about["scenario"].items() if k != "format"})
        about["derived"] = stated_step(stated, record.summary["step"]).derived
    folder.hold(copies)
    with folder.new_head(LOG) as draft:
        write_log(draft, record.units, [[record[name] for name in record]], about, record.summary)
    folder.tidy(about["files"])
    write_summary(record, folder.path)
    files.write_text(folder.path / FLOWN, flown_toml(scenario, about), force=True)


def is_record(path: str | Path) -> bool:
    path = Path(path)
    return _head(path).is_file() if path.is_dir() else path.suffix in SUFFIXES


def _head(path: Path) -> Path:
    """A journal is always the later flight, or the same one as the log beside it."""
    log = path / LOG if path.is_dir() else path
    journal = log.with_name(JOURNAL) if log.name == LOG else log
    return journal if journal.is_file() else log


def read(path: str | Path) -> Record:
    """Open a run's folder or its log. Columns are read as they are asked for."""
    path = _head(Path(path))
    if not path.is_file():
        raise InputError("there is no flight record here", file=path)
    record = _read_journal(path) if path.suffix == ".journal" else _read_log(path)
    version_of(record.about.get("format"), path)
    record.folder, record.home = path.parent, path.absolute().parent
    names = (path.name, SUMMARY, *record.about.get("files", ()))
    record.files = tuple(record.home / name for name in names)
    return record


def _read_journal(path: Path) -> Record:
    journal = Journal.read(path.absolute())
    summary: dict[str, Any] = {"diagnosis": []} | journal.summary
    return Record(journal.head["units"], summary, journal.head["about"], journal.column)


def _read_log(path: Path) -> Record:
    try:
        with pq.ParquetFile(path) as file:
            about = json.loads(file.metadata.metadata[METADATA_KEY])
            summary, schema, footer = about.pop("summary"), file.schema_arrow, file.metadata
        units = units_of(schema)
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise InputError(DAMAGED, file=path) from None
    # A streamed log is closed before it can be diagnosed, so its diagnosis lies beside it.
    with suppress(OSError, ValueError, KeyError):
        beside = json.loads(path.with_name(SUMMARY).read_text(encoding="utf-8"))
        summary.setdefault(
            "diagnosis", beside["diagnosis"] if beside["final"] == summary["final"] else []
        )
    path = path.absolute()
    stamp = path.stat().st_mtime_ns

    sizes = np.array([footer.row_group(i).num_rows for i in range(footer.num_row_groups)], int)
    ends = np.cumsum(sizes)

    def column(name: str, rows: Array | None) -> Array:
        if not path.exists() or path.stat().st_mtime_ns != stamp:
            raise InputError("the record was replaced or removed after it was opened", file=path)
        groups = np.arange(len(sizes))
        if rows is not None:
            rows = np.where(rows < 0, rows + ends[-1], rows)
            groups, owners = np.unique(np.searchsorted(ends, rows, "right"), return_inverse=True)
            rows = rows - (ends[groups] - np.cumsum(sizes[groups]))[owners]
        with pa.OSFile(str(path)) as file:
            # `ParquetFile` would list all columns again for each one that is read.
            (reader := pq.ParquetReader()).open(file, metadata=footer)
            wanted = groups.tolist(), [schema.get_field_index(name)]
            table = reader.read_row_groups(*wanted, use_threads=False)
        values = np.concatenate([np.from_dlpack(chunk) for chunk in table.column(0).chunks])
        return values if rows is None else values[rows]

    return Record(units, summary, about, column)
