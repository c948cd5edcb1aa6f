"""The proofs of the estimator: `python -m validation.estimator [PX4_LOG]`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

import twinlift
from twinlift.kernel import Array, column
from twinlift.kernel.block import entries
from twinlift.scenario.scenario import Scenario
from twinlift.schema import NED, XYZ
from twinlift.sim.batch import Batch
from twinlift.sim.plan import plan_of

ERRORS = {
    "attitude": NED,
    "velocity": NED,
    "position": NED,
    "gyro_bias": XYZ,
    "accelerometer_bias": XYZ,
}
_EARTH_RADIUS = 6.371e6


def normalised_errors(scenario: Scenario, runs: int, times: Sequence[float]) -> dict[str, Array]:
    """The squared Mahalanobis length of each error and of `all`, by time and run.

    Each time must be one at which measurements are fused. A run that has ended gives NaN.
    """
    plan = plan_of(scenario)
    batch = Batch(plan.loop, plan.timing, plan.memory, np.empty((runs, 0)), range(runs), None)
    batch.load(plan.tables)
    names = [entry for name, axes in ERRORS.items() for entry in entries(name, axes)]
    rows = {name: slice(3 * i, 3 * i + 3) for i, name in enumerate(ERRORS)} | {"all": slice(15)}
    found: dict[str, list[Array]] = {name: [] for name in rows}
    for time in times:
        # The tick after a fusion is the first whose estimates have its corrections.
        end = round(time / plan.timing.step) + plan.timing.periods["control"]
        for steps in batch.chunks(10_000, end):
            batch.advance(steps, plan.mission.sample)
        true = dict(zip(plan.loop.signals, batch.read("log").T, strict=True))
        batch.advance(1, plan.mission.sample)
        error = _errors(true, dict(zip(plan.loop.signals, batch.read("log").T, strict=True)))
        P = np.empty((runs, 15, 15))
        for i, j in zip(*np.tril_indices(15), strict=True):
            slot = f"control.estimator.navigation.covariance.{names[i]}.{names[j]}"
            P[:, i, j] = P[:, j, i] = batch[slot]
        for name, part in rows.items():
            scaled = np.linalg.solve(P[:, part, part], error[:, part, None])[..., 0]
            found[name].append(np.where(batch["halt"], np.nan, (error[:, part] * scaled).sum(1)))
    return {name: np.array(values) for name, values in found.items()}


def _errors(true: Mapping[str, Array], estimated: Mapping[str, Array]) -> Array:
    def pair(name: str, estimate: str, axes: Sequence[str]) -> list[Array]:
        sources = ((true, name), (estimated, estimate))
        return [np.column_stack([rows[entry] for entry in entries(n, axes)]) for rows, n in sources]

    actual, believed = map(Rotation.from_quat, pair("attitude", "estimated.attitude", "xyzw"))
    errors = [(actual * believed.inv()).as_rotvec()]
    errors += [np.subtract(*pair(n, f"estimated.{n}", NED)) for n in ("velocity", "position")]
    for sensor in ("gyro", "accelerometer"):
        errors.append(np.subtract(*pair(f"sensors.{sensor}.bias", f"estimator.{sensor}_bias", XYZ)))
    return np.hstack(errors)


def bounds(runs: int, size: int, confidence: float = 0.95) -> tuple[float, float]:
    """Between these lies the mean normalised error of a consistent filter, over its `size`."""
    low, high = chi2.interval(confidence, runs * size)
    return low / (runs * size), high / (runs * size)


def beside_px4(path: Path) -> Array:
    """Run the filter on a log's raw samples. Gives its roll and pitch less PX4's, at each tick."""
    from pyulog import ULog

    log = ULog(str(path))

    def topic(name: str, *fields: str) -> tuple[Array, Array]:
        data = log.get_dataset(name).data
        return data["timestamp"] * 1e-6, np.column_stack([data[f] for f in fields]).astype(float)

    def three(name: str) -> list[str]:
        return [f"{name}[{i}]" for i in range(3)]

    time, imu = topic("sensor_combined", *three("gyro_rad"), *three("accelerometer_m_s2"))
    fields = ("lat", "lon", "alt", "vel_n_m_s", "vel_e_m_s", "vel_d_m_s")
    fixes, gnss = topic("vehicle_gps_position", *fields)
    metres = np.radians(1e-7) * _EARTH_RADIUS
    gnss[:, :3] -= (origin := gnss[0, :3].copy())
    gnss[:, :3] *= [metres, metres * np.cos(np.radians(1e-7 * origin[0])), -1e-3]
    compass_times, field = topic("vehicle_magnetometer", *three("magnetometer_ga"))
    sensors: dict[str, Any] = {
        "gyro": (time, imu[:, :3], entries("rate", XYZ)),
        "accelerometer": (time, imu[:, 3:], entries("specific_force", XYZ)),
        "magnetometer": (compass_times, 1e-4 * field, entries("magnetic_field", XYZ)),
        "position": (fixes, gnss, entries("position", NED) + entries("velocity", NED)),
        "barometer": (*topic("vehicle_air_data", "baro_alt_meter"), ["pressure_height"]),
    }
    inputs = {}
    for name, (times, values, signals) in sensors.items():
        newest = np.searchsorted(times, time, side="right") - 1
        inputs |= dict(zip(signals, (values[newest] * (newest >= 0)[:, None]).T, strict=True))
        inputs[f"sensors.{name}.time"] = times[newest] - time[0]
        inputs[f"sensors.{name}.valid"] = 1.0 * (newest >= 0)

    # The filter has its typical settings, and only the rates are the log's.
    keys = {"control.rate": 1 / np.diff(time).mean(), "sensors.position.rate": 5}
    block = plan_of(twinlift.load("bicopter", keys | {"estimator.kind": "ekf"})).law.estimator
    assert block
    angles = column(block.signals[f"estimated.euler.{a}"].value for a in ("roll", "pitch"))
    symbols = [block.memory.symbols, block.measured.symbols, block.gains.symbols]
    tick = ca.Function("tick", symbols, [block.next_memory, angles]).mapaccum(len(time))
    samples = np.array([inputs.get(name, 0 * time) for name in block.measured])
    ours = tick(block.memory.pack(), samples, block.gains.pack())[1].full().T
    stamps, attitude = topic("vehicle_attitude", "q[1]", "q[2]", "q[3]", "q[0]")
    theirs = Rotation.from_quat(attitude).as_euler("ZYX")[:, [2, 1]]
    return np.asarray(ours - np.column_stack([np.interp(time, stamps, a) for a in theirs.T]))


def main() -> None:
    runs = 100
    print(f"Mean normalised squared error of {runs} runs, for each degree of freedom")
    for name, duration in (("tiltrotor", 94), ("bicopter", 19), ("flapper", 13)):
        scenario = twinlift.load(name, {"estimator.kind": "ekf"})
        errors = normalised_errors(scenario, runs, range(duration + 1))
        for error, values in errors.items():
            size = 15 if error == "all" else 3
            means, (low, high) = np.nanmean(values, axis=1) / size, bounds(runs, size)
            inside = np.mean((low < means) & (means < high))
            print(
                f"{name:17} {error:19} start {means[0]:.2f}, mean {means.mean():.2f}, "
                f"worst {means.max():.2f}; {inside:.0%} of times within {low:.2f} to {high:.2f}"
            )
    for path in sys.argv[1:]:
        roll, pitch = np.degrees(np.abs(beside_px4(Path(path))).max(axis=0))
        print(f"{path}: roll within {roll:.2f}° of PX4's, and pitch within {pitch:.2f}°")


if __name__ == "__main__":
    main()
