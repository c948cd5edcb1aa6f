"""Join the legs of a mission into one timeline."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from twinlift.control.open_loop import read_commands
from twinlift.control.setpoints import PATH, SETPOINTS, steady_setpoints
from twinlift.errors import blaming, within
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.mission.course import Course
from twinlift.scenario.mission.inputs import Ramp
from twinlift.scenario.mission.legs import Leg, is_timetable, no_effect
from twinlift.scenario.mission.paths import Curve

_SAME_PLACE = 1e-6
"""In metres: a point this near has no bearing."""


@dataclass(frozen=True)
class _CurveColumn:
    """One column of a curve, whose time starts at `at`."""

    curve: Curve
    at: float
    column: int = 0


_Segment: TypeAlias = dict[str, float | _CurveColumn]


def _sample(segment: _Segment, times: Array, names: Sequence[str], out: Array) -> Array:
    """Fill a row of `out` for each time. A curve with many columns is computed once."""
    sources = [segment[name] for name in names]
    out[:] = [0.0 if isinstance(source, _CurveColumn) else source for source in sources]
    curves: dict[Curve, Array] = {}
    for i, source in enumerate(sources):
        if isinstance(source, _CurveColumn):
            if source.curve not in curves:
                curves[source.curve] = source.curve(np.maximum(times - source.at, 0))
            out[:, i] = curves[source.curve][:, source.column]
    return out


def _values(segment: _Segment, times: Array, names: Sequence[str]) -> Array:
    return _sample(segment, times, names, np.empty((len(times), len(names))))


def _columns(names: Sequence[str], curve: Curve, at: float) -> _Segment:
    return {name: _CurveColumn(curve, at, i) for i, name in enumerate(names)}


@dataclass(frozen=True)
class _TestInput:
    test: Ramp
    at: float
    size: float

    def __call__(self, times: Array) -> Array:
        return self.size * self.test.shape(np.maximum(times - self.at, 0))


@dataclass(frozen=True, eq=False)
class _WithInputs:
    """A curve in the mission's own time: a signal, with test inputs added to it."""

    under: float | _CurveColumn
    inputs: tuple[_TestInput, ...]
    offset: float = 0.0
    """The sum of the final values of finished inputs, which need not be evaluated again."""

    def adding(self, new: _TestInput) -> "_WithInputs":
        active, offset = [], self.offset
        for old in self.inputs:
            if new.at < old.at + old.test.duration:
                active.append(old)
            else:
                offset += old.size * old.test.FINAL
        return _WithInputs(self.under, (*active, new), offset)

    def __call__(self, times: Array) -> Array:
        added = sum((test(times) for test in self.inputs), np.full(len(times), self.offset))
        return _values({"under": self.under}, times, ["under"]) + added[:, None]


