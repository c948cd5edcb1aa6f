"""Whether the vehicle, under its controller, can keep up a motion; and if not, what bounds it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twinlift.assembly import Part
from twinlift.control.cascade.airframe import airframe_of
from twinlift.control.cascade.cruise_guidance import MIN_GROUND_SPEED
from twinlift.control.cascade.schedule import lift_curve
from twinlift.control.envelope import Limit
from twinlift.control.law import Law
from twinlift.control.scheduled.trims import without_hover
from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, evaluate
from twinlift.parts.battery import Battery
from twinlift.plant.equilibrium import AXES, Equilibrium, Flying, speed_scale
from twinlift.plant.no_trim import main_imbalance, saturated_commands
from twinlift.plant.trim import equilibrium, trim_problem
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import hover_of
from twinlift.studies.bisection import last_that_holds
from twinlift.studies.check.demands import Demand, size
from twinlift.units import display

_BAND = 200.0
"""In metres. Where the density changes with height, trims are found at heights this far apart."""
_PRECISION, _FLOOR = 0.02, 0.004
_NEAR_LIMIT = 0.01
"""A command within this share of its range from a limit is at that limit."""
_NEAR_STALL = 0.08
_CLOSE = 0.55
"""Two flights are close if their velocities differ by less than this share of the airspeed."""


@dataclass(frozen=True)
class Bound:
    """What stops a motion, as a phrase, and what would move it."""

    cause: str
    remedy: str = ""
    by_controller: bool = False


class Performance:
    """Trims by motion through the air. Without a `law`, only the vehicle's own limits count."""

    def __init__(self, scenario: Scenario, law: Law | None = None) -> None:
        self.vehicle, self._control, self._law = scenario.vehicle.freed, scenario.control, law
        self.envelope = law.envelope if law else Law(self.vehicle, 1.0).envelope
        self.start, self.speed_scale = hover_of(scenario), speed_scale(self.vehicle)
        self.gravity = float(self.vehicle.gravity)
        self._trims: dict[tuple[float, ...], Equilibrium] = {}

    def value(self, expression: Expr) -> float:
        """The size of one of the envelope's limits, at the law's own gains."""
        assert self._law
        return self._law.at_own_gains(expression)

    def level(self, airspeed: float) -> Demand:
        """Level flight along the starting heading, at the starting place, in calm air."""
        heading, zero = self.start.heading, np.zeros(3)
        velocity = airspeed * np.array([math.cos(heading), math.sin(heading), 0])
        place = np.array(self.start.position)
        return Demand(place, velocity, zero, np.array(heading), np.array(False), zero, zero)

    @cached_property
    def hover(self) -> Equilibrium:
        """In calm air."""
        wind = tuple(self.start.wind(self.vehicle).tolist())
        still, vehicle = replace(self.start, velocity=wind), self.vehicle
        if self.forward_only:  # Its search would be slow, and would find nothing.
            rest = vehicle.at_rest(vehicle.neutral, still.base)
            return Equilibrium(still, rest, vehicle.neutral, math.inf, found=False)
        return equilibrium(vehicle, still)

    @property
    def forward_only(self) -> bool:
        """Whether it is a flapper that flies level, but cannot hover."""
        return without_hover(self.vehicle, self.start.position[2]) is not None

    def heading(self, demand: Demand) -> Array:
        """The heading as flown, which on a wing is not the mission's."""
        air = demand.air_velocity
        moving = size(air[..., :2]) > 1e-9
        into_air = np.where(moving, np.arctan2(air[..., 1], air[..., 0]), demand.heading)
        if not self.envelope.holds_heading or not self.hover.found:
            return into_air
        if not (cruising := self.envelope.cruising):
            return demand.heading
        # In hover it turns from its heading toward the air, the more so the faster that is.
        most = np.interp(size(air[..., :2]), *self._offsets)
        off = np.clip(np.angle(np.exp(1j * (demand.heading - into_air))), -most, most)
        return into_air + np.where(self._cruises(demand, cruising.above), 0, off)

    @cached_property
    def _offsets(self) -> tuple[Array, Array]:
        """Airspeeds, and how far the nose may point away from the air in a hover at each."""
        cruising = self.envelope.cruising
        assert cruising
        speeds = np.linspace(0, cruising.wing_borne, 40)
        return speeds, np.array([self.value(cruising.greatest_offset(s)) for s in speeds.tolist()])

    def _cruises(self, demand: Demand, above: Expr) -> Array:
        """A hover in a strong wind is no cruise."""
        travels = size(demand.velocity[..., :2]) > MIN_GROUND_SPEED
        return travels & (size(demand.air_velocity[..., :2]) > self.value(above))

    def in_heading_axes(self, demand: Demand) -> Array:
        """The air velocity and the acceleration, which with the height define a trim."""
        turn, columns = np.exp(-1j * self.heading(demand)), []
        for vector in (demand.air_velocity, demand.acceleration):
            level = turn * (vector[..., 0] + 1j * vector[..., 1])
            columns += [level.real, level.imag, vector[..., 2]]
        return np.stack(columns, axis=-1)

    def band(self, demand: Demand) -> Array:
        """How many bands of height it is above the start."""
        varies = "air.density" in self.vehicle.signals
        return np.round(varies * (self.start.position[2] - demand.position[..., 2]) / _BAND)

    def wing_borne(self, demand: Demand) -> Array:
        if cruising := self.envelope.cruising:
            fast = size(demand.air_velocity[..., :2]) >= cruising.wing_borne
            return fast & self._cruises(demand, cruising.above)
        return np.full(demand.heading.shape, not self.hover.found)

    def load_factor(self, demand: Demand) -> Array:
        """The force across the path through the air, over the weight. In hover, the whole force."""
        force = demand.acceleration - [0, 0, self.gravity]
        air = demand.air_velocity
        along = (force * air).sum(-1) / np.maximum(size(air), 1e-12) * self.wing_borne(demand)
        return np.asarray(np.sqrt(np.abs(size(force) ** 2 - along**2)) / (self.gravity or 1.0))

    @cached_property
    def stall_speed(self) -> float | None:
        """In level flight at the starting height, of a vehicle with a fixed wing."""
        if self.vehicle.fixed_wings and (self.envelope.cruising or not self.hover.found):
            with suppress(InputError):
                curve = lift_curve(airframe_of(self.vehicle, self.start.position))
                return curve.stall_speed if curve else None
        return None

    def stall_margin(self, demand: Demand) -> Array:
        """The airspeed over the stall speed at its load factor, less one. NaN off the wing."""
        if self.stall_speed is None:
            return np.full(demand.heading.shape, np.nan)
        downs = np.append(self.start.position[2], demand.position[..., 2])
        density = self.vehicle.ideal(self.vehicle.density)
        start, *_ = densities = evaluate(density, self.vehicle.position_W[2], downs[None]).ravel()
        thinning = start / densities[1:].reshape(demand.heading.shape)
        stall = self.stall_speed * np.sqrt(np.maximum(thinning * self.load_factor(demand), 1e-6))
        return np.where(self.wing_borne(demand), size(demand.air_velocity) / stall - 1, np.nan)

    def trim(self, demand: Demand) -> Equilibrium:
        held = bool(self.wing_borne(demand))
        return self.trim_at(self.in_heading_axes(demand), float(self.band(demand)), held)

    def trim_at(self, motion: Array, band: float, wing_borne: bool) -> Equilibrium:
        """The trim at a motion in heading axes. It faces as at the start, in the start's wind."""
        if (cruising := self.envelope.cruising) and cruising.glide_sink is not None:
            # A glide has no beat, and so no periodic trim. A gentle descent stands for it.
            sink = min(motion[2], cruising.glide_sink / 4)
            # A trim does not rotate, so a turn is judged by its load, as a straight pull-up.
            pull = math.hypot(self.gravity, motion[4]) - self.gravity
            motion = np.array([*motion[:2], sink, max(motion[3], 0), 0, -pull])
        key = (*np.round(motion / self.speed_scale, 4).tolist(), band, wing_borne)
        if key not in self._trims:
            cos, sin = math.cos(self.start.heading), math.sin(self.start.heading)
            air, acceleration = motion.reshape(2, 3) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
            north, east, down = self.start.position
            flying = replace(self.start, position=(north, east, min(down - band * _BAND, 0.0)))
            flying = replace(
                flying,
                velocity=tuple((air + flying.wind(self.vehicle)).tolist()),
                acceleration=tuple(acceleration.tolist()),
                fixed=tuple(cruising.held.items()) if cruising and wing_borne else (),
            )
            self._trims[key] = self._solve(flying)
        return self._trims[key]

    def _solve(self, flying: Flying) -> Equilibrium:
        problem = trim_problem(self.vehicle)
        if flying == self.hover.flying:
            return self.hover
        if self._law and self.envelope.cruising and not self.vehicle.periodic:
            return self._control.trim_facing(self.vehicle, flying)
        found = (trim for trim in (self.hover, *self._trims.values()) if trim.found)
        near = min(found, key=lambda t: math.dist(t.flying.velocity, flying.velocity), default=None)
        # Shooting is slow, so an orbit is looked for only next to a known one, if that is close.
        if near and self.vehicle.periodic:
            trim = problem.continue_from(flying, near)
            if not trim.found:
                trim = problem.continue_from(flying, trim)
            airspeed = math.dist(flying.velocity, self.hover.flying.velocity)
            if trim.found or math.dist(near.flying.velocity, flying.velocity) < _CLOSE * airspeed:
                return trim
        return problem.solve(flying, near)

    def bound(self, demand: Demand) -> Bound | None:
        """What stops this motion, or None if it can be kept up."""
        if limit := self._guidance_bound(demand):
            return limit
        if (trim := self.trim(demand)).found:
            return self._lean_bound(trim)
        # Where only the heading cannot be held, the air turns the nose and the flight goes on.
        turned = self.facing_the_air(demand)
        turns = self.envelope.cruising or AXES[main_imbalance(self.vehicle, trim)] == "yaw moment"
        if turns and (other := self.trim(turned)).found:
            return self._lean_bound(other)
        spins_freely = self.hover.found and not self.envelope.holds_heading
        if spins_freely and not saturated_commands(self.vehicle, trim, _NEAR_LIMIT):
            return None
        return self.vehicle_bound(demand, trim)

    def facing_the_air(self, demand: Demand) -> Demand:
        north, east, _ = demand.air_velocity
        return replace(demand, heading=np.arctan2(east, north)) if north or east else demand

    def _guidance_bound(self, demand: Demand) -> Bound | None:
        envelope, motion = self.envelope, self.in_heading_axes(demand)
        asked: list[tuple[Limit, float, str, str]] = []
        for limit, speed in zip(envelope.airspeeds or (), motion, strict=False):
            asked.append((limit, speed, "airspeed", "m/s"))
        if envelope.climb_rate:
            asked.append((envelope.climb_rate, demand.velocity[2], "vertical speed", "m/s"))
        if turn := envelope.turn_acceleration:
            asked.append((turn, math.hypot(*motion[3:5]), "acceleration", "m/s^2"))
        return next(filter(None, (self._beyond(*each) for each in asked)), None)

    def _lean_bound(self, trim: Equilibrium) -> Bound | None:
        if not (self.envelope.leans and self.hover.found):
            return None
        roll, pitch = (trim.attitude[a] - self.hover.attitude[a] for a in ("roll", "pitch"))
        # On a wing, the pitch follows the trim schedule and is not limited.
        lean = math.acos(math.cos(roll) * (1 if self.envelope.cruising else math.cos(pitch)))
        tightest = min(self.envelope.leans, key=lambda limit: self.value(limit.value))
        return self._beyond(tightest, lean, "lean", "rad")

    def _beyond(self, limit: Limit, asked: float, what: str, unit: str) -> Bound | None:
        if abs(asked) <= (most := self.value(limit.value)):
            return None
        cause = f"the controller's limit of {display(most, unit, 3)} on its {what}"
        return Bound(cause, f"raise {limit.key}", by_controller=True)

    def vehicle_bound(self, demand: Demand, nearest: Equilibrium) -> Bound:
        if self.stall_margin(demand) < _NEAR_STALL:
            return Bound("the stall of its wing")
        commands = self.vehicle.commands
        if not (names := saturated_commands(self.vehicle, nearest, _NEAR_LIMIT)):
            stronger = self.vehicle.with_parts(_with_more_voltage)
            if stronger is not self.vehicle and equilibrium(stronger, nearest.flying).found:
                return Bound("the voltage at its motors", "raise battery.voltage")
            axis = AXES[main_imbalance(self.vehicle, nearest)]
            return Bound(f"a {axis} that no command can balance")
        at = (f"{n} ({display(round(nearest.commands[n], 6), commands[n].unit, 3)})" for n in names)
        keys = " and ".join(dict.fromkeys(commands[name].range_key for name in names))
        return Bound(f"the limit of {' and '.join(at)}", f"widen {keys}")

    def boundary(
        self,
        demand_at: Callable[[float], Demand],
        good: float,
        end: float,
        stages: Sequence[float] = (),
    ) -> tuple[float, Bound]:
        """The last value toward `end` at which a motion can be kept up, and what bounds it."""
        bounds = []

        def holds(value: float) -> bool:
            bounds.append(self.bound(demand_at(value)))
            return not bounds[-1]

        last = last_that_holds(holds, good, end, stages, _PRECISION, _FLOOR)
        return last, bounds[-1] or Bound("the end of the search")


def _with_more_voltage(part: Part) -> Part:
    if isinstance(part, Battery):
        return part.model_copy(update={"voltage": 2 * part.voltage})
    return part
