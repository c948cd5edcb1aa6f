"""Differentiate the results of flights: fly them once, and then run their adjoint backward.

The tape holds one chunk of steps. Each earlier chunk is flown again, from a checkpoint.
"""

import math
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from twinlift.kernel import Array
from twinlift.kernel.block import Rate
from twinlift.kernel.derivatives import BEGIN, END, Adjoint, tape_of
from twinlift.kernel.machine import compiled
from twinlift.kernel.program import ticks
from twinlift.sim.batch import Setpoints
from twinlift.sim.noise import Noise, Seeds
from twinlift.sim.plan import Plan
from twinlift.sim.variants import Variants

TAPE_BYTES = 160_000_000
"""For all threads together."""
_SETPOINTS = ".setpoints"


@dataclass(frozen=True)
class Direction:
    """How the data of a flight change with one key. Whatever is left out does not change."""

    memory: Mapping[str, float] = field(default_factory=dict)
    """Slots before the first step, such as parameters and gains."""
    setpoints: Setpoints | None = None
    tables: Mapping[str, Array] = field(default_factory=dict)


class AdjointLoop:
    """The adjoint of some results of a loop. It holds no state, so threads may share it."""

    def __init__(self, loop: Variants, results: Sequence[str], causes: Sequence[str]) -> None:
        """The `causes` are the slots and ports in which a `Direction` may lie."""
        once = (Rate.START, Rate.REQUEST)
        recurring = {name for name, block in loop.blocks.items() if block.rate not in once}
        figures = {f"result.{name}": loop.results[name].value for name in results}
        self.adjoint = Adjoint(loop.program, loop.starting, recurring, figures, causes)
        self.results, self.taping = loop.memory.indices(figures), copy(loop)
        self.taping.program = self.adjoint.taping

    def compile(self, lanes: int) -> None:
        """Afterwards, flights in so many lanes use no CasADi, and may run on any thread."""
        for program in (self.adjoint.taping, self.adjoint.reverse):
            compiled(program, lanes)


def causes_of(loop: Variants, directions: Sequence[Direction]) -> tuple[str, ...]:
    names = [name for way in directions for name in (*way.memory, *way.tables)]
    if any(way.setpoints for way in directions):
        names += [name + _SETPOINTS for name, block in loop.blocks.items() if block.setpoints]
    return tuple(dict.fromkeys(names))


