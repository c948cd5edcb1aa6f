"""How actuators follow their commands."""

from collections.abc import Sequence

import casadi as ca

from twinlift.assembly.assembly import Assembly
from twinlift.assembly.declarations import Role
from twinlift.kernel import Expr
from twinlift.mechanics.link import Joint
from twinlift.mechanics.rotation import clamp


def _limited(rate: Expr, most: Expr) -> Expr:
    return rate if most is None else clamp(rate, -most, most)


def lag(
    vehicle: Assembly, name: str, time_constant: Expr, key: str, max_rate: Expr = None
) -> tuple[Expr, Expr]:
    """The value and rate of a first-order actuator, for the command of the same name.

    Its rate jumps with the command, so it must not move anything that has inertia.
    """
    command = vehicle.commands[name]
    span = command.high - command.low
    value = vehicle.state(name, command.unit, Role.ACTUATOR, command.symbol, span)
    rate = _limited((command.symbol - value) / time_constant, max_rate)
    vehicle.derivative(value, rate)
    vehicle.time_scale(key, f"the lag of {name}", time_constant)
    command.actual, command.lag, command.max_rate = value, time_constant, max_rate
    return value, rate


def servo(
    vehicle: Assembly,
    name: str,
    frequency: Expr,
    key: str,
    damping_ratio: Expr = 1.0,
    max_rate: Expr = None,
) -> tuple[Expr, Expr, Expr]:
    """The value, rate and acceleration of a second-order actuator; `frequency` is in rad/s.

    Its rate is continuous, even at the rate limit, so whatever it moves keeps its momentum.
    """
    command = vehicle.commands[name]
    span = command.high - command.low
    value = vehicle.state(name, command.unit, Role.ACTUATOR, command.symbol, span)
    rate = vehicle.state(f"{name}_rate", f"{command.unit}/s", Role.ACTUATOR, 0, span * frequency)
    trail, quickness = 2 * damping_ratio / frequency, 2 * damping_ratio * frequency
    acceleration = quickness * (_limited((command.symbol - value) / trail, max_rate) - rate)
    vehicle.derivative(value, rate)
    vehicle.derivative(rate, acceleration)
    fastest = 1 / (frequency * ca.fmax(damping_ratio, 1))
    vehicle.time_scale(key, f"the servo of {name}", fastest, fastest / 6)
    command.actual, command.lag, command.max_rate = value, trail, max_rate
    return value, rate, acceleration


def servo_joint(
    vehicle: Assembly,
    name: str,
    axis: Sequence[Expr],
    time_constant: Expr,
    key: str,
    max_rate: Expr = None,
    massless: bool = False,
) -> Joint:
    """A hinge driven by the command of the same name, with a stated time constant."""
    if massless:
        return Joint(name, axis, *lag(vehicle, name, time_constant, key, max_rate), 0.0)
    return Joint(name, axis, *servo(vehicle, name, 2 / time_constant, key, max_rate=max_rate))
