"""The conversion of least energy or time, by direct collocation, solved with IPOPT.

The nodes lie at fixed airspeeds, and the time between them is free. At each node, the vehicle's
own trim equations hold with the path's acceleration in them. The path follows the trapezoidal
rule, and the rotors' speeds and inflows a central difference. The moments that turn the body
and the nacelles are left to the controller, for which each command keeps a reserve.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import casadi as ca
import numpy as np
from scipy.linalg import block_diag

from twinlift.assembly import CommandRole
from twinlift.assembly.electric import Supply
from twinlift.control.cascade.schedule import TrimSchedule
from twinlift.errors import TwinliftError
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.steady import SteadyTrim
from twinlift.plant.trim import trim_problem
from twinlift.studies.power import PowerMeter

Goal = Literal["energy", "time"]

_NODES = 25
_STEP_RATIO = 2.0
"""Of neighbouring steps. With uneven steps, the search could gain from the error of the rule."""
_RESERVE = 0.1
"""The share of each command's range that is left for feedback, at each end."""
_RATE_SHARE = 0.6
"""The share of a servo's speed, and of the pitch loop's limits, that the plan may use."""
_TRAVEL_LAGS = 8.0
"""A command takes at least so many of its time constants to cross its range."""
_MOST_PULL_UP = 0.1
"""In g."""
_SMOOTHING, _PREFERENCE = 2e-3, 2e-2
"""Weights on the commands' rates, and on their distance from the trims. They settle ties."""
_LONGITUDINAL, _LATERAL = [0, 2, 4], [1, 3, 5]
"""Rows of a force and a moment."""
_LATERAL_SHARE = 0.1
"""A mix of commands counts as longitudinal if less than this share of its effect is lateral."""
_BINDS = 1e-3
_OPTIONS = {
    "print_time": False,
    "show_eval_warnings": False,
    "ipopt": {
        "print_level": 0,
        "sb": "yes",
        "max_iter": 300,
        "tol": 1e-5,
        "mu_strategy": "adaptive",
        "acceptable_tol": 1e-2,
        "acceptable_constr_viol_tol": 1e-4,
        "acceptable_obj_change_tol": 1e-5,
        "acceptable_iter": 5,
    },
}


@dataclass(frozen=True)
class Limits:
    """In SI. The last two are the controller's."""

    height_loss: float
    height_gain: float
    stall_margin: float
    power: float
    pitch: float
    acceleration: float
    pitch_rate: float
    pitch_acceleration: float


@dataclass(frozen=True)
class Path:
    """Each array has a value for each node."""

    time: Array
    airspeed: Array
    height: Array
    climb: Array
    pitch: Array
    power: Array
    """It is zero if the vehicle's power is not known."""
    commands: Mapping[str, Array]
    binding: list[str]
    """The limits that it reaches."""


