"""A block: something that acts at instants, such as a sensor, a controller or a metric."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import Any

import casadi as ca

from twinlift.errors import InputError, suggestion
from twinlift.kernel.curves import piecewise_linear
from twinlift.kernel.struct import Expr, Struct, column, is_symbolic, scalars, symbolic


class Rate(Enum):
    """When a block runs, if it has no frequency of its own."""

    START = auto()
    """Once, before the first step."""
    STEP = auto()
    CONTROL = auto()
    MONITOR = auto()
    """Often enough to follow the motion of the whole vehicle."""
    LOG = auto()
    SLICE = auto()
    """At most a fixed number of times in a flight, however long that is."""
    REQUEST = auto()
    """Only when the caller asks for it."""


@dataclass(frozen=True)
class Signal:
    value: Expr
    unit: str


@dataclass(frozen=True)
class Ending:
    """One way in which a flight can end."""

    outcome: str
    cause: str


@dataclass(frozen=True)
class Event:
    """Something to list in a flight's summary, at each time when `active` becomes true."""

    kind: str
    message: str
    active: Expr
    key: str = ""
    """The scenario key that it is about."""
    lasting: float = 0.0
    """It counts only if it lasts so many seconds."""
    ends: tuple[str, str] | None = None
    """The kind and the message of its end, if that is an event too."""
    at_start: bool = True
    """Whether it is an event if the flight starts with it."""
    times: tuple[Expr, ...] = ()
    """When it begins and ends, if that is known. It is listed then, unless it began sooner."""


