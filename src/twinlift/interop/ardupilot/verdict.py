"""Judge a flight whose pace the firmware sets: by where the vehicle is, and never by when."""

import math
from dataclasses import dataclass

from twinlift.interop.ardupilot.items import Item
from twinlift.interop.ardupilot.law import MAY_LAND
from twinlift.interop.ardupilot.mission import FirmwareMission
from twinlift.kernel.block import Rate
from twinlift.readers.mavlink import LANDINGS, TAKE_OFFS
from twinlift.scenario.requirements import Bounds
from twinlift.schema import Triple
from twinlift.sim.tick import Tick
from twinlift.sim.verdict.implied import MissionJudge
from twinlift.sim.verdict.judge import Failure, Judge
from twinlift.sim.verdict.limits import Limits, Scale
from twinlift.units import display

_LAG, _WING_LAG = 0.5, 1.0
"""In seconds. The tolerances grow by the distance that is flown in this time."""


@dataclass(frozen=True)
class Handling:
    """An observer of what no mission allows: an upset, an oscillation, a hard touchdown."""

    bounds: Bounds
    scale: Scale

    def __call__(self, tick: Tick) -> Judge:
        judge = MissionJudge(tick, self.bounds, Rate.MONITOR, "handling")
        judge.add_handling(self.scale, tick.signals[MAY_LAND].value)
        return judge


class MissionProgress:
    """Follows the firmware through its mission, and keeps the first failure of each kind."""

    def __init__(
        self, mission: FirmwareMission, bounds: Bounds, limits: Limits, wind: float
    ) -> None:
        self._items, self._bounds, self._limits = mission.items, bounds, limits
        self._speeds, self._wind, self._lands = mission.limits, wind, mission.lands
        self._steering = [index for index, item in enumerate(self._items) if item.place]
        self._leg = 1
        """The place in `_steering` of the item that is being flown."""
        self.failures: dict[str, Failure] = {}
        self.legs: dict[int, float] = {}
        """The time at which each leg of the scenario began."""
        self.given_up = False
        self.landing_error: float | None = None
        self._squares, self._count = 0.0, 0

    @property
    def number(self) -> int:
        return self._steering[self._leg]

    @property
    def item(self) -> Item:
        return self._items[self.number]

    @property
    def at_last_item(self) -> bool:
        return self._leg == len(self._steering) - 1

    @property
    def may_land(self) -> bool:
        """A take-off counts too, since a landing may end just before it."""
        return self.given_up or self.item.command in (*LANDINGS, *TAKE_OFFS)

    @property
    def cross_track_error(self) -> float | None:
        return math.sqrt(self._squares / self._count) if self._count else None

    def fail(self, requirement: str, time: float, message: str) -> None:
        if requirement not in self._bounds.ignore:
            self.failures.setdefault(requirement, Failure(requirement, time, message))

    def update(self, time: float, current: int, position: Triple) -> None:
        while self.number < current and not self.at_last_item:
            self._leg += 1
        self.legs.setdefault(self.item.leg, time)
        if self.given_up:
            return
        # The firmware turns to the next point before it has reached the last.
        lines = [self._line(leg) for leg in range(max(self._leg - 1, 1), self._leg + 1)]
        offsets = [_beside(position, *line) for line in lines]
        self._squares, self._count = self._squares + min(offsets) ** 2, self._count + 1
        level, vertical = self._tolerances([item for line in lines for item in line])
        if min(offsets) > level:
            distance = display(min(offsets), "m", 3)
            self.fail("cross_track", time, f"It was {distance} from its path, {self.where}.")
        downs = [item.place[2] for line in lines for item in line if item.place]
        too_low = position[2] - min(max(position[2], min(downs)), max(downs))
        if abs(too_low) > vertical:
            side = f"{display(abs(too_low), 'm', 3)} {'below' if too_low > 0 else 'above'}"
            self.fail("height", time, f"It was {side} its path, {self.where}.")

    def _line(self, leg: int) -> tuple[Item, Item]:
        return self._items[self._steering[leg - 1]], self._items[self._steering[leg]]

    def _tolerances(self, items: list[Item]) -> tuple[float, float]:
        """A wing also needs room for a turn, at its greatest speed over the ground."""
        speed, limits, speeds = max(item.speed for item in items), self._limits, self._speeds
        level, vertical = speeds.acceptance_radius + _LAG * speed, _LAG * speeds.climb_rate
        if speeds.wing and any(item.on_wing for item in items):
            turn = (speed + self._wind) ** 2 / speeds.wing.turn_acceleration
            level, vertical = _WING_LAG * speed + 2 * turn, _LAG * speed
        return (
            self._bounds.position_tolerance or limits.position + level,
            self._bounds.height_tolerance or limits.height + vertical,
        )

    @property
    def where(self) -> str:
        leg = f" (leg {self.item.leg})" if self.item.leg >= 0 else ""
        return f"in item {self.number} of the firmware's mission{leg}"

    def finish(self, time: float, position: Triple, disarmed: bool) -> None:
        """For a flight that was not cut short."""
        if self.given_up:
            return
        if disarmed and not (self._lands and self.at_last_item):
            self.fail("mission", time, f"The firmware disarmed {self.where}, before its end.")
        elif not self.at_last_item or (self._lands and not disarmed):
            remedy = "If it was still making way, raise run.duration."
            self.fail("mission", time, f"The run ended {self.where}, before it was done. {remedy}")
        elif self._lands:
            assert self.item.place
            self.landing_error = math.dist(position[:2], self.item.place[:2])
            if self.landing_error > self._limits.position:
                distance = display(self.landing_error, "m", 3)
                self.fail("position", time, f"It landed {distance} from the wanted place.")


def _beside(position: Triple, start: Item, end: Item) -> float:
    """The level distance from a line, or from the circles at its ends."""
    assert start.place and end.place
    a, b, here = (complex(*place[:2]) for place in (start.place, end.place, position))
    share = min(max(((here - a) / (b - a)).real, 0), 1) if abs(b - a) > 1e-9 else 0
    circles = (abs(abs(here - c) - item.radius) for c, item in ((a, start), (b, end)))
    return min(abs(here - a - share * (b - a)), *circles)
