"""Write results without ever losing what a user has."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from twinlift.errors import InputError


def claim(path: str | Path, force: bool = False) -> Path:
    """A path that may be written, with its folder made. Call it before the work, not after."""
    path = Path(path)
    if path.is_dir():
        raise InputError("this is a folder; name a file", file=path)
    if path.exists() and not force:
        raise InputError("it exists already. Choose another name, or pass --force", file=path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", file=path.parent) from None
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` only once it is complete."""
    draft = path.with_name(f".{uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or draft) == str(draft):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | Path, text: str | Iterable[str], force: bool = False) -> Path:
    target = claim(path, force)
    with replacing(target) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines([text] if isinstance(text, str) else text)
    return target


def new_folder(name: str) -> Path:
    """Make a folder under `runs` that nobody else has."""
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        folder.parent.mkdir(exist_ok=True)
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder
