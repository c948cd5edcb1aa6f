"""A mission as the board holds it: a table of legs, and a table of segments.

A leg says when something begins, and when it is done. Its motion is a chain of segments. The board
reads one row of each table at a tick, so a long mission costs no more than a short one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Annotated, ClassVar, Self, get_args

import casadi as ca
import numpy as np

from twinlift.kernel import Array, Expr, column
from twinlift.kernel.block import Block, entries
from twinlift.mechanics.rotation import ORIGIN
from twinlift.schema import NED

NEVER, NONE = 1e30, -1
"""A time that does not come, and the index of no row."""
START, RETURN, LAND = range(3)
"""The first legs of every table: the start, and the two that a failsafe goes to."""


class Kind(IntEnum):
    TIMETABLE = 0
    """Pass on the setpoints that come from outside."""
    LINE = 1
    """Move the position setpoint along a line."""
    WING_LINE = 2
    """Steer onto a line, at an airspeed."""
    ORBIT = 3
    WING_ORBIT = 4
    VELOCITY = 5
    CRUISE = 6
    ATTITUDE = 7
    CURVE = 8
    """A cubic in time."""
    LAND = 9


_KINDS = ", ".join(f"{kind.value} {kind.name.lower()}" for kind in Kind)


class Heading(IntEnum):
    KEEP = 0
    ANGLE = 1
    COURSE = 2
    HOLD = 3
    """Stop following the course."""


class Shape(IntEnum):
    """Of a test input."""

    NONE = 0
    RAMP = 1
    DOUBLET = 2
    CHIRP = 3


TESTED = (
    *(f"{vector}.{c}" for vector in ("position", "velocity") for c in NED),
    *("heading", "attitude.roll", "attitude.pitch"),
)
"""The setpoints to which a test input may be added."""


@dataclass
class Row:
    """A row of numbers in a mission, or of symbols in the guidance."""

    TABLE: ClassVar[str]

    @classmethod
    def columns(cls) -> Iterator[tuple[str, str]]:
        """Each column's name and meaning. A vector has a column for each world axis."""
        for cell in fields(cls):
            for name in entries(cell.name, NED if isinstance(cell.default, tuple) else ()):
                yield name, get_args(cell.type)[1]

    @classmethod
    def table(cls, rows: Sequence[Self]) -> Array:
        cells = ([getattr(row, cell.name) for row in rows] for cell in fields(cls))
        return np.column_stack([np.array(values, dtype=float) for values in cells])

    @classmethod
    def read(cls, block: Block, index: Expr) -> Self:
        names = [name for name, _ in cls.columns()]
        symbols = iter(ca.vertsplit(block.look_up(cls.TABLE, index, names)))
        sizes = (3 if isinstance(cell.default, tuple) else 1 for cell in fields(cls))
        return cls(*(column(next(symbols) for _ in range(size)) for size in sizes))


@dataclass
class LegRow(Row):
    TABLE = "legs"

    number: Annotated[Expr, "its place in the scenario's mission, or -1"] = NONE
    segment: Annotated[Expr, "the first segment of its motion, or -1 to keep the motion"] = NONE
    heading_mode: Annotated[
        Expr, "0 as before, 1 an angle, 2 along the course, 3 the present one"
    ] = 0
    heading: Annotated[Expr, "rad"] = 0
    turns: Annotated[Expr, "1 if it is not done until it has turned to the heading"] = 0
    waits: Annotated[Expr, "1 if it is not done until its motion has finished"] = 1.0
    duration: Annotated[Expr, "s, for which it goes on after that"] = 0
    next: Annotated[Expr, "the leg that begins when it is done, or -1"] = NONE
    until: Annotated[Expr, "s, the time at which the next timed leg begins"] = NEVER
    timed: Annotated[Expr, "that timed leg"] = NONE
    required: Annotated[Expr, "1 if the mission fails unless it gets done"] = 0
    interrupted: Annotated[Expr, "1 if that timed leg would keep it from getting done"] = 0
    final: Annotated[
        Expr, "1 if the flight is complete when it is done and the vehicle has landed"
    ] = 0
    homing: Annotated[Expr, "1 if it leads straight to a landing at home"] = 0
    test_shape: Annotated[Expr, "of a test input: 0 none, 1 ramp, 2 doublet, 3 chirp"] = 0
    test_signal: Annotated[Expr, "0-2 position, 3-5 velocity, 6 heading, 7 roll, 8 pitch"] = 0
    test_size: Annotated[Expr, "in the unit of that setpoint"] = 0
    test_duration: Annotated[Expr, "s"] = 0
    test_frequency: Annotated[Expr, "Hz, at the start of a chirp"] = 0
    test_growth: Annotated[Expr, "1/s, of the logarithm of that frequency"] = 0


@dataclass
class Segment(Row):
    TABLE = "segments"

    kind: Annotated[Expr, _KINDS] = 0
    step: Annotated[Expr, "added to the index when it ends; 0 stays in this segment"] = 0
    last: Annotated[Expr, "1 if the leg's motion has finished when this segment ends"] = 0
    point: Annotated[Expr, "the number of its point in the route, or of its item in the file"] = (
        NONE
    )
    target: Annotated[Expr, "m, the end of a line, or the centre of an orbit or a curve"] = ORIGIN
    keeps_place: Annotated[
        Expr, "1 if the vehicle's own place replaces the target's north and east"
    ] = 0
    keeps_height: Annotated[Expr, "1 if the vehicle's own height replaces the target's"] = 0
    origin: Annotated[Expr, "m, the start of a line, or that of a curve from its centre"] = ORIGIN
    from_here: Annotated[
        Expr, "1 if a line starts at the vehicle, or a curve turns with its heading"
    ] = 0
    onward: Annotated[
        Expr, "the next line's direction if a corner is cut, or from an orbit's centre to its exit"
    ] = ORIGIN
    speed: Annotated[Expr, "m/s, along a line or an orbit, or of a landing's approach"] = 0
    end_speed: Annotated[Expr, "m/s, at the end of a line, or at touchdown"] = 0
    lead: Annotated[
        Expr, "m, before its target at which a line ends, or the height of the flare"
    ] = 0
    acceleration: Annotated[Expr, "m/s^2, the most that is planned"] = 1.0
    climb_rate: Annotated[Expr, "m/s, the most that is planned"] = 0
    stops: Annotated[Expr, "1 to come to rest at the target, and in the first piece of a curve"] = 0
    coasts: Annotated[Expr, "1 if a faster vehicle keeps its speed until it must brake"] = 0
    economy: Annotated[Expr, "1 to fly faster into a headwind, which saves energy"] = 0
    reverses: Annotated[Expr, "1 if the vehicle turns round before the line's start to join it"] = 0
    judged: Annotated[Expr, "1 if it is a line or an orbit that the mission asks to stay on"] = 0
    radius: Annotated[Expr, "m, of an orbit; negative to the left"] = 1.0
    angle: Annotated[Expr, "rad, flown on an orbit before it ends"] = 0
    duration: Annotated[Expr, "s, of a curve or an attitude"] = 0
    idles: Annotated[Expr, "1 if the vehicle idles while it is on the ground"] = 0
    velocity: Annotated[Expr, "m/s, to hold or at a curve's start; or an attitude in rad"] = ORIGIN
    quadratic: Annotated[Expr, "m/s^2, a curve's coefficient of the time squared"] = ORIGIN
    cubic: Annotated[Expr, "m/s^3, its coefficient of the time cubed"] = ORIGIN
