"""The metrics of a scenario's trims as functions of its keys, with their derivatives.

A derivative needs the trim equations on both sides of a key. They come from one vehicle in which
the keys are symbols or, for a key that cannot be one, from two vehicles that are built for it.
The trim itself is solved on both sides only if the implicit function theorem does not apply.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from twinlift.assembly import CommandRole
from twinlift.errors import InputError, TwinliftError
from twinlift.kernel import Array, Struct, column, is_symbolic
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.keyed import PREFIX, KeyedVehicle
from twinlift.plant.no_trim import saturated_commands
from twinlift.plant.trim import trim_problem
from twinlift.plant.trim_sensitivity import Neighbour, TrimSensitivity
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.perturbations import is_perturbation
from twinlift.scenario.scenario import Scenario
from twinlift.schema import Quantity, deferred_requirements
from twinlift.sim.symbolic import agreeing
from twinlift.sim.variants import Change, perturbed
from twinlift.studies.gradients.keys import Key, natural_size
from twinlift.studies.linearization import flight_at, forward_flight, trim_of
from twinlift.studies.trims.metrics import TrimMetric, trim_unit, trim_values

SPEED, CLIMB = CONDITIONS = "trim.speed", "trim.climb"
"""The flight condition may be varied like a key."""
_STEADY_STEP, _PERIODIC_STEP = 1e-4, 2e-3
"""As a share of a key's size. Joint stops make a beat rough on a finer scale."""
_SOLVED_STEP = 5
"""A trim that is solved again has the solver's error in it, so its step is this much longer."""
_TRIAL_STEP = 0.02
_FEW_BUILDS = 4
"""So many vehicles are built sooner than one with symbols is built and checked."""

T = TypeVar("T")
Values = Mapping[str, float]


