"""In float32, a flight is as precise far from the origin, and late in time, as at the start."""

from typing import Annotated

import casadi as ca
import numpy as np
import pytest

import twinlift
from twinlift.assembly import PARTS, Order, Part
from twinlift.kernel import evaluate
from twinlift.schema import Quantity, key
from twinlift.sim.offsets import Offset, Offsets

FAR = [10_000.3, -10_000.7, -10]
MASSES = {"body.mass": [8, 9]}
CIRCLE = [{"at": 0, "circle": {"radius": 2, "speed": 0.3}}]
CAMERAS = {"sensors.motion_capture": {"rate": 100, "delay": "13 ms"}}


def in_float32(changes, vary):
    return twinlift.sweep(twinlift.load("bicopter", changes), vary, precision="float32")


def both(changes, vary=MASSES, source="bicopter"):
    scenario = twinlift.load(source, changes)
    return [twinlift.sweep(scenario, vary, precision=p) for p in ("float32", "float64")]


def assert_alike(single, double, rel=1e-3, metres=1e-4):
    for name in ("tracking_error", "reference_error", "height_lost"):
        assert single[name] == pytest.approx(double[name], rel=rel, abs=1e-5), name
    for name in ("final.position.north", "final.position.east", "final.position.down"):
        assert single[name] == pytest.approx(double[name], rel=0, abs=metres), name


@pytest.mark.parametrize(
    "changes",
    [
        {"initial.position": FAR},
        {"initial.position": [0, 0, -10_000], "mission": CIRCLE},
        {"initial.position": FAR, "mission": CIRCLE} | CAMERAS,
    ],
    ids=["far", "high", "differenced"],
)
def test_a_sweep_10_km_from_the_origin_agrees_with_float64(changes):
    assert_alike(*both(changes))


def test_starts_that_are_a_millimetre_apart_10_km_away_stay_apart():
    starts = {"initial.position.north": FAR[0] + np.array([0.001, 0.002])}
    single = in_float32({"initial.position": FAR, "mission": [], "run.duration": 0.1}, starts)
    assert single["max_tracking_error"] == pytest.approx([0.001, 0.002], rel=1e-3)


def test_a_flapper_10_km_from_the_origin_holds_its_place_as_in_float64():
    changes = {"initial.position": FAR, "mission": [], "run.duration": 1}
    assert_alike(*both(changes, {"body.mass": ["18.8 g", "19.4 g"]}, "flapper"), rel=1e-2)


def test_a_flight_that_travels_10_km_agrees_with_float64():
    legs = [{"at": 0, "waypoints": {"points": [[10_000, 0, -10]], "speed": 5}}]
    assert_alike(*both({"mission": legs, "run.duration": 2020, "run.step": "2.5 ms"}))


def test_a_gust_and_a_sensor_keep_their_timing_late_in_a_long_flight():
    gust = {"at": 4990, "duration": 2, "velocity": [8, 0, 0]}
    changes = {"mission": [], "air.gusts": [gust], "run.duration": 4994, "run.step": "2.5 ms"}
    changes |= {"sensors.motion_capture.rate": "119.88 Hz"}
    single, double = both(changes, {"body.mass": [8.5]})
    assert double["max_tracking_error"] > 0.05
    for name in ("max_tracking_error", "max_tilt"):
        assert single[name] == pytest.approx(double[name], rel=5e-3), name
    assert single["duration"] == double["duration"]


def test_a_part_that_feels_its_place_sees_the_whole_position(monkeypatch):
    monkeypatch.setattr(PARTS, "_classes", dict(PARTS.all()))

    class Spring(Part):
        table, order = "spring", Order.LOADS
        rate: Annotated[float, Quantity("N/m")] = key("Toward the origin, along north")

        def build(self, name, vehicle):
            vehicle.load(name, vehicle.root, (-self.rate * vehicle.position_W[0], 0, 0))

    free = {"control": {"kind": "open-loop"}, "mission": [], "unset": ["drag"], "world.gravity": 0}
    changes = free | {"spring.rate": 1, "initial.position": FAR, "run.duration": 2}
    single = in_float32(changes, {"spring.rate": [8.5]})
    assert single["final.position.north"] == pytest.approx(FAR[0] * np.cos(2), rel=1e-5)


@pytest.mark.parametrize("action", ["direct", "residual"])
@pytest.mark.parametrize("count", [1, 3])
def test_an_episode_10_km_from_the_origin_is_as_one_at_the_origin(action, count):
    pytest.importorskip("gymnasium")

    def height_error(signals, actions):
        return signals["position.down"] - signals["goal.position.down"]

    def flown(position):
        scenario = twinlift.load("bicopter", {"initial.position": position, "run.duration": 1})
        envs = twinlift.make_vector_env(
            scenario, count, action=action, precision="float32", reward=height_error
        )
        envs.reset(seed=1)
        steps = [envs.step(np.zeros(envs.action_space.shape))[:2] for _ in range(130)]
        return np.array([np.column_stack(step) for step in steps])

    assert flown([*FAR[:2], -5000.2]) == pytest.approx(flown([0, 0, -10]), abs=2e-5)


@pytest.mark.parametrize("seed", range(20))
def test_rewriting_any_expression_about_an_origin_keeps_its_value(seed):
    rng, symbols, origin = np.random.default_rng(seed), ca.SX.sym("x", 4), ca.SX.sym("origin", 3)
    offsets, axes = Offsets(origin), [0, 0, 2]
    for symbol, axis in zip(symbols.nonzeros(), axes, strict=False):
        offsets.declare(symbol, Offset.along(axis, symbol))
    operations = [
        lambda a, b, c: a + b,
        lambda a, b, c: a - b,
        lambda a, b, c: -a,
        lambda a, b, c: 0.3 * a + 0.7 * b,
        lambda a, b, c: a * ca.sin(b),
        lambda a, b, c: ca.fmax(a, b),
        lambda a, b, c: ca.if_else(a < b, c, a),
        lambda a, b, c: ca.if_else(a < 1, b, 0),
    ]
    nodes = symbols.nonzeros()
    for _ in range(40):
        nodes.append(rng.choice(operations)(*(nodes[i] for i in rng.choice(len(nodes), 3, False))))
    whole = ca.densify(ca.vertcat(*nodes))
    stored, written = offsets.rewritten([whole[-4:], whole], symbols)
    near, shift = rng.normal(size=4), rng.normal(size=3)
    moved = np.append(shift[axes], 0)
    expected = evaluate(whole, symbols, near + moved).ravel()
    found = evaluate(ca.vertcat(stored, written), ca.vertcat(symbols, origin), [*near, *shift])
    assert found.ravel() == pytest.approx([*(expected[-4:] - moved), *expected], abs=1e-9)
