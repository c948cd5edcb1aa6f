"""The `[[mission]]` tables."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, PlainValidator

from twinlift.control.open_loop import Commands
from twinlift.errors import InputError, blaming
from twinlift.scenario.mission.inputs import Chirp, Doublet, Ramp
from twinlift.scenario.mission.paths import Circle, FigureEight, Land, Place, Trajectory, Waypoints
from twinlift.scenario.mission.replay import Replay
from twinlift.scenario.mission.routes import Loiter, PlanFile, Route
from twinlift.schema import Quantity, Speed, Table, Time, Triple, Vector, key, require

_Heading = Annotated[
    float | Literal["course"] | None,
    PlainValidator(lambda value: value if value == "course" else Quantity("rad").read(value)),
]


class Cruise(Table):
    airspeed: Speed = key("Airspeed to hold. A vehicle with no wing holds it as ground speed")
    course: Annotated[float | None, Quantity("rad")] = key(
        "Direction of the ground track, from north. The default is the current heading", None
    )
    height: Annotated[float | None, Quantity("m", above=0)] = key("New height to hold", None)


class Leg(Table):
    """One step of the mission. Whatever a leg does not set stays as it was."""

    ON_BOARD: ClassVar = ("route", "loiter", "return_home", "plan")
    """The motions that no timetable can give."""
    MOTIONS: ClassVar = (
        *("position", "velocity", "waypoints", "circle", "figure_eight", "trajectory"),
        *("cruise", "take_off", "land", "attitude", *ON_BOARD),
    )

    at: Time | None = key(
        "Start time. Without it, the leg begins when the one before is done", None
    )
    duration: Time | None = key(
        "Time to stay after arriving or, for a leg that has no destination, its whole time", None
    )
    position: Annotated[Triple | None, Vector("m")] = key("Target, as north, east and down", None)
    velocity: Annotated[Triple | None, Vector("m/s")] = key("Ground velocity to hold", None)
    cruise: Cruise | None = key("Hold an airspeed, a course and a height", None)
    waypoints: Waypoints | None = key("Fly through a list of points", None)
    route: Route | None = key("Fly through points without stopping", None)
    loiter: Loiter | None = key("Circle, at a constant airspeed", None)
    return_home: Literal[True] | None = key("Fly back to above the start, at this height", None)
    plan: PlanFile | None = key("Fly the mission of a ground station's file", None)
    circle: Circle | None = key("Fly a horizontal circle", None)
    figure_eight: FigureEight | None = key("Fly a horizontal figure-eight", None)
    trajectory: Trajectory | None = key("Follow a path from a file", None)
    take_off: Annotated[float | None, Quantity("m", above=0)] = key("Climb to this height", None)
    land: Annotated[Land | None, BeforeValidator(lambda v: {} if v is True else v)] = key(
        "Descend to the ground and idle there. `true` uses the default settings", None
    )
    attitude: Annotated[Triple | None, Vector("rad")] = key(
        "Roll, pitch and yaw to hold, at constant height", None
    )
    heading: _Heading = key('Heading to hold, or "course" to point along the path', None)
    release: str | None = key("The name of a payload, which is released as the leg begins", None)
    commands: Commands | None = key("Open-loop commands to hold", None)
    replay: Replay | None = key("Replay open-loop commands from a log", None)
    ramp: Ramp | None = key("Add a ramp to a command or setpoint", None)
    doublet: Doublet | None = key("Add a positive pulse and then a negative one", None)
    chirp: Chirp | None = key("Add a sine sweep", None)

    def model_post_init(self, _: Any) -> None:
        motions = self._motions
        require(len(motions) < 2, f"a leg cannot have both {' and '.join(motions)}")
        require(self.release is None or not motions, "give the release a leg of its own")
        asks = bool(self.model_fields_set - {"at"})
        require(asks, "this leg asks for nothing. Add a motion or command")
        above = all(place[2] <= 0 for place in self.places)
        require(above, "it goes below ground. Down is positive, so 10 m up is -10")

    @property
    def _motions(self) -> list[str]:
        return [name for name in self.MOTIONS if getattr(self, name) is not None]

    @property
    def motion(self) -> str | None:
        return next(iter(self._motions), None)

    @property
    def places(self) -> list[Place]:
        """The points that it goes to, in order."""
        if path := self.waypoints or self.route:
            return list(path.points)
        return list(filter(None, [self.position, self.loiter.center if self.loiter else None]))

    @property
    def test_inputs(self) -> dict[str, Ramp]:
        tests = {"ramp": self.ramp, "doublet": self.doublet, "chirp": self.chirp}
        return {kind: test for kind, test in tests.items() if test}

    @property
    def guides(self) -> bool:
        """Whether it sets anything that only a controller can follow."""
        return self.motion is not None or self.heading is not None


def is_timetable(legs: Sequence[Leg]) -> bool:
    """Whether all the setpoints are known before the flight."""
    return all(leg.at is not None and leg.motion not in Leg.ON_BOARD for leg in legs)


def key_of_time(legs: Sequence[Leg], time: float) -> str:
    """The `at` that is nearest to a time after the start."""
    gaps = [abs((leg.at or math.inf) - time) for leg in legs]
    return f"mission.{gaps.index(min(gaps))}.at"


def check_order(legs: Sequence[Leg]) -> None:
    timed = [(index, leg.at) for index, leg in enumerate(legs) if leg.at is not None]
    for (_, before), (index, at) in pairwise(timed):
        with blaming(f"mission.{index}.at"):
            require(at >= before, "a leg cannot begin before the one above it")


def no_effect(closed_loop: bool) -> InputError:
    """The error of a leg that needs a controller, or needs there to be none."""
    needs = 'control.kind = "open-loop"'
    if closed_loop:
        needs = 'a controller in [control], such as kind = "cascade"'
    return InputError(f"this leg would have no effect: it needs {needs}")


def with_start_times(legs: Sequence[Leg]) -> tuple[Leg, ...]:
    """An open-loop leg is done after its test inputs and its duration, so all are timed."""
    timed: list[Leg] = []
    done: float | None = 0.0
    for index, leg in enumerate(legs):
        if (at := done if leg.at is None else leg.at) is None:
            cause = "give this leg a time, or give the replay above it a duration"
            raise InputError(cause, f"mission.{index}.at")
        timed.append(leg.model_copy(update={"at": at}))
        tests = [test.duration for test in leg.test_inputs.values()]
        done = at + max([0.0, *tests]) + (leg.duration or 0.0)
        done = None if leg.replay and leg.duration is None else done
    return tuple(timed)
