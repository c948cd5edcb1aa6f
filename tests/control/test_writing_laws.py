"""What the writer of a law is given, and what is said about each slip."""

import math
import os
import shlex
from typing import Annotated, ClassVar, Literal

import casadi as ca
import numpy as np
import pytest
from support import ROOT, fly

import twinlift
from twinlift.cli import plugins
from twinlift.control import CONTROLLERS, Controller
from twinlift.control.cascade import Cascade
from twinlift.schema import Matrix, key
from twinlift.studies.sweeps.plugins import plugins_in

SHORT = {"mission": [], "run.duration": 2}


@pytest.fixture
def own_registry(monkeypatch):
    """What a test registers is forgotten after it."""
    monkeypatch.setattr(CONTROLLERS, "_classes", dict(CONTROLLERS.all()))


def flown_with(write, changes=None):
    class Written(Controller):
        kind: Literal["test-written"] = "test-written"
        K: Annotated[tuple, Matrix()] = key("A matrix", ((1.0, 2.0), (3.0, 4.0)))
        written: ClassVar = staticmethod(write)

        def design(self, law, vehicle, hover):
            self.written(self, law, vehicle)

    return fly("bicopter", SHORT | {"control.kind": "test-written"} | (changes or {}))


def test_gains_may_be_matrices_and_tables_and_a_law_reads_the_time(own_registry):
    def write(table, law, vehicle):
        K = law.gain("K", table.K)
        law.signal("product", "", K @ ca.vertcat(1, law.time), "ab")
        law.signal("entry", "", law.schedule("S", law.time, [0.5, 1, 1.5], [K0, 3 * K0, -K0])[0, 1])

    K0 = np.array([[0, 1], [7, 7]])
    flight = flown_with(write, {"control.K": [[1, 2], [3, 4]], "control.K.1.1": 5})
    assert Matrix().read([K0, 2 * K0]) == (((0, 1), (7, 7)), ((0, 2), (14, 14)))
    time = flight["time"][:-1]
    assert flight["product.b"][:-1] == pytest.approx(3 + 5 * time)
    assert flight["entry"][:-1] == pytest.approx(np.interp(time, [0.5, 1, 1.5], [1, 3, -1]))
    with pytest.raises(twinlift.InputError, match="same length"):
        flown_with(write, {"control.K": [[1, 2], [3]]})


def command(name, value):
    return lambda _, law, vehicle: law.commands.update({name: value(law, vehicle)})


def thrust(value):
    return command("rotors.left.thrust", value)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (
            thrust(lambda law, _: math.cos(law.measure("euler.roll"))),
            r"line \d+.*math\.cos.*ca\.cos",
        ),
        (thrust(lambda law, _: max(law.measure("euler.roll"), 0)), r"line \d+.*ca\.fmax"),
        (thrust(lambda law, _: 1 if law.time > 1 else 0), r"line \d+.*ca\.if_else"),
        (command("rotors.left.trust", lambda *_: 1), "Did you mean 'rotors.left.thrust'"),
        (thrust(lambda law, _: law.wanted("postion.down")), "Did you mean 'position.down'"),
        (thrust(lambda law, _: law.measure("rate", "xyz")), "must be one value"),
        (thrust(lambda *_: "40 N"), "must be one value, in SI"),
        (thrust(lambda _, vehicle: vehicle.time), "Use law.time"),
        (thrust(lambda _, vehicle: vehicle.omega_B[0]), "Use law.measure"),
        (thrust(lambda law, _: law.gain("k", 1) + law.gain("k", 2)), "declared twice"),
        (thrust(lambda law, _: law.state("s", law.measure("rate", "xyz"))), "components"),
        (thrust(lambda law, _: law.schedule("s", 0, [2, 1], [0, 0])), "rising breakpoints"),
        (lambda _, law, __: law.signal("airspeed", "m/s", 0), "a signal of the vehicle"),
    ],
)
def test_a_slip_is_named(write, message, own_registry):
    with pytest.raises(twinlift.InputError, match=message):
        flown_with(write)


def test_a_callback_logs_its_own_signals():
    def controller(measured, wanted):
        return {"signal.double": 2 * measured["time"]}

    scenario = twinlift.load("bicopter", SHORT)
    assert (
        "signals = {'double'" in twinlift.simulate(scenario, controller=controller).summary["cause"]
    )
    controller.signals = {"double": "s"}
    flight = twinlift.simulate(scenario, controller=controller)
    assert flight["double"][:-1] == pytest.approx(2 * flight["time"][:-1])
    assert flight.units["double"] == "s" and "wanted.position.down" in flight


@pytest.mark.parametrize(
    ("controller", "message"),
    [
        (lambda measured, _: {"x": measured["postion.down"]}, "Did you mean 'position.down'"),
        (lambda *_: {"rotors.left.trust": 1}, "Did you mean 'rotors.left.thrust'"),
        (lambda *_: None, "returned None"),
    ],
)
def test_a_callbacks_slip_is_named(controller, message):
    flight = twinlift.simulate(twinlift.load("bicopter", SHORT), controller=controller)
    assert message in flight.summary["cause"]


