"""Why a vehicle has no trim, and what would mend it."""

from dataclasses import dataclass
from itertools import compress

import casadi as ca
import numpy as np

from twinlift.errors import TwinliftError
from twinlift.kernel import Array, column
from twinlift.plant.balance import Balance
from twinlift.plant.equilibrium import AXES, Equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.units import display

_DIRECTIONS = (
    ("backward", "forward"),
    ("to the left", "to the right"),
    ("upward", "downward"),
    ("left side down", "right side down"),
    ("nose down", "nose up"),
    ("nose left", "nose right"),
)
LEVERS = (
    "A force that tilts turns the body only if it acts above or below the centre of mass; forces "
    "that differ, only if they act to either side of it. Move this part."
)


@dataclass(frozen=True)
class Shortfall:
    key: str
    """The likeliest key to change."""
    message: str


class NoTrim(TwinliftError):
    def __init__(self, nearest: Equilibrium, shortfall: Shortfall) -> None:
        super().__init__(f"{shortfall.key}: {shortfall.message}")
        self.nearest, self.shortfall = nearest, shortfall


def amount(axis: int, value: float) -> str:
    """A force or moment on one of `AXES`, with its direction in words."""
    return (
        f"{display(abs(value), 'N' if axis < 3 else 'N*m', 3)} {_DIRECTIONS[axis][int(value > 0)]}"
    )


def lift_gains(vehicle: Vehicle, effects: Array) -> Array:
    """The lift that each command adds over its range, or zero if it does not clearly change it."""
    low, high = vehicle.limits
    gains = -effects[2] * (high - low)
    return np.where(np.abs(gains) > 0.1 * np.abs(gains).max(initial=0), gains, 0.0)


def lifting_parts(balance: Balance, at: Equilibrium) -> list[str]:
    """The parts with a position whose air load follows a command that clearly changes the lift."""
    vehicle = balance.vehicle
    lifting = compress(vehicle.commands.values(), lift_gains(vehicle, balance.effects(at)))
    actuators = column(command.actual for command in lifting)
    names = (
        load.source
        for load in vehicle.loads
        if load.from_air and ca.depends_on(load.force, actuators)
        if hasattr(vehicle.parts.get(load.source), "position")
    )
    return list(dict.fromkeys(names))


def explain(balance: Balance, nearest: Equilibrium) -> Shortfall:
    vehicle, left = balance.vehicle, np.array(list(nearest.unbalanced.values()))
    sizes = np.abs(left / balance.units)
    # Forces are balanced first, so one that is clearly left over is the root of the trouble.
    axis = int(sizes[:3].argmax() if sizes[:3].max() > 0.01 else sizes.argmax())
    speed = float(np.linalg.norm(nearest.flying.velocity))
    flight = f"at {display(speed, 'm/s')}" if speed else "in hover"
    sentences = [
        f"There is no trim {flight}: the {AXES[axis]} cannot be balanced. "
        f"The least that any commands in range leave is {amount(axis, left[axis])}."
    ]
    bound = [
        name
        for name, low, high in zip(vehicle.u, *vehicle.limits, strict=True)
        if min(nearest.commands[name] - low, high - nearest.commands[name]) < 1e-6 * (high - low)
    ]
    key = vehicle.commands[bound[0]].range_key if bound else "body"
    sentences += _limits(balance, nearest, bound)
    if axis == 2 and left[2] > 0 and not speed and vehicle.gravity:
        most = display(vehicle.mass - left[2] / vehicle.gravity, "kg", 3)
        sentences.append(
            f"It can lift {most} and weighs {display(vehicle.mass, 'kg')}: lower body.mass."
        )
    elif speed:
        sentences.append("Ask for less speed, or widen the limits.")
    elif axis >= 3 and (parts := lifting_parts(balance, nearest)):
        key = f"{parts[0]}.position" if axis < 5 else key
        sentences += _offset(balance, nearest, axis, parts)
    return Shortfall(key, " ".join(sentences))


def _limits(balance: Balance, nearest: Equilibrium, bound: list[str]) -> list[str]:
    """The limits that bind, and how far they would have to move."""
    if not bound:
        return ["No limit binds: no actuator acts that way."]
    commands = balance.vehicle.commands

    def listed(trim: Equilibrium) -> str:
        return ", ".join(f"{n} {display(trim.commands[n], commands[n].unit, 3)}" for n in bound)

    keys = ", ".join(dict.fromkeys(commands[name].range_key for name in bound))
    sentences = [f"At their limits ({keys}) are: {listed(nearest)}."]
    if (wider := balance.solve(nearest.flying, widened=bound)).found:
        sentences.append(f"With wider limits it would trim at: {listed(wider)}.")
    return sentences


def _offset(balance: Balance, nearest: Equilibrium, axis: int, parts: list[str]) -> list[str]:
    """The moment when level and carrying the weight, and the move that would remove it."""
    vehicle = balance.vehicle
    angles = [name for name, command in vehicle.commands.items() if command.unit == "rad"]
    commands = {**nearest.commands, **{name: vehicle.neutral[name] for name in angles}}
    level = balance.level(nearest.flying, commands).unbalanced
    lift = balance.weight - level["vertical force"]
    if not lift > 0:
        return []
    moment = level[AXES[axis]] * balance.weight / lift
    if abs(moment) < 1e-6 * balance.units[axis]:
        return [f"It has no {AXES[axis].split()[0]} authority. {LEVERS}"]
    pose = "Level and with every angle as near zero as it goes," if angles else "Level,"
    sentences = [f"{pose} the {AXES[axis]} is {amount(axis, moment)}."]
    names = " and ".join(parts)
    if axis == 5:
        return [*sentences, f"Check that the spins and strokes of {names} oppose each other."]
    ways = (("left", "right"), ("aft", "forward"))[axis - 3]
    toward = ways[int(moment < 0 if axis == 4 else moment > 0)]
    distance = display(abs(moment) / balance.weight, "m", 3)
    return [
        *sentences,
        f"The cause is the position of {names}, whose lift misses the centre of mass by {distance}."
        f" Move them that far {toward}, or body.center_of_mass the other way.",
    ]