class TapedFlights:
    """The runs of `Variants.launch`. Call `fly`, and then `derivatives` once."""

    def __init__(
        self, loop: AdjointLoop, plan: Plan, values: Array, seeds: Seeds, lanes: int, threads: int
    ) -> None:
        """`threads` is the number of these that fly at once."""
        self._loop, self._plan = loop, plan
        self._batch = batch = loop.taping.launch(plan, values, seeds, lanes)
        self._first = batch.machine.spread(
            loop.taping.first_memory(plan.timing, plan.memory, values)
        )
        self._reverse = reverse = compiled(loop.adjoint.reverse, batch.machine.layout.lanes)
        stages = [stage for stage in reverse.stages if stage.name in batch.periods]
        self._periods = {stage.name: batch.periods[stage.name] for stage in stages}
        self._owners = {port: s.name for s in stages for port in (*s.reads, *s.writes)}
        per_step = sum(reverse.widths[p] / self._periods[s] for p, s in self._owners.items())
        per_step = batch.memory[:, 0].nbytes * max(per_step, 1)
        self._chunk = min(max(1, int(TAPE_BYTES / threads / per_step)), plan.timing.steps)
        self._ports = {
            port: reverse.blank(port, len(batch.memory), -(-self._chunk // self._periods[stage]))
            for port, stage in self._owners.items()
        }
        self._tapes = {p: self._ports[p] for p, s in self._owners.items() if p == tape_of(s)}
        self._checkpoints: dict[int, tuple[Array, Noise]] = {}

    def fly(self) -> dict[str, Array]:
        """The results of the runs."""
        batch, chunk = self._batch, self._chunk
        # The short chunk comes first, since only the last one need not be flown again.
        for steps in chain(
            batch.chunks(chunk, (batch.timing.steps - 1) % chunk + 1), batch.chunks(chunk)
        ):
            self._checkpoints[batch.steps] = batch.memory.copy(), self._copy(batch.noise)
            batch.advance(steps, self._plan.mission.sample, self._tapes)
        results = batch.results()
        self._ends = results["steps"].astype(int)
        return results

    def _copy(self, noise: Noise) -> Noise:
        return deepcopy(noise, {id(self._batch.machine): self._batch.machine})

    def _fly_again(self, start: int, end: int) -> None:
        batch = self._batch
        batch.memory[:], noise = self._checkpoints[start]
        batch.steps, batch.noise = start, self._copy(noise)
        batch.advance(end - start, self._plan.mission.sample, self._tapes)

    def derivatives(self, weights: Array, directions: Sequence[Direction]) -> Array:
        """By run, row of `weights` and direction: the derivative of that sum of the results."""
        batch, ends, machine = self._batch, self._ends, self._reverse
        slots = batch.memory.shape[1]
        memories = np.zeros((len(weights), len(batch.memory), 2 * slots, *batch.memory.shape[2:]))
        found = np.zeros((batch.runs, len(weights), len(directions)))
        # A run that has ended goes on in its lane, so its adjoint must begin at its own last step.
        edges = sorted({*self._checkpoints, *ends.tolist()})
        for end, begin in zip(edges[:0:-1], edges[-2::-1], strict=True):
            start = max(step for step in self._checkpoints if step <= begin)
            if end != batch.steps:
                self._fly_again(start, end)
            for row, memory in enumerate(memories):
                self._seed(memory, weights[row], ends == end)
                ports = self._run_backward(memory, start, begin, end)
                shares = self._of_streams(ports, directions, begin, end)
                found[ends >= end, row] += shares[ends >= end]

        slopes, names = np.zeros((slots, len(directions))), batch.tick.memory
        for column, direction in enumerate(directions):
            for name in filter(names.__contains__, direction.memory):
                slopes[names.index(name), column] = direction.memory[name]
        used = np.flatnonzero(slopes.any(axis=1))
        for row, memory in enumerate(memories):
            memory[:, :slots] = self._first
            machine.bind(memory, {BEGIN: 1})(0, 1)
            found[:, row] += machine.gather(memory, batch.runs)[:, slots + used] @ slopes[used]
        found[ends == 0] = np.nan
        return found

    def _seed(self, memory: Array, weights: Array, ending: Array) -> None:
        """Begin the adjoints of the runs that end at the batch's present step."""
        if ending.any():
            machine, slots = self._reverse, self._batch.memory.shape[1]
            seeded = np.concatenate([self._batch.memory, np.zeros_like(self._batch.memory)], axis=1)
            seeded[:, 0] = 0
            for slot, weight in zip(self._loop.results, weights, strict=True):
                seeded[:, slots + slot] += weight
            machine.bind(seeded, {END: 1})(0, 1)
            np.copyto(memory, seeded, where=machine.spread(ending[:, None]) != 0)

    def _run_backward(self, memory: Array, start: int, begin: int, end: int) -> dict[str, Array]:
        """Undo the steps from `begin` to `end`, of a tape that starts at step `start`."""
        ports = {}
        for port, stage in self._owners.items():
            first, last = (
                len(ticks(start, step - start, self._periods[stage])) for step in (begin, end)
            )
            ports[port] = self._ports[port][:, first:last]
        due = {
            name: every for name, every in self._periods.items() if ticks(begin, end - begin, every)
        }
        # Counted down from a common multiple of the periods, each stage is due in the same steps.
        first = -(end - 1) % math.lcm(*due.values())
        backward = {port: rows[:, ::-1] for port, rows in ports.items()}
        self._reverse.bind(memory, due, backward)(first, end - begin)
        return ports

    def _of_streams(
        self, ports: Mapping[str, Array], directions: Sequence[Direction], begin: int, end: int
    ) -> Array:
        """For each run and direction, the part that comes through setpoints and tables."""
        batch, found = self._batch, np.zeros((self._batch.runs, len(directions)))
        for port, stage in self._owners.items():
            due = ticks(begin, end - begin, self._periods[stage])
            if port in self._tapes or not due:
                continue
            adjoints = self._reverse.gather(ports[port], batch.runs)
            times = np.arange(due.start, due.stop, due.step) * batch.timing.step
            for column, way in enumerate(directions):
                if port in way.tables:
                    places = np.nan_to_num(adjoints[..., -1]).astype(int)
                    rows = way.tables[port].take(places, axis=0, mode="clip")
                    found[:, column] += np.einsum("rtc,rtc->r", adjoints[..., :-1], rows)
                elif way.setpoints and port.endswith(_SETPOINTS):
                    rows = way.setpoints(times, list(batch.tick.blocks[stage].setpoints))
                    found[:, column] += np.einsum("rtc,tc->r", adjoints, rows)
        return found
