"""A controller is a table of settings that writes a discrete-time control law."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, ClassVar

import casadi as ca
import numpy as np

from twinlift.assembly.slips import naming_slips
from twinlift.control.envelope import Envelope
from twinlift.control.setpoints import SETPOINTS, position_setpoints
from twinlift.errors import InputError, suggestion
from twinlift.kernel import Expr, column, evaluate
from twinlift.kernel.block import Block, Rate
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.linear import LinearLoop
from twinlift.plant.trim import equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Frequency, Registry, Table, key


class Law(Block):
    """One tick of a controller: new memory and commands, from measurements and setpoints.

    It holds no symbol of the vehicle's, so it can fly a different vehicle, or run on a board.
    """

    def __init__(self, vehicle: Vehicle, period: float) -> None:
        super().__init__("control", Rate.CONTROL, vehicle.measurable)
        self.period = period
        self.update(self.started, 1)  # The state of the exported C must never be empty.
        self.complete = False
        """Whether it needs none of the vehicle's own on-board blocks before it."""
        self.estimator: Block | None = None
        """What runs first on board. Analysis leaves it out, and sees an ideal estimator."""
        self.guidance: Block | None = None
        """What gives this law its setpoints on board. Analysis leaves it out too."""
        self.question: Expr = None
        """What a foreign controller is told at each tick."""
        self.linearised: Callable[[Equilibrium], LinearLoop] | None = None
        """For a law that acts once a beat: its closed loop from beat to beat, about a trim."""
        self.ranges: dict[str, tuple[Expr, Expr]] = {}
        """For such a law: the limits that it puts on each command, which may be in its gains."""
        self.envelope = Envelope()
        self.chosen: dict[str, float] = {}
        """What its design took for keys that are left out and are not gains, in SI."""
        self.designed_with: set[str] = set()
        """The gains whose values have been read as numbers."""

    def at_own_gains(self, expression: Expr) -> float:
        """The value of an expression that is written in the law's gains."""
        self.designed_with |= {symbol.name() for symbol in ca.symvar(ca.SX(expression))}
        return float(evaluate(ca.SX(expression), self.gains.symbols, self.gains.pack({})).item())

    def steady_point(self, measured: Iterable[float], flying: Flying) -> tuple[Expr, list[float]]:
        """All its symbols, and their values as it starts a straight flight on these readings."""
        inputs = (self.measured, self.setpoints, self.gains, self.injections, self.memory)
        symbols, wanted = column(struct.symbols for struct in inputs), position_setpoints(flying)
        point = [*measured, *(wanted.get(name, 0.0) for name in self.setpoints)]
        point += [*self.gains.pack(), *self.injections.pack()]
        starts = evaluate(self.starts, symbols, [*point, *self.memory.pack()])
        return symbols, [*point, *starts.ravel()]

    @property
    def designed(self) -> dict[str, float]:
        """The value of each gain, and of each other key that its design chose."""
        return self.chosen | self.gains.defaults

    def check(self, vehicle: Vehicle) -> None:
        """Refuse a finished law that has one of the common slips."""
        wanted = [*SETPOINTS, *(f"command.{name}" for name in vehicle.commands)]
        for verb, noun, names, known in (
            ("sets", "command of this vehicle", self.commands, vehicle.commands),
            ("reads", "setpoint", self.setpoints, wanted),
        ):
            for name in (name for name in names if name not in known):
                cause = f"it {verb} '{name}', which is no {noun}. {suggestion(name, known)}"
                raise InputError(cause, "control")
        for name, value in self.commands.items():
            if (
                not isinstance(value, Real | ca.SX | ca.DM | np.ndarray)
                or ca.SX(value).numel() != 1
            ):
                raise InputError(f"the command '{name}' must be one value, in SI", "control")
        refuse_taken(self.signals, vehicle, "control")
        inputs = (self.memory, self.measured, self.setpoints, self.gains, self.injections)
        own = column([*(s.symbols for s in (*inputs, self.draws)), *self.reads.values()])
        function = ca.Function("law", [own], [*self.outputs.values()], {"allow_free": True})
        keys = {
            s.name()
            for s in column([vehicle.x.symbols, vehicle.u.symbols, vehicle.time]).nonzeros()
        }
        for name in (name for name in function.get_free() if name in keys):
            way = "law.time" if name == "time" else "law.measure"
            raise InputError(f"it uses the vehicle's own symbol '{name}'. Use {way}", "control")

    @property
    def outputs(self) -> dict[str, Expr]:
        """The next `memory`, `commands`, `signals` and `probes`, each as a column."""
        return {
            "memory": self.next_memory,
            "commands": column(self.commands.values()),
            "signals": column(signal.value for signal in self.signals.values()),
            "probes": column(self.probes.values()),
        }

    def flown(self, vehicle: Vehicle) -> list[Expr]:
        """The next memory, the commands within their ranges, and the signals, with no injection."""
        commands = column(vehicle.commands[n].limited(value) for n, value in self.commands.items())
        outputs = [self.next_memory, commands, self.outputs["signals"]]
        return ca.substitute(outputs, [self.injections.symbols], [0 * self.injections.symbols])


class Controller(Table):
    """The `[control]` table. A subclass is known by the default of its `kind`."""

    closed_loop: ClassVar[bool] = True
    less_gain: ClassVar[str] = (
        "Lower its gains, raise control.rate or the gyro filter, or use faster actuators."
    )
    more_gain: ClassVar[str] = (
        "Raise its gain on the rate, or lower the gains of its integrator and outer loops."
    )
    """These two are the advice of `check` for a loop that has too much gain, or too little."""

    kind: str
    rate: Frequency = key("How often the controller runs", 100.0)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str):
            CONTROLLERS.add(kind, cls)

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        """Write the law for the nominal vehicle, which starts where `hover` says.

        A vehicle on a stand or pivot is given as if it were free.
        A command that the law does not set holds its starting value.
        """
        raise NotImplementedError

    def trim(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        """Return the trim in which this controller holds the vehicle in this flight."""
        return equilibrium(vehicle, flying)

    def trim_facing(self, vehicle: Vehicle, flying: Flying) -> Equilibrium:
        """The same, where the controller may not choose another heading."""
        return self.trim(vehicle, flying)

    def law(self, vehicle: Vehicle, hover: Flying) -> Law:
        law = Law(vehicle, 1 / self.rate)
        with naming_slips("control"):
            self.design(law, vehicle.freed if self.closed_loop else vehicle, hover)
        if self.closed_loop:
            law.check(vehicle)
        return law


CONTROLLERS: Registry[Controller] = Registry("twinlift.control")


def refuse_taken(signals: Iterable[str], vehicle: Vehicle, key: str) -> None:
    """A controller may not log under a name that the vehicle uses."""
    for name in signals:
        if name in vehicle.signals or name == "time":
            raise InputError(f"it logs '{name}', which is a signal of the vehicle", key)
