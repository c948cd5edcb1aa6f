"""A disk that fills up takes nothing that was there, and leaves nothing that looks whole."""

import re
import subprocess
import sys

import numpy as np
import pytest

import twinlift

resource = pytest.importorskip("resource", reason="file sizes can be limited only on Unix")


def with_room_for(size, *arguments):
    """Run a command that can write no file larger than this.

    It must write no byte code, which Python would leave cut short for every later process.
    """
    result = subprocess.run(
        [sys.executable, "-B", "-m", "twinlift", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1, result.stderr
    assert re.fullmatch(r"error: .*File too large: '(kept|run).*'\n", result.stderr)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "run bicopter --out kept",
        "new kept.toml --from bicopter",
        "export c bicopter --out kept",
        "export mjcf bicopter --out kept.xml",
        "linearize bicopter --out kept.mat",
        "sweep bicopter --vary body.mass=[8,9] --out kept",
    ],
)
def test_what_was_to_be_replaced_stays_whole(cli, tmp_path, command):
    assert cli(*command.split()).status == 0
    before = contents(tmp_path)
    with_room_for(500, *command.split(), "--set", "drag.area.x=0.2", "--force")
    assert contents(tmp_path) == before


def test_a_flight_is_kept_though_there_is_no_room_for_its_report(cli, tmp_path):
    with_room_for(2_000_000, "run", "bicopter", "--out", "run")
    assert twinlift.read("run").summary == twinlift.simulate("bicopter").summary
    assert not list(tmp_path.glob("run/*report*"))


def test_a_sweep_goes_on_once_there_is_room(cli):
    vary = {"body.mass": "uniform(8 kg, 9 kg)"}
    command = ["sweep", "bicopter", "--set", "run.duration=1", "--runs", "600", "--batch", "50"]
    command += ["--vary", f"body.mass={vary['body.mass']}", "--out", "runs", "--no-report"]
    with_room_for(30_000, *command)
    assert cli(*command).status == 0
    alone = twinlift.sweep(twinlift.load("bicopter", {"run.duration": 1}), vary, 600)
    assert np.array_equal(twinlift.sweep("runs")["tracking_error"], alone["tracking_error"])
