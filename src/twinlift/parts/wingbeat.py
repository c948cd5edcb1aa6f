"""The beat that flapping wings share.

Two sides that beat apart are described by their mean and their difference. The left side's phase
is `wingbeat.phase + wingbeat.lead`, and the right side's is `wingbeat.phase - wingbeat.lead`. Both
states have the role of a phase. With no difference the lead stays as it is, so a trim is periodic.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Command, CommandRole, Order, Part, Role, Steps
from twinlift.assembly.actuators import first_order
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.parts.crank import SIDES, CrankMotor, Turning
from twinlift.schema import Duration, Frequency, Pair, Range, key


@dataclass
class _Apart:
    """How the left side differs from the right."""

    lead: Expr = 0.0
    """Half the difference of their phases."""
    frequency: Expr = 0.0
    frequency_rate: Expr = 0.0


class Wingbeat(Part):
    """The frequency of the wings, which lags its command, and the phase that it drives."""

    table, order = "wingbeat", Order.SUPPLIES

    range: Annotated[Pair, Range("Hz", at_least=0)] = key("Range of the frequency command")
    time_constant: Duration = key("Time constant of the frequency", 0.02)
    difference: Frequency | None = key(
        "Gives each side its own drive: the most by which their frequencies may differ", None
    )
    motor: CrankMotor | None = key("The motor, or that of each side; by default it is ideal", None)

    def check_among(self, parts: Mapping[str, Part], engine: str) -> None:
        if self.difference is not None and not any(name.startswith("wings.") for name in parts):
            cause = "only wings in [wings.NAME] tables can beat at different frequencies"
            raise InputError(cause, "wingbeat.difference")

    def build(self, name: str, vehicle: Assembly) -> Steps:
        commands, apart = self._commands(name, vehicle), vehicle.shared(_Apart)
        lagged = [self._lagged(command, vehicle) for command in commands]
        for command in commands if self.motor else ():
            span = command.high - command.low
            own = f"{command.name}_under_load"
            command.actual = vehicle.state(own, "Hz", Role.FREE, command.target, span)
            vehicle.signal(command.name, "Hz", command.actual)
        vehicle.add_wingbeat(math.tau * commands[0].actual)
        beat = [Turning("phase", vehicle.phase, commands[0].actual, math.tau, lagged[0])]
        if self.difference is not None:
            apart.lead = vehicle.state(f"{name}.lead", "rad", Role.PHASE)
            apart.frequency = commands[1].actual
            apart.frequency_rate = vehicle.states[apart.frequency.name()].derivative
            vehicle.derivative(apart.lead, math.pi * apart.frequency)
            beat.append(Turning("lead", apart.lead, apart.frequency, math.pi, lagged[1]))
            for side, sign in SIDES.items():
                rate = Beat.of(vehicle, name, side=sign).rate
                vehicle.signal(f"{name}.{side}.frequency", "Hz", rate / math.tau)
        if self.motor:
            yield from self.motor.drive(name, beat, math.tau * self.range[1], vehicle)

    def _commands(self, name: str, vehicle: Assembly) -> list[Command]:
        role = CommandRole.FREQUENCY
        mean = vehicle.command(f"{name}.frequency", "Hz", self.range, f"{name}.range", role)
        if self.difference is None:
            return [mean]
        at, limits = f"{name}.difference", (-self.difference, self.difference)
        apart = vehicle.command(at, "Hz", limits, at, CommandRole.FREQUENCY_DIFFERENCE)
        # Neither side can beat faster than the top of the range, or backward.
        left, right = (clamp(mean.symbol + s * apart.symbol, 0, mean.high) for s in (0.5, -0.5))
        mean.target, apart.target = (left + right) / 2, left - right
        return [mean, apart]

    def _lagged(self, command: Command, vehicle: Assembly) -> Expr:
        """The state that follows a command. It sets the voltage of a motor."""
        at, suffix = f"{self.table}.time_constant", "_without_load" if self.motor else ""
        return first_order(vehicle, command, self.time_constant, at, command.target, suffix)[0]


@dataclass(frozen=True)
class Beat:
    """The wingbeat as a wing needs it. Its rates are in rad/s."""

    phase: Expr
    rate: Expr
    acceleration: Expr
    max_rate: Expr
    known: bool = True
    """False if the rates are only a scale, as in a loop that the user runs."""
    side: Expr = 0.0
    """-1 for a wing on the left, and 1 for one on the right."""

    @staticmethod
    def of(vehicle: Assembly, user: str, lead: Expr = 0.0, side: Expr = 0.0) -> "Beat":
        """The beat for the part named `user`, whose phase is ahead by `lead`.

        Without a `side`, it is the mean of the two sides.
        """
        if not (command := vehicle.frequency_command):
            raise InputError("this needs a [wingbeat] table, with the frequency's range", user)
        # A crank's acceleration is not known yet, and is zero here. The tree adds its effect.
        apart, change = vehicle.shared(_Apart), vehicle.states[command.actual.name()].derivative
        rate = command.actual - side * apart.frequency / 2
        change = change - side * apart.frequency_rate / 2
        phase = vehicle.phase + lead - side * apart.lead
        return Beat(phase, math.tau * rate, math.tau * change, math.tau * command.high, side=side)

    @property
    def reference_rate(self) -> Expr:
        """The rate, with a floor so that stops stay stiff and steps short when the beat stops."""
        return ca.fmax(self.rate, self.max_rate / 10)
