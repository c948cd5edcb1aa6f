"""Our wings and rotors on a model whose loop the user runs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from twinlift.assembly import Assembly, Order, Part, Steps
from twinlift.assembly.clock import OutsideLoop
from twinlift.assembly.phases import together
from twinlift.errors import InputError, suggestion
from twinlift.interop.mujoco.added_mass import added_mass_loads
from twinlift.interop.mujoco.coupling import FLIP, Coupling, ModelMapping, arrays, quaternion
from twinlift.kernel import Array, column
from twinlift.kernel.block import Block, Rate
from twinlift.mechanics.inertia import RigidInertia
from twinlift.parts.model.links import add_links
from twinlift.parts.model.wings import MarkedWing
from twinlift.parts.wingbeat import Beat
from twinlift.plant.vehicle import Vehicle
from twinlift.readers.model.compiled import is_free, robot_of
from twinlift.readers.model.robot import Robot
from twinlift.sim.batch import Batch
from twinlift.sim.external import set_commands
from twinlift.sim.loop import log_block
from twinlift.sim.tick import Tick
from twinlift.sim.timing import Timing, clock_periods


def robot_around(model: Any, bodies: Mapping[str, str], axes: Array) -> Robot:
    """The mechanism that carries some bodies, each given under the key that names it."""
    known = [model.body(body).name for body in range(1, model.nbody)]
    for key, name in bodies.items():
        if not name or name not in known:
            hint = suggestion(str(name), filter(None, known))
            raise InputError(f"the model has no body '{name}'. {hint}", key)
    trees = {int(model.body(name).rootid[0]) for name in bodies.values()}
    free = [tree for tree in trees if is_free(model, tree)]
    if free and len(trees) > 1:
        raise InputError("these bodies belong to separate vehicles. Attach to each in turn")
    robot = robot_of(model, free[0] if free else 0, trees, axes)
    for key, name in bodies.items():
        for limb in robot.bodies[name].chain():
            if limb.on_ball or model.body_mocapid[limb.id] >= 0:
                cause = f"'{limb.name}' is on a ball joint or is a mocap body"
                raise InputError(f"{cause}. Move it by hinges and sliders", key)
    return robot


class Carrier(Part):
    """The user's model in the place of a `[model]`. MuJoCo moves every joint."""

    order = Order.MODEL

    robot: Any
    wings: dict[str, MarkedWing]
    frequency: float | None
    timestep: float

    def build(self, name: str, vehicle: Assembly) -> Steps:
        vehicle.shared(OutsideLoop).rate = 1 / self.timestep
        robot, rate = self.robot, math.tau * (self.frequency or 1.0)
        layouts = {n: wing.layout(robot, f"wings.{n}") for n, wing in self.wings.items()}
        roles = {
            limb: (f"wings.{n}.{role}", axis)
            for n, layout in layouts.items()
            for role, limb, axis in layout.hinges()
        }
        joints = {}
        for joint, limb in robot.joints.items():
            label, axis = roles.get(limb, (f"joints.{joint}", limb.axle.axis))
            joints[limb] = vehicle.free_joint(label, axis.tolist(), rate, sliding=limb.axle.sliding)
        for layout in layouts.values():
            if layout.feathered:
                joints[layout.feathered].zero = layout.feather_zero
        add_links(robot, joints, vehicle)
        for limb in robot.limbs:
            inertia = RigidInertia.of(limb.mass, limb.center.tolist(), limb.tensor.tolist())
            vehicle.links[limb.link].inertia = inertia
        beat, pieces = Beat(0.0, rate, 0.0, rate, self.frequency is not None), []
        for n, wing in self.wings.items():
            surface = wing.surface(f"wings.{n}", layouts[n], robot, vehicle)
            pieces.append(wing.aero.apply(f"wings.{n}", surface, beat, vehicle))
        yield from together(*pieces)


