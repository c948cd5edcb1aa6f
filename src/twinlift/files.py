"""Write result files without overwriting or truncating the user's existing files."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from twinlift.errors import InputError

LOCK = ".twinlift.lock"


def claim(path: str | Path, force: bool = False) -> Path:
    """Check that a path may be written, and create its folder. Call it before any long work."""
    path = Path(path)
    if path.is_dir():
        raise InputError("this is a folder, but the name of a file is needed", file=path)
    if path.exists() and not force:
        raise InputError("it exists already. Choose another name, or pass --force", file=path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", file=path.parent) from None
    return path


def claim_format(path: str | Path, force: bool, suffixes: Sequence[str], name: str) -> Path:
    """Claim a path whose suffix chooses its format. `name` is what a message calls its name."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"end {name} in one of {', '.join(suffixes)}", file=path)
    return claim(path, force)


def relative(file: Path, folder: Path) -> str:
    """The way from a folder to a file, as a scenario or a model would write it."""
    with suppress(ValueError):  # on Windows, they may be on different drives
        file = Path(os.path.relpath(file, folder))
    return file.as_posix()


def refuse_input(path: str | Path, inputs: Iterable[Path]) -> None:
    """Even with `force`, a result may not take the place of a file that it is made from."""
    if Path(path).exists() and any(file.exists() and file.samefile(path) for file in inputs):
        cause = "this file is an input, so it is not overwritten. Choose another name"
        raise InputError(cause, file=path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only when it has been written completely."""
    draft = path.with_name(f".{uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or draft) == str(draft):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def is_draft(path: Path) -> bool:
    return re.match(r"\.[0-9a-f]{8}-", path.name) is not None


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, would survive a power cut."""
    # Windows cannot open a folder, and some network file systems cannot sync one.
    with suppress(OSError if path.is_dir() else PermissionError):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def unused(path: Path) -> Path:
    """Return the path or, if it already exists, the same path with a number added."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def write_text(path: str | Path, text: str | Iterable[str], force: bool = False) -> Path:
    target = claim(path, force)
    with replacing(target) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines([text] if isinstance(text, str) else text)
    return target


@contextmanager
def output_folder(out: Path | None, name: str) -> Iterator[Path]:
    """Yield `out`, or else a new folder under `runs`, which is removed if it stays empty."""
    folder = out or new_folder(re.sub(r"[^\w-]+", "-", name)[:60])
    try:
        yield folder
    finally:
        if out is None and all(path.name == LOCK for path in folder.glob("*")):
            with suppress(OSError):
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()


def new_folder(name: str) -> Path:
    """Create a new folder with a unique name under `runs`."""
    Path("runs").mkdir(exist_ok=True)
    while True:
        with suppress(FileExistsError):  # Another process may take the same name first.
            (folder := unused(Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}"))).mkdir()
            return folder
