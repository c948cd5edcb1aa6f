"""What the report adds to `run`, and its size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, command, seconds, within
from twinlift.flight.document import built_ins


def measure() -> Iterator[Row]:
    cases = {name: [name] for name in built_ins()}
    cases["bicopter, for an hour"] = ["bicopter", "--set", "run.duration=1 h"]
    cases["flapper, for ten minutes"] = ["flapper", "--set", "run.duration=10 min"]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case, scenario in cases.items():
            arguments = ("run", *scenario, "--out", "run", "--force")
            run = partial(command, *arguments, cache=folder / "cache", folder=folder)
            without = seconds(partial(run, "--no-report"))
            yield within(f"Report of {case}: added to `run`", seconds(run) - without, 2)
            size = (folder / "run" / "report.html").stat().st_size / 1e6
            yield Row(f"Report of {case}: size", f"{size:.1f} MB", "under 10 MB", size < 10)
