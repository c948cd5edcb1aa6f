"""The `[model]` table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from twinlift.assembly import Assembly, Order, Part, Steps
from twinlift.assembly.phases import together
from twinlift.errors import InputError
from twinlift.mechanics.link import Joint
from twinlift.parts.model.drives import Gearmotor
from twinlift.parts.model.joints import JointKeys, ModelJoint
from twinlift.parts.model.links import add_links
from twinlift.parts.model.reactions import add_reactions
from twinlift.parts.model.weights import Weighed, inertia_of
from twinlift.parts.model.wings import Layout, MarkedWing
from twinlift.parts.wing.stroke import AnyFeather, AnyStroke
from twinlift.parts.wingbeat import Beat
from twinlift.readers.model.library import require_mujoco
from twinlift.readers.model.robot import AxisName, Limb, Robot
from twinlift.schema import DataFile, File, key
from twinlift.units import factor

if TYPE_CHECKING:
    from twinlift.readers.model.source import Source


class DrivenWing(MarkedWing):
    stroke: AnyStroke | None = key("The drive of `stroke_joint`, which is otherwise free", None)
    feather: AnyFeather | None = key("Replaces the model's own stop, spring or damper", None)

    def layout(self, robot: Robot, at: str) -> Layout:
        layout = super().layout(robot, at)
        if self.stroke and not layout.swept:
            raise InputError("name the hinge that it drives in stroke_joint", f"{at}.stroke")
        if self.feather and not layout.feathered:
            cause = f"no hinge turns '{self.body}' about its span_direction"
            raise InputError(cause, f"{at}.feather")
        return layout


class Model(Part):
    """The bodies and joints of a URDF, MJCF or SDF file. Parts mount on them as `model.BODY`."""

    table, order = "model", Order.MODEL

    file: File = key("The URDF, MJCF or Gazebo SDF file")
    files: tuple[File, ...] = key("Models that an SDF includes, if they are not in its folder", ())
    up: AxisName = key("The model's axis that points up", "z")
    forward: AxisName = key("The model's axis that points forward", "x")
    root: str | None = key("In a scene, the top-level body that is the vehicle", None)
    mesh_unit: Literal["m", "mm", "cm", "in"] | None = key(
        "Unit of the meshes; by default m, or mm if they are far too large for the inertias", None
    )
    contacts: bool = key("Whether it collides with the ground and its scene, under MuJoCo", False)
    bodies: dict[str, Weighed] = key("Measured masses, by body. Give the root's in [body]", {})
    joints: dict[str, JointKeys] = key("Drives, stops and springs, by joint", {})
    wings: dict[str, DrivenWing] = key("The bodies that are wings, under names that you choose", {})

    @cached_property
    def contents(self) -> tuple[DataFile, ...]:
        """The main file, the included files and the meshes, as they were at the first use."""
        require_mujoco()
        from twinlift.readers.model.source import model_contents

        return model_contents(self.file, self.files)

    def __repr__(self) -> str:
        """Vehicles are cached by this text, so it must change when any of the files does."""
        return f"{super().__repr__()} {[file.digest for file in self.contents]}"

    def included_files(self) -> Sequence[Path]:
        return self.source().files

    def source(self) -> "Source":
        files = self.files, self.contents
        from twinlift.readers.model.source import read_model

        scale = factor(self.mesh_unit, "m") if self.mesh_unit else None
        try:
            return read_model(
                self.file, self.up, self.forward, self.root, scale, self.contacts, *files
            )
        except InputError as error:
            raise InputError(error.cause, error.key and f"model.{error.key}", error.file) from None

    def check_among(self, parts: Mapping[str, Part], engine: str) -> None:
        if self.contacts and engine != "mujoco":
            raise InputError('contacts need run.engine = "mujoco"', "model.contacts")

    def build(self, name: str, vehicle: Assembly) -> Steps:
        source = self.source()
        source.warn()
        robot = source.robot
        layouts = {n: wing.layout(robot, f"model.wings.{n}") for n, wing in self.wings.items()}
        plans = self._plans(robot, layouts)
        joints = {limb: joint for limb, plan in plans.items() if (joint := plan.joint(vehicle))}
        add_links(robot, joints, vehicle)
        self._weigh(robot, vehicle)

        beat, pieces = self._beat(plans, joints, vehicle), []
        for wing, layout in layouts.items():
            assert beat
            surface = self.wings[wing].surface(f"model.wings.{wing}", layout, robot, vehicle)
            pieces.append(self.wings[wing].aero.apply(f"wings.{wing}", surface, beat, vehicle))
        for limb, joint in joints.items():
            carried = (vehicle.links[each.link].inertia.mass for each in robot.beyond(limb))
            if joint.free and all(mass.is_zero() for mass in carried):
                remedy = f"Weigh '{limb.name}' in [model.bodies], or set drive.kind = \"locked\""
                raise InputError(f"this joint moves no mass. {remedy}", plans[limb].at)
            pieces.append(plans[limb].build(vehicle.links[limb.link], beat, vehicle))

        if robot.couplings or self.contacts:
            pieces.append(add_reactions(vehicle, joints.values(), self.contacts))
        if robot.couplings:
            vehicle.beyond_tree = InputError(
                f"{robot.couplings[0]}, which a tree of joints cannot express. Fly it with "
                'run.engine = "mujoco", open loop or under your own controller. To trim it or '
                "design a controller, take the constraint out of the model and drive each wing",
                "model.file",
            )
        yield from together(*pieces)

    def _plans(self, robot: Robot, layouts: Mapping[str, Layout]) -> dict[Limb, ModelJoint]:
        for name in self.joints:
            robot.find("joint", name, f"model.joints.{name}")
        plans = {}
        for each in robot.limbs:
            if axle := each.axle:
                keys = self.joints.get(axle.name, JointKeys())
                plans[each] = ModelJoint(axle, keys, f"joints.{axle.name}", [*axle.axis])
        claimed: set[Limb] = set()
        for name, layout in layouts.items():
            wing, at = self.wings[name], f"model.wings.{name}"
            if sum(other.limb is layout.limb for other in layouts.values()) > 1:
                raise InputError(f"'{wing.body}' is marked as a wing twice", f"{at}.body")
            for role, limb, axis in layout.hinges():
                mover = getattr(wing, role)
                if limb not in claimed:
                    joint = f"wings.{name}.{role}"
                    plans[limb] = replace(plans[limb], name=joint, axis=axis.tolist(), mover=mover)
                    if role == "feather":
                        plans[limb] = plans[limb].counted_from(layout.feather_zero)
                    claimed.add(limb)
                elif mover:
                    cause = f"this joint is model.{plans[limb].name} already. Drive it from there"
                    raise InputError(cause, f"{at}.{role}")
        return plans

    def _weigh(self, robot: Robot, vehicle: Assembly) -> None:
        for name in self.bodies:
            if not robot.find("body", name, f"model.bodies.{name}").parent:
                raise InputError("this is the root. Weigh it in [body]", f"model.bodies.{name}")
        for name, limb in robot.bodies.items():
            at = f"model.bodies.{name}" if limb.parent else "body"
            weighed = self.bodies.get(name, Weighed()) if limb.parent else vehicle.parts["body"]
            vehicle.links[limb.link].inertia = inertia_of(limb, weighed, at)
        if vehicle.inertia().mass.is_zero():
            cause = "the model has no mass. Export it with materials, or give mass and inertia here"
            raise InputError(cause, "body")

    def _beat(
        self, plans: Mapping[Limb, ModelJoint], joints: Mapping[Limb, Joint], vehicle: Assembly
    ) -> Beat | None:
        if vehicle.frequency_command:
            return Beat.of(vehicle, "model")
        if not self.wings:
            return None
        for limb, joint in joints.items():
            if isinstance(motor := plans[limb].keys.drive, Gearmotor):
                return motor.beat(joint, vehicle)
        return Beat.of(vehicle, "model.wings")
