"""A vehicle under construction."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import casadi as ca

from twinlift.assembly.clock import Clock, OutsideLoop
from twinlift.assembly.declarations import (
    Command,
    CommandRole,
    Condition,
    Load,
    Role,
    Shape,
    State,
    TimeScale,
)
from twinlift.assembly.phases import Phase, Schedule
from twinlift.assembly.structure import structural
from twinlift.errors import InputError, capital, suggestion
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block, Event, Rate, Signal, entries, named
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, Direction, Z, cross, vector
from twinlift.mechanics.tree import Dynamics, Support, composite_inertias

MOST_LINKS = 200
_FLOW_RATE = 50.0
"""In Hz: how often a flight samples the wakes. Real air takes about as long to reach a wing."""
T = TypeVar("T")
Field = Callable[[Expr], Expr]
"""The velocity of the air at a point."""
Patch = Sequence[Expr]
"""The middle of a strip of wing, and its span and chord as vectors. A point has none."""
WakeField = Callable[[Expr, Sequence[Expr]], Expr]
"""The velocity at a point. Given a span and a chord too, the one that stands for that patch.

A second column may be that velocity times the chords by which it acts ahead of the middle.
"""


class Assembly:
    """Parts add their equations here, as expressions in time, states, commands and held values."""

    parts: Mapping[str, Any]
    nominal: "Assembly | None"
    """If some keys are symbols: the vehicle that has the scenario's own numbers for them."""
    schedule: Schedule
    dynamics: Dynamics

    # Set by the world, the body and the air. B is the root link's frame.
    gravity: Expr
    density: Expr
    viscosity: Expr
    wind_W: Expr
    """The free stream, of which `turbulence_W` is a part. It is the same everywhere."""
    turbulence_W: Expr = None
    wind_speed: Expr
    gust_speed: Expr
    """The mean wind that the scenario states, and the most that gusts and turbulence add to it."""
    support: Support | None
    position_W: Expr
    velocity_W: Expr
    q_WB: Expr
    R_WB: Expr
    omega_B: Expr

    def __init__(self) -> None:
        self.time, self.steps = ca.SX.sym("time"), ca.SX.sym("steps")
        self.links: dict[str, Link] = {}
        self.states: dict[str, State] = {}
        self.commands: dict[str, Command] = {}
        self.signals: dict[str, Signal] = {}
        self.sensed: dict[str, Expr] = {}
        """What a controller reads for a signal, where a sensor stands between."""
        self.from_estimator: dict[str, Signal] = {}
        """Signals that only an estimator gives, with the values that analysis sees."""
        self.sensor_delays: dict[str, float] = {}
        """For analysis: the seconds by which each of those lags the truth."""
        self.delay_keys: set[str] = set()
        self.clocks: list[Clock] = []
        self.onboard: list[Block] = []
        self.loads: list[Load] = []
        self.shapes: list[Shape] = []
        self.time_scales: list[TimeScale] = []
        self.crashes: dict[str, Condition] = {}
        self.failures: dict[str, Condition] = {}
        """Requirements of the parts, by name. The flight goes on, but it is not a success."""
        self.events: list[Event] = []
        self.notices: dict[str, str] = {}
        self.averages: list[str] = []
        self.figures: dict[str, Signal] = {}
        """Values that the summary takes at the end of a flight. NaN stands for none."""
        self.parked: Expr = None
        """Whether it rests on the ground, if it can."""
        self.clearance: Expr = None
        """The height of the lowest foot above the ground, if it has landing gear."""
        self.phase: Expr = None
        """The phase of the wingbeat, if it has one."""
        self.fixed_wings: list[str] = []
        self.flapping_wings: list[str] = []
        self.added_masses: list[tuple[str, Link, Expr]] = []
        self._sources: list[tuple[str, Field]] = []
        self._last_in_wakes: tuple[Patch, Link, str, Expr] | None = None
        self._final_inertia: RigidInertia | None = None
        self._wakes: list[tuple[str, WakeField, Link]] = []
        self.wake_samples: list[Expr] = []
        """The held values through which the parts feel the wakes."""
        self.wake_results: list[tuple[Expr, Expr]] = []
        """Other held values that follow from the wakes, each with its expression in those."""
        self._shared: dict[type, Any] = {}
        self.beyond_tree: InputError | None = None
        """Why a tree's equations do not describe this vehicle, such as a closed linkage."""

    @property
    def floating(self) -> bool:
        return self.support is None

    @property
    def pivoted(self) -> bool:
        return self.support is not None and self.support.freedoms.size2() > 0

    @property
    def root(self) -> Link:
        return next(iter(self.links.values()))

    def require_tree(self) -> None:
        if error := self.beyond_tree:
            raise InputError(error.cause, error.key, error.file)

    def shared(self, kind: type[T]) -> T:
        """The vehicle's one instance of a class, through which parts reach each other."""
        if kind not in self._shared:
            self._shared[kind] = kind()
        return self._shared[kind]

    def link(self, name: str, key: str) -> Link:
        """The link of an earlier part, which the user named at `key`."""
        if name not in self.links:
            raise InputError(f"no part is named '{name}'. {suggestion(name, self.links)}", key)
        return self.links[name]

    def add_link(self, link: Link) -> Link:
        self.schedule.require("add a link", Phase.STRUCTURE, Phase.LOADS)
        if len(self.links) == MOST_LINKS:
            raise InputError(f"a vehicle is limited to {MOST_LINKS} links", link.name)
        self.links[link.name] = link
        return link

    def states_of(self, name: str, unit: str, role: Role, components: Iterable[str]) -> Expr:
        """A vector of states that start at zero."""
        return column(self.state(entry, unit, role) for entry in entries(name, components))

    def state(
        self, name: str, unit: str, role: Role = Role.FREE, start: Expr = 0.0, scale: Expr = 1.0
    ) -> Expr:
        """A continuous state, logged under its name. It is constant until it has a derivative."""
        symbol = ca.SX.sym(name)
        self.states[name] = State(symbol, unit, role, start, scale)
        if role is not Role.INTEGRAL:
            self.signal(name, unit, symbol)
        return symbol

    def derivative(self, states: Expr, rates: Expr) -> None:
        for symbol, rate in zip(ca.vertsplit(states), ca.vertsplit(ca.SX(rates)), strict=True):
            self.states[symbol.name()].derivative = rate

    def with_zero_states(self, expression: Expr) -> Expr:
        """An expression with every joint at zero and at rest."""
        states = column(state.symbol for state in self.states.values())
        return ca.substitute(expression, states, ca.SX.zeros(states.shape))

    def free_joint(self, name: str, axis: Direction, scale: Expr, sliding: bool = False) -> Joint:
        """A joint that torques move, typically at the rate `scale`. It adds two states."""
        unit = "m" if sliding else "rad"
        position = self.state(name, unit)
        rate = self.state(f"{name}_rate", f"{unit}/s", scale=scale)
        self.derivative(position, rate)
        return Joint(name, axis, position, rate, sliding=sliding)

    def command(
        self, name: str, unit: str, limits: Expr, key: str, role: CommandRole = CommandRole.OTHER
    ) -> Command:
        """An input, whose least and greatest value are set at the scenario's `key`."""
        symbol, (low, high) = ca.SX.sym(f"command.{name}"), limits
        self.commands[name] = Command(name, role, symbol, unit, low, high, key, symbol, symbol)
        return self.commands[name]

    def commands_with(self, *roles: CommandRole) -> list[str]:
        return [name for role in roles for name, c in self.commands.items() if c.role is role]

    @property
    def frequency_command(self) -> Command | None:
        """The command that sets the frequency of the wingbeat, if there is one."""
        return next((c for c in self.commands.values() if c.role is CommandRole.FREQUENCY), None)

    def add_wingbeat(self, rate: Expr) -> None:
        """Declare that the vehicle flaps, and that the phase of its beat grows at this rate."""
        self.phase = self.state("wingbeat.phase", "rad", Role.PHASE)
        self.derivative(self.phase, rate)

    def signal(self, name: str, unit: str, value: Expr, components: Iterable[str] = ()) -> None:
        """Log a scalar, or a vector as `name.component`."""
        for entry, scalar in named(name, components, value):
            self.signals[entry] = Signal(scalar, unit)

    def average(self, name: str, unit: str, share: Expr) -> None:
        """Add to a signal that parts share, whose mean goes in the summary as `mean_NAME`."""
        if name not in self.averages:
            self.averages.append(name)
            self.signal(name, unit, 0)
            self.state(f"integral.{name}", f"{unit}*s", Role.INTEGRAL)
        self.signal(name, unit, self.signals[name].value + share)
        self.states[f"integral.{name}"].derivative = self.signals[name].value

    def figure(self, name: str, unit: str, value: Expr) -> None:
        """Log a signal, and put its last value in the summary."""
        self.signal(name, unit, value)
        self.figures[name] = self.signals[name]

    def notice(self, key: str, message: str, active: Expr, event: str = "") -> None:
        """Have the summary say for how long `active` held. It may also be a kind of `event`."""
        if event:
            self.events.append(Event(event, f"{capital(message)}.", active, key, 0.1))
        self.notices[key] = message
        self.derivative(self.state(f"notice.{key}", "s", Role.INTEGRAL), active)

    def time_scale(self, key: str, what: str, longest: Expr, accurate: Expr = None) -> None:
        """Bound the step by a time constant, or by a period over 2π."""
        accurate = longest / 8 if accurate is None else accurate
        self.time_scales.append(TimeScale(key, what, longest, accurate))

    def clock(self, name: str, rate: float) -> Clock:
        self.clocks.append(Clock(name, rate, self.time, self.steps))
        return self.clocks[-1]

    def block(self, name: str, rate: float | None = None) -> Block:
        """A block that runs on board before the controller, by default at the controller's rate."""
        hertz = Rate.CONTROL if rate is None else structural(rate)
        self.onboard.append(Block(name, hertz, self.measurable))
        return self.onboard[-1]

    @property
    def measurable(self) -> dict[str, str]:
        """The unit of each signal that a block on board may measure."""
        sources = [self.from_estimator, self.signals, *(block.signals for block in self.onboard)]
        return {name: signal.unit for signals in sources for name, signal in signals.items()}

    def readings(self, names: Iterable[str]) -> Expr:
        """Some signals as the sensors give them. One that has no sensor is the true one."""
        names, true = list(names), self.from_estimator | self.signals
        for name in (n for n in names if n not in self.sensed and n not in true):
            cause = f"the controller reads '{name}', which the vehicle as it is flown lacks"
            raise InputError(cause, "perturbed")
        return column(self.sensed[n] if n in self.sensed else true[n].value for n in names)

    def load(
        self,
        source: str,
        link: Link,
        force: Expr = ORIGIN,
        torque: Expr = ORIGIN,
        at: Expr = ORIGIN,
        from_air: bool = True,
    ) -> None:
        """Apply a force at a point of a link, and a torque, all in the link's axes."""
        self.schedule.require("apply a load", Phase.LOADS, Phase.LOADS)
        force, torque = vector(force), vector(torque) + cross(at, force)
        link.apply(force, torque)
        self.loads.append(Load(source, link, force, torque, from_air))

    def add_mass(self, source: str, link: Link, matrix: Expr) -> None:
        """Declare added mass: a 6 x 6 matrix on the link's angular and linear acceleration."""
        self.schedule.require("declare added mass", Phase.LOADS, Phase.LOADS)
        link.fluid_inertia = matrix if link.fluid_inertia is None else link.fluid_inertia + matrix
        self.added_masses.append((source, link, matrix))

    def add_flow(self, source: str, field: Field, link: Link | None = None) -> None:
        """Add to the flow field. Points and velocities are in the link's frame, or the world's."""
        self.schedule.require("add a flow source", Phase.FLOW, Phase.FLOW)
        world = self.R_WB.T, -self.R_WB.T @ self.position_W
        R, origin = (link.R_root, link.point_in_root()) if link else world
        self._sources.append((source, lambda point_B: R @ vector(field(R.T @ (point_B - origin)))))
        commands = column(command.symbol for command in self.commands.values())
        if ca.depends_on(vector(field(ca.SX.sym("point", 3))), commands):
            raise InputError("a flow source may depend on states, but not on commands", source)

    def add_wake(self, source: str, field: WakeField, link: Link) -> None:
        """Add a narrow source, which a flight samples on `flow_clock` and not at every stage."""
        self.schedule.require("add a flow source", Phase.FLOW, Phase.FLOW)
        self._wakes.append((source, field, link))

    def disturbance(
        self, link: Link, point: Expr = ORIGIN, own: str = "", patch: Patch = ()
    ) -> Expr:
        """The velocity that the sources give the air at a point of a link, in the link's axes.

        The source named `own` is left out. By default it is that of the part which asks.
        """
        own = own or self.schedule.part
        wakes = self._in_wakes(link, patch or (point,), own)[:, 0]
        held = column(self._held_flow(part) for part in ca.vertsplit(wakes))
        return self.flow_without_wakes(link, point, own) + held

    def wake_moment(self, link: Link, patch: Patch, normal: Expr) -> Expr:
        """The wakes' flow along a patch's normal, times the chords by which it acts forward."""
        wakes = self._in_wakes(link, patch, self.schedule.part)
        return self._held_flow(ca.dot(normal, wakes[:, 1]))

    def _in_wakes(self, link: Link, patch: Patch, own: str) -> Expr:
        """The sum of the wakes' fields, with both of their columns, in the link's axes."""
        if (last := self._last_in_wakes) and last[0] is patch and last[1:3] == (link, own):
            return last[3]  # A strip asks twice: for its flow, and for its moment.
        (middle, *sides), wakes_B = patch, ca.SX.zeros(3, 2)
        for source, wake, frame in self._wakes:
            if source != own:
                R, place = frame.R_root, link.point_in_root(middle) - frame.point_in_root()
                field = R @ wake(R.T @ place, [R.T @ link.to_root(s) for s in sides])
                wakes_B[:, : field.size2()] += field
        self._last_in_wakes = patch, link, own, link.R_root.T @ wakes_B
        return self._last_in_wakes[3]

    def flow_without_wakes(self, link: Link, point: Expr, own: str) -> Expr:
        """The part of `disturbance` that `add_flow` gave. It carries the wakes along."""
        self.schedule.require("sample the flow field", Phase.LOADS, Phase.OUTPUTS)
        others = (field for source, field in self._sources if source != own)
        return link.R_root.T @ sum((f(link.point_in_root(point)) for f in others), vector(ORIGIN))

    def _held_flow(self, value: Expr) -> Expr:
        if value.is_zero():
            return value
        self.wake_samples.append(self.flow_clock.sampled(f"flow.{len(self.wake_samples)}", value))
        return self.wake_samples[-1]

    @cached_property
    def flow_clock(self) -> Clock:
        return self.clock("flow", min(_FLOW_RATE, self.shared(OutsideLoop).rate))

    def air_twist(self, link: Link) -> tuple[Expr, Expr]:
        """A link's angular velocity, and its origin's velocity through the free stream."""
        return link.twist(self.omega_B, self.R_WB.T @ (self.velocity_W - self.wind_W))

    @contextmanager
    def ignoring_flow(self, sources: Container[str]) -> Iterator[None]:
        """Leave some sources of `add_flow` out of the field, for a part that models them itself."""
        every = self._sources
        self._sources = [source for source in every if source[0] not in sources]
        try:
            yield
        finally:
            self._sources = every

    def free_stream_velocity(self, link: Link, point: Expr = ORIGIN) -> Expr:
        """The velocity of a point of a link through the undisturbed air, in the link's axes."""
        omega, velocity = self.air_twist(link)
        return velocity + cross(omega, point)

    def air_velocity(self, link: Link, point: Expr = ORIGIN, patch: Patch = ()) -> Expr:
        """The velocity of a point of a link through the air that is there, in the link's axes.

        A wake may cover only a part of a `patch`, and then counts for that part.
        """
        return self.free_stream_velocity(link, point) - self.disturbance(link, point, patch=patch)

    @property
    def gravity_B(self) -> Expr:
        return self.R_WB.T @ (self.gravity * vector(Z))

    def acceleration(self, link: Link) -> Expr:
        """A link's angular acceleration, then its origin's acceleration, in the link's axes."""
        self.schedule.require("read an acceleration", Phase.OUTPUTS, Phase.OUTPUTS)
        alpha, proper = self.dynamics.accelerations[link]
        return ca.vertcat(alpha, proper + link.R_root.T @ self.gravity_B)

    def to_world(self, link: Link, direction: Expr) -> Expr:
        return self.R_WB @ link.to_root(direction)

    def velocity_at(self, point_B: Expr) -> Expr:
        """Of a point that is fixed to the root, in world axes."""
        return self.velocity_W + self.R_WB @ cross(self.omega_B, point_B)

    @property
    def command_units(self) -> dict[str, str]:
        return {name: command.unit for name, command in self.commands.items()}

    @property
    def rotors(self) -> set[str]:
        return {shape.name for shape in self.shapes if shape.thrust}

    @property
    def gliding_loads(self) -> list[Load]:
        """The air's loads on all but the rotors."""
        return [load for load in self.loads if load.from_air and load.source not in self.rotors]

    def inertia(self) -> RigidInertia:
        """All the links declared so far, as one rigid body in the root's frame."""
        inertia = self._final_inertia or composite_inertias([*self.links.values()])[self.root]
        if self.schedule.phase is Phase.OUTPUTS:
            self._final_inertia = inertia
        return inertia

    def wrench(self, loads: Iterable[Load]) -> Expr:
        """The total force of some loads and their moment about the centre of mass, in root axes."""
        torque = force = vector(ORIGIN)
        for load in loads:
            torque_B, force_B = load.link.wrench_at_root(load.torque, load.force)
            torque, force = torque + torque_B, force + force_B
        return column([force, torque - cross(self.inertia().center, force)])


def in_flight(vehicle: Assembly) -> Expr:
    """1 in a flight and 0 in analysis: a factor for what trim must not see, such as the ground."""
    name = "idealised"
    clock = next((clock for clock in vehicle.clocks if clock.name == name), None)
    return 1 - (clock.memory[name] if clock else vehicle.clock(name, 1.0).hold(name, 1.0))
