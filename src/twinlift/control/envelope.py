"""The limits that a control law puts on the flight, so that a mission can be judged unflown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from twinlift.kernel import Expr
from twinlift.kernel.block import Event
from twinlift.units import display

CRUISE_RATIO = 1.3
"""The default airspeed, divided by the wing-borne one. It is 1.55 times the stall speed."""


@dataclass(frozen=True)
class Limit:
    """A limit, which may be written in the law's gains, and the scenario key that sets it."""

    key: str
    value: Expr


@dataclass(frozen=True)
class Cruising:
    """How a law flies on a wing."""

    above: Expr
    """Asked for more speed than this, it points the nose into the air."""
    wing_borne: float
    """From this airspeed on, the wing carries the weight and the `held` commands do not move."""
    held: Mapping[str, float]
    acceleration: Expr
    turn_acceleration: Limit
    greatest_offset: Callable[[Expr], Expr]
    """In hover at an airspeed: how far the nose may point away from the oncoming air."""
    glide_sink: float | None = None
    """Only for a vehicle that cannot hover: its rate of descent with the least power."""


@dataclass
class Envelope:
    """A law states those of its limits that it has."""

    approach_speeds: tuple[Expr, Expr] | None = None
    """At which it goes to a new position, horizontally and vertically."""
    acceleration: Expr = None
    """At which it takes up a new velocity."""
    lift_off: Expr = 0
    """The upward acceleration of a take-off, if that is to be brisker than any other."""
    leans: list[Limit] = field(default_factory=list)
    """On the angle between its attitude and that of a hover in calm air."""
    airspeeds: tuple[Limit, Limit] | None = None
    """Forward and sideways."""
    climb_rate: Limit | None = None
    turn_acceleration: Limit | None = None
    """On the horizontal acceleration along a path."""
    holds_heading: bool = True
    cruising: Cruising | None = None
    obstacles: dict[str, str] = field(default_factory=dict)
    """By key: why it cannot control this vehicle, where its linear model does not show that."""


def top_speed_event(beyond: Expr, top_speed: float) -> Event:
    """The event of a law that is asked for more airspeed than it will fly at."""
    message = (
        f"It was asked for more than its top speed, and kept to {display(top_speed, 'm/s', 3)}."
    )
    return Event("top-speed", message, beyond, "control.max_speed", lasting=1.0)
