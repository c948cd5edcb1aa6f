"""A law that ticks at a fixed rate, and acts once a wingbeat on the means over that beat."""

import math
from collections.abc import Iterable

import casadi as ca
import numpy as np

from twinlift.control.law import Controller, Law
from twinlift.errors import InputError
from twinlift.kernel import Array, Expr, column, evaluate
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import matrix, norm
from twinlift.plant.beat_model import DEMANDS, RIGID, BeatModel, beat_model, without_wind
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.linear import LinearLoop
from twinlift.plant.trim import trimmed
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Frequency, key

_MIN_SAMPLES = 4


class WingbeatController(Controller):
    """The base class of the controllers that act once a wingbeat."""

    rate: Frequency = key("How often the controller samples its sensors", 1000.0)

    def hover_model(self, vehicle: Vehicle) -> BeatModel:
        """Linearise the hover in calm air, facing north. Refuse what cannot be controlled."""
        if vehicle.phase is None:
            raise InputError(f"{self.kind} needs flapping wings or [averaged]", "control.kind")
        model = beat_model(without_wind(vehicle), trimmed(without_wind(vehicle), Flying()))
        if missing := [axis for axis in DEMANDS[:3] if axis not in model.axes]:
            cause = f"no command sets this vehicle's {' or '.join(missing)}"
            raise InputError(f"{cause}. Give it a [gimbal], or stroke commands", "control.kind")
        self.require_samples(model.period)
        return model

    def require_samples(self, beat: float) -> None:
        if self.rate * beat < _MIN_SAMPLES:
            least = math.ceil(_MIN_SAMPLES / beat)
            cause = f"a mean over a wingbeat needs {_MIN_SAMPLES} samples: at least {least} Hz"
            raise InputError(cause, "control.rate")


def heading_matrix(nose: Expr) -> Expr:
    """The rotation from heading axes to world axes, given the nose's north and east."""
    north, east = ca.vertsplit(nose / norm(nose, 1e-6))
    return matrix([[north, -east, 0], [east, north, 0], [0, 0, 1]])


