"""Wings that clap together and peel apart gain lift.

Bennett (1977) measured at most 15% at Re 83,000. Lehmann, Sane and Dickinson (2005) measured up
to 17% at Re 100 to 200, and none unless the wings came within 10 to 12 degrees of each other.
"""

import math

import casadi as ca
import numpy as np

from twinlift.assembly import Assembly
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wing.wake import Wakes

GAIN = 0.15
_REACH = math.radians(11)
_STATION = 0.7
"""In wing lengths: where the gap is measured. The force acts near there."""
_PHASES = 24


def claps(name: str, vehicle: Assembly) -> Expr:
    """How many other wings a wing meets in a beat. A near miss counts as a fraction."""
    wakes, total = vehicle.shared(Wakes), 0.0
    if vehicle.phase is None or len(wakes) < 2:
        return total
    paths = vehicle.shared(_Paths)
    for wing, wake in wakes.items():
        if wing not in paths:
            paths[wing] = _path(wake.surface, vehicle)
    reach = _REACH * _station(wakes[name].surface)
    for other, wake in wakes.items():
        if other != name and wake.acts:
            gaps = (paths[name] - paths[other]) / reach
            squares = ca.sum1(gaps**2)
            nearest, farthest = ca.sqrt(ca.mmin(squares) + 1e-18), ca.mmax(squares)
            # Wings that clap part the way they came. Between wings that pass, the gap reverses.
            later = gaps[:, np.roll(np.arange(_PHASES), _PHASES // 6).tolist()]
            passing = -ca.mmin(ca.sum1(gaps * later))
            total += clamp(1 - nearest, 0, 1) * clamp(ca.fmin(farthest - 1, 2 - passing), 0, 1)
    return total


class _Paths(dict[str, Expr]):
    """The result of `_path` for each wing."""


def _station(surface: Surface) -> Expr:
    return surface.planform.root_offset + _STATION * surface.planform.length


def _path(surface: Surface, vehicle: Assembly) -> Expr:
    """Columns with a point of the spar through a beat, with each command in mid-range."""
    commands = vehicle.commands.values()
    states = [state for state in vehicle.states.values() if state.symbol is not vehicle.phase]
    point = surface.link.point_in_root(surface.point(_station(surface)))
    point = ca.substitute(point, column(s.symbol for s in states), column(s.start for s in states))
    middles = column((command.low + command.high) / 2 for command in commands)
    point = ca.substitute(point, column(command.symbol for command in commands), middles)
    phases = np.linspace(0, math.tau, _PHASES, endpoint=False)
    return ca.horzcat(*(ca.substitute(point, vehicle.phase, ca.SX(phase)) for phase in phases))
