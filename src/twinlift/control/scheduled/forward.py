"""The outer loops of a flapper that cannot hover: airspeed, height, course, glide and landing."""

import math
from collections.abc import Sequence

import casadi as ca
import numpy as np

from twinlift.control.cascade.angles import bearing, wrap_pi
from twinlift.control.envelope import CRUISE_RATIO, Cruising, Envelope, Limit, top_speed_event
from twinlift.control.gains import cross_2d, has_landed, limit_norm, low_pass, on_ground
from twinlift.control.guidance.steering import triangle
from twinlift.control.law import Law
from twinlift.control.scheduled.design import CHANGE, ROLLING, TURN, Design
from twinlift.control.scheduled.regulator import Regulator
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Event
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import norm
from twinlift.plant.mean_model import YAW, MeanModel
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED, XYZ

_MOST_BANK, _STEEPEST = 0.5, 0.15
"""In rad: of a turn, and of a climb."""
_ABOVE_SLOWEST = 1.08
_WIND_TIME = 1.0
_OBSERVER = 0.3
"""The rate at which a disturbance is learnt, as a share of the bandwidth."""
_ROLL_TIME, _MOST_SLIP = 1.2, 0.28
"""The seconds in which it must reach its steepest bank, and the sideslip allowed, in rad."""
_GLIDES, _FLAPS = 0.45, 0.75
"""Shares of the frequency of level flight. Wings beat no slower than the second, which would rock
the vehicle. If they can stop, they do so when less than the first is wanted."""


