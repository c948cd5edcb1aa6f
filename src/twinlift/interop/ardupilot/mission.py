"""A scenario's mission, as the items that ArduPilot flies."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

import numpy as np

from twinlift.control.cascade.angles import wind_triangle
from twinlift.control.guidance.limits import Limits, WingLimits
from twinlift.errors import InputError, within
from twinlift.interop.ardupilot.earth import home_of, in_degrees, stated_home
from twinlift.interop.ardupilot.items import Item
from twinlift.readers.mavlink import ABOVE_SEA_LEVEL, TO_HOVER, TO_WING, Command
from twinlift.readers.mission import Geodetic
from twinlift.scenario.mission.legs import Leg
from twinlift.scenario.mission.paths import Circle, Curve
from twinlift.scenario.mission.plan_file import Step, steps_of
from twinlift.scenario.mission.routes import Loiter
from twinlift.scenario.mission.trajectory import spline_of
from twinlift.scenario.scenario import Scenario
from twinlift.schema import Triple

MOST_ITEMS = 10_000
_GROUND_SPEED = 1
"""A value of MAVLink's `SPEED_TYPE`."""
_POINTS_PER_LAP, _LEAST_HEIGHT, _SAME_PLACE = 16, 2.0, 0.05
_UNFLOWN = ("attitude", "commands", "replay", "ramp", "doublet", "chirp", "release")


def limits_from(parameters: Mapping[str, float], length: float, gravity: float) -> Limits:
    """The speeds at which the firmware flies a mission."""
    prefix, wing = "WPNAV_", None
    if least := parameters.get("AIRSPEED_MIN"):
        prefix, turn = "Q_WP_", gravity * math.tan(math.radians(parameters["ROLL_LIMIT_DEG"]))
        wing = WingLimits(0.75 * least, least, parameters["AIRSPEED_CRUISE"], turn, 0.0)
    names = ("SPEED", "SPEED_UP", "ACCEL", "RADIUS")
    speed, climb_rate, acceleration, radius = (parameters[prefix + name] / 100 for name in names)
    return Limits(length, gravity, speed, climb_rate, acceleration, radius, wing)


