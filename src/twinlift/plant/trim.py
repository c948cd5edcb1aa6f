"""Find a vehicle's equilibrium, of whichever kind it has."""

from dataclasses import replace
from functools import lru_cache

import casadi as ca

from twinlift.assembly.assembly import NED
from twinlift.errors import InputError
from twinlift.kernel import column
from twinlift.mechanics.rotation import ORIGIN
from twinlift.plant.balance import Balance
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.periodic import PeriodicTrim
from twinlift.plant.shortfall import NoTrim, explain
from twinlift.plant.steady import SteadyTrim
from twinlift.plant.vehicle import Vehicle

steady_trim = lru_cache(maxsize=16)(SteadyTrim)
periodic_trim = lru_cache(maxsize=16)(PeriodicTrim)

_PLACE = [f"position.{c}" for c in NED]
_APPROACH = (0.0, 0.25, 0.5, 0.75, 1.0)
"""Shares of the speed, through which a trim that is hard to find is followed from hover."""


def balance_of(vehicle: Vehicle) -> Balance:
    vehicle.require_tree()
    if not vehicle.floating:
        raise InputError("a held vehicle has no trim. Free it with body.fixed=false", "body.fixed")
    return (periodic_trim if vehicle.periodic else steady_trim)(vehicle)


@lru_cache(maxsize=256)
def equilibrium(vehicle: Vehicle, flying: Flying) -> Equilibrium:
    """The trim or, where `found` is false, the nearest thing to one."""
    balance = balance_of(vehicle)
    if vehicle.periodic and any(flying.position) and not _feels_its_place(vehicle):
        anywhere = equilibrium(vehicle, replace(flying, position=ORIGIN))  # Shooting is slow.
        place = dict(zip(_PLACE, flying.position, strict=True))
        return replace(anywhere, flying=flying, state={**anywhere.state, **place})
    direct = balance.solve(flying)
    if direct.found or not any(flying.velocity):
        return direct
    near, (north, east, down) = None, flying.velocity
    for share in _APPROACH:
        near = balance.solve(
            replace(flying, velocity=(share * north, share * east, share * down)), near
        )
        if not near.found:
            return direct
    return near or direct


def _feels_its_place(vehicle: Vehicle) -> bool:
    return bool(ca.depends_on(vehicle.ideal(vehicle.x_dot), column(vehicle.x[n] for n in _PLACE)))


def trimmed(vehicle: Vehicle, flying: Flying) -> Equilibrium:
    """The trim. If there is none, `NoTrim` says why."""
    return confirmed(vehicle, equilibrium(vehicle, flying))


def confirmed(vehicle: Vehicle, trim: Equilibrium) -> Equilibrium:
    if not trim.found:
        raise NoTrim(trim, explain(balance_of(vehicle), trim))
    return trim