class Forward:
    def __init__(
        self,
        law: Law,
        vehicle: Vehicle,
        designs: Sequence[Design],
        cruise: MeanModel,
        max_speed: float | None,
        max_acceleration: float | None,
    ) -> None:
        self._law, self._vehicle = law, vehicle
        slowest, top = designs[0].model.airspeed, designs[-1].model.airspeed
        self._slowest = min(_ABOVE_SLOWEST * slowest, (slowest + top) / 2)
        self._top_speed = min(max(max_speed or top, self._slowest), top)
        self._top = law.gain("max_speed", self._top_speed, "m/s")
        first = clamp(norm(law.measure("air_velocity", XYZ), 1e-6), self._slowest, self._top)
        self._airspeed = law.state("airspeed", first, unit="m/s")
        self._regulator = Regulator(law, vehicle, designs, self._airspeed)
        usual = next(design for design in designs if design.model is cruise)
        self._usual, gravity, speed = usual, usual.gravity, usual.model.airspeed
        self._closing = law.gain("closing", min(usual.bandwidth / 4, gravity / speed / 2), "1/s")
        most = max_acceleration or 0.06 * gravity
        self._acceleration = law.gain("max_acceleration", most, "m/s^2")
        # With only a fin it rolls slowly, and a steeper bank would come too late for its path.
        slipping = _MOST_SLIP * speed / max(abs(usual.steady[1, ROLLING]), 1e-9)
        self._roll_rate = min(usual.most(ROLLING, 1), slipping, 1.0)
        bank = min(_MOST_BANK, _ROLL_TIME * self._roll_rate)
        turn = min(gravity * math.tan(bank), speed * usual.most(TURN, _MOST_BANK))
        self._turn_acceleration = law.gain("max_turn", turn, "m/s^2")

        # The command that sets the power is the one that a steady climb takes most of.
        climbing = -usual.steady[YAW:, 2]
        self._power = i = int(np.argmax(climbing / usual.sizes[YAW:]))
        self._stops = bool(usual.inputs.squared[i] and not usual.inputs.low[i])
        self._least = float(self._regulator.low[i])
        if usual.inputs.squared[i] and not self._stops:
            self._least = max(self._least, _FLAPS**2 * usual.trim[i])
        spare = (self._regulator.high[i] - usual.trim[i]) / climbing[i]
        climb = min(0.7 * spare, _STEEPEST * speed)
        self._grounded = on_ground(law)
        law.envelope = Envelope(
            approach_speeds=(speed, climb),
            acceleration=self._acceleration / 0.6,
            airspeeds=(Limit("control.max_speed", self._top),) * 2,
            cruising=Cruising(
                above=0.0,
                wing_borne=min(self._slowest, self._top_speed / CRUISE_RATIO),
                held={},
                acceleration=self._acceleration / 0.75,
                turn_acceleration=Limit("control.max_turn", self._turn_acceleration),
                greatest_offset=lambda _: 0.0,
                glide_sink=float((usual.trim[i] - self._least) / climbing[i]),
            ),
        )

    def write(self) -> None:
        law, regulator, usual = self._law, self._regulator, self._usual
        through_air = regulator.R_WB @ law.measure("air_velocity", XYZ)
        wind = (law.measure("velocity", NED) - through_air)[:2]
        wind = low_pass(law, "wind", wind, _WIND_TIME, NED[:2], "m/s")
        flown = regulator.velocity[:2] - wind
        asked = self._asked(wind)
        airspeed, speeding = self._airspeed, self._speeding(norm(asked, 1e-6))
        regulator.observe(
            wind, law.gain("observer", usual.bandwidth * _OBSERVER, "1/s"), self._grounded
        )

        error = wrap_pi(bearing(asked) - bearing(flown))
        turn = cross_2d(asked / norm(asked, 1e-6), law.wanted("acceleration", NED[:2])) / airspeed
        most = self._turn_acceleration / airspeed
        turn = clamp(turn + 1.3 * self._closing * error, -most, most)
        turning = law.state("turn", unit="rad/s")
        per_turn = airspeed / usual.gravity
        rolling = clamp(
            usual.bandwidth * per_turn * (turn - turning), -self._roll_rate, self._roll_rate
        )
        turn = law.update(turning, turning + law.period * rolling / per_turn)

        holds = ca.logic_or(law.wanted("holds_height"), law.wanted("holds_position"))
        high = holds * (law.wanted("position.down") - law.measure("position.down"))
        steepest = 1.5 * _STEEPEST * airspeed
        sink = clamp(law.wanted("velocity.down") + self._closing * high, -steepest, steepest)
        sink = low_pass(law, "sink", sink, 0.5 / usual.bandwidth, unit="m/s")
        demand = regulator.demand(
            column([airspeed, 0, sink]), turn, column([speeding, 0, 0]), rolling
        )
        demand[2] += self._beyond_power(demand, airspeed - regulator.air_velocity[0])
        inputs = regulator.inputs(demand)
        inputs[self._power] = ca.fmax(inputs[self._power], self._least)

        landed = has_landed(law, "landed", self._grounded)
        inputs[self._power] = ca.if_else(landed, regulator.low[self._power], inputs[self._power])
        if self._stops:
            inputs[self._power] = self._gliding(inputs[self._power])
        regulator.send(inputs)

    def _asked(self, wind: Expr) -> Expr:
        """The horizontal velocity through the air that the mission asks for."""
        law = self._law
        away = law.wanted("position", NED[:2]) - law.measure("position", NED[:2])
        closing = limit_norm(self._closing / 3 * away, self._slowest / 2)
        wanted = law.wanted("velocity", NED[:2]) + law.wanted("holds_position") * closing
        speed = norm(wanted, 1e-6)
        flown = clamp(speed, self._slowest, self._top)
        crabbing = triangle(wanted / speed, flown, wind).ground_speed * wanted / speed - wind
        crabbing *= speed / norm(crabbing, 1e-6)
        asked = ca.if_else(law.wanted("holds_airspeed"), crabbing, wanted - wind)
        return ca.if_else(speed > 1e-3, asked, self._slowest * self._regulator.R[:2, 0])

    def _speeding(self, asked: Expr) -> Expr:
        """Move the airspeed to have now toward that which is asked for, and return its rate."""
        law, airspeed = self._law, self._airspeed
        law.events.append(top_speed_event(asked > 1.01 * self._top, self._top_speed))
        rate = 2 * self._closing * (clamp(asked, self._slowest, self._top) - airspeed)
        rate = clamp(rate, -self._acceleration / 2, self._acceleration)
        law.update(airspeed, airspeed + law.period * rate)
        return rate

    def _beyond_power(self, demand: Expr, too_slow: Expr) -> Expr:
        """The sink to add, so that the power stays in range. Airspeed comes before height."""
        regulator, i = self._regulator, self._power
        steady = regulator.blend(lambda d: d.steady[[YAW + i]])
        power = regulator.trim[i] + steady @ demand
        power += steady[CHANGE.start] * self._closing * too_slow
        low, high = self._least, regulator.high[i]
        # The margin below the range makes sure that the feedback does not keep the wings beating.
        low -= 0.1 * (regulator.trim[i] - low)
        return (power - clamp(power, low, 0.9 * high)) / ca.fmax(-steady[2], 1e-6)

    def _gliding(self, square: Expr) -> Expr:
        """Stop the wings in the middle of a stroke while little power is wanted."""
        law, usual, i = self._law, self._usual, self._power
        level = float(usual.model.commands[i])
        mean = low_pass(law, "power", square, usual.model.period / 2)
        was = law.state("gliding")
        glides = mean < (ca.if_else(was, _FLAPS, _GLIDES) * level) ** 2
        glides = law.update(was, ca.logic_or(glides, was * law.wanted("landing")))
        flaps = ("flap", "The wings began to beat again.")
        key = self._vehicle.commands[list(self._vehicle.u)[i]].range_key
        law.events.append(Event("glide", "It began to glide.", glides, key, 1.0, flaps))
        to_go = -law.measure(self._vehicle.phase.name())
        to_go -= math.pi * ca.floor((to_go + 0.3) * (1 / math.pi))
        time = 2 * usual.inputs.lags[i]
        stopping = clamp(to_go * (1 / (math.tau * time)), 0, level)
        return ca.if_else(glides, stopping**2, ca.fmax(square, (_FLAPS * level) ** 2))
