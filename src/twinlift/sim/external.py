"""A controller that runs outside the compiled loop: a Python function, or a board behind one."""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from twinlift.control import Law
from twinlift.control.law import refuse_taken
from twinlift.control.open_loop import read_commands
from twinlift.errors import TwinliftError, suggestion
from twinlift.kernel import Array, Struct, column
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.mission import SETPOINTS

Function = Callable[[dict[str, float], dict[str, float]], Mapping[str, Any]]
"""Takes the measurements, with `time`, and the setpoints. Gives commands; the others hold.

It may also give values to log, as `signal.NAME`. Its attribute `signals` maps each NAME to a unit.
"""


@dataclass(frozen=True)
class External:
    """The native loop calls `function` once each control period, in place of the scenario's law.

    If it raises, the flight ends as interrupted and keeps its log. The cause is the message of a
    `TwinliftError`, or the traceback of any other exception.
    """

    function: Function
    measured: Sequence[str] | None = None
    """The signals that it reads, through their sensors; by default, all."""
    setpoints: Sequence[str] = tuple(SETPOINTS)
    signals: Mapping[str, str] | None = None
    """Names and units of more values to log, which it returns as `signal.NAME`.

    By default the setpoints are logged, as `wanted.NAME`.
    """
    complete: bool = False
    """Whether it also runs the vehicle's on-board blocks, as the exported C does."""
    calls_per_chunk: ClassVar[int] = 50
    """A flight can be stopped or saved only between chunks."""

    def law(self, vehicle: Vehicle, period: float) -> "Relay":
        measured = tuple(vehicle.measurable if self.measured is None else self.measured)
        own = getattr(self.function, "signals", {}) if self.signals is None else self.signals
        setpoints, logs_wanted = tuple(self.setpoints), self.signals is None
        return _relay(
            vehicle, period, measured, setpoints, (*own.items(),), logs_wanted, self.complete
        )

    def callback(
        self, law: Law, vehicle: Vehicle, commands: Mapping[str, float], stop: Callable[[], None]
    ) -> "ControllerCallback":
        assert isinstance(law, Relay)
        return ControllerCallback(self.function, law, vehicle, commands, stop)


class Relay(Law):
    """Asks a question at each tick, and takes the commands from the port `answer`."""

    def __init__(
        self,
        vehicle: Vehicle,
        period: float,
        measured: Sequence[str],
        wanted: Sequence[str],
        signals: Sequence[tuple[str, str]],
        logs_wanted: bool,
        complete: bool,
    ) -> None:
        super().__init__(vehicle, period)
        self.complete, self.answers = complete, Struct()
        inputs = [*map(self.measure, measured), *map(self.wanted, wanted)]
        self.question = column([vehicle.time, *inputs])
        for name in filter(SETPOINTS.get, wanted if logs_wanted else ()):
            self.signal(f"wanted.{name}", SETPOINTS[name], self.wanted(name))
        self.commands = {name: self.answers.add(name) for name in vehicle.commands}
        refuse_taken(dict(signals), vehicle, "controller")
        for name, unit in signals:
            self.signal(name, unit, self.answers.add(f"signal.{name}"))
        self.reads["answer"] = self.answers.symbols


_relay = lru_cache(maxsize=16)(Relay)


class _Named(dict[str, float]):
    def __missing__(self, name: str) -> float:
        raise _NoSuchName(
            f"The controller reads '{name}', which it is not given. {suggestion(name, self)}"
        )


class _NoSuchName(TwinliftError, KeyError):
    __str__ = TwinliftError.__str__


class _Watched(_Named):
    read: set[str]

    def __getitem__(self, name: str) -> float:
        self.read.add(name)
        return super().__getitem__(name)


def callback_ports(
    tick: Callable[[], None], question: Array, answer: Array
) -> tuple[object, dict[str, Array | int]]:
    """A native function that calls `tick`, and the loop's ports. Keep it while they are in use."""
    callback = ctypes.CFUNCTYPE(None)(tick)
    address = ctypes.cast(callback, ctypes.c_void_p).value or 0
    return callback, {"question": question, "answer": answer, "controller": address}


class ControllerCallback:
    """One flight's calls to an external controller."""

    def __init__(
        self,
        function: Function,
        law: Relay,
        vehicle: Vehicle,
        commands: Mapping[str, float],
        stop: Callable[[], None],
    ) -> None:
        self._function, self._vehicle, self._stop = function, vehicle, stop
        self._measured, self._wanted = ["time", *law.measured], list(law.setpoints)
        self._question = np.empty(len(self._measured) + len(self._wanted))
        self._answer = law.answers.pack(commands)
        self._signals = {n: law.answers.index(n) for n in law.answers if n not in law.commands}
        self.read: set[str] = set()
        """The measurements that the function has looked up by name."""
        self.error: BaseException | None = None
        self._callback, self.ports = callback_ports(self._ask, self._question, self._answer)

    def _ask(self) -> None:
        values = self._question.tolist()
        measured = _Watched(zip(self._measured, values, strict=False))
        measured.read = self.read
        wanted = _Named(zip(self._wanted, values[len(measured) :], strict=True))
        try:
            if (given := self._function(measured, wanted)) is None:
                raise TwinliftError("The controller returned None, and not a dict of commands.")
            answer = dict(given)
            for name in self._signals.keys() & answer.keys():
                self._answer[self._signals[name]] = answer.pop(name)
            for name in (name for name in answer if name.startswith("signal.")):
                remedy = f"Set its attribute signals = {{{name.removeprefix('signal.')!r}: UNIT}}"
                raise TwinliftError(
                    f"The controller logs '{name}', which it did not declare. {remedy}."
                )
            set_commands(self._answer, answer, self._vehicle)
        except BaseException as error:  # Nothing can be raised through native code.
            self.error = error
            self._stop()


def set_commands(row: Array, commands: Mapping[str, Any], vehicle: Vehicle) -> None:
    """Write commands, given as SI numbers or as quantities, into the vehicle's order."""
    for name, value in commands.items():
        if name not in vehicle.commands or isinstance(value, str) or not math.isfinite(value):
            value = read_commands({name: value}, vehicle, "")[name]
        row[vehicle.u.index(name)] = value
