import numpy as np
import pytest
from support import CLOSED_FORM

import twinlift
from twinlift.plant.trim_problem import TrimProblem

THRUST = "trim.commands.rotors.left.thrust"
WITH_AN_ELEVATOR = {
    "control.kind": "open-loop",
    "mission": [],
    "surfaces.tail": {
        "position": [-0.8, 0, 0],
        "span": "0.8 m",
        "chord": "0.3 m",
        "control": {"range": ["-25 deg", "25 deg"], "time_constant": "30 ms"},
    },
}


def solved_on_both_sides(scenario, key, value, step, read, speed=None):
    low, high = (
        read(twinlift.trim(scenario.changed({key: value + side}), speed)) for side in (-step, step)
    )
    return (high - low) / (2 * step)


def test_each_rotor_takes_half_of_any_added_weight():
    keys = ["body.mass", "world.gravity", "rotors.left.max_thrust", "control.gyro_filter"]
    found = twinlift.gradient("bicopter", THRUST, keys)
    assert list(found.values()) == pytest.approx([9.81 / 2, 8.5 / 2, 0, 0], abs=1e-7)


def test_the_thrust_of_a_climb_grows_as_its_drag_does():
    found = twinlift.gradient("bicopter", THRUST, ["trim.climb", "drag.area.z"], climb=5)
    drag = {"trim.climb": 1.225 * 0.25 * 5, "drag.area.z": 0.5 * 1.225 * 25}
    assert found == pytest.approx({key: value / 2 for key, value in drag.items()}, rel=1e-6)


def test_a_key_at_the_edge_of_its_range_has_a_one_sided_derivative():
    scenario = twinlift.load("bicopter", {"air.density": 1.225, "drag.area.z": 0})
    found = twinlift.gradient(scenario, THRUST, ["drag.area.z"], climb=5)
    assert found["drag.area.z"] == pytest.approx(0.25 * 1.225 * 25, rel=1e-6)


def test_keys_that_stay_symbols_need_no_further_trim(monkeypatch):
    scenario, solved = twinlift.load("bicopter", {"body.center_of_mass": [0, 0, 0]}), []
    twinlift.trim(scenario, 4)
    monkeypatch.setattr(TrimProblem, "_guesses", lambda *_: solved.append(1) or [])
    keys = ["body.mass", *(f"{k}.{c}" for k in ("drag.area", "body.center_of_mass") for c in "xz")]
    assert np.isfinite(
        list(twinlift.gradient(scenario, "trim.attitude.pitch", keys, speed=4).values())
    ).all()
    assert not solved


@pytest.mark.parametrize(
    ("key", "value"), [("body.mass", 8.5), ("rotors.left.max_thrust", 80), ("drag.area.x", 0.1)]
)
def test_with_a_redundant_actuator_it_follows_the_trim_that_is_returned(key, value):
    scenario = twinlift.load("bicopter", WITH_AN_ELEVATOR)
    expected = solved_on_both_sides(
        scenario, key, value, 0.01 * value, lambda trim: trim.attitude["pitch"], 12
    )
    found = twinlift.gradient(scenario, "trim.attitude.pitch", [key], speed=12)[key]
    assert found == pytest.approx(expected, rel=5e-3)
    assert expected


def test_a_flapper_beats_as_the_root_of_its_mass_and_its_power_follows():
    scenario = twinlift.load("flapper", CLOSED_FORM)
    frequency = twinlift.trim(scenario).commands["wingbeat.frequency"]
    slope = twinlift.gradient(scenario, "trim.commands.wingbeat.frequency", ["body.mass"])[
        "body.mass"
    ]
    # Lift grows as the square of the frequency. The hinge's spring makes it not quite so.
    assert slope == pytest.approx(frequency / (2 * scenario.vehicle.mass), rel=0.02)
    key = "wings.left.stroke.amplitude"
    low, high = (twinlift.trim(scenario.changed({key: f"{a} rad"})).period for a in (1.49, 1.51))
    found = twinlift.gradient(scenario, "trim.period", [key])[key]
    assert found == pytest.approx((high - low) / 0.02, rel=0.01)


@pytest.mark.parametrize(
    ("metric", "cause"),
    [("trim.atitude.pitch", "Did you mean 'attitude.pitch'"), ("trim.power", "not known")],
)
def test_a_metric_that_a_trim_lacks_is_refused(metric, cause):
    with pytest.raises(twinlift.InputError, match=cause):
        twinlift.gradient("bicopter", metric, ["body.mass"])


def test_the_power_of_a_hover_grows_as_its_weight_to_the_power_of_one_and_a_half(cli):
    propeller = "rotors.left.propeller={diameter='18 in', thrust=[0.1,0,0], power=[0.04,0,0]}"
    result = cli(
        *("gradient", "bicopter", "--set", "unset=['rotors.left.torque_ratio']"),
        *("--set", propeller, "--metric", "trim.power", "--key", "body.mass", "--json"),
    ).json
    assert result["gradient"]["body.mass"] == pytest.approx(1.5 * result["value"] / 8.5)
    assert result["keys"]["body.mass"]["method"] == "implicit function"
