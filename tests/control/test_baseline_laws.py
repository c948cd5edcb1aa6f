"""INDI and the scheduled LQR, on default settings."""

import ast

import numpy as np
import pytest
from interop.board.boards import make
from support import ROOT, fly

import twinlift
from twinlift.control.design import lqr
from validation.laws import random_bicopter

each_law = pytest.mark.parametrize("kind", ["indi", "scheduled-lqr"])


@each_law
def test_it_flies_the_whole_mission_of_the_tiltrotor_on_its_estimator(kind):
    flight = fly("tiltrotor", {"control.kind": kind})
    assert flight.summary["success"], flight.summary["failures"]
    assert flight["rotors.left.tilt"].max() > np.radians(80) and flight["on_ground"][-1]


@each_law
def test_it_flies_the_bicopter_and_its_c_gives_the_same_commands(kind, tmp_path):
    scenario = twinlift.load("bicopter", {"control.kind": kind})
    assert fly(scenario).summary["success"] and not twinlift.check(scenario).findings
    assert "passed" in make(twinlift.export("c", scenario, tmp_path / "c"), "test")


@each_law
def test_it_flies_a_bicopter_of_another_size_that_is_off_balance_in_a_wind(kind):
    assert fly(random_bicopter(1), {"control.kind": kind}).summary["success"]


@each_law
def test_a_wrong_mass_and_centre_of_mass_leave_no_steady_error(kind):
    wrong = {"body.mass": 10, "body.center_of_mass": [0.01, 0.02, 0]}
    model = twinlift.linearize(
        twinlift.load("bicopter", {"control.kind": kind, "perturbed": wrong})
    )
    assert model.stable
    assert model.summary["equilibrium"]["position_error"] == pytest.approx([0, 0, 0], abs=1e-6)


def test_a_gain_that_the_law_does_not_use_is_refused():
    with pytest.raises(twinlift.InputError, match="rate_i: indi does not use this gain"):
        fly("bicopter", {"control": {"kind": "indi", "roll": {"rate_i": 1}}})


def test_an_unused_key_is_refused_at_its_default_though_the_law_without_it_is_known():
    twinlift.simulate(twinlift.load("bicopter", {"run.duration": 0.01}))
    with pytest.raises(twinlift.InputError, match=r"transition\.schedule"):
        twinlift.simulate(twinlift.load("bicopter", {"control.transition.schedule": []}))


def test_the_regulator_of_a_double_integrator_is_the_textbooks():
    gain = lqr([[0, 1], [0, 0]], [[0], [1]], [1, 0], [1], period=1e-4)
    assert gain == pytest.approx(np.array([[1, 2**0.5]]), rel=1e-3)


@pytest.mark.parametrize("module", ["indi", "scheduled_lqr"])
def test_a_baseline_uses_only_what_the_manual_describes(module):
    manual = (ROOT / "docs" / "control-laws.md").read_text(encoding="utf-8")
    tree = ast.parse((ROOT / f"src/twinlift/control/{module}.py").read_text(encoding="utf-8"))
    used = {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("law", "loop")
    }
    assert len(used) > 10 and not [name for name in used if f"`{name}" not in manual]