def test_one_loop_can_be_replaced_and_the_rest_kept(own_registry):
    class Stiff(Cascade):
        kind: Literal["test-stiff"] = "test-stiff"

        def vertical_loop(self, law, loop):
            return loop.demand(4 * loop.position_error + 3 * loop.velocity_error)

    heavy = {"control.kind": "test-stiff", "perturbed.body.mass": 9.35, "initial.trim": False}
    flight = fly("bicopter", heavy | {"mission": [{"at": 0, "position": [1, 0, -10]}]})
    # With no integrator, the error gives the tenth of the weight that the law does not know.
    assert flight["position.down"][-1] == pytest.approx(-10 + 0.981 / 4, abs=0.005)
    assert flight["position.north"][-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("method", "meant"),
    [
        ("vertcal_loop", "vertical_loop,"),
        ("Rate_Loop", "rate_loop,"),
        ("position_loop", "horizontal_loop or"),
    ],
)
def test_a_method_that_would_replace_no_loop_is_refused(method, meant, own_registry):
    class Slip(Cascade):
        kind: Literal["test-slip"] = "test-slip"

    setattr(Slip, method, lambda self, law, loop: 0)
    with pytest.raises(twinlift.InputError, match=f"Slip.{method} replaces no .* Name it {meant}"):
        twinlift.load("bicopter", {"control.kind": "test-slip"})


def test_a_law_whose_file_was_not_given_is_told_so():
    with pytest.raises(twinlift.InputError, match=r"unknown kind 'adrc'.* needs --plugin"):
        twinlift.load("bicopter", {"control.kind": "adrc"})


def test_the_starter_flies_and_its_saved_run_names_it(cli, own_registry):
    assert "control.kind=my-indi" in cli("new", "indi.py").out
    assert cli("new", "indi.py").status == 2
    flags = ["--set", "control.kind=my-indi", "--no-report", "--out", "saved"]
    assert cli("run", "bicopter", "--plugin", "indi.py", *flags).status == 0
    assert "rate_error.pitch" in twinlift.read("saved")
    del CONTROLLERS._classes["my-indi"]
    refused = cli("check", "saved")
    assert refused.status == 2 and "--plugin" in refused.err and "indi.py" in refused.err


@pytest.mark.skipif(os.name == "nt", reason="Windows quotes in its own way")
def test_the_command_that_new_prints_can_be_pasted(cli):
    def printed(*arguments):
        return shlex.split(cli("new", *arguments).out.partition("with: ")[2])

    assert printed("Jo's craft.toml") == ["twinlift", "run", "Jo's craft.toml"]
    options = ["my law.py", "--set", "body.mass=9 kg", "--set", "control.kind=my-law"]
    assert printed(*options[:3]) == ["twinlift", "run", "bicopter", "--plugin", *options]


IN_A_PACKAGE = {
    "lab_law.py": """
from typing import Literal
from lab_tools.thrust import hover
from twinlift.control import Controller

class Lab(Controller):
    kind: Literal["test-lab"] = "test-lab"

    def design(self, law, vehicle, trim):
        law.commands["rotors.left.thrust"] = hover(vehicle)
""",
    "lab_tools/thrust.py": "from .sizes import G\nhover = lambda vehicle: G * vehicle.mass / 2",
    "lab_tools/sizes.py": "G = 9.8",
    "lab_private.py": "",
}


def test_plugins_reach_the_workers_of_a_cluster(tmp_path, own_registry):
    pytest.importorskip("distributed")

    class InNotebook(Controller):
        kind: Literal["test-notebook"] = "test-notebook"

        def design(self, law, vehicle, hover):
            law.commands["rotors.left.thrust"] = 41 + law.time

    plugins.module(str(ROOT / "examples" / "compiled_controller.py"))
    (tmp_path / "lab/lab_tools").mkdir(parents=True)
    for name, text in IN_A_PACKAGE.items():
        (tmp_path / "lab" / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:  # A local worker would inherit the path.
        patch.syspath_prepend(tmp_path / "lab")
        import lab_private  # noqa: F401

        plugins.module(str(tmp_path / "lab/lab_law.py"))
    assert "lab_private" not in plugins_in("test-lab").sources
    scenario = twinlift.load("bicopter", SHORT)
    vary = {"control.kind": ["hold-height", "test-notebook", "test-lab"], "body.mass": [8, 9]}
    options = {"out": tmp_path, "report": False, "diagnose": 0}
    remote = twinlift.sweep(scenario, vary, scheduler="local", threads=1, **options)
    assert remote.table.equals(twinlift.sweep(scenario, vary).table)
    assert "invalid" not in list(remote["outcome"])
    assert list(tmp_path.glob("flown-data/*/compiled_controller.py"))


def test_a_once_a_beat_law_of_the_users_hovers_and_has_margins(own_registry):
    plugins.module(str(ROOT / "examples" / "once_a_beat.py"))
    start = {"control.kind": "beat-lqr", "initial.velocity": [0.1, 0, 0], "run.duration": 4}
    scenario = twinlift.load("flapper-averaged", SHORT | start)
    model, flight = twinlift.linearize(scenario), fly(scenario)
    assert model.stable and model.margins["pitch"].phase > 0
    assert abs(flight["velocity.north"][-1]) < 0.01


def test_the_tutorial_needs_under_sixty_lines_of_the_users_code():
    text = (ROOT / "docs" / "tutorial-control-law.md").read_text(encoding="utf-8")
    assert 30 < sum(block.count("\n") - 1 for block in text.split("```")[1::2]) < 60
