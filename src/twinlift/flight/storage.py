"""A flight record on disk: one Parquet file that holds everything, and copies for people."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from twinlift import files
from twinlift.errors import InputError
from twinlift.flight.record import FORMAT, Record
from twinlift.flight.writing import to_toml
from twinlift.kernel import Array

LOG, SUMMARY, SCENARIO = "flight.parquet", "summary.json", "flown.toml"
_KEY = b"twinlift"


def claim_folder(folder: str | Path, force: bool) -> Path:
    for name in (LOG, SUMMARY, SCENARIO):
        files.claim(Path(folder, name), force)
    return Path(folder)


class LogWriter:
    """Streams rows into a Parquet file, with each column's unit in its metadata."""

    def __init__(self, path: Path, units: Mapping[str, str]) -> None:
        fields = [pa.field(n, pa.float64(), False, {"unit": unit}) for n, unit in units.items()]
        self._schema = pa.schema(fields)
        self.parquet = pq.ParquetWriter(
            path, self._schema, use_dictionary=False, write_statistics=["time"]
        )

    def write(self, rows: Array) -> None:
        self.write_columns(list(np.ascontiguousarray(rows.T)))

    def write_columns(self, columns: list[Array]) -> None:
        # From buffers, since `pa.array` would import pandas wherever that is installed.
        arrays = [
            pa.Array.from_buffers(pa.float64(), len(c), [None, pa.py_buffer(c)]) for c in columns
        ]
        self.parquet.write_table(pa.Table.from_arrays(arrays, schema=self._schema))

    def describe(self, about: Mapping[str, Any], summary: Mapping[str, Any]) -> None:
        self.parquet.add_key_value_metadata({_KEY: json.dumps({**about, "summary": summary})})


@contextmanager
def log_writer(folder: Path, units: Mapping[str, str]) -> Iterator[LogWriter]:
    with files.replacing(folder / LOG) as draft:
        writer = LogWriter(draft, units)
        with writer.parquet:
            yield writer


def write_notes(record: Record, folder: Path) -> None:
    """The summary and the scenario, beside the log."""
    files.write_text(folder / SUMMARY, json.dumps(record.summary, indent=2) + "\n", force=True)
    heading = "The scenario as it was flown, with everything that it inherited."
    files.write_text(folder / SCENARIO, to_toml(record.scenario, heading), force=True)


def save(record: Record, folder: str | Path, force: bool = False) -> Path:
    folder = claim_folder(folder, force)
    with log_writer(folder, record.units) as writer:
        writer.write_columns([record[name] for name in record])
        writer.describe(record.about, record.summary)
    write_notes(record, folder)
    return folder


def is_record(path: str | Path) -> bool:
    return Path(path, LOG).is_file() or Path(path).suffix == ".parquet"


def read(path: str | Path) -> Record:
    """Open a run's folder or its Parquet file. Columns are read as they are asked for."""
    path = Path(path, LOG) if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError("there is no flight record here", file=path)
    try:
        with pq.ParquetFile(path) as file:
            about = json.loads(file.metadata.metadata[_KEY])
            summary, schema, footer = about.pop("summary"), file.schema_arrow, file.metadata
        units = {field.name: field.metadata[b"unit"].decode() for field in schema}
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise InputError("this is not a flight record, or it is damaged", file=path) from None
    if about["format"] != FORMAT:
        cause = f"this Twinlift reads record format {FORMAT}, not {about['format']}. Upgrade it"
        raise InputError(cause, file=path)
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
        with pq.ParquetFile(path, metadata=footer) as file:
            table = file.reader.read_row_groups(groups.tolist(), [schema.get_field_index(name)])
        values = np.concatenate([np.from_dlpack(chunk) for chunk in table.column(0).chunks])
        return values if rows is None else values[rows]

    return Record(units, summary, about, column)