class Mission:
    """The legs of a mission, ready to be sampled. Before the first, the start is held."""

    def __init__(
        self,
        legs: Sequence[Leg],
        vehicle: Vehicle,
        start: Flying,
        commands: Mapping[str, float],
        closed_loop: bool | None,
        duration: float,
    ) -> None:
        """With `closed_loop` None, both setpoints and commands are allowed.

        Of a mission that is flown on board, it holds only the start.
        """
        self._vehicle, self._closed_loop, self._duration = vehicle, closed_loop, duration
        if not is_timetable(legs):
            with blaming("mission"):
                self._needs(closed_loop=True)
            legs = ()
        now: _Segment = {**steady_setpoints(start)}
        if any(start.velocity):
            now |= _moving(np.array(start.position), start.velocity, 0.0)
        now |= {f"command.{name}": value for name, value in commands.items()}
        now["landing"] = float(bool(legs) and legs[0].take_off is not None)
        self._times, self._segments = [0.0], [now]
        self._extremes: list[float] = []
        """Times at which a test input may peak, however brief it is."""
        for index, leg in enumerate(legs):
            assert leg.at is not None
            with within(f"mission.{index}"):
                self._segments.append(self._after(self._segments[-1], leg, leg.at))
            self._times.append(leg.at)

    def cut_short_by(self, leg: Leg) -> "Mission":
        """The mission in which this leg replaces all that would begin after it."""
        assert leg.at is not None
        new, begun = copy(self), bisect_right(self._times, leg.at)
        new._times = [*self._times[:begun], leg.at]
        new._segments = [
            *self._segments[:begun],
            self._after(self._segments[begun - 1], leg, leg.at),
        ]
        return new

    def sample(self, times: Array, names: Sequence[str]) -> Array:
        """A row for each of the rising `times`, with a column for each name."""
        out = np.empty((len(times), len(names)))
        # A leg that begins on a tick must not miss it by a rounding error.
        edges = np.append(np.searchsorted(times, np.array(self._times) * (1 - 1e-12)), len(times))
        for index in np.flatnonzero(np.diff(edges)):
            rows = slice(edges[index], edges[index + 1])
            _sample(self._segments[index], times[rows], names, out[rows])
        return out

    @cached_property
    def commands(self) -> list[dict[str, float]]:
        """The first, least and greatest open-loop commands, which bound the step."""
        names = list(self._vehicle.commands)
        first = _values(self._segments[0], np.zeros(1), [f"command.{name}" for name in names])
        rows = first
        if not self._closed_loop and len(self._times) > 1:
            times = np.union1d(np.linspace(0, self._duration, 2000), self._times + self._extremes)
            flown = self.sample(times[times <= self._duration], [f"command.{n}" for n in names])
            rows = np.vstack([first, flown.min(axis=0), flown.max(axis=0)])
        return [dict(zip(names, row.tolist(), strict=True)) for row in rows]

    def _after(self, before: _Segment, leg: Leg, at: float) -> _Segment:
        now = dict(before)
        if leg.guides:
            self._needs(closed_loop=True)
            now |= _guidance(before, leg, at)
        if leg.commands is not None:
            self._needs(closed_loop=False)
            given = read_commands(leg.commands, self._vehicle, "commands")
            now |= {f"command.{name}": value for name, value in given.items()}
        if leg.replay:
            self._needs(closed_loop=False)
            names, curve = leg.replay.curve(self._vehicle)
            now |= _columns([f"command.{name}" for name in names], curve, at)
        for kind, test in leg.test_inputs.items():
            now |= self._with_input(now, test, at, kind)
        return now

    def _needs(self, closed_loop: bool) -> None:
        if self._closed_loop is (not closed_loop):
            raise no_effect(closed_loop)

    def _with_input(self, now: _Segment, test: Ramp, at: float, kind: str) -> _Segment:
        units = self._vehicle.command_units
        units |= {n: u for n, u in SETPOINTS.items() if u and not n.startswith("acceleration")}
        with within(kind):
            size = test.size_among(units)
        self._needs(closed_loop=test.on in SETPOINTS)
        name = test.on if test.on in SETPOINTS else f"command.{test.on}"
        source = now[name]
        if isinstance(source, _CurveColumn) and isinstance(source.curve, _WithInputs):
            curve = source.curve.adding(_TestInput(test, at, size))
        else:
            curve = _WithInputs(source, (_TestInput(test, at, size),))
        self._extremes += [at + share * test.duration for share in (0.25, 0.75, 1)]
        modes = {"attitude": {"holds_attitude": 1.0}, "velocity": {"holds_position": 0.0}}
        if name == "velocity.down":
            modes["velocity"]["holds_height"] = 0.0
        return {name: _CurveColumn(curve, 0.0), **modes.get(name.partition(".")[0], {})}


def _guidance(before: _Segment, leg: Leg, at: float) -> _Segment:
    """The setpoints that a leg changes."""
    *place, heading = _values(before, np.array([at]), [*PATH[:3], "heading"])[0].tolist()
    here = np.array([*place[:2], min(place[2], 0)])
    now: _Segment = {}
    if leg.motion:
        goal = leg.position or (here[0], here[1], -leg.take_off if leg.take_off else here[2])
        now |= steady_setpoints(Flying(position=goal, heading=heading))
    if leg.velocity:
        now |= _moving(here, leg.velocity, at)
    if leg.cruise:
        track = heading if leg.cruise.course is None else leg.cruise.course
        here[2] = here[2] if leg.cruise.height is None else -leg.cruise.height
        velocity = leg.cruise.airspeed * np.array([math.cos(track), math.sin(track), 0])
        now |= _moving(here, velocity.tolist(), at)
        now |= {"holds_airspeed": 1.0, "holds_height": 1.0, "heading": track}
    if shape := leg.waypoints or leg.circle or leg.figure_eight or leg.trajectory or leg.land:
        now |= _columns(PATH, shape.path(here, heading), at)
    if leg.take_off or leg.land:
        # After a leg that named no place, it goes straight up or down from wherever it is.
        now |= {"holds_position": before["holds_position"], "holds_height": 1.0}
        now["landing"] = float(leg.land is not None)
    if leg.attitude:
        now |= dict(zip(("attitude.roll", "attitude.pitch", "heading"), leg.attitude, strict=True))
        now |= {"holds_attitude": 1.0, "holds_position": 0.0, "holds_height": 1.0}
    if leg.heading == "course":
        if leg.position and math.dist(leg.position[:2], here[:2]) > _SAME_PLACE:
            heading = math.atan2(leg.position[1] - here[1], leg.position[0] - here[0])
        segment = before | now
        course = Course(lambda t: _values(segment, at + t, PATH[3:5]), heading)
        now["heading"] = _CurveColumn(course, at)
    elif leg.heading is not None:
        now["heading"] = leg.heading
    return now


def _moving(here: Array, velocity: Sequence[float], at: float) -> _Segment:
    """Hold a velocity. The position is not controlled, but is integrated for later legs."""
    now: _Segment = {**dict(zip(PATH[3:6], velocity, strict=True)), "holds_position": 0.0}
    if any(velocity):
        now |= _columns(PATH[:3], lambda t: here + np.outer(t, velocity), at)
    return now