class Adapter:
    """Call it with your `MjData` before each `mj_step`. It keeps the state of its own actuators."""

    def __init__(self, model: Any, vehicle: Vehicle, robot: Robot, read_only: bool) -> None:
        if not read_only and (model.opt.density or model.opt.viscosity):
            raise InputError(
                "MuJoCo's own fluid model would act on the same bodies, and count the air twice. "
                "Set the model's density and viscosity to 0, or attach with read_only=True"
            )
        if any(clock.draws for clock in vehicle.clocks):
            raise InputError("random turbulence is not available with attach", "air")
        self._model, self._vehicle, self._data = model, vehicle, None
        self.commands = {name: (c.low, c.high) for name, c in vehicle.commands.items()}
        """The range of each command."""
        coupling = Coupling(vehicle, model, ModelMapping.of(vehicle, robot, by_name=False))
        self._tick = _tick(coupling, read_only)
        self._rows = [self._tick.memory.index(f"command.asked.{n}") for n in vehicle.commands]
        upright = quaternion(FLIP @ coupling.root.R_KL)
        self._pose = {f"attitude.{c}": v for c, v in zip("wxyz", upright, strict=True)}
        self._row = np.empty(len(self._tick.signals))
        self.reset()

    def reset(self, commands: Mapping[str, Any] | None = None) -> None:
        """Go back to time zero, with the actuators at these commands. Others are zero."""
        vehicle, step = self._vehicle, self._model.opt.timestep
        self._asked, self._steps, self._data = np.zeros(len(vehicle.u)), 0, None
        set_commands(self._asked, commands or {}, vehicle)
        limited = vehicle.within_limits(vehicle.u.unpack(self._asked))
        start = vehicle.at_rest(limited, self._pose)
        start |= {f"read.next.{name}": value for name, value in start.items()}
        start |= {f"command.{at}{n}": v for n, v in limited.items() for at in ("", "asked.")}
        periods, uneven = clock_periods(vehicle.clocks, step)
        timing = Timing(step, 0, periods | {"control": 1, "log": 0}, uneven)
        self._batch = Batch(self._tick, timing, start)
        self._log = self._batch.bind({"log": self._row}, ["log"])

    def __call__(self, data: Any, commands: Mapping[str, Any] | None = None) -> None:
        """Write the loads at `qpos` and `qvel` into `xfrc_applied`. Commands not given hold."""
        if data is not self._data:
            self._run = self._batch.bind(arrays(data, "qpos", "qvel", "xfrc_applied"))
            self._data = data
        if commands:
            set_commands(self._asked, commands, self._vehicle)
            self._batch.memory[0, self._rows] = np.clip(self._asked, *self._vehicle.limits)
        self._run(self._steps, 1)
        self._steps += 1

    @property
    def signals(self) -> dict[str, float]:
        """The diagnostics of the last call, in Twinlift's names, axes and SI units."""
        self._log(0, 1)
        logged = dict(zip(self._tick.signals, self._row.tolist(), strict=True))
        return {name: logged[name] for name in self._vehicle.signals}


def _tick(coupling: Coupling, read_only: bool) -> Tick:
    """MuJoCo moves the vehicle between two ticks. Our own states take an Euler step meanwhile."""
    vehicle, theirs = coupling.vehicle, coupling.states()
    tick = Tick(vehicle)
    own = {"time": vehicle.time + tick.step, "count": vehicle.steps + 1}
    own |= coupling.own_states(tick.step)
    read, command, apply = (Block(name, Rate.STEP) for name in ("read", "command", "apply"))
    waiting = read.state("next", components=own)
    read.reads = {"qpos": coupling.qpos, "qvel": coupling.qvel}
    targets = column(tick.memory[name] for name in (*own, *theirs))
    read.update(targets, column([waiting, *theirs.values()]))
    for name in vehicle.u:
        command.update(vehicle.u[name], command.state(f"asked.{name}"))
    apply.update(waiting, column(own.values()))
    if not read_only:
        added_mass = added_mass_loads(vehicle, apply, tick.step)
        apply.writes = {"xfrc_applied": coupling.applied(added_mass)}
    # As in a flight, a clock samples the commands that held until now.
    for block in (read, *vehicle.clocks, command, apply, log_block(tick)):
        tick.add(block)
    return tick
