"""Find out which keys can stay symbols in a compiled loop."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from zlib import crc32

import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array
from twinlift.kernel.program import SETUP
from twinlift.scenario.perturbations import is_perturbation
from twinlift.scenario.scenario import Scenario
from twinlift.sim.loop import Loop
from twinlift.sim.plan import Plan, plan_of
from twinlift.sim.variants import Variants, unit_of, written

_PERTURBATION = 0.03
"""Moves every state off its trim, where many terms vanish."""


def symbolic_keys(
    scenario: Scenario, samples: Mapping[str, Sequence[float]], kind: type[Variants] = Variants
) -> list[str]:
    """The keys that this `kind` of loop can take, given equally many sample values for each, in SI.

    Python code that needs a number may raise on a symbol, but `float` makes it NaN, and `max` then
    drops that in silence. So the symbolic loop must take the same steps as one built from numbers.
    """
    keys = [key for key in samples if is_perturbation(key) or _is_gain(key)]
    return agreeing(keys, lambda some: _agrees(scenario, {k: samples[k] for k in some}, kind))


def agreeing(keys: list[str], agree: Callable[[list[str]], bool]) -> list[str]:
    """Keys that pass a test together. Each try builds a graph, so refusals are found by halving."""

    def joining(kept: list[str], others: list[str]) -> list[str]:
        if not others or agree([*kept, *others]):
            return [*kept, *others]
        half = len(others) // 2
        return joining(joining(kept, others[:half]), others[half:]) if half else kept

    return joining([], keys)


def _is_gain(key: str) -> bool:
    return key.startswith("control.") and key.split(".")[1] not in ("rate", "commands")


def _agrees(
    scenario: Scenario, samples: Mapping[str, Sequence[float]], kind: type[Variants]
) -> bool:
    nominal = plan_of(scenario)
    try:
        with warnings.catch_warnings(action="ignore"):
            loop = kind(nominal, list(samples))
    except Exception:  # CasADi, NumPy and Python each refuse a symbol in their own way.
        return False
    if any(clock.name not in nominal.timing.periods for clock in loop.vehicle.clocks):
        return False  # A key that is unset brings a clock, for which the step must be chosen anew.
    units, checked = {key: unit_of(scenario, key) for key in samples}, False
    for row in dict.fromkeys(zip(*samples.values(), strict=True)):
        values = dict(zip(samples, row, strict=True))
        try:
            twin = plan_of(
                kind.changed(scenario, {k: written(v, units[k]) for k, v in values.items()})
            )
        except TwinliftError:
            continue
        if twin.law.guidance is not nominal.law.guidance or not all(
            np.array_equal(table, nominal.tables[name]) for name, table in twin.tables.items()
        ):
            return False  # Guidance plans with the law's limits.
        if not np.array_equal(_setpoints(loop, twin), _setpoints(loop, nominal), equal_nan=True):
            return False  # A mission begins at the place and heading that the controller knows.
        if np.isnan(numbers := loop.completed(np.array([row]))[0]).any():
            continue
        parameters = {f"parameter.{k}": v for k, v in zip(loop.parameters, numbers, strict=True)}
        ours = _two_steps(loop, nominal, nominal.memory | parameters)
        theirs = _two_steps(twin.loop, nominal, twin.memory)
        # A number may leave out what a symbol cannot, as calm air leaves out the signal `wind`.
        if not theirs.keys() <= ours.keys() or not all(
            np.allclose(ours[name], theirs[name], 1e-9, 1e-12, equal_nan=True) for name in theirs
        ):
            return False
        checked = True
    return checked


def _setpoints(loop: Loop, plan: Plan) -> Array:
    names = [name for block in loop.blocks.values() for name in block.setpoints]
    return plan.mission.sample(np.linspace(0, plan.scenario.run.duration, 16), sorted(set(names)))


def _two_steps(loop: Loop, plan: Plan, start: Mapping[str, float]) -> dict[str, float]:
    """The states and signals after every stage has run twice, in CasADi's own evaluator."""
    program, slots = loop.program, loop.memory
    memory = slots.pack({n: v for n, v in start.items() if n in slots} | {"step": plan.timing.step})
    once = loop.starting
    program.interpret(memory, [SETUP, *once], {})
    for name in loop.vehicle.x:
        size = _PERTURBATION * (1 + crc32(name.encode()) / 2**32)
        memory[slots.index(name)] += size * (abs(memory[slots.index(name)]) or 1)
    ports = {
        f"{name}.setpoints": plan.mission.sample(np.zeros(1), list(block.setpoints))[0]
        for name, block in loop.blocks.items()
    }
    ports |= plan.tables
    program.interpret(memory, [name for name in loop.blocks if name not in once] * 2, ports)
    state = {name: memory[slots.index(name)] for name in loop.vehicle.x}
    return state | dict(zip(loop.signals, ports["log"], strict=True))
