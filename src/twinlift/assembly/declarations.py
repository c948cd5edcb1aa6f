"""What parts declare about themselves. Trim, checks, controllers and pictures know only this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import casadi as ca

from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.mechanics.link import Link


class Role(Enum):
    """How trim and linearisation treat a state."""

    BASE = auto()
    """Position, attitude, velocity or rate of the root."""
    ACTUATOR = auto()
    """Comes to rest exactly at its `start`, a function of the commands."""
    FREE = auto()
    """Trim must solve for it, from `start` as a guess."""
    INFLOW = auto()
    """The lag of a flow source. It is free, and the allocator takes it at its steady value."""
    PHASE = auto()
    """The angle of a cycle, which wraps at 2π."""
    SLOW = auto()
    """Frozen at `start` in analysis, such as a battery's charge."""
    INTEGRAL = auto()
    """A running total on which nothing else depends. It is not logged."""


class CommandRole(Enum):
    """What a command does. Controllers and studies find commands by this, never by name."""

    THRUST = auto()
    THROTTLE = auto()
    TILT = auto()
    SIDE_TILT = auto()
    BLADE_PITCH = auto()
    SURFACE = auto()
    FREQUENCY = auto()
    FREQUENCY_DIFFERENCE = auto()
    """The left wings' frequency minus the right wings'. `FREQUENCY` is their mean."""
    STROKE = auto()
    GIMBAL_ROLL = auto()
    GIMBAL_PITCH = auto()
    OTHER = auto()


@dataclass
class State:
    symbol: Expr
    unit: str
    role: Role
    start: Expr
    scale: Expr
    """A typical size, which weighs it in trim and sets the steps of finite differences."""
    derivative: Expr = 0.0
    least: Expr = -math.inf
    """Trim accepts no lower value of a free state."""
    estimate: Expr = None
    """For an inflow: a cheaper estimate of its steady value than `start`, for use on board."""


@dataclass
class Command:
    """An input of the vehicle. It has its actuator's name, and the loop keeps it in range."""

    name: str
    role: CommandRole
    symbol: Expr
    unit: str
    low: Expr
    high: Expr
    range_key: str
    """The scenario key that sets the range."""
    target: Expr
    """The command as its actuator sees it, after any delay and backlash."""
    actual: Expr
    """The state that follows this command; the command itself if it acts at once."""
    lag: Expr = 0.0
    """The time by which `actual` lags a slow ramp."""
    max_rate: Expr = None
    delay: Expr = 0.0
    deadband: Expr = None

    def limited(self, value: Expr) -> Expr:
        """The value, brought into range. NaN stays NaN, so that a broken controller shows."""
        return ca.if_else(ca.fabs(value) <= math.inf, clamp(value, self.low, self.high), value)


@dataclass(frozen=True)
class Load:
    """An external force at a link's origin and a torque, in the link's axes."""

    source: str
    link: Link
    force: Expr
    torque: Expr
    from_air: bool


@dataclass(frozen=True)
class TimeScale:
    """A bound on the step. Both times may depend on states, such as the wingbeat's frequency."""

    key: str
    what: str
    longest: Expr
    """A longer step is refused."""
    accurate: Expr
    """The default step is at most this long."""


@dataclass(frozen=True)
class Condition:
    """Something to tell the user if `active` becomes non-zero."""

    active: Expr
    message: str


@dataclass(frozen=True)
class Shape:
    """Geometry in a link's axes, for pictures, exports and clearance checks."""

    name: str
    link: Link
    kind: Literal["plate", "disc", "foot", "mesh"]
    points: Sequence[Sequence[Expr]]
    """A plate's outline, the centre of a disc (in the x-y plane) or foot, or a mesh's vertices."""
    radius: Expr = None
    faces: Sequence[Sequence[int]] = ()
    thrust: str = ""
    """For a rotor's disc: the name of its thrust, which is a signal and may be a command."""
    planform: Sequence[Sequence[Expr]] = ()
    """A flapping wing's outline as (station, distance ahead of the feathering axis)."""
    wing: str = ""
    """For a plate of a flapping wing, which has several if it twists: the name of that wing."""
    stations: Sequence[Expr] = ()
    """For such a plate: how far along the span from the pivot each of its points lies."""
    spar: Sequence[Sequence[Expr]] = ()
    """For such a plate: the wing's root and tip, on the feathering axis."""


class Cushioned(set[Link]):
    """The wings that meet their stops so gently that the rows of a log resolve it."""
