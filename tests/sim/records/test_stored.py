"""What each released format stored still opens whole. Never write these files again."""

import json
import shutil
import tomllib

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import ROOT

import twinlift
from twinlift.aero.equivalent_blade import continued
from twinlift.scenario.format_1 import migrated

RUNS = sorted(log.parent for log in ROOT.glob("tests/stored/*/*/flight.parquet"))


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "old")


@pytest.mark.parametrize("folder", RUNS, ids=lambda p: p.name)
def test_a_stored_run_and_its_scenario_open_whole(folder, tmp_path):
    flight, table = twinlift.read(folder), pq.read_table(folder / "flight.parquet")
    assert {name: flight[name].tolist() for name in flight} == table.to_pydict()
    assert flight.summary == json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    assert twinlift.load(folder / "flown.toml").parts == flight.scenario.parts
    assert twinlift.simulate(flight.scenario).summary["outcome"] == "completed"
    assert twinlift.report(folder, out=tmp_path / "report.html").file.exists()
    assert '"badge plain">completed' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_tilt_rotor_of_format_1_flies_its_mission_with_its_rotors_over_the_wing(old):
    scenario = twinlift.load(old / "tiltrotor/flown.toml", {"run.duration": 95})
    assert twinlift.simulate(scenario).summary["success"]


def test_a_run_of_format_1_keeps_its_meaning_and_says_how_it_was_read(cli, old):
    then = twinlift.read(old / "drawn")
    again = cli("run", old / "drawn", "--no-report", "--out", "again", "--json").json
    assert again["step"] == pytest.approx(then.summary["step"], rel=1e-12)
    feather = "wings.left.feather"
    assert again["final"][feather] == pytest.approx(then.summary["final"][feather], rel=1e-6)
    notices = {notice["key"]: notice["message"] for notice in again["notices"]}
    assert "read as 108 A*s" in notices["battery.capacity"]
    assert "no longer at" in notices["wing.csv"]
    stated = twinlift.read("again").about["scenario"]
    assert stated["wings"]["left"]["aero"]["kind"] == "closed-form"


def test_a_record_of_format_1_keeps_a_thrust_that_does_not_fall_with_airspeed(old):
    file = old / "tiltrotor/flown.toml"
    stated = tomllib.loads(file.read_text(encoding="utf-8"))
    stated["rotors"]["left"]["propeller"]["thrust"] = [0.1, 0, 0]
    flown, edited = (migrated(stated, kept)[0]["rotors"]["left"] for kept in (True, False))
    power = flown["propeller"]["power"]
    assert continued(flown["propeller"]["thrust"], power)[0] == pytest.approx([0.1, 0, 0], abs=1e-8)
    assert continued(edited["propeller"]["thrust"], power)[0][2] < -0.01


def test_saving_a_run_of_format_1_makes_it_stand_alone(old, tmp_path):
    then = twinlift.read(old / "drawn")
    lift = then["lift"]
    then.save(tmp_path / "far/from/here/new", report=False)
    shutil.rmtree(old)
    new = twinlift.read(tmp_path / "far/from/here/new")
    assert new.about["format"] == 2 and np.array_equal(new["lift"], lift)
    assert twinlift.simulate(new.scenario).summary["steps"] == then.summary["steps"]


def test_a_finished_sweep_of_format_1_opens_whole_and_flies_a_row(cli, old):
    before = {path: path.read_bytes() for path in (old / "sweep").iterdir()}
    runs = twinlift.sweep(old / "sweep")
    assert runs.table.equals(pq.read_table(old / "sweep/runs.parquet"))
    stored = json.loads(before[old / "sweep/summary.json"])
    assert {key: runs.summary[key] for key in stored} == stored
    page = runs.page().html()
    assert "Distributions" in page and "badge good" not in page and not runs.summary["judged"]
    assert cli("sweep", old / "sweep").status == 0
    assert {path: path.read_bytes() for path in (old / "sweep").iterdir()} == before
    alone = cli("sweep", old / "sweep", "--row", 3, "--no-report", "--json").json
    assert alone["steps"] == runs["steps"][3]
    assert alone["final"]["position.down"] == pytest.approx(
        runs["final.position.down"][3], abs=1e-9
    )


def test_an_unfinished_sweep_of_format_1_resumes_and_mixes_no_rows(cli, old):
    folder = old / "unfinished"
    earlier = pq.read_table(folder / "runs.parquet")
    assert cli("sweep", folder, "--row", 3, "--no-report").status == 0
    assert cli("sweep", folder, "--no-report").status == 0
    (old / "wing.csv").unlink()
    runs = twinlift.sweep(folder)
    assert runs["run"].tolist() == [0, 1, 2, 3] and runs.table["success"].null_count == 0
    assert runs["steps"][2:].tolist() == earlier["steps"].to_pylist()
    assert pq.read_table(folder / "runs-before-upgrade.parquet").equals(earlier)
    assert runs.scenario(0).parts["battery"].capacity == 108


def test_a_newer_format_is_refused(cli, old):
    study = old / "sweep/sweep.json"
    study.write_text(study.read_text().replace('"format": 1', '"format": 99'))
    assert "A newer one may read it" in cli("sweep", old / "sweep").err