class Trims:
    """The trims that `twinlift trim` gives, for any values of some keys."""

    def __init__(
        self,
        scenario: Scenario,
        keys: Sequence[Key],
        metrics: Sequence[str],
        speed: Any = None,
        climb: Any = 0.0,
        change: Change = perturbed,
    ) -> None:
        """`change` sets the keys. `speed` and `climb` serve where they are not among the keys."""
        self._scenario, self._change = scenario, change
        self._keys = {key.name: key for key in keys}
        self._condition = {
            SPEED: Quantity("m/s").argument(speed, "speed"),
            CLIMB: Quantity("m/s").argument(climb, "climb"),
        }
        self._symbolic: list[str] | None = None
        self.methods: dict[str, str] = {}
        """For each key, how its last derivative was found."""
        self.units: dict[str, str] = {}
        """Of the metrics."""
        self._by_speed: dict[float | None, dict[str, str]] = {}
        with scenario.naming_files():
            trim_problem(scenario.vehicle)
        for text in metrics:
            metric = TrimMetric.parse(text)
            assert metric
            self.units[text] = trim_unit(scenario.vehicle, metric.name, text)
            self._by_speed.setdefault(metric.speed, {})[text] = metric.name

    def scenario_at(self, values: Values) -> Scenario:
        keys = (key for key in values if key not in CONDITIONS)
        return self._change(self._scenario, {k: self._keys[k].written(values[k]) for k in keys})

    def _flight(self, scenario: Scenario, values: Values, speed: float | None) -> Flying:
        if speed is not None:
            return flight_at(scenario, speed, 0.0)
        return flight_at(scenario, *(values.get(key, self._condition[key]) for key in CONDITIONS))

    def _read(self, vehicle: Vehicle, trim: Equilibrium, speed: float | None) -> Array:
        return trim_values(vehicle, trim, list(self._by_speed[speed].values()))

    def _solved(self, values: Values, speed: float | None) -> Array:
        scenario = self.scenario_at(values)
        trim = trim_of(scenario, self._flight(scenario, values, speed))
        return self._read(scenario.vehicle, trim, speed)

    def metrics(self, values: Values) -> dict[str, float]:
        """Raises `NoTrim` if one of the trims does not exist."""
        found: dict[str, float] = {}
        for speed, names in self._by_speed.items():
            found |= zip(names, self._solved(values, speed).tolist(), strict=True)
        return found

    def saturated(self, values: Values) -> list[tuple[str, int]]:
        """Where a trim does not exist: the commands that ran out, as metrics, and on which side."""
        scenario, found = self.scenario_at(values), []
        vehicle = scenario.vehicle
        for speed in self._by_speed:
            miss = scenario.control.trim(vehicle, self._flight(scenario, values, speed))
            prefix = "trim" if speed is None else f"trim({speed!r} m/s)" if speed else "hover"
            shares = vehicle.shares(miss.commands)
            for name in saturated_commands(vehicle, miss):
                if not miss.found and name not in miss.held:
                    found.append((f"{prefix}.share.{name}", 1 if shares[name] > 0.5 else -1))
        return found

    def derivatives(
        self, values: Values, rates: Mapping[str, Values] | None = None, central: bool = True
    ) -> dict[str, Array]:
        """For each metric, its derivatives with respect to the keys, in their order.

        `rates` picks some keys, and says for each how fast every key changes with it. Differences
        that are not `central` need half as many vehicles, and are good to four digits.
        """
        rates = rates or {key: {key: 1.0} for key in self._keys}
        scenario = self.scenario_at(values)
        vehicle, builds = scenario.vehicle, (1 + central) * sum(map(_of_vehicle, rates))
        keyed = self._keyed(scenario, values) if builds > _FEW_BUILDS else None
        share = _PERIODIC_STEP if vehicle.periodic else _STEADY_STEP
        trims = {v: trim_of(scenario, self._flight(scenario, values, v)) for v in self._by_speed}
        moving = {v: TrimSensitivity(trim_problem(vehicle), trim) for v, trim in trims.items()}

        def derivative(key: str, speed: float | None) -> Array:
            trim, step = trims[speed], share * self._size(vehicle, key, values[key])
            changing = {name: rate for name, rate in rates[key].items() if rate}

            def moved(by: float) -> dict[str, float]:
                return {name: value + by * changing.get(name, 0) for name, value in values.items()}

            def neighbour(by: float) -> Neighbour:
                if keyed and all(PREFIX + name in keyed.u for name in changing):
                    given = {PREFIX + k: v for k, v in moved(by).items() if PREFIX + k in keyed.u}
                    return Neighbour(trim_problem(keyed), trim.flying, given)
                other = self.scenario_at(moved(by))
                return Neighbour(trim_problem(other.vehicle), self._flight(other, moved(by), speed))

            if all(self._same_choices(scenario, values, name, speed, trim) for name in changing):
                sides, span = _around(neighbour, key, step, central)
                if _same_holds(trim, *sides) and (pair := moving[speed].trims(*sides)):
                    vehicles = (side.problem.vehicle for side in sides)
                    below, above = map(self._read, vehicles, pair, [speed] * 2)
                    self.methods[key] = "implicit function"
                    return (above - below) / span
            self.methods[key] = "differences"
            (below, above), span = _around(
                lambda by: self._solved(moved(by), speed), key, _SOLVED_STEP * step, central
            )
            return (above - below) / span

        # The keys are the outer loop, so that a vehicle built for one serves every trim.
        rows = [np.concatenate([derivative(key, speed) for speed in trims]) for key in rates]
        names = [name for names in self._by_speed.values() for name in names]
        return dict(zip(names, np.reshape(rows, (-1, len(names))).T, strict=True))

    def _same_choices(
        self, scenario: Scenario, values: Values, key: str, speed: float | None, trim: Equilibrium
    ) -> bool:
        """Whether the key leaves alone what is chosen before the trim: speed, heading and pitch."""
        if key not in CONDITIONS and not _of_vehicle(key):
            return False
        own_speed = speed is None and values.get(SPEED, self._condition[SPEED]) is None
        if own_speed and forward_flight(scenario):
            return False
        turned = trim.flying.heading != self._flight(scenario, values, speed).heading
        return "pitch" not in trim.held and not (turned and key in CONDITIONS)

    def _size(self, vehicle: Vehicle, key: str, value: float) -> float:
        """For a key that is zero and unbounded, the vehicle's own scales give a size."""
        if value or math.isfinite(self._keys[key].high):
            return self._keys[key].size(value)
        return natural_size(vehicle, self._keys[key].unit)

    def _keyed(self, scenario: Scenario, values: Values) -> KeyedVehicle | None:
        """The vehicle in which as many keys as can be are symbols."""
        if self._symbolic is None:
            keys = list(filter(_of_vehicle, values))
            self._symbolic = agreeing(keys, lambda some: self._agrees(scenario, values, some))
        return self._with_symbols(scenario, values, self._symbolic)

    def _with_symbols(
        self, scenario: Scenario, values: Values, keys: Sequence[str]
    ) -> KeyedVehicle | None:
        if not keys:
            return None
        symbols = Struct()
        # CasADi, NumPy and Python each refuse a symbol in their own way.
        with suppress(Exception), warnings.catch_warnings(action="ignore"), deferred_requirements():
            varied = self._change(scenario, {key: symbols.add(key, values[key]) for key in keys})
            return KeyedVehicle(varied.parts, symbols, scenario.vehicle)
        return None

    def _agrees(self, scenario: Scenario, values: Values, keys: Sequence[str]) -> bool:
        """Python code that needs a number may drop a symbol in silence, so compare the two."""
        keyed = self._with_symbols(scenario, values, keys)
        if not keyed or is_symbolic(keyed.ranges):  # The preferred trim depends on the ranges.
            return False
        for sign in (1, -1):
            shares = np.random.default_rng(0).uniform(0.5, 1, len(keys)) * sign * _TRIAL_STEP
            moved = {
                key: values[key] + share * self._size(scenario.vehicle, key, values[key])
                for key, share in zip(keys, shares, strict=True)
            }
            with suppress(InputError):
                return _same_equations(keyed, self.scenario_at({**values, **moved}).vehicle, moved)
        return False


