"""Control allocation: share a demanded force and moment among the actuators."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Literal, TypeAlias

import casadi as ca
from pydantic import Field

from twinlift.control.active_set import bounded_least_squares, bounded_minimum, damped_inverse
from twinlift.control.gains import Time, as_gains
from twinlift.control.law import Law
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.tree import solve_symmetric
from twinlift.plant.vehicle import Values, Vehicle, command_limits
from twinlift.schema import Quantity, Table, key

Method: TypeAlias = Literal["bounded", "pseudo-inverse"]
Bounds: TypeAlias = Mapping[str, tuple[Expr, Expr]]
"""Lower and upper limits for the commands that may use only a part of their range."""
_Weight = Annotated[Expr, Quantity(above=0)]

MAX_COMMANDS = 128
_SATURATED_COLUMN_WEIGHT = 0.05
_SATURATION_THRESHOLD = 2e-3
_FEW_COMMANDS = 8
"""Up to this many, one equation for each command costs less than one for each row of the wrench."""


class Allocation(Table):
    """Force errors are divided by the vehicle's weight, and moments also by its gyration radius."""

    attitude_weight: _Weight = key("Weight on an error in the roll or pitch moment", 5.0)
    lift_weight: _Weight = key("Weight on an error in lift, or in forward force in cruise", 1.0)
    heading_weight: _Weight = key("Weight on an error in the yaw moment", 0.3)
    effort_weight: _Weight = key("Weight on an actuator's distance from trim, over its range", 0.04)
    response_time: Time = key(
        "Lag to which slower actuators are compensated; by default a third of the longest", None
    )
    iterations: Annotated[int | None, Field(ge=1, le=100, strict=True)] = key(
        "Most iterations of the bounded allocator per tick; by default 2 plus half the commands",
        None,
    )


@dataclass(frozen=True)
class Demand:
    """The wrench that the actuators should add. Each row is divided by its typical size."""

    error: Expr
    effectiveness: Expr
    """The Jacobian of the wrench with respect to the actuators."""
    weights: Expr
    preferred_commands: Expr
    bounds: Bounds


class Allocator:
    """Weighted least-squares allocation (Härkegård, 2002), or a damped pseudo-inverse.

    It solves for an increment from the measured actuators, and so allows for a servo that lags or
    sticks. The equations are in docs/cascade.md.
    """

    def __init__(
        self,
        law: Law,
        method: Method,
        settings: Allocation,
        vehicle: Vehicle,
        trim: Values,
        slow: Collection[str] = (),
    ) -> None:
        """The loops do not wait for the `slow` actuators, so their lags do not count."""
        commands = vehicle.commands
        if len(commands) > MAX_COMMANDS:
            cause = f"{len(commands)} commands are past the allocator's limit of {MAX_COMMANDS}"
            raise InputError(cause, "control")
        self._law, self._method, self._commands = law, method, commands
        self._low, self._high = command_limits(vehicle)
        self._lag = column(command.lag for command in commands.values())
        fast = [command for name, command in commands.items() if name not in slow]
        dead_time = reduce(ca.fmax, (command.delay for command in fast), 0.0)
        max_lag = reduce(ca.fmax, (command.lag for command in fast), 0.0)
        default = ca.fmin(max_lag, ca.fmax(max_lag / 3, 3 * ca.fmax(law.period, dead_time))) + 1e-9
        weights = dict.fromkeys(name for name in Allocation.model_fields if "weight" in name)
        self.settings = as_gains(law, "allocation", settings, response_time=default, **weights)
        response_time = default if settings.response_time is None else settings.response_time
        self.delay = dead_time + ca.fmin(response_time, max_lag)
        # An actuator that has no state of its own is at its last command.
        self._last_commands = {
            name: law.state(f"sent.{name}", trim[name], unit=command.unit)
            for name, command in commands.items()
            if command.actual is command.symbol
        }
        self.actuators = column(
            self._last_commands[n] if n in self._last_commands else law.measure(c.actual.name())
            for n, c in commands.items()
        )

    def allocate(self, demand: Demand, idle: Expr = 0) -> Expr:
        """Set the law's commands, and return the sign of each row's unmet demand (-1, 0 or +1)."""
        law, span, half_tick = self._law, self._high - self._low, self._law.period / 2
        lead = ca.fmax((self._lag + half_tick) / (self.settings.response_time + half_tick), 1)
        scale = lead * span
        low, high = (limit * (1 / scale) for limit in self._increment_limits(demand.bounds))
        B, effort = demand.effectiveness @ ca.diag(span), self.settings.effort_weight**2
        to_preferred = demand.preferred_commands - self.actuators

        was_active = law.state("allocation.side", 0, self._commands)
        damping = effort * (_SATURATED_COLUMN_WEIGHT**-2 - 1) * ca.fabs(was_active)
        if span.numel() <= _FEW_COMMANDS:
            weighted = ca.diag(demand.weights**2) @ B
            H = B.T @ weighted + effort * ca.SX.eye(span.numel())
            c = weighted.T @ demand.error + (effort / span) * to_preferred
            solve, unbounded = partial(bounded_minimum, H, c), partial(_damped_minimum, H, c)
        else:
            A, b = ca.diag(demand.weights) @ B, demand.weights * demand.error
            solve = partial(bounded_least_squares, A, b, effort, to_preferred / span)
            unbounded = partial(_damped_least_squares, A, b, effort, to_preferred / span)

        if self._method == "bounded":
            iterations = self.settings.iterations or 2 + span.numel() // 2
            increment, active = solve(low, high, was_active, iterations)
            limited = ca.sumsqr(active) > 0
        else:
            step = unbounded(damping)
            increment, unlimited = clamp(step, low, high), self.actuators + scale * step
            active = (unlimited > self._high) - (unlimited < self._low)
            limited = ca.sumsqr(step - increment) + ca.sumsqr(was_active) > 0
        law.update(was_active, active)

        u = clamp(ca.if_else(idle, 0, self.actuators + scale * increment), self._low, self._high)
        law.commands = dict(zip(self._commands, ca.vertsplit(u), strict=True))
        for name, state in self._last_commands.items():
            law.update(state, law.commands[name])
        unmet = demand.error - B @ increment
        direction = (unmet > _SATURATION_THRESHOLD) - (unmet < -_SATURATION_THRESHOLD)
        return ca.logic_and(limited, ca.logic_not(idle)) * direction

    def _increment_limits(self, bounds: Bounds) -> list[Expr]:
        """How far below and above its actuator a command may be, by its range and rate limit."""
        limits, steps = [], []
        for name, c in self._commands.items():
            own = column([c.low, c.high])
            limits.append(clamp(column(bounds[name]), c.low, c.high) if name in bounds else own)
            time = c.lag + self._law.period
            steps.append(c.high - c.low if c.max_rate is None else c.max_rate * time)
        ends, max_step = ca.horzsplit(ca.horzcat(*limits).T), column(steps)
        return [clamp(end - self.actuators, -max_step, max_step) for end in ends]


def _damped_minimum(H: Expr, c: Expr, damping: Expr) -> Expr:
    return solve_symmetric(H + ca.diag(damping), c)


def _damped_least_squares(A: Expr, b: Expr, effort: Expr, x0: Expr, damping: Expr) -> Expr:
    """Minimise |Ax − b|² + effort |x − x0|² + Σ damping x², with no bounds."""
    weights = effort / (effort + damping)
    start = weights * x0
    return start + weights * damped_inverse(A, weights, effort, b - A @ start)
