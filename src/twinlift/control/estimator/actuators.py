"""Where the actuators are, by the nominal model of how they follow their commands."""

import math

import casadi as ca

from twinlift.assembly import Command, CommandRole, Role
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block
from twinlift.kernel.curves import clamp
from twinlift.kernel.delay import delayed, line_length
from twinlift.plant.vehicle import Values, Vehicle

_MOST_SUBSTEPS = 8
_BEATS = CommandRole.FREQUENCY, CommandRole.FREQUENCY_DIFFERENCE


def modelled_actuators(block: Block, vehicle: Vehicle, first: Values, tick: float) -> Expr:
    """Estimate each actuator's state and the wingbeat's phase. Returns the actuators in order."""
    positions = []
    for name, command in vehicle.commands.items():
        sent = _after_delay(block, command, first[name], tick)
        before = now = sent
        state = vehicle.states.get(str(command.actual))
        if command.role in _BEATS and state and state.role is Role.FREE:
            # Its load sets a crank's speed, which the motor's driver therefore has to measure.
            positions.append(sent)
            continue
        if command.actual is not command.symbol:
            before = block.state(f"actuator.{name}", first[name], unit=command.unit)
            now = block.update(before, _followed(block, vehicle, command, sent, before, tick))
            block.estimate(command.actual.name(), now)
        if command is vehicle.frequency_command and vehicle.phase is not None:
            phase = block.state("phase", unit="rad")
            turns = phase / math.tau + block.started * tick * (before + now) / 2
            block.estimate(
                vehicle.phase.name(), block.update(phase, math.tau * (turns - ca.floor(turns)))
            )
        if command.role is CommandRole.FREQUENCY_DIFFERENCE:
            last = block.state("lead", unit="rad")
            lead = last + block.started * tick * math.pi * (before + now) / 2
            lead -= math.tau * ca.floor(lead * (1 / math.tau))
            block.estimate(vehicle.named(Role.PHASE)[1], block.update(last, lead))
        positions.append(now)
    return column(positions)


def _after_delay(block: Block, command: Command, first: float, tick: float) -> Expr:
    line = [clamp(block.last_command(command.name, first), command.low, command.high)]
    ticks = round(float(command.delay) / tick, 6)
    for age in range(line_length(ticks)):
        state = block.state(f"sent.{age}.{command.name}", first, unit=command.unit)
        block.update(state, line[-1])
        line.append(state)
    return delayed(line, ticks)


def _followed(
    block: Block, vehicle: Vehicle, command: Command, sent: Expr, position: Expr, tick: float
) -> Expr:
    """One tick of a first-order lag, or of a second-order servo, within its rate limit."""
    lag, most = float(command.lag), float(command.max_rate or math.inf)
    if not (rate := vehicle.states.get(f"{command.actual.name()}_rate")):
        step = (sent - position) * (-math.expm1(-tick / lag) if lag else 1)
        return position + (clamp(step, -most * tick, most * tick) if command.max_rate else step)
    slope = ca.jacobian(rate.derivative, rate.symbol)
    bandwidth = -vehicle.value(slope, vehicle.at_rest(vehicle.neutral), vehicle.neutral).item()
    substeps = min(math.ceil(tick * bandwidth / 0.7), _MOST_SUBSTEPS)
    speed = before = block.state(f"actuator.{command.name}_rate", unit=f"{command.unit}/s")
    step = tick / substeps
    for _ in range(substeps):
        wanted = (sent - position - step / 2 * speed) * (1 / max(lag, step))
        wanted = clamp(wanted, -most, most) if command.max_rate else wanted
        change = (wanted - speed) * -math.expm1(-bandwidth * step)
        position, speed = position + step * (speed + change / 2), speed + change
    block.update(before, speed)
    return position
