"""Turn the current segment into setpoints, and tell when it has ended."""

from typing import Any

import casadi as ca

from twinlift.control.gains import limit_norm
from twinlift.control.guidance import hovering, landing, on_wing
from twinlift.control.guidance.reference import LAG, Reference
from twinlift.control.guidance.tables import Kind
from twinlift.kernel import Expr, column
from twinlift.kernel.block import named
from twinlift.schema import EULER, NED

_SPARE = 1.25
"""The reference may accelerate this many times as hard as was planned."""


class Motion(Reference):
    """Each kind of segment says what it wants of the reference, which then takes one step."""

    def write(self) -> None:
        kinds = self.kinds
        if kinds & {Kind.ORBIT, Kind.WING_ORBIT}:
            hovering.orbit(self)
        if Kind.LINE in kinds:
            hovering.line(self)
        if Kind.WING_LINE in kinds:
            on_wing.steer(self, Kind.WING_ORBIT in kinds)
        if Kind.VELOCITY in kinds:
            hovering.hold(self)
        if Kind.CURVE in kinds:
            hovering.curve(self)
        if self.limits.hovers:
            landing.land(self)
        else:
            landing.glide_down(self)
        self.free += self.flies[Kind.TIMETABLE]
        self.end(Kind.TIMETABLE, 1)
        self.setpoints = self._advance()
        if Kind.TIMETABLE in kinds:
            self._timetable()

    def _advance(self) -> dict[str, Expr]:
        """Step the reference, and gather the setpoints."""
        block, segment, free = self.block, self.segment, self.free
        change = (self.wanted_velocity - self.velocity) / (LAG + block.period / 2)
        # While it brakes from cruise, the height has a limit of its own, or it would drift.
        most = _SPARE * self.max_acceleration
        a = limit_norm(column([(1 - free) * change[:2], change[2]]), most)
        late = ca.sumsqr(self.velocity[:2]) > (1.5 * self.speed) ** 2
        a[2] = ca.if_else(late, limit_norm(change[2], most), a[2])
        p, v = self.position, self.velocity
        holds_height = 1 - self.flies[Kind.VELOCITY]
        for active, sink in ((self.flies[Kind.VELOCITY], self.sinks), self.glide):
            if not ca.SX(active).is_zero():
                pairs = zip((self.nav.position[2], sink, 0), (p, v, a), strict=True)
                p, v, a = (column([x[:2], ca.if_else(active, down, x[2])]) for down, x in pairs)
        if not ca.SX(self.flies[Kind.CURVE]).is_zero():
            pairs = zip(self.on_curve, (p, v, a), strict=True)
            p, v, a = (ca.if_else(self.flies[Kind.CURVE], curve, other) for curve, other in pairs)
        block.update(self.states[0], p + block.period * (v + block.period / 2 * a))
        block.update(self.states[1], v + block.period * a)
        block.update(self.was_free, free)
        # A landing keeps its reference below the ground until the next segment.
        resting = self.nav.on_ground * ca.logic_or(
            segment.idles, self.flies[Kind.LAND] * self.ended
        )
        block.update(self.was_idle, resting)
        self.track *= segment.judged

        motion = {"position": ca.SX(p), "velocity": ca.SX(v), "acceleration": ca.SX(a)}
        for active, levels in self.direct:
            for name, level in levels.items():
                motion[name][:2] = ca.if_else(active, level, motion[name][:2])
        setpoints: dict[str, Any] = {}
        for name, vector in motion.items():
            setpoints |= named(name, NED, vector)
        tilt = self.flies[Kind.ATTITUDE] * segment.velocity[:2]
        return setpoints | {
            **dict(named("attitude", EULER[:2], tilt)),
            "holds_position": 1 - free,
            "holds_height": holds_height,
            "holds_airspeed": self.holds_airspeed,
            "holds_attitude": self.flies[Kind.ATTITUDE],
            "landing": self.landing,
        }

    def _timetable(self) -> None:
        for name, value in self.setpoints.items():
            self.setpoints[name] = self.scheduled(name, value)
        self.landing = self.setpoints["landing"]

    def scheduled(self, name: str, otherwise: Expr) -> Expr:
        """A setpoint of the timetable, while that is what is flown."""
        if ca.SX(active := self.flies[Kind.TIMETABLE]).is_zero():
            return otherwise
        return ca.if_else(active, self.block.wanted(name), otherwise)
