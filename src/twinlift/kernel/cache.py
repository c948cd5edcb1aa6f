"""Results kept on disk. A cache that is damaged, full or read-only costs time and nothing else."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from platformdirs import user_cache_path

MOST_BYTES, MOST_ENTRIES = 200_000_000, 5000
_SLACK = 0.1
"""The share of either limit that a process may write before it prunes the cache again."""
_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{32})?")
"""The name of an entry, or of its draft. The user's folder may hold other files too."""
_DIGEST_BYTES = sha256().digest_size

_written: dict[Path, float] = {}
"""For each folder, the share of the limits that this process has written since it pruned."""


def folder() -> Path:
    return Path(os.environ.get("TWINLIFT_CACHE") or user_cache_path("twinlift"))


def read(key: str) -> bytes | None:
    """The entry, unless it is missing or its checksum is wrong."""
    try:
        entry = (folder() / key).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(folder() / key)  # Marks it as recently used. Access times are often not kept.
    digest, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return code if digest == _checksum(key, code) else None


def write(key: str, code: bytes) -> None:
    """Store an entry in one atomic step, so that other processes see all of it or none."""
    draft = folder() / f"{key}.{uuid4().hex}"
    with suppress(OSError):
        _make_room(draft.parent, len(code))
    with suppress(OSError):
        try:
            draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(_checksum(key, code) + code)
            draft.replace(folder() / key)
        finally:
            draft.unlink(missing_ok=True)


def remembered(identity: bytes, make: Callable[[], Any]) -> Any:
    """A result that JSON can hold. `identity` is all that it depends on."""
    key = sha256(identity).hexdigest()
    if not (entry := read(key)):
        write(key, entry := json.dumps(make()).encode())
    return json.loads(entry)


def _make_room(place: Path, size: int) -> None:
    """Prune at a process's first write, and then now and again. One that only reads never does."""
    share = max(size / MOST_BYTES, 1 / MOST_ENTRIES)
    _written[place] = _written.get(place, _SLACK) + share
    if _written[place] > _SLACK:
        _written[place] = share
        _prune(place, 1 - max(_SLACK, share))


def _prune(place: Path, share: float) -> None:
    """Keep the most recently used entries that fit in this share of the limits.

    It needs no lock: an entry is read whole, and one that has gone is compiled again.
    """
    entries = []
    for path in place.iterdir():
        if _OURS.fullmatch(path.name):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for count, (_, size, path) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if total > share * MOST_BYTES or count > share * MOST_ENTRIES:
            with suppress(OSError):
                path.unlink()


def _checksum(key: str, code: bytes) -> bytes:
    return sha256(key.encode() + code).digest()
