"""Find a vehicle's equilibrium, of whichever kind it has."""

from functools import lru_cache

from twinlift.errors import InputError
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.periodic import PeriodicTrim
from twinlift.plant.steady import SteadyTrim
from twinlift.plant.vehicle import Vehicle

steady_trim = lru_cache(maxsize=16)(SteadyTrim)
periodic_trim = lru_cache(maxsize=16)(PeriodicTrim)


@lru_cache(maxsize=256)
def equilibrium(vehicle: Vehicle, flying: Flying) -> Equilibrium:
    """The trim or, where `found` is false, the nearest thing to one."""
    if not vehicle.floating:
        raise InputError("a fixed vehicle has no trim. Free it with body.fixed=false", "body.fixed")
    return (periodic_trim if vehicle.periodic else steady_trim)(vehicle).solve(flying)
