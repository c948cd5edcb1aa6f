"""The reference cases, each as a scenario and the figures that it should give."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.signal import resample

import twinlift
from twinlift.aero import strips
from twinlift.kernel import Array
from twinlift.readers.table import DataTable
from validation.random_wings import drawn, squared_stroke

HERE = Path(__file__).parent
DATA = HERE.parents[1] / "shared" / "data"
BEAT = np.arange(200) / 200
COMPUTED, SAMPLES = HERE / "random-wings.csv", 40
"""The loads on the random wings, from computed_flows.py, and how many rows each beat has."""
SEEDS, UNSEEN_SEEDS = range(60), range(60, 80)
"""The second are in no fit, and had no part in the choice of the model's form."""
_ROBOFLY_FORCE = 0.5 * 23.9838**2 * 3.73
"""The lift at which the source's coefficient is one."""
_SWEEP = math.radians(160)
_SQUARE = 0.99
"""How nearly constant a revolving wing's speed is: the K of Berman and Wang's waveform."""
_REVOLVING = [
    *((reynolds, 3, 0, degrees) for reynolds in (100, 1000) for degrees in (20, 45, 70)),
    *((300, aspect, offset, 45) for aspect, offset in ((3, 1.5), (3, 4), (6, 0), (6, 3))),
]
"""The Reynolds number, the length and root offset in chords, and the angle of attack."""

Aero = Mapping[str, Any]


class Loads(NamedTuple):
    """Of the left wing, at each of `BEAT`. The force is north, east and down."""

    force: Array
    power: Array
    stroke: Array

    @property
    def lift(self) -> Array:
        return -self.force[2]

    @property
    def drag(self) -> Array:
        """Against a level stroke."""
        forward = self.force[0] * np.cos(self.stroke) + self.force[1] * np.sin(self.stroke)
        return -np.sign(np.gradient(self.stroke)) * forward


class Score(NamedTuple):
    """A relative error, or a correlation."""

    kind: Literal["force", "power", "trace"]
    value: float


@dataclass(frozen=True)
class Case:
    data_set: str
    name: str
    scenario: twinlift.Scenario
    score: Callable[[Loads], list[Score]]
    supporting: bool = False
    """It helps the fit, but the aims are not for it."""

    @property
    def title(self) -> str:
        return f"{self.data_set} (supporting)" if self.supporting else self.data_set


def load(name: str, aero: Aero, overrides: Mapping[str, Any]) -> twinlift.Scenario:
    return twinlift.load(HERE / f"{name}.toml", {"wings.left.aero": aero, **overrides})


def _columns(table: DataTable, *headings: str) -> list[Array]:
    return [table.numbers(table.column(heading)) for heading in headings]


@dataclass(frozen=True)
class Lift:
    """Scores one wing's lift against a trace, by its `size` and by its shape."""

    turns: Array
    lift: Array
    size: Callable[[Array], Any] = np.mean

    @property
    def measured(self) -> Array:
        return np.interp(BEAT, self.turns, self.lift, period=1)

    def __call__(self, loads: Loads) -> list[Score]:
        simulated, measured = loads.lift, self.measured
        return [
            Score("force", self.size(simulated) / self.size(measured) - 1),
            Score("trace", np.corrcoef(simulated, measured)[0, 1]),
        ]


def robofly(aero: Aero, computed: bool = False) -> Iterator[Case]:
    """Against the measurement, or against the mean of the computed flows."""
    table = DataTable(DATA / "robofly" / "lift_traces.csv")
    case, source = (np.array(table.texts(table.column(name))) for name in ("case", "source"))
    turns, lift = _columns(table, "t_over_T", "CL_as_plotted")
    for timing in ("advanced", "symmetric", "delayed"):
        file = DATA / "robofly" / f"kinematics_{timing}.csv"
        files = {f"wings.left.{angle}.file": file for angle in ("stroke", "feather")}
        traces = [
            Lift(turns[rows], lift[rows]).measured
            for name in np.unique(source)
            if name.startswith("cfd") == computed
            and (rows := (case == timing) & (source == name)).any()
        ]
        score = Lift(BEAT, np.mean(traces, axis=0) * _ROBOFLY_FORCE)
        yield Case("Robofly", timing, load("robofly", aero, files), score, computed)


