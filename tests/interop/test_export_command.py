from pathlib import Path

import pytest

import twinlift

SHORT = ("--set", "run.duration=0.1 s", "--set", "mission=[]")


def test_export_c_follows_its_options_and_overwrites_only_with_force(cli):
    Path("board").mkdir()
    Path("board/Makefile").write_text("mine")
    refused = cli("export", "c", "bicopter", "--out", "board", *SHORT)
    assert refused.status == 2 and "--force" in refused.err
    assert [path.read_text() for path in Path("board").iterdir()] == ["mine"]

    options = ("--precision", "float64", "--set", "control.rate=250 Hz", "--force", "--json")
    assert (
        cli("export", "c", "bicopter", "--out", "board", *SHORT, *options).json["file"] == "board"
    )
    header = Path("board/controller.h").read_text()
    assert "typedef double" in header and "CONTROLLER_PERIOD 0.004\n" in header


def test_a_saved_run_is_exported_as_a_table(cli):
    twinlift.simulate(twinlift.load("bicopter", {"run.duration": 1, "mission": []}), out="run")
    assert cli("export", "csv", "run", "--out", "a.csv").status == 0
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 101
    assert cli("export", "mat", "run", "--out", "a.mat").status == 0
    assert Path("a.mat").read_bytes().startswith(b"MATLAB")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["c", "flapper-stand"], "open loop"),
        (["c", "bicopter", "--platform", "linux"], "no effect"),
        (["fmu", "bicopter", "--precision", "float32"], "no effect"),
        (["fmu", "bicopter", "--parameter", "body.mas"], "Did you mean 'mass'"),
        (["fmu", "bicopter", "--parameter", "body.inertia"], "body.inertia"),
        (["fmu", "bicopter", "--parameter", "rotors.left.max_rate"], "have a value"),
        (["fmu", "bicopter", "--parameter", "control.rate"], "one quantity of a part"),
        (["csv", "run", "--set", "body.mass=1"], "no effect"),
        (["csv", "bicopter"], "no flight record"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_leaves_nothing(cli, arguments, message):
    result = cli("export", *arguments, "--out", "out")
    assert result.status == 2 and message in result.err
    assert not list(Path().iterdir())


def test_export_c_warns_of_a_law_that_is_unstable_on_the_vehicle_and_of_no_other(cli, caplog):
    """The thrust lags by 80 ms. Ten times that is far beyond the roll loop's phase margin."""
    assert cli("export", "c", "bicopter", "--out", "a", *SHORT, "--json").json["warnings"] == []
    assert not caplog.text
    slow = ("--set", "perturbed.rotors.left.time_constant=0.8")
    (warning,) = cli("export", "c", "bicopter", "--out", "b", *SHORT, *slow, "--json").json[
        "warnings"
    ]
    assert "The closed loop is unstable in hover" in warning and caplog.text.count(warning) == 1
