"""A long log against a saved run, through the whole command."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

import twinlift
from benchmarks.harness import Row, command, seconds, within

_ROWS, _DURATION = 2_000_000, 1000
_CELL = [f"stand.{kind}.{axis}" for kind in ("force", "moment") for axis in "xyz"]


def _record(folder: Path) -> None:
    """A chirp on a six-axis load cell, and its noisy, uneven, shifted log, to 17 digits."""
    chirp = {"on": "rotors.left.tilt", "size": "5 deg", "duration": 990, "start": 0.1, "end": 3}
    test = {"control.kind": "open-loop", "control.commands.rotors.left.thrust": 40}
    test |= {"body.fixed": True, "mission": [{"at": 2, "chirp": chirp}], "run.duration": _DURATION}
    flight = twinlift.simulate(twinlift.load("bicopter", test))
    flight.save(folder / "run")
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, _DURATION, _ROWS))
    columns = {
        name: np.interp(times, flight["time"], flight[name]) + random.normal(0, 0.05, _ROWS)
        for name in _CELL
    }
    pyarrow.csv.write_csv(pa.table({"time": times + 12.3, **columns}), folder / "log.csv")


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        _record(folder)
        arguments = ("compare", "run", "log.csv", "--out", "run", "--force")
        taken = seconds(lambda: command(*arguments, cache=folder, folder=folder), 1)
    yield within("Compare a log of two million rows and seven columns", taken, 10)
