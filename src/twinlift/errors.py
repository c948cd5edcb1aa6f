"""Errors that a user can correct. Each is shown as a message, never as a traceback."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


class TwinliftError(Exception):
    """A valid request that cannot be met, such as the trim of a vehicle that cannot hover."""


class InputError(TwinliftError, ValueError):
    """Bad input. The cause says what is wrong and, where it can, the likely fix."""

    def __init__(self, cause: str, key: str = "", file: str | Path = "") -> None:
        super().__init__(cause)
        self.cause, self.key, self.file = cause, key, str(file)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.key, self.cause) if part)


def without_file(error: TwinliftError) -> str:
    """Its message, for values that were tried and stand in no file."""
    return f"{error.key}: {error.cause}" if isinstance(error, InputError) else str(error)


@contextmanager
def blaming(key: str = "") -> Iterator[None]:
    """Turn a `ValueError` that is raised inside into an `InputError` that names this key."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error), key) from None


def texts(given: str | Iterable[str], argument: str) -> list[str]:
    """The names in an argument that takes one, or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    found: list[Any] = list(given) if several else [given]
    for other in (name for name in found if not isinstance(name, str)):
        raise InputError(f"expected text, not {other!r}", argument)
    return found


def by_text(given: Mapping[str, Any] | None, argument: str) -> Mapping[str, Any]:
    """An argument that maps names to values. None stands for no names."""
    if given and not isinstance(given, Mapping):
        raise InputError(f"expected a dict, not {given!r}", argument)
    texts(given or (), argument)
    return given or {}


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or else lists them all."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "There are none."


def command_line(*words: object) -> str:
    """A `twinlift` command that can be pasted into this system's shell."""
    from subprocess import list2cmdline

    return (list2cmdline if os.name == "nt" else shlex.join)(["twinlift", *map(str, words)])


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        remedy = f'In the folder of Twinlift\'s source, run: pip install ".[{extra}]"'
        raise InputError(f"this needs the '{extra}' extra ({error}). {remedy}") from error


@contextmanager
def within(table: str, key: str = "") -> Iterator[None]:
    """Put this table before the key of an `InputError` that is raised inside, or before `key`."""
    try:
        yield
    except InputError as error:
        error.key = ".".join(filter(None, (table, error.key or key)))
        raise


@contextmanager
def in_file(file: str | Path) -> Iterator[None]:
    """Name this file in an `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        error.file = str(file)
        raise


def first_few(names: Sequence[object], most: int = 6) -> str:
    """A list for a message, with a count of those that it leaves out."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the later letters as they are."""
    return text[:1].upper() + text[1:]
