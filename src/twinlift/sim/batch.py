"""Runs of one tick, side by side in the lanes of native code. A single flight is a batch of one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.machine import Runner, compiled
from twinlift.kernel.program import ticks
from twinlift.sim.noise import Noise, Seeds
from twinlift.sim.tick import FINISH, Tick
from twinlift.sim.timing import Timing

Ports = Mapping[str, Array | int]
Setpoints = Callable[[Array, Sequence[str]], Array]
"""Gives a row for each time, with a column for each name."""

_MOST_DRAWS = 2_000_000
"""In one chunk of steps."""


class Batch:
    """It owns the runs' memory, noise and step count. Threads may each fly a batch of one tick."""

    def __init__(
        self,
        tick: Tick,
        timing: Timing,
        start: Mapping[str, float],
        values: Array | None = None,
        seeds: Seeds = (0,),
        lanes: int | None = 1,
    ) -> None:
        """There is a run for each row of `values`, which are those of the tick's parameters.

        `start` holds the memory that all runs begin with. `lanes=None` suits this processor.
        """
        self.tick, self.timing, self.steps = tick, timing, 0
        self.machine = machine = compiled(tick.program, lanes, tick.precision)
        self.runs = 1 if values is None else len(values)
        self.periods, self.noise = tick.periods(timing), Noise(tick, timing, machine, seeds)
        self.foreign: dict[str, Array | int] = {}
        """The ports of foreign blocks, such as MuJoCo's."""
        self.memory = machine.spread(tick.first_memory(timing, start, values))
        machine.set_up(self.memory)
        if tick.starting:
            self.bind({}, [*tick.starting, FINISH])(0, 1)

    def load(self, tables: Mapping[str, Array]) -> None:
        """Give the blocks the tables that they look rows up in."""
        for port in tables.keys() & self.machine.tables:
            self.foreign[port] = self.machine.table(port, tables[port])

    def __getitem__(self, slot: str) -> Array:
        """A slot of the memory, with a value for each run."""
        return self._values([slot])[0]

    def _values(self, slots: Sequence[str]) -> Array:
        indices, origin = self.tick.memory.indices(slots), self.tick.origin
        values = self.memory[:, indices].astype(float)
        for row, index in enumerate(indices if origin else ()):
            if origin and index in origin.slots:
                values[:, row] += self.memory[:, origin.slots[index]]
        return self.machine.gather(values, self.runs).T

    def __setitem__(self, slot: str, value: float) -> None:
        self.memory[:, self.tick.memory.index(slot)] = value
        self.machine.set_up(self.memory)

    @property
    def ended(self) -> bool:
        """Whether every run has halted."""
        return bool(self.memory[:, self.tick.memory.index("halt")].all())

    def bind(self, ports: Ports, once: Iterable[str] | None = None) -> Runner:
        """Native code that runs each block when it is due, or else just the blocks in `once`.

        A block is left out if it has a port that is not given.
        """
        ports = {**self.foreign, **ports}
        periods = self.periods if once is None else dict.fromkeys(once, 1)
        left_out = {s.name for s in self.machine.stages if not {*s.reads, *s.writes} <= {*ports}}
        return self.machine.bind(self.memory, {**periods, **dict.fromkeys(left_out, 0)}, ports)

    def stepper(self, steps: int, ports: Ports) -> Callable[[], int]:
        """A function that takes so many steps with fresh noise, and says how many it took."""
        noise = self.noise.ports(len(self.memory), steps)
        run = self.bind({**ports, **noise})

        def step() -> int:
            if noise:
                self.noise.fill(noise, self.steps, steps)
            self.steps += (done := run(self.steps, steps))
            return done

        return step

    def advance(self, steps: int, setpoints: Setpoints, ports: Ports | None = None) -> int:
        """Take so many steps, unless every run halts first. Returns how many were taken."""
        streams = {}
        for name, block in self.tick.blocks.items():
            if block.setpoints and name in self.periods:
                due = ticks(self.steps, steps, self.periods[name])
                times = np.arange(due.start, due.stop, due.step) * self.timing.step
                rows = self.tick.port_rows(name, setpoints(times, list(block.setpoints)))
                streams[f"{name}.setpoints"] = self.machine.shared(rows)
        return self.stepper(steps, {**streams, **(ports or {})})()

    def chunks(self, most: int, end: int | None = None) -> Iterator[int]:
        """The steps for each call of `advance`, until the `end` or the last run's halt."""
        most = max(1, min(most, int(_MOST_DRAWS / (self.noise.per_step * self.runs or 1))))
        while (left := (end or self.timing.steps) - self.steps) > 0 and not self.ended:
            yield min(most, left)

    def read(self, block: str, after: Iterable[str] = ()) -> Array:
        """What a block would write now, `after` some others, for each run. Nothing is changed."""
        machine, memory = self.machine, self.memory.copy()
        memory[:, self.tick.memory.index("halt")] = 0
        ports = {name: machine.blank(name, len(memory), 1) for name in machine.widths}
        machine.bind(memory, dict.fromkeys([*after, block], 1), ports)(0, 1)
        return machine.gather(ports[block][:, 0], self.runs)

    def results(self) -> dict[str, Array]:
        """Each run's `ending`, `steps` and the blocks' results, as they were when it ended."""
        self.bind({}, [FINISH])(0, 1)
        names = ["ending", "steps", *self.tick.results]
        return dict(zip(names, self._values([f"result.{name}" for name in names]), strict=True))
