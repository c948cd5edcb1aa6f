"""A user's text file."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from twinlift.errors import InputError
from twinlift.readers.formats import refuse_unsupported
from twinlift.schema.fields import LARGEST_FILE

_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "gb18030", "cp932"),
]
"""A table holds few letters, so each rare code page on this list would add wrong guesses."""
_SAMPLE = 1_000_000


def read_text(path: Path, largest: int = LARGEST_FILE) -> str:
    """Read a file in any common encoding, and convert its line endings to newlines."""
    with open_text(path, largest, sample=largest) as stream:
        return stream.read()


@contextmanager
def open_text(path: Path, largest: int = LARGEST_FILE, sample: int = _SAMPLE) -> Iterator[TextIO]:
    """The same as a stream, for files too long to hold. The first lines show the encoding."""
    from charset_normalizer import from_bytes

    with opened(path, largest) as stream:
        head = stream.read(min(sample, path.stat().st_size)) + stream.readline(_SAMPLE)
        head += stream.read(stream.peek(1).startswith(b"\0"))  # The rest of a UTF-16 newline.
        matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=math.inf)
        # The library ranks by likeness to prose, and would garble a short UTF-8 file of symbols.
        if (match := min(matches, key=lambda m: m.encoding != "utf_8", default=None)) is None:
            raise InputError("it is not a text file", file=path)
        stream.seek(0)
        encoding = "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
        yield io.TextIOWrapper(stream, encoding, errors="replace")


@contextmanager
def opened(path: Path, largest: int = LARGEST_FILE) -> Iterator[io.BufferedReader]:
    """A file's bytes, unless it is too large or in a format that Twinlift does not read."""
    try:
        refuse_larger(path, largest)
        refuse_unsupported(path)
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", file=path) from None


def refuse_larger(path: Path, largest: int) -> None:
    if path.stat().st_size > largest:
        raise InputError(f"it is past the limit of {largest // 10**6} MB", file=path)