def fruit_fly(aero: Aero) -> Iterator[Case]:
    scenario = load("fruit-fly", aero, {})
    table = DataTable(DATA / "fruit-fly" / "aeroforce_for_steady_wingbeat.csv")
    time, down = _columns(table, "t_s", "Fz_norm")
    weight = float(scenario.vehicle.mass * scenario.vehicle.gravity)
    yield Case("Fruit fly", "hover", scenario, Lift(time * 188.7, -down * weight / 2))


def planform_sweep(aero: Aero) -> Iterator[Case]:
    table = DataTable(DATA / "planform-sweep" / "mean_coefficients.csv")
    headings = ("Re", "AR", "r1hat", "root_offset_chords", "CL", "CD", "power_factor")
    for reynolds, aspect, centroid, offset, C_L, C_D, factor in zip(
        *_columns(table, *headings), strict=True
    ):
        keys = {"length": aspect, "outline.centroid": centroid, "root_offset": offset}
        scenario = load("planform-sweep", aero, {f"wings.left.{k}": v for k, v in keys.items()})
        speed = 2 * _SWEEP * float(scenario.parts["wings.left"].planform().gyration)
        wanted = 0.5 * speed**2 * aspect * np.array([C_L, C_D, speed * C_L**1.5 / factor])

        def score(loads: Loads, wanted: Array = wanted) -> list[Score]:
            errors = np.mean([loads.lift, loads.drag, loads.power], axis=1) / wanted - 1
            return [Score("force", errors[0]), *(Score("power", e) for e in errors[1:])]

        name = f"AR {aspect:g}, centroid {centroid:g}, offset {offset:g}"
        scenario = scenario.changed({"air.viscosity": speed / reynolds})
        yield Case("Planform sweep", name, scenario, score)


def rolling_plate(aero: Aero) -> Iterator[Case]:
    table = DataTable(DATA / "rolling-plate" / "means.csv")
    columns = _columns(table, "strouhal", "pitch_lead", "thrust", "power")
    least = columns[2].max() / 4
    for strouhal, lead, thrust, power in zip(*columns, strict=True):
        keys = {
            "control.commands.wingbeat.frequency": strouhal / (math.pi / 4 * 0.9975),
            "wings.left.feather.cosines": [f"{-45 * math.cos(math.radians(lead))} deg"],
            "wings.left.feather.sines": [f"{45 * math.sin(math.radians(lead))} deg"],
        }

        def score(loads: Loads, thrust: float = thrust, power: float = power) -> list[Score]:
            return [
                Score("force", (loads.force[0].mean() - thrust) / max(abs(thrust), least)),
                Score("power", loads.power.mean() / power - 1),
            ]

        name = f"Strouhal {strouhal:g}, lead {lead:g}°"
        yield Case("Rolling plate", name, load("rolling-plate", aero, keys), score)


def yeo(aero: Aero) -> Iterator[Case]:
    turns, lift = _columns(DataTable(DATA / "yeo" / "lift.csv"), "phase", "lift_N")
    yield Case("Yeo's plate", "amplitude", load("yeo", aero, {}), Lift(turns, lift / 2, np.ptp))


