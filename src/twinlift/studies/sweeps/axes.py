"""Parse `--vary KEY=SPEC` into the axes of a sweep. A spec is never evaluated as code."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_high
from typing import Any

import numpy as np

from twinlift.errors import InputError, by_text, suggestion
from twinlift.kernel import Array
from twinlift.plant.equilibrium import Flying
from twinlift.scenario.document import parse_value
from twinlift.scenario.mission import Mission
from twinlift.scenario.perturbations import PREFIX, path_of
from twinlift.scenario.scenario import Scenario
from twinlift.schema import EULER, XYZ
from twinlift.schema.bare_numbers import is_bare, unit_rule
from twinlift.sim.variants import unit_of, written
from twinlift.units import to_si

MOST_POINTS = 1_000_000
_FORMS = {"linspace": "a, b, n", "uniform": "a, b", "normal": "mean, sd", "random": ""}


@dataclass(frozen=True)
class Axis:
    key: str
    unit: str | None
    """None if the key holds no quantity, but a count, a word or a list."""
    form: str
    """`list`, `uniform`, `normal`, or `pitch` for the pitch of a random attitude."""
    arguments: Sequence[Any]

    @property
    def listed(self) -> bool:
        return self.form == "list"

    def quantile(self, share: Array) -> Array:
        """The values at these quantiles of the distribution, in SI."""
        if self.listed:
            return self.at((share * len(self.arguments)).astype(int))
        if self.form == "pitch":
            return np.arcsin(2 * share - 1)
        a, b = self.arguments
        if self.form == "uniform":
            return a + (b - a) * share
        from scipy.special import ndtri

        return a + b * ndtri(np.maximum(share, 2.0**-54))

    def at(self, places: Array) -> Array:
        """The listed values at these indices. A value that is no quantity is given as its index."""
        return places if self.unit is None else np.asarray(self.arguments)[places]

    def written(self, value: float) -> Any:
        return self.arguments[int(value)] if self.unit is None else written(value, self.unit)

    def samples(self) -> list[float]:
        """A low, a middling and a high value. Each distinct one costs the building of a vehicle."""
        if self.listed:
            low, high = min(self.arguments), max(self.arguments)
            # Zero often takes a term out of the equations, so it is tried wherever it is listed.
            zero_inside = low < 0 < high and 0 in self.arguments
            return [low, 0.0 if zero_inside else median_high(self.arguments), high]
        return self.quantile(np.array([0.2, 0.55, 0.8])).tolist()


def axes_of(scenario: Scenario, vary: Mapping[str, Any]) -> tuple[Axis, ...]:
    """An axis for each key, for each part that a `*` stands for, and for each component drawn."""
    axes: dict[tuple[str, ...], Axis] = {}
    for pattern, spec in by_text(vary, "--vary").items():
        for key in scenario.document.expand(pattern):
            try:
                found = _axes(scenario, key, *_parse(spec))
            except InputError as error:
                raise InputError(error.cause, error.key or key, "--vary") from None
            except ValueError as error:
                raise InputError(str(error), key, "--vary") from None
            for axis in found:
                if axes.setdefault(path_of(axis.key.removeprefix(PREFIX)), axis) is not axis:
                    raise InputError("this key is varied twice", axis.key, "--vary")
    return tuple(axes.values())


def _parse(spec: Any) -> tuple[str, list[Any]]:
    if isinstance(spec, str):
        if call := re.fullmatch(r"\s*([A-Za-z]+)\s*(?:\((.*)\))?\s*", spec, re.S):
            return _call(call[1].lower(), call[2] or "")
        spec = parse_value(spec)
    values = np.asarray(spec).tolist() if isinstance(spec, np.ndarray | range) else spec
    if not isinstance(values, list | tuple) or not values or any(v == "" for v in values):
        forms = ", ".join(f"{name}({arguments})" for name, arguments in _FORMS.items())
        raise ValueError(f"expected [a, b, c] or one of {forms}, not {spec!r}")
    return "list", [v.item() if isinstance(v, np.generic) else v for v in values]


def _call(form: str, text: str) -> tuple[str, list[Any]]:
    if form not in _FORMS:
        raise ValueError(f"'{form}' is not a known way to vary a key. {suggestion(form, _FORMS)}")
    arguments = [parse_value(item) for item in text.split(",") if text.strip()]
    if len(arguments) != len(re.findall(r"\w+", _FORMS[form])):
        raise ValueError(f"expected {form}({_FORMS[form]}), with a decimal point in any number")
    return form, arguments


def _axes(scenario: Scenario, key: str, form: str, arguments: list[Any]) -> list[Axis]:
    if form == "random":
        if key != "initial.attitude":
            raise ValueError("random() is for initial.attitude. Use uniform(a, b) here")
        roll, yaw = (
            Axis(f"{key}.{a}", "rad", "uniform", (-math.pi, math.pi)) for a in ("roll", "yaw")
        )
        return [roll, Axis(f"{key}.pitch", "rad", "pitch", ()), yaw]
    if form == "list" and any(isinstance(v, str) and v.isalpha() for v in arguments):
        return [_plain_axis(scenario, key, form, arguments)]  # Such as a named intensity.
    try:
        unit = unit_of(scenario, key)
    except InputError:
        if form in ("list", "linspace"):
            return [_plain_axis(scenario, key, form, arguments)]
        with suppress(InputError):
            names = EULER if key.endswith("attitude") else XYZ
            units = {f"{key}.{name}": unit_of(scenario, f"{key}.{name}") for name in names}
            return [_axis(name, unit, form, arguments) for name, unit in units.items()]
        raise
    return [_axis(key, unit, form, arguments)]


def _axis(key: str, unit: str, form: str, arguments: list[Any]) -> Axis:
    if rule := unit_rule(key, unit):
        for value in arguments if form == "list" else arguments[:2]:
            rule.check(value)
    if form == "list":
        return Axis(key, unit, form, _in_si(arguments, unit))
    a, b = _in_si(arguments[:2], unit)
    if form == "linspace":
        if type(count := arguments[2]) is not int or not 2 <= count <= MOST_POINTS:
            raise ValueError(f"linspace takes from 2 to {MOST_POINTS:,} points, not {count}")
        return Axis(key, unit, "list", tuple(np.linspace(a, b, count).tolist()))
    if form == "uniform" and a > b:
        raise ValueError("in uniform(a, b), the lower bound comes first")
    if form == "normal" and b < 0:
        raise ValueError("in normal(mean, sd), the standard deviation cannot be negative")
    return Axis(key, unit, form, (a, b))


def _in_si(values: Sequence[Any], unit: str) -> tuple[float, ...]:
    numbers = tuple(to_si(value, unit) for value in values)
    own = re.compile(rf"[\d.\s]{re.escape(unit)}\s*$")
    other = next((v for v in values if not is_bare(v) and not own.search(str(v))), None)
    bare = next((v for v in values if is_bare(v) and float(v)), None)
    if unit and other and bare:
        raise ValueError(f"beside '{other}', a bare {bare} is ambiguous. Give each value its unit")
    return numbers


def _plain_axis(scenario: Scenario, key: str, form: str, values: Sequence[Any]) -> Axis:
    if form == "linspace":
        with suppress(ValueError):
            points = _axis(key, "", form, list(values)).arguments
            values = [round(x) if abs(x - round(x)) < 1e-9 else x for x in points]
    counts = [value for value in values if type(value) is int]
    others = {repr(value): value for value in values if type(value) is not int}
    tried, faults = [*others.values(), *([min(counts), max(counts)] if counts else [])], []
    for value in tried:
        try:
            _check(scenario, key, value)
        except InputError as error:
            faults.append((value, error))
    if faults:
        value, fault = faults[0]
        # If every value fails, the fault is more likely in the key.
        which = f"with the value {value!r}: " if len(faults) < len(tried) else ""
        raise InputError(which + fault.cause, fault.key)
    return Axis(key, None, "list", tuple(values))


def _check(scenario: Scenario, key: str, value: Any) -> None:
    """Refuse an unknown key, or a value that the key cannot take.

    A word may name a part or a signal, which is looked up as the vehicle or mission is built.
    """
    changed = scenario.changed({key: value})
    if isinstance(value, str | dict):
        vehicle, duration = changed.vehicle, changed.run.duration
        Mission(changed.mission, vehicle, Flying(), vehicle.neutral, None, duration)
