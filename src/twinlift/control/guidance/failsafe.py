"""The `[failsafe]` table, and the logic that decides on board when to give up the mission."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Literal

import casadi as ca

from twinlift.control.gains import is_valid
from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.navigation import FLOOR, Navigation
from twinlift.control.guidance.reference import Degraded
from twinlift.control.guidance.steering import triangle
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block
from twinlift.mechanics.rotation import norm
from twinlift.schema import Fraction, Quantity, Speed, Table, Time, key

Choice = Literal["continue", "return", "land", "off"]


class Action(IntEnum):
    """The value of a signal `failsafe.CAUSE`. It is 0 while nothing is wrong."""

    CONTINUE = 1
    RETURN = 2
    LAND = 3


CAUSES = {
    "low_battery": "The battery ran low",
    "airspeed_loss": "The airspeed was lost",
    "position_loss": "The position was lost",
    "heading_loss": "The heading was lost",
    "failed_conversion": "The conversion to cruise was given up",
}
APPROACH, TOUCHDOWN, FLARE = 1.5, 0.3, 1.5
"""A default landing: its two descent rates in m/s, and the height in m between them."""
_AVERAGING = 20.0
"""In seconds: the time constant of the mean drain of the battery."""
_EMPTY = 0.003
"""The share of the capacity that an emergency descent must leave."""
_GLIDE_ENDS = 25
"""In radii of gyration: the height at which a descent on the wing gives way to the landing."""
_HARD_BRAKING = 0.2
"""In g, at the end of an emergency descent."""


class Failsafe(Table):
    """What the vehicle does by itself when something goes wrong.

    Without this table, only the sensors of an estimator and a mission on board are watched.
    """

    low_battery: Literal["return", "land", "off"] = key(
        "When the charge is just enough to return or to land, and keep the `reserve`", "return"
    )
    reserve: Fraction | None = key("Charge to land with. The default is battery.reserve", None)
    margin: Annotated[float, Quantity(at_least=1)] = key(
        "Factor on the charge that the way home and the landing are expected to take", 1.3
    )
    max_descent_rate: Speed | None = key(
        "Fastest descent on a nearly empty battery. The default follows the vehicle's size",
        None,
    )
    airspeed_loss: Choice = key("When the estimator no longer trusts the airspeed", "continue")
    position_loss: Literal["continue", "land", "off"] = key(
        "When the estimator no longer trusts its position, as without GNSS", "land"
    )
    heading_loss: Choice = key("When the estimator no longer trusts its heading", "continue")
    failed_conversion: Choice = key(
        "When the controller gives up a conversion to cruise. The rest is flown in hover", "return"
    )
    delay: Time = key("Time for which an estimate must be lost before the vehicle acts", 10.0)

    def reserve_or(self, of_battery: float) -> float:
        return of_battery if self.reserve is None else self.reserve


@dataclass(frozen=True)
class Energy:
    """What the battery's failsafe knows beforehand. A drain is a share of the capacity a second."""

    capacity: float
    reserve: float
    hover_drain: float
    """Zero if it is not known. The drains are then learnt from the first ticks."""
    cruise_drain: float


@dataclass(frozen=True)
class Watch:
    """The failsafes that one vehicle has."""

    actions: tuple[tuple[str, Action], ...] = ()
    delay: float = 0.0
    margin: float = 1.0
    max_descent_rate: float = 0.0
    energy: Energy | None = None


