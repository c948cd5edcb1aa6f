"""The requirements that a mission implies, judged on the true state.

The vehicle must do no worse than a slow pilot would. When the mission asks for something new, the
error that this causes is excused. After a response time the excuse shrinks at a least rate. The
vehicle fails when its error exceeds what is still excused by more than a tolerance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import casadi as ca

from twinlift.control.cascade.angles import wind_triangle
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block, Rate
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import vector
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.requirements import Bounds
from twinlift.schema import NED
from twinlift.sim.tick import Tick
from twinlift.sim.verdict import messages, progress
from twinlift.sim.verdict.judge import Judge
from twinlift.sim.verdict.limits import Limits, Scale

_RECOVERY, _OSCILLATING, _LANDING, _BLOWN = 4, 4, 8, 6
"""In response times: how long a start upside down, an oscillation, a late landing and a wind
above the airspeed may last."""
_SHAKING, _ROCKING = 0.03, 0.15
"""The oscillation that is allowed in calm air: of the rates, in √(g / length), and of a flapper's
tilt, in radians."""
_FAST, _FAST_LEAN = 3, math.radians(20)
"""Above this airspeed, in √(g · length), a flapper may tilt this much further. A tailless one flies
fast with its body nearly level."""
_RUN_ON = 0.15
"""In g: the acceleration that may go on for a response time after a sudden demand."""
_HEADING_COSINE, _TURNED = 0.866, 1.5
"""The nose may be over 30° off its heading for this many response times, as a gust can turn it."""
_UPSET_TILT = 1.0
"""In radians: a start that is tilted this far gets the whole time to recover."""


@dataclass(frozen=True)
class ImpliedRequirements:
    """An observer. Without a `scale` nothing guides the vehicle, and only its parts can fail."""

    bounds: Bounds
    scale: Scale | None
    rate: Rate = Rate.MONITOR

    def __call__(self, tick: Tick) -> Judge:
        judge = MissionJudge(tick, self.bounds, self.rate)
        for name, condition in tick.vehicle.failures.items():
            judge.require(name, condition.active, condition.message.format)
        if self.scale:
            judge.add_mission(self.scale)
            if tick.vehicle.fixed_wings and (steered := tick.signals.get("wanted.yaw")):
                judge.add_heading(steered.value)
        if tick.guided:
            tolerance = judge.path_tolerance() if self.scale else None
            progress.follow(judge, tick, self.bounds.ignore, tolerance)
        return judge


class MissionJudge(Judge):
    def __init__(self, tick: Tick, bounds: Bounds, rate: Rate, name: str = "verdict") -> None:
        super().__init__(name, rate, tick)
        self._vehicle, self._bounds = tick.vehicle, bounds
        self._dt = tick.step * (tick.vehicle.steps - self._previous("steps", tick.vehicle.steps))

    def require(
        self, name: str, violated: Expr, describe: Callable[..., str], *evidence: Expr
    ) -> None:
        if name not in self._bounds.ignore:
            self.fail_if(violated, name, describe, evidence)

    def _previous(self, name: str, value: Expr, components: tuple[str, ...] = ()) -> Expr:
        """A value as it was at the last update."""
        self.update(before := self.state(name, value, components), value)
        return before

    def _smoothed(self, name: str, value: Expr, lag: float) -> Expr:
        """A value after a first-order filter, whose time constant is `lag` response times."""
        before = self.state(name, value, "xyz" if value.numel() > 1 else "")
        share = ca.fmin(self._dt * (1 / (lag * self._limits.response_time)), 1)
        return self.update(before, before + share * (value - before))

    def _lasted(self, name: str, holds: Expr) -> Expr:
        """For how long a condition has held without a break."""
        before = self.state(name)
        return self.update(before, holds * (before + self._dt))

    def add_handling(self, scale: Scale, may_land: Expr) -> None:
        """For an autopilot whose setpoints are unknown. Its own slow motion stands in for them."""
        self._upright(scale)
        vehicle = self._vehicle
        velocity = self._smoothed("velocity.smooth", vehicle.velocity_W, 1)
        self._steady(ca.SX.zeros(3), velocity - self._previous("velocity", velocity, NED), 0)
        self._clearance = vehicle.clearance
        self._ground(ca.if_else(may_land, 0, math.inf), 1, 0)

    def _upright(self, scale: Scale) -> None:
        vehicle = self._vehicle
        self._limits = limits = Limits(self._bounds, scale, vehicle.wind_speed, vehicle.gust_speed)
        upright = vehicle.R_WB[2, :] @ vector(scale.down_B)
        spin = ca.norm_2(vehicle.omega_B - vector(scale.omega_B))
        # The chord stands for the angle of tilt, since an arccosine would slow every update.
        upset = ca.sqrt(ca.fmax(1 - upright, 0) / (1 - math.cos(_UPSET_TILT)))
        upset += spin * limits.response_time / _UPSET_TILT
        recovery = _RECOVERY * limits.response_time * ca.fmin(upset, 1)
        self._recovering = vehicle.time < self.state("recovery", recovery)
        max_tilt = limits.max_tilt
        if vehicle.periodic and not self._bounds.max_tilt:
            airspeed = ca.norm_2((vehicle.velocity_W - vehicle.wind_W)[:2])
            max_tilt += _FAST_LEAN * (airspeed > _FAST * limits.speed)
            # A light wind leans its trim far. To fly the other way, it must lean through level.
            upright = ca.if_else(
                scale.down_B[2] > 0.5, ca.fmax(upright, vehicle.R_WB[2, 2]), upright
            )
        tilted = ca.logic_and(upright < ca.cos(max_tilt), ca.logic_not(self._recovering))
        self.require("upright", tilted, messages.upright, max_tilt)

    def add_mission(self, scale: Scale) -> None:
        self._upright(scale)
        vehicle = self._vehicle
        holds_position, holds_attitude = map(self.wanted, ("holds_position", "holds_attitude"))
        holds_height = ca.logic_or(holds_position, self.wanted("holds_height"))
        goal, velocity = self.wanted("position", NED), self.wanted("velocity", NED)
        before = self._previous("velocity", velocity, NED)
        jump = goal - self._previous("goal", goal, NED) - self._dt / 2 * (velocity + before)
        change = velocity - before

        # A landing aims below the ground, where nobody is meant to go.
        clearance = vehicle.height
        above_goal, self._clearance = goal[2] - vehicle.position_W[2], clearance
        too_high = ca.fmin(above_goal, clearance)
        away = vehicle.position_W[:2] - goal[:2]
        level = holds_position * (1 - holds_attitude), (1 - holds_position) * (1 - holds_attitude)
        overhead = self._place("position", away, jump[:2], change[:2], level[0])
        slowed = self._velocity(change, level[1], 1 - holds_height)
        # A landing must first come to a hover, so it may stay high for as long as that may take.
        slowing = self.wanted("landing") * (1 - ca.if_else(holds_position, overhead, slowed))
        waits = slowing * (too_high > 0)
        due = self._place("height", -too_high, jump[2], change[2], holds_height * (1 - waits))
        self._steady(jump, change, holds_attitude)
        if vehicle.parked is not None:
            self._ground(clearance - above_goal, holds_height, due)

    def add_heading(self, steered: Expr) -> None:
        """A wing chooses its heading by the wind, so it is judged by the one that it steers for."""
        vehicle, held = self._vehicle, self.state("heading.held")
        nose = vehicle.R_WB[:2, 0]
        along = nose[0] * ca.cos(steered) + nose[1] * ca.sin(steered)
        near = along > _HEADING_COSINE * ca.norm_2(nose)
        flying = ca.logic_not(self._recovering) * (
            1 if vehicle.parked is None else 1 - vehicle.parked
        )
        lost = self.update(held, flying * ca.logic_or(held, near)) * (1 - near)
        time = self._lasted("heading.lost", lost)
        self.require("heading", time > _TURNED * self._limits.response_time, messages.heading)

    def path_tolerance(self) -> Expr:
        limits = self._limits
        return limits.position + limits.position_lag * ca.norm_2(self.wanted("velocity", NED))

    def _excuse(
        self,
        name: str,
        error: Expr,
        added: Expr,
        most: Expr,
        active: Expr,
        tolerance: Expr,
        rate: Expr,
    ) -> Expr:
        """What is still excused of an error. The mission has just `added` to it.

        The excuse is never more than the error plus `most`, so progress that is made must be kept.
        """
        excuse, judged = self.state(f"{name}.excuse"), self.state(f"{name}.judged")
        self.update(judged, ca.logic_and(active, ca.logic_not(self._recovering)))
        ongoing = ca.logic_and(judged, excuse > 0.1 * tolerance)
        time = self._lasted(f"{name}.waited", ongoing)
        closed = rate * self._dt * clamp(time * (1 / self._limits.response_time) - 1, 0, 1)
        left = ca.fmin(ca.fmax(excuse - closed, 0) + added, error + most)
        return self.update(excuse, ca.if_else(judged, left, error + most))

    def _place(self, name: str, error: Expr, jump: Expr, change: Expr, active: Expr) -> Expr:
        """Judge the position or the height. Returns whether it is due to be there by now."""
        limits, level = self._limits, name == "position"
        axes = slice(0, 2) if level else 2
        tolerance = limits.position if level else limits.height
        lag = limits.position_lag if level else limits.height_lag
        wanted, distance = self.wanted("velocity", NED), ca.norm_2(error)
        # After a sudden demand, the vehicle may first run on as far as it takes to stop.
        speed = ca.norm_2(self._vehicle.velocity_W[axes] - wanted[axes])
        overrun = speed * (limits.response_time + speed * (0.5 / limits.min_acceleration))
        kick = ca.fmax(ca.norm_2(change) - self._vehicle.gravity * self._dt, 0)
        jump = ca.norm_2(jump)
        added = jump + overrun * ca.fmin(jump / tolerance + kick / limits.speed, 1)
        excuse = self._excuse(name, distance, added, overrun, active, tolerance, limits.min_speed)
        allowed = excuse + tolerance + lag * ca.norm_2(wanted)
        describe, shown = (messages.position, distance) if level else (messages.height, error)
        self.require(name, ca.logic_and(active, distance > allowed), describe, shown)
        return excuse < tolerance

    def _velocity(self, change: Expr, level: Expr, vertical: Expr) -> Expr:
        """Returns whether the level velocity is due by now. Gusts and ripple are filtered out."""
        vehicle, limits, asked = self._vehicle, self._limits, self.wanted("velocity", NED)
        flown, wanted = self._smoothed("flown", vehicle.velocity_W, 1 / 3), asked
        if vehicle.fixed_wings:
            wanted = ground_velocity(self, vehicle, self._smoothed("wind", vehicle.wind_W, 1 / 3))
        speed = ca.norm_2(asked[:2])
        along = ca.dot(flown[:2], asked[:2]) / ca.fmax(speed, 1e-9)
        tolerance = limits.velocity + limits.velocity_share * speed
        error = ca.norm_2(flown[:2] - wanted[:2])
        # The right airspeed is not enough if the wind leaves no way to be made.
        no_way = self.wanted("holds_airspeed") * (along < ca.fmin(limits.min_speed, speed / 2))
        evidence = along, ca.norm_2(flown[:2]), ca.norm_2(wanted[:2]), error
        error = ca.fmax(error, 2 * tolerance * no_way)
        # A new leg may turn an airspeed into a ground speed, and so ask for more than its numbers.
        holds, step = self.wanted("holds_airspeed"), wanted - self._previous("wanted", wanted, NED)
        sudden = ca.logic_or(holds != self._previous("holds", holds), ca.norm_2(change) > tolerance)
        # The error that a faster leg's wider tolerance allowed is excused with it.
        tightened = ca.fmax(self._previous("tolerance", tolerance) - tolerance, 0)
        added = ca.if_else(sudden, ca.norm_2(step[:2]) + tightened, ca.norm_2(change[:2]))
        # Nothing excuses a wind that stays stronger than the airspeed.
        blown = level * no_way * (ca.norm_2(wanted[:2]) < 1e-6)
        blown_back = self._lasted("blown_back", blown) > _BLOWN * limits.response_time
        # A vehicle that was gaining speed cannot stop doing so at once.
        most, left = _RUN_ON * limits.gravity * limits.response_time, self.state("run_on")
        fading = ca.fmax(1 - self._dt / limits.response_time, 0)
        run_on = self.update(left, ca.if_else(sudden, most, left * fading))
        added, margins = added + sudden * most, (tolerance, run_on)
        due = self._speed("speed", error, added, level, margins, evidence, blown_back)
        tolerance = limits.velocity + limits.velocity_share * ca.fabs(asked[2])
        error = ca.fabs(flown[2] - asked[2])
        self._speed("climb", error, change[2], vertical, (tolerance, 0), (-flown[2], -asked[2]))
        return due

    def _speed(
        self,
        name: str,
        error: Expr,
        change: Expr,
        active: Expr,
        margins: tuple[Expr, Expr],
        evidence: Expr,
        hopeless: Expr = 0,
    ) -> Expr:
        """`margins` are the tolerance, and how far the error may still grow after a new demand."""
        (tolerance, run_on), rate = margins, self._limits.min_acceleration
        excuse = self._excuse(name, error, ca.norm_2(change), run_on, active, tolerance, rate)
        violated = ca.logic_and(active, ca.logic_or(error > excuse + tolerance, hopeless))
        self.require(name, violated, getattr(messages, name), *evidence)
        return excuse < tolerance

    def _steady(self, jump: Expr, change: Expr, holds_attitude: Expr) -> None:
        """A swing that the mission asks for is no oscillation, and nor is that of a wingbeat."""
        vehicle, limits, heading = self._vehicle, self._limits, self.wanted("heading")
        time_scale = limits.length / limits.speed
        asked = ca.norm_2(change) / limits.gravity + ca.norm_2(jump) / limits.speed
        asked += time_scale * ca.fabs(heading - self._previous("heading", heading))
        asked = self._smoothed("asked", asked / ca.fmax(self._dt, 1e-9), 1)
        # A flapper's rates are mostly ripple, so its tilt is judged in their place.
        motion = vehicle.R_WB[2, :].T if vehicle.periodic else time_scale * vehicle.omega_B
        swing = motion - self._smoothed("motion", motion, 1 / 3)
        size = ca.sqrt(self._smoothed("swing", ca.sumsqr(swing), 1 / 2))
        allowed = (_ROCKING if vehicle.periodic else _SHAKING) * (1 + limits.buffeting)
        if stated := self._bounds.max_oscillation:
            allowed = stated * time_scale
        swinging, lasted = (size > allowed + asked) * (1 - holds_attitude), self.state("swinging")
        time = self.update(lasted, ca.fmax(lasted + (2 * swinging - 1) * self._dt, 0))
        violated = time > _OSCILLATING * limits.response_time
        self.require("steady", violated, messages.steady, size / time_scale)

    def _ground(self, goal_height: Expr, holds_height: Expr, due: Expr) -> None:
        """`goal_height` is that of the landing gear, at the place which the mission asks for."""
        vehicle, limits, parked = self._vehicle, self._limits, self._vehicle.parked
        touches = parked > self._previous("parked", parked)
        # The gear may have slowed the vehicle already, so the last update in the air counts too.
        sink, speed = vehicle.velocity_W[2], ca.norm_2(vehicle.velocity_W[:2])
        sink = ca.fmax(sink, self._previous("sink", sink))
        speed = ca.fmax(speed, self._previous("speed", speed))
        wanted_sink = ca.fmax(self.wanted("velocity.down"), 0)
        most_sink = limits.touchdown_sink + (0 if self._bounds.max_touchdown_sink else wanted_sink)
        asked = ca.if_else(holds_height, goal_height < limits.height, wanted_sink > 0)
        # A vehicle that has not yet flown may rock on its gear.
        flown = self.state("has_flown")
        self.update(flown, ca.logic_or(flown, self._clearance > limits.length))
        unasked = flown * (1 - ca.logic_or(asked, self.wanted("landing")))
        # A vehicle that cannot hover lands at an airspeed, and may bounce before it has slowed.
        running = self.wanted("landing") * self.wanted("holds_airspeed")
        approach = ca.norm_2(self.wanted("velocity", NED)[:2]) + vehicle.wind_speed
        run = self.state("landing_run")
        run = self.update(run, self.wanted("landing") * ca.fmax(run, running * approach))
        most_speed = limits.touchdown_speed + (0 if self._bounds.max_touchdown_speed else run)
        hard = ca.logic_or(sink > most_sink, speed > most_speed)
        violated = ca.logic_and(touches, ca.logic_or(hard, unasked))
        evidence = sink, most_sink, speed, most_speed
        self.require("touchdown", violated, messages.touchdown, *evidence)

        waiting = self.wanted("landing") * due * (goal_height < 0) * (1 - parked)
        time = self._lasted("overdue", waiting)
        self.require("landing", time > _LANDING * limits.response_time, messages.landing, time)


def ground_velocity(block: Block, vehicle: Vehicle, wind: Expr) -> Expr:
    """The wanted velocity. On a cruise leg, a vehicle with a fixed wing is given an airspeed."""
    velocity = block.wanted("velocity", NED)
    if not vehicle.fixed_wings:
        return velocity
    speed = ca.fmax(ca.norm_2(velocity[:2]), 1e-9)
    course = velocity[:2] / speed
    along = ca.fmax(wind_triangle(course, speed, wind[:2]).ground_speed, 0)
    cruising = column([along * course, velocity[2]])
    return ca.if_else(block.wanted("holds_airspeed"), cruising, velocity)
