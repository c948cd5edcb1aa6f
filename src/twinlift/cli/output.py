"""What a command prints: its progress on standard error, and its result as text or JSON."""

import errno
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Event, Thread
from typing import Any, TextIO

_BAR_AFTER, _BAR_EVERY = 0.5, 0.1
_LINE_AFTER, _LINE_EVERY = 5.0, 15.0
"""In seconds. Work that ends sooner shows nothing."""


class ProgressBar(Thread):
    """Shows that long work is in progress. `with` gives a function that takes the fraction done.

    It has its own thread, so it also moves during work that reports nothing, such as compiling.
    """

    def __init__(self, label: str) -> None:
        super().__init__(daemon=True)
        self._label, self._finished, self._began = label, Event(), time.monotonic()
        self._share: float | None = None

    def __call__(self, share: float) -> None:
        self._share = share

    def next_stage(self, label: str) -> Callable[[float], None]:
        self._label, self._share = label, None
        return self

    def __enter__(self) -> Callable[[float], None]:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self.join()

    def run(self) -> None:
        if not sys.stderr.isatty():
            self._print_lines()
        elif not self._finished.wait(_BAR_AFTER):
            self._draw_bar()

    def _text(self) -> str:
        done = "" if self._share is None else f", {self._share:.0%} done"
        return f"{self._label}: {time.monotonic() - self._began:.0f} s{done}"

    def _print_lines(self) -> None:
        wait = _LINE_AFTER
        while not self._finished.wait(wait):
            say(self._text(), sys.stderr)
            wait = _LINE_EVERY

    def _draw_bar(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeRemainingColumn

        columns = BarColumn(), "{task.description}", TimeRemainingColumn()
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(self._text(), total=None)
            while not self._finished.wait(_BAR_EVERY):
                total = None if self._share is None else 1
                bar.update(task, description=self._text(), completed=self._share, total=total)


def show(summary: Mapping[str, Any], text: Callable[[], str], as_json: bool) -> None:
    say(json.dumps(summary, allow_nan=False) if as_json else text(), sys.stdout)


def say(text: str, stream: TextIO) -> None:
    """Print a line. A reader that has left, as `head` does, is no failure of the command."""
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second.
            raise
        # Python flushes the stream once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def cell(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 1) + 0.0:g}°"


def aligned(rows: Iterable[Sequence[str]], indent: str = "  ") -> list[str]:
    """Format rows as lines with aligned columns."""
    rows = list(rows)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