class WingbeatLaw:
    """Write one beat's step with `mean`, `state` and `update`, and then call `finish`.

    These return placeholder symbols, so that the step can be linearised without the ticks. A
    measurement or setpoint that the step uses directly has its value at the end of the beat.
    """

    def __init__(self, law: Law, vehicle: Vehicle, model: BeatModel) -> None:
        self._law, self._vehicle, self._model = law, vehicle, model
        phase = law.measure(vehicle.phase.name())
        before = law.state("beat.phase", phase, unit="rad")
        law.update(before, phase)
        self._ended = phase < before - math.pi
        # Each sample covers the tick before it. The end of a beat splits that tick in two.
        tick = law.state("beat.tick", 0, unit="s")
        law.update(tick, law.period)
        overrun = tick * phase / (phase + math.tau - before)
        self._time_after_end = ca.if_else(self._ended, overrun, 0)
        self._time_before_end = tick - self._time_after_end
        self._elapsed = self._integral("time", 1, (), "")
        self.duration = ca.SX.sym("duration")
        self._means: list[tuple[Expr, Expr, Expr]] = []
        self._states: list[tuple[Expr, Expr]] = []
        self._next: dict[str, Expr] = {}
        self._starts: list[Expr] = []

    def _integral(
        self, name: str, value: Expr, components: Iterable[str], unit: str, carried: Expr = None
    ) -> Expr:
        """Integrate over the beat. After its end, `carried` replaces `value` if it is given."""
        carried = value if carried is None else carried
        stored = self._law.state(f"beat.{name}", 0, components, f"{unit}*s" if unit else "s")
        total = stored + self._time_before_end * value
        self._law.update(stored, ca.if_else(self._ended, self._time_after_end * carried, total))
        return total

    def mean(self, name: str, value: Expr, components: Iterable[str] = (), unit: str = "") -> Expr:
        """The mean over the beat of an expression in measurements and setpoints."""
        symbols = ca.SX.sym(name, value.numel())
        total = self._integral(name, value, components, unit)
        self._means.append((symbols, value, total * (1 / ca.fmax(self._elapsed, 1e-9))))
        return symbols

    def mean_position(self, name: str, position: Expr, components: Iterable[str]) -> Expr:
        """Like `mean`, but relative to the beat's start, to stay precise far from the origin."""
        components = tuple(components)
        origin = self._law.state(f"beat.{name}.first", position, components, "m")
        self._law.update(origin, ca.if_else(self._ended, position, origin))
        total = self._integral(name, position - origin, components, "m", carried=0)
        symbols = ca.SX.sym(name, position.numel())
        self._means.append((symbols, position, origin + total / ca.fmax(self._elapsed, 1e-9)))
        return symbols

    def latched(self, state: Expr) -> Expr:
        """The stored value of a `state`, which can be read at every tick."""
        return next(stored for symbols, stored in self._states if symbols is state)

    def state(self, name: str, start: Expr, components: Iterable[str] = (), unit: str = "") -> Expr:
        """Declare a state, and return its value from the last beat."""
        components = tuple(components)
        stored = self._law.state(name, start, components, unit)
        symbols = column(map(ca.SX.sym, [f"{name}.{c}" for c in components] or [name]))
        self._states.append((symbols, stored))
        self._starts.append(ca.SX(start) + ca.SX.zeros(stored.numel()))
        self.update(symbols, symbols)
        return symbols

    def update(self, state: Expr, value: Expr) -> Expr:
        """Set what the next beat finds in a `state`, and return that value."""
        for old, new in zip(ca.vertsplit(state), ca.vertsplit(ca.SX(value)), strict=True):
            self._next[old.name()] = new
        return value

    def commands(self, name: str, start: Iterable[Expr]) -> Expr:
        """Declare a state for each command."""
        pairs = zip(self._vehicle.commands.items(), start, strict=True)
        return column(self.state(f"{name}.{n}", value, unit=c.unit) for (n, c), value in pairs)

    def finish(self, held: Expr, wanted: Expr, limits: tuple[Expr, Expr], reset: Expr = 0) -> None:
        """Set the `held` commands to `wanted` after each beat. `reset` restarts every state."""
        law = self._law
        self.update(held, wanted)
        unlimited = dict(self._next)
        self._log_saturation(wanted - self.update(held, clamp(wanted, *limits)))
        states, stored = map(column, zip(*self._states, strict=True))
        means, _, found = map(column, zip(*self._means, strict=True))
        placeholders = column([states, means, self.duration])
        values = column([stored, found, self._elapsed])
        step = ca.substitute(column(self._next.values()), placeholders, values)
        after = ca.if_else(reset, column(self._starts), ca.if_else(self._ended, step, stored))
        law.update(stored, after)
        rows = [list(self._next).index(symbol.name()) for symbol in ca.vertsplit(held)]
        law.commands = dict(zip(self._vehicle.commands, ca.vertsplit(after[rows]), strict=True))
        low, high = (ca.vertsplit(ca.SX(end) + ca.SX.zeros(len(rows))) for end in limits)
        law.ranges = dict(zip(law.commands, zip(low, high, strict=True), strict=True))
        unlimited_step = column((self._next | unlimited).values())
        law.linearised = lambda trim: self._linear_loop(unlimited_step, rows, trim)

    def _log_saturation(self, unmet: Expr) -> None:
        """An axis is saturated where the `unmet` commands would have added 1% of its authority."""
        demands, headroom = self._model.allocation[0], self._model.headroom
        shares = demands * headroom / np.abs(demands * headroom).sum(axis=1, keepdims=True)
        shortfall = ca.sparsify(ca.DM(shares), 0.01) @ (unmet * (1 / headroom))
        state = self.state("saturation", 0, self._model.axes)
        self.update(state, (shortfall > 0.01) - (shortfall < -0.01))
        self._law.signal("saturation", "", self.latched(state), self._model.axes)

    def _linear_loop(self, step: Expr, rows: list[int], trim: Equilibrium) -> LinearLoop:
        """The closed loop from beat to beat. The `rows` of the law's `step` are the commands."""
        model = beat_model(self._vehicle, trim)
        A, B, C = model.with_sensors
        F, G, H = self._jacobians(step, rows, model)
        controller = np.hstack([G @ C + H @ np.eye(len(model.A), len(A)), F])
        commands = controller[rows]
        closed = np.vstack([np.hstack([A, np.zeros((len(A), len(F)))]) + B @ commands, controller])
        demands, mixer = model.allocation
        moments = [i for i, axis in enumerate(model.axes) if axis != "lift"]
        injected = np.vstack([B @ mixer[:, moments], np.zeros((len(F), len(moments)))])
        ages = range((len(A) - len(model.A)) // len(C))
        names = [f"mean.{age}.{name}" for age in ages for name in model.means]
        return LinearLoop(
            [*model.states, *names, *(f"law.{name}" for name in self._next)],
            [model.axes[i] for i in moments],
            closed,
            injected,
            demands[moments] @ commands,
            np.zeros((len(moments), len(moments))),
            model.period,
        )

    def _jacobians(self, step: Expr, rows: list[int], model: BeatModel) -> tuple[Array, ...]:
        """Differentiate the step by the law's states, the body's means and the sampled states."""
        law, flying, known = self._law, model.trim.flying, {**model.trim.state, **model.means}
        states, stored = map(column, zip(*self._states, strict=True))
        means, averaged, _ = map(column, zip(*self._means, strict=True))
        given, point = law.steady_point([known.get(name, 0.0) for name in law.measured], flying)
        root, sampled = (
            column(law.measured[n] if n in law.measured else ca.SX.sym(n) for n in names)
            for names in (model.means, model.states[RIGID:])
        )
        readings = evaluate(ca.jacobian(averaged, root), given, point)
        in_trim = evaluate(column([stored, averaged]), given, point).ravel()
        in_trim[rows] = self._vehicle.u.pack(model.trim.commands)
        given = column([given, states, means, self.duration])
        point += [*in_trim, model.period]
        F, G, H = (evaluate(ca.jacobian(step, by), given, point) for by in (states, means, sampled))
        return F, G @ readings, np.pad(H, ((0, 0), (RIGID, 0)))
