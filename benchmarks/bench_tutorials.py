"""Run the search of a tutorial, in a new process and with an empty cache."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, command, within


def searched(page: str) -> Row:
    """The command fails unless it converges."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    files = re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', text, re.M | re.S)
    (line,) = re.findall(r"^twinlift ((?:optimize|tune) .*)", text.replace("\\\n", " "), re.M)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, content in files:
            (folder / name).write_text(content, encoding="utf-8")
        taken, _ = command(*shlex.split(line), cache=folder / "cache", folder=folder, cpu=True)
    return within(f"`{line.split()[0]}` in {page}, from a cold start", taken, 60)


def measure() -> Iterator[Row]:
    yield from (
        searched(f"tutorial-{name}.md") for name in ("sizing", "flapper-power", "tiltrotor")
    )
