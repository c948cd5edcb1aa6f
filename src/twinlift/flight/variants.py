"""One loop that flies many variants of a scenario, since the keys that differ stay symbols."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import casadi as ca
import numpy as np

from twinlift.flight.loop import Loop
from twinlift.flight.perturbed import displaced
from twinlift.flight.plan import plan_of
from twinlift.flight.scenario import Scenario, may_perturb
from twinlift.flight.start import hover_of
from twinlift.kernel import Array, Expr, Stage, Struct, column
from twinlift.kernel.machine import Machine
from twinlift.mechanics.rotation import clamp
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import deferred_requirements


def perturbed(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """The scenario with these values, of which the controller learns only its own."""
    return scenario.changed({f"perturbed.{k}" if may_perturb(k) else k: values[k] for k in values})


class _Probe(Exception):
    """Stands in for a quantity, and leaves at once with the unit in which it is read."""

    def symbol(self, unit: str) -> Expr:
        raise _Probe(unit)

    def __repr__(self) -> str:
        return "one number"


def unit_of(scenario: Scenario, key: str) -> str:
    """The SI unit of a key. One that does not hold a single quantity raises `InputError`."""
    try:
        plan_of(scenario.changed({key: _Probe()}))
    except _Probe as found:
        return str(found.args[0])
    return ""


def written(value: float, unit: str) -> str | float:
    """An SI value as a scenario takes it, to the last bit."""
    return f"{float(value)!r} {unit}" if unit else float(value)


class Variants:
    """The loop of `perturbed(scenario, values)`, for any values of some keys.

    The keys are those of parts, of `[initial]` or of the controller. Stages may be added to
    `loop.program` before it is compiled. It flies with the periods and setpoints of the scenario's
    own plan; `by_hand` is as for that.
    """

    def __init__(self, scenario: Scenario, keys: Sequence[str], by_hand: bool = False) -> None:
        self.parameters, law = Struct(), plan_of(scenario, by_hand=by_hand).loop.law
        with deferred_requirements() as requirements, scenario.naming_files():
            varied = perturbed(scenario, {key: self.parameters.add(key) for key in keys})
            vehicle = Vehicle(varied.parts)
            if not by_hand and not all(map(may_perturb, keys)):
                law = varied.control.law(scenario.nominal.vehicle, hover_of(scenario.nominal))
            start = displaced(varied, vehicle, scenario.control.closed_loop)
        self.loop = Loop(vehicle, law, parameters=self.parameters)

        ends = [column(getattr(c, end) for c in vehicle.commands.values()) for end in _ENDS]
        commands = clamp(vehicle.u.symbols, *ends)
        start = ca.substitute(start, vehicle.u.symbols, commands)
        tests = [(test, self._naming_keys(test, cause)) for test, cause in requirements]
        tests += self._step_tests(ends if by_hand or scenario.control.closed_loop else [])
        self.causes = ["", *(cause for _, cause in tests)]
        """Why a variant is not valid, by the number that `launch` gives it."""
        fault = ca.SX(0)
        for number, (test, _) in reversed(list(enumerate(tests, 1))):
            fault = ca.if_else(test, fault, number)
        times = (time for scale in vehicle.time_scales for time in (scale.accurate, scale.longest))
        accurate = vehicle.ideal(ca.mmin(column([math.inf, *times])))
        self.loop.program.stages += [
            Stage("start", [(vehicle.x.symbols, start), (vehicle.u.symbols, commands)]),
            Stage("check", writes={"check": ca.densify(column([fault, accurate]))}),
        ]

    def _naming_keys(self, test: Expr, cause: str) -> str:
        keys = [key for key in self.parameters if ca.depends_on(test, self.parameters[key])]
        return f"{', '.join(keys)}: {cause.partition(': ')[2] or cause}"

    def _step_tests(self, extremes: Sequence[Expr]) -> list[tuple[Expr, str]]:
        """That the step is safe at the start, and at rest at each of some commands."""
        vehicle, tests = self.loop.vehicle, []
        for scale in vehicle.time_scales:
            longest = vehicle.ideal(scale.longest)
            resting = ca.substitute(longest, vehicle.x.symbols, vehicle.ideal(vehicle.starts))
            for commands in extremes:
                longest = ca.fmin(longest, ca.substitute(resting, vehicle.u.symbols, commands))
            cause = f"run.step: it is too long for {scale.what} ({scale.key})"
            tests.append((ca.logic_not(self.loop.step > longest * (1 + 1e-9)), cause))
        return tests

    def launch(
        self, machine: Machine, nominal: Mapping[str, float], values: Array
    ) -> tuple[Array, Array, Array]:
        """Start a run for each row of `values`, in SI, from the `memory` of the scenario's plan.

        Returns the memory of all groups; for each run, its place in `causes`, which is zero if it
        is valid; and for each run, the longest step that is accurate at its start.
        """
        slots = machine.slots
        rows = np.tile(
            slots.pack({n: v for n, v in nominal.items() if n in slots}), (len(values), 1)
        )
        rows[:, [slots.index(f"parameter.{key}") for key in self.parameters]] = values
        memory = machine.spread(rows)
        machine.set_up(memory)
        machine.bind(memory, {"start": 1})(0, 1)
        faults, accurate = machine.read(memory, "check", len(values)).T
        return memory, faults.astype(int), accurate


_ENDS = ("low", "high")
