"""A flapping wing.

With both joints at zero it hangs straight down from its feathering axis, which points sideways.
Its x axis is then the normal, forward, and -z points to the leading edge. On either side, a
positive stroke swings the wing forward and a positive feather swings its trailing edge back.
"""

import math
from typing import Annotated, Literal

import casadi as ca

from twinlift.air import quasi_steady
from twinlift.air.quasi_steady import Flow, Planform
from twinlift.assembly import Assembly, Part, Shape
from twinlift.assembly.assembly import NED
from twinlift.kernel import Expr
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, cross, vector
from twinlift.mechanics.springs import spring, stop
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Length, Mass, Point, Quantity, Table, key, require
from twinlift.schema.mirror import swapping

_FEATHER_AXIS = (0.0, -1.0, 0.0)
_STOP_PER_BEAT = 60
"""The stop's natural frequency over the wingbeat's, at which it yields by less than a degree."""
_STOP_RAMP = math.radians(0.1)
_STEPS_PER_BEAT = 480


class Stroke(Table):
    amplitude: Annotated[float | None, Quantity("rad", at_least=0, at_most=math.pi)] = key(
        "Half the sweep", None
    )
    peak_to_peak: Annotated[float | None, Quantity("rad", at_least=0, at_most=math.tau)] = key(
        "The whole sweep, in place of `amplitude`", None
    )

    def model_post_init(self, _: object) -> None:
        require(
            (self.amplitude is None) != (self.peak_to_peak is None),
            "give either amplitude or peak_to_peak; `unset` drops an inherited one",
        )

    def joint(self, name: str, side: Expr, beat: Beat) -> Joint:
        amplitude = self.amplitude if self.peak_to_peak is None else self.peak_to_peak / 2
        angle, slope = amplitude * ca.sin(beat.phase), amplitude * ca.cos(beat.phase)
        acceleration = slope * beat.acceleration - angle * beat.rate**2
        return Joint(name, (0, 0, -side), angle, slope * beat.rate, acceleration)


class Feather(Table):
    stop: Annotated[float, Quantity("rad", above=0, at_most=math.pi)] = key(
        "Either way from hanging straight down; a larger stop is a smaller angle of attack"
    )
    stiffness: Annotated[float, Quantity("N*m/rad", at_least=0)] = key("Of the hinge", 0.0)
    damping: Annotated[float, Quantity("N*m*s/rad", at_least=0)] = key("Of the hinge", 0.0)

    def joint(self, name: str, inertia: Expr, beat: Beat, vehicle: Assembly) -> Joint:
        joint = vehicle.free_joint(name, _FEATHER_AXIS, typical_rate=beat.top_rate)
        hardness = _STOP_PER_BEAT * beat.pace
        joint.torque = spring(joint, self.stiffness, self.damping) + stop(
            joint, -self.stop, self.stop, inertia, hardness, _STOP_RAMP
        )
        accurate = math.tau / (_STEPS_PER_BEAT * beat.pace)
        vehicle.time_scale(f"{name}.stop", f"the stop of {name}", 2 / hardness, accurate)
        hinge = 1 / ca.fmax(ca.sqrt(self.stiffness / inertia), self.damping / inertia)
        vehicle.time_scale(name, f"the hinge of {name}", hinge)
        return joint


