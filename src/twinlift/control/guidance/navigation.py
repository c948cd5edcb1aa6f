"""What guidance knows of the vehicle's motion and of the wind."""

from functools import cached_property

from twinlift.control.cascade.angles import bearing
from twinlift.control.gains import lag_step, on_ground
from twinlift.kernel import Expr
from twinlift.kernel.block import Block
from twinlift.mechanics.rotation import norm, rotation_matrix
from twinlift.schema import NED, XYZ

FLOOR = 1e-3
"""A negligible speed or distance, in SI, which keeps directions finite."""
_RIPPLE, _WIND = 0.15, 5.0
"""In seconds: the time constants that filter out a wingbeat, and gusts."""


class Navigation:
    """Each quantity is measured only if it is used."""

    def __init__(self, block: Block, flaps: bool) -> None:
        self._block = block
        self.position, self.velocity = (
            block.measure("position", NED),
            block.measure("velocity", NED),
        )
        if flaps:
            self.velocity = self.filtered("velocity", self.velocity, _RIPPLE, "m/s")
        self.ground_speed = norm(self.velocity[:2], FLOOR)
        self.on_ground = on_ground(block)

    def filtered(self, name: str, value: Expr, lag: float, unit: str) -> Expr:
        block = self._block
        state = block.state(name, value, NED[: value.numel()], unit)
        return block.update(state, lag_step(block, state, value, lag))

    @cached_property
    def _R_WB(self) -> Expr:
        return rotation_matrix(self._block.measure("attitude", "wxyz"))

    @cached_property
    def heading(self) -> Expr:
        return bearing(self._R_WB[:, 0])

    @cached_property
    def wind(self) -> Expr:
        """The mean wind, north and east."""
        air_velocity = self._R_WB[:2, :] @ self._block.measure("air_velocity", XYZ)
        return self.filtered("wind", self.velocity[:2] - air_velocity, _WIND, "m/s")

    @cached_property
    def airspeed(self) -> Expr:
        return norm(self.velocity[:2] - self.wind, FLOOR)
