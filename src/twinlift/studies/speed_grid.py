"""The airspeeds at which a study trims."""

import math
from typing import Annotated

from twinlift.errors import InputError
from twinlift.schema import Quantity, Table, key

_MAX_SPEEDS = 1000


class Speeds(Table):
    max_speed: Annotated[float | None, Quantity("m/s", at_least=0)] = key("Highest airspeed", None)
    speed_step: Annotated[float | None, Quantity("m/s", above=0)] = key("Step in airspeed", None)


def speeds_up_to(highest: float, step: float) -> list[float]:
    if highest > _MAX_SPEEDS * step:
        raise InputError(f"this is past the limit of {_MAX_SPEEDS} speeds", "speed_step")
    return [round(i * step, 12) for i in range(math.floor(highest / step + 1e-9) + 1)]
