"""What happened in a flight, in order of time.

The loop writes which conditions hold, packed into the bits of a few numbers. Only the rows in
which that changes are kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import casadi as ca
import numpy as np

from twinlift.kernel import Array, column
from twinlift.kernel.arrays import without_gaps
from twinlift.kernel.block import Block, Event, Rate
from twinlift.scenario.mission import Leg
from twinlift.scenario.scenario import Scenario
from twinlift.sim.tick import Tick
from twinlift.sim.verdict.judge import Failure
from twinlift.sim.verdict.progress import failsafe_events, takes_over

EVENTS = "events"
"""The block, and its port."""
MOST_OF_A_KIND = 100
"""A condition that comes and goes more often than this is listed only so many times."""
_BITS = 52
_SATURATED, _AIRBORNE = 1.0, 0.2
"""In seconds: a briefer saturation or hop is no event."""


class EventFlags(Block):
    """An observer of the events of the parts and the blocks, and of some that any flight has."""

    def __init__(self, tick: Tick) -> None:
        super().__init__(EVENTS, Rate.MONITOR)
        self.watched = [
            *tick.events,
            *_ground_contact(tick),
            *_saturations(tick),
            *failsafe_events(tick),
        ]
        for event in tick.events[len(tick.vehicle.events) :]:
            self.update(event.active, 0)
        flags = [
            (ca.SX(event.active) != 0) * 2.0 ** (i % _BITS) for i, event in enumerate(self.watched)
        ]
        words = [sum(flags[i : i + _BITS]) for i in range(0, len(flags), _BITS)]
        # The last column counts from 1, so that it starts at zero like the others.
        self.writes[EVENTS] = ca.densify(column([*words, tick.guided.get("leg", -1) + 1]))


def _ground_contact(tick: Tick) -> Iterator[Event]:
    if (parked := tick.vehicle.parked) is not None:
        ends = ("touchdown", "It touched down.")
        yield Event("lift-off", "It lifted off.", 1 - parked, "gear", _AIRBORNE, ends, False)


def _saturations(tick: Tick) -> Iterator[Event]:
    """What a controller says that it cannot get or, if it says nothing, each command at a limit."""
    vehicle, signals = tick.vehicle, tick.signals
    flying = 1 if vehicle.parked is None else 1 - vehicle.parked
    axes = [name for name in signals if name.startswith("saturation.")]
    for name in axes:
        message = f"The actuators could not give the {name.partition('.')[2]} that was demanded."
        yield Event("saturation", message, flying * signals[name].value, name, _SATURATED)
    if not axes and tick.blocks["control"].measured:
        for name, c in vehicle.commands.items():
            limited = flying * ca.logic_or(c.symbol <= c.low, c.symbol >= c.high)
            yield Event("saturation", f"{name} was at its limit.", limited, c.range_key, _SATURATED)


class EventLog:
    """Gathers the rows of `EventFlags` while a flight goes on."""

    def __init__(self, flags: EventFlags, period: float) -> None:
        self._events, self._period, self._rows = flags.watched, period, 0
        self._last = np.zeros((1, flags.writes[EVENTS].numel()))
        self._changes = [(np.zeros(0, int), self._last[:0].astype(np.int64))]

    def add(self, rows: Array) -> None:
        rows = np.concatenate([self._last, rows])
        if len(changed := np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))):
            self._changes.append((self._rows + changed, rows[1 + changed].astype(np.int64)))
        self._rows, self._last = self._rows + len(rows) - 1, rows[-1:]

    def listed(self) -> list[dict[str, Any]]:
        rows, words = map(np.concatenate, zip(*self._changes, strict=True))
        found: list[dict[str, Any]] = []
        for index, event in enumerate(self._events):
            active = words[:, index // _BITS] >> index % _BITS & 1
            edges = rows[np.flatnonzero(np.diff(active, prepend=0))] * self._period
            due = [time for time in event.times if time < (self._rows - 1) * self._period]
            if due and not (edges < due[0]).any():
                edges = np.array(due)
            found += self._occurrences(event, edges)
        return found

    def legs(self) -> Iterator[tuple[float, int]]:
        """The times at which guidance was first seen in another leg, and each leg's number."""
        last = 0
        for rows, words in self._changes[1:]:
            for place in np.flatnonzero(np.diff(words[:, -1], prepend=last)).tolist():
                yield float(rows[place] * self._period), int(words[place, -1]) - 1
            last = words[-1, -1]

    def _occurrences(self, event: Event, edges: Array) -> Iterator[dict[str, Any]]:
        """`edges` are the times at which it begins and ends. A short pause does not end it."""
        end = self._rows * self._period
        begins, ends = np.append(edges, [end] * (len(edges) % 2)).reshape(-1, 2).T
        begins, ends = without_gaps(begins, ends, event.lasting / 4)
        counts = (ends - begins >= event.lasting) | (begins == 0) & (not event.at_start)
        for begin, stop in list(zip(begins[counts], ends[counts], strict=True))[:MOST_OF_A_KIND]:
            if begin or event.at_start:
                yield entry(begin, event.kind, event.message, event.key)
            if event.ends and stop < end:
                yield entry(stop, *event.ends, event.key)


def rounded(time: float) -> float:
    """A number of steps times their length, without the noise in its last digits."""
    return float(f"{time:.15g}")


def entry(time: float, kind: str, message: str, key: str = "") -> dict[str, Any]:
    return {"time": rounded(time), "kind": kind, "message": message, "key": key}


def leg_events(
    scenario: Scenario, until: float, scheduled: int | None, log: EventLog | None
) -> Iterator[dict[str, Any]]:
    """Each leg that has begun. The first `scheduled`, or else all, come from the timetable."""
    legs, seen = scenario.mission, list(log.legs()) if log else []
    taken_over = (e["time"] for e in (log.listed() if log and scheduled else ()) if takes_over(e))
    until = min([until, *taken_over])
    begun = [(leg.at or 0.0, i) for i, leg in enumerate(legs[:scheduled]) if (leg.at or 0) <= until]
    expected = scheduled or 0
    for time, number in seen:
        # A leg that is done at once may pass unseen. Those that a timed leg skips never begin.
        at = legs[number].at if number >= 0 else None
        begun += [(time, passed) for passed in range(expected, number) if at is None]
        begun += [(time if at is None else at, number)] * (number >= 0)
        expected = max(expected, number + 1)
    for time, index in begun:
        yield leg_begins(legs, index, time)


def failure_event(failure: Failure) -> dict[str, Any]:
    return entry(failure.time, "failure", failure.message)


def failure_in_summary(failure: Failure) -> dict[str, Any]:
    return asdict(failure) | {"time": rounded(failure.time)}


def leg_begins(legs: Sequence[Leg], index: int, time: float) -> dict[str, Any]:
    keys = legs[index].model_fields_set - {"at"}
    asked = ", ".join(name for name in Leg.model_fields if name in keys)
    return entry(time, "leg", f"Leg {index} began: {asked}.", f"mission.{index}")
