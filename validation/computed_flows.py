"""Check the Navier-Stokes solver against published flows, or solve the random wings with it."""

import argparse
import csv
from itertools import islice

import numpy as np
from scipy.signal import resample

from validation import data_sets
from validation.data_sets import COMPUTED, SAMPLES, SEEDS, UNSEEN_SEEDS
from validation.navier_stokes import CELLS, solve
from validation.scoreboard import report

_AERO = {"kind": "unsteady"}
"""It has no effect on the solver."""


def check(cells: int) -> None:
    """The published cases that are quickest to solve, and both measured hovers."""
    sweep, plate = data_sets.planform_sweep(_AERO), data_sets.rolling_plate(_AERO)
    sweep = [case for index, case in enumerate(sweep) if index in (0, 3, 5, 10)]
    roboflies = [*data_sets.robofly(_AERO), *data_sets.robofly(_AERO, computed=True)]
    flows, scored = {}, []
    for case in (*sweep, *islice(plate, 3), *roboflies, *data_sets.fruit_fly(_AERO)):
        if case.name not in flows:
            flows[case.name] = solve(case.scenario, cells)
        scored.append((case, case.score(flows[case.name])))
    report(scored)


def write(cells: int) -> None:
    rows = [["seed", "force.north", "force.east", "force.down", "power"]]
    for seed in (*SEEDS, *UNSEEN_SEEDS):
        loads = solve(data_sets.random_wing(seed, _AERO), cells)
        samples = resample(np.vstack([loads.force, loads.power]).T, SAMPLES)
        rows += [[str(seed), *(f"{value:.4g}" for value in row)] for row in samples]
        print(f"Solved wing {seed}", flush=True)
    with COMPUTED.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m validation.computed_flows", description=__doc__)
    parser.add_argument("job", choices=("check", "write"))
    parser.add_argument("--cells", type=int, default=CELLS, help="across a mean chord")
    options = parser.parse_args()
    {"check": check, "write": write}[options.job](options.cells)


if __name__ == "__main__":
    main()