class Failsafes:
    """Each cause asks for an action. The gravest that has ever been asked for is in force."""

    def __init__(
        self, block: Block, watch: Watch, limits: Limits, nav: Navigation, home: Expr
    ) -> None:
        self._block, self._watch, self._limits, self._nav = block, watch, limits, nav
        self._asked: dict[str, tuple[Expr, Expr]] = {}
        """For each cause, whether it is there, and the action that it asks for by now."""
        self._flags = {"blind": block.state("failsafe.blind"), "no_wing": 0}
        actions, descent = dict(watch.actions), (0, 0, 0)
        for estimate in ("airspeed", "position", "heading"):
            if action := actions.get(cause := f"{estimate}_loss"):
                self._sensor(cause, 1 - is_valid(block, estimate), action)
        if action := actions.get("failed_conversion"):
            failed = block.state("failsafe.no_wing")
            failed = self._flags["no_wing"] = block.update(
                failed, ca.logic_or(failed, block.measure("aborted"))
            )
            self._asked["failed_conversion"] = failed, failed * action.value
        if action := actions.get("low_battery"):
            descent = self._battery(action, home)
        self.degraded = Degraded(self._flags["blind"], self._flags["no_wing"], *descent)

    def _sensor(self, cause: str, lost: Expr, action: Action) -> None:
        block = self._block
        lasted = block.state(f"failsafe.{cause}.time", unit="s")
        lost *= 1 - self._nav.on_ground
        lasted = block.update(lasted, lost * (lasted + block.period))
        self._asked[cause] = lost, lost * (lasted >= self._watch.delay) * action.value

    def _battery(self, action: Action, home: Expr) -> tuple[Expr, Expr, Expr]:
        """Returns how to descend so that the charge lasts, as the last fields of `Degraded`."""
        block, nav, limits, watch = self._block, self._nav, self._limits, self._watch
        energy = watch.energy
        assert energy
        charge, drain = block.measure("battery.charge"), block.measure("battery.current")
        drain = drain * (1 / energy.capacity)
        wing, airborne = limits.wing, 1 - nav.on_ground
        hovers = nav.airspeed < 0.5 * wing.wing_borne if wing else 1
        level = nav.velocity[2] < 0.5 * APPROACH
        hover = self._mean("hover", drain, energy.hover_drain, airborne * hovers * level)

        height = ca.fmax(-nav.position[2], 0)
        final = ca.fmin(height, FLARE) * (1 / TOUCHDOWN)
        to_land = final + height * (1 / APPROACH) + nav.ground_speed * (1 / limits.acceleration)
        way = home[:2] - nav.position[:2]
        distance = norm(way, FLOOR)
        to_home = hover * distance * (1 / limits.speed)
        if wing:
            flies = nav.airspeed > wing.wing_borne
            cruise = self._mean("cruise", drain, energy.cruise_drain, flies * level)
            speed = triangle(way / distance, wing.airspeed, nav.wind).ground_speed
            half_turn = math.pi * wing.airspeed / limits.turn_acceleration(wing.airspeed)
            conversions = 2 * (1 - flies) * wing.airspeed / limits.acceleration
            # A headwind is met with more airspeed, which takes more power.
            on_wing = 1.2 * cruise * (distance / speed + half_turn) + hover * conversions
            to_home = ca.if_else(self._flags["no_wing"], to_home, ca.fmin(on_wing, to_home))

        landing = watch.margin * hover * to_land
        wanted = landing + (watch.margin * to_home if action is Action.RETURN else 0)
        low = charge < energy.reserve + wanted
        critical = charge < 0.1 * energy.reserve + _EMPTY + landing
        self._asked["low_battery"] = (
            low,
            ca.if_else(critical, Action.LAND.value, low * action.value),
        )

        # A descent drains less than a hover, so this rate falls on the way down.
        time_left = (charge - _EMPTY) / (1.1 * ca.fmax(hover, 1e-9)) - final
        needed = 1.2 * (height - FLARE) / ca.fmax(time_left, FLOOR)
        rate = (needed > APPROACH) * ca.fmin(needed, watch.max_descent_rate)
        hurried, glides = block.state("failsafe.hurried"), 0
        hurried = block.update(hurried, airborne * ca.logic_or(hurried, rate > 0))
        if wing:
            glides, least = block.state("failsafe.glides"), _GLIDE_ENDS * limits.length
            begins = (needed > 1.2 * watch.max_descent_rate) * (height > 4 * least)
            possible = (height > least) * (1 - self._flags["no_wing"])
            glides = block.update(glides, possible * ca.logic_or(glides, begins))
        return rate, hurried * _HARD_BRAKING * limits.gravity, glides

    def _mean(self, name: str, drain: Expr, expected: float, active: Expr) -> Expr:
        """The mean drain in one kind of flight. It starts at what is expected."""
        block = self._block
        mean = block.state(f"failsafe.{name}_drain", expected, unit="1/s")
        seen = block.state(f"failsafe.{name}_time", _AVERAGING if expected else 0, unit="s")
        seen = block.update(seen, ca.fmin(seen + active * block.period, _AVERAGING))
        return block.update(mean, mean + active * block.period / (seen + 1e-9) * (drain - mean))

    def decide(self, landing: Expr, homing: Expr) -> Expr:
        """The action that takes over from the mission in this tick, or 0.

        A landing is never broken off, and nor is a return that the mission itself is flying.
        """
        block = self._block
        in_force, new = block.state("failsafe.action"), []
        floor = ca.fmax(in_force, ca.fmax(landing * Action.LAND, homing * Action.RETURN))
        for cause, (present, asked) in self._asked.items():
            takes_over = asked * (asked > ca.fmax(floor, Action.CONTINUE))
            taken = block.state(f"failsafe.{cause}")
            taken = block.update(taken, ca.fmax(taken, takes_over))
            block.signal(f"failsafe.{cause}", "", ca.fmax(taken, present))
            new.append(takes_over)
        action = ca.mmax(column([0, *new]))
        block.update(in_force, ca.fmax(in_force, action))
        if "position_loss" in self._asked:
            blind, lost = self._flags["blind"], self._asked["position_loss"][1] > Action.CONTINUE
            block.update(blind, (1 - self._nav.on_ground) * ca.logic_or(blind, lost))
        return action
