"""Find the value at which something stops being possible."""

from collections.abc import Callable, Iterable
from itertools import chain, repeat


def last_that_holds(
    holds: Callable[[float], bool],
    good: float,
    end: float,
    stages: Iterable[float],
    precision: float,
    floor: float,
) -> float:
    """The last value that `holds` on the way from `good` to `end`, through the `stages`.

    The `precision` is a share of the value or, if that is less than the `floor`, of the floor.
    Unless the end is reached, the last call of `holds` is for the nearest value that fails.
    """
    targets = chain(stages, repeat(end))
    while good != end:
        if not holds(target := next(targets)):
            while abs(target - good) >= precision * max(abs(good), abs(target), floor):
                middle = (good + target) / 2
                good, target = (middle, target) if holds(middle) else (good, middle)
            # A trim that was not found from far away may be found from close by.
            if not holds(target):
                break
        good = target
    return good
