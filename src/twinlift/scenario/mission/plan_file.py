"""The items of a ground station's mission, as legs. Commands are those of MAVLink's `MAV_CMD`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from twinlift.control.guidance.limits import Limits
from twinlift.control.guidance.tables import NONE
from twinlift.errors import InputError, first_few, within
from twinlift.readers.mavlink import (
    ABSOLUTE,
    LANDINGS,
    LOCAL_ENU,
    LOCAL_NED,
    RELATIVE,
    TAKE_OFFS,
    TO_HOVER,
    Command,
)
from twinlift.readers.mission import Geodetic, Item, MissionFile, read_mission
from twinlift.scenario.mission.legs import Leg
from twinlift.scenario.mission.paths import Land
from twinlift.scenario.mission.routes import Loiter, PlanFile, Route, Waypoint
from twinlift.schema import DataFile, Triple

MOST_ITEMS, _FARTHEST = 200_000, 500_000.0
"""With jumps unrolled; and in metres from home, beyond which the earth is not flat enough."""
_DELAYS = {Command.DELAY, Command.CONDITION_DELAY}
_NAVIGATION = set(range(95)) - {80}
"""The commands that steer the vehicle. Number 80 only points a camera."""
_TIMED_LOITERS = {Command.LOITER_TURNS, Command.LOITER_TIME}
_LOITERS = {*_TIMED_LOITERS, Command.LOITER_UNLIMITED, Command.LOITER_TO_HEIGHT}
_PLACED = {Command.WAYPOINT, Command.SPLINE, *_LOITERS}
_ENDINGS, _MARKERS = {Command.LOITER_UNLIMITED, Command.RETURN}, {Command.TAG, Command.LAND_START}
_NAMES = {
    **{23: "NAV_LAND_LOCAL", 24: "NAV_TAKEOFF_LOCAL", 25: "NAV_FOLLOW", 34: "DO_ORBIT"},
    **{30: "NAV_CONTINUE_AND_CHANGE_ALT", 83: "NAV_ALTITUDE_WAIT", 92: "NAV_GUIDED_ENABLE"},
    **{94: "NAV_PAYLOAD_PLACE", 113: "CONDITION_CHANGE_ALT", 114: "CONDITION_DISTANCE"},
    **{179: "DO_SET_HOME", 181: "DO_SET_RELAY", 182: "DO_REPEAT_RELAY", 183: "DO_SET_SERVO"},
    **{184: "DO_REPEAT_SERVO", 187: "DO_SET_ACTUATOR", 195: "DO_SET_ROI_LOCATION"},
    **{196: "DO_SET_ROI_WPNEXT_OFFSET", 197: "DO_SET_ROI_NONE", 201: "DO_SET_ROI"},
    **{202: "DO_DIGICAM_CONFIGURE", 203: "DO_DIGICAM_CONTROL", 204: "DO_MOUNT_CONFIGURE"},
    **{205: "DO_MOUNT_CONTROL", 206: "DO_SET_CAM_TRIGG_DIST", 207: "DO_FENCE_ENABLE"},
    **{208: "DO_PARACHUTE", 211: "DO_GRIPPER", 214: "DO_SET_CAM_TRIGG_INTERVAL"},
    **{530: "SET_CAMERA_MODE", 1000: "DO_GIMBAL_MANAGER_PITCHYAW", 2000: "IMAGE_START_CAPTURE"},
    **{2001: "IMAGE_STOP_CAPTURE", 2500: "VIDEO_START_CAPTURE", 2501: "VIDEO_STOP_CAPTURE"},
    **{80: "NAV_ROI", 186: "DO_CHANGE_ALTITUDE", 190: "DO_RALLY_LAND", 192: "DO_REPOSITION"},
    **{212: "DO_AUTOTUNE_ENABLE", 216: "DO_SPRAYER", 223: "DO_ENGINE_CONTROL"},
    **{531: "SET_CAMERA_ZOOM", 1001: "DO_GIMBAL_MANAGER_CONFIGURE", 4501: "CONDITION_GATE"},
    **{5000: "NAV_FENCE_RETURN_POINT", 5001: "NAV_FENCE_POLYGON_VERTEX_INCLUSION"},
    **{5002: "NAV_FENCE_POLYGON_VERTEX_EXCLUSION", 5003: "NAV_FENCE_CIRCLE_INCLUSION"},
    **{5004: "NAV_FENCE_CIRCLE_EXCLUSION", 5100: "NAV_RALLY_POINT"},
}


@dataclass
class Step:
    """A leg, with what a mission file can say and a scenario cannot."""

    leg: Leg
    waypoints: list[Waypoint] = field(default_factory=list)
    """In place of the points of its route."""
    point: int = NONE


@lru_cache(maxsize=8)
def file_of(file: DataFile) -> MissionFile:
    return read_mission(file.path)


def name_of(command: int) -> str:
    return f"MAV_CMD_{_NAMES[command]}" if command in _NAMES else f"command {command}"


def steps_of(
    legs: Iterable[tuple[int, Leg]],
    home: Geodetic | None,
    limits: Limits,
    here: Triple,
    notices: list[tuple[str, str]],
) -> list[tuple[int, Step]]:
    """Numbered legs as steps. A mission file becomes several, and adds to the `notices`."""
    found = []
    for number, leg in legs:
        if not leg.plan:
            here = (leg.places or [here])[-1]
            here = (*here[:2], -leg.take_off) if leg.take_off else here
            found.append((number, Step(leg)))
            continue
        with within(f"mission.{number}", "plan.file"):
            home = home or file_of(leg.plan.file).home
            flown = Translation(leg.plan, home, limits, here)
        notices += [(f"mission.{number}.plan", notice) for notice in flown.notices]
        steps, here = flown.steps, flown.end
        if leg.duration:
            steps.append(Step(Leg.model_construct(duration=leg.duration)))
        steps[0].leg = steps[0].leg.model_copy(update={"at": leg.at})
        for step in steps:
            if leg.heading is not None and step.leg.heading is None:
                step.leg = step.leg.model_copy(update={"heading": leg.heading})
            found.append((number, step))
    return found


class Translation:
    """The `steps` that fly a file, and `notices` of all in it that is not flown as it says."""

    def __init__(self, plan: PlanFile, home: Geodetic | None, limits: Limits, here: Triple) -> None:
        self._file, self._path, self._limits = file_of(plan.file), plan.file.path, limits
        self._home, self._here = home or self._file.home or self._first_place(), here
        cruise = self._file.cruise_speed or limits.wing.airspeed if limits.wing else None
        self._hover_speed = self._file.hover_speed or limits.speed
        self._speed = self._usual_speed = plan.airspeed or cruise or self._hover_speed
        self._hovers = self._starts_in_hover()
        self.steps: list[Step] = []
        self._notes: dict[str, dict[int, None]] = defaultdict(dict)
        self._heights_above_home = self._all_below_ground()
        for item in self._in_order():
            self._add(item)
        if not self.steps:
            raise InputError("none of its items moves the vehicle", file=self._path)
        self.end = self._here

    @property
    def notices(self) -> list[str]:
        found = [f"{_listed(list(numbers))}: {note}" for note, numbers in self._notes.items()]
        return found + [f"{extra} is not used" for extra in self._file.extras]

    def _error(self, item: Item, cause: str) -> InputError:
        return InputError(f"item {item.number}: {cause}", file=self._path)

    def _first_place(self) -> Geodetic:
        """A file with no home starts under its first point."""
        for item in self._file.items:
            if item.command in _PLACED | TAKE_OFFS and any(map(_is_set, item.parameters[4:6])):
                if item.frame in ABSOLUTE:
                    raise self._error(item, "its altitude is above sea level, so set world.home")
                return item.parameters[4], item.parameters[5], 0.0
        return 0.0, 0.0, 0.0

    def _starts_in_hover(self) -> bool:
        """A plan whose first change of mode is a transition to the wing hovers until then."""
        changes = (
            i for i in self._file.items if i.command in (Command.TRANSITION, Command.VTOL_TAKE_OFF)
        )
        first = next(changes, None)
        return bool(
            first and first.command == Command.TRANSITION and first.parameters[0] != TO_HOVER
        )

    def _all_below_ground(self) -> bool:
        """Heights above home are often saved in the frame of those above sea level, which is 0."""
        flown = (i for i in self._file.items if i.command in _PLACED | TAKE_OFFS)
        absolute = [item for item in flown if item.frame in ABSOLUTE and item.parameters[6]]
        if not absolute or any(item.parameters[6] > self._home[2] for item in absolute):
            return False
        note = "an altitude above sea level would be below the ground, so it is taken as above home"
        self._notes[note] = dict.fromkeys(item.number for item in absolute)
        return True

    def _in_order(self) -> Iterator[Item]:
        """The items as they are flown, with each jump taken as often as it says."""
        items, taken, index = self._file.items, Counter[int](), 0
        places: dict[float, int] = {item.number: place for place, item in enumerate(items)}
        tags = {i.parameters[0]: places[i.number] for i in items[::-1] if i.command == Command.TAG}
        reached, landed = set(), False
        for _ in range(MOST_ITEMS):
            if index >= len(items):
                break
            item, index = items[index], index + 1
            # After a landing the motors are off, and only a take-off starts them again.
            if item.command in _NAVIGATION - _DELAYS:
                if landed and item.command not in TAKE_OFFS:
                    break
                landed = item.command in LANDINGS
            reached.add(item.number)
            if item.command not in (Command.JUMP, Command.JUMP_TO_TAG):
                yield item
                index = len(items) if item.command in _ENDINGS else index
                continue
            target, repeats = item.parameters[:2]
            what, targets = ("item", places) if item.command == Command.JUMP else ("tag", tags)
            if target not in targets:
                raise self._error(item, f"it jumps to {what} {target:g}, which does not exist")
            if repeats < 0:
                raise self._error(item, "it jumps for ever. Give it a number of repeats")
            if taken[index] < repeats:
                taken[index] += 1
                index = targets[target]
        else:
            raise InputError(f"it is past the limit of {MOST_ITEMS:,} items", file=self._path)
        for item in items:
            if item.number not in reached:
                self._note(item, "never reached, and so not flown")

    def _note(self, item: Item, note: str) -> None:
        self._notes[note][item.number] = None

    def _place(self, item: Item, any_height: bool = False) -> Triple:
        """A position or an altitude of zero stands for the present one, as in ArduPilot."""
        x, y, z = (0.0 if math.isnan(value) else value for value in item.parameters[4:])
        north, east, down = self._here
        if item.frame in (LOCAL_NED, LOCAL_ENU):
            north, east, down = (x, y, z) if item.frame == LOCAL_NED else (y, x, -z)
        elif item.frame not in ABSOLUTE | RELATIVE:
            raise self._error(item, f"its frame, {item.frame}, is neither global nor local")
        else:
            if not (abs(x) <= 90 and abs(y) <= 180):
                raise self._error(
                    item, f"{x:g}, {y:g} is not a latitude and a longitude in degrees"
                )
            if x or y:
                north, east, drop = _from_home(x, y, self._home)
                if (distance := math.hypot(north, east, drop)) > _FARTHEST:
                    cause = f"it is {distance / 1000:,.0f} km from home. Check it, and world.home"
                    raise self._error(item, cause)
            above_sea = item.frame in ABSOLUTE and not self._heights_above_home
            down = above_sea * self._home[2] - z if z else down
        if not all(map(math.isfinite, (north, east, down))):
            raise self._error(item, "its position is not a finite number")
        if down > 0 and not any_height:
            raise self._error(item, f"it is {down:g} m below home, and the ground is flat")
        return north, east, down

    def _leg(self, item: Item, **keys: Any) -> None:
        self.steps.append(Step(Leg.model_construct(**keys), point=item.number))

    def _fly_to(self, item: Item, place: Triple) -> None:
        if not (self.steps and self.steps[-1].waypoints):
            self._leg(item, route=Route.model_construct(points=(place,)))
        speed = min(self._speed, self._hover_speed) if self._hovers else self._speed
        self.steps[-1].waypoints.append(Waypoint(place, speed, item.number))
        self._here = place

    def _add(self, item: Item) -> None:
        command, (first, second, _, fourth) = item.command, item.parameters[:4]
        if any(map(math.isinf, item.parameters)):
            raise self._error(item, "one of its parameters is infinite")
        if not item.continues:
            self._note(item, "it goes on by itself, though the file says to wait for the operator")
        if command in (Command.WAYPOINT, Command.SPLINE):
            self._fly_to(item, self._place(item))
            if command == Command.SPLINE:
                self._note(item, "a spline is flown as straight lines")
            if first > 0:
                self._leg(item, duration=first)
        elif command in TAKE_OFFS:
            if not (place := self._place(item))[2]:
                raise self._error(item, "a take-off needs an altitude")
            self._leg(item, take_off=-place[2])
            self._here = (*self._here[:2], place[2])
            self._hovers &= command != Command.VTOL_TAKE_OFF
            if self._file.flies_to_take_off and math.dist(place, self._here) > 1:
                self._fly_to(item, place)
        elif command in LANDINGS:
            place = (*self._place(item, any_height=True)[:2], self._here[2])
            if math.dist(place, self._here) > 0:
                self._fly_to(item, place)
            self._leg(item, land=Land())
            self._here = (*place[:2], 0.0)
        elif command == Command.RETURN:
            self._leg(item, return_home=True)
            self._leg(item, land=Land())
        elif command in _PLACED:
            self._loiter(item)
        elif command in _DELAYS:
            if not first >= 0:
                raise self._error(item, "it waits for a time of day, which a flight does not have")
            self._leg(item, duration=first)
        elif command == Command.YAW and not _is_set(fourth) and first == first:
            self._leg(item, heading=math.radians(first))
        elif command == Command.SPEED and not first > 1:
            self._speed = (
                second if second > 0 else self._usual_speed if second == -2 else self._speed
            )
        elif command == Command.TRANSITION:
            self._hovers = first == TO_HOVER
        elif command in _NAVIGATION:
            raise self._error(item, f"{name_of(command)} steers the vehicle, and is not supported")
        elif command not in _MARKERS:
            known: dict[int, str] = {
                Command.YAW: "a relative MAV_CMD_CONDITION_YAW",
                Command.SPEED: "a change of vertical speed",
            }
            self._note(item, f"{known.get(command) or name_of(command)} is not flown")

    def _loiter(self, item: Item) -> None:
        """A vehicle in hover waits at the point, unless it is asked for turns."""
        limits, place, first = self._limits, self._place(item), item.parameters[0]
        radius = item.parameters[1 if item.command == Command.LOITER_TO_HEIGHT else 2]
        turns = item.command == Command.LOITER_TURNS
        amount = max(first, 0) if _is_set(first) and item.command in _TIMED_LOITERS else 0
        winged = limits.on_wing(self._speed) and not self._hovers
        if not winged and not (turns and _is_set(radius)):
            self._fly_to(item, place)
            self._leg(item, duration=0 if turns else amount)
            return
        speed = self._speed if winged else min(self._speed, self._hover_speed)
        if not _is_set(radius) or abs(radius) <= 1:
            usual = 2 * speed**2 / limits.turn_acceleration(speed) if winged else abs(radius)
            radius = -usual if radius < 0 else usual
        keys: dict[str, Any] = {"radius": abs(radius), "airspeed": speed, "center": place}
        keys |= {"turn": "left" if radius < 0 else "right"}
        keys |= {"duration": amount} if amount and not turns else {"laps": amount}
        self._leg(item, loiter=Loiter.model_construct(**keys))
        self._here = place


@lru_cache(maxsize=4096)
def _from_home(latitude: float, longitude: float, home: Geodetic) -> tuple[float, ...]:
    """North, east and down at the height of home. A jump comes back to the same places."""
    from pymap3d import geodetic2ned

    return tuple(map(float, geodetic2ned(latitude, longitude, home[2], *home)))


def _is_set(parameter: float) -> bool:
    return bool(parameter) and not math.isnan(parameter)


def _listed(numbers: list[int]) -> str:
    return f"{'item' if len(numbers) == 1 else 'items'} {first_few(numbers, 10)}"
