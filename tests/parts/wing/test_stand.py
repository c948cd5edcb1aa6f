import math

import casadi as ca
import numpy as np
import pytest
from parts.wing.rig import STRIPS, every_step, free, halved, means, similar, stand
from pytest import approx

import twinlift
from twinlift.mechanics.link import Joint
from twinlift.mechanics.springs import stop


def flapping_at(frequency, wing=None):
    return stand(wing, **{"control.commands.wingbeat.frequency": frequency})


@pytest.mark.parametrize(
    ("frequency", "lift", "power"), [(20, 0.0838, 0.836), (30, 0.1886, 2.82), (40, 0.3357, 6.69)]
)
def test_lift_and_power_are_those_of_the_hinge_equation(frequency, lift, power):
    assert means(flapping_at(frequency)) == (approx(lift, 0.01), approx(power, 0.02))


@pytest.mark.parametrize("wing", [{}, {"aero": STRIPS}, {"mass": "3 mg"}])
@pytest.mark.parametrize("frequency", [20, 40])
def test_halving_the_step_moves_lift_and_power_by_under_half_a_percent(frequency, wing):
    scenario = flapping_at(frequency, wing)
    assert means(halved(scenario)) == approx(means(scenario), rel=0.005)


@pytest.mark.parametrize(("size", "frequency"), [(0.015, 150), (0.11, 18)])
def test_small_fast_and_large_slow_wings_are_as_accurate_at_their_default_steps(size, frequency):
    scenario, force, power = similar(size, frequency)
    found = means(scenario)
    assert found == (approx(0.1886 * force, 0.01), approx(2.82 * power, 0.02))
    assert means(halved(scenario)) == approx(found, rel=0.005)


@pytest.mark.parametrize("wing", [{}, {"aero": STRIPS}])
def test_similar_wings_of_3_mm_and_1_m_give_similar_results(wing):
    cases = [similar(0.003, 200, wing), similar(1.0, 2, wing)]
    tiny, huge = (np.array(means(scenario)) / scales for scenario, *scales in cases)
    assert tiny == approx(huge, rel=2e-3)


@pytest.mark.parametrize("frequency", [10, 20, 30, 37.48, 40, 41.3, 43.7, 50, 55])
def test_the_stop_yields_under_a_degree_at_the_default_step(frequency):
    feather = every_step(flapping_at(frequency))["wings.left.feather"]
    assert 45 < math.degrees(np.abs(feather).max()) < 46


def test_the_stop_never_pulls_and_gives_back_less_than_its_spring_holds():
    angle, rate = np.random.default_rng(2).normal(size=(2, 2000)) * [[1], [100]]
    joint = Joint("j", (1, 0, 0), ca.DM(angle), ca.DM(rate), limits=(-0.8, 0.8))
    torque = stop(joint, 2.0, 50.0, 0.01)
    torque, excess = torque.full().ravel(), angle - np.clip(angle, -0.8, 0.8)
    assert (torque * excess <= 0).all() and not torque[excess == 0].any()
    beyond_spring = (torque + 2.0 * 50.0**2 * excess) * rate
    assert beyond_spring.max() < 1e-6 and beyond_spring.min() < 0


def test_the_drive_supplies_the_air_and_the_stops_which_only_dissipate():
    summary = twinlift.simulate(stand({"stroke.efficiency": 0.5})).summary
    assert 1 < summary["mean_mechanical_power"] / summary["mean_aero_power"] < 1.1
    assert summary["mean_power"] > 2 * summary["mean_mechanical_power"]


@pytest.mark.parametrize("wing", [{}, {"aero": STRIPS}])
def test_the_stand_bears_the_mean_lift(wing):
    flight = every_step(stand(wing))
    late = (flight["time"] >= 0.3) & (flight["time"] < 0.6 - 1e-9)
    lift = flight.summary["mean_lift"]
    assert -flight["stand.force.z"][late].mean() == approx(lift, rel=0.02)
    assert -flight.summary["mean_stand.force.z"] == approx(lift, rel=1e-3)
    assert flight["aero.force.down"] == approx(-flight["lift"], abs=1e-9)


def test_a_step_too_long_for_the_stop_is_refused_by_its_name():
    with pytest.raises(twinlift.InputError, match=r"wings\.left\.feather\.stop"):
        twinlift.simulate(stand(**{"run.step": "0.5 ms"}))


def test_the_equations_of_the_plain_flapper_take_at_most_1570_operations():
    vehicle = free().vehicle
    assert vehicle.function(ca.cse(vehicle.x_dot)).n_instructions() <= 1570