def _of_vehicle(key: str) -> bool:
    """Whether a key changes only the equations. The wind may also turn the trim's heading."""
    return is_perturbation(key) and not {"initial", "air"} & set(key.split(".")[:2])


def _same_holds(trim: Equilibrium, below: Neighbour, above: Neighbour) -> bool:
    """A controller holds a tilt at a fixed angle, or at a fixed distance from its limit."""
    limits = [
        [float(side.problem.vehicle.commands[name].high) for name in trim.held]
        for side in (below, above)
    ]
    tilts = below.problem.vehicle.commands_with(CommandRole.TILT)
    return limits[0] == limits[1] and set(trim.held) <= set(tilts)


def _same_equations(keyed: KeyedVehicle, plain: Vehicle, values: Values) -> bool:
    if list(keyed.x) != list(plain.x) or not plain.signals.keys() <= keyed.signals.keys():
        return False
    (low, high), random = plain.limits, np.random.default_rng(0)
    commands = plain.u.unpack(low + random.uniform(0.4, 0.6, len(low)) * (high - low))
    scales = np.array([float(state.scale) for state in plain.states.values()])
    x = plain.x.pack(plain.at_rest(commands)) + random.uniform(0.02, 0.05, len(scales)) * scales

    def outputs(vehicle: Vehicle, given: Values) -> Array:
        logged = [vehicle.signals[name].value for name in plain.signals]
        figures = [vehicle.figures[name].value for name in plain.figures]
        whole = column([vehicle.x_dot, vehicle.starts, *logged, *figures])
        return vehicle.value(whole, plain.x.unpack(x), {**commands, **given})

    ours = outputs(keyed, {PREFIX + key: value for key, value in values.items()})
    return bool(np.allclose(ours, outputs(plain, {}), 1e-9, 1e-12, equal_nan=True))


def _around(
    at: Callable[[float], T], key: str, step: float, central: bool
) -> tuple[list[T], float]:
    """The results at two offsets from a value, and their distance. At a limit, one is zero."""
    found, fault = {}, None
    for offset in (step, -step):
        try:
            found[offset] = at(offset)
        except TwinliftError as error:
            fault = error
        if found and not central:
            break
    if not found:
        raise TwinliftError(f"{key}: there is no trim on either side of this value. {fault}")
    if len(found) == 1:
        found[0.0] = at(0.0)
    return [found[offset] for offset in sorted(found)], max(found) - min(found)