class FirmwareMission:
    """The `items`, of which the first is home, and `notices` by scenario key."""

    def __init__(
        self, scenario: Scenario, start: Triple, heading: float, parameters: Mapping[str, float]
    ) -> None:
        """`start` is where the vehicle stands."""
        vehicle = scenario.nominal.vehicle
        self.limits = limits_from(parameters, vehicle.gyration, float(vehicle.gravity))
        self.home, self.start, self._parameters = home_of(scenario), start, parameters
        self.notices: list[tuple[str, str]] = []
        self._here, self._heading, self._number = start, heading, -1
        self._grounded, self._on_wing, self._speed, self._time = True, False, 0.0, 0.0
        self._wind = np.array(getattr(scenario.parts["air"], "wind", (0, 0, 0)))[:2]
        home = (*self._geodetic(start)[:2], self.home[2] - start[2])
        self.items = [Item(Command.WAYPOINT, geodetic=home, frame=ABOVE_SEA_LEVEL, place=start)]
        if (down := scenario.initial.position[2]) < start[2] - _SAME_PLACE:
            self._take_off(down)
            self._time = 0.0
        end = scenario.run.duration
        legs = takewhile(lambda each: (each[1].at or 0) < end, enumerate(scenario.mission))
        steps = steps_of(legs, stated_home(scenario), self.limits, self._here, self.notices)
        for index, (self._number, step) in enumerate(steps):
            later = [other.leg for _, other in steps[index + 1 : index + 50]]
            until = next((leg.at for leg in later if leg.motion), end)
            with within(f"mission.{self._number}"):
                self._add(step, until, next((leg for leg in later if leg.motion), None))
        if len(self.items) == 1:
            raise InputError("ArduPilot has nothing to fly. Add a take_off", "mission")
        if self._on_wing:  # Otherwise ArduPlane would fly home by itself.
            self._wait(end)
        elif not self._grounded:
            self._stay(end)

    @property
    def lands(self) -> bool:
        return self._grounded

    def _geodetic(self, place: Triple) -> Geodetic:
        north, east = in_degrees(place[0], place[1], self.home[0])
        longitude = (self.home[1] + east + 180) % 360 - 180
        return self.home[0] + north, longitude, self.start[2] - place[2]

    def _do(self, command: Command, *values: float, place: Triple | None = None) -> None:
        if len(self.items) == MOST_ITEMS:
            raise InputError(f"it is past the limit of {MOST_ITEMS:,} items")
        item = Item(command, (*values, 0, 0, 0, 0)[:4], leg=self._number)
        if place:
            moving = {"speed": self._speed or self.limits.speed, "on_wing": self._on_wing}
            item = replace(item, geodetic=self._geodetic(place), place=place, **moving)  # type: ignore[arg-type]
            self._here = place
        self.items.append(item)

    def _add(self, step: Step, until: float | None, after: Leg | None) -> None:
        """`until` is the time at which the next motion begins, if that is known."""
        leg, limits = step.leg, self.limits
        for name in _UNFLOWN:
            if getattr(leg, name) is not None:
                raise InputError("a mission in ArduPilot cannot do this", name)
        self._time = max(self._time, leg.at or 0.0)
        lasts = leg.duration or (None if until is None else until - (leg.at or self._time))
        if isinstance(leg.heading, float) and not self._grounded:
            self._face(leg.heading)
        if leg.velocity or leg.cruise or leg.circle or leg.figure_eight:
            if lasts is None:
                raise InputError("ArduPilot needs to know where this ends. Give it a duration")
            self._open_ended(leg, max(lasts, 0.0), after)
            return
        if leg.take_off:
            self._take_off(-leg.take_off)
        elif leg.land:
            self._land()
        elif leg.position or leg.waypoints:
            for place in leg.places:
                self._stop_at(place, leg.waypoints.speed if leg.waypoints else limits.speed)
        elif leg.route:
            speed = leg.route.airspeed or self.limits.usual_speed
            points = [(w.place, w.speed) for w in step.waypoints] or [
                (p, speed) for p in leg.places
            ]
            for point in points:
                self._fly_to(*point)
        elif leg.loiter:
            self._loiter(leg.loiter)
        elif leg.return_home:
            home = (*self.start[:2], self._here[2])
            far = self._on_wing or math.dist(home, self._here) > 4 * self._braking_distance
            self._fly_to(home, self.limits.usual_speed if far else limits.speed)
        elif path := leg.trajectory:
            duration = spline_of(path.file, path.select, path.axes).x[-1]
            self._follow(path.path(np.array(self._here), 0.0), duration, max(1.0, duration / 200))
        spare = until - self._time if after and until is not None and not self._grounded else 0.0
        if (wait := leg.duration or spare) >= 1:
            self._wait(wait)

    @property
    def _braking_distance(self) -> float:
        speed = self._speed if self._on_wing else self.limits.usual_speed
        return speed**2 / (2 * self._parameters.get("Q_TRANS_DECEL", 2.0)) + 2 * speed

    def _face(self, heading: float) -> None:
        self._heading = heading
        if self.limits.wing:
            self.notices.append((f"mission.{self._number}.heading", "ArduPlane chooses its own"))
        else:
            self._do(Command.YAW, math.degrees(heading) % 360)

    def _take_off(self, down: float) -> None:
        if not self._grounded:
            self._stop_at((*self._here[:2], down), self.limits.speed)
            return
        self._time += 3 + abs(down - self._here[2]) / self.limits.climb_rate
        self._grounded, self._speed = False, 0.0
        command = Command.VTOL_TAKE_OFF if self.limits.wing else Command.TAKE_OFF
        self._do(command, place=(*self._here[:2], down))

    def _land(self) -> None:
        if self._grounded:
            return
        place, last = (*self._here[:2], self.start[2]), self.items[-1]
        if self._on_wing and last.command is Command.WAYPOINT:
            # The landing makes its own approach, and needs the room to slow down.
            self.items.pop()
            self._approach(self._here)
        if self.limits.wing:
            self._check_approach(place)
            # ArduPlane will not arm if a near waypoint is the very item before a landing.
            self._do(Command.TRANSITION, TO_WING if self._on_wing else TO_HOVER)
        self._do(Command.VTOL_LAND if self.limits.wing else Command.LAND, place=place)
        self._grounded, self._on_wing = True, False

    def _check_approach(self, place: Triple) -> None:
        before = next(item.place for item in reversed(self.items) if item.place)
        if self._on_wing and math.dist(before[:2], place[:2]) < 0.75 * self._braking_distance:
            text = (
                f"ArduPlane needs about {self._braking_distance:.0f} m to stop, and may overshoot"
            )
            self.notices.append((f"mission.{self._number}", text))

    def _approach(self, place: Triple) -> None:
        """Stay on the wing, and reach the height of a place, until it is time to brake for it."""
        before = np.array(next(item.place for item in reversed(self.items) if item.place))
        distance = math.dist(before[:2], place[:2])
        if (share := 1 - 2 * self._braking_distance / max(distance, 1e-9)) > 0.1:
            north, east, _ = (before + share * (np.array(place) - before)).tolist()
            self._do(Command.WAYPOINT, place=(north, east, place[2]))

    def _set_speed(self, speed: float) -> None:
        wing, on_wing = self.limits.wing, self.limits.on_wing(speed)
        if wing and (on_wing != self._on_wing or not self._speed):
            self._do(Command.TRANSITION, TO_WING if on_wing else TO_HOVER)
        asked = speed
        if wing:  # The throttle sets the airspeed, and no command sets the speed in hover.
            speed = wing.airspeed if on_wing else self.limits.speed
        if abs(speed - asked) > 0.05 * asked:
            text = f"ArduPlane flies this at {speed:.3g} m/s, and not at {asked:.3g} m/s"
            self.notices.append((f"mission.{self._number}", text))
        if not wing and abs(speed - self._speed) > 0.02 * speed:
            self._do(Command.SPEED, _GROUND_SPEED, speed, -1)
        self._on_wing, self._speed = on_wing, speed

    def _fly_to(self, place: Triple, speed: float) -> None:
        if self._grounded:
            self._take_off(min(place[2], self.start[2] - _LEAST_HEIGHT))
        if (distance := math.dist(place, self._here)) < _SAME_PLACE:
            return
        if self._on_wing and not self.limits.on_wing(speed):
            self._stop_at(place, speed)
            return
        if math.dist(place[:2], self._here[:2]) < abs(place[2] - self._here[2]):
            speed = min(speed, self.limits.speed)  # A wing cannot climb so steeply.
        self._set_speed(speed)
        self._time += distance / self._speed
        hovering_plane = self.limits.wing and not self._on_wing
        radius = math.ceil(self.limits.acceptance_radius) if hovering_plane else 0
        self._do(Command.WAYPOINT, 0, radius, place=place)

    def _stop_at(self, place: Triple, speed: float) -> None:
        if self._on_wing:
            if self.items[-1].command is Command.WAYPOINT and place == self._here:
                self.items.pop()
            self._approach(place)
            self._set_speed(self.limits.speed)
            self._do(Command.LOITER_TIME, 1, place=place)
            self.items[-1] = replace(self.items[-1], on_wing=True, speed=self.limits.usual_speed)
        else:
            self._fly_to(place, min(speed, self.limits.wing.above if self.limits.wing else speed))
            self._stay(1)
        self._time += self._speed / self.limits.acceleration

    def _stay(self, seconds: float) -> None:
        """Hover here."""
        seconds, last = min(math.ceil(seconds), 0xFFFF), self.items[-1]
        self._time += seconds
        if self.limits.wing:
            self._set_speed(self.limits.speed)
            self._do(Command.LOITER_TIME, seconds, place=self._here)
        elif last.command is Command.WAYPOINT and seconds == 1 and not last.parameters[0]:
            self.items[-1] = replace(last, parameters=(seconds, 0, 0, 0))
        else:
            self._do(Command.LOITER_TIME, seconds, place=self._here)

    def _wait(self, seconds: float) -> None:
        if self._grounded:
            if len(self.items) > 1:
                self.notices.append(
                    (f"mission.{self._number}", "its wait on the ground is left out")
                )
        elif self._on_wing:
            radius = self._parameters["WP_LOITER_RAD"]
            self._do(Command.LOITER_TIME, min(math.ceil(seconds), 0xFFFF), 0, 1, place=self._here)
            self.items[-1] = replace(self.items[-1], radius=abs(radius))
        else:
            self._stay(seconds)

    def _loiter(self, loiter: Loiter) -> None:
        speed = loiter.airspeed or self.limits.usual_speed
        side = 1 if loiter.turn == "right" else -1
        duration = loiter.duration or loiter.laps * math.tau * loiter.radius / speed
        if not self.limits.on_wing(speed):
            circle = Circle.model_construct(
                radius=loiter.radius, speed=speed, center=loiter.center, turn=loiter.turn
            )
            self._laps(circle, duration)
            return
        if self._grounded:
            raise InputError("the vehicle is on the ground here. Add a take_off before this leg")
        north, east, down = self._here
        across = side * loiter.radius * np.array([-math.sin(self._course), math.cos(self._course)])
        centre = loiter.center or (north + float(across[0]), east + float(across[1]), down)
        self._set_speed(speed)
        self._time += duration
        if duration:
            laps = duration * speed / (math.tau * loiter.radius)
            laps = laps if laps < 1 else min(round(laps), 255)
            self._do(Command.LOITER_TURNS, laps, 0, side * loiter.radius, 1, place=centre)
        else:
            self._do(Command.LOITER_TO_HEIGHT, 0, side * loiter.radius, 0, 1, place=centre)
        self.items[-1] = replace(self.items[-1], radius=loiter.radius)

    @property
    def _course(self) -> float:
        """Of the last line that went anywhere."""
        for item in reversed(self.items):
            if item.place and math.dist(item.place[:2], self._here[:2]) > _SAME_PLACE:
                return math.atan2(self._here[1] - item.place[1], self._here[0] - item.place[0])
        return self._heading

    def _open_ended(self, leg: Leg, duration: float, after: Leg | None) -> None:
        """A leg that has no destination goes as far as it would in its time."""
        if shape := leg.circle or leg.figure_eight:
            self._laps(shape, duration)
            return
        velocity = np.array(leg.velocity or (0.0, 0.0, 0.0))
        speed, begun = float(np.linalg.norm(velocity)), self._time
        if cruise := leg.cruise:
            course, speed = (
                self._heading if cruise.course is None else cruise.course,
                cruise.airspeed,
            )
            along, self._heading = np.array([math.cos(course), math.sin(course)]), course
            wind = self._wind * self.limits.on_wing(speed)
            made = float(wind_triangle(along, speed, wind).ground_speed)
            velocity = np.append(max(made, 0.1 * speed) * along, 0)
        north, east, down = (self._here + velocity * duration).tolist()
        down = -cruise.height if cruise and cruise.height else min(down, self.start[2])
        if speed:
            self._fly_to((north, east, down), speed)
            self._time = begun + duration
        elif not (self._grounded or (self._on_wing and after and after.land)):
            self._stop_at(self._here, self.limits.speed)
            if after and duration > 2:
                self._stay(duration - 1)

    def _laps(self, shape: Circle, duration: float) -> None:
        path = shape.path(np.array(self._here), self._heading)
        self._follow(path, duration + shape.lap_time / 8, shape.lap_time / _POINTS_PER_LAP)

    def _follow(self, path: Curve, duration: float, interval: float) -> None:
        count = min(math.ceil(duration / interval), MOST_ITEMS)
        rows = path(np.linspace(0, duration, count + 1))
        speed = max(float(np.linalg.norm(rows[:, 3:6], axis=1).max()), 0.2)
        for north, east, down in rows[:, :3].tolist():
            self._fly_to((north, east, down), speed)