class Aero(Table):
    force_scale: Annotated[float, Quantity(at_least=0)] = key(
        "Multiplies the normal force, wherever it acts", 1.0
    )
    moment_scale: Annotated[float, Quantity(at_least=0)] = key(
        "Further multiplies both moments about the feathering axis", 1.0
    )
    max_force: Annotated[float | None, Quantity("N", above=0)] = key(
        "Limit on the normal force; its moments shrink with it", None
    )
    max_damping_torque: Annotated[float | None, Quantity("N*m", above=0)] = key(
        "Limit on the rotational damping", None
    )
    max_body_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key(
        "Limit on the body's rate of turn, as the flow sees it", None
    )
    read_only: bool = key("Log the loads and apply none", False)

    def apply(self, name: str, wing: Link, planform: Planform, side: Expr, v: Assembly) -> None:
        assert wing.joint
        span, beat = vector((0, side, 0)), Beat.of(v, name)

        def share(limit: str, size: Expr) -> Expr:
            """The factor that brings a size within its limit, if it has one."""
            if (most := getattr(self, limit)) is None:
                return 1.0
            v.notice(f"{name}.aero.{limit}", "this limit cut the wing's loads", size > most)
            return most / ca.fmax(size, most)

        omega_B = v.omega_B * share("max_body_rate", ca.norm_2(v.omega_B))
        omega, velocity = wing.twist(omega_B, v.air_twist(v.root)[1])
        gradient = cross(omega, span)
        flow = Flow(gradient[0], velocity[0], -gradient[2], -velocity[2])
        still = 1e-7 * planform.length * beat.top_rate
        raw = quasi_steady.pressure(planform, flow, v.density, still)
        scale = self.force_scale * share("max_force", self.force_scale * ca.fabs(raw.force))
        normal, pitching = scale * raw.force, scale * self.moment_scale * raw.chord_moment
        damping = quasi_steady.rotational_damping(planform, wing.joint.rate, v.density)
        damping *= self.moment_scale
        damping *= share("max_damping_torque", ca.fabs(damping))

        force = vector((-normal, 0, 0))
        torque = cross(span, (-scale * raw.span_moment, 0, 0))
        torque += (pitching + damping) * vector(_FEATHER_AXIS)
        if not self.read_only:
            v.load(name, wing, force, torque)

        omega, velocity = v.air_twist(wing)
        power = -ca.dot(force, velocity) - ca.dot(torque, omega)
        force_W = v.to_world(wing, force)
        v.average("lift", "N", -force_W[2])
        v.average("aero_power", "W", power)
        v.signal(f"{name}.angle_of_attack", "rad", raw.angle_of_attack)
        v.signal(f"{name}.normal_force", "N", normal)
        v.signal(f"{name}.force", "N", force_W, NED)
        v.signal(f"{name}.pressure_moment", "N*m", pitching)
        v.signal(f"{name}.damping_moment", "N*m", damping)
        v.signal(f"{name}.power", "W", power)
        center = ca.vertcat(scale * raw.span_moment, pitching) / normal
        center = ca.if_else(normal != 0, center, ca.SX.zeros(2))
        v.signal(f"{name}.center_of_pressure", "m", center, ("span", "chord"))


class Wing(Part):
    """A flapping wing with a driven stroke and passive feathering."""

    table, named = "wings", True

    parent: str = key("The part that carries it", "body")
    position: Point = key("The root, where the stroke and feathering axes meet")
    side: Annotated[Literal["left", "right"] | None, swapping("left", "right")] = key(
        "Which way it points; by default, the side that its root is on", None
    )
    length: Length = key("From root to tip")
    chord: Length = key("Of the rectangle, which is hinged at its leading edge")
    mass: Mass = key("Mass")
    spar_share: Annotated[float, Quantity(at_least=0, at_most=0.99)] = key(
        "The share of the mass that is a rod on the leading edge; the rest is a uniform plate", 0.0
    )
    stroke: Stroke = key("The sinusoidal stroke")
    feather: Feather = key("The passive hinge")
    aero: Aero = key("Options of the air loads", Aero.model_construct())

    def model_post_init(self, _: object) -> None:
        if self.side is None:
            require(
                self.position[1] != 0, 'a root on the centre line needs side = "left" or "right"'
            )

    def build(self, name: str, vehicle: Assembly) -> None:
        side = {"left": -1, "right": 1, None: ca.sign(self.position[1])}[self.side]
        beat, inertia = Beat.of(vehicle, name), self._inertia(side)
        stroke = self.stroke.joint(f"{name}.stroke", side, beat)
        vehicle.signal(stroke.name, "rad", stroke.position)
        parent = vehicle.link(self.parent, f"{name}.parent")
        spar = vehicle.add_link(Link(f"{name}.spar", parent, self.position, stroke))
        feather = self.feather.joint(f"{name}.feather", inertia.tensor[1, 1], beat, vehicle)
        wing = vehicle.add_link(Link(name, spar, ORIGIN, feather, inertia))
        self.aero.apply(name, wing, Planform.rectangle(self.length, self.chord), side, vehicle)
        tip = side * self.length
        corners = [(0, 0, 0), (0, tip, 0), (0, tip, self.chord), (0, 0, self.chord)]
        vehicle.shapes.append(Shape(name, wing, "plate", corners))

    def _inertia(self, side: Expr) -> RigidInertia:
        def plate(mass: Expr, chord: Expr) -> RigidInertia:
            along, across = mass * self.length**2 / 12, mass * chord**2 / 12
            tensor = ((along + across, 0, 0), (0, across, 0), (0, 0, along))
            return RigidInertia.of(mass, (0, side * self.length / 2, chord / 2), tensor)

        rod = self.spar_share * self.mass
        return plate(rod, 0) + plate(self.mass - rod, self.chord)
