"""Slips with the name of an output, a pipe or an argument lose nothing, and are explained."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import twinlift

PATH = "time,north,east,height\n0,0,0,10\n1,0.1,0,10\n"
CRAFT = """extends = "bicopter"
mission = [{{ at = 0, trajectory.file = "{}" }}]
run.duration = 0.2
"""
WING = '<svg><polygon points="0,0 70,0 70,20 0,20"/></svg>'
FLAPPER = """extends = "flapper"
unset = ["wings.left.length", "wings.left.chord"]
wings.left.outline = { file = "wing.svg", unit = "mm" }
"""


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    texts = {
        "path.csv": PATH,
        "craft.toml": CRAFT.format("path.csv"),
        "child.toml": 'extends = "craft.toml"',
        "again.toml": CRAFT.format("saved/flight.parquet"),
        "fit/fitted.toml": 'extends = "../craft.toml"',
        "c/recorded.csv": PATH,
        "recorded.toml": CRAFT.format("c/recorded.csv"),
        "path.svg": PATH,
        "drawn.toml": CRAFT.format("path.svg"),
        "wing.svg": WING,
        "flapper.toml": FLAPPER,
        "log.csv": "time,position.down\n0,-10\n0.1,-10\n0.2,-10\n",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    twinlift.simulate(folder / "craft.toml", out=folder / "saved", report=False)
    return folder


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "tune craft.toml --out craft.toml",
        "tune child.toml --out fit/../craft.toml",
        "tune saved --out saved/flight.parquet",
        "identify flapper.toml --out flapper.toml",
        "identify flapper.toml --out twin.toml --plot wing.svg",
        "new craft.toml --from child.toml",
        "linearize craft.toml --out path.csv",
        *(f"{c} flapper.toml --plot wing.svg" for c in ("linearize", "corridor", "performance")),
        "conversion flapper.toml --plot wing.svg",
        "compare flapper.toml log.csv --plot wing.svg",
        "compare fit/fitted.toml log.csv --fit body.mass --out fit",
        *(f"export {kind} craft.toml --out craft.toml" for kind in ("ardupilot", "fmu", "mjcf")),
        *(f"export {kind} saved --out saved/flight.parquet" for kind in ("csv", "mat")),
        "export c recorded.toml --out c",
        "run again.toml --out saved",
        "sweep again.toml --vary run.seed=[1] --out saved",
        "sweep craft.toml --vary run.seed=[1] --no-report --export path.csv",
    ],
)
def test_no_command_overwrites_its_own_input_even_with_force(line, workshop, cli, tmp_path):
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    before, result = contents(), cli(*line.split(), "--force")
    assert result.status == 2 and "is an input" in result.err
    assert before.items() <= contents().items()


@pytest.mark.parametrize(
    "save",
    [
        lambda: twinlift.linearize("craft.toml").save("craft.toml", force=True),
        lambda: twinlift.linearize("drawn.toml").plot(out="path.svg", force=True),
        lambda: twinlift.performance("drawn.toml").plot(out="path.svg", force=True),
        lambda: twinlift.simulate("drawn.toml").plot(out="path.svg", force=True),
        lambda: twinlift.simulate("craft.toml").to_csv("path.csv", force=True),
        lambda: twinlift.sweep("craft.toml", runs=1).to_csv("path.csv", force=True),
        lambda: twinlift.sweep("drawn.toml", runs=1).plot(out="path.svg", force=True),
        lambda: twinlift.sweep("craft.toml", runs=1).to_latex("path.csv", force=True),
    ],
)
def test_no_result_in_python_overwrites_its_input_even_with_force(
    save, workshop, tmp_path, monkeypatch
):
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    before = contents()
    with pytest.raises(twinlift.InputError, match="is an input"):
        save()
    assert contents() == before


def test_a_rate_of_descent_with_a_unit_is_not_taken_for_an_option(cli):
    assert not cli("trim", "bicopter", "--climb", "-2 ft/s").err


def test_help_shows_the_default_that_python_has(cli):
    assert "[default: 5 deg]" in " ".join(cli("corridor", "--help").out.split())


def test_an_import_does_not_overwrite_a_file_that_the_model_includes(cli):
    body = '<worldbody><body><freejoint/><geom size="0.1"/></body></worldbody>'
    Path("part.xml").write_text(part := f"<mujoco>{body}</mujoco>")
    Path("robot.xml").write_text('<mujoco><include file="part.xml"/></mujoco>')
    assert "is an input" in cli("import", "robot.xml", "--out", "part.xml", "--force").err
    assert Path("part.xml").read_text() == part


@pytest.mark.parametrize(("scenario", "status"), [("bicopter", 0), ("bicoptre", 2)])
def test_a_reader_that_leaves_changes_neither_the_status_nor_the_errors(scenario, status):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "twinlift", "trim", scenario, "--json"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert result.returncode == status and "pipe" not in result.stderr


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("gradient", {"metric": "energy", "keys": [1]}),
        ("gradient", {"metric": "trim.power", "keys": None}),
        ("gradient", {"metric": ["energy"], "keys": "body.mass"}),
        ("sweep", {"vary": {1: [1, 2]}}),
        ("sweep", {"vary": ["body.mass"]}),
        ("tune", {"gains": [1]}),
        ("optimize", {"vary": {1: "between(1, 2)"}, "minimize": "energy"}),
        ("trim", {"hold": {1: 2}}),
        ("compare", {"only": [1]}),
        ("make_env", {"vary": {1: [1]}}),
        ("load", {"overrides": ["body.mass=2"]}),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(function, arguments):
    with pytest.raises(twinlift.InputError, match=r"^--\w+: expected"):
        getattr(twinlift, function)("bicopter", **arguments)
