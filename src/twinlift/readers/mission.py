"""Mission files of ground stations, as lists of MAVLink mission items.

The formats are those of "Plan File Format" in QGroundControl's developer guide, and of "File
Formats" in MAVLink's, whose plain text Mission Planner writes as `.waypoints`.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twinlift.errors import InputError, in_file
from twinlift.readers.mavlink import ABOVE_HOME, ABOVE_SEA_LEVEL, ABSOLUTE, Command
from twinlift.readers.text import read_text

Geodetic = tuple[float, float, float]
"""Latitude and longitude in degrees, and the altitude above mean sea level in metres."""

_LANDING_PATTERNS = {"fwLandingPattern": Command.LAND, "vtolLandingPattern": Command.VTOL_LAND}
"""With the command that ends each."""
_LARGEST = 50_000_000
_HEADER = re.compile(r"\W*QGC WPL (\d+)", re.IGNORECASE)
_COLUMNS = 12
_PX4 = 12
_MULTIROTORS = {2, 3, 4, 13, 14, 15, 29, 35, 43}
"""Values of `MAV_TYPE`."""


@dataclass(frozen=True)
class Item:
    number: int
    """As the ground station shows it, and as a jump names it."""
    command: int
    frame: int
    parameters: tuple[float, ...]
    """Seven of them. One that is not set is NaN."""
    continues: bool = True


@dataclass
class MissionFile:
    items: list[Item]
    home: Geodetic | None = None
    hover_speed: float | None = None
    cruise_speed: float | None = None
    flies_to_take_off: bool = False
    """PX4 flies to the place of a take-off item. ArduPilot climbs where it is."""
    extras: list[str] = field(default_factory=list)
    """What the file holds besides its mission, such as a geofence."""


def read_mission(path: Path) -> MissionFile:
    text = read_text(path, _LARGEST)
    with in_file(path):
        mission = _plan(text) if text.lstrip().startswith("{") else _waypoints(text)
    if not mission.items:
        raise InputError("it holds no mission items", file=path)
    return mission


def _waypoints(text: str) -> MissionFile:
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1)]
    lines = [(n, line) for n, line in lines if line.strip(",;\t ") and not line.startswith("#")]
    if not (header := _HEADER.match(lines[0][1]) if lines else None):
        raise InputError("expected a QGroundControl plan, or a first line such as 'QGC WPL 110'")
    if header[1] not in ("110", "120"):
        raise InputError(f"version {header[1]} of this format is not read. Save it again, as 110")
    items = [_line(number, line) for number, line in lines[1:]]
    for (number, _), before, item in zip(lines[2:], items, items[1:], strict=False):
        if item.number <= before.number:
            raise InputError(f"line {number}: item {item.number} follows item {before.number}")
    # In version 110, item 0 is the home position. Version 120 has none.
    if header[1] == "110" and items and items[0].number == 0 and _is_home(items[0]):
        latitude, longitude, altitude = items.pop(0).parameters[4:]
        return MissionFile(
            items, (latitude, longitude, altitude) if latitude or longitude else None
        )
    return MissionFile(items)


def _is_home(item: Item) -> bool:
    unset = not any(item.parameters[4:6])
    return item.command in (0, Command.WAYPOINT) and (
        item.frame in ABSOLUTE or unset or not item.parameters[6]
    )


def _line(number: int, line: str) -> Item:
    """Cells are separated by tabs or spaces. Mission Planner also reads commas."""
    separator = next((s for s in (r"\t+", ";", r"\s+(?<!,\s)") if re.search(s, line)), ",")
    cells = [cell.strip(' "') for cell in re.split(separator, line.strip(",;"))]
    if len(cells) != _COLUMNS:
        cells = [cell.strip('"') for cell in line.split()]
    if len(cells) != _COLUMNS:
        raise InputError(f"line {number}: expected {_COLUMNS} values, not {len(cells)}")
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
        index, _, frame, command = map(_whole, values[:4])
    except ValueError as error:
        raise InputError(f"line {number}: {error}") from None
    return Item(index, command, frame, tuple(values[4:11]), values[11] != 0)


def _whole(value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError(f"expected a whole number, not {value}")
    return int(value)


def _plan(text: str) -> MissionFile:
    try:
        plan = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from None
    if plan.get("fileType") != "Plan":
        raise InputError('it is not a QGroundControl plan, whose "fileType" is "Plan"')
    try:
        mission, home = plan["mission"], None
        if planned := mission.get("plannedHomePosition"):
            latitude, longitude, altitude = map(_number, planned)
            home = latitude, longitude, altitude
        hover, cruise = (_number(mission.get(f"{mode}Speed")) for mode in ("hover", "cruise"))
        if _number(mission.get("vehicleType")) in _MULTIROTORS:
            cruise = hover
        fence, rally = plan.get("geoFence") or {}, plan.get("rallyPoints") or {}
        extras = ["its geofence"] * any(fence.get(k) for k in ("circles", "polygons", "polygon"))
        extras += ["its rally points"] * bool(rally.get("points"))
        return MissionFile(
            _items(mission["items"]),
            home,
            hover if hover > 0 else None,
            cruise if cruise > 0 else None,
            _number(mission.get("firmwareType")) == _PX4,
            extras,
        )
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"the plan lacks the key {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the plan is damaged: {error}") from None


def _items(entries: list[dict[str, Any]]) -> list[Item]:
    """A survey or a corridor scan holds the simple items that fly it. Other patterns do not."""
    items: list[Item] = []
    for place, entry in enumerate(entries, 1):
        following = items[-1].number + 1 if items else 1
        if entry["type"] == "SimpleItem":
            items.append(_item(entry, following))
        elif inner := entry.get("TransectStyleComplexItem", {}).get("Items"):
            items += [_item(item, number) for number, item in enumerate(inner, following)]
        elif entry.get("complexItemType") in _LANDING_PATTERNS:
            # The ground station gives the first number to a marker of the landing's start.
            numbered = enumerate(_landing_pattern(entry), following + 1)
            items += [_item(item, number) for number, item in numbered]
        else:
            raise InputError(
                f"entry {place} is a {entry.get('complexItemType', entry['type'])} pattern, whose "
                "waypoints are not in the file. Upload the plan, download it, and save that"
            )
    return items


def _landing_pattern(pattern: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The simple items that QGroundControl uploads for it. Older versions use other keys."""
    relative = pattern.get("altitudesAreRelative", pattern.get("loiterAltitudeRelative", True))

    def item(command: int, *parameters: Any, place: Any = (0, 0, 0)) -> dict[str, Any]:
        first = [*parameters, 0, 0, 0, 0][:4]
        return {
            "command": command,
            "frame": ABOVE_HOME if relative else ABOVE_SEA_LEVEL,
            "params": [*first, *place],
        }

    if pattern.get("useDoChangeSpeed"):
        yield item(Command.SPEED, 0, pattern["finalApproachSpeed"])
    for key, commands in (("stopTakingPhotos", (206, 2001)), ("stopVideoPhotos", (2501,))):
        yield from map(item, commands if pattern.get(key) else ())
    approach = pattern.get("loiterCoordinate") or pattern["landingApproachCoordinate"]
    if pattern.get("useLoiterToAlt", True):
        radius = pattern["loiterRadius"] * (1 if pattern["loiterClockwise"] else -1)
        yield item(Command.LOITER_TO_HEIGHT, 1, radius, place=approach)
    else:
        yield item(Command.WAYPOINT, place=approach)
    yield item(_LANDING_PATTERNS[pattern["complexItemType"]], place=pattern["landCoordinate"])


def _item(item: dict[str, Any], place: int) -> Item:
    """Older plans keep the last three parameters apart, as the `coordinate`."""
    parameters = tuple(map(_number, [*item["params"], *item.get("coordinate", ())][:7]))
    if len(parameters) != 7:
        raise InputError(f"item {place} has {len(parameters)} parameters, and needs 7")
    number = _whole(item.get("doJumpId", place))
    command, frame = _whole(item["command"]), _whole(item["frame"])
    return Item(number, command, frame, parameters, bool(item.get("autoContinue", True)))


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)
