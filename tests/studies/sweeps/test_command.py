"""The command, its folder, and what happens when a process is lost."""

import json
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest

import twinlift
from twinlift.studies.sweeps.schedulers import local_cluster

VARY = {"body.mass": "uniform(7 kg, 18 kg)"}
FLAGS = ["--set", "run.duration=4", "--vary", "body.mass=uniform(7 kg, 18 kg)", "--runs", "120"]
FLAGS += ["--diagnose", "0"]


@pytest.fixture(scope="module")
def scenario():
    return twinlift.load("bicopter", {"run.duration": 4, "initial.position.down": -10})


@pytest.fixture(scope="module")
def whole(scenario):
    return twinlift.sweep(scenario, VARY, 120, threads=1)


def test_the_command_saves_rows_a_summary_and_a_report(cli, tmp_path, whole):
    result = cli("sweep", "bicopter", *FLAGS, "--out", "s", "--json")
    assert result.status == 0
    assert result.json == json.loads((tmp_path / "s/summary.json").read_text())
    assert result.json == twinlift.sweep("s").summary
    about_runs = dict.fromkeys(("failures", "worst"))  # These hold commands that name the folder.
    assert result.json | about_runs == whole.summary | about_runs
    assert set(result.json["outcomes"]) == {"completed", "crashed"}
    assert pq.ParquetFile("s/runs.parquet").read().equals(whole.table, check_metadata=False)
    assert twinlift.sweep("s").units["body.mass"] == "kg"
    assert (tmp_path / "s/report.html").is_file()
    assert cli("sweep", "bicopter", *FLAGS, "--out", "s").status == 2
    assert "completed" in cli("sweep", "bicopter", *FLAGS, "--out", "s", "--force").out


def test_a_row_flies_again_alone_and_so_does_its_record(cli, tmp_path, whole):
    cli("sweep", "bicopter", *FLAGS, "--out", "s", "--no-report")
    alone = cli("sweep", "s", "--row", 5, "--json").json
    assert alone["final"]["position.down"] == pytest.approx(
        whole["final.position.down"][5], abs=1e-9
    )
    assert (tmp_path / "s/row-5/report.html").exists()
    for record in ("s/row-5", "s/row-5/flown.toml"):
        assert cli("run", record, "--no-report", "--json").json["final"] == alone["final"]
    assert cli("sweep", "s", "--row", 120).status == 2


def test_a_killed_sweep_finishes_with_every_row_once(cli, tmp_path, whole):
    arguments = ["sweep", "bicopter", *FLAGS, "--out", "s", "--no-report"]
    command = [sys.executable, "-m", "twinlift", *arguments, "--batch", "1", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(tmp_path.glob("s/runs.parquet/0*"))) < 4:
            time.sleep(0.002)
        process.kill()
    assert 4 <= len(pq.read_table("s/runs.parquet")) < 120
    first = min(tmp_path.glob("s/runs.parquet/0*"))
    first.write_bytes(first.read_bytes()[:50])  # As after a power cut.
    other = cli(*arguments, "--set", "run.seed=1")
    assert other.status == 2 and "another sweep is unfinished" in other.err
    assert cli(*arguments, "--batch", 7).status == 0
    assert pq.read_table("s/runs.parquet").equals(whole.table)


def test_resuming_flies_only_what_is_missing(scenario, tmp_path, whole):
    def interrupt(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(twinlift.TwinliftError, match="To resume"):
        twinlift.sweep(scenario, VARY, 120, batch=10, out=tmp_path, progress=interrupt)
    shares = []
    resumed = twinlift.sweep(tmp_path, batch=10, report=False, progress=shares.append)
    assert shares == pytest.approx([n / 12 for n in range(7, 13)])
    assert resumed.table.equals(whole.table)


def test_a_cluster_that_loses_a_worker_gives_the_same_rows(scenario, tmp_path, whole):
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victims = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        own = [psutil.Process(), *victims]
        sockets = [c for p in own for c in p.net_connections() if c.status == "LISTEN"]
        assert {c.laddr.ip for c in sockets} == {"127.0.0.1"}

        def lose_one(share):
            if share > 0.2 and len(victims) == 2:
                victims.pop().kill()

        options = {"batch": 2, "out": tmp_path, "report": False, "progress": lose_one}
        runs = twinlift.sweep(scenario, VARY, 120, scheduler=cluster.scheduler_address, **options)
    assert len(victims) == 1
    assert runs.table.equals(whole.table)


def test_a_local_cluster_gives_the_same_rows(scenario, whole):
    pytest.importorskip("distributed")
    assert twinlift.sweep(scenario, VARY, 120, scheduler="local", threads=1).table.equals(
        whole.table
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "body.mas=[8, 9]"], "Did you mean 'mass'"),
        (["--vary", "body.mas=normal(8, 1)"], "Did you mean 'mass'"),
        (["--vary", "body.mass=unifrom(8, 9)"], "Did you mean 'uniform'"),
        (["--vary", "body.mass=uniform(9, 8)"], "lower bound"),
        (["--vary", "body.mass=uniform(8,5, 9)"], "decimal point"),
        (["--vary", "body.mass=normal(8 m, 1 m)"], "wrong dimension"),
        (["--vary", "body.mass=uniform(8, 4 + 5)"], "not a unit"),
        (["--vary", "body.mass=normal(8500, 200 g)"], "Give each value its unit"),
        (["--vary", "body.mass=[]"], "expected [a, b, c]"),
        (["--vary", "body.mass=8"], "expected [a, b, c]"),
        (["--vary", "body.mass=[8, nan]"], "finite"),
        (["--vary", "body.mass=linspace(8, 9, 1)"], "from 2 to"),
        (["--vary", "body.mass=random"], "initial.attitude"),
        (["--vary", "initial.attitude.roll=normal(0, 10)"], "bare angle"),
        (["--vary", "body.mass=[8, 9]", "--vary", "body.mass=[7]"], "twice"),
        (["--vary", "rotors.*.max_thrust=[70]", "--vary", "rotors.left.max_thrust=[7]"], "twice"),
        (["--vary", "body.mass=[7, 8, 9]", "--runs", "2"], "3 points"),
        (["--runs", "0"], "from 1 to"),
        (["--runs", "1000000000"], "from 1 to"),
        (["--runs", "2", "--threads", "0"], "--threads"),
        (["--runs", "2", "--set", "run.engine=mujoco"], "native engine"),
        (["--row", "1"], "sweep's folder"),
        ([], "nothing varies"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(cli, tmp_path, flags, message):
    result = cli("sweep", "bicopter", *flags)
    assert result.status == 2 and message in result.err
    assert not list(tmp_path.glob("runs/*"))


def test_a_short_sweep_prints_each_row(cli):
    vary = "control.commands.wingbeat.frequency=[20 Hz, 30 Hz]"
    model = ("--set", "wings.left.aero.kind=closed-form")
    rows = cli("sweep", "flapper-stand", *model, "--vary", vary, "--no-report").out.splitlines()
    (row,) = (row for row in rows if "30 Hz" in row)
    assert "completed" in row and "0.188" in row
