"""Electrical power, which any part may draw."""

from twinlift.assembly.assembly import Assembly
from twinlift.kernel import Expr


def draw(vehicle: Assembly, watts: Expr) -> None:
    """Add to the signals `power` and `energy`, and so drain the battery if there is one."""
    vehicle.average("power", "W", watts)
    if "energy" not in vehicle.figures:
        vehicle.signal("energy", "J", vehicle.states["integral.power"].symbol)
        vehicle.figures.append("energy")
