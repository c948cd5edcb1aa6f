"""A brushless motor and its speed controller, as their direct-current equivalent."""

from collections.abc import Callable
from typing import Annotated, Literal

import casadi as ca

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.assembly import Assembly, CommandRole, Role
from twinlift.assembly.declarations import State
from twinlift.assembly.electric import Supply, draw
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.parts.dc_motor import DcMotor, Resistance
from twinlift.parts.propeller import Blades
from twinlift.schema import Pair, Quantity, Range, Share, Table, key, require

Acceleration = Callable[[Expr], Expr]
"""Sets the rate of a rotor's state from the air's torque, and returns its acceleration."""
_FRICTION_FADE = 0.05
"""Below this fraction of the motor's top speed, friction fades so that it can come to rest."""
_CURRENT_MARGIN = 2.0
"""The default limit on a governor's current, divided by the current at the greatest thrust."""


class Motor(Table):
    kv: Annotated[float, Quantity("rad/s/V", above=0)] = key('Speed per volt, such as "400 KV"')
    resistance: Resistance = key("Resistance between two leads")
    no_load_current: Annotated[float, Quantity("A", at_least=0)] = key("Current with no load", 0.0)
    max_current: Annotated[float | None, Quantity("A", above=0)] = key(
        "Limit on the current; for a governed thrust, by default twice that at `max_thrust`", None
    )
    efficiency: Share = key("Efficiency of the speed controller", 0.95)
    braking: bool = key("Whether the speed controller slows the rotor, or lets it coast", True)
    input: Literal["thrust", "throttle", "pulse"] = key(
        "The command: a governed thrust or, for the bench, a throttle of 0 to 1 or a pulse width",
        "thrust",
    )
    pulse_range: Annotated[Pair, Range("s", at_least=0)] = key(
        "The pulse widths of no throttle and of full throttle", (1e-3, 2e-3)
    )

    def model_post_init(self, _: object) -> None:
        unused = "pulse_range" in self.model_fields_set and self.input != "pulse"
        require(not unused, 'pulse_range has no effect without input = "pulse"')

    def governed(
        self, name: str, vehicle: Assembly, blades: Blades, speed: Expr, torque: Expr, wanted: Expr
    ) -> Expr:
        """The rotor's acceleration against the air's `torque`: `wanted`, if the motor can."""
        load = self._load(name, vehicle, speed, torque)
        current = (self.kv * blades.inertia) * wanted + load
        limit, command = self.max_current, vehicle.commands.get(f"{name}.thrust")
        if limit is None and command:
            k_T, k_Q = blades.model.static_constants(command.high)
            limit = _CURRENT_MARGIN * (self.kv * k_Q / k_T * command.high + self.no_load_current)
        if limit is not None:
            vehicle.shared(Supply).usage[f"current of {name}"] = current / limit
            current = clamp(current, -limit, limit)
        return self._driven(name, vehicle, blades, speed, load, current)

    def throttled(self, name: str, vehicle: Assembly, blades: Blades) -> tuple[Expr, Acceleration]:
        """The rotor's speed and its equation of motion, with a throttle for its command."""
        limits, unit = (self.pulse_range, "s") if self.input == "pulse" else ((0.0, 1.0), "")
        at, role = f"{name}.motor.input", CommandRole.THROTTLE
        command = vehicle.command(f"{name}.{self.input}", unit, limits, at, role)
        throttle = (command.symbol - limits[0]) / (limits[1] - limits[0])
        supply = _supply(name, vehicle)

        # At rest in still air, the voltage left over drives the current that the propeller needs.
        spare = ca.fmax(throttle * supply.start - self.resistance * self.no_load_current, 0)
        k_Q = blades.constants[1] * vehicle.density / SEA_LEVEL_DENSITY
        drag = self.resistance * self.kv**3 * k_Q
        settled = 2 * self.kv * spare / (1 + ca.sqrt(1 + 4 * drag * spare))
        speed = vehicle.state(f"{name}.speed", "rad/s", Role.FREE, settled, self.kv * supply.scale)

        current = DcMotor(self.resistance, 1 / self.kv).current(throttle * supply.symbol, speed)
        if self.max_current is not None:
            current = clamp(current, -self.max_current, self.max_current)

        def accelerate(torque: Expr) -> Expr:
            load = self._load(name, vehicle, speed, torque)
            rate = self._driven(name, vehicle, blades, speed, load, current)
            vehicle.derivative(speed, rate)
            return rate

        return speed, accelerate

    def _load(self, name: str, vehicle: Assembly, speed: Expr, torque: Expr) -> Expr:
        """The current that holds the speed."""
        slow = _FRICTION_FADE * self.kv * _supply(name, vehicle).scale
        return self.kv * torque + self.no_load_current * ca.fmin(speed * (1 / slow), 1)

    def _driven(
        self, name: str, vehicle: Assembly, blades: Blades, speed: Expr, load: Expr, current: Expr
    ) -> Expr:
        """The acceleration, with the current brought within what the supply allows."""
        motor = DcMotor(self.resistance, 1 / self.kv)
        supply = _supply(name, vehicle).symbol
        vehicle.shared(Supply).usage[f"voltage of {name}"] = motor.voltage(current, speed) / supply
        current = motor.limited(current, speed, supply)
        if not self.braking:
            current = ca.fmax(current, 0)
        power = motor.voltage(current, speed) * current
        draw(vehicle, ca.fmax(power * (1 / self.efficiency), power * self.efficiency))
        vehicle.signal(f"{name}.current", "A", current)

        damping = motor.damping + 2 * blades.constants[1] * speed
        vehicle.time_scale(f"{name}.propeller.inertia", "the motor's lag", blades.inertia / damping)
        return (current - load) * (1 / (self.kv * blades.inertia))


def _supply(name: str, vehicle: Assembly) -> State:
    if not (terminal := vehicle.shared(Supply).terminal):
        raise InputError("a motor needs a [battery] table", f"{name}.motor")
    return terminal
