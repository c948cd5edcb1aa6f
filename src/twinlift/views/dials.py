"""What the user of a live flight can set: the wind, and the commands of a vehicle on open loop."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from twinlift.parts.air import WIND
from twinlift.parts.wing.stroke import Motor, Sine
from twinlift.scenario.scenario import Scenario
from twinlift.sim.records.loading import read_scenario
from twinlift.sim.variants import written
from twinlift.units import display, round_number
from twinlift.views.instruments import Values
from twinlift.views.live_run import LiveRun

DIRECTIONS = ("forward", "up", "right", "turn")
_STRONGEST_WIND = 50.0
_LARGEST = 1e5
"""It bounds the dial of a command that has no range."""


@dataclass(frozen=True)
class Dial:
    """A value that the user can set, in SI. `low` and `high` are the ends of its slider."""

    group: str
    label: str
    unit: str
    low: float
    high: float
    step: float
    """Of one nudge."""
    follows: bool = False
    """Whether the ends of the slider are relative to the value."""


def limited(value: float, low: float, high: float, unit: str, why: str) -> tuple[float, str]:
    """The value within its limits, and what to tell the user if that changed it."""
    within = min(max(value, low), high)
    if math.isclose(within, value, rel_tol=1e-9):
        return within, ""
    return within, f"{display(value, unit)} was limited to {display(within, unit, 3)}: {why}."


class Controls:
    """The wind, which every flight has. A subclass adds what suits its vehicle."""

    def __init__(self, run: LiveRun, size: float) -> None:
        self.run, gale = run, round_number(7 * math.sqrt(size))
        self.dials = {
            name: Dial("Wind", f"Toward {name.rpartition('.')[2]}", "m/s", -gale, gale, gale / 10)
            for name in WIND
        }
        self.actions: dict[str, Callable[[], None]] = {}
        """By the label of their buttons."""
        self._pushed: Mapping[str, str] = {}
        self.keys: dict[str, str] = {}
        """What each direction of `push` does, in words."""

    def values(self, now: Values) -> dict[str, float]:
        """What is being flown, for each dial."""
        return {name: now[name] for name in WIND}

    def set(self, name: str, value: float) -> str:
        """Returns a remark if the value was limited. A refusal is an `InputError`."""
        if name not in WIND:
            return self._set(name, value)
        value, remark = limited(
            value, -_STRONGEST_WIND, _STRONGEST_WIND, "m/s", "the strongest wind"
        )
        self.run.set_wind(name, value)
        return remark

    def _set(self, name: str, value: float) -> str:
        raise NotImplementedError

    def nudge(self, name: str, steps: float) -> str:
        return self.set(name, self.values(self.run.now())[name] + steps * self.dials[name].step)

    def push(self, direction: str, steps: float) -> str:
        """A key was pressed, for one of the directions in `keys`."""
        return self.nudge(self._pushed[direction], steps)

    def _bind(self, dials: Mapping[str, str]) -> None:
        """Have the keys of each direction nudge a dial."""
        self._pushed = dials
        self.keys = {direction: self.dials[name].label for direction, name in dials.items()}

    def watch(self) -> None:
        """Called as the flight goes on."""

    def _add(self, dials: Mapping[str, Dial]) -> None:
        self.dials = {**dials, **self.dials}


class OpenLoopControls(Controls):
    """A dial for each command, and one for the amplitudes of all wings together."""

    def __init__(self, run: LiveRun, size: float) -> None:
        super().__init__(run, size)
        vehicle = run.plan.scenario.vehicle
        self._commands = {f"command.{name}": [name] for name in vehicle.commands}
        amplitudes = [c for c in vehicle.commands.values() if c.range_key.endswith(".amplitude")]
        if len(amplitudes) > 1 and len({command.unit for command in amplitudes}) == 1:
            self._commands = {"amplitude": [c.name for c in amplitudes], **self._commands}
        dials = {}
        for name, (first, *others) in self._commands.items():
            command = vehicle.commands[first]
            low, high = max(float(command.low), -_LARGEST), min(float(command.high), _LARGEST)
            degree = math.radians(1) if command.unit == "rad" else 1
            step = degree * round_number((high - low or 1) / degree / 40)
            label = "Amplitude of all wings" if others else first
            dials[name] = Dial("Commands", label, command.unit, low, high, step)
        self._add(dials)
        beat = [f"command.{c.name}" for c in [vehicle.frequency_command] if c]
        first_four = zip(DIRECTIONS, dict.fromkeys([*beat, *dials]), strict=False)
        self._bind(dict(first_four))

    def values(self, now: Values) -> dict[str, float]:
        asked = self.run.setpoints(now)
        vehicle = self.run.plan.scenario.vehicle
        flown = vehicle.within_limits({name: asked[f"command.{name}"] for name in vehicle.commands})
        return super().values(now) | {
            dial: sum(flown[name] for name in names) / len(names)
            for dial, names in self._commands.items()
        }

    def _set(self, name: str, value: float) -> str:
        dial, names = self.dials[name], self._commands[name]
        key = self.run.plan.scenario.vehicle.commands[names[0]].range_key
        value, remark = limited(value, dial.low, dial.high, dial.unit, f"see {key}")
        words = f"{' and '.join(names)} at {display(value, dial.unit)}"
        # The others are held too, since a test input or a replay may be moving them.
        flown = {} if self.run.legs else self.values(self.run.now())
        held = {n.removeprefix("command."): v for n, v in flown.items() if n.startswith("command.")}
        commands = self.run.plan.scenario.vehicle.commands
        given = held | dict.fromkeys(names, value)
        table = {name: written(value, commands[name].unit) for name, value in given.items()}
        self.run.begin({"commands": table}, words)
        return remark


def with_adjustable_amplitude(scenario: Scenario) -> Scenario:
    """On a stand with no controller, each fixed stroke amplitude becomes a command."""
    if scenario.control.closed_loop or scenario.vehicle.floating:
        return scenario
    changes: dict[str, Any] = {}
    for name, part in scenario.parts.items():
        stroke = getattr(part, "stroke", None)
        if isinstance(stroke, Sine | Motor) and isinstance(given := stroke.amplitude, float):
            greatest = max(given, math.pi / 2) if isinstance(stroke, Sine) else 2 * given
            unit = "rad" if isinstance(stroke, Sine) else "V"
            perturbed = getattr(scenario.nominal.parts.get(name), "stroke", None) != stroke
            if greatest and not perturbed:
                changes[f"{name}.stroke.amplitude"] = [0, written(greatest, unit)]
                changes[f"control.commands.{name}.amplitude"] = written(given, unit)
    return read_scenario(scenario, changes)
