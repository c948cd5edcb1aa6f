"""The setpoints that a mission gives a control law."""

from dataclasses import dataclass

from twinlift.plant.equilibrium import Flying
from twinlift.schema import NED

PATH = [f"{name}.{c}" for name in ("position", "velocity", "acceleration") for c in NED]

SETPOINTS = {
    **dict(zip(PATH, ["m"] * 3 + ["m/s"] * 3 + ["m/s^2"] * 3, strict=True)),
    "holds_position": "",  # 0 when only the velocity is controlled.
    "holds_height": "",  # 1 when `position.down` is controlled together with a velocity.
    "holds_airspeed": "",  # 1 when the magnitude of the velocity is an airspeed.
    "heading": "rad",
    "landing": "",  # 1 when the vehicle should idle if it is on the ground.
    "holds_attitude": "",  # 1 when the next two replace the horizontal position loop.
    "attitude.roll": "rad",
    "attitude.pitch": "rad",
}
"""The setpoints that a controller may read, with units. There is also `command.NAME`."""

GUIDED = "guidance."
"""With guidance on board, each setpoint is the signal of its name after this prefix."""


@dataclass(frozen=True)
class OnLeg(Flying):
    """Straight flight on a leg that asks for it in another way than by a moving position."""

    setpoints: tuple[tuple[str, float], ...] = ()


def position_setpoints(flying: Flying) -> dict[str, float]:
    """The setpoints that ask for this straight flight by a moving position."""
    return flying.base | {"holds_position": 1.0, "heading": flying.heading}


def steady_setpoints(flying: Flying) -> dict[str, float]:
    """The setpoints that ask for this straight flight."""
    own = dict(flying.setpoints) if isinstance(flying, OnLeg) else {}
    return dict.fromkeys(SETPOINTS, 0.0) | position_setpoints(flying) | own
