"""Run the unsteady model along a case's prescribed motion, with its constants as arguments.

One compiled step serves every case, so a pass over all of them takes milliseconds.
"""

import math
import tempfile
from functools import cache

import casadi as ca
import numpy as np

import twinlift
from twinlift.aero import strips, unsteady
from twinlift.aero.quasi_steady import Flow
from twinlift.kernel import Array
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wing.unsteady import Unsteady
from twinlift.parts.wing.wake import Wakes
from twinlift.units import to_si
from validation.data_sets import BEAT, Loads

COUNT, _MOST_BEATS = Unsteady().count, 6
_STATES = 4 + COUNT * len(unsteady.WAGNER)


@cache
def _step() -> ca.Function:
    """The state after a step of Heun's method, and the loads before it."""
    x, now, then = ca.SX.sym("x", _STATES), ca.SX.sym("now", 14), ca.SX.sym("then", 14)
    case, constants = (
        ca.SX.sym("case", 4 * COUNT + 10),
        ca.SX.sym("constants", len(unsteady.Constants())),
    )
    *columns, rest = ca.vertsplit(case, [*range(0, 4 * COUNT + 1, COUNT), case.numel()])
    length, radius, tip, spans, density, viscosity, rate, *axis = ca.vertsplit(rest)
    wing = unsteady.Geometry(*columns, length, radius, tip, spans)
    C = unsteady.Constants(*ca.vertsplit(constants))

    def rates(x: ca.SX, motion: ca.SX) -> tuple[ca.SX, ca.SX]:
        flow = Flow(*ca.vertsplit(motion[:5]), 1e-7 * length * rate)
        axes, inflow = ca.reshape(motion[5:11], 3, 2), x[:3]
        air = ca.repmat(-inflow.T @ axes, COUNT)
        strip = unsteady.loads(wing, flow, air, x[3:], viscosity, C)
        load = ca.vertcat(*strip.load) + ca.vertcat(0, 0, strip.damping, 0, 0)
        thrust = axes @ load[[0, 3]]
        sweep = unsteady.sweep(wing, flow, rate)
        change = unsteady.inflow_rate(
            wing, inflow, 0, motion[11:], thrust, ca.vertcat(*axis), sweep, flow.still, C
        )
        return ca.vertcat(change, strip.wake_rates), density * load

    h = math.tau / (rate * len(BEAT))
    first, load = rates(x, now)
    after = x + h / 2 * (first + rates(x + h * first, then)[0])
    options = {"jit": True, "compiler": "shell", "cse": True}
    options["jit_options"] = {"flags": ["-O1"], "directory": tempfile.gettempdir() + "/"}
    return ca.Function("step", [x, now, then, case, constants], [after, load], options)


def over_beat(scenario: twinlift.Scenario, values: ca.SX) -> tuple[Array, float]:
    """A column for each of `BEAT`, of a vehicle on a stand, and the frequency of its beat."""
    vehicle = scenario.vehicle
    commands = {name: to_si(value, "Hz") for name, value in scenario.control.commands.items()}
    x = np.tile(vehicle.x.pack(vehicle.at_rest(commands))[:, None], len(BEAT))
    x[list(vehicle.x).index("wingbeat.phase")] = math.tau * BEAT
    rows = vehicle.function(values)(x, vehicle.u.pack(commands))
    return np.array(rows), commands["wingbeat.frequency"]


class Replay:
    """The left wing of a scenario on a stand, whose every angle is prescribed."""

    def __init__(self, scenario: twinlift.Scenario) -> None:
        vehicle, name = scenario.vehicle, "wings.left"
        link, planform = vehicle.links[name], scenario.parts[name].planform()
        surface = Surface(link, planform, (0, -1, 0), (0, 0, -1), link.joint)
        flow, own = (surface.flow(*t, 0) for t in (vehicle.air_twist(link), surface.flapping()))
        motion = ca.vertcat(
            *(flow.n1, flow.n0, flow.c1, flow.c0, flow.pitch_rate),
            *(link.to_root(axis) for axis in (surface.normal, ca.SX([0, 0, -1]))),
            vehicle.free_stream_velocity(vehicle.root),
            *(own.n0, own.n1, -own.pitch_rate, own.c0, own.c1),
            vehicle.signals[f"{name}.stroke"].value,
        )
        rows, frequency = over_beat(scenario, motion)
        rate = math.tau * frequency
        self._axes, self._speeds, self._stroke = rows[5:11].reshape(2, 3, -1), rows[14:19], rows[19]
        beats = min(round(scenario.run.duration * rate / math.tau), _MOST_BEATS)
        self._run, now = _step().mapaccum(beats * len(BEAT)), np.tile(rows[:14], beats)
        self._motion = ca.DM(now), ca.DM(np.roll(now, -1, axis=1))

        wakes = vehicle.shared(Wakes)
        wing = unsteady.Geometry.of(planform, COUNT, wakes.spans(name))
        self._wing = unsteady.Geometry(*(ca.evalf(ca.SX(part)) for part in wing))
        self._case = ca.evalf(
            ca.vertcat(*wing, vehicle.density, vehicle.viscosity, rate, wakes[name].stroke_axis)
        )
        mass = np.array(ca.evalf(strips.added_mass(planform, vehicle.density)))
        speeds = rows[[1, 0, 4]]
        change = np.roll(speeds, -1, axis=1) - np.roll(speeds, 1, axis=1)
        self._added = mass @ change * (len(BEAT) * rate / (2 * math.tau)) * [[1], [1], [-1]]

    def __call__(self, constants: Array) -> Loads:
        _, load = self._run(np.zeros(_STATES), *self._motion, self._case, constants)
        load = load[:, -len(BEAT) :].full()
        factor = unsteady.added_mass_factor(self._wing, unsteady.Constants(*constants))
        load[:3] += float(factor) * self._added
        force = -(self._axes[0] * load[0] + self._axes[1] * load[3])
        return Loads(force, (load * self._speeds).sum(axis=0), self._stroke)
