"""Turn the dials, buttons and keys of a live flight into legs for its controller."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from twinlift.control.guidance.limits import limits_of
from twinlift.errors import InputError
from twinlift.plant.equilibrium import northward
from twinlift.scenario.mission.paths import Land
from twinlift.scenario.start import hover_of, standing_down
from twinlift.sim.variants import written
from twinlift.units import display, round_number
from twinlift.views.dials import Controls, Dial, limited
from twinlift.views.instruments import Values, bearing, beat_means, ground_speed
from twinlift.views.live_run import LiveRun

_PLACE = ("position.north", "position.east")
_TURN = math.radians(5)
_FARTHEST, _CEILING = 1000, 10_000.0
"""In sizes of the vehicle, and in metres. A place beyond these is taken for a slip of the hand."""
_STOPPED = 0.25
"""In natural speeds. Below this, a vehicle that was told to stop holds its place."""


def _compass(angle: float) -> float:
    """From 0 to a full turn. What is a hair west of north stays near zero."""
    return (angle + 1e-4) % math.tau - 1e-4


class RigControls(Controls):
    """The attitude, for a controller on a stand or a pivot."""

    def __init__(self, run: LiveRun, size: float) -> None:
        super().__init__(run, size)
        labels = {"attitude.roll": "Roll", "attitude.pitch": "Pitch", "heading": "Heading"}
        self._angles = list(labels)
        for name in reversed([name for name in labels if name in run.plan.law.setpoints]):
            end = math.pi if name == "heading" else math.pi / 3
            self._add({name: Dial("Attitude", labels[name], "rad", -end, end, _TURN)})
        pushed = zip(("right", "forward", "turn"), labels, strict=True)
        self._bind({direction: name for direction, name in pushed if name in self.dials})

    def values(self, now: Values) -> dict[str, float]:
        return self.run.setpoints(now) | super().values(now)

    def _set(self, name: str, value: float) -> str:
        dial = self.dials[name]
        value = math.remainder(value, math.tau) if name == "heading" else value
        value, remark = limited(value, dial.low, dial.high, "rad", "the end of the dial")
        asked = self.values(self.run.now()) | {name: value}
        words = f"{dial.label.lower()} {display(value, 'rad')}"
        self.run.begin({"attitude": [written(asked[name], "rad") for name in self._angles]}, words)
        return remark


class Pilot(Controls):
    """A place in hover; a speed, a course and a height under way; take-off and landing."""

    def __init__(self, run: LiveRun, size: float) -> None:
        super().__init__(run, size)
        scenario, law = run.plan.scenario, run.plan.law
        self._limits = limits_of(scenario.nominal.vehicle, law, scenario.guidance)
        self._has_gear = scenario.vehicle.parked is not None
        standing = -standing_down(scenario) if self._has_gear else 0.0
        self._floor = float(f"{standing + size / 2:.2g}")
        self._farthest = round_number(_FARTHEST * size)
        self._after_stop: str | None = None
        """What it does once it has stopped: "hover" or "land"."""

        reach, step = round_number(12 * size), round_number(size / 2)
        dials = {
            "height": Dial("Height", "Height", "m", -reach, reach, step, follows=True),
            "position.north": Dial("Hover", "North", "m", -reach, reach, step, follows=True),
            "position.east": Dial("Hover", "East", "m", -reach, reach, step, follows=True),
            "heading": Dial("Hover", "Heading", "rad", 0, math.tau, _TURN),
        }
        needs = {"height": "position.down"}
        dials = {name: d for name, d in dials.items() if needs.get(name, name) in law.setpoints}
        self.keys = {"up": "height"} if "height" in dials else {}
        if _PLACE[0] in dials:
            self.keys |= {"forward": "forward and back", "right": "sideways"}
        if "heading" in dials:
            self.keys["turn"] = "heading"
        if self._has_gear:
            self.actions["Take off"] = self._take_off
        if "holds_position" in law.setpoints:
            dials |= self._cruise_dials()
            self.keys["forward"] = "forward and back; in cruise, speed"
            self.keys["right"] = "sideways; in cruise, course"
            self.actions["Cruise"] = self._cruise_by_default
        self.actions["Hover"] = lambda: self._stop("hover")
        if self._has_gear:
            self.actions["Land"] = lambda: self._stop("land")
        self._add(dials)

    def _cruise_dials(self) -> dict[str, Dial]:
        law, wing = self.run.plan.law, self._limits.wing
        planned = [leg.cruise.airspeed for leg in self.run.plan.scenario.mission if leg.cruise]
        self._usual_speed = (planned or [wing.airspeed if wing else self._limits.speed])[0]
        self._slowest = min(wing.wing_borne, self._usual_speed) if wing else 0.0
        stated = [law.at_own_gains(limit.value) for limit in law.envelope.airspeeds or ()]
        self._fastest = min(stated, default=math.inf)
        self._usual_speed = self._trimmed = min(self._usual_speed, self._fastest)
        top = min(self._fastest, self._usual_speed * (2 if wing else 5))
        label = "Airspeed" if wing else "Ground speed"
        return {
            "speed": Dial("Cruise", label, "m/s", 0, top, round_number(top / 30)),
            "course": Dial("Cruise", "Course", "rad", 0, math.tau, _TURN),
        }

    def values(self, now: Values) -> dict[str, float]:
        """Where nothing is asked for, a dial follows the vehicle."""
        asked = self.run.setpoints(now)
        north, east = asked["velocity.north"], asked["velocity.east"]
        speed = math.hypot(north, east)
        held = asked["holds_position"] and not (now.get("mode") and speed)
        level = (asked["holds_position"] or asked["holds_height"]) and not asked["landing"]
        # The controller will hold a place as it measures it.
        known = {
            name: now.get(f"estimated.{name}", now[name]) for name in (*_PLACE, "position.down")
        }
        known = known if now["time"] else dict(now)
        if now.get("mode") and speed and not asked["holds_airspeed"]:
            speed = now["airspeed"]
        heading = asked["heading"] if held or not self._limits.wing else now["euler.yaw"]
        return super().values(now) | {
            **{name: (asked if held else known)[name] for name in _PLACE},
            "height": -(asked if level else known)["position.down"],
            "heading": _compass(heading),
            "speed": 0.0 if held else speed,
            "course": _compass(math.atan2(east, north) if speed and not held else heading),
        }

    def _parked(self, now: Values) -> bool:
        resting = now.get("on_ground") or (self._has_gear and not now["time"])
        return bool(resting and self.run.setpoints(now)["landing"])

    def _require_flight(self, now: Values) -> None:
        if self._parked(now):
            raise InputError("it is on the ground. Take off first")

    def _set(self, name: str, value: float) -> str:
        now, remark = self.run.now(), ""
        flown = self.values(now)
        if name != "height":
            self._require_flight(now)
        if name == "height":
            self._within_reach(value, min(self._farthest, _CEILING) + flown[name])
            why = "any lower is a landing" if self._has_gear else "it has no gear to land on"
            value, remark = limited(value, self._floor, math.inf, "m", why)
        elif name in _PLACE:
            self._within_reach(abs(value - now[name]), self._farthest)
        elif name == "speed":
            value, remark = self._speed(value, flown)
        elif name == "heading" and flown["speed"] and self._limits.wing:
            raise InputError("in cruise the nose points into the air. Set the course")
        elif name == "course" and not flown["speed"]:
            if "heading" not in self.dials:
                raise InputError("it is hovering. Set a speed first")
            name = "heading"

        wanted = flown | {name: value}
        if self._parked(now):
            self._take_off(value)
        elif name == "speed" and not value:
            self._stop("hover")
        elif wanted["speed"] and name not in _PLACE:
            self._cruise(wanted, value if name == "heading" else None)
        else:
            self._go_to(wanted)
        return remark

    def _within_reach(self, distance: float, most: float) -> None:
        if distance > most:
            raise InputError(f"that is too far from the vehicle. The limit is {most:.0f} m")

    def _speed(self, value: float, flown: Values) -> tuple[float, str]:
        if value == 0 or (value < 0 and not self._slowest):
            return limited(value, 0, 0, "m/s", "to go back, set the course")
        if value < self._slowest:
            why = "the wing needs that much. To stop, press Hover"
            return limited(value, self._slowest, math.inf, "m/s", why)
        value, remark = limited(value, 0, self._fastest, "m/s", "the controller's limit")
        if value > (top := self.dials["speed"].high):
            raise InputError(f"that is too fast. The limit is {display(top, 'm/s', 3)}")
        if value > self._trimmed and not self._trims(value, flown["height"]):
            raise InputError(f"it has no trim in level flight at {display(value, 'm/s')}")
        self._trimmed = max(self._trimmed, value)
        return value, remark

    def _trims(self, speed: float, height: float) -> bool:
        scenario = self.run.plan.scenario.nominal
        if scenario.vehicle.periodic:  # Finding an orbit would hold up the flight.
            return True
        flying = northward(speed, hover_of(scenario).wind(scenario.vehicle), (0, 0, -height))
        return scenario.control.trim(scenario.vehicle, flying).found

    def push(self, direction: str, steps: float) -> str:
        if direction not in self.keys:
            raise KeyError(direction)
        now = self.run.now()
        flown = self.values(now)
        if direction == "up":
            return self.nudge("height", steps)
        if flown["speed"] and "speed" in self.dials:
            return self.nudge("speed" if direction == "forward" else "course", steps)
        if direction == "turn":
            return self.nudge("heading", steps)
        self._require_flight(now)
        way = now["euler.yaw"] + (direction == "right") * math.pi / 2
        distance = steps * self.dials[_PLACE[0]].step
        moves = zip(_PLACE, (math.cos(way), math.sin(way)), strict=True)
        self._go_to(flown | {name: flown[name] + distance * share for name, share in moves})
        return ""

    def _begin(self, table: Mapping[str, Any], words: str) -> None:
        self._after_stop = None
        self.run.begin(table, words)

    def _go_to(self, wanted: Values) -> None:
        north, east, height = (wanted[name] for name in (*_PLACE, "height"))
        height = max(height, 0)
        words = f"hover at north {north:z.4g} m, east {east:z.4g} m, height {height:.4g} m"
        words += f", heading {bearing(wanted['heading'])}" * ("heading" in self.dials)
        heading = written(wanted["heading"], "rad")
        self._begin({"position": [north, east, -height], "heading": heading}, words)

    def _cruise(self, wanted: Values, heading: float | None = None) -> None:
        speed, course, height = (
            wanted["speed"],
            wanted["course"],
            max(wanted["height"], self._floor),
        )
        cruise = {"airspeed": speed, "course": written(course, "rad"), "height": height}
        table: dict[str, Any] = {"cruise": cruise}
        words = f"cruise at {speed:.3g} m/s, course {bearing(course)}, height {height:.4g} m"
        if heading is not None:
            table["heading"], words = (
                written(heading, "rad"),
                f"{words}, heading {bearing(heading)}",
            )
        self._begin(table, words)

    def _cruise_by_default(self) -> None:
        self._set("speed", self.values(self.run.now())["speed"] or self._usual_speed)

    def _take_off(self, height: float | None = None) -> None:
        now = self.run.now()
        if not self._parked(now):
            raise InputError("it is not standing on the ground")
        planned = (leg.take_off for leg in self.run.plan.scenario.mission if leg.take_off)
        height = height or next(planned, self.dials["height"].high / 2)
        # A take-off goes up from the timetable's last place, which may be far from here.
        (last,) = self.run.mission.sample(np.array([self.run.time]), ["holds_position", *_PLACE])
        here = self.values(now)
        if not last[0] or math.dist(last[1:], [now[n] for n in _PLACE]) > self._limits.length:
            self._go_to(here | {"heading": now["euler.yaw"]})
        self._begin({"take_off": height}, f"take off to {height:.4g} m")

    def _stop(self, then: str) -> None:
        """A place that is chosen at speed would be overshot, so it is chosen after the stop."""
        now = self.run.now()
        self._require_flight(now)
        heading = written(self.values(now)["heading"], "rad")
        self._begin({"velocity": [0, 0, 0], "heading": heading}, "stop")
        self._after_stop = then
        self.watch()

    def watch(self) -> None:
        if not self._after_stop or self.run.in_control != "you" or self.run.flyer.ended:
            return
        now = self.run.now()
        mean, limits = beat_means(self.run, now) or now, self._limits
        speed = ground_speed(mean)
        stops = "speed" in self.dials
        if stops and (speed > _STOPPED * limits.natural_speed or now.get("mode")):
            return
        lands = self._after_stop == "land"
        self._go_to(self.values(now))
        if lands:
            planned = [leg.land for leg in self.run.plan.scenario.mission if leg.land]
            usual = Land(approach_speed=min(Land().approach_speed, limits.climb_rate))
            self._begin({"land": dict((planned or [usual])[0])}, "land")
