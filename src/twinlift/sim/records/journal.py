"""The log of a flight under way: a file that only grows, and opens wherever it was cut off.

A Parquet file cannot be read until it is closed. The journal is a series of frames, each of:

- a header: the sizes of the next two parts in bytes, and their CRC-32, as little-endian uint32;
- JSON: the summary so far and, in the first frame, the record's `about` and `units`;
- the new rows, column after column, as little-endian float64.
"""

import json
import os
import struct
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array

DAMAGED = "this is not a flight record, or it is damaged"
_HEADER = struct.Struct("<3I")
_FRAME_SECONDS, _SYNC_SECONDS, _FRAME_BYTES = 0.5, 1.0, 4_000_000
_GROUP_ROWS = 10_000


@dataclass(frozen=True)
class Journal:
    """The whole frames of a journal."""

    path: Path
    head: dict[str, Any]
    summary: dict[str, Any]
    frames: list[tuple[int, int]]
    """Where the rows of each begin in the file, and how many they are."""
    start: bytes
    """The first frame's header, which tells this journal from a later one of the same name."""

    @staticmethod
    def read(path: Path) -> "Journal":
        notes: list[bytes] = []  # The first and the last.
        frames, size = [], path.stat().st_size
        with path.open("rb") as file:
            start = header = file.read(_HEADER.size)
            while len(header) == _HEADER.size:
                text_size, rows_size, check = _HEADER.unpack(header)
                if not 0 < text_size <= size - file.tell() - rows_size:
                    break
                text, offset = file.read(text_size), file.tell()
                if crc32(file.read(rows_size), crc32(text)) != check:
                    break
                notes[1:] = [text]
                frames.append((offset, rows_size))
                header = file.read(_HEADER.size)
        if not notes:
            raise InputError(DAMAGED, file=path)
        head = json.loads(notes[0])
        frames = [(offset, size // (8 * len(head["units"]))) for offset, size in frames]
        return Journal(path, head, json.loads(notes[-1])["summary"], frames, start)

    def column(self, name: str, rows: Array | None) -> Array:
        index = list(self.head["units"]).index(name)
        values, done = np.empty(sum(count for _, count in self.frames), "<f8"), 0
        with self._opened() as file:
            for offset, count in self.frames:
                file.seek(offset + 8 * index * count)
                file.readinto(values[done : done + count])  # type: ignore[attr-defined]
                done += count
        return values if rows is None else values[rows]

    def groups(self) -> Iterator[Array]:
        """All rows, some thousands at a time, with a row of the array for each signal."""
        width, waiting, rows = len(self.head["units"]), [], 0
        with self._opened() as file:
            for frame in self.frames:
                offset, count = frame
                file.seek(offset)
                waiting.append(np.frombuffer(file.read(8 * width * count), "<f8"))
                rows += count
                if rows >= _GROUP_ROWS or (rows and frame is self.frames[-1]):
                    yield _joined([block.reshape(width, -1) for block in waiting if block.size])
                    waiting, rows = [], 0

    def _opened(self) -> BinaryIO:
        if self.path.is_file():
            file = self.path.open("rb")
            if file.read(_HEADER.size) == self.start:
                return file
            file.close()
        cause = "the record was finished, replaced or removed after it was opened"
        raise InputError(cause, file=self.path)


class JournalWriter:
    """Frames are written by a thread, so that a slow disk holds up neither a flight nor a board."""

    def __init__(self, path: Path, head: Mapping[str, Any]) -> None:
        self._path, self._head = path, dict(head)
        self._waiting: list[Array] = []
        self._frames: list[tuple[int, int]] = []
        self._start, self._size = b"", 0
        self._framed = self._synced = time.monotonic()
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def add(self, rows: Array) -> None:
        self._waiting.append(np.array(rows.T, "<f8", order="C"))

    @property
    def begun(self) -> bool:
        return self._writing is not None

    @property
    def due(self) -> bool:
        """Whether it is time for a frame."""
        if not self._waiting or not self.begun:
            return bool(self._waiting)
        idle = not self._writing or self._writing.done()
        late = time.monotonic() - self._framed > _FRAME_SECONDS
        return (idle and late) or sum(block.nbytes for block in self._waiting) > _FRAME_BYTES

    def begin(self, placing: AbstractContextManager[Path], summary: Mapping[str, Any]) -> None:
        """`placing` yields a draft for the first frame, and then gives it the journal's name."""

        def write(blocks: list[Array]) -> None:
            with placing as draft:
                self._write(draft, {**self._head, "summary": summary}, blocks)

        self._writing = self._thread.submit(write, self._take())

    def append(self, summary: Mapping[str, Any]) -> None:
        self.wait()
        self._writing = self._thread.submit(
            self._write, self._path, {"summary": summary}, self._take()
        )

    def finish(self, summary: dict[str, Any]) -> Journal:
        self.wait()
        self._write(self._path, {"summary": summary}, self._take())
        return Journal(self._path, self._head, summary, self._frames, self._start)

    def close(self) -> None:
        self._thread.shutdown()

    def wait(self) -> None:
        """Until the last frame is written. An error in writing it is raised here."""
        if self._writing:
            self._writing.result()

    def _take(self) -> list[Array]:
        blocks, self._waiting, self._framed = self._waiting, [], time.monotonic()
        return blocks

    def _write(self, path: Path, note: Mapping[str, Any], blocks: list[Array]) -> None:
        columns = _joined(blocks or [np.empty((len(self._head["units"]), 0))])
        text, rows = json.dumps(note).encode(), columns.reshape(-1).data
        header = _HEADER.pack(len(text), rows.nbytes, crc32(rows, crc32(text)))
        try:
            with path.open("ab") as file:
                file.write(header + text)
                file.write(rows)
                if time.monotonic() - self._synced > _SYNC_SECONDS:
                    file.flush()
                    os.fsync(file.fileno())
                    self._synced = time.monotonic()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        self._start = self._start or header
        self._size += len(header) + len(text) + rows.nbytes
        self._frames.append((self._size - rows.nbytes, columns.shape[1]))


def _joined(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
