"""MuJoCo as the engine: our loads and drives, then `mj_step`, all inside the native loop."""

import ctypes
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import casadi as ca
import mujoco
import numpy as np

from twinlift.interop.mujoco.added_mass import added_mass_loads
from twinlift.interop.mujoco.building import VehicleSpec
from twinlift.interop.mujoco.coupling import FLIP, Coupling, arrays
from twinlift.kernel import Array, Expr, column
from twinlift.kernel.block import Block, Rate, named
from twinlift.mechanics.rotation import nearest_turn
from twinlift.parts.model.reactions import CONTACT_FORCE, CONTACT_MOMENT, reaction_of
from twinlift.plant.vehicle import Values, Vehicle
from twinlift.schema import NED, XYZ
from twinlift.sim.engine import Advance
from twinlift.sim.tick import Tick

_FLYWHEEL = 1e5
"""The armature of a driven joint, over the inertia of the whole vehicle."""
FIRM_STEPS, _FIRM_IMPEDANCE = 2.5, 0.9999
"""The time constant, in steps, and the impedance of a rigid linkage."""
_INPUTS, _MOTION = ("xfrc_applied", "qfrc_applied"), ("qpos", "qvel")
_REACTIONS = ("qfrc_constraint", "qfrc_passive")


class Address(int):
    """The address of a MuJoCo struct, which stays alive for as long as this does."""

    struct: Any

    def __new__(cls, struct: Any) -> "Address":
        address = super().__new__(cls, struct._address)
        address.struct = struct
        return address


@cache
def _mj_step() -> int:
    folder = Path(mujoco.__file__).parent
    names = ("libmujoco.so*", "libmujoco.*dylib", "mujoco.dll")
    library = ctypes.CDLL(str(next(file for name in names for file in folder.glob(name))))
    # A flight that diverges says so itself, and should leave no file in the user's folder.
    if hasattr(mujoco, "MjLogConfig"):
        log = mujoco.MjLogConfig.get()
        log.logto_file = False
        log.set()
    elif not mujoco.get_mju_user_warning():
        mujoco.set_mju_user_warning(logging.getLogger("mujoco").debug)
    return ctypes.cast(library.mj_step, ctypes.c_void_p).value or 0


