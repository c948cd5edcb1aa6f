"""How actuators follow their commands."""

from typing import Annotated

import casadi as ca

from twinlift.assembly.assembly import Assembly, in_flight
from twinlift.assembly.clock import OutsideLoop
from twinlift.assembly.declarations import Command, CommandRole, Role
from twinlift.assembly.electric import Supply
from twinlift.assembly.failures import Failures
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.schema import Quantity, Table, Time, key

_SAMPLE_RATE = 1000.0
"""In Hz: how often a command with delay or backlash is sampled."""
_DECAYING = (CommandRole.THRUST, CommandRole.FREQUENCY, CommandRole.FREQUENCY_DIFFERENCE)
_Play = Annotated[float, Quantity("rad", at_least=0)]


class ServoNonlinearities(Table):
    """The ways in which a real servo differs from a linear one. Analysis counts only the delay."""

    delay: Time | None = key("Time before the servo receives a command", None)
    deadband: _Play | None = key("Error that the servo ignores, in either direction", None)
    backlash: _Play | None = key("Total free play when the command reverses", None)
    max_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Rate limit", None)

    def apply_to(self, command: Command, vehicle: Assembly, at: str) -> Command:
        """Put these between a command and its actuator. `at` is the key of this table."""
        name, target = command.name, command.symbol
        if self.delay is not None or self.backlash is not None:
            clock = vehicle.clock(name, min(_SAMPLE_RATE, vehicle.shared(OutsideLoop).rate))
        if self.delay is not None:
            # A clock ticks just before the controller, so a sample is a tick old when taken.
            target = clock.past(f"{name}.delayed", target, self.delay, f"{at}.delay")
            command.delay = self.delay
            vehicle.delay_keys.add(f"{at}.delay")
        if self.backlash is not None:
            output, play = clock.hold(f"{name}.slack", target), self.backlash / 2
            target = ca.if_else(clock.first, target, clamp(output, target - play, target + play))
            clock.set(output, target)
        command.target, command.max_rate, command.deadband = target, self.max_rate, self.deadband
        return command


def commanded_rate(vehicle: Assembly, command: Command, value: Expr, lag: Expr) -> Expr:
    """The rate at which the state `value` must move to follow a command with this lag.

    Without power, a thrust or a frequency decays to zero, and any other actuator holds still.
    """
    command.actual, command.lag, error = value, lag, command.target - value
    if command.deadband is not None:
        error -= in_flight(vehicle) * clamp(error, -command.deadband, command.deadband)
    for fault in vehicle.shared(Failures).of("stuck", command.name):
        stuck = value if fault.setting is None else clamp(fault.setting, command.low, command.high)
        error = ca.if_else(fault.active, stuck - value, error)
    powered = vehicle.shared(Supply).live
    decays = command.role in _DECAYING
    rate = (powered * error - decays * (1 - powered) * value) / lag
    return rate if command.max_rate is None else clamp(rate, -command.max_rate, command.max_rate)


def first_order(
    vehicle: Assembly, command: Command, lag: Expr, key: str, start: Expr = None, suffix: str = ""
) -> tuple[Expr, Expr]:
    """The value and rate of a first-order actuator, whose time constant `lag` is set at `key`.

    Its rate jumps with the command, so it must not move anything that has inertia.
    It starts at its command, or else at `start`. A `suffix` names the state apart from the command.
    """
    span, start = command.high - command.low, command.symbol if start is None else start
    value = vehicle.state(command.name + suffix, command.unit, Role.ACTUATOR, start, span)
    vehicle.derivative(value, rate := commanded_rate(vehicle, command, value, lag))
    vehicle.time_scale(key, f"the lag of {command.name}", lag)
    return value, rate


def second_order(
    vehicle: Assembly, command: Command, frequency: Expr, key: str, damping_ratio: Expr = 1.0
) -> tuple[Expr, Expr, Expr]:
    """The value, rate and acceleration of a second-order actuator; `frequency` is in rad/s.

    Its rate is continuous, even at the rate limit, so whatever it moves keeps its momentum.
    """
    name, span = command.name, command.high - command.low
    value = vehicle.state(name, command.unit, Role.ACTUATOR, command.symbol, span)
    rate = vehicle.state(f"{name}_rate", f"{command.unit}/s", Role.ACTUATOR, 0, span * frequency)
    wanted = commanded_rate(vehicle, command, value, 2 * damping_ratio / frequency)
    vehicle.derivative(value, rate)
    vehicle.derivative(rate, acceleration := 2 * damping_ratio * frequency * (wanted - rate))
    fastest = 1 / (frequency * ca.fmax(damping_ratio, 1))
    vehicle.time_scale(key, f"the servo of {name}", fastest, fastest / 6)
    return value, rate, acceleration
