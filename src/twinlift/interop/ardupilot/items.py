"""The items of a MAVLink mission, and the file in which a ground station keeps them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from twinlift.readers.mavlink import ABOVE_HOME, Command
from twinlift.readers.mission import Geodetic
from twinlift.schema import Triple


@dataclass(frozen=True)
class Item:
    command: Command
    parameters: tuple[float, ...] = (0.0,) * 4
    geodetic: Geodetic = (0.0, 0.0, 0.0)
    frame: int = ABOVE_HOME
    leg: int = -1
    place: Triple | None = None
    """Where it leads, if it steers the vehicle."""
    speed: float = 0.0
    on_wing: bool = False
    radius: float = 0.0


def waypoint_lines(items: Sequence[Item]) -> Iterator[str]:
    """The lines of a `.waypoints` file."""
    yield "QGC WPL 110\n"
    for index, item in enumerate(items):
        parameters = (f"{float(x):g}" for x in item.parameters)
        place = (f"{x:.8f}" for x in item.geodetic)
        cells = index, int(not index), item.frame, int(item.command), *parameters, *place, 1
        yield "\t".join(map(str, cells)) + "\n"
