"""A lithium-polymer battery that drains and sags, or a bench supply."""

import math
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Order, Part, Role, Steps
from twinlift.assembly.declarations import Condition
from twinlift.assembly.electric import Supply, draw
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.kernel.block import Signal
from twinlift.kernel.curves import clamp, ramp
from twinlift.schema import Fraction, Quantity, Share, key, require

_NOMINAL, _PLATEAU, _RISE = 3.7, 3.7, 0.5
"""A cell's nominal voltage, that at the low end of its plateau, and its rise until full."""
_KNEE, _DROP = 0.1, 0.4
"""Over the last fraction of its charge, a cell falls by this many volts."""
COLLAPSE = 0.002
"""The last fraction of the capacity, over which the voltage falls to nothing."""
_BROWNOUT, _DEAD = 0.5, 0.3
"""Fractions of the nominal voltage: drives begin to fail at the first, and stop at the second."""
_SAG_TIME = 0.02
"""In seconds. The sag lags the current, which breaks the loop through the motors."""


def _open_circuit(charge: Expr) -> Expr:
    """The voltage at no load, divided by the nominal voltage."""
    knee = ca.fmax(_KNEE - charge, 0)
    cell = _PLATEAU + _RISE * charge**2 - _DROP / _KNEE**2 * knee**2
    return cell * clamp(charge * (1 / (COLLAPSE * _NOMINAL)), 0, 1 / _NOMINAL)


def _stored(charge: Expr) -> Expr:
    """The integral of `_open_circuit` over charge, from an arbitrary zero."""
    knee = ca.fmax(_KNEE - charge, 0)
    return (_PLATEAU * charge + (_RISE * charge**3 + _DROP / _KNEE**2 * knee**3) / 3) / _NOMINAL


class Battery(Part):
    """The supply of every drive. Its mass belongs to the body."""

    table, order = "battery", Order.BATTERY

    voltage: Annotated[float, Quantity("V", above=0)] = key('Nominal voltage, as "6S" or "22.2 V"')
    capacity: Annotated[float | None, Quantity("A*s", above=0)] = key(
        'Capacity, such as "5000 mAh". Without it, this is a bench supply that never drains', None
    )
    resistance: Annotated[float, Quantity("ohm", at_least=0)] = key("Pack and lead resistance", 0.0)
    charge: Share = key("State of charge at the start", 1.0)
    reserve: Fraction = key("State of charge at which the endurance ends", 0.2)
    load: Annotated[float, Quantity("W", at_least=0)] = key("Power for all but the drives", 0.0)

    def model_post_init(self, _: object) -> None:
        for name in sorted({"charge", "reserve"} & self.model_fields_set):
            require(self.capacity is not None, f"{name} has no effect without a capacity")

    def build(self, name: str, vehicle: Assembly) -> Steps:
        supply = vehicle.shared(Supply)
        unloaded = start = self.voltage
        if self.capacity is not None:
            charge = vehicle.state(f"{name}.charge", "", Role.SLOW, self.charge)
            unloaded, start = (self.voltage * _open_circuit(c) for c in (charge, self.charge))
            supply.connected = charge > 0
        voltage = vehicle.state(f"{name}.voltage", "V", Role.FREE, start, self.voltage)
        supply.terminal = vehicle.states[f"{name}.voltage"]
        supply.terminal.least = _BROWNOUT * self.voltage
        vehicle.time_scale(f"{name}.resistance", "the battery's sag", _SAG_TIME / 4, _SAG_TIME / 8)
        supply.voltage = ca.fmin(voltage, unloaded)
        share = supply.voltage * (1 / self.voltage)
        supply.live = ramp(share, _DEAD, _BROWNOUT)
        sagging = ca.logic_and(supply.live < 1, unloaded > _BROWNOUT * self.voltage)
        message = "the voltage sagged too low for the drives"
        vehicle.notice(f"{name}.resistance", message, sagging, "low-battery")
        message = "The battery could no longer run the drives."
        vehicle.failures["energy"] = Condition(supply.live < 1, message)
        least = 0.1 * self.voltage
        draw(vehicle, self.load * ca.fmin(voltage * (1 / least), 1))

        yield "power"
        if (power := vehicle.signals["power"].value).is_zero():
            remedy = "give a rotor a propeller and a motor, or give averaged.power"
            raise InputError(f"nothing draws on it: {remedy}", name)
        current = power / ca.fmax(voltage, least)
        vehicle.signal(f"{name}.current", "A", current)
        sagged = ca.fmax(unloaded - self.resistance * current, 0)
        vehicle.derivative(voltage, (sagged - voltage) * (1 / _SAG_TIME))
        if self.capacity is None:
            return
        vehicle.derivative(charge, current * (-1 / self.capacity))
        self._endurance(vehicle, charge, unloaded * current)
        # The step in which the battery empties may end just below zero.
        vehicle.figure(f"{name}.charge", "", ca.fmax(charge, 0))
        low, empty = charge < self.reserve, charge < COLLAPSE
        vehicle.notice(f"{name}.reserve", "the battery was in its reserve", low, "low-battery")
        vehicle.notice(f"{name}.capacity", "the battery was empty", empty, "empty-battery")
        message = "The battery was empty, or too weak to run the drives."
        vehicle.failures["energy"] = Condition(ca.logic_or(empty, supply.live < 1), message)

    def energy_above(self, share: Expr) -> Expr:
        """What the cells give from the start until this share of the capacity is left, in J."""
        assert self.capacity is not None
        left = ca.fmin(share, self.charge)
        return self.voltage * self.capacity * (_stored(self.charge) - _stored(left))

    def _endurance(self, vehicle: Assembly, charge: Expr, power: Expr) -> None:
        """From the start to the reserve, at the cells' mean power in the air so far."""
        if vehicle.shared(Supply).unknown:
            vehicle.figures["endurance"] = Signal(math.nan, "s")
            return
        flying = charge > COLLAPSE
        if vehicle.parked is not None:
            # A trim may lie at the height of the gear, but `on_ground` is zero in it.
            on_ground = vehicle.signals.get("on_ground")
            flying *= 1 - (on_ground.value if on_ground else vehicle.parked)
        time = vehicle.state("flown.time", "s", Role.INTEGRAL)
        energy = vehicle.state("flown.energy", "J", Role.INTEGRAL)
        vehicle.derivative(time, flying)
        vehicle.derivative(energy, flying * power)
        mean = ca.if_else(time > 0, energy / time, flying * power)
        usable = self.energy_above(self.reserve)
        vehicle.signal("endurance", "s", ca.if_else(mean > 0, usable / mean, 0))
        vehicle.figures["endurance"] = Signal(ca.if_else(mean > 0, usable / mean, math.nan), "s")
