"""Logs whose loads are means over each row, as a flapper's own records are."""

from dataclasses import replace

import numpy as np

from twinlift.kernel.arrays import means_between
from twinlift.sim.plan import Plan
from twinlift.studies.compare.case import Case
from twinlift.studies.compare.trace import Trace


def with_row_means(case: Case, recorded: Plan) -> Case:
    """A log whose rows come at the scenario's own rate is taken to hold what a record would."""
    interval = recorded.timing.step * recorded.timing.periods["log"]
    on_time = np.isclose(np.diff(case.measured.time), interval, rtol=1e-3, atol=0)
    if not recorded.loop.row_means or on_time.mean() < 0.9:
        return case
    names = [name for name in recorded.loop.row_means.names if name in case.measured.values]
    return replace(case, averaged=names, row_interval=interval)


def as_logged(case: Case, run: Trace) -> Trace:
    """The run, with a moving mean of each signal that the case's log holds as means."""
    if not case.averaged or len(run.time) < 2:
        return run
    time, half = run.time, case.row_interval / 2
    start, end = (np.clip(time + shift, time[0], time[-1]) for shift in (-half, half))
    means = {name: means_between(time, run.values[name], start, end) for name in case.averaged}
    # On a steady stand the last beat stands for all of them, so its intervals must be whole.
    whole = time <= time[-1] - half
    return Trace(time, {**run.values, **means}).rows(
        whole if case.beats is not None and whole.any() else slice(None)
    )
