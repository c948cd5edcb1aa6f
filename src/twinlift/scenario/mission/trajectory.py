"""A path from a file: a table of points, or the track in a flight log."""

from functools import lru_cache
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.readers.logs import Log, Source, TableLog, open_log
from twinlift.readers.table import DataTable
from twinlift.schema import NED, DataFile

_BANDWIDTH, _KNOT_RATE = 2.0, 25.0
"""In hertz: the cut-off of the filter on a measured track, and the rate of its spline's knots."""
_LONGEST = 86_400


@lru_cache(maxsize=4)
def spline_of(file: DataFile, select: str | None, axes: str | None) -> Any:
    """North, east and down against the time from the file's first position."""
    log = open_log(file.path, select, axes)
    return _through_points(log.table) if isinstance(log, TableLog) else _along_track(log)


def _through_points(table: DataTable) -> Any:
    """Modified Akima interpolation, which is smooth and leaves a hold flat."""
    from scipy.interpolate import Akima1DInterpolator

    times = table.quantity(table.column("time", "t"), "s")
    if len(times) < 2:
        raise table.error(0, "at least two rows are needed")
    if (stalled := np.diff(times) <= 0).any():
        raise table.error(int(stalled.argmax()) + 1, "time must rise from row to row")
    north, east = (table.quantity(table.column(c, f"position.{c}"), "m") for c in NED[:2])
    up = None if table.find("down", "position.down") else table.find("height", "altitude", "up")
    down = table.quantity(up or table.column("down", "position.down"), "m") * (-1 if up else 1)
    if (down > 0).any():
        raise table.error(int(down.argmax()), "this is below ground. Down is positive")
    places = np.column_stack([north, east, down])
    return Akima1DInterpolator(times - times[0], places, method="makima")


def _along_track(log: Log) -> Any:
    """The path's acceleration is fed forward, so the noise of a measured track is filtered out."""
    from scipy.interpolate import Akima1DInterpolator, CubicSpline
    from scipy.signal import butter, sosfiltfilt

    tracks = [_coordinate(log, f"position.{axis}") for axis in NED]
    start, end = max(time[0] for time, _ in tracks), min(time[-1] for time, _ in tracks)
    if not 0 < end - start <= _LONGEST:
        cause = f"its position is known for {max(end - start, 0):g} s"
        raise InputError(f"{cause}. The duration must be between zero and one day", file=log.path)
    knots = np.linspace(start, end, int((end - start) * _KNOT_RATE) + 2)
    step = knots[1] - knots[0]
    columns = []
    for time, values in tracks:
        # Means between the knots, since single samples would alias a wingbeat or a vibration.
        cells = np.unique(np.rint((time - start) / step), return_inverse=True)[1]
        if cells[-1]:
            time, values = (np.bincount(cells, v) / np.bincount(cells) for v in (time, values))
        curve = Akima1DInterpolator(time, values, method="makima", extrapolate=True)
        columns.append(curve(knots))
    places = np.column_stack(columns)
    if len(knots) > _KNOT_RATE:
        low_pass = butter(4, _BANDWIDTH, fs=1 / step, output="sos")
        places = sosfiltfilt(low_pass, places, axis=0, padlen=min(len(knots) - 1, 100))
    # The origin of an estimator is not quite on the ground.
    places[:, 2] -= max(places[:, 2].max(), 0)
    return CubicSpline(knots - start, places)


def _coordinate(log: Log, name: str) -> tuple[Array, Array]:
    if log.find(name):
        samples = log.sample({name: Source(name)}, {name: "m"})
        if (known := ~np.isnan(samples.values[name])).sum() > 1:
            return samples.time[known], samples.values[name][known]
    cause = f"it has no {name}, so it cannot be a trajectory. There may have been no position fix"
    raise InputError(cause, file=log.path)