class Collocation:
    def __init__(self, schedule: TrimSchedule, cruise: Equilibrium, limits: Limits) -> None:
        """The vehicle of the `schedule` is in calm air, and `cruise` is its trim at the end."""
        self._schedule, self._limits, self._vehicle = schedule, limits, schedule.airframe.vehicle
        problem = trim_problem(self._vehicle)
        assert isinstance(problem, SteadyTrim)
        self._problem, self._gravity = problem, schedule.airframe.gravity
        self._speed = speed = schedule.airspeed(cruise.flying)
        self._time_scale = speed / (0.3 * self._gravity)
        self._speeds = speed * (1 - np.cos(np.linspace(0, math.pi, _NODES))) / 2
        trims = {v: trim for v, trim in schedule.trims.items() if v < speed} | {speed: cruise}
        known = np.array([problem.unknowns(trims[v]) for v in sorted(trims)])
        self._trimmed = np.array([np.interp(self._speeds, sorted(trims), row) for row in known.T])
        self._commands = slice(2, 2 + len(self._vehicle.u))
        self._directions = self._longitudinal(list(trims.values()))
        self._usage = self._vehicle.shared(Supply).usage
        self._opti, self._named = ca.Opti(), dict[str, list[Expr]]()

    def _longitudinal(self, trims: Sequence[Equilibrium]) -> Array:
        """The ways in which the unknowns may leave their trims, as columns.

        The commands may move only in mixes that give no side force, roll or yaw in any trim, such
        as both tilts together. The controller would not fly ailerons held against the rotors.
        """
        problem, count = self._problem, self._commands.stop
        scales = problem.scale[self._commands] / problem.wrench_scale[:, None]
        effects = np.array([problem.effectiveness(trim) * scales for trim in trims])
        sizes = np.maximum(np.linalg.norm(effects, axis=(0, 1)), 1e-9)
        _, lateral, mixes = np.linalg.svd(np.vstack(list(effects[:, _LATERAL])) / sizes)
        mixes = mixes[np.sum(lateral > _LATERAL_SHARE) :].T / sizes[:, None]
        mixes = np.linalg.qr(mixes)[0].round(6)
        return np.asarray(block_diag([[0], [1]], mixes, np.eye(len(problem.names) - count)))

    def _node(self) -> ca.Function:
        """The residuals of trim, the power and the drives' usage, from unknowns and motion."""
        problem, vehicle = self._problem, self._vehicle
        speed, climb, forward, up = ca.vertsplit(motion := ca.SX.sym("motion", 4))
        position = self._schedule.airframe.hover.flying.position
        condition = column([*position, speed, 0, -climb, 0, forward, 0, -up])
        drives = vehicle.function(PowerMeter(vehicle).expression, column(self._usage.values()))
        parts = [
            problem.residuals[_LONGITUDINAL],
            problem.residuals[6:],
            *drives(problem.x, problem.u),
        ]
        trimmed = ca.SX.sym("trimmed", len(problem.names))
        change = ca.SX.sym("change", self._directions.shape[1])
        z = trimmed + ca.sparsify(ca.DM(self._directions)) @ change
        outputs = ca.substitute(parts, [problem.condition, problem.z], [condition, z])
        return ca.Function("node", [trimmed, change, motion], ca.cse(outputs))

    def _inner(self, first: Array, scale: float = 1.0) -> Expr:
        """Unknowns for the inner nodes, which start at these values. The ends keep theirs."""
        first = np.atleast_2d(first)
        inner = self._opti.variable(len(first), _NODES - 2)
        self._opti.set_initial(inner, first[:, 1:-1] / scale)
        return ca.horzcat(first[:, :1], scale * inner, first[:, -1:])

    def _at_most(self, name: str, value: Expr, limit: Expr, scale: float = 1.0) -> None:
        slack = ca.vec(limit - value) / scale
        self._opti.subject_to(slack >= 0)
        self._named.setdefault(name, []).append(slack)

    def _within(self, name: str, value: Expr, limit: Expr, scale: float = 1.0) -> None:
        self._at_most(name, value, limit, scale)
        self._at_most(name, -value, limit, scale)

    def solve(self, goal: Goal) -> Path:
        opti, gravity, zeros = self._opti, self._gravity, np.zeros(_NODES)
        speeds, first_step = ca.DM(self._speeds).T, self._time_scale / (_NODES - 1)
        steps = first_step * opti.variable(1, _NODES - 1)
        opti.set_initial(steps, 2 * first_step)
        opti.subject_to(opti.bounded(0.05, steps / first_step, 20))
        opti.subject_to(steps[1:] <= _STEP_RATIO * steps[:-1])
        opti.subject_to(steps[:-1] <= _STEP_RATIO * steps[1:])
        change = self._inner(np.zeros((self._directions.shape[1], _NODES)))
        z = self._trimmed + ca.sparsify(ca.DM(self._directions)) @ change
        forward = self._inner(
            np.pad(np.gradient(self._speeds)[1:-1], 1) / (2 * first_step), gravity
        )
        up, pitch_rate = self._inner(zeros, gravity), self._inner(zeros)
        length = _MOST_PULL_UP * gravity * self._time_scale**2 / 16
        climb, height = self._inner(zeros, 0.1 * self._speed), self._inner(zeros, length)
        pitch = z[1, :]

        def integrates(value: Expr, rate: Expr, scale: float) -> None:
            gained = steps * (rate[1:] + rate[:-1]) / 2
            opti.subject_to((ca.diff(value, 1, 1) - gained) / scale == 0)

        integrates(speeds, forward, 0.1 * self._speed)
        integrates(pitch, pitch_rate, 1)
        if not (self._limits.height_loss or self._limits.height_gain):
            opti.subject_to(ca.vec(ca.vertcat(up, climb, height)[:, 1:-1]) == 0)
        else:
            integrates(climb, up, 0.1 * self._speed)
            integrates(height, climb, length)
            self._at_most("height loss", -height[1:-1], self._limits.height_loss, length)
            self._at_most("height gain", height[1:-1], self._limits.height_gain, length)
            self._within("vertical acceleration", up[1:-1] / gravity, _MOST_PULL_UP)

        nodes, motion = self._node().map(_NODES), ca.vertcat(speeds, climb, forward, up)
        imbalance, rates, power, usage = nodes(self._trimmed, change, motion)
        changes = ca.diff(z, 1, 1) / ca.repmat(steps, z.size1(), 1)
        # A one-sided difference would let a rotor give back more energy than it has stored.
        states = z[self._commands.stop :, :]
        spans = ca.repmat(steps[1:] + steps[:-1], states.size1(), 1)
        lagging = (states[:, 2:] - states[:, :-2]) / spans
        opti.subject_to(ca.vec(imbalance[:, 1:-1]) == 0)
        if lagging.numel():
            opti.subject_to(ca.vec(rates[:, 1:-1] - lagging) * first_step == 0)
        for row, name in enumerate(self._usage):
            ends = opti.value(usage[row, [0, _NODES - 1]], opti.initial())
            self._at_most(name, usage[row, 1:-1], max(1 - _RESERVE, *ends))
        hover_power = abs(float(opti.value(power[0], opti.initial()))) or 1.0
        if math.isfinite(self._limits.power):
            self._at_most("power", power[1:-1], self._limits.power, hover_power)
        self._limit_motion(steps, forward, climb, pitch, pitch_rate)
        self._limit_commands(z, changes)

        def integral(rate: Expr) -> Expr:
            return ca.sum2(steps * rate) / self._time_scale

        mean_power = (power[1:] + power[:-1]) / (2 * hover_power)
        own, away = changes[: self._commands.stop, :], (z - self._trimmed)[self._commands, 1:]
        pull_ups = ca.diff(up / gravity, 1, 1) / steps
        roughness = (ca.sum1(own**2) + pull_ups**2) * (self._time_scale / 6) ** 2
        tie_break = _SMOOTHING * roughness + _PREFERENCE * ca.sum1(away**2) / away.size1()
        opti.minimize(integral((mean_power if goal == "energy" else 1) + tie_break))
        value = self._solved()
        unknowns = value(z) * self._problem.scale[:, None]
        return Path(
            np.append(0, np.cumsum(value(steps))),
            self._speeds,
            value(height),
            value(climb),
            unknowns[1],
            value(power),
            dict(zip(self._vehicle.u, unknowns[self._commands], strict=True)),
            [name for name in self._named if self._slack(name, value) < _BINDS],
        )

    def _limit_motion(
        self, steps: Expr, forward: Expr, climb: Expr, pitch: Expr, pitch_rate: Expr
    ) -> None:
        limits, gravity, schedule = self._limits, self._gravity, self._schedule
        self._opti.subject_to(forward[1:-1] / gravity >= 0)
        self._at_most("acceleration", forward[1:-1], limits.acceleration, gravity)
        most_rate = _RATE_SHARE * limits.pitch_rate
        self._within(
            "rate of acceleration", ca.diff(forward, 1, 1), gravity * most_rate * steps, gravity
        )
        # A hover may itself lean further than the limit.
        steepest = np.maximum(limits.pitch, np.abs(self._trimmed[1:2, 1:-1]))
        self._within("pitch", pitch[1:-1], steepest)
        self._within("pitch rate", pitch_rate[1:-1], most_rate)
        change = _RATE_SHARE * limits.pitch_acceleration * steps
        self._within("pitch acceleration", ca.diff(pitch_rate, 1, 1), change)
        # In slower air a wing's load is small, and it lies in the rotors' wakes.
        flying = np.flatnonzero(self._speeds[:-1] > schedule.wing.stall_speed / 2).tolist()
        speeds = self._speeds[None, flying]
        stall = evaluate(schedule.max_alpha(speed := ca.SX.sym("speed")), speed, speeds)
        alpha = pitch[flying] - ca.atan(climb[flying] / speeds)
        self._at_most("stall", alpha, stall - limits.stall_margin)

    def _limit_commands(self, z: Expr, changes: Expr) -> None:
        problem, tilts = self._problem, self._vehicle.commands_with(CommandRole.TILT)
        for row, (name, command) in enumerate(self._vehicle.commands.items(), 2):
            low, high = problem.low[row] + _RESERVE, problem.high[row] - _RESERVE
            if command.role in (CommandRole.THRUST, CommandRole.THROTTLE):
                low = problem.low[row] + _RESERVE / 2
            if not self._directions[row].any():
                continue
            if name in tilts:
                high = self._trimmed[row].max()
                # On the wing, the controller keeps the rotors forward.
                on_wing = np.flatnonzero(self._speeds[:-1] > self._schedule.wing.speed).tolist()
                if on_wing:
                    self._opti.subject_to(changes[row, on_wing] >= -1e-3)
            trimmed = self._trimmed[row : row + 1, 1:-1]
            self._at_most(f"range of {name}", z[row, 1:-1], np.maximum(high, trimmed))
            self._at_most(f"range of {name}", -z[row, 1:-1], -np.minimum(low, trimmed))
            rate = _RATE_SHARE * float(command.max_rate or math.inf) / problem.scale[row]
            rate = min(rate, 1 / (_TRAVEL_LAGS * max(float(command.lag), 0.05)))
            self._within(f"rate of {name}", changes[row, :], rate, rate)
        states = range(self._commands.stop, z.size1())
        for row in (row for row in states if math.isfinite(problem.low[row])):
            self._at_most(problem.names[row], -z[row, 1:-1], -problem.low[row])

    def _slack(self, name: str, value: Expr) -> float:
        return float(np.min(value(ca.vertcat(*self._named[name]))))

    def _solved(self) -> Expr:
        """A function that gives the value of any expression at the solution."""
        self._opti.solver("ipopt", _OPTIONS)
        try:
            return self._opti.solve().value
        except RuntimeError:
            status = self._opti.stats().get("return_status", "")
            if status in ("User_Requested_Stop", "NonIpopt_Exception_Thrown"):
                raise KeyboardInterrupt from None
            tight = [n for n in self._named if self._slack(n, self._opti.debug.value) < _BINDS]
            reached = f" The nearest path reaches the limits on: {', '.join(tight)}." * bool(tight)
            why = status.replace("_", " ").lower()
            raise TwinliftError(
                f"No conversion was found within these limits ({why}).{reached}"
            ) from None
