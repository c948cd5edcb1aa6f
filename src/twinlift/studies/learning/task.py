"""A task as blocks: actions come in, and observations, a reward and an ending go out."""

import casadi as ca

from twinlift.assembly import Role
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block, Rate, entries
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import rotation_matrix
from twinlift.schema import NED, XYZ
from twinlift.sim.loop import Loop
from twinlift.sim.plan import Plan

GOAL = [*entries("position", NED), *entries("velocity", NED), "heading"]
"""The setpoints of the mission that a reward may use."""
BOUND = 1000.0
"""The limit on the magnitude of every observation."""


class ActionInput(Block):
    """Reads the port `action`. Actions are scaled by the nominal vehicle, as a policy knows it."""

    def __init__(self, loop: Loop, plan: Plan, residual: float | None) -> None:
        super().__init__("act", Rate.CONTROL)
        vehicle, nominal = loop.vehicle, plan.scenario.vehicle
        self.reads["action"] = asked = ca.SX.sym("action", len(vehicle.u))
        action, (low, high) = clamp(asked, -1, 1), nominal.limits
        start = nominal.u.pack(nominal.within_limits(plan.start.commands))
        if residual is None:
            commands = start + action * ca.if_else(action > 0, high - start, start - low)
        else:
            driven = loop.law.commands
            base = (vehicle.u[n] if n in driven else start[i] for i, n in enumerate(vehicle.u))
            commands = column(base) + action * (residual * (high - low) / 2)
        self.commands = dict(zip(vehicle.u, ca.vertsplit(commands), strict=True))
        for name, command in self.commands.items():
            if (sent := f"last_command.{name}") in loop.law.memory:
                self.update(loop.law.memory[sent], command)  # An estimator models the actuators.
        self.update(self.state("effort"), ca.sumsqr(action) / len(vehicle.u))


class Observation(Block):
    """Writes the observations, the usual reward and the run's ending to the port `seen`."""

    def __init__(self, loop: Loop, plan: Plan) -> None:
        super().__init__("observe", Rate.REQUEST)
        self._loop, heading = loop, self.wanted("heading")
        self._heading = column([ca.cos(heading), ca.sin(heading), 0])
        observations = self._observations(plan)
        self.names = list(observations)
        seen = column(observations.values())
        seen = ca.if_else(seen == seen, clamp(seen, -BOUND, BOUND), ca.SX.zeros(len(self.names)))
        reward = ca.if_else(loop.ending, 0, self._reward())
        self.writes["seen"] = ca.densify(column([seen, reward, loop.ending]))

    def _sensed(self, name: str, components: str | tuple[str, ...] = ()) -> Expr:
        """What a controller would read now, through the sensors and the on-board blocks."""
        loop, law, values = self._loop, self._loop.law, []
        for entry in entries(name, components):
            value = loop.vehicle.readings([entry])
            if entry in law.estimates:
                (value,) = loop.wired(law, [law.signals[f"estimated.{entry}"].value])
                for used in [n for n in law.setpoints if ca.depends_on(value, law.setpoints[n])]:
                    value = ca.substitute(value, law.setpoints[used], self.wanted(used))
            values.append(value)
        return column(values)

    def _observations(self, plan: Plan) -> dict[str, Expr]:
        vehicle, R_WB = self._loop.vehicle, rotation_matrix(self._sensed("attitude", "wxyz"))
        vectors = {
            f"{name}_error": R_WB.T @ (self.wanted(name, NED) - self._sensed(name, NED))
            for name in ("position", "velocity")
        }
        vectors |= {"down": R_WB[2, :].T, "heading": R_WB.T @ self._heading}
        vectors["rate"] = self._sensed("rate", XYZ)
        seen = {f"{name}.{c}": v[i] for name, v in vectors.items() for i, c in enumerate(XYZ)}
        ranges = zip(vehicle.commands.items(), *plan.scenario.vehicle.limits, strict=True)
        for (name, command), low, high in ranges:
            actual: Expr = self._sensed(name) if name in vehicle.sensed else command.actual
            if str(command.actual) in self._loop.law.estimates:
                actual = self._sensed(str(command.actual))
            seen[name] = (2 * actual - low - high) / (high - low)
        for name in vehicle.named(Role.PHASE):
            phase = self._sensed(name)
            seen |= {f"{name}.sin": ca.sin(phase), f"{name}.cos": ca.cos(phase)}
        return seen

    def _reward(self) -> Expr:
        """The default reward. It lies between 0 and 1, so a crash never raises the return."""
        vehicle, effort = self._loop.vehicle, self._loop.blocks["act"].memory["effort"]
        cost = ca.sumsqr(self.wanted("position", NED) - vehicle.position_W)
        cost += 0.1 * ca.sumsqr(self.wanted("velocity", NED) - vehicle.velocity_W)
        cost += 0.1 * ca.sumsqr(vehicle.R_WB[:, 0] - self._heading)
        return 1 / (1 + cost + 0.01 * ca.sumsqr(vehicle.omega_B) + 0.1 * effort)
