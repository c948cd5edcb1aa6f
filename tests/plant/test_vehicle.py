"""A vehicle that is kept is never given for another scenario."""

import casadi as ca
import pytest
from cad_support import flapper_mjcf, marked

import twinlift


def test_a_stated_default_replaces_a_models_value_whatever_was_built_before(tmp_path):
    pytest.importorskip("mujoco")
    path = flapper_mjcf(tmp_path)
    path.write_text(path.read_text().replace('_feather"', '_feather" damping="1e-6"'))
    left = marked(stroke={"amplitude": "70 deg"}, feather={"stop": "45 deg"})["left"]
    left["aero"] = {"kind": "closed-form"}
    model = {"file": path, "wings": {"left": left}}
    scenario = twinlift.load({"body.fixed": True, "wingbeat.range": [10, 50], "model": model})

    def damping(vehicle):
        joint = list(vehicle.links.values())[2].joint
        assert joint.name.endswith("left.feather")
        return -vehicle.value(ca.jacobian(joint.torque, joint.rate), {"attitude.w": 1}, {}).item()

    own = scenario.vehicle
    assert float(own.root.inertia.center[0]) == pytest.approx(0.001)
    centred = scenario.changed({"body.center_of_mass": [0, 0, 0]}).vehicle
    assert centred.root.inertia.center.is_zero()
    undamped = scenario.changed({"model.wings.left.feather.damping": 0}).vehicle
    assert damping(own) - damping(undamped) == pytest.approx(1e-6)


def test_a_load_cell_on_a_free_vehicle_is_refused_even_with_its_defaults():
    assert twinlift.load("bicopter").vehicle.floating
    with pytest.raises(twinlift.InputError, match="load cell needs"):
        twinlift.simulate(twinlift.load("bicopter", {"stand.tare": True}))
