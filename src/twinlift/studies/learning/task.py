"""A task as stages of the loop: actions in; observations, reward and ending out."""

import math
from collections.abc import Mapping

import casadi as ca

from twinlift.assembly import Role
from twinlift.assembly.assembly import NED, XYZ
from twinlift.flight.loop import Loop
from twinlift.flight.perturbed import command_limits
from twinlift.flight.plan import Plan
from twinlift.kernel import Expr, Stage, Struct, column
from twinlift.kernel.program import Updates
from twinlift.mechanics.rotation import clamp, rotation_matrix

GOAL = [*(f"{name}.{c}" for name in ("position", "velocity") for c in NED), "heading"]
"""The columns of the port `goal`, which are setpoints of the mission."""
BOUND = 1000.0
"""No observation is larger."""


class Task:
    """Makes a loop's runs independent in time, so that each may be reset by itself.

    `act` reads the port `action`. `observe` reads `goal`, and writes the observations, the usual
    reward and whether the run has ended to the port `seen`. No run ever halts the loop.
    """

    def __init__(self, loop: Loop, plan: Plan, residual: float | None) -> None:
        self._loop, self._plan, program = loop, plan, loop.program
        self._ended = program.memory.add("ended")
        self._effort = program.memory.add("effort")
        program.rewrite("advance", self._without_halting)
        self.clock_periods = {
            clock.name: self._own_time(clock.name) for clock in loop.vehicle.clocks
        }
        program.insert(self._act(residual), after="control")

        goal = Struct()
        for name in GOAL:
            goal.add(name)
        observations = self._observations(goal)
        self.names = list(observations)
        seen = column(observations.values())
        seen = ca.if_else(seen == seen, clamp(seen, -BOUND, BOUND), ca.SX.zeros(len(self.names)))
        row = column([seen, ca.if_else(self._ended, 0, self._reward(goal)), self._ended])
        program.stages.append(
            Stage("observe", (), {"goal": goal.symbols}, {"seen": ca.densify(row)})
        )

    def _without_halting(self, target: Expr, value: Expr) -> Updates:
        if not ca.is_equal(target, self._loop.program.halt):
            return [(target, value)]
        return [(self._ended, ca.if_else(self._ended, self._ended, value))]

    def _own_time(self, clock: str) -> int:
        """Have a clock tick by each run's count, and once only; return how often to offer it."""
        loop, periods = self._loop, self._plan.periods
        following = loop.program.memory.add(f"next.{clock}")
        due = loop.count >= following
        loop.program.rewrite(clock, lambda held, new: [(held, ca.if_else(due, new, held))])
        loop.program.insert(
            Stage(f"{clock}.next", [(following, following + due * periods[clock])]), clock
        )
        return math.gcd(periods[clock], periods["control"])

    def _act(self, residual: float | None) -> Stage:
        """Actions are scaled by the nominal vehicle, which is all that a policy can know."""
        vehicle, nominal = self._loop.vehicle, self._plan.scenario.vehicle
        asked = ca.SX.sym("action", len(vehicle.u))
        action, (low, high) = clamp(asked, -1, 1), nominal.limits
        start = nominal.u.pack(nominal.within_limits(self._plan.start.commands))
        if residual is None:
            commands = start + action * ca.if_else(action > 0, high - start, start - low)
        else:
            driven = self._loop.law.commands
            base = column(
                vehicle.u[n] if n in driven else start[i] for i, n in enumerate(vehicle.u)
            )
            commands = base + action * (residual * (high - low) / 2)
        updates = [
            (vehicle.u.symbols, clamp(commands, *command_limits(vehicle))),
            (self._effort, ca.sumsqr(action) / len(vehicle.u)),
        ]
        return Stage("act", updates, {"action": asked})

    def _observations(self, goal: Struct) -> dict[str, Expr]:
        vehicle, nominal = self._loop.vehicle, self._plan.scenario.vehicle
        sensed = {name: signal.value for name, signal in vehicle.signals.items()} | vehicle.sensed
        R_WB = rotation_matrix(column(sensed[f"attitude.{c}"] for c in "wxyz"))
        vectors = {
            "position_error": R_WB.T @ _error(goal, sensed, "position"),
            "velocity_error": R_WB.T @ _error(goal, sensed, "velocity"),
            "down": R_WB[2, :].T,
            "heading": R_WB.T @ _heading(goal),
            "rate": column(sensed[f"rate.{c}"] for c in XYZ),
        }
        seen = {f"{name}.{c}": v[i] for name, v in vectors.items() for i, c in enumerate(XYZ)}
        for (name, command), low, high in zip(
            vehicle.commands.items(), *nominal.limits, strict=True
        ):
            actual: Expr = vehicle.sensed.get(name, command.actual)
            seen[name] = (2 * actual - low - high) / (high - low)
        for name in vehicle.named(Role.PHASE):
            seen |= {f"{name}.sin": ca.sin(vehicle.x[name]), f"{name}.cos": ca.cos(vehicle.x[name])}
        return seen

    def _reward(self, goal: Struct) -> Expr:
        """At most one, and never negative, so that it never pays to crash."""
        vehicle = self._loop.vehicle
        true = {name: signal.value for name, signal in vehicle.signals.items()}
        cost = ca.sumsqr(_error(goal, true, "position"))
        cost += 0.1 * ca.sumsqr(_error(goal, true, "velocity"))
        cost += 0.1 * ca.sumsqr(vehicle.R_WB[:, 0] - _heading(goal))
        return 1 / (1 + cost + 0.01 * ca.sumsqr(vehicle.omega_B) + 0.1 * self._effort)


def _error(goal: Struct, signals: Mapping[str, Expr], name: str) -> Expr:
    return column(goal[f"{name}.{c}"] - signals[f"{name}.{c}"] for c in NED)


def _heading(goal: Struct) -> Expr:
    return column([ca.cos(goal["heading"]), ca.sin(goal["heading"]), 0])
