"""The block that runs between the estimator and the law. It steps through the mission's legs."""

import math
from dataclasses import dataclass

import casadi as ca

from twinlift.control.cascade.angles import bearing, wrap_pi
from twinlift.control.gains import is_valid
from twinlift.control.guidance.failsafe import Action, Failsafes, Watch
from twinlift.control.guidance.inputs import add_test_input
from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.motion import Motion
from twinlift.control.guidance.navigation import Navigation
from twinlift.control.guidance.tables import LAND, RETURN, START, Heading, Kind, LegRow, Segment
from twinlift.control.setpoints import GUIDED, SETPOINTS
from twinlift.kernel import Expr
from twinlift.kernel.block import Block, Rate
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED

_ALIGNED, _TURN_TIME = math.radians(10), 10.0
"""A heading is reached within this angle, or after these seconds: the wind may forbid it."""


@dataclass(frozen=True)
class Design:
    """All that shapes the graph. Missions that share it differ only in their tables."""

    limits: Limits
    watch: Watch
    kinds: frozenset[Kind]


class Guidance(Block):
    def __init__(self, vehicle: Vehicle, design: Design) -> None:
        super().__init__("guidance", Rate.CONTROL, vehicle.measurable | {"aborted": ""})
        self._limits, self._nav = design.limits, Navigation(self, vehicle.periodic)
        self._indices = self.state("leg"), self.state("segment")
        self._leg = leg = LegRow.read(self, self._indices[0])
        self._segment = segment = Segment.read(self, self._indices[1])
        self._begun = self.state("leg.begun"), self.state("segment.begun")
        self._fresh, fresh_segment = (1 - begun for begun in self._begun)
        clock = self.state("leg.time", unit="s")
        self._time = (1 - self._fresh) * clock
        self.update(clock, self._time + self.period)

        # The segment in which a flight starts gives its home.
        home = self.state("home", segment.target, NED, "m")
        failsafes = Failsafes(self, design.watch, self._limits, self._nav, home)
        heading = self.state("heading", leg.heading, unit="rad")
        fixed = ca.if_else(
            self._fresh * (leg.heading_mode == Heading.ANGLE.value), leg.heading, heading
        )
        self._motion = motion = Motion(
            self,
            design.kinds,
            self._limits,
            self._nav,
            segment,
            fresh_segment,
            fixed,
            failsafes.degraded,
        )
        motion.write()
        self._setpoints = motion.setpoints | {"heading": self.update(heading, self._heading(fixed))}
        self._tests = Kind.CURVE in design.kinds
        if self._tests:
            add_test_input(self, leg, self._time, self._fresh, self._setpoints)
        for name, unit in SETPOINTS.items():
            self.signal(GUIDED + name, unit, self._setpoints[name])
        self.signal(f"{GUIDED}track", "", motion.track, NED[:2])
        self.signal(f"{GUIDED}point", "", segment.point)
        self._sequence(failsafes.decide(motion.landing, leg.homing))

    def _heading(self, fixed: Expr) -> Expr:
        leg, course = self._leg, self._motion.course
        mode = self.state("heading_mode")
        mode = self.update(mode, ca.if_else(self._fresh * leg.heading_mode, leg.heading_mode, mode))
        follows = (mode == Heading.COURSE.value) * (ca.sumsqr(course) > 1e-6)
        return self._motion.scheduled("heading", ca.if_else(follows, bearing(course), fixed))

    def _done(self, finished: Expr) -> Expr:
        """Whether the leg has got where it goes, and has stayed there for its duration."""
        leg, nav = self._leg, self._nav
        ready = ca.logic_or(finished, 1 - leg.waits) * (self._time >= leg.test_duration)
        if self._tests:
            aligned = ca.fabs(wrap_pi(nav.heading - leg.heading)) < _ALIGNED
            ready *= ca.logic_or(1 - leg.turns, ca.logic_or(aligned, self._time > _TURN_TIME))
        # The mission does not begin until the estimator knows where the vehicle is.
        waiting = (self._indices[0] == START) * nav.on_ground * (1 - is_valid(self, "position"))
        was_ready, held = self.state("leg.ready"), self.state("leg.held", unit="s")
        ready = self.update(
            was_ready, (1 - self._fresh) * ca.logic_or(was_ready, ready * (1 - waiting))
        )
        return ready * (self.update(held, ready * (held + self.period)) >= leg.duration)

    def _sequence(self, action: Expr) -> None:
        """Choose the rows of the next tick. `action` is that of a failsafe which takes over."""
        leg, segment, ended = self._leg, self._segment, self._motion.ended
        starts = self._fresh * (leg.segment >= 0)
        finished = self.state("finished")
        finished = self.update(finished, (1 - starts) * ca.logic_or(finished, ended * segment.last))
        steps = ended * segment.step
        self.update(self._indices[1], ca.if_else(starts, leg.segment, self._indices[1] + steps))
        self.update(self._begun[1], ca.logic_not(ca.logic_or(starts, steps)))

        done, ticks = self._done(finished), self.state("ticks")
        self.update(ticks, ticks + 1)
        # A new leg takes two ticks to reach the setpoints.
        due = (ticks + 2.5) * self.period > leg.until
        following = ca.if_else(due, leg.timed, ca.if_else(done, leg.next, -1))
        following = ca.if_else(
            action, ca.if_else(action == Action.LAND.value, LAND, RETURN), following
        )
        self.update(self._indices[0], ca.if_else(following < 0, self._indices[0], following))
        self.update(self._begun[0], following < 0)

        pending = leg.required * ca.logic_or(1 - done, leg.next >= 0)
        landed = self._motion.landing * self._nav.on_ground
        self.signal(f"{GUIDED}leg", "", leg.number)
        self.signal(f"{GUIDED}pending", "", pending)
        self.signal(f"{GUIDED}complete", "", leg.final * done * landed)
        # The time at which a timed leg first kept another from getting done.
        cut = self.state("cut_short", unit="s")
        first = (cut == 0) * due * pending * leg.interrupted * leg.until
        self.signal(f"{GUIDED}cut_short", "s", self.update(cut, cut + first))


guidance_of = kept(Guidance)
