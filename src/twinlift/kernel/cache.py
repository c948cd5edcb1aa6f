"""Compiled code on disk. A cache that is damaged, full or read-only costs time and nothing else."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

_DIGEST_BYTES = sha256().digest_size


def folder() -> Path:
    return Path(os.environ.get("TWINLIFT_CACHE") or user_cache_path("twinlift"))


def read(key: str) -> bytes | None:
    """The entry, unless it is missing or its checksum is wrong."""
    try:
        entry = (folder() / key).read_bytes()
    except OSError:
        return None
    digest, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return code if digest == _checksum(key, code) else None


def write(key: str, code: bytes) -> None:
    """Store an entry in one atomic step, so that other processes see all of it or none."""
    draft = folder() / f"{key}.{uuid4().hex}"
    with suppress(OSError):
        try:
            draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(_checksum(key, code) + code)
            draft.replace(folder() / key)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(key: str, code: bytes) -> bytes:
    return sha256(key.encode() + code).digest()