def revolving(aero: Aero) -> Iterator[Case]:
    """Rectangles in their first turn from rest, against the correlation of Lee et al. (2016).

    The means are from 45° to 315° of that turn.
    """
    angles = squared_stroke(math.pi, _SQUARE, BEAT)
    turning = (BEAT < 0.5) & (np.abs(angles) < 0.75 * math.pi)
    rates = np.gradient(angles, BEAT)[turning]
    for reynolds, aspect, offset, degrees in _REVOLVING:
        keys = {"length": aspect, "root_offset": offset, "feather.offset": f"{90 - degrees} deg"}
        keys["stroke.angles"] = [f"{angle} rad" for angle in angles]
        scenario = load("rig", aero, {f"wings.left.{k}": v for k, v in keys.items()})
        planform, alpha = scenario.parts["wings.left"].planform(), math.radians(degrees)
        C, speeds = strips.lee(planform, reynolds), rates * float(planform.gyration)
        polar = C.lift * math.sin(2 * alpha), C.friction + C.drag * (1 - math.cos(2 * alpha))
        wanted = 0.5 * np.mean(speeds**2) * aspect * np.array([float(c) for c in polar])

        def score(loads: Loads, wanted: Array = wanted) -> list[Score]:
            lift, drag = np.mean([loads.lift[turning], loads.drag[turning]], axis=1) / wanted - 1
            return [Score("force", lift), Score("power", drag)]

        name = f"Re {reynolds}, AR {aspect}, offset {offset}, {degrees}°"
        scenario = scenario.changed({"air.viscosity": speeds.mean() / reynolds})
        yield Case("Revolving wings", name, scenario, score, supporting=True)


def random_wing(seed: int, aero: Aero) -> twinlift.Scenario:
    return load("rig", aero, drawn(seed, BEAT))


def random_wings(aero: Aero, seeds: Sequence[int]) -> Iterator[Case]:
    """Against Navier-Stokes flows. The error of the mean force is that of the whole vector.

    It is taken against at least a quarter of the root-mean-square force, and has the lift's sign.
    """
    rows = np.loadtxt(COMPUTED, delimiter=",", skiprows=1)
    for seed in seeds:
        computed = resample(rows[rows[:, 0] == seed, 1:], len(BEAT)).T
        force, power = computed[:3], computed[3]

        def score(loads: Loads, force: Array = force, power: Array = power) -> list[Score]:
            wanted, found = force.mean(axis=1)[::2], loads.force.mean(axis=1)[::2]
            size = max(math.hypot(*wanted), np.linalg.norm(force) / math.sqrt(len(BEAT)) / 4)
            swings = (each - each.mean(axis=1, keepdims=True) for each in (force, loads.force))
            return [
                Score(
                    "force", math.copysign(math.dist(found, wanted), wanted[1] - found[1]) / size
                ),
                Score("power", loads.power.mean() / power.mean() - 1),
                Score("trace", np.corrcoef([*map(np.ravel, swings)])[0, 1]),
            ]

        kind = "Unseen" if seed in UNSEEN_SEEDS else "Random"
        data_set = f"{kind} wings, {'forward' if seed % 2 else 'hover'}"
        yield Case(data_set, f"seed {seed}", random_wing(seed, aero), score, supporting=True)


def cases(aero: Aero, seeds: Sequence[int]) -> list[Case]:
    computed, drawn_wings = partial(robofly, computed=True), partial(random_wings, seeds=seeds)
    sets = robofly, fruit_fly, planform_sweep, rolling_plate, yeo, computed, revolving, drawn_wings
    return [case for data_set in sets for case in data_set(aero)]


def flown(scenario: twinlift.Scenario) -> Loads:
    """The last beat of a flight through the public interface."""
    flight = twinlift.simulate(scenario)
    turns = np.unwrap(flight["wingbeat.phase"]) / math.tau
    last = turns > turns[-2] - 1
    last[-1] = False  # Its mean covers only half an interval.

    def over_beat(name: str) -> Array:
        return np.interp(BEAT, turns[last], flight[f"wings.left.{name}"][last], period=1)

    force = np.array([over_beat(f"force.{axis}") for axis in ("north", "east", "down")])
    return Loads(force, over_beat("power"), over_beat("stroke"))


def flappy(volts: float, aero: Aero) -> tuple[float, float]:
    """The mean lift in N, and that by the fit in the robot's own controller."""
    commands = {f"control.commands.wings.{side}.amplitude": volts for side in ("left", "right")}
    flight = twinlift.simulate(load("flappy", aero, commands))
    return flight.summary["mean_lift"], 0.0165 * (volts - 2.5115)
