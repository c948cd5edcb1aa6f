"""The numbers that MAVLink's common message set gives to the items of a mission."""

from enum import IntEnum

ABOVE_SEA_LEVEL, ABOVE_HOME, LOCAL_NED, LOCAL_ENU = 0, 3, 1, 4
ABSOLUTE, RELATIVE = {ABOVE_SEA_LEVEL, 5}, {ABOVE_HOME, 6, 10, 11}
"""Values of `MAV_FRAME`. The ground is flat, so a height above the terrain is one above home."""
TO_HOVER, TO_WING = 3, 4
"""Values of `MAV_VTOL_STATE`."""


class Command(IntEnum):
    """Values of `MAV_CMD`."""

    WAYPOINT = 16
    LOITER_UNLIMITED = 17
    LOITER_TURNS = 18
    LOITER_TIME = 19
    RETURN = 20
    LAND = 21
    TAKE_OFF = 22
    LOITER_TO_HEIGHT = 31
    SPLINE = 82
    VTOL_TAKE_OFF = 84
    VTOL_LAND = 85
    DELAY = 93
    CONDITION_DELAY = 112
    YAW = 115
    JUMP = 177
    SPEED = 178
    LAND_START = 189
    TAG = 600
    JUMP_TO_TAG = 601
    TRANSITION = 3000


LANDINGS = {Command.LAND, Command.VTOL_LAND}
TAKE_OFFS = {Command.TAKE_OFF, Command.VTOL_TAKE_OFF}
