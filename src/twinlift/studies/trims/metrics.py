"""The numbers that describe a trim, by the names that a user types."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Array, column
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.plant.keeping import kept
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, Quantity
from twinlift.studies.power import DRIVES, PowerMeter, TrimMeans

_NAME = re.compile(r"(?:(?P<hover>hover)|trim(?:\((?P<speed>[^()]*)\))?)\.(?P<name>.+)", re.S)


@dataclass(frozen=True)
class TrimMetric:
    """`trim.NAME`, `trim(SPEED).NAME`, or `hover.NAME`, which is the same as `trim(0).NAME`."""

    name: str
    speed: float | None
    """None stands for the speed and the climb that the study was given."""

    @staticmethod
    def parse(text: str) -> "TrimMetric | None":
        """Return None for the metric of a flight."""
        if not (match := _NAME.fullmatch(text)):
            return None
        speed = 0.0 if match["hover"] else Quantity("m/s").argument(match["speed"], text)
        return TrimMetric(match["name"], speed)


def refuse_conditions(speed: object, climb: object) -> None:
    """For a study that has no use for a trim's speed or climb."""
    if speed is not None or Quantity("m/s").argument(climb, "climb"):
        cause = "this is for a metric that begins with 'trim.', and none is named"
        raise InputError(cause, "--climb" if speed is None else "--speed")


def trim_units(vehicle: Vehicle) -> dict[str, str]:
    """The unit of each metric that the trims of this vehicle have."""
    units, meter = {"speed": "m/s", "climb": "m/s"}, _power_meter(vehicle)
    units |= {"power": "W"} if meter.kind else {}
    if meter.kind == "electrical" and "endurance" in vehicle.figures:
        units |= {"endurance": "s", "range": "m"}
    units |= {"thrust_margin": ""} if vehicle.commands_with(*DRIVES) else {}
    units |= {"period": "s"} if vehicle.periodic else {}
    units |= {f"attitude.{angle}": "rad" for angle in EULER}
    units |= {f"commands.{name}": command.unit for name, command in vehicle.commands.items()}
    units |= {f"share.{name}": "" for name in vehicle.commands}
    units |= {f"state.{name}": state.unit for name, state in vehicle.states.items()}
    return units | {n: signal.unit for n, signal in vehicle.signals.items() if n not in units}


def trim_unit(vehicle: Vehicle, name: str, written: str) -> str:
    """The unit of one metric. `written` is its whole name, for the error if there is none such."""
    units, missing = trim_units(vehicle), _power_meter(vehicle).missing_keys
    if name in units and not (missing and name in ("power", "endurance")):
        return units[name]
    if name in ("power", "endurance", "range"):
        needs = f"set {' and '.join(missing)}" if missing else "give its drives a motor"
        needs += "" if name == "power" else ", and give it a battery with a capacity"
        raise InputError(f"this is not known for this vehicle: {needs}", written)
    raise InputError(f"a trim has no such metric. {suggestion(name, units)}", written)


def ground_speed(flying: Flying) -> float:
    return math.hypot(*flying.velocity[:2])


def trim_values(vehicle: Vehicle, trim: Equilibrium, names: Sequence[str]) -> Array:
    """The values of these metrics, in SI. For a flapper, a signal's is its mean over a beat."""
    speed, climb = ground_speed(trim.flying), -trim.flying.velocity[2]
    known: dict[str, float | None] = {"speed": speed, "climb": climb, "period": trim.period}
    known |= {f"attitude.{name}": value for name, value in trim.attitude.items()}
    known |= {f"commands.{name}": value for name, value in trim.commands.items()}
    known |= {f"share.{name}": share for name, share in vehicle.shares(trim.commands).items()}
    known |= {f"state.{name}": value for name, value in trim.state.items()}
    if "power" in names:
        known["power"] = _power_meter(vehicle).power(trim)
    if "endurance" in names or "range" in names:
        known["endurance"] = endurance = _power_meter(vehicle).endurance(trim)
        known["range"] = endurance and endurance * speed
    if "thrust_margin" in names:
        known["thrust_margin"] = _thrust_margin(vehicle, trim)
    if signals := tuple(name for name in names if name not in known):
        known |= zip(signals, _signal_reader(vehicle, signals).at(trim), strict=True)
    return np.array([known[name] for name in names], float)


def _thrust_margin(vehicle: Vehicle, trim: Equilibrium) -> float:
    """By what share of itself every thrust, throttle or wingbeat frequency could still rise."""
    names = vehicle.commands_with(*DRIVES)
    used = max(trim.commands[name] / float(vehicle.commands[name].high) for name in names)
    return 1 / max(used, 1e-6) - 1


@kept
def _signal_reader(vehicle: Vehicle, names: tuple[str, ...]) -> TrimMeans:
    return TrimMeans(vehicle, column(vehicle.signals[name].value for name in names))


_power_meter = kept(PowerMeter)