@dataclass(frozen=True)
class MujocoEngine:
    """Semi-implicit Euler, with every load taken from the state at which the step begins.

    A driven joint gets an armature so large that only its own torque moves it, and the torque
    that brings it to its next position. The rest of the vehicle feels the true reaction.
    """

    vehicle: Vehicle
    step_share: ClassVar[float] = 0.25

    def for_vehicle(self, vehicle: Vehicle) -> "MujocoEngine":
        return MujocoEngine(vehicle)

    def _coupling(self, state: Values, step: float) -> Coupling:
        vehicle = self.vehicle
        built = VehicleSpec(vehicle, state)
        spec, flags = built.spec, mujoco.mjtDisableBit
        spec.option.integrator, spec.option.timestep = mujoco.mjtIntegrator.mjINT_EULER, step
        stiffen(spec)
        spec.option.disableflags |= flags.mjDSBL_AUTORESET
        spec.option.enableflags &= ~int(getattr(mujoco.mjtEnableBit, "mjENBL_SLEEP", 0))
        if not (built.model and built.model.contacts):
            spec.option.disableflags |= flags.mjDSBL_CONTACT
            for geom in spec.geoms:
                geom.contype = geom.conaffinity = 0
            for body in spec.worldbody.bodies:
                if body.name != built.body(vehicle.root).name:
                    spec.delete(body)
        # The solver's tolerance scales with this, which the flywheels must not inflate.
        spec.stat.meaninertia = inertia = vehicle.mass * vehicle.gyration**2
        for joint, hinge in built.mapping.hinges.items():
            if not joint.free:
                flywheel = _FLYWHEEL * (vehicle.mass if joint.sliding else inertia)
                spec.joint(hinge.joint).armature = flywheel
        # Each loaded body costs MuJoCo a Jacobian, and a massless nacelle only passes its load on.
        for link in vehicle.links.values():
            if link.joint and not link.joint.free and link.inertia.mass.is_zero():
                built.mapping.frames.pop(link, None)
        return Coupling(vehicle, built.compile(), built.mapping)

    def advance(self, tick: Tick, integrands: Expr) -> Advance:
        vehicle, step = tick.vehicle, tick.step
        coupling = self._coupling(vehicle.at_rest(vehicle.within_limits({})), 1.0)
        own = coupling.own_states(step)
        forces = {name: ca.SX.sym(name, coupling.model.nv) for name in _REACTIONS}
        reactions = self._reactions(coupling, sum(forces.values()))

        block = Block("mujoco", Rate.STEP)
        added_mass = added_mass_loads(vehicle, block, step, ignored=reactions)

        # MuJoCo applies its constraints itself, so our copy of them stays out of what we hand it.
        inputs = ca.substitute(
            [coupling.applied(added_mass), self._torques(coupling, own, step)],
            [column(vehicle.x[name] for name in reactions)],
            [ca.SX.zeros(len(reactions))],
        )
        waiting = block.state("next", components=own) if own else column([])
        block.update(waiting, tick.hoist(column(own.values())))
        block.reads = motion = {"qpos": coupling.qpos, "qvel": coupling.qvel}
        block.writes = dict(zip(_INPUTS, inputs, strict=True))
        block.call = ["mj_step", "mjModel", "mjData"]
        tick.add(block)
        after = dict(zip(own, waiting.nonzeros(), strict=True)) | coupling.states() | reactions
        state = column(after.get(name, vehicle.x[name]) for name in vehicle.x)
        return Advance(state, step * integrands, reads=motion | forces)

    def _torques(self, coupling: Coupling, own: Mapping[str, Expr], step: Expr) -> Expr:
        """`qfrc_applied`: the free joints' own torques, and those that drive the others."""
        torques = ca.SX(coupling.model.nv, 1)
        now, then = column(self.vehicle.x[name] for name in own), column(own.values())
        for joint, hinge in coupling.mapping.hinges.items():
            torque, dof = joint.torque, coupling.dof(joint)
            if not joint.free:
                position, rate = coupling.motion(joint)
                travel = ca.substitute(ca.SX(joint.position), now, then) - position
                if not joint.sliding:  # a crank's angle wraps with the phase, and MuJoCo's does not
                    travel = nearest_turn(travel)
                torque = float(coupling.model.dof_armature[dof]) * (travel / step - rate) / step
            torques[dof] = hinge.sign * torque
        return torques

    def _reactions(self, coupling: Coupling, forces: Expr) -> dict[str, Expr]:
        """The constraint and contact forces, if the vehicle has states to store them."""
        reactions = {
            reaction_of(joint): hinge.sign * forces[coupling.dof(joint)]
            for joint, hinge in coupling.mapping.hinges.items()
        }
        if self.vehicle.floating:
            wrench = forces[int(coupling.root_body.dofadr[0]) :][:6]
            force_W, moment_B = FLIP @ wrench[:3], coupling.root.R_KL.T @ wrench[3:]
            reactions |= named(CONTACT_FORCE, NED, force_W)
            reactions |= named(CONTACT_MOMENT, XYZ, moment_B)
        return {name: value for name, value in reactions.items() if name in self.vehicle.x}

    def ports(self, state: Values, step: float) -> Mapping[str, Array | int]:
        coupling = self._coupling(state, step)
        model = coupling.model
        data = mujoco.MjData(model)
        self._start(coupling, data, state)
        calls = {"mj_step": _mj_step(), "mjModel": Address(model), "mjData": Address(data)}
        return {**arrays(data, *_INPUTS, *_MOTION, *_REACTIONS), **calls}

    def _start(self, coupling: Coupling, data: Any, state: Values) -> None:
        """Set the joints, and the root's motion. Its pose is the model's own."""
        vehicle, hinges = self.vehicle, coupling.mapping.hinges
        motions = column(ca.horzcat(joint.position, joint.rate).T for joint in hinges)
        values = vehicle.value(motions, state, vehicle.within_limits({})).reshape(-1, 2)
        for hinge, (position, rate) in zip(hinges.values(), values, strict=True):
            data.joint(hinge.joint).qpos += hinge.sign * (position + hinge.zero)
            data.joint(hinge.joint).qvel = hinge.sign * rate
        if vehicle.floating:
            data.joint("body.free").qvel = [
                *FLIP @ [state[f"velocity.{c}"] for c in NED],
                *coupling.root.R_KL @ [state[f"rate.{c}"] for c in XYZ],
            ]


def stiffen(spec: Any) -> None:
    """MuJoCo's default constraint yields over 20 ms, most of a wingbeat. Make such ones rigid."""
    blank = mujoco.MjSpec()
    usual = blank.default.equality
    for equality in spec.equalities:
        if np.array_equal([*equality.solref, *equality.solimp], [*usual.solref, *usual.solimp]):
            equality.solref[0] = FIRM_STEPS * spec.option.timestep
            equality.solimp[:2] = _FIRM_IMPEDANCE