class Block:
    """Named inputs, outputs and memory, and one update over symbols.

    All its values are computed from the memory as it was before the update. A block on board uses
    only its own symbols. Any other block may also use those of the vehicle.
    """

    def __init__(self, name: str, rate: float | Rate, available: Mapping[str, str] = {}) -> None:
        """`available` gives the unit of each signal that the block may measure."""
        self.name, self.rate, self.available = name, rate, available
        self.measured, self.setpoints, self.gains = Struct(), Struct(), Struct()
        self.memory, self.draws = Struct(), Struct()
        self.injections, self.timing = Struct(), Struct()
        self.units: dict[str, str] = {}
        """The units of the measurements, the memory and the gains."""
        self.commands: dict[str, Expr] = {}
        self.signals: dict[str, Signal] = {}
        self.estimates: list[str] = []
        self.last_commands: dict[str, float] = {}
        """The commands that it reads back, with their values before the first tick."""
        self.probes: dict[str, Expr] = {}
        self.results: dict[str, Signal] = {}
        """Figures of the whole flight. They are computed from the memory when the flight ends."""
        self.events: list[Event] = []
        self.endings: dict[Ending, Expr] = {}
        """The condition for each ending. If several hold, the last one counts."""
        self.updates: dict[int, tuple[Expr, Expr]] = {}
        self.terms: dict[int, Expr] = {}
        """What `accumulate` adds. Both this and `updates` go by the hash of the symbol."""
        self.reads: dict[str, Expr] = {}
        self.writes: dict[str, Expr] = {}
        self.call: Sequence[str] = ()
        """These three connect a foreign program, as those of a `Stage` do."""
        self.indices: dict[str, Expr] = {}
        """The ports of `reads` that are tables, each with the state that picks its row."""
        self.steady: dict[str, Expr] = {}
        """The memory in a steady flight, which is what analysis works from."""
        self._states: dict[int, tuple[Expr, Expr]] = {}

    def measure(self, name: str, components: Iterable[str] = ()) -> Expr:
        """A signal or a vector of signals, as the sensors and the earlier blocks give it."""
        for entry in entries(name, components):
            self._require(entry)
            self.units[entry] = self.available[entry]
        return _get(self.measured, name, components)

    def _require(self, name: str) -> None:
        if not self.offers(name):
            cause = f"it reads '{name}', which this vehicle lacks."
            raise InputError(f"{cause} {suggestion(name, self.available)}", self.name)

    def offers(self, name: str) -> bool:
        """Whether the vehicle has this signal to measure."""
        return name in self.available

    def last_command(self, name: str, first: float) -> Expr:
        """On board: the command that was sent at the last tick, or `first` before any was."""
        self.last_commands[name] = first
        return _get(self.measured, f"command.{name}", ())

    def wanted(self, name: str, components: Iterable[str] = ()) -> Expr:
        """A setpoint from the mission, or a vector of setpoints."""
        return _get(self.setpoints, name, components)

    def noise(self) -> Expr:
        """A standard normal number, drawn anew at each update from the run's seed."""
        return self.draws.add(f"{self.name}.{len(self.draws)}")

    def gain(self, name: str, value: Any, unit: str = "") -> Expr:
        """A number, vector or matrix that can be changed without compiling again, also on a board.

        The entries of a matrix are the gains `name.ROW.COLUMN`, counted from 0.
        """
        if isinstance(value, ca.DM | ca.SX) and value.numel() > 1:
            rows = [ca.horzsplit(row) for row in ca.vertsplit(value)]
            value = [row[0] for row in rows] if value.is_column() else rows
        if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
            parts = [self.gain(f"{name}.{i}", part, unit) for i, part in enumerate(value)]
            if len({ca.SX(part).shape for part in parts}) > 1 or not ca.SX(parts[0]).is_column():
                raise InputError(f"the gain '{name}' is not a vector or a matrix", self.name)
            return ca.horzcat(*parts).T
        self.units[name] = unit
        if name in self.gains:
            raise InputError(f"the gain '{name}' is declared twice", self.name)
        return value if is_symbolic(value) else self.gains.add(name, float(value))

    def schedule(
        self, name: str, variable: Expr, breakpoints: Iterable[Expr], values: Any, unit: str = ""
    ) -> Expr:
        """A gain for each breakpoint, interpolated linearly in `variable` and held at the ends."""
        points, values = list(breakpoints), list(values)
        rising = all(is_symbolic(b - a) or a < b for a, b in pairwise(points))
        if not (points and rising and len(points) == len(values)):
            cause = f"the schedule '{name}' needs rising breakpoints, and one value for each"
            raise InputError(f"{cause}; it has {len(points)} and {len(values)}", self.name)
        gains = [self.gain(f"{name}.{i}", value, unit) for i, value in enumerate(values)]
        if len({ca.SX(gain).shape for gain in gains}) > 1:
            raise InputError(f"the values of the schedule '{name}' differ in size", self.name)
        knots = [self.gain(f"{name}.at.{i}", at) for i, at in enumerate(points) if len(points) > 1]
        return piecewise_linear(variable, knots, gains)

    @cached_property
    def time(self) -> Expr:
        """The seconds since its first update. Ticks are counted, so rounding does not add up."""
        ticks = self.state("clock.ticks")
        self.update(ticks, ticks + 1)
        return ticks * self.period

    @cached_property
    def period(self) -> Expr:
        """The time from one update to the next, in seconds."""
        return self.timing.add("period")

    @cached_property
    def period_steps(self) -> Expr:
        """The same in steps, which need not be a whole number."""
        return self.timing.add("period_steps", 1.0)

    @cached_property
    def started(self) -> Expr:
        """0 during the first update, and 1 after it."""
        self.steady["started"] = 1
        self.update(flag := self.memory.add("started"), 1)
        return flag

    def state(
        self, name: str, start: Expr = None, components: Iterable[str] = (), unit: str = ""
    ) -> Expr:
        """Memory, as the last update left it. In the first update it is `start`, or else zero.

        Write `start` in terms of the measurements, so that a vehicle in trim stays in trim.
        """
        names, values = entries(name, components), []
        starts = ca.vertsplit(
            ca.densify(self._sized(0 if start is None else start, len(names), name))
        )
        for entry, first in zip(names, starts, strict=True):
            if entry in self.memory:
                raise InputError(f"the state '{entry}' is declared twice", self.name)
            value = symbol = self.memory.add(entry)
            if start is not None:
                value = ca.if_else(self.started, symbol, first)
                self._states[value.element_hash()] = (value, symbol)
                self.update(symbol, value)
            self.steady[entry], self.units[entry] = first, unit
            values.append(value)
        return column(values)

    def update(self, state: Expr, value: Expr) -> Expr:
        """Set what the next update finds in a `state`, and return that value."""
        values = self._sized(value, state.numel(), "an update")
        for old, new in zip(scalars(state), scalars(values), strict=True):
            _, symbol = self._states.get(old.element_hash(), (old, old))
            if not symbol.is_symbolic():
                raise InputError(
                    "`update` takes what `state` returned, and then a value", self.name
                )
            self.updates[symbol.element_hash()] = (symbol, new)
        return value

    def _sized(self, value: Expr, size: int, what: str) -> Expr:
        """A column of this size. One value stands for all."""
        value = column(value) if isinstance(value, list | tuple) else symbolic(value)
        if value.numel() == size and value.is_column():
            return value
        if value.numel() not in (1, size):
            cause = f"{what} has {value.numel()} values where {size} are expected"
            raise InputError(f"{cause}. A vector needs the names of its components", self.name)
        return ca.vec(value) if value.numel() == size else ca.repmat(value, size)

    def accumulate(self, total: Expr, term: Expr) -> Expr:
        """Add to a state that starts at zero, and return it. float32 loses nothing in this sum."""
        self.update(total, total + term)
        self.terms[total.element_hash()] = term
        return total

    def look_up(self, table: str, index: Expr, columns: Iterable[str]) -> Expr:
        """A row of the table that is bound to a port. `index` is a `state` with no `start`."""
        self.reads[table], self.indices[table] = Struct().vector(table, columns), index
        return self.reads[table]

    def signal(self, name: str, unit: str, value: Expr, components: Iterable[str] = ()) -> None:
        """Log a scalar, or a vector as `name.component`."""
        names = entries(name, components)
        for entry, scalar in zip(
            names, ca.vertsplit(self._sized(value, len(names), name)), strict=True
        ):
            self.signals[entry] = Signal(scalar, unit)

    def estimate(self, name: str, value: Expr, components: Iterable[str] = ()) -> None:
        """Let later blocks measure this in place of a signal. It is logged as `estimated.NAME`."""
        for entry, scalar in named(name, components, value):
            self._require(entry)
            self.estimates.append(entry)
            self.signal(f"estimated.{entry}", self.available[entry], scalar)

    def probe(self, axis: str, demand: Expr) -> Expr:
        """Mark the demand at which the loop of one axis is broken to find its margins."""
        self.probes[axis] = demand
        return demand + self.injections.add(axis)

    @property
    def starts(self) -> Expr:
        """The values of `steady`, in the order of the memory."""
        return column(self.steady.get(name, 0) for name in self.memory)

    @property
    def next_memory(self) -> Expr:
        symbols = self.memory.symbols.nonzeros()
        return column(self.updates.get(s.element_hash(), (s, s))[1] for s in symbols)


def entries(name: str, components: Iterable[str]) -> list[str]:
    """The names of a vector's components, or the name of a scalar."""
    return [f"{name}.{component}" for component in components] or [name]


def named(name: str, components: Iterable[str], value: Expr) -> Iterable[tuple[str, Expr]]:
    return zip(entries(name, components), scalars(value), strict=True)


def _get(struct: Struct, name: str, components: Iterable[str]) -> Expr:
    names = entries(name, components)
    return column(struct[entry] if entry in struct else struct.add(entry) for entry in names)
