"""A small part of the scoreboard, flown as a user would fly it."""

from itertools import islice

import numpy as np
import pytest
from support import ROOT, shared

from validation import data_sets, forward_flight, rotors

UNSTEADY = {"kind": "unsteady"}


@pytest.fixture(scope="module", autouse=True)
def page():
    shared("data")
    return (ROOT / "docs" / "validation.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("data_set", "index"),
    [
        (data_sets.robofly, 2),
        (data_sets.fruit_fly, 0),
        (data_sets.planform_sweep, 4),
        (data_sets.rolling_plate, 1),
        (data_sets.yeo, 0),
        (data_sets.planform_sweep, 0),
        (data_sets.revolving, 4),
    ],
)
def test_the_unsteady_model_follows_a_case_of_each_data_set(data_set, index):
    case = next(islice(data_set(UNSTEADY), index, None))
    for kind, value in case.score(data_sets.flown(case.scenario)):
        assert value > 0.85 if kind == "trace" else abs(value) < 0.2, kind


def test_the_unsteady_model_follows_a_vortex_lattice_in_forward_flight():
    """The figures are Ptera Software's, from `python -m validation.forward_flight`."""
    found = forward_flight.lift_and_thrust(forward_flight.CASES[0], UNSTEADY)
    assert found == pytest.approx((0.4484, 0.07054), rel=0.1)


def test_the_recommended_strips_follow_the_robotic_and_the_real_fly():
    strips = {"kind": "strips"}
    for case in (*data_sets.robofly(strips), *data_sets.fruit_fly(strips)):
        force, trace = case.score(data_sets.flown(case.scenario))
        assert abs(force.value) < 0.15 and trace.value > 0.8, case.name


def test_the_recommended_strips_follow_the_planform_sweep():
    cases = data_sets.planform_sweep({"kind": "strips"})
    assert np.mean([abs(c.score(data_sets.flown(c.scenario))[0].value) for c in cases]) < 0.15


def test_the_recommended_strips_follow_flappy_on_which_nothing_was_fitted():
    for volts in (8, 12, 16):
        lift, fitted = data_sets.flappy(volts, {"kind": "strips"})
        assert lift == pytest.approx(fitted, rel=0.15)


@pytest.mark.parametrize("name", rotors.UIUC)
def test_a_propeller_from_its_geometry_follows_the_wind_tunnel(page, name):
    worst = np.abs(rotors.propeller_errors(name)).max(axis=0)
    assert (worst < 0.1).all() and "{:.1%} and {:.1%}".format(*worst) in page


def test_the_xv15_rotor_follows_its_tests_in_hover_cruise_and_edgewise_flight(page):
    assert rotors.rms(rotors.hover_errors()[1]) < 0.03
    assert rotors.rms(rotors.cruise_errors()) < 0.04
    assert rotors.rms(rotors.edgewise_errors()) < 0.0005


def test_the_induced_velocity_in_descent_follows_castles_and_gray(page):
    assert np.abs(rotors.descent_errors()).mean() < 0.15
