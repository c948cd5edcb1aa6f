"""A user's text file."""

from pathlib import Path

from twinlift.errors import InputError
from twinlift.schema.fields import LARGEST_FILE


def read_text(path: Path, largest: int = LARGEST_FILE) -> str:
    """UTF-8, with or without a byte-order mark, and with any line ending as a newline."""
    try:
        if path.stat().st_size > largest:
            raise InputError(f"it is past the limit of {largest // 10**6} MB", file=path)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as UTF-8", file=path) from None
