"""Assemble parts into a vehicle."""

from collections.abc import Callable, Mapping
from functools import cached_property

import casadi as ca
import numpy as np

from twinlift.assembly import Assembly, Part, Phase, Role
from twinlift.assembly.declarations import Load
from twinlift.assembly.electric import sum_powers
from twinlift.assembly.failures import Failures
from twinlift.assembly.part import steps_of
from twinlift.assembly.payloads import Payloads
from twinlift.assembly.phases import Schedule
from twinlift.kernel import Array, Expr, Struct, column, evaluate
from twinlift.kernel.struct import symbolic
from twinlift.mechanics import tree
from twinlift.plant.keeping import Recent
from twinlift.schema import NED, XYZ

Values = Mapping[str, float]


class Vehicle(Assembly):
    """A finished assembly: `x' = derivative(time, x, u, held values)`."""

    def __init__(self, parts: Mapping[str, Part], nominal: Assembly | None = None) -> None:
        super().__init__()
        self.parts, self.nominal = parts, nominal
        in_order = sorted(parts, key=lambda name: parts[name].order)
        self.schedule = Schedule({name: steps_of(parts[name], name, self) for name in in_order})
        for phase in (Phase.STRUCTURE, Phase.FLOW, Phase.LOADS):
            self.schedule.run(phase)
        self.dynamics = tree.solve(
            [*self.links.values()], self.omega_B, self.gravity_B, self.support
        )
        for joint, acceleration in self.dynamics.joint_accelerations.items():
            if joint.free and joint.rate.is_symbolic():
                self.derivative(joint.rate, acceleration)
        self.schedule.run(Phase.OUTPUTS)
        sum_powers(self)
        self._sum_air_loads()
        self.schedule.finish(self.signals)
        self.shared(Failures).check_targets()

        self.x, self.u, self.held = Struct(), Struct(), Struct()
        for name, state in self.states.items():
            self.x.add(name, symbol=state.symbol)
        for name, command in self.commands.items():
            self.u.add(name, symbol=command.symbol)
        for clock in self.clocks:
            self.held.include(clock.memory)
        self.x_dot = ca.densify(column(state.derivative for state in self.states.values()))

    def _sum_air_loads(self) -> None:
        for source, link, matrix in self.added_masses:
            reaction = -(matrix @ self.acceleration(link))
            self.loads.append(Load(source, link, reaction[3:], reaction[:3], from_air=True))
        if air_loads := [load for load in self.loads if load.from_air]:
            wrench = self.wrench(air_loads)
            self.signal("aero.force", "N", self.R_WB @ wrench[:3], NED)
            self.signal("aero.moment", "N*m", wrench[3:], XYZ)

    def named(self, *roles: Role) -> list[str]:
        """The states that have one of these roles."""
        return [name for name, state in self.states.items() if state.role in roles]

    @property
    def place(self) -> list[str]:
        """The states that say where the vehicle is. On a pivot, they say where it is when level."""
        return [f"level.{c}" if self.pivoted else f"position.{c}" for c in NED]

    def ideal(self, expression: Expr) -> Expr:
        """An expression as analysis sees it: at time zero, without noise, sampling or delay."""
        expression = symbolic(expression)
        held = ca.depends_on(expression, column([self.time, self.held.symbols]))
        return ca.substitute(expression, *self._ideals) if held else expression

    @cached_property
    def _ideals(self) -> tuple[Expr, Expr]:
        """The held values and the time, and what analysis takes for them."""
        held = column([self.time, self.held.symbols])
        ideals = ca.densify(column([0, *(clock.starts for clock in self.clocks)]))
        # An ideal may be written in other held values. One pass replaces all that come before it.
        for _ in self.clocks:
            rows, _ = ca.substitute_inplace(ca.vertsplit(held), ca.vertsplit(ideals), [], False)
            if not ca.depends_on(ideals := column(rows), held):
                break
            ideals = ca.substitute(ideals, held, ideals)
        return held, ca.cse(ideals)  # Strips repeat much of a wake's work.

    def function(self, *outputs: Expr) -> ca.Function:
        """Ideal expressions as a function of the state and command vectors."""
        symbols, values = self._ideals
        ideals = ca.substitute([ca.SX(output) for output in outputs], [symbols], [values])
        return ca.Function("vehicle", [self.x.symbols, self.u.symbols], ideals)

    def value(self, expression: Expr, state: Values, commands: Values) -> Array:
        """An ideal expression's value, as a 2-D array."""
        point = np.concatenate([self.x.pack(state), self.u.pack(commands)])
        return evaluate(self.ideal(expression), [self.x.symbols, self.u.symbols], point)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The least and the greatest value of each command."""
        low, high = command_limits(self)
        return np.array([*map(float, low.nonzeros())]), np.array([*map(float, high.nonzeros())])

    @cached_property
    def neutral(self) -> dict[str, float]:
        """Each angle or two-sided command as near zero as it goes; the rest at mid-range."""
        low, high = self.limits
        angle = np.array([command.unit == "rad" for command in self.commands.values()], dtype=bool)
        centred = (low < 0) | (angle & (low == 0))
        return self.u.unpack(np.where(centred, np.clip(0, low, high), (low + high) / 2))

    @property
    def height(self) -> Expr:
        """Above the ground: that of the lowest foot or, with no gear, that of the body."""
        return -self.position_W[2] if self.clearance is None else self.clearance

    def shares(self, commands: Values) -> dict[str, float]:
        """Each command's place in its range, from 0 to 1."""
        low, high = self.limits
        return self.u.unpack((self.u.pack(commands) - low) / (high - low))

    def within_limits(self, commands: Values) -> dict[str, float]:
        """Every command, brought into its range. One that is not given is zero."""
        return self.u.unpack(np.clip(self.u.pack(commands), *self.limits))

    @cached_property
    def starts(self) -> Expr:
        """The state at rest, with every actuator at its command."""
        return column(state.start for state in self.states.values())

    def at_rest(self, commands: Values, base: Values | None = None) -> dict[str, float]:
        """The values of `starts`, with the root placed and moving as `base` says."""
        base = ({} if self.pivoted else {"attitude.w": 1.0}) | dict(base or {})
        return self.x.unpack(self._starts(self.x.pack(base), self.u.pack(commands)).full()) | base

    @cached_property
    def _starts(self) -> ca.Function:
        return self.function(self.starts)

    @cached_property
    def freed(self) -> "Vehicle":
        """The same vehicle off its stand or pivot."""
        return self if self.floating else self.with_parts(lambda part: part.off_stand())

    def with_parts(self, change: Callable[[Part], Part | None]) -> "Vehicle":
        """The vehicle of the changed parts. A part that becomes None is left out."""
        return assemble({name: new for name, old in self.parts.items() if (new := change(old))})

    @cached_property
    def periodic(self) -> bool:
        """Whether its equations change with a phase, so that its equilibrium is an orbit."""
        return self.phase is not None and bool(ca.depends_on(self.x_dot, self.phase))

    @cached_property
    def mass(self) -> float:
        """With every payload, as at the start."""
        rigid = self.with_zero_states(self.ideal(self.inertia().mass))
        return float(rigid + self.shared(Payloads).slung_mass)

    @cached_property
    def gyration(self) -> float:
        """The radius of gyration at rest."""
        return float(self.idle_value(self.inertia().gyration).item())

    def idle_value(self, expression: Expr, base: Values | None = None) -> Array:
        """At rest, with every command as near to zero as it can be."""
        commands = self.within_limits({})
        return self.value(expression, self.at_rest(commands, base), commands)


def command_limits(vehicle: Vehicle) -> tuple[Expr, Expr]:
    """Unlike `vehicle.limits`, these may hold symbols."""
    commands = vehicle.commands.values()
    return column(c.low for c in commands), column(c.high for c in commands)


_assembled: Recent[Vehicle] = Recent(16)


class Parts(dict[str, Part]):
    """The parts of a vehicle, by dotted key. They must not be changed."""

    @cached_property
    def identity(self) -> str:
        return repr([(name, id(type(part)), part) for name, part in self.items()])


def assemble(parts: Mapping[str, Part]) -> Vehicle:
    """The vehicle of these parts. Recent ones are kept, so it must not be changed."""
    known = parts if isinstance(parts, Parts) else Parts(parts)
    return _assembled.get(known.identity, lambda: Vehicle(parts))
