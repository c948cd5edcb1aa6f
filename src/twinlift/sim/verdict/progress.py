"""Follow a mission that is flown on board: end the flight, list its events, and judge it.

All of this reads the signals of the guidance, so it works alike when a real board sends them.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import casadi as ca

from twinlift.control.gains import cross_2d
from twinlift.control.guidance.failsafe import CAUSES, Action
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Event, Signal
from twinlift.schema import NED
from twinlift.sim.tick import COMPLETED, Tick
from twinlift.sim.verdict.judge import Judge
from twinlift.units import display

CROSS_TRACK = "cross_track_error"
END_TIME = "verdict.end"
"""The slot of the memory that must hold a time just before the end of the run."""
_DOING = {Action.RETURN: "returning home", Action.LAND: "landing"}
_RESTORED = {
    "airspeed_loss": "The airspeed was valid again.",
    "position_loss": "The position was valid again.",
    "heading_loss": "The heading was valid again.",
}


def failsafes(tick: Tick) -> Iterator[tuple[str, Expr]]:
    """Each cause that guidance watches, with the action that it has taken."""
    for cause in CAUSES:
        if signal := tick.signals.get(f"failsafe.{cause}"):
            yield cause, signal.value


def failsafe_events(tick: Tick) -> Iterator[Event]:
    for cause, state in failsafes(tick):
        key, ends = f"failsafe.{cause}", _RESTORED.get(cause)
        yield Event(
            "failsafe",
            f"{CAUSES[cause]}.",
            state > 0,
            key,
            ends=("recovery", ends) if ends else None,
        )
        for action, doing in _DOING.items():
            yield Event(
                "failsafe", f"{CAUSES[cause]}, so it began {doing}.", state == action.value, key
            )


def takes_over(event: dict[str, Any]) -> bool:
    """Whether a listed event is that of a failsafe which gives up the mission."""
    endings = tuple(f"{doing}." for doing in _DOING.values())
    return bool(event["kind"] == "failsafe" and event["message"].endswith(endings))


def cross_track(tick: Tick) -> tuple[Expr, Expr]:
    """The true distance to the right of the path, and whether the vehicle should be on it."""
    track = column(tick.guided[f"track.{c}"] for c in NED[:2])
    place = column(tick.guided[f"position.{c}"] for c in NED[:2])
    return cross_2d(track, tick.vehicle.position_W[:2] - place), ca.sumsqr(track) > 0.5


def follow(judge: Judge, tick: Tick, ignored: tuple[str, ...], tolerance: Expr) -> None:
    """Add the requirements of a mission on board. `tolerance` is that of the cross-track error."""
    leg, point = tick.guided["leg"], tick.guided["point"]
    judge.endings[COMPLETED] = tick.guided["complete"]
    error, on_path = cross_track(tick)
    square, count = (
        judge.accumulate(judge.state(f"cross_track.{name}"), term)
        for name, term in (("square", error**2), ("count", on_path))
    )
    judge.results[CROSS_TRACK] = Signal(ca.if_else(count, ca.sqrt(square / count), math.nan), "m")
    if "cross_track" not in ignored and tolerance is not None:
        judge.fail_if(ca.fabs(error) > tolerance, "cross_track", _off_path, [error, leg, point])
    for cause, state in failsafes(tick) if "failsafe" not in ignored else ():
        judge.fail_if(state > Action.CONTINUE.value, "failsafe", partial(_given_up, cause), [state])
    if "mission" in ignored:
        return
    cut_short = tick.guided["cut_short"]
    judge.fail_if(cut_short, "mission", _cut_short, [cut_short])
    # Only a flight that runs to its full duration can be unfinished.
    unfinished = tick.guided["pending"] * (tick.vehicle.time > judge.state("end", unit="s"))
    judge.fail_in_results(unfinished, "mission", _unfinished, tick.vehicle.time, [leg, point])


def _where(leg: float, point: float) -> str:
    return f"leg {leg:.0f}" + (f", on the way to its point {point:.0f}" if point >= 0 else "")


def _off_path(error: float, leg: float, point: float) -> str:
    side = "right" if error > 0 else "left"
    return f"It was {display(abs(error), 'm', 3)} {side} of its path in {_where(leg, point)}."


def _given_up(cause: str, state: float) -> str:
    return f"{CAUSES[cause]}, so it gave up the mission and began {_DOING[Action(round(state))]}."


def _cut_short(time: float) -> str:
    return f"The leg at {display(time, 's')} began before the legs above it were done."


def _unfinished(leg: float, point: float) -> str:
    if leg < 0:
        return "The mission had not begun when the run ended: the estimator had no position."
    return (
        f"The run ended in {_where(leg, point)}, before the mission was done. "
        "If it was still making way, raise run.duration."
    )
