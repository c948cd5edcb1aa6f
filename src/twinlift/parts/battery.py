"""A lithium-polymer battery that drains and sags, or a bench supply."""

from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Order, Part, Role
from twinlift.assembly.electric import draw
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import clamp
from twinlift.schema import Quantity, key

_NOMINAL, _PLATEAU, _RISE = 3.7, 3.7, 0.5
"""A cell's voltages: on its label, at the foot of its plateau, and from there to full."""
_KNEE, _DROP = 0.1, 0.4
"""Over the last share of its charge, a cell falls by this many volts."""
_COLLAPSE = 0.002
"""The share of the capacity beyond empty, over which the voltage falls to nothing."""
_SAG_TIME = 0.02
"""In seconds. The sag trails the current, which breaks the loop through the motors."""


def _open_circuit(charge: Expr) -> Expr:
    """The voltage at no load, over the nominal voltage."""
    knee = ca.fmax(_KNEE - charge, 0)
    cell = _PLATEAU + _RISE * charge**2 - _DROP / _KNEE**2 * knee**2
    return cell * clamp((charge + _COLLAPSE) * (1 / (_COLLAPSE * _NOMINAL)), 0, 1 / _NOMINAL)


def _stored(charge: Expr) -> Expr:
    """The integral of `_open_circuit` over charge, from an arbitrary zero."""
    knee = ca.fmax(_KNEE - charge, 0)
    return (_PLATEAU * charge + (_RISE * charge**3 + _DROP / _KNEE**2 * knee**3) / 3) / _NOMINAL


class Battery(Part):
    """The supply of every motor. Its mass belongs to the body."""

    table, order = "battery", Order.SUPPLIES

    voltage: Annotated[float, Quantity("V", above=0)] = key('Nominal, such as "6S" or "22.2 V"')
    capacity: Annotated[float | None, Quantity("A*s", above=0)] = key(
        'Such as "5000 mAh"; without it, this is a bench supply that never drains', None
    )
    resistance: Annotated[float, Quantity("ohm", at_least=0)] = key(
        "Of the whole pack and its leads", 0.0
    )
    charge: Annotated[float, Quantity(above=0, at_most=1)] = key("The share held at the start", 1.0)
    reserve: Annotated[float, Quantity(at_least=0, at_most=1)] = key(
        "The share that endurance leaves unused", 0.2
    )
    load: Annotated[float, Quantity("W", at_least=0)] = key("Drawn by all but the motors", 0.0)

    def model_post_init(self, _: object) -> None:
        if self.capacity is None:
            for name in {"charge", "reserve"} & self.model_fields_set:
                raise ValueError(f"{name} has no effect without a capacity")

    def build(self, name: str, vehicle: Assembly) -> None:
        unloaded = start = self.voltage
        if self.capacity is not None:
            charge = vehicle.state(f"{name}.charge", "", Role.SLOW, self.charge)
            unloaded, start = (self.voltage * _open_circuit(c) for c in (charge, self.charge))
        voltage = vehicle.state(f"{name}.voltage", "V", Role.FREE, start, self.voltage)
        vehicle.time_scale(f"{name}.resistance", "the battery's sag", _SAG_TIME / 4, _SAG_TIME / 8)
        alive = 0.1 * self.voltage
        draw(vehicle, self.load * ca.fmin(voltage * (1 / alive), 1))

        def drain(_: object) -> None:
            if (power := vehicle.signals["power"].value).is_zero():
                raise InputError("nothing draws on it: give a rotor a propeller and a motor", name)
            current = power / ca.fmax(voltage, alive)
            vehicle.signal(f"{name}.current", "A", current)
            sagged = unloaded - self.resistance * current
            vehicle.derivative(voltage, (sagged - voltage) * (1 / _SAG_TIME))
            if self.capacity is not None:
                vehicle.derivative(charge, current * (-1 / self.capacity))
                self._report(name, vehicle, charge, unloaded * current)

        vehicle.when_solved.append(drain)

    def _report(self, name: str, vehicle: Assembly, charge: Expr, power: Expr) -> None:
        """Endurance is from the start to the reserve, at the mean power so far."""
        assert self.capacity is not None
        used, usable = (
            self.voltage * self.capacity * (_stored(self.charge) - _stored(left))
            for left in (charge, ca.fmin(self.reserve, self.charge))
        )
        mean = ca.if_else(vehicle.time > 0, used / vehicle.time, power)
        vehicle.signal("endurance", "s", usable / ca.fmax(mean, 1e-6))
        vehicle.figures += ["endurance", f"{name}.charge"]
        vehicle.notice(f"{name}.reserve", "the battery was in its reserve", charge < self.reserve)
