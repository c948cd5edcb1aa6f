"""Where the mission wants the vehicle to be, judged alike for every controller."""

from collections.abc import Mapping

import casadi as ca

from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED
from twinlift.sim.verdict.implied import ground_velocity

_MEMORY = 1.0
"""In seconds: where only a velocity is asked for, a lag fades with this time constant."""


def tracking_error(block: Block, vehicle: Vehicle, guided: Mapping[str, Expr] = {}) -> Expr:
    """The vehicle's position, less that of a target which the block keeps.

    The target is the mission's position where that gives one. Elsewhere it moves on at the wanted
    velocity. A leg that asks only for a velocity does not ask that lost ground be made up, so there
    the target is also drawn to the vehicle. Where neither is asked for, it stays with the vehicle.
    On the line of a route, the target is the nearest point of it, which `guided` tells.
    """
    wanted, here, asked = block.wanted, vehicle.position_W, block.wanted("position", NED)
    reckoned = block.state("target", asked, NED)
    anywhere = ca.logic_or(wanted("holds_attitude"), wanted("landing"))
    level = ca.if_else(anywhere, here[:2], reckoned[:2])
    placed = ca.logic_and(wanted("holds_position"), ca.logic_not(wanted("holds_attitude")))
    if guided:
        placed = ca.logic_or(placed, guided["track.north"] ** 2 + guided["track.east"] ** 2)
    level = ca.if_else(placed, asked[:2], level)
    holds_height = ca.logic_or(wanted("holds_position"), wanted("holds_height"))
    down = ca.if_else(holds_height, asked[2], reckoned[2])
    if vehicle.floating:  # A landing aims below the ground, where nobody is meant to go.
        ground = 0 if vehicle.clearance is None else here[2] + vehicle.clearance
        down = ca.if_else(down > ground, ground, down)

    target = column([level, down])
    fading = ca.fmin(block.period / _MEMORY, 1) * (here - target)
    velocity = ground_velocity(block, vehicle, vehicle.wind_W)
    block.update(reckoned, target + (block.period * velocity + fading))
    return here - target
