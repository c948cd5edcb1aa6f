"""What each released format stored still opens whole. Never write these files again."""

import json

import pyarrow.parquet as pq
import pytest
from support import ROOT

import twinlift


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/stored/*/*")), ids=lambda p: p.name)
def test_a_stored_run_and_its_scenario_open_whole(folder, tmp_path):
    flight, table = twinlift.read(folder), pq.read_table(folder / "flight.parquet")
    assert {name: flight[name].tolist() for name in flight} == table.to_pydict()
    assert flight.summary == json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    assert twinlift.load(folder / "flown.toml").parts == flight.scenario.parts
    assert twinlift.simulate(flight.scenario).summary["outcome"] == "completed"
    assert twinlift.report(folder, out=tmp_path / "report.html").file.exists()
