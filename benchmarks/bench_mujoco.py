"""What the MuJoCo engine and the adapter add to MuJoCo's own step."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mujoco

import twinlift
from benchmarks.harness import CLOSED_FORM, Row, seconds
from twinlift.api.scenarios import engine_of
from twinlift.sim.plan import plan_of

CRANK = Path(__file__).parents[1] / "examples" / "crank" / "crank.toml"
_BARE_STEPS, _CALLS = 100_000, 100_000


def engine(case: str, source: str | Path, overrides: dict[str, Any], most: float | None) -> Row:
    """The whole of `simulate`, against `mj_step` on the very model that it steps, unloaded."""
    scenario = twinlift.load(source, overrides | {"run.engine": "mujoco"})
    summary = twinlift.simulate(scenario).summary
    if summary["outcome"] != "completed":
        raise RuntimeError(f"{case}: {summary['cause']}")
    ours = seconds(lambda: twinlift.simulate(scenario), warm=False) / summary["steps"]
    plan = plan_of(scenario, engine_of(scenario))
    model = plan.loop.engine.ports(plan.start.state, plan.timing.step)["mjModel"].struct
    bare = seconds(lambda: mujoco.mj_step(model, mujoco.MjData(model), _BARE_STEPS)) / _BARE_STEPS
    measured = f"{ours / bare:.2f}× `mj_step` ({ours * 1e9:,.0f} ns against {bare * 1e9:,.0f})"
    if most is None:
        return Row(case, measured)
    return Row(case, measured, f"at most {most:g}×", ours <= most * bare)


def adapter() -> Row:
    with TemporaryDirectory() as scratch:
        path = twinlift.export("mjcf", "flapper-stand", Path(scratch, "flapper.xml"))
        model = mujoco.MjModel.from_xml_path(str(path))
    wings = {
        name: {"body": f"wings.{name}", "span_direction": [0, y, 0], "chord_direction": [0, 0, 1]}
        for name, y in (("left", -1), ("right", 1))
    }
    wings = {name: keys | {"aero": {"kind": "closed-form"}} for name, keys in wings.items()}
    air, data = twinlift.attach(model, wings=wings), mujoco.MjData(model)
    data.qvel[:] = 100

    def calls() -> None:
        for _ in range(_CALLS):
            air(data)

    taken = seconds(calls) / _CALLS
    return Row("Adapter, closed form", f"{taken * 1e6:.2f} µs a call", "under 5 µs", taken < 5e-6)


def measure() -> Iterator[Row]:
    yield engine(
        "MuJoCo engine, flapper on its stand",
        "flapper-stand",
        CLOSED_FORM | {"run.duration": 18},
        1.3,
    )
    yield engine(
        "MuJoCo engine, flapper in flight", "flapper", CLOSED_FORM | {"run.duration": 14}, 1.3
    )
    yield engine("MuJoCo engine, bicopter", "bicopter", {"run.duration": 1000}, 1.3)
    closed_form = {"model.wings.*.aero.kind": "closed-form", "run.duration": 10}
    yield engine("MuJoCo engine, crank linkage", CRANK, closed_form, 1.3)
    yield engine("The same, with the default wing model", CRANK, {"run.duration": 10}, None)
    yield adapter()
