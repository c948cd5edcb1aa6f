"""However a process ends, its record opens, and holds nothing that is wrong."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import twinlift
from twinlift.sim import flying
from twinlift.sim.records import journal

unix = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs Unix signals")
ENDLESS = ["bicopter", "--no-report", "--set", "run.duration=1000 h", "--set", "run.log_rate=1"]


def kill_20_times(head, *command):
    killer = Path(__file__).with_name("killer.py")
    subprocess.run([sys.executable, killer, head, "20", *command], check=True, timeout=300)
    return [Path(f"killed-{attempt}") for attempt in range(20)]


def begins(flight, whole):
    """`whole` is a dict, so that its columns are read only once."""
    rows = len(flight["time"])
    return rows > 0 and all(np.array_equal(flight[name], whole[name][:rows]) for name in whole)


@unix
def test_a_run_that_is_killed_at_any_moment_opens_with_true_rows(cli):
    cli("run", "bicopter", "--set", "run.duration=1", "--set", "name=old", "--out", "old")
    command = ["run", "bicopter", "--no-report", "--set", "run.duration=600"]
    folders, cut = kill_20_times("flight.*", *command, "--set", "run.log_rate=20"), []
    records = {record.name: record for record in map(twinlift.read, ("old", "whole"))}
    columns = {name: dict(record) for name, record in records.items()}
    for folder in folders:
        flight = twinlift.read(folder)
        whole = columns[flight.name]
        assert begins(flight, whole)
        assert flight["time"][-1] == pytest.approx(flight.summary["duration"])
        assert flight["position.down"][-1] == flight.summary["final"]["position.down"]
        if len(flight["time"]) < len(whole["time"]):
            assert flight.summary["outcome"] == "interrupted"
            assert "cut off" in flight.summary["cause"]
            cut.append(folder)
        if (folder / "summary.json").exists():
            assert json.loads((folder / "summary.json").read_text()) == flight.summary
        if (folder / "flown.toml").exists():
            assert twinlift.load(folder / "flown.toml").run == records[flight.name].scenario.run
        assert flight.name == "old" or not (folder / "report.html").exists()
    assert cut
    assert cli("report", cut[0]).status == 0
    assert "cut off" in (cut[0] / "report.html").read_text(encoding="utf-8")
    assert cli(*command[:3], "--out", cut[0]).status == 2
    for folder in folders:
        assert cli(*command[:3], "--out", folder, "--force").status == 0
        names = {path.name for path in folder.iterdir()}
        assert names == {"flight.parquet", "flown.toml", "summary.json", ".twinlift.lock"}


@unix
def test_a_sweep_that_is_killed_at_any_moment_resumes_with_true_rows(cli):
    command = ["sweep", "bicopter", "--no-report", "--vary", "body.mass=uniform(7 kg, 18 kg)"]
    command += ["--set", "run.duration=1", "--batch", "4", "--threads", "1", "--diagnose", "0"]
    cli(*command, "--runs", 9, "--set", "run.seed=1", "--out", "old")
    folders = kill_20_times("sweep.json", *command, "--runs", "80")
    assert not all((folder / "summary.json").exists() for folder in folders)
    for folder in folders:
        runs = twinlift.sweep(folder, diagnose=0, report=False)
        expected = Path("old" if len(runs.table) == 9 else "whole")
        assert runs.table.equals(pq.read_table(expected / "runs.parquet"))
        # The commands of the worst runs name the folder in which the sweep was finished.
        ours, theirs = ((path / "summary.json").read_text() for path in (folder, expected))
        assert re.sub('"command": .*', "", ours) == re.sub('"command": .*', "", theirs)


def test_a_journal_opens_whatever_a_power_cut_did_to_its_end(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_FRAME_BYTES", 0)
    kept, path = [], tmp_path / "run/flight.journal"
    scenario = twinlift.load("bicopter", {"run.duration": 500, "run.log_rate": 1})
    whole = twinlift.simulate(
        scenario, out="run", report=False, progress=lambda _: kept.append(path.read_bytes())
    )
    draw, lengths, whole = np.random.default_rng(0), set(), dict(whole)
    for end in draw.integers(len(kept[0]), len(kept[-1]), 30):
        rest = len(kept[-1]) - end
        for tail in (b"", bytes(rest), draw.bytes(rest)):
            (tmp_path / "flight.journal").write_bytes(kept[-1][:end] + tail)
            flight = twinlift.read(tmp_path)
            assert flight.summary["cut_off"] and begins(flight, whole)
            lengths.add(len(flight["time"]))
    assert len(lengths) > 1

    (tmp_path / "flight.journal").write_bytes(kept[0])  # It holds one row.
    assert cli("report", tmp_path).status == 0
    assert cli("export", "csv", tmp_path, "--out", "a.csv").status == 0
    twinlift.read(tmp_path).save(tmp_path, force=True)
    assert not (tmp_path / "flight.journal").exists()
    assert twinlift.read(tmp_path).summary["cut_off"]


def test_writing_frames_changes_nothing_in_a_flappers_log(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_FRAME_BYTES", 0)
    monkeypatch.setattr(flying, "_MOST_STEPS", 97)
    saved = twinlift.simulate("flapper-stand", out=tmp_path, report=False)
    monkeypatch.undo()
    flight = twinlift.simulate("flapper-stand")
    assert saved.summary == flight.summary
    assert all(np.array_equal(saved[name], flight[name]) for name in flight)


def test_a_slow_flight_reaches_the_disk_within_seconds(tmp_path):
    def slow(measured, wanted):
        time.sleep(0.01)
        begun = (tmp_path / "run/flown.toml").exists()
        if begun and twinlift.read(tmp_path / "run")["time"][-1] > 0.1:
            shutil.copytree(tmp_path / "run", tmp_path / "copy")
            raise twinlift.TwinliftError("enough")
        return {}

    twinlift.simulate("bicopter", controller=slow, out=tmp_path / "run", report=False)
    assert 0.1 < twinlift.read(tmp_path / "copy").summary["duration"] < 3


def signalled(arguments, sign, number):
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            while process.poll() is None and not sign(process):
                time.sleep(0.01)
            process.send_signal(number)
            return *process.communicate(timeout=60), process.returncode
        finally:
            process.kill()


@unix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_a_run_as_ctrl_c_does(tmp_path, name):
    if signal.getsignal(getattr(signal, name)) is signal.SIG_IGN:
        pytest.skip("the signal is ignored here, as under nohup")
    command = ["-m", "twinlift", "run", *ENDLESS, "--out", tmp_path, "--json"]
    begun = (tmp_path / "flight.journal").exists
    out, _, status = signalled(command, lambda _: begun(), getattr(signal, name))
    flight = twinlift.read(tmp_path)
    assert (status, json.loads(out)) == (1, flight.summary)
    assert f"stopped by {name}" in flight.summary["cause"]
    assert pq.read_table(tmp_path / "flight.parquet")["time"][-1].as_py() == flight["time"][-1] > 0


@unix
def test_sigterm_ends_a_script_once_its_record_is_whole(tmp_path):
    script = "import sys, twinlift as t\nlong = {'run.duration': '1000 h', 'run.log_rate': 1}\n"
    script += "t.simulate(t.load('bicopter', long), out=sys.argv[1], report=False); print('on')"
    begun = (tmp_path / "flight.journal").exists
    out, _, status = signalled(["-c", script, tmp_path], lambda _: begun(), signal.SIGTERM)
    assert (out, status) == ("", -signal.SIGTERM)
    assert json.loads((tmp_path / "summary.json").read_text())["outcome"] == "interrupted"


@unix
def test_sigterm_ends_a_sweep_and_a_view_as_ctrl_c_does(tmp_path):
    sweep = ["-m", "twinlift", "sweep", "bicopter", "--runs", "100000", "--out", tmp_path]
    sweep += ["--batch", "16"]
    _, err, status = signalled(sweep, lambda _: any(tmp_path.glob("runs.*/0*")), signal.SIGTERM)
    assert status == 1 and "Stopped by SIGTERM. To resume" in err
    view = ["-m", "twinlift", "view", "bicopter", "--no-browser"]
    assert signalled(view, lambda process: process.stdout.readline(), signal.SIGTERM)[2] == 0
