"""The `[initial]` and `[run]` tables."""

from typing import Annotated, Literal

from pydantic import Field

from twinlift.mechanics.rotation import ORIGIN
from twinlift.schema import Duration, Quantity, Table, Triple, Vector, key


class Initial(Table):
    """The start. A controlled flight starts in trim; an open-loop one at rest, and level."""

    position: Annotated[Triple, Vector("m")] = key("North, east, down", ORIGIN)
    velocity: Annotated[Triple | None, Vector("m/s")] = key("North, east, down", None)
    attitude: Annotated[Triple | None, Vector("rad")] = key("Roll, pitch, yaw", None)
    rate: Annotated[Triple | None, Vector("rad/s")] = key("About the body's axes", None)
    trim: bool | None = key(
        "`true` trims at `velocity`, `false` starts at rest; by default a controller hovers",
        None,
    )


class Run(Table):
    """How the flight is computed and logged."""

    duration: Duration = key("Length of the flight", 10.0)
    step: Annotated[float | None, Quantity("s", above=0)] = key(
        "The step, shortened if need be to divide each period; by default, set by accuracy", None
    )
    log_rate: Annotated[float | None, Quantity("Hz", above=0)] = key(
        "Rows a second; by default 100, or at least 40 a wingbeat", None
    )
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = key("Seeds all noise", 0)
    engine: Literal["native", "mujoco"] = key("What integrates the motion", "native")
